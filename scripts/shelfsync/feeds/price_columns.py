"""Finds the unmapped columns that qualify a mapped price: its sale dates, and its other currencies."""

import re
from collections.abc import Sequence

from shelfsync.config.feeds import DATE_FIELDS, MONEY_FIELDS, Feed
from shelfsync.core.parsing.numbers import split_header_currencies
from shelfsync.feeds.columns import list_column_indexes

_MAX_HEADER_LENGTH = 100
_SALE_PATTERN = re.compile(r"\b(sale\b|saleprice|special|promo|discount|angebot|aktion|sonderpreis)")
_DATE_PATTERN_BY_FIELD = {
    "sale_from": re.compile(
        r"\b(from|starts?|von|ab|effective date)\b|start ?date|s?(beginn?[st]?|sstart)\b"
    ),
    "sale_until": re.compile(r"\b(to|until|ends?|endet?|bis|expiry)\b|end ?date|sende\b"),
}
# XML and JSON omit the dates while no sale has any. These are the names of Google, WooCommerce and Magento.
_DATE_NAMES_BY_SALE_PRICE_NAME = {
    "sale_price": ("sale_price_effective_date", "date_on_sale_from", "date_on_sale_to"),
    "special_price": ("special_from_date", "special_to_date"),
}


def find_sale_date_field(header: str) -> str | None:
    """Return "sale_from" or "sale_until" if `header` names such a date, else None."""
    if len(header) > _MAX_HEADER_LENGTH:
        return None
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", header).lower()
    if not _SALE_PATTERN.search(words):
        return None
    return next((field for field, pattern in _DATE_PATTERN_BY_FIELD.items() if pattern.search(words)), None)


def list_sale_date_indexes(feed: Feed, headers: Sequence[str]) -> dict[str, list[int]]:
    """Return the indexes of the evident columns of each date field that a feed with a sale price lacks."""
    indexes_by_field: dict[str, list[int]] = {}
    if "sale_price" in feed.columns:
        mapped_indexes = list_column_indexes(feed.list_required_columns(), headers)
        for index, field in enumerate(map(find_sale_date_field, headers)):
            if field and not feed.has_field(field) and index not in mapped_indexes:
                indexes_by_field.setdefault(field, []).append(index)
    return indexes_by_field


def list_sale_date_paths(feed: Feed, sample_paths: Sequence[str]) -> list[str]:
    """Return the paths at which the records of `feed` have, or may later have, unmapped sale dates."""
    if "sale_price" not in feed.columns or all(map(feed.has_field, DATE_FIELDS)):
        return []
    parent, separator, name = str(feed.columns["sale_price"]).rpartition("/")
    usual_names = _DATE_NAMES_BY_SALE_PRICE_NAME.get(name.rpartition(":")[2], ())
    paths = [
        *filter(find_sale_date_field, sample_paths),
        *(parent + separator + name for name in usual_names),
    ]
    return list(dict.fromkeys(paths))


def list_currency_variant_indexes(header: str, headers: Sequence[str]) -> list[int]:
    """Return the indexes of the headers that equal `header` except for the currency that they name."""
    stem, currencies = split_header_currencies(header)
    if not currencies:
        return []
    return [
        index
        for index, (other_stem, other_currencies) in enumerate(map(split_header_currencies, headers))
        if other_currencies and other_stem == stem
    ]


def list_money_variant_indexes(feed: Feed, headers: Sequence[str]) -> list[int]:
    """Return the indexes of the columns that have a mapped amount in any currency."""
    columns = [column for field in MONEY_FIELDS for column in feed.list_columns(field)]
    return [
        variant_index
        for index in list_column_indexes(columns, headers)
        for variant_index in list_currency_variant_indexes(headers[index], headers)
    ]
