"""The table `item_matches`, and what matching reads of the shop. The caller holds the transaction."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import starmap
from typing import Any

from msgspec import structs

from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.core.skus import normalize_sku
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.supplier_items import ItemMatch, MatchMethod, ShopVariant, SupplierItem

# A deleted or shared variant counts too, because its problem is reported under its SKU.
IS_IN_SHOP = """EXISTS (SELECT 1 FROM variants
    WHERE variants.sku = item_matches.sku AND coalesce(variant_id, variants.problem) IS NOT NULL)"""
_COLUMNS = ", ".join(ItemMatch.__struct_fields__)
_SHOP_VARIANT_COLUMNS = "coalesce(variants.sku, shop.sku, ''), shop.barcode, shop.condition"


def _select_matches(db: Db, condition: str, *parameters: object) -> list[ItemMatch]:
    rows = sql.fetch_rows(db, f"SELECT {_COLUMNS} FROM item_matches WHERE {condition}", *parameters)
    return list(starmap(ItemMatch, rows))


def list_matches_by_number(db: Db, numbers: Collection[str]) -> list[ItemMatch]:
    """Return the items of all suppliers that have one of `numbers`."""
    return _select_matches(db, f"number {IN_LIST}", encode_json_list(numbers))


def list_matches_by_written_number(db: Db, numbers: Collection[str]) -> list[ItemMatch]:
    return _select_matches(
        db, f"written_number IS NOT NULL AND written_number {IN_LIST}", encode_json_list(numbers)
    )


def list_matches_by_sku(db: Db, skus: Collection[str]) -> list[ItemMatch]:
    return _select_matches(db, f"sku {IN_LIST} ORDER BY sku, number", encode_json_list(skus))


def list_matches_by_key(db: Db, barcodes: Collection[str], identities: Collection[str]) -> list[ItemMatch]:
    """Return the items that have one of `barcodes` or `identities`. One with both is returned twice."""
    return [
        *_select_matches(db, f"barcode {IN_LIST}", encode_json_list(barcodes)),
        *_select_matches(db, f"identity != '' AND identity {IN_LIST}", encode_json_list(identities)),
    ]


def iter_supplier_matches(db: Db, supplier: str) -> Iterator[ItemMatch]:
    query = f"SELECT {_COLUMNS} FROM item_matches WHERE supplier = ?"
    return starmap(ItemMatch, sql.fetch_rows(db, query, supplier))


def list_matches_gone_at(db: Db, gone_at: str) -> list[ItemMatch]:
    return _select_matches(db, "gone_at = ?", gone_at)


def list_listed_numbers(db: Db, supplier: str) -> list[str]:
    return sql.fetch_column(
        db, "SELECT number FROM item_matches WHERE supplier = ? AND gone_at IS NULL", supplier
    )


def list_held_items(db: Db, problems: Collection[str]) -> list[SupplierItem]:
    query = f"SELECT supplier, number FROM item_matches WHERE problem IS NOT NULL AND problem {IN_LIST}"
    return [SupplierItem(*row) for row in sql.fetch_rows(db, query, encode_json_list(problems))]


def list_items_awaiting_variants(db: Db) -> list[SupplierItem]:
    """Return the items that are not in the shop, and for which a new snapshot may have a variant."""
    db.create_function("normalize_sku", 1, normalize_sku, deterministic=True)
    query = f"""SELECT supplier, number FROM item_matches WHERE coalesce(gone_at, '') = ''
        AND NOT {IS_IN_SHOP} AND (method IS NOT '{MatchMethod.NEW}'
        OR EXISTS (SELECT 1 FROM shop_barcodes WHERE barcode = item_matches.barcode)
        OR EXISTS (SELECT 1 FROM shop_variants WHERE normalized_sku = normalize_sku(number)))"""
    return [SupplierItem(*row) for row in sql.fetch_rows(db, query)]


def list_unmatched_items(db: Db, supplier: str, *, only_held: bool) -> list[ItemMatch]:
    """Return the supplier's listed items that are held or, unless `only_held`, are not in the shop."""
    condition = "problem IS NOT NULL" if only_held else f"NOT {IS_IN_SHOP}"
    matches = _select_matches(db, f"supplier = ? AND gone_at IS NULL AND {condition}", supplier)
    return sorted(matches, key=lambda match: (not match.problem, match.number))


def count_items_by_method(db: Db, feed_name: str, supplier: str) -> tuple[Counter[str | None], int]:
    """Return the number of a feed's items by method, which is None if not in the shop, and of held ones."""
    query = f"""SELECT problem IS NOT NULL, iif({IS_IN_SHOP}, method, NULL), count(*)
        FROM supplier_rows CROSS JOIN item_matches ON number = supplier_rows.sku AND supplier = ?
        WHERE feed = ? AND supplier_rows.gone_at IS NULL GROUP BY 1, 2"""
    rows = list(sql.fetch_rows(db, query, supplier, feed_name))
    counts = Counter({method: count for is_held, method, count in rows if not is_held})
    return counts, sum(count for is_held, _, count in rows if is_held)


def iter_linked_identities(db: Db) -> Iterator[tuple[Any, ...]]:
    """Yield the SKU, the barcode and the title of each linked variant."""
    return sql.fetch_rows(db, "SELECT sku, barcode, title FROM variants WHERE variant_id IS NOT NULL")


def save_matches(db: Db, matches: Iterable[ItemMatch]) -> None:
    sql.replace_rows(db, "item_matches", _COLUMNS, map(structs.astuple, matches))


def delete_matches(db: Db, items: Iterable[SupplierItem]) -> None:
    db.executemany("DELETE FROM item_matches WHERE supplier = ? AND number = ?", items)


def delete_obsolete_items(db: Db, cutoff: str) -> int:
    """Delete the rows and items that left before `cutoff`, except a variant's last item. Count the items."""
    db.execute("DELETE FROM supplier_rows WHERE gone_at < ?", (cutoff,))
    query = f"""DELETE FROM item_matches WHERE gone_at < ?
        AND NOT EXISTS (SELECT 1 FROM supplier_rows
            WHERE feed IN (SELECT name FROM feeds) AND supplier_rows.sku = number)
        AND NOT EXISTS (SELECT 1 FROM reservations WHERE sku = item_matches.sku AND item = number)
        AND (NOT {IS_IN_SHOP} OR EXISTS (SELECT 1 FROM item_matches AS later
            WHERE later.sku = item_matches.sku AND later.listed_at > item_matches.listed_at))"""
    return db.execute(query, (cutoff,)).rowcount


def index_shop_barcodes(db: Db) -> None:
    """Fill `shop_barcodes` from the snapshot."""
    db.create_function("get_barcode_key", 1, get_barcode_key, deterministic=True)
    db.execute("DELETE FROM shop_barcodes")
    db.execute(
        """INSERT INTO shop_barcodes SELECT get_barcode_key(barcode), variant_id FROM shop_variants
           WHERE barcode IS NOT NULL ORDER BY 1"""
    )


def get_shop_variants_by_barcode(db: Db, barcodes: Collection[str]) -> dict[str, list[ShopVariant]]:
    query = f"""SELECT shop_barcodes.barcode, {_SHOP_VARIANT_COLUMNS} FROM shop_barcodes
        CROSS JOIN shop_variants AS shop USING (variant_id) LEFT JOIN variants USING (variant_id)
        WHERE shop_barcodes.barcode {IN_LIST}"""
    return _group_shop_variants(db, query, barcodes)


def get_shop_variants_by_normalized_sku(db: Db, skus: Collection[str]) -> dict[str, list[ShopVariant]]:
    query = f"""SELECT normalized_sku, {_SHOP_VARIANT_COLUMNS}
        FROM shop_variants AS shop LEFT JOIN variants USING (variant_id) WHERE normalized_sku {IN_LIST}"""
    return _group_shop_variants(db, query, list(map(normalize_sku, skus)))


def _group_shop_variants(db: Db, query: str, keys: Collection[str]) -> dict[str, list[ShopVariant]]:
    variants_by_key: dict[str, list[ShopVariant]] = {}
    for key, *columns in sql.fetch_rows(db, query, encode_json_list(keys)):
        variants_by_key.setdefault(key, []).append(ShopVariant(*columns))
    return variants_by_key


def get_shop_variants_by_sku(db: Db, skus: Collection[str]) -> dict[str, ShopVariant]:
    """Return those of `skus` that are in the shop, including the ones created since the snapshot."""
    query = f"""SELECT variants.sku, coalesce(shop.barcode, variants.barcode), shop.condition
        FROM variants LEFT JOIN shop_variants AS shop USING (variant_id)
        WHERE variants.sku {IN_LIST} AND coalesce(variant_id, problem) IS NOT NULL"""
    return {row[0]: ShopVariant(*row) for row in sql.fetch_rows(db, query, encode_json_list(skus))}


def is_item_on_sale(db: Db, sku: str, feed_names: Collection[str], numbers: Collection[str]) -> bool:
    """Return whether a linked variant has units on sale that came from one of `numbers` in `feed_names`."""
    query = f"""SELECT 1 FROM inventory_levels CROSS JOIN variants USING (sku)
        WHERE sku = ? AND available > 0 AND variant_id IS NOT NULL AND feed {IN_LIST} AND item {IN_LIST}"""
    return sql.has_rows(db, query, sku, encode_json_list(feed_names), encode_json_list(numbers))


def save_former_numbers(db: Db, matches: Iterable[ItemMatch]) -> None:
    db.executemany(
        "UPDATE item_matches SET former_numbers = ? WHERE number = ? AND supplier = ?",
        ((match.former_numbers, match.number, match.supplier) for match in matches),
    )
