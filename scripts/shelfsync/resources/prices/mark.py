"""Queues price changes.

Every mark queues all changes, so that the thresholds count them all. Most then wait for the weekly run.
"""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from shelfsync.core.errors import ParseError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.locks import LockTimeoutError, acquire_lock
from shelfsync.core.money import format_cents
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.engine.bulk_holds import report_bulk_holds
from shelfsync.engine.marker import ChangesBySku, Marker
from shelfsync.engine.marking import mark_changed_skus
from shelfsync.model.changes import Blocker, PendingChange, Priority, Reason
from shelfsync.model.prices import PriceQuote, PriceValue
from shelfsync.model.products import Variant
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.model.thresholds import Threshold
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.fixed_prices import FixedPriceChecker
from shelfsync.offers.listing import Listing
from shelfsync.resources.prices import guards, rules
from shelfsync.resources.prices.column_errors import build_column_threshold
from shelfsync.resources.prices.rule_columns import report_missing_rule_columns
from shelfsync.resources.prices.rules import PendingPriceChange
from shelfsync.resources.prices.sale_collections import refresh_sale_collections
from shelfsync.resources.prices.sale_planner import SalePlanner, list_scheduled_sales
from shelfsync.store import cursors, held_changes, holds, meta, queue, sale_collections, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRICE
from shelfsync.store.snapshot import SnapshotProvider

# The quote, a message that says why there is none, or None if no feed provides a price.
_QuoteResult = PriceQuote | str | None

MARK_LOCK_TIMEOUT_SECONDS = 60
# The key in `meta` for the fingerprint of the last marked settings. The mark's cursor cannot replace it:
# that also changes with a feed's mapping, and a restore deletes it.
_SETTINGS_FINGERPRINT_KEY = "price_settings"
_SALES_FINGERPRINT_KEY = "sale_settings"


def mark_prices(run: RunContext, ensure_snapshot: SnapshotProvider) -> None:
    """Run the weekly mark, which makes all scheduled price changes pending."""
    if not _is_price_sync_in_use(run):
        return
    ensure_snapshot(run)
    PriceMarker(run, is_weekly_run=True).mark_and_save_settings()
    with open_transaction(run.db):
        pending.release_blocked_changes(run.db, PRICE, Blocker.PRICE_SCHEDULE)
    report_bulk_holds(run, PRICE)
    report_missing_rule_columns(run)


def mark_urgent_prices(run: RunContext) -> None:
    """Mark between the weekly runs. Only fixed, dated and blocking prices become pending."""
    if not _is_price_sync_in_use(run):
        return
    # If the lock times out, the mark that holds it does the same work.
    with (
        suppress(LockTimeoutError),
        acquire_lock(run.home.state_directory, "mark_prices", MARK_LOCK_TIMEOUT_SECONDS),
    ):
        PriceMarker(run).mark_and_save_settings()
    if queue.has_change_blocked_by_price(run.db):
        with open_transaction(run.db):
            pending.prioritize_blocking_prices(run.db)


def report_held_urgent_prices(run: RunContext) -> None:
    """Report the bulk holds on prices if one of them contains a high-priority change."""
    if holds.has_bulk_hold(run.db, PRICE, Priority.HIGH):
        report_bulk_holds(run, PRICE)


def _is_price_sync_in_use(run: RunContext) -> bool:
    """Return whether a feed provides prices, or once did, in which case the queue may need clearing."""
    return bool(run.config.get_feeds_with_field("price") or cursors.get_mark_cursor(run.db, PRICE))


class PriceMarker(Marker[PriceValue]):
    """Decides the price changes of linked variants, and keeps their `supplier_cost` current."""

    resource_type = PRICE
    fields = rules.PRICING_FIELDS
    waits_for_suspect_loads = True
    unlogged_blockers = (Blocker.PRICE_SCHEDULE,)
    hold_messages = {  # noqa: RUF012
        Reason.PRICE_JUMP: guards.PRICE_JUMP_MESSAGE,
        Reason.MANUAL_PRICE: rules.MANUAL_OVERRIDE_MESSAGE,
        Reason.UNREADABLE_SUPPLIER: rules.UNREADABLE_SUPPLIER_MESSAGE,
        Reason.UNVERIFIED: rules.UNVERIFIED_MESSAGE,
    }

    def __init__(self, run: RunContext, *, is_weekly_run: bool = False) -> None:
        super().__init__(run)
        self._is_weekly_run = is_weekly_run
        self._calculator = rules.PriceCalculator(run.config)
        self._fixed_price_checker = FixedPriceChecker(
            run.db, self.load_listings, self._calculator.calculate_quote
        )
        self._prepared_results: dict[str, tuple[_QuoteResult, list[str]]] = {}
        self._sales = list_scheduled_sales(run.db, run.config)
        self._sale_times_by_sku: dict[str, str | None] = {}
        # A sale replaces no manual price, so it does not count as a new setting.
        formula_settings = run.config.prices and run.config.prices.get_formula_settings()
        self._fingerprint = compute_fingerprint([formula_settings, run.config.products.conditions])
        self._stored_fingerprint = meta.get_value(run.db, _SETTINGS_FINGERPRINT_KEY)
        self._has_new_settings = self._stored_fingerprint not in (None, self._fingerprint)

    def mark_and_save_settings(self) -> None:
        """Mark the changed SKUs, and save the settings' fingerprint so that they no longer count as new."""
        refresh_sale_collections(self.run, self._sales, is_weekly_run=self._is_weekly_run)
        self._invalidate_changed_sales()
        mark_changed_skus(self)
        if self._stored_fingerprint != self._fingerprint:
            meta.set_value(self.db, _SETTINGS_FINGERPRINT_KEY, self._fingerprint)

    def _invalidate_changed_sales(self) -> None:
        """Make the SKUs dirty that new, edited or removed sales can affect, which spares a full mark."""
        settings = self.run.config.prices
        fingerprint = compute_fingerprint(
            [settings.sales if settings else [], [sale.period for sale in self._sales]]
        )
        stored_fingerprint = meta.get_value(self.db, _SALES_FINGERPRINT_KEY)
        if fingerprint == stored_fingerprint or not (self._sales or stored_fingerprint):
            return
        with open_transaction(self.db):
            if all(sale.collection_names for sale in self._sales):
                skus = sale_collections.list_member_skus(self.db)
                skus += variants.list_skus_on_sale(self.db) + list(queue.list_queued_skus(self.db, PRICE))
            else:
                skus = list(variants.iter_variant_skus(self.db))
            emit_event(self.db, Event.SALE_CHANGED, skus)
            meta.set_value(self.db, _SALES_FINGERPRINT_KEY, fingerprint)

    def get_settings(self) -> object:
        config = self.run.config
        return [config.prices and config.prices.get_mark_settings(), config.products.conditions]

    def begin_full_mark(self) -> list[str]:
        return variants.list_skus_on_sale(self.db)

    def prepare_batch(self, listings: list[Listing]) -> None:
        linked_skus = variants.get_inventory_item_ids_by_sku(self.db, [listing.sku for listing in listings])
        self._prepared_results = {
            listing.sku: self._calculate_quote(listing) for listing in listings if listing.sku in linked_skus
        }

    def decide_changes(
        self, listings: list[Listing], queued: ChangesBySku[PriceValue]
    ) -> ChangesBySku[PriceValue]:
        variants_by_sku = variants.get_linked_variants_by_sku(self.db, [listing.sku for listing in listings])
        has_unloaded_feed = self.has_unloaded_feed_with("price")
        planner = SalePlanner(self.db, self._sales, variants_by_sku.values(), self.calendar_time)
        self._sale_times_by_sku = {}
        changes_by_sku: ChangesBySku[PriceValue] = {}
        variants_with_new_cost, corrected_variants = [], []
        for listing in listings:
            sku = listing.sku
            stored_variant = variants_by_sku.get(sku)
            if stored_variant is None:
                continue
            quote, warnings = self._prepared_results.get(sku) or self._calculate_quote(listing)
            if isinstance(quote, PriceQuote) and quote.is_fixed:
                try:
                    self._fixed_price_checker.validate_price(listing, quote.price)
                except ParseError as error:
                    quote = error.message
            if quote is None and has_unloaded_feed and not stored_variant.sale:
                continue
            queued_change = next(iter(queued.get(sku, ())), None)
            variant, change = self._decide_change(listing, stored_variant, quote, queued_change, planner)
            changes_by_sku[sku] = [change] if change else []
            if change and not (queued_change and queued_change.desired_value == change.desired_value):
                self._log_new_change(change, variant, warnings)
            if variant is not stored_variant:
                corrected_variants.append(variant)
            supplier_cost = rules.get_supplier_cost_cents(listing, variant.supplier_cost)
            if supplier_cost != variant.supplier_cost:
                variants_with_new_cost.append(replace(variant, supplier_cost=supplier_cost))
        variants.update_variant_columns(self.db, variants_with_new_cost, "supplier_cost")
        if corrected_variants:
            columns = (
                "price",
                "compare_at",
                "manual_price",
                "sale",
                "is_price_unverified",
                "is_sale_inherited",
            )
            variants.update_variant_columns(self.db, corrected_variants, *columns)
            settled_skus = [variant.sku for variant in corrected_variants if not changes_by_sku[variant.sku]]
            emit_event(self.db, Event.PRICE_VERIFIED, settled_skus)
        return changes_by_sku

    def get_next_mark_times(self, listings: list[Listing]) -> dict[str, str | None]:
        times_by_sku = super().get_next_mark_times(listings)
        for sku, sale_time in self._sale_times_by_sku.items():
            times_by_sku[sku] = min(filter(None, (sale_time, times_by_sku.get(sku))), default=None)
        return times_by_sku

    def get_thresholds(self, feed: str) -> Iterator[Threshold]:
        limits = self.run.config.guards
        yield from guards.build_price_thresholds(
            limits, has_alternative_suppliers=self.supplier_selector is not None
        )
        if threshold := build_column_threshold(limits, held_changes.list_unreviewed_prices(self.db, feed)):
            yield threshold

    def count_population(self, feed: str, limit: int) -> int:
        return variants.count_priced_variants(self.db, feed, limit)

    def _calculate_quote(self, listing: Listing) -> tuple[_QuoteResult, list[str]]:
        """Return the quote of `listing`, and the warnings about its omitted values."""
        warnings: list[str] = []
        return self._calculator.try_calculate_quote(listing, warnings), warnings

    def _decide_change(
        self,
        listing: Listing,
        variant: Variant,
        quote_result: _QuoteResult,
        queued_change: PendingPriceChange | None,
        planner: SalePlanner,
    ) -> tuple[Variant, PendingPriceChange | None]:
        """Return `variant` with what the mark has learned about its price, and its change."""
        quote = quote_result if isinstance(quote_result, PriceQuote) else None
        price_result: rules.PriceResult = quote_result if isinstance(quote_result, str) else None
        if quote and variant.is_sale_inherited:
            is_forbidden = quote.forbids_price(variant.price)
            variant = rules.resolve_inherited_sale(variant, quote.value, is_forbidden=is_forbidden)
        if quote:
            variant, price_result = planner.plan_value(variant, quote)
        if self._sales or variant.sale:
            self._sale_times_by_sku[variant.sku] = planner.get_next_mark_time(variant, quote)
        has_same_feed_price = rules.is_last_applied_price(variant, price_result)
        is_sale_over = variant.sale and planner.is_applied_sale_over(variant, quote)
        if is_sale_over and (sale_end_change := rules.decide_sale_end(variant, price_result)):
            return variant, sale_end_change
        if variant.is_price_unverified and (
            has_same_feed_price or self._list_items_with_applied_price(listing, variant)
        ):
            variant = replace(variant, is_price_unverified=False)
            if not has_same_feed_price:
                # The shop has another supplier's price, which must not wait for the weekly run.
                queued_change = PendingChange(variant.sku, variant.last_applied_price, priority=Priority.HIGH)
        has_new_price = quote is not None and not has_same_feed_price
        return variant, rules.decide_price_change(
            variant,
            price_result,
            next(iter(listing.get_rows_by_feed("price")), ""),
            queued_change,
            is_weekly_run=self._is_weekly_run,
            is_fixed_price=quote is not None
            and (quote.forbids_price(variant.remote_price) or (quote.is_fixed and has_new_price)),
            has_new_settings=self._has_new_settings,
            has_reached_date=variant.sku in self.due_skus,
            is_former_supplier_unreadable=has_new_price
            and self._is_former_supplier_unreadable(listing, variant),
        )

    def _log_new_change(self, change: PendingPriceChange, variant: Variant, warnings: list[str]) -> None:
        for warning in warnings:
            self.run.log.warning(warning, change.sku)
        if change.reason == Reason.FIXED_PRICE:
            self.run.log.notice(
                f"{change.sku} was set to {format_cents(variant.manual_price or 0)} by hand, which its fixed "
                f"or minimum price forbids, so it is put back to {format_cents(change.value.price or 0)}."
            )

    def _list_items_with_applied_price(self, listing: Listing, variant: Variant) -> list[SupplierItem]:
        """Return the items of `[offers]` whose rows give the last applied price."""
        return [
            item
            for item in listing.get_rows_by_item()
            if rules.is_last_applied_price(
                variant, self._calculator.try_calculate_price(listing.assume_item(item), [])
            )
        ]

    def _is_former_supplier_unreadable(self, listing: Listing, variant: Variant) -> bool:
        """Return whether a manual price overrides that of an item whose row has no valid quantity."""
        if variant.manual_price is None:
            return False
        try:
            for item in self._list_items_with_applied_price(listing, variant):
                for feed_name, rows in listing.assume_item(item).get_rows_by_feed("quantity").items():
                    get_total_quantity(rows, self.run.config.feeds[feed_name])
        except ParseError:
            return True
        return False
