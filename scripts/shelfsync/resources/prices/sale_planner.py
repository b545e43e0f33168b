"""Applies the rules of `sales.py` to a batch of variants, with their collections and price history."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.dates import build_period, find_next_boundary
from shelfsync.db.sql import Db
from shelfsync.model.prices import PriceQuote, PriceValue, ReplacedPrice
from shelfsync.model.products import Variant
from shelfsync.resources.prices import sales
from shelfsync.resources.prices.formula import ensure_list
from shelfsync.resources.prices.sales import ScheduledSale
from shelfsync.store import meta, price_history, sale_collections


def list_scheduled_sales(db: Db, config: Config) -> list[ScheduledSale]:
    """Return the configured sales, with their days in the shop's time zone."""
    return [
        ScheduledSale(
            number,
            sale.percent,
            build_period(sale.first_day, sale.last_day, meta.get_time_zone(db)),
            frozenset(ensure_list(sale.collection or [])),
        )
        for number, sale in enumerate(config.prices.sales if config.prices else [], 1)
    ]


class SalePlanner:
    """Decides the sales of `variants` as of `now`. It reads the history only if one of them needs it."""

    def __init__(
        self, db: Db, scheduled_sales: list[ScheduledSale], variants: Collection[Variant], now: str
    ) -> None:
        self._db = db
        self._sales = scheduled_sales
        self._variants = variants
        self._now = now
        self._history_start = clock.subtract_days(now, days=sales.PRIOR_PRICE_DAYS)
        self._history_gaps = price_history.list_gaps(db, self._history_start, now) if scheduled_sales else []
        self._history_by_sku: Mapping[str, list[ReplacedPrice]] | None = None
        self._collection_names_by_product_id: Mapping[str, list[str]] = {}
        if any(sale.collection_names for sale in scheduled_sales):
            self._collection_names_by_product_id = sale_collections.get_collection_names_by_product_id(
                db, [variant.product_id for variant in variants]
            )

    def plan_value(self, variant: Variant, quote: PriceQuote) -> tuple[Variant, PriceValue]:
        """Return `variant` with its applied sale corrected, and the value that it should show."""
        matching_sales = self.list_matching_sales(variant, quote) if self._sales else []
        has_sale = matching_sales or variant.sale or quote.price < quote.regular_price
        if not (has_sale or variant.is_price_unverified):
            return variant, quote.value
        history = self.get_history(variant.sku)
        if variant.is_price_unverified:
            # A new database has not exported the collection of a sale that has ended.
            possible_sales = [self._sales[number - 1] for number in quote.sale_numbers]
            variant = sales.adopt_lost_discount(variant, quote, possible_sales, history, self._now)
        elif variant.manual_price:
            variant = sales.adopt_lost_discount(variant, quote, matching_sales, history, self._now)
        running_sale = sales.select_running_sale(matching_sales, self._now)
        if quote.sale_numbers and self._history_gaps:
            history = [*history, *self._list_presumed_prices(quote, matching_sales, running_sale)]
        value = sales.apply_sales(quote, variant, running_sale, history)
        if variant.manual_price and variant.has_scheduled_discount and value.price == variant.feed_price:
            variant = sales.drop_overridden_discount(variant)
            value = sales.apply_sales(quote, variant, running_sale, history)
        if value.sale != variant.last_applied_price.sale and value.is_satisfied_by(
            variant.last_applied_price
        ):
            variant = replace(variant, sale=value.get_sale_json())
        return variant, value

    def is_applied_sale_over(self, variant: Variant, quote: PriceQuote | None) -> bool:
        return sales.is_applied_sale_over(variant, self.list_matching_sales(variant, quote), self._now)

    def get_next_mark_time(self, variant: Variant, quote: PriceQuote | None) -> str | None:
        """Return when the applied sale of `variant` ends, or a scheduled one starts or ends."""
        periods = [sale.period for sale in self.list_matching_sales(variant, quote)]
        if variant.applied_sale:
            periods.append(variant.applied_sale.period)
        return find_next_boundary(periods, self._now)

    def list_matching_sales(self, variant: Variant, quote: PriceQuote | None) -> list[ScheduledSale]:
        """Return the sales whose tests the variant meets. Without a `quote`, only collections are tested."""
        collection_names = self._collection_names_by_product_id.get(variant.product_id or "", ())
        return [
            sale
            for sale in self._sales
            if (quote is None or sale.number in quote.sale_numbers)
            and sale.includes_collections(collection_names)
        ]

    def get_history(self, sku: str) -> list[ReplacedPrice]:
        if self._history_by_sku is None:
            skus = [variant.sku for variant in self._variants]
            self._history_by_sku = price_history.get_replaced_prices_by_sku(
                self._db, skus, self._history_start
            )
        return self._history_by_sku.get(sku, [])

    def _list_presumed_prices(
        self, quote: PriceQuote, matching_sales: list[ScheduledSale], running_sale: ScheduledSale | None
    ) -> list[ReplacedPrice]:
        """Return the recent prices that scheduled sales give in the history's gaps."""
        real_now = clock.get_now()
        # The collections of a sale that has ended are no longer exported.
        possible_sales = [
            sale
            for sale in self._sales
            if sale.number in quote.sale_numbers
            and (sale in matching_sales or sale.period.has_ended(real_now))
        ]
        return [
            entry
            for gap in self._history_gaps
            for entry in sales.list_presumed_prices(quote, possible_sales, running_sale, gap)
            if entry.until > self._history_start
        ]
