"""Detects which field each column of an unconfigured feed holds, from its header and its first values."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from shelfsync.config.feeds import LIST_SEPARATOR, MONEY_FIELDS, NUMBER_FIELDS, TEXT_FIELDS
from shelfsync.core.parsing.cells import clean_code_cell, normalize_header
from shelfsync.core.parsing.numbers import is_number, is_quantity, split_header_currencies
from shelfsync.feeds.column_mapping import DEFAULT_ACTIVE_WORDS
from shelfsync.feeds.formats.named_parameters import get_path_label
from shelfsync.feeds.header_words import rank_header_words

# The usual German and English headers, including those of shop systems and marketplaces, best match first.
_HEADERS_BY_FIELD = {
    "sku": "sku, variant sku, seller sku, item sku, artikelnummer, artikelnr, artnr, bestellnummer, "
    "bestellnr, bestnr, buchnummer, buchnr, "
    "item number, item no, article number, product code, item code, stock code, reference, "
    "product id, item id, artikel id, artikelcode, produktnummer, part number, offer id, unique id, "
    "article no, product number, product no, part no, id, ид",
    "quantity": "quantity, variant inventory qty, qty, bestand, lagerbestand, menge, anzahl, stückzahl, "
    "lagermenge, stock, stock quantity, stock level, inventory, on hand, available, "
    "quantity available, available quantity, qty available, stock qty, inventory quantity, "
    "afn fulfillable quantity, verfügbarer bestand, verfügbare menge, количество, "
    "verfügbar, verfügbarkeit, availability, lieferstatus, in stock, stock status",
    "active": "status, active, is active, aktiv, enabled, published, veröffentlicht, in stock, is in stock, "
    "stock status, availability, available",
    "price": "price, variant price, preis, verkaufspreis, vk, vk preis, vk brutto, vk netto, "
    "bruttopreis, nettopreis, preis brutto, preis netto, standard price, your price, ihr preis, "
    "netto vk, brutto vk, verkaufspreis netto, verkaufspreis brutto, selling price, net price, gross price, "
    "unit price, current price, regular price, regulärer preis, cityprice, цена за единицу, "
    "trade price, dealer price, wholesale price, händlerpreis",
    "sale_price": "sale price, special price, angebotspreis, aktionspreis, sonderpreis",
    "price_unit": "price unit, preiseinheit, price quantity",
    "price_decimals": "currency minor unit, minor unit, minor units, fraction digits, currency exponent",
    "currency": "currency, currency code, currency id, währung",
    "compare_at": "compare at, compare at price, variant compare at price, old price, streichpreis",
    "list_price": "uvp, ladenpreis, listenpreis, neupreis, list price, rrp, msrp, srp, "
    "recommended retail price, suggested retail price",
    "minimum_price": "map, map price, minimum advertised price, minimum price, mindestpreis, "
    "mindestverkaufspreis, auto pricing min price",
    "cost": "cost, cost per item, cost price, cost of goods sold, ek, ek preis, ek netto, "
    "einkaufspreis, purchase price",
    "tax_rate": "tax rate, mwst, mwst satz, ust, ust satz, steuersatz, mehrwertsteuer, vat, vat rate, tax",
    "title": "title, titel, item name, product name, produktname, artikelname, buchtitel, book title, "
    "bezeichnung, artikelbezeichnung, name, artikeltext, artikeltext1, designation, наименование, model",
    "author": "author, autor, autorin, autoren, authors, verfasser, book author",
    "vendor": "vendor, verlag, publisher, hersteller, marke, brand, brand name, manufacturer, "
    "manufacturer name",
    "barcode": "barcode, variant barcode, ean, ean13, gtin, isbn13, isbn, isbn10, upc, upc ean, "
    "gtin upc ean or isbn, external product id",
    "condition": "condition, zustand, erhaltung, erhaltungszustand",
    "description": "description, beschreibung, body html, item description, product description, "
    "artikelbeschreibung, klappentext, langtext, full description, summary",
    "image": "image, bild, image src, image link, image url, main image url, product image url, "
    "image url l, bild url, bildlink, cover, cover url, foto, images, bilder, picture, "
    "picture url, img url, additional image link, additional image url, img url alternative",
    "language": "language, sprache",
    "category": "category, kategorie, warengruppe, product type, categories, kategorien, type, genre, "
    "sachgebiet, rubrik, gruppe",
    "tags": "tags, schlagwörter, schlagworte",
    "weight": "variant grams, grams, weight, gewicht, shipping weight",
}
# A word for "available" guarantees only one unit.
_WORDS_BY_QUANTITY = {
    1: "in stock, instock, available, yes, true, lieferbar, sofort lieferbar, verfügbar, auf lager, "
    "vorrätig, ja",
    0: "out of stock, outofstock, sold out, unavailable, preorder, backorder, onbackorder, no, false, "
    "nicht lieferbar, nicht verfügbar, ausverkauft, vergriffen, nein",
}
# The patterns take quadratic time, and a longer header names no field.
_MAX_HEADER_LENGTH = 300
_HEADER_SUFFIX_PATTERN = re.compile(r"\s*(\(.*\)|\[.*\]|(in )?(eur|usd|€|%|\b(k?g|gramm|grams|lbs?|oz)))$")
_HEADER_PREFIX_PATTERN = re.compile(r"\A(variant|product|item|article|artikel)")
# The values of a column in such a unit would be wrong by a factor.
_OTHER_UNIT_PATTERN = re.compile(r"[(\[].*\b(kg|lbs?|oz|cents?|ct|vpe|kartons?)\b")
_REGEX_BY_WEIGHT_UNIT = {"g": "g|gramm|grams", "kg": "kg", "lb": "lbs?", "oz": "oz"}
_PATTERN_BY_PRICE_BASIS = {
    "net": re.compile(
        r"netto|\bnet\b|\b(exkl|excl|zzgl|ohne|without|ht|(ex|sin|sem|bez) (vat|tax|iva|dph))\b"
    ),
    "gross": re.compile(r"brutto|\bgross\b|\b(inkl|incl|ttc|(with|inc|con|com|s|price) (vat|iva|dph))\b"),
}
# After such a last step, as in `brand/name`, the previous step names the field.
_GENERIC_PATH_STEPS = ("name", "value", "amount", "src", "url")
# A path such as `shipping/price` does not describe the product itself.
_UNRELATED_PATH_PATTERN = re.compile(
    "shipping|delivery|tax|installment|subscription|loyalty|related", re.IGNORECASE
)
WOOCOMMERCE_PRODUCT_TYPES = {"simple", "variable", "variation", "grouped", "external"}
# The `spelling_index` of a match by `rank_header_words`.
_WORD_MATCH_INDEX = 8

# Returns the first non-blank cells of the column at an index.
ColumnValuesGetter = Callable[[int], Sequence[str]]


class _HeaderRank(NamedTuple):
    """How well a header matches a field. Lower is better."""

    is_fallback: bool
    spelling_index: int
    known_header_index: int


def _compact_header(header: str) -> str:
    """Return `header` in lower case, without spaces and punctuation."""
    return re.sub(r"\W", "", normalize_header(header).replace("ü", "ue"))


@cache
def _list_known_headers(field: str) -> list[str]:
    return [_compact_header(header) for header in _HEADERS_BY_FIELD[field].split(",")]


def _iter_spellings(field: str, header: str, *, is_path: bool) -> Iterator[str]:
    """Yield the forms of `header` that may name `field`, most reliable first."""
    yield header
    yield _HEADER_SUFFIX_PATTERN.sub("", normalize_header(header))
    if field in MONEY_FIELDS and split_header_currencies(header)[1]:
        yield split_header_currencies(header)[0].removesuffix(" in")
    yield _HEADER_PREFIX_PATTERN.sub("", _compact_header(header))
    if field == "image":
        yield re.sub(r"\d", "", header)
    *parent_steps, last_step = header.split("/")
    is_nested = is_path and parent_steps
    if is_nested and field not in ("sku", "title", "active") and not _UNRELATED_PATH_PATTERN.search(header):
        if _compact_header(last_step) in _GENERIC_PATH_STEPS:
            yield parent_steps[-1]
        elif field not in TEXT_FIELDS or field in ("image", "vendor"):
            yield last_step


@lru_cache(maxsize=20_000)
def _rank_header(field: str, header: str, *, is_path: bool = False) -> _HeaderRank | None:
    """Return the rank of `header` as the column of `field`, or None if it does not match."""
    if len(header) > _MAX_HEADER_LENGTH:
        return None
    relative_header = header.replace("../", "") if is_path else header
    is_on_parent = relative_header != header
    if field != "weight" and _OTHER_UNIT_PATTERN.search(normalize_header(header)):
        return None
    if is_on_parent and field in ("sku", "barcode", "quantity"):
        return None
    # Texts preferably come from the parent product, and numbers from the variant itself.
    is_fallback = is_path and is_on_parent != (field in TEXT_FIELDS)
    if is_path and (label := get_path_label(header)):
        # A named parameter describes the product, and never the offer.
        label_rank = _rank_header(field, label) if field in ("barcode", "vendor") else None
        return label_rank and label_rank._replace(is_fallback=True)
    known_headers = _list_known_headers(field)
    spellings = map(_compact_header, _iter_spellings(field, relative_header, is_path=is_path))
    for spelling_index, spelling in enumerate(spellings):
        if spelling in known_headers:
            # A bare id is often a database's row number.
            rank_index = _WORD_MATCH_INDEX + 1 if spelling == "id" else spelling_index
            return _HeaderRank(is_fallback, rank_index, known_headers.index(spelling))
    is_nested = is_path and "/" in relative_header
    if not is_nested and (word_rank := rank_header_words(field, relative_header)) is not None:
        return _HeaderRank(is_fallback, _WORD_MATCH_INDEX, word_rank)
    if field == "quantity" and normalize_header(header).startswith("lagerbestand"):
        # The stock of one named warehouse ranks below every other match.
        return _HeaderRank(is_fallback=True, spelling_index=9, known_header_index=0)
    return None


def is_known_header(header: str) -> bool:
    """Return whether `header` matches any field."""
    return len(header) < 100 and any(_rank_header(field, header) is not None for field in _HEADERS_BY_FIELD)


def detect_price_basis(header: str) -> str | None:
    """Return "net" or "gross" if `header` says so, else None."""
    for basis, pattern in _PATTERN_BY_PRICE_BASIS.items():
        if pattern.search(normalize_header(header)):
            return basis
    return None


def detect_weight_unit(header: str) -> str | None:
    """Return the weight unit that `header` names, or None."""
    for unit, regex in _REGEX_BY_WEIGHT_UNIT.items():
        if re.search(rf"\b({regex})\b", normalize_header(header)):
            return unit
    return None


def detect_columns(
    headers: list[str],
    get_values: ColumnValuesGetter | None = None,
    price_basis: str | None = None,
    *,
    headers_are_paths: bool = False,
) -> dict[str, list[int]]:
    """Return the column indexes of each detected field.

    `get_values` excludes and demotes columns. `price_basis` prefers a price column of that basis.
    """
    indexes_by_field: dict[str, list[int]] = {}
    for field in _HEADERS_BY_FIELD:
        ranks = [_rank_header(field, header, is_path=headers_are_paths) for header in headers]
        matches = sorted((rank, index) for index, rank in enumerate(ranks) if rank is not None)
        indexes = [index for _, index in matches]
        word_matches = {index for rank, index in matches if rank.spelling_index == _WORD_MATCH_INDEX}
        if get_values:
            indexes = [
                index for index in indexes if _has_plausible_values(field, headers[index], get_values(index))
            ]
            if field in NUMBER_FIELDS:
                indexes = [
                    index for index in indexes if index not in word_matches or _are_numbers(get_values(index))
                ]
            if field not in ("active", "image") and len(indexes) > 1:
                indexes = _sort_by_values(
                    field, {index: get_values(index) for index in indexes}, word_matches
                )
        if field == "price" and price_basis:
            indexes = [
                index for index in indexes if detect_price_basis(headers[index]) == price_basis
            ] or indexes
        if field in ("price", "quantity") and indexes and indexes[0] in word_matches:
            bases = [detect_price_basis(headers[index]) for index in indexes if index in word_matches]
            if bases.count(bases[0]) > 1:
                # Nothing tells which of `precio` and `pvp` the shop sells at.
                continue
        if field == "active":
            indexes = [index for index in indexes if [index] != indexes_by_field.get("quantity")]
        elif field == "image":
            indexes[1:] = [
                index
                for index in indexes[1:]
                if re.search(r"\d|additional|alternative", headers[index], re.IGNORECASE)
            ]
        else:
            indexes = indexes[:1]
        if indexes:
            indexes_by_field[field] = indexes
    return indexes_by_field


def _are_numbers(values: Sequence[str]) -> bool:
    """Return whether at least half of the first `values` are numbers or lower bounds."""
    first_values = [clean_code_cell(value.partition(LIST_SEPARATOR)[0]) for value in values[:100]]
    return 2 * sum(is_number(value) or is_quantity(value) for value in first_values) >= len(first_values)


def _sort_by_values(
    field: str, values_by_index: dict[int, Sequence[str]], word_matches: set[int]
) -> list[int]:
    """Return the indexes in their order, except that columns whose values fit `field` less come last."""
    max_count = max(map(len, values_by_index.values()))

    def list_defects(index: int) -> list[bool]:
        values = values_by_index[index]
        distinct_count = len(set(values))
        is_sparse = 2 * len(values) < max_count
        if field == "sku":
            # An export's rows of further images have no SKU, but repeat the product's id.
            max_distinct_count = max(len(set(other_values)) for other_values in values_by_index.values())
            has_repeats = index in word_matches and 2 * distinct_count < max_distinct_count
            return [(is_sparse and 2 * distinct_count < max_distinct_count) or has_repeats]
        if field == "quantity":
            # A blank count is safe, and a constant one may be the pack size.
            return [not _are_numbers(values), len(values) >= 10 and set(values) == {"1"}]
        return [field in MONEY_FIELDS and not _are_numbers(values), is_sparse]

    return sorted(values_by_index, key=list_defects)


def _has_plausible_values(field: str, header: str, values: Sequence[str]) -> bool:
    """Return whether the sample `values` of the column `header` look like values of `field`."""
    if not values:
        # Mapping an empty column would quarantine every item, but a sale may start at any time.
        return field == "sale_price"
    if field == "active":
        # The meaning of a numeric status is specific to the supplier.
        if _compact_header(header) == "status" and is_number(values[0]):
            return False
        if any(value.isdigit() and value not in DEFAULT_ACTIVE_WORDS for value in values):
            return False
        known_count = sum(normalize_header(value) in DEFAULT_ACTIVE_WORDS for value in values)
        return 2 * known_count >= len(values)
    if field == "category":
        return not all(value.partition(",")[0].lower() in WOOCOMMERCE_PRODUCT_TYPES for value in values)
    if field == "image":
        return any("http" in value for value in values)
    if field == "tax_rate":
        return any(len(value) <= 3 or is_number(value) for value in values)
    if field in ("price_unit", "price_decimals", "minimum_price"):
        return any(map(is_number, values))
    return True


def detect_quantity_words(values: Iterable[str]) -> dict[str, int]:
    """Return the known quantity words in `values`. If there are any, add all words for 0 in advance."""
    normalized_values = set(map(normalize_header, values))
    quantity_by_word = {
        word: quantity for quantity, words in _WORDS_BY_QUANTITY.items() for word in words.split(", ")
    }
    if normalized_values.isdisjoint(quantity_by_word):
        return {}
    return {
        word: quantity
        for word, quantity in quantity_by_word.items()
        if word in normalized_values or quantity == 0
    }
