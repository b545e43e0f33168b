"""Derives the price and the quantity of an ONIX or BMEcat row from its stored supplies, for one market."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from shelfsync.core.dates import Period, convert_to_timestamp
from shelfsync.core.errors import CodedMessage, ParseError
from shelfsync.core.parsing.numbers import format_unambiguous_number
from shelfsync.feeds.formats import supply as stored
from shelfsync.feeds.formats.onix_codes import (
    ANNOUNCED_AVAILABILITY_CODES,
    COST_PRICE_TYPE,
    EURO_COUNTRIES,
    get_retail_price_type,
)
from shelfsync.feeds.formats.supply import DateRange, SalesTerms, Supply, SupplyPrice
from shelfsync.model.candidate_prices import CandidatePrice, Market, PriceType, Territory, select_price

# The types of the price that the buyer pays, in order of preference.
BMECAT_PRICE_TYPES = {
    "net_customer": PriceType(1, "net"),
    "net_list": PriceType(2, "net"),
    "gros_list": PriceType(3, "gross"),
}

_SET_COUNTRY_MESSAGE = CodedMessage(
    "the record is for sale in some countries only: set the feed's country", "missing_setting:country"
)
_NO_SUPPLY = Supply("", "0", [])
_NO_TERMS = SalesTerms()


class DerivedCells(Struct):
    """The cells that a row has in one market. Each mapping is by cell key."""

    cells: dict[str, str] = {}
    price_types: dict[str, PriceType] = {}
    # Why a cell has no value.
    errors: dict[str, ParseError] = {}
    # The cells may differ after the start or the end of each.
    periods: list[Period] = []


class SupplySelector:
    """Derives cells for `market`. Dates without an offset are in `time_zone`."""

    def __init__(self, market: Market, time_zone: str) -> None:
        self._market = market
        self._time_zone = time_zone

    def derive_cells(self, cells: Mapping[str, str]) -> DerivedCells:
        """Return what the stored `cells` give in the market."""
        raise NotImplementedError

    def _build_period(self, dates: DateRange) -> Period:
        return _build_period(dates.start_date, dates.end_date, self._time_zone)

    def _build_candidate(self, price: SupplyPrice, price_type: PriceType) -> CandidatePrice:
        return CandidatePrice(
            Decimal(price.amount or 0),
            price.currency,
            price_type,
            self._build_period(price),
            Decimal(price.min_quantity or 1),
            Territory(price.countries, price.excluded_countries),
            Decimal(price.tax_rate) if price.tax_rate else None,
            price.problem,
        )

    def _require_price(self, candidates: Iterable[CandidatePrice], description: str) -> CandidatePrice:
        if price := select_price(candidates, self._market):
            return price
        criteria = "".join(f" in {value}" for value in self._market[:2] if value)
        raise ParseError(f"the record has no {description} for today{criteria}", code="no_applicable_price")


class OnixSelector(SupplySelector):
    """Selects the supplier and the retail price of an ONIX record."""

    def __init__(self, market: Market, time_zone: str) -> None:
        super().__init__(market, time_zone)
        # Without the `country` setting, the shop may be in any country of the currency.
        default_countries = EURO_COUNTRIES if market.currency == "EUR" else (market.currency or "")[:2]
        self._countries = (market.country or default_countries).split()

    def derive_cells(self, cells: Mapping[str, str]) -> DerivedCells:
        derived = DerivedCells()
        terms_json = cells.get(stored.TERMS_COLUMN)
        terms = stored.decode_terms(terms_json) if terms_json else _NO_TERMS
        supplies = stored.decode_supplies(cells.get(stored.SUPPLY_COLUMN) or "[]") or [_NO_SUPPLY]
        offers = [self._build_offer(supply, terms, derived.periods) for supply in supplies]
        # A supplier that has prices, but none for this market, does not deliver to it.
        offers = [offer for offer in offers if offer.prices or not offer.supply.prices] or offers
        in_stock_offers = [offer for offer in offers if offer.is_in_stock()]
        offer = (in_stock_offers or offers)[0]
        derived.cells = {"quantity": offer.quantity, "availability": offer.supply.availability}
        if offer.restriction:
            derived.cells["not_for_sale"] = offer.restriction
        if offer.error:
            derived.errors["quantity"] = offer.error

        # A fixed price binds every supplier. A sold-out supplier's recommendation does not.
        prices = [
            price
            for other_offer in offers
            for price in other_offer.prices
            if price.type.is_fixed or other_offer.is_in_stock() or not (in_stock_offers and offer.prices)
        ]
        try:
            price = self._require_price(prices, "retail price")
            derived.cells |= {"price": _format_amount(price), "tax_rate": _format_tax_rate(price)}
            derived.price_types["price"] = price.type
        except ParseError as error:
            derived.errors["price"] = error
            if any(price.problem for price in prices):
                derived.errors["tax_rate"] = error
        costs = [price for price in offer.supply.prices if price.type == COST_PRICE_TYPE]
        try:
            cost = select_price([self._build_candidate(price, PriceType()) for price in costs], self._market)
            derived.cells["cost"] = _format_amount(cost) if cost else ""
        except ParseError as error:
            derived.errors["cost"] = error
        return derived

    def _build_offer(self, supply: Supply, product_terms: SalesTerms, periods: list[Period]) -> "_Offer":
        """Return what `supply` offers now, and append the periods on which that depends to `periods`."""
        offer = _Offer(supply, supply.quantity, [])
        for price in supply.prices:
            if price.start_date or price.end_date:
                periods.append(self._build_period(price))
            if price_type := get_retail_price_type(price.type, has_end_date=bool(price.end_date)):
                candidate = self._build_candidate(price, price_type)
                if candidate.is_applicable(self._market):
                    offer.prices.append(candidate)
        if supply.quantity == "0":
            return offer
        supply_terms = supply.terms or _NO_TERMS
        restrictions = list(
            filter(self._may_apply, (*product_terms.restrictions, *supply_terms.restrictions))
        )
        if supply.availability in ANNOUNCED_AVAILABILITY_CODES:
            release_date = supply_terms.release_date or product_terms.release_date
            restrictions.append(stored.Restriction(reason="it is not yet available", end_date=release_date))
        restrictions += filter(None, map(self._find_territory_restriction, (product_terms, supply_terms)))
        # An understood restriction settles the quantity, so it comes last.
        for restriction in sorted(restrictions, key=lambda restriction: restriction.is_understood):
            period = self._build_period(restriction)
            periods.append(period)
            if period.contains(self._market.time):
                offer.quantity, offer.restriction = (
                    "0" if restriction.is_understood else "",
                    restriction.reason,
                )
        if not offer.quantity:
            offer.error = ParseError(offer.restriction)
        return offer

    def _may_apply(self, restriction: stored.Restriction) -> bool:
        territory = Territory(restriction.countries, restriction.excluded_countries)
        return not self._countries or any(map(territory.contains, self._countries))

    def _find_territory_restriction(self, terms: SalesTerms) -> stored.Restriction | None:
        if not terms.rights and terms.is_for_sale_elsewhere is not False:
            return None
        # The blank code stands for the countries that no right names.
        countries = self._countries or ["", *" ".join(_list_named_countries(terms)).split()]
        outcomes = {_is_for_sale_in(terms, country) for country in countries}
        if True not in outcomes:
            return stored.Restriction(reason="it is not for sale in the shop's country")
        if False in outcomes:
            return stored.Restriction(reason=_SET_COUNTRY_MESSAGE, is_understood=False)
        return None


class _Offer(Struct):
    """One supply with its quantity and its retail prices in the market."""

    supply: Supply
    # Blank if `error` is set.
    quantity: str
    prices: list[CandidatePrice]
    restriction: str = ""
    error: ParseError | None = None

    def is_in_stock(self) -> bool:
        return int(self.quantity or 0) > 0


class BmecatSelector(SupplySelector):
    """Fills the price columns among `cell_keys`. `is_per_unit` divides amounts by `PRICE_QUANTITY`."""

    def __init__(
        self, market: Market, time_zone: str, cell_keys: Sequence[str], *, is_per_unit: bool
    ) -> None:
        super().__init__(market, time_zone)
        self._is_per_unit = is_per_unit
        self._parts_by_type: dict[str, dict[str, str]] = {}
        for cell_key in cell_keys:
            if column := stored.parse_bmecat_price_column(cell_key):
                self._parts_by_type.setdefault(column[0], {})[cell_key] = column[1]

    def derive_cells(self, cells: Mapping[str, str]) -> DerivedCells:
        derived = DerivedCells()
        if stored.BMECAT_SUPPLY_COLUMN not in cells:
            # The row was stored with the cells of its paths, and keeps them until a file lists it again.
            return derived
        supplies = stored.decode_supplies(cells[stored.BMECAT_SUPPLY_COLUMN] or "[]")
        prices = [price for supply in supplies for price in supply.prices]
        derived.periods = list(map(self._build_period, prices))
        for preferred_type, parts_by_key in self._parts_by_type.items():
            types = _rank_bmecat_types(preferred_type)
            candidates = (
                self._build_candidate(price, types[price.type]) for price in prices if price.type in types
            )
            derived.cells |= dict.fromkeys(parts_by_key, "")
            try:
                price = self._require_price(candidates, "price of one unit")
                texts_by_part = {
                    "price": _format_amount(price, self._get_unit_count(cells)),
                    "currency": price.currency,
                    "tax_rate": _format_tax_rate(price),
                }
            except ParseError as error:
                derived.errors |= dict.fromkeys(parts_by_key, error)
                continue
            derived.cells |= {cell_key: texts_by_part[part] for cell_key, part in parts_by_key.items()}
            derived.price_types |= dict.fromkeys(parts_by_key, price.type)
        return derived

    def _get_unit_count(self, cells: Mapping[str, str]) -> Decimal:
        text = cells.get(stored.PRICE_QUANTITY_COLUMN) if self._is_per_unit else ""
        unit_count = Decimal(stored.normalize_amount(text or "1") or 0)
        if not unit_count:
            raise ParseError("the PRICE_QUANTITY is not a positive number", code="invalid_price_unit")
        return unit_count


@lru_cache
def _rank_bmecat_types(preferred_type: str) -> dict[str, PriceType]:
    """Return the acceptable types. Only a price that the buyer pays can stand in for another."""
    if preferred_type in BMECAT_PRICE_TYPES:
        return BMECAT_PRICE_TYPES | {preferred_type: BMECAT_PRICE_TYPES[preferred_type]._replace(rank=0)}
    return {preferred_type: PriceType()} if preferred_type else BMECAT_PRICE_TYPES


def _list_named_countries(terms: SalesTerms) -> list[str]:
    return [f"{right.countries} {right.excluded_countries}" for right in terms.rights]


def _is_for_sale_in(terms: SalesTerms, country: str) -> bool | None:
    """Return whether the rights allow a sale in `country`, or None if they only name other countries."""
    rights = [
        right
        for right in terms.rights
        if Territory(right.countries, right.excluded_countries).contains(country)
    ]
    if rights:
        # A right that names the country overrides one for the whole world.
        return all(right.is_for_sale for right in [right for right in rights if right.countries] or rights)
    if terms.is_for_sale_elsewhere is not None:
        return terms.is_for_sale_elsewhere
    granted_rights = [right for right in terms.rights if right.is_for_sale]
    if any(country in right.excluded_countries.split() for right in granted_rights):
        return False
    return None if granted_rights else True


@lru_cache(maxsize=5000)
def _build_period(start_text: str, end_text: str, time_zone: str) -> Period:
    texts = (start_text, end_text)
    return Period(*(text and convert_to_timestamp(datetime.fromisoformat(text), time_zone) for text in texts))


def _format_amount(price: CandidatePrice, unit_count: Decimal = Decimal(1)) -> str:
    amount = price.amount if unit_count == 1 else round(price.amount / unit_count, 10).normalize()
    return f"{format_unambiguous_number(amount)} {price.currency}".strip()


def _format_tax_rate(price: CandidatePrice) -> str:
    return "" if price.tax_rate is None else f"{format_unambiguous_number(price.tax_rate)}%"
