"""The sandbox's options. All but `max_recorded_requests` and `id_seed` may be changed at run time."""

from dataclasses import dataclass, fields
from typing import Any

DEFAULT_SCOPES = frozenset(
    {"write_products", "write_inventory", "write_publications", "read_locations", "read_orders"}
)

RATE_LIMIT_PLANS: dict[str, dict[str, Any]] = {
    "unlimited": {},
    "standard": {"bucket_size": 2_000, "restore_rate": 100},
    "advanced": {"bucket_size": 4_000, "restore_rate": 200},
    "plus": {"bucket_size": 20_000, "restore_rate": 1_000},
}


@dataclass(slots=True, kw_only=True)
class UndocumentedBehaviours:
    """Behaviour that Shopify does not document, so a client must work with both values of each flag."""

    rejects_on_hand_below_committed: bool = False
    rejects_negative_available: bool = False
    accepts_null_change_from: bool = True
    reports_all_invalid_rows: bool = True
    product_set_keeps_variant_ids: bool = True
    stocks_new_variants: bool = False
    rejects_duplicate_membership: bool = False
    rejects_removing_non_member: bool = False
    rejects_deleted_member: bool = False
    returns_collection_job: bool = False
    empty_result_has_url: bool = False
    daily_limit_is_http_429: bool = False
    busy_is_top_level_error: bool = False
    nodes_cost_per_id: bool = False
    bulk_mutation_accepts_nodes: bool = True
    bulk_denial_is_user_error: bool = False
    product_set_applies_item_sku: bool = True
    custom_id_ignores_case: bool = False
    tag_search_finds_drafts: bool = True
    rewrites_html: bool = False
    rejects_failed_file_id: bool = False
    rejects_blank_barcode: bool = False
    barcode_write_keeps_others: bool = True
    # These two apply to `productSet.collections`, and to `collectionsToJoin` and `collectionsToLeave`.
    rejects_joining_rule_based: bool = False
    rejects_last_member_leaving: bool = False
    drops_emptied_source: bool = False
    option_values_ignore_case: bool = False
    rejects_slash_in_option_value: bool = False
    drops_unused_option_values: bool = False
    duplicate_variant_suggests_new_value: bool = True
    replies_with_variants_in_order: bool = True
    replaces_last_deleted_variant: bool = False
    rejects_unpublishing_last_variant: bool = False
    files_keep_variant_links: bool = True
    seo_write_keeps_other_part: bool = False
    null_clears_unit_price: bool = True
    variant_update_keeps_metafields: bool = True
    routes_orders_to_highest_stock: bool = True
    # Whether a cancellation, or an edit that removes units, adds a refund to the order.
    removal_records_refund: bool = True
    # Whether unshipped units that are refunded with NO_RESTOCK become available, or leave `on_hand`.
    no_restock_frees_open_units: bool = False


INVERTED_BEHAVIOURS: dict[str, Any] = {flag.name: not flag.default for flag in fields(UndocumentedBehaviours)}


@dataclass(slots=True, kw_only=True)
class Options(UndocumentedBehaviours):
    """The limits, credentials and behaviour of one sandbox."""

    bucket_size: float = 1_000_000_000
    restore_rate: float = 1_000_000_000
    latency_ms: float = 0
    hang_seconds: float = 600

    # New objects get ascending numbers as ids, as before 2027-01-18, instead of random ids of mixed forms.
    rising_ids: bool = False
    id_seed: int = 0

    shop_id: int = 1
    currency: str = "EUR"
    time_zone: str = "Europe/Berlin"
    taxes_included: bool = True

    client_id: str = "sandbox-client-id"
    client_secret: str = "sandbox-client-secret"
    static_token: str = "sandbox-static-token"
    token_lifetime_seconds: int = 86_399
    scopes: frozenset[str] | set[str] = DEFAULT_SCOPES
    # Access to protected customer data. 0 denies orders, and 1 denies only their personal fields.
    protected_customer_data_level: int = 2
    response_api_version: str | None = None
    deprecated_reason: str | None = None

    # Behaviour that shelfsync depends on, as the API has no alternative. `shelfsync selftest` checks each.
    sale_updates_level_timestamp: bool = True
    fulfillment_updates_level_timestamp: bool = True
    files_list_replaces: bool = True
    keeps_detached_files: bool = True

    denies_bulk_queries: bool = False
    denies_bulk_mutations: bool = False
    # Handles of the channels whose publication has `channels: null`.
    null_channels: frozenset[str] | set[str] = frozenset()

    unknown_category_ids: frozenset[str] | set[str] = frozenset()

    max_variants: int = 2048
    max_option_values: int = 2048
    max_sources: int | None = None
    max_selections_per_source: int | None = None
    daily_variant_limit: int | None = None
    search_lag_seconds: float = 0
    order_search_lag_seconds: float = 0
    image_processing_seconds: float = 0
    bulk_lines_per_second: float | None = None
    max_bulk_file_bytes: int = 100_000_000
    bulk_start_wait_seconds: float = 1

    max_recorded_requests: int | None = None

    def has_scope(self, scope: str) -> bool:
        """Return whether the app has `scope`. A write scope implies the read scope."""
        return scope in self.scopes or scope.replace("read_", "write_") in self.scopes
