"""The table `contents`, and the references to it from `products` and `variants`.

A row holds one `SkuContent` and never changes. `products.product_content_hash` refers to the row with the
product's last applied `ProductContent`, and `variants.content_hash` to the row with the variant's
`VariantContent`. A product shares its row with its primary variant, until another variant becomes primary.

The caller of a function that writes holds the transaction.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec import json

from shelfsync.core import clock
from shelfsync.core.hashing import encode_canonical_json, hash_bytes
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.product_content import EMPTY_CONTENT, ProductContent, SkuContent

_DECODER = json.Decoder(SkuContent)


def save_contents(db: Db, contents: Iterable[SkuContent]) -> list[str]:
    """Store `contents`, and return their hashes."""
    # Renewing `stored` keeps `prune` from deleting an existing row that is about to be referred to.
    now = clock.get_now()
    rows = [(hash_bytes(text), now, text.decode()) for text in map(encode_canonical_json, contents)]
    db.executemany(
        "INSERT INTO contents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET stored = excluded.stored", rows
    )
    return [content_hash for content_hash, _, _ in rows]


def get_contents_by_hash(db: Db, content_hashes: Iterable[str | None]) -> dict[str | None, SkuContent]:
    """Return those of the contents that exist. One that only the write history refers to may be pruned."""
    query = f"SELECT hash, content FROM contents WHERE hash {IN_LIST}"
    rows = sql.fetch_rows(db, query, encode_json_list(list(content_hashes)))
    return {content_hash: _DECODER.decode(text) for content_hash, text in rows}


def get_content(db: Db, content_hash: str | None) -> SkuContent:
    """Return one content, or `EMPTY_CONTENT` if it does not exist."""
    return get_contents_by_hash(db, [content_hash]).get(content_hash, EMPTY_CONTENT)


def get_last_applied_by_sku(db: Db, skus: Collection[str]) -> dict[str, SkuContent]:
    """Return the last applied content of each SKU that has any, with the product's for a primary variant."""
    query = f"""SELECT sku, primary_sku = sku, variant_row.content, product_row.content
        FROM variants CROSS JOIN products ON id = product_id -- CROSS JOIN makes variants the outer loop
        LEFT JOIN contents AS variant_row ON variant_row.hash = content_hash
        LEFT JOIN contents AS product_row ON product_row.hash = product_content_hash
            AND primary_sku = sku AND product_content_hash IS NOT content_hash
        WHERE sku {IN_LIST} AND coalesce(variant_row.hash, product_row.hash) IS NOT NULL"""
    contents_by_sku = {}
    for sku, is_primary, variant_text, product_text in sql.fetch_rows(db, query, encode_json_list(skus)):
        content = _DECODER.decode(variant_text) if variant_text else EMPTY_CONTENT
        if product_text:
            # The row was stored with a former primary variant.
            product = _DECODER.decode(product_text).product
            content = SkuContent(content.variant, product and product.detach_primary_source())
        elif not is_primary:
            content = SkuContent(content.variant)
        contents_by_sku[sku] = content
    return contents_by_sku


def get_product_contents_by_sku(db: Db, skus: Collection[str]) -> dict[str, ProductContent]:
    """Return the last applied content of each SKU's product, if it has any."""
    query = f"""SELECT sku, product_content_hash FROM variants JOIN products ON id = product_id
        WHERE sku {IN_LIST}"""
    hashes_by_sku = dict(sql.fetch_rows(db, query, encode_json_list(skus)))
    contents_by_hash = get_contents_by_hash(db, set(hashes_by_sku.values()))
    product_contents_by_sku = {}
    for sku, content_hash in hashes_by_sku.items():
        if product := contents_by_hash.get(content_hash, EMPTY_CONTENT).product:
            product_contents_by_sku[sku] = product
    return product_contents_by_sku


def save_last_applied(db: Db, contents_by_sku: Mapping[str, SkuContent]) -> None:
    """Store each content, and make it the last applied one of its SKU."""
    content_hashes = save_contents(db, contents_by_sku.values())
    set_last_applied(db, list(zip(contents_by_sku, content_hashes, contents_by_sku.values(), strict=True)))


def set_last_applied(db: Db, stored_contents: Collection[tuple[str, str, SkuContent]]) -> None:
    """Make each (SKU, hash, content) the last applied content of the variant and, if primary, its product."""
    db.executemany(
        "UPDATE variants SET content_hash = ?2 WHERE sku = ?1",
        [(sku, content_hash) for sku, content_hash, _ in stored_contents],
    )
    db.executemany(
        """UPDATE products SET product_content_hash = ?2
           WHERE id = (SELECT product_id FROM variants WHERE sku = ?1) AND primary_sku = ?1""",
        [(sku, content_hash) for sku, content_hash, content in stored_contents if content.product],
    )
