"""Reads the suppliers, prices and sales restrictions of an ONIX product, in version 2.1 or 3."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from shelfsync.feeds.formats import onix_codes as codes
from shelfsync.feeds.formats.onix_dates import read_date_range
from shelfsync.feeds.formats.paths import Node, find_first_text, find_nodes, get_node_text
from shelfsync.feeds.formats.supply import (
    Restriction,
    SalesRight,
    SalesTerms,
    Supply,
    SupplyPrice,
    normalize_amount,
)
from shelfsync.model.candidate_prices import Territory

_EMBARGO_ROLE = "02"
_INCLUDED_TAGS = (
    *("CountriesIncluded", "RegionsIncluded", "CountryCode", "RightsCountry", "RightsTerritory"),
    *("SupplyToCountry", "SupplyToTerritory"),
)
_EXCLUDED_TAGS = ("CountriesExcluded", "RegionsExcluded", "CountryExcluded", "SupplyToCountryExcluded")
# The composite and the role element of each kind of date.
_PUBLISHING_DATE, _MARKET_DATE = "PublishingDate[PublishingDateRole='{}']", "MarketDate[MarketDateRole='{}']"
_SUPPLY_DATE = "SupplyDate[SupplyDateRole='{}']"


def read_product_terms(detail: Node) -> SalesTerms:
    """Return the terms in `PublishingDetail`, or in the product itself in ONIX 2.1."""
    terms = SalesTerms(list(_iter_restrictions(detail, "PublishingStatus", _PUBLISHING_DATE)))
    terms.release_date = _read_release_date(detail, _PUBLISHING_DATE, "01", "PublicationDate")
    terms.is_for_sale_elsewhere = codes.IS_FOR_SALE_BY_RIGHTS_TYPE.get(
        find_first_text(detail, "ROWSalesRightsType")
    )
    for rights in find_nodes(detail, "SalesRights"):
        rights_type = find_first_text(rights, "SalesRightsType")
        is_for_sale = codes.IS_FOR_SALE_BY_RIGHTS_TYPE.get(rights_type)
        if is_for_sale is None:
            if rights_type != "00":
                terms.restrictions.append(_build_unknown_restriction("SalesRightsType", rights_type))
        elif find_first_text(rights, "RightsTerritory") == "ROW":
            terms.is_for_sale_elsewhere = is_for_sale
        else:
            territory = _read_territory(rights)
            terms.rights.append(SalesRight(is_for_sale, *territory))
            for restriction in _iter_sales_restrictions(rights):
                restriction.countries, restriction.excluded_countries = territory
                terms.restrictions.append(restriction)
    terms.rights += (SalesRight(False, *_read_territory(node)) for node in find_nodes(detail, "NotForSale"))
    return terms


def iter_supplies(product: Node, header: Node) -> Iterator[Supply]:
    """Yield one supply for each `SupplyDetail`. `header` has the message's defaults."""
    for product_supply in find_nodes(product, "ProductSupply") or [product]:
        markets = find_nodes(product_supply, "Market")
        publishing_detail: Node = next(iter(find_nodes(product_supply, "MarketPublishingDetail")), {})
        market_restrictions = list(
            _iter_restrictions(publishing_detail, "MarketPublishingStatus", _MARKET_DATE)
        )
        for market in markets:
            for restriction in _iter_sales_restrictions(market):
                restriction.countries, restriction.excluded_countries = _read_territory(market)
                market_restrictions.append(restriction)
        for detail in find_nodes(product_supply, "SupplyDetail"):
            territories = list(map(_read_territory, markets or [detail]))
            availability = find_first_text(detail, "ProductAvailability", "AvailabilityCode")
            terms = SalesTerms([*market_restrictions, *_iter_embargoes(detail, _SUPPLY_DATE)])
            if all(map(any, territories)):
                terms.rights = [SalesRight(True, *territory) for territory in territories]
            if availability in codes.ANNOUNCED_AVAILABILITY_CODES:
                terms.release_date = _read_release_date(
                    detail, _SUPPLY_DATE, "08", "ExpectedShipDate"
                ) or _read_release_date(publishing_detail, _MARKET_DATE, "01")
            prices = [
                _read_price(price, header, territory)
                for price in filter(_is_consumer_price, find_nodes(detail, "Price"))
                for territory in territories
            ]
            yield Supply(
                availability,
                _read_quantity(detail, availability),
                prices,
                None if terms == SalesTerms() else terms,
                find_first_text(product_supply, "MarketReference"),
            )


def _read_territory(parent: Node) -> Territory:
    """Return the countries that `parent` or its `Territory` names. A part of a country matches none."""
    if type(parent) is not dict:
        return Territory()
    territory = next(iter(find_nodes(parent, "Territory")), parent)
    if type(territory) is not dict:
        # In a price of ONIX 2.1, `Territory` is a list of regions.
        territory = {**parent, "RegionsIncluded": territory}
    included, excluded = (
        " ".join(word for tag in tags if tag in territory for word in _list_words(territory, tag))
        .upper()
        .replace("ECZ", codes.EURO_COUNTRIES)
        for tags in (_INCLUDED_TAGS, _EXCLUDED_TAGS)
    )
    return Territory("" if "WORLD" in included or "ROW" in included else included, excluded)


def _list_words(parent: Node, path: str) -> list[str]:
    return [word for node in find_nodes(parent, path) for word in get_node_text(node).split()]


def _iter_restrictions(detail: Node, status_tag: str, date_path: str) -> Iterator[Restriction]:
    status = find_first_text(detail, status_tag)
    if status in codes.UNSALEABLE_STATUS_CODES:
        yield Restriction(reason=f"its {status_tag} is {status}")
    yield from _iter_embargoes(detail, date_path)
    yield from _iter_sales_restrictions(detail)


def _iter_embargoes(parent: Node, date_path: str) -> Iterator[Restriction]:
    dates = [(node, "Date") for node in find_nodes(parent, date_path.format(_EMBARGO_ROLE))]
    for node, tag in (*dates, (parent, "OnSaleDate")):
        try:
            if first_day := read_date_range(node, tag)[0]:
                yield Restriction(reason="it is under a sales embargo", end_date=first_day)
        except ValueError:
            yield _build_unknown_restriction("sales embargo date", find_first_text(node, tag))


def _iter_sales_restrictions(parent: Node) -> Iterator[Restriction]:
    for node in find_nodes(parent, "SalesRestriction"):
        restriction_type = find_first_text(node, "SalesRestrictionType")
        if restriction_type in codes.HARMLESS_RESTRICTION_TYPES:
            continue
        restriction = _build_unknown_restriction("SalesRestrictionType", restriction_type)
        # With an invalid date, the restriction is unbounded.
        with suppress(ValueError):
            dates = read_date_range(node, "StartDate")[0], read_date_range(node, "EndDate")[1]
            if restriction_type in codes.PROHIBITING_RESTRICTION_TYPES:
                restriction = Restriction(reason=f"its SalesRestrictionType is {restriction_type}")
            restriction.start_date, restriction.end_date = dates
        yield restriction


def _build_unknown_restriction(name: str, text: str) -> Restriction:
    reason = f"the record's {name} {text[:30]!r} is not understood, and may forbid a sale"
    return Restriction(reason=reason, is_understood=False)


def _read_release_date(parent: Node, date_path: str, role: str, legacy_tag: str = "") -> str:
    """Return the start of the date with `role`, or else of the embargo date. Return "" if it is invalid."""
    dates = [(node, "Date") for node in find_nodes(parent, date_path.format(role))]
    if legacy_tag:
        dates.append((parent, legacy_tag))
    with suppress(ValueError):
        first_days = [read_date_range(node, tag)[0] for node, tag in dates]
        first_days += (embargo.end_date for embargo in _iter_embargoes(parent, date_path))
        return next(filter(None, first_days), "")
    return ""


def _read_quantity(detail: Node, availability: str) -> str:
    """Return the unreserved units on hand. An available product without a count has one unit."""
    counts, is_out_of_stock = [], False
    for stock in find_nodes(detail, "Stock"):
        text = find_first_text(stock, "OnHand").lower()
        is_out_of_stock |= text.startswith(("no", "out"))
        if re.fullmatch("-?[0-9]{1,9}", text):
            reserved_text = find_first_text(stock, "Reserved")
            count = int(text) - (int(reserved_text) if re.fullmatch("[0-9]{1,9}", reserved_text) else 0)
            # These proximities mean "less than" and "not more than".
            counts.append(min(count, 1) if find_first_text(stock, "Proximity") in ("01", "02") else count)
    if availability in codes.PRINT_ON_DEMAND_CODES:
        return str(max(sum(counts), 1))
    if counts and availability in (*codes.AVAILABLE_CODES, *codes.AVAILABLE_IF_ON_HAND_CODES):
        return str(sum(counts))
    return "1" if availability in codes.AVAILABLE_CODES and not is_out_of_stock else "0"


def _is_consumer_price(price: Node) -> bool:
    conditions = _list_words(price, "PriceCondition/PriceConditionType")
    return find_first_text(price, "PriceQualifier") in codes.CONSUMER_PRICE_QUALIFIERS and all(
        condition in codes.HARMLESS_PRICE_CONDITIONS for condition in conditions
    )


def _read_price(node: Node, header: Node, market_territory: Territory) -> SupplyPrice:
    territory = _read_territory(node)
    currency = find_first_text(node, "CurrencyCode") or find_first_text(header, "DefaultCurrencyCode")
    tax_texts = [find_first_text(tax, "TaxRatePercent") for tax in find_nodes(node, "Tax")]
    tax_texts = tax_texts or _list_words(node, "TaxRatePercent1") + _list_words(node, "TaxRatePercent2")
    tax_rates = list(map(normalize_amount, tax_texts))
    min_quantity = find_first_text(node, "MinimumOrderQuantity")
    price = SupplyPrice(
        type=find_first_text(node, "PriceType", "PriceTypeCode")
        or find_first_text(header, "DefaultPriceType", "DefaultPriceTypeCode"),
        amount=normalize_amount(find_first_text(node, "PriceAmount")),
        currency=currency.upper(),
        tax_rate="0" if find_nodes(node, "TaxExempt") else next(iter(tax_rates), ""),
        countries=territory.included or market_territory.included,
        excluded_countries=f"{territory.excluded} {market_territory.excluded}".strip(),
        min_quantity=normalize_amount(min_quantity),
    )
    if not price.amount:
        price.problem = "has no readable PriceAmount"
    elif not codes.is_known_price_type(price.type):
        price.problem = f"has the unknown PriceType {price.type[:10]!r}"
    elif len({rate and Decimal(rate) for rate in tax_rates}) > 1:
        price.problem = "has several tax rates, and a variant can have only one"
    elif (any(tax_texts) and not price.tax_rate) or (min_quantity and not price.min_quantity):
        price.problem = "has an unreadable TaxRatePercent or MinimumOrderQuantity"
    elif find_first_text(node, "PricePer") not in ("", "00"):
        price.problem = "is not for a whole copy"
    try:
        price.start_date, price.end_date = _read_price_dates(node)
    except ValueError:
        price.problem = "has a date that is not understood"
    return price


def _read_price_dates(price: Node) -> tuple[str, str]:
    start = read_date_range(price, "PriceEffectiveFrom")[0]
    end = read_date_range(price, "PriceEffectiveUntil")[1]
    for node in find_nodes(price, "PriceDate"):
        # The roles of list 173 are "from", "until", and both.
        role = find_first_text(node, "PriceDateRole")
        if role not in ("14", "15", "24"):
            raise ValueError(role)
        first, last = read_date_range(node)
        start, end = start if role == "15" else first, end if role == "14" else last
    return start, end
