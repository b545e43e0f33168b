"""The prices, availability and restrictions of an ONIX or BMEcat record, as JSON in its stored row.

A row keeps all of them, because the selection depends on the shop's currency and on the date. Released
databases have this JSON, so a field keeps its name and its meaning. Every run imports this module, so it must
not import numpy or lxml.
"""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import lru_cache

import msgspec
from msgspec import Struct, json

from shelfsync.core.parsing.numbers import format_unambiguous_number

# The columns with the `Supply` list of an ONIX record, its `SalesTerms`, and a BMEcat record's `Supply` list.
SUPPLY_COLUMN = "supply"
TERMS_COLUMN = "sales_terms"
BMECAT_SUPPLY_COLUMN = "shelfsync.prices"
# The number of units that a BMEcat price is for. A price update omits it, so it is a column of its own.
PRICE_QUANTITY_COLUMN = "shelfsync.price_quantity"
INTERNAL_COLUMNS = (SUPPLY_COLUMN, TERMS_COLUMN, BMECAT_SUPPLY_COLUMN, PRICE_QUANTITY_COLUMN)
# The columns whose cells are derived from those when a row is read.
DERIVED_COLUMNS = ("quantity", "availability", "price", "tax_rate", "cost")

# A path to the first price of a type. It stands for the applicable price, as do `price` and `tax_rate`.
_BMECAT_PRICE_PATH = re.compile(
    r"(ARTICLE|PRODUCT)_PRICE_DETAILS(?:\[1\])?/\1_PRICE(?:\[@price_type=['\"]?(\w+)['\"]?\])?(?:\[1\])?"
    r"/(PRICE_AMOUNT|PRICE_CURRENCY|TAX)",
    re.IGNORECASE,
)
_PART_BY_BMECAT_TAG = {"PRICE_AMOUNT": "price", "PRICE_CURRENCY": "currency", "TAX": "tax_rate"}
# Some exporters write a decimal comma, which is accepted where it cannot separate thousands.
_AMOUNT_PATTERN = re.compile(r"[0-9]{1,12}(\.[0-9]{1,20}|,[0-9]{1,2}|,[0-9]{4,9})?|\.[0-9]{1,20}")


class DateRange(Struct, omit_defaults=True, kw_only=True):
    """Each bound is YYYYMMDD, an ISO 8601 time, or blank if unbounded. `end_date` is exclusive."""

    start_date: str = msgspec.field(default="", name="starts")
    end_date: str = msgspec.field(default="", name="ends")


class SupplyPrice(DateRange, omit_defaults=True, kw_only=True):
    """One price element, from which a `CandidatePrice` is built."""

    # A code of ONIX list 58, or a BMEcat `price_type`.
    type: str
    amount: str
    currency: str
    tax_rate: str = ""
    # Space-separated country codes. Blank `countries` means all.
    countries: str = ""
    excluded_countries: str = ""
    min_quantity: str = ""
    problem: str = ""


class Restriction(DateRange, omit_defaults=True, kw_only=True):
    """A period in which the product may not be sold."""

    reason: str
    # False if the reader cannot tell whether it applies. The quantity is then set aside.
    is_understood: bool = True
    countries: str = ""
    excluded_countries: str = ""


class SalesRight(Struct, omit_defaults=True):
    """Whether the product may be sold in a territory."""

    is_for_sale: bool
    countries: str = ""
    excluded_countries: str = ""


class SalesTerms(Struct, omit_defaults=True):
    """What restricts the sale of a product, or of one supplier's units."""

    restrictions: list[Restriction] = []
    rights: list[SalesRight] = []
    # Whether it is for sale in the countries that `rights` does not name. None is unknown.
    is_for_sale_elsewhere: bool | None = None
    # The first day on which an announced product is available.
    release_date: str = ""


class Supply(Struct, omit_defaults=True):
    """One supplier's offer: an ONIX `SupplyDetail`, or the prices of a BMEcat record."""

    availability: str
    quantity: str
    prices: list[SupplyPrice]
    terms: SalesTerms | None = None
    # The `MarketReference` of ONIX 3.1.
    market: str = ""


decode_supplies = json.Decoder(list[Supply]).decode
decode_terms = json.Decoder(SalesTerms).decode


def merge_markets(stored_json: str, updated_json: str, updated_markets: Collection[str]) -> str:
    """Return the updated supplies, and the stored ones of the other named markets."""
    stored_supplies = decode_supplies(stored_json or "[]")
    supplies = [supply for supply in stored_supplies if supply.market not in ("", *updated_markets)]
    supplies += decode_supplies(updated_json)
    return json.encode(sorted(supplies, key=lambda supply: supply.market)).decode()


def parse_bmecat_price_column(header: str) -> tuple[str, str] | None:
    """Return the price type that a derived BMEcat column prefers, or "", and the part of the price it has."""
    if header.lower() in ("price", "tax_rate"):
        return "", header.lower()
    match = _BMECAT_PRICE_PATH.fullmatch(header)
    return match and ((match[2] or "").lower(), _PART_BY_BMECAT_TAG[match[3].upper()])


def list_supply_columns(headers: Sequence[str], used_headers: Collection[str], *, is_onix: bool) -> list[str]:
    """Return the internal columns from which any of `used_headers` is derived."""
    if is_onix:
        return [SUPPLY_COLUMN, TERMS_COLUMN] if any(map(DERIVED_COLUMNS.__contains__, used_headers)) else []
    has_prices = BMECAT_SUPPLY_COLUMN in headers and any(map(parse_bmecat_price_column, used_headers))
    return [BMECAT_SUPPLY_COLUMN, PRICE_QUANTITY_COLUMN] if has_prices else []


@lru_cache(maxsize=20_000)
def normalize_amount(text: str) -> str:
    """Return `text`, whose decimal separator is the point, as an unambiguous number, or "" if it is none."""
    if not _AMOUNT_PATTERN.fullmatch(text):
        return ""
    return format_unambiguous_number(Decimal(text.replace(",", ".")))
