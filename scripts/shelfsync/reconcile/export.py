"""Exports every variant of the shop into `shop_variants` and `shop_levels`, with one bulk query."""

from collections.abc import Iterator

from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.money import parse_cents
from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.core.skus import normalize_sku
from shelfsync.db.database import open_transaction
from shelfsync.model.inventory import RemoteInventoryLevel
from shelfsync.model.products import RemoteVariant
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.shopify import bulk
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import build_variant_export_query
from shelfsync.shopify.errors import BulkAccessDeniedError, JsonObject
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.lookups import has_ignore_tag, has_selftest_tag
from shelfsync.shopify.paginated_export import run_paginated_query
from shelfsync.shopify.parsing import parse_inventory_level, parse_timestamp
from shelfsync.store import ignored_products, meta, snapshot_variants
from shelfsync.store.context import RunContext

ROWS_PER_TRANSACTION = 10_000
# Used if `products.options` has no condition.
_COMMON_CONDITION_OPTION_NAMES = {"condition", "erhaltung", "zustand"}
# The key in `meta` for the bulk query that an earlier run stopped waiting for.
RUNNING_EXPORT_KEY = "export_running"


def export_shop_variants(
    run: RunContext, shop: ShopifyClient, location_ids: list[str], timeout_seconds: float | None
) -> tuple[str, int]:
    """Store the shop's variants, and return the time at which the export began and their number.

    Raise `TimeoutError` if the bulk query does not finish within `timeout_seconds`.
    """
    query = build_variant_export_query(location_ids)
    try:
        read_at, nodes = _run_resumable_bulk_query(run, shop, query, timeout_seconds)
    except BulkAccessDeniedError:
        read_at, nodes = clock.get_now(), run_paginated_query(shop, query)
    nodes = (node for node in nodes if not has_selftest_tag(node["product"]))
    matches_by_barcode = run.config.shop.match_by == "barcode"
    condition_reader = _ConditionReader(run.config)
    ignored_product_ids: set[str] = set()
    variant_count = 0
    for batch_nodes in iter_batches(nodes, ROWS_PER_TRANSACTION):
        ignored_product_ids.update(
            parse_gid(node["product"]["id"]) for node in batch_nodes if has_ignore_tag(node["product"])
        )
        rows = [
            (
                _parse_variant(node, matches_by_barcode, read_at, condition_reader.read_condition(node)),
                _parse_levels(node, location_ids),
            )
            for node in batch_nodes
        ]
        with open_transaction(run.db):
            snapshot_variants.save_snapshot_variants(run.db, rows)
        variant_count += len(rows)
    with open_transaction(run.db):
        snapshot_variants.delete_stale_snapshot_variants(run.db, read_at)
        ignored_products.set_ignored_product_ids(run.db, ignored_product_ids)
    return read_at, variant_count


def _run_resumable_bulk_query(
    run: RunContext, shop: ShopifyClient, query: str, timeout_seconds: float | None
) -> tuple[str, Iterator[JsonObject]]:
    """Return the start time and the result of `query`.

    After `timeout_seconds`, raise `TimeoutError`. The next call that has a timeout resumes waiting for the
    same operation, if that is less than a day old.
    """
    export = meta.get_value(run.db, RUNNING_EXPORT_KEY) if timeout_seconds else None
    meta.delete_value(run.db, RUNNING_EXPORT_KEY)
    can_resume = (
        export
        and export["query"] == query
        and clock.get_cutoff(days=1) < export["read_at"] <= clock.get_now()
    )
    if not can_resume:
        export = {"query": query, "read_at": clock.get_now(), "operation": bulk.start_bulk_query(shop, query)}
    assert export
    finished_operation = bulk.wait_for_operation(shop, export["operation"], timeout_seconds)
    if finished_operation is None:
        meta.set_value(run.db, RUNNING_EXPORT_KEY, export)
        raise TimeoutError
    return export["read_at"], bulk.fetch_complete_query_result(shop, finished_operation)


class _ConditionReader:
    """Finds the condition that a variant shows, in its product's metafield or in an option."""

    def __init__(self, config: Config) -> None:
        self._normalizer = ConditionNormalizer(config.products.conditions)
        self._option_names = {
            name.casefold()
            for settings in config.list_product_settings()
            for name, template in settings.options.items()
            if template == "{condition}"
        }

    def read_condition(self, node: JsonObject) -> str | None:
        """Return the normalized condition of the exported variant `node`, or None if it has no known one."""
        if node["product"]["hasOnlyDefaultVariant"]:
            metafield = node["product"]["condition"]
            return self._normalizer.normalize_condition(metafield["value"]) if metafield else None
        options = node["selectedOptions"]
        names = self._option_names or _COMMON_CONDITION_OPTION_NAMES
        named_options = [option for option in options if option["name"].casefold() in names]
        if not (named_options or self._option_names):
            return None
        # The merchant may have renamed the option. A repeated value has a suffix in parentheses.
        for option in named_options or options:
            if condition := self._normalizer.normalize_condition(option["value"].partition(" (")[0]):
                return condition
        return None


def _parse_variant(
    node: JsonObject, matches_by_barcode: bool, read_at: str, condition: str | None
) -> RemoteVariant:
    product, inventory_item = node["product"], node["inventoryItem"]
    barcode = (node["barcode"] or "").strip()
    sku = (get_barcode_key(barcode) if matches_by_barcode else (node["sku"] or "").strip()) or None
    return RemoteVariant(
        variant_id=parse_gid(node["id"]),
        sku=sku,
        product_id=parse_gid(product["id"]),
        inventory_item_id=parse_gid(inventory_item["id"]),
        barcode=barcode or None,
        price=parse_cents(node["price"]),
        compare_at=parse_cents(node["compareAtPrice"] or "0"),
        cost=inventory_item["unitCost"] and parse_cents(inventory_item["unitCost"]["amount"]),
        status=product["status"],
        published=product["publishedAt"] is not None,
        has_only_default_variant=product["hasOnlyDefaultVariant"],
        imported_as=product["importedAs"] and product["importedAs"]["value"],
        tracked=inventory_item["tracked"],
        oversells=node["inventoryPolicy"] == "CONTINUE",
        created=parse_timestamp(node["createdAt"]),
        read_at=read_at,
        normalized_sku=sku and normalize_sku(sku),
        product_created_at=parse_timestamp(product["createdAt"]),
        condition=condition,
    )


def _parse_levels(node: JsonObject, location_ids: list[str]) -> dict[str, RemoteInventoryLevel]:
    """Return the variant's levels by location id. The query aliases them by index, from `at0` on."""
    levels_by_location_id = {}
    for index, location_id in enumerate(location_ids):
        if level_node := node["inventoryItem"][f"at{index}"]:
            levels_by_location_id[location_id] = parse_inventory_level(level_node)
    return levels_by_location_id
