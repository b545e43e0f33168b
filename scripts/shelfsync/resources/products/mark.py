"""Queues new products and variants, and changes to the content of existing ones."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.core.errors import ConfigError, FeedConflictError, ParseError
from shelfsync.core.locks import record_send_time
from shelfsync.engine.bulk_holds import report_bulk_holds
from shelfsync.engine.marker import ChangesBySku, Marker
from shelfsync.engine.marking import mark_changed_skus
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Reason
from shelfsync.model.product_content import EMPTY_CONTENT, CreationSettings, FeedContent
from shelfsync.model.products import Product, ProductValue, Variant
from shelfsync.model.thresholds import Threshold
from shelfsync.model.undo import build_undone_change
from shelfsync.offers.fixed_prices import FixedPriceChecker
from shelfsync.offers.listing import Listing
from shelfsync.offers.product_settings import (
    get_product_settings,
)
from shelfsync.offers.view import FeedView
from shelfsync.resources.prices.rules import (
    PRICING_FIELDS,
    PriceCalculator,
    get_stale_price_reason,
    is_price_jump,
)
from shelfsync.resources.products import rules
from shelfsync.resources.products.condition_check import UNVERIFIED_MESSAGE, ConditionCheck
from shelfsync.resources.products.content_builder import iter_referenced_headers
from shelfsync.resources.products.content_guard import ContentGuard
from shelfsync.resources.products.creation_planner import CreationPlanner
from shelfsync.resources.products.desired_content import ContentRules, RowCache
from shelfsync.resources.products.fields import list_feed_fields
from shelfsync.resources.products.group_limits import GroupMemberReader
from shelfsync.resources.products.mark_batch import ProductMarkBatch
from shelfsync.resources.products.rules import LinkedVariant, PendingProductChange, ProductDecision
from shelfsync.store import (
    cursors,
    product_groups,
    products,
    snapshot_variants,
    suspect_feeds,
)
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRODUCT
from shelfsync.store.row_orders import RowOrderReader
from shelfsync.store.snapshot import SnapshotProvider, require_snapshot


def mark_products(run: RunContext, ensure_snapshot: SnapshotProvider) -> None:
    """Mark the SKUs that have changed, if a feed maps a title or did so before."""
    if run.config.get_feeds_with_field("title") or cursors.get_mark_cursor(run.db, PRODUCT):
        ensure_snapshot(run)
        mark_changed_skus(ProductMarker(run))
        report_bulk_holds(run, PRODUCT)
        if product_groups.list_blocked_moves(run.db):
            # Tells products.sh to take these variants off sale before it applies the product changes.
            record_send_time(run.home.state_directory, "group_move")


class _BuiltContent(NamedTuple):
    """What the feeds provide for one SKU."""

    # None if no row provides any, or if the SKU is not to be created.
    feed_content: FeedContent | None
    # Set if the SKU is to be created.
    creation: CreationSettings | None
    warnings: list[str]


class ProductMarker(Marker[ProductValue]):
    """Gathers the inputs of `rules.py` for each SKU, and stores its decisions."""

    resource_type = PRODUCT
    fields = (*list_feed_fields(), "quantity", "active", *PRICING_FIELDS)
    hold_messages = {  # noqa: RUF012
        Reason.UNPUBLISHED: rules.UNPUBLISHED_MESSAGE,
        Reason.UNVERIFIED: UNVERIFIED_MESSAGE,
    }
    waits_for_suspect_loads = True
    unlogged_blockers = (Blocker.PRICE,)
    polled_blockers = (Blocker.DUPLICATE_PRODUCT,)

    # Set by `use_feeds`.
    _group_reader: GroupMemberReader
    _guard: ContentGuard
    # Set by `prepare_batch`.
    _row_cache: RowCache
    _batch: ProductMarkBatch

    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._snapshot = require_snapshot(run.db)
        self._price_calculator = PriceCalculator(run.config)
        fixed_price_checker = FixedPriceChecker(
            run.db, self.load_listings, self._price_calculator.calculate_quote
        )
        self._creation_planner = CreationPlanner(
            run, self._snapshot, self._price_calculator, fixed_price_checker
        )
        self._content_rules = ContentRules(run.config, run.db)
        self._built_contents_by_sku: dict[str, _BuiltContent] = {}

    def use_feeds(self, views: Mapping[str, FeedView]) -> None:
        super().use_feeds(views)
        if views.keys() == self.run.config.feeds.keys():
            self._require_referenced_columns(views)
        self._creation_planner.invalidate_duplicate_index()
        self._guard = ContentGuard(self.run)
        row_order = RowOrderReader(self.db, self.run.config.get_feeds_with_titles())
        self._group_reader = GroupMemberReader(self.db, row_order)
        self._content_rules.grouper.update_group_index(
            self.db, views, self.load_listings, self._snapshot.read_at
        )

    def get_settings(self) -> object:
        config = self.run.config
        feed_settings = {
            name: (feed.products, feed.create, config.get_supplier_name(name))
            for name, feed in config.feeds.items()
            if feed.products or not feed.create
        }
        price_settings = config.prices and config.prices.get_mark_settings()
        return [config.products, price_settings, self._creation_planner.location_ids_by_feed, feed_settings]

    def get_thresholds(self, feed: str) -> Iterable[Threshold]:
        return self._guard.iter_thresholds(feed)

    def count_population(self, feed: str, limit: int) -> int:
        return suspect_feeds.count_listed_products(self.db, feed, limit)

    def iter_batches(self, size: int) -> Iterable[list[str]]:
        """Yield a group's SKUs together, because each batch with one of them builds all the group's rows."""
        if self.run.config.has_variant_groups():
            return product_groups.iter_worklist_batches_by_group(self.db, size)
        return super().iter_batches(size)

    def prepare_batch(self, listings: list[Listing]) -> None:
        """Build the contents before the transaction begins, to keep it short."""
        self._row_cache = RowCache(self._content_rules, listings, self.load_listings)
        self._load_batch(listings)
        if self.supplier_selector:
            for listing in listings:
                if listing.sku not in self._batch.products_by_sku:
                    listing.select_supplier(self._has_valid_price)
        for listing in listings:
            # `decide_changes` gets the same error, and handles it.
            with suppress(ParseError, FeedConflictError):
                self._get_built_content(listing)

    def decide_changes(
        self, listings: list[Listing], queued: ChangesBySku[ProductValue]
    ) -> ChangesBySku[ProductValue]:
        """Return each SKU's pending change, if any. Also store its contents, and log their warnings."""
        if self._batch.is_stale():
            self._load_batch(listings)
        decisions = {}
        for listing in listings:
            sku = listing.sku
            queued_change = next(iter(queued.get(sku, ())), None)
            decision = self._decide_sku(listing, queued_change)
            if (
                decision.change
                and queued_change
                and decision.change.desired_value == queued_change.desired_value
            ):
                # The content is already stored, and its warnings have been logged.
                decision = decision._replace(desired_content=None)
            if decision.desired_content:
                for warning in dict.fromkeys(self._built_contents_by_sku[sku].warnings):
                    self.run.log.warning(warning, sku)
            decisions[sku] = decision
        self._batch.save_decisions(listings, decisions)
        return {sku: [decision.change] if decision.change else [] for sku, decision in decisions.items()}

    def preview_updates(self, skus: list[str]) -> list[PendingProductChange]:
        """Return the changes that a mark would queue for those of `skus` that have content. Store nothing."""
        listings = self.load_listings(skus)
        self.prepare_batch(listings)
        synced_listings = [listing for listing in listings if listing.sku in self._batch.last_applied_by_sku]
        return [change for listing in synced_listings if (change := self._decide_sku(listing, None).change)]

    def _require_referenced_columns(self, views: Mapping[str, FeedView]) -> None:
        for section, header in iter_referenced_headers(self.run.config):
            if not any(view.has_column(header) for view in views.values()):
                raise ConfigError(
                    f"[{section}] uses the column {header!r}, which no feed has: check its spelling."
                )

    def _load_batch(self, listings: list[Listing]) -> None:
        skus = [listing.sku for listing in listings]
        self._batch = ProductMarkBatch(
            self.db, skus, self._content_rules, self._row_cache, self._group_reader
        )
        self._guard.begin_batch(self._batch.last_applied_by_sku)
        self._built_contents_by_sku = {}
        self._creation_planner.begin_batch()

    def _has_valid_price(self, offer: Listing) -> bool:
        return not isinstance(self._price_calculator.try_calculate_price(offer, []), str)

    def _get_built_content(self, listing: Listing) -> _BuiltContent:
        """Return what the feeds provide for the listing, cached for the batch."""
        sku, batch, planner = listing.sku, self._batch, self._creation_planner
        if sku not in self._built_contents_by_sku:
            feed_content, creation = None, None
            if product := batch.products_by_sku.get(sku):
                last_applied = batch.last_applied_by_sku.get(sku, EMPTY_CONTENT)
                feed_content = batch.resolver.build_existing_content(listing, product, last_applied)
            elif (location_ids := planner.list_location_ids(listing)) is not None:
                feed_content = planner.build_content(listing, batch.resolver)
                group_key = batch.resolver.group_keys_by_sku.get(sku)
                creation = planner.build_settings(
                    listing, location_ids, group_key, self._row_cache.warnings_by_sku[sku]
                )
            warnings = self._row_cache.warnings_by_sku.get(sku, [])
            self._built_contents_by_sku[sku] = _BuiltContent(feed_content, creation, warnings)
        return self._built_contents_by_sku[sku]

    def _decide_sku(self, listing: Listing, queued_change: PendingProductChange | None) -> ProductDecision:
        """Return the decision for the listing. An invalid or conflicting row quarantines its change."""
        sku = listing.sku
        variant, product = self._batch.variants_by_sku.get(sku), self._batch.products_by_sku.get(sku)
        try:
            if variant and product:
                decision = self._decide_linked_sku(listing, variant, product, queued_change)
                if not (variant.unverified_condition and self._get_built_content(listing).feed_content):
                    return decision
                return ConditionCheck(get_product_settings(self.run.config, listing)).check_decision(
                    decision,
                    product,
                    self._batch.last_applied_by_sku.get(sku),
                    queued_change,
                    variant=variant,
                    feed_condition=listing.get_text("condition"),
                )
            if variant and variant.problem:
                return ProductDecision()
            feed_content, creation, _ = self._get_built_content(listing)
            return self._guard.flag_creation(
                self._creation_planner.decide_creation(listing, feed_content, creation)
            )
        except (ParseError, FeedConflictError) as error:
            if product and product.published == 0 and product.primary_sku == sku:
                # An invalid row must not cancel the outstanding publication.
                return ProductDecision(queued_change)
            return ProductDecision(
                PendingChange(sku, None, ChangeStatus.QUARANTINED, Reason.PARSE_ERROR, error.message)
            )

    def _decide_linked_sku(
        self, listing: Listing, variant: Variant, product: Product, queued_change: PendingProductChange | None
    ) -> ProductDecision:
        """Decide for a SKU that is in the shop, by comparing the feed with the last applied content.

        Without last applied content, this is the initial sync. Without a feed row, only the settings apply.
        """
        if queued_change and queued_change.reason == Reason.UNPUBLISHED and not queued_change.is_approved:
            if snapshot_variants.get_unpublished_imported_variant_ids(self.db, [variant.variant_id]):
                return ProductDecision(queued_change)
            # The merchant has published the product, or has made it a draft or archived it.
            product = replace(product, published=None)
            products.save_products(self.db, [product])
        sku, resolver = listing.sku, self._batch.resolver
        feed_content = self._get_built_content(listing).feed_content
        last_applied = self._batch.last_applied_by_sku.get(sku)
        if last_applied is None:
            return (
                self._decide_initial_sync(variant, product, feed_content)
                if feed_content
                else ProductDecision()
            )

        has_siblings = len(resolver.variants_by_product_id[product.id]) > 1
        if feed_content is None:
            if queued_change and self._should_keep_change_without_row(queued_change):
                return ProductDecision(queued_change)
            settings_only = FeedContent(resolver.get_settings(listing))
            return rules.decide_product_update(
                LinkedVariant(variant, product, has_siblings), last_applied, settings_only
            )

        allowed_content = self._batch.undone_filter.filter_content(sku, last_applied, feed_content)
        if allowed_content is None:
            return ProductDecision(build_undone_change(sku))
        has_undone_value, feed_content = allowed_content != feed_content, allowed_content

        price = self._price_calculator.try_calculate_price(listing, [])
        stale_price_reason = get_stale_price_reason(variant, price)
        levels = self._batch.levels_by_sku[sku]
        linked_variant = LinkedVariant(
            variant,
            product,
            has_siblings,
            group_key=resolver.group_keys_by_sku.get(sku),
            is_sold_out=bool(levels)
            and variant.is_tracked
            and not variant.oversells
            and all(level.available <= 0 for level in levels),
            stale_price_reason=stale_price_reason,
            has_price_jump=bool(stale_price_reason and is_price_jump(variant, price)),
            has_left_product=resolver.move_detector.has_left_product(variant),
            is_matched_by_sku=self.run.config.shop.match_by == "sku",
        )
        decision = rules.decide_product_update(
            linked_variant,
            last_applied,
            feed_content,
            lambda: resolver.build_existing_content(listing, product, EMPTY_CONTENT) or feed_content,
        )
        if has_undone_value and not decision.change:
            return decision._replace(change=build_undone_change(sku))
        return rules.preserve_bulk_hold(self._guard.flag_update(decision, listing, product.id), queued_change)

    def _should_keep_change_without_row(self, change: PendingProductChange) -> bool:
        """Return whether `change` archives the product, or may come from a feed that is not loaded yet."""
        if change.base_status == ChangeStatus.WAITING:
            return False
        return change.reason == Reason.DISCONTINUED or self.has_unloaded_feed_with("title")

    def _decide_initial_sync(
        self, variant: Variant, product: Product, feed_content: FeedContent
    ) -> ProductDecision:
        """Decide for a newly linked SKU. If an import left its product unpublished, also save that."""
        is_unpublished_import = (
            product.primary_sku == variant.sku
            and variant.variant_id in self._batch.unpublished_import_variant_ids
        )
        if is_unpublished_import:
            products.save_products(self.db, [replace(product, published=0)])
        group_key = self._batch.resolver.group_keys_by_sku.get(variant.sku)
        return rules.decide_initial_sync(
            variant.sku, feed_content, group_key, is_unpublished_import=is_unpublished_import
        )
