"""Parses a package's content, such as `500 g` or `6 x 0,33 l`, into the measurement of a unit price."""

import re
from decimal import Decimal

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.core.parsing.numbers import AmbiguousNumberError, parse_number

# [quantity, unit, reference quantity, reference unit], with Shopify's units.
Measurement = list[str]

_MAX_TEXT_LENGTH = 100
_MAX_QUANTITY = 10**9
# By the default reference unit, which is the one of the German Preisangabenverordnung.
_UNITS_BY_REFERENCE_UNIT = {
    "KG": ("MG", "G", "KG", "OZ", "LB"),
    "L": ("ML", "CL", "L", "M3", "FLOZ", "PT", "QT", "GAL"),
    "M": ("MM", "CM", "M", "IN", "FT", "YD"),
    "M2": ("M2", "FT2"),
    "ITEM": ("ITEM",),
}
_REFERENCE_UNITS = {unit: name for name, units in _UNITS_BY_REFERENCE_UNIT.items() for unit in units}
_SPELLINGS_BY_UNIT = {
    "MG": "milligramm milligram",
    "G": "gr gramm gram grams grm",
    "KG": "kilo kilogramm kilogram kgm",
    "LB": "lbs",
    "ML": "milliliter millilitre mlt",
    "L": "ltr liter litre liters litres",
    "M3": "m³ cbm",
    "M": "meter metre meters metres mtr lfm",
    "M2": "m² qm sqm",
    "FT2": "ft² sqft",
    "ITEM": "items st stk stck stück stueck pc pcs piece pieces ct",
}
_UNITS_BY_SPELLING = {
    spelling: unit
    for unit in _REFERENCE_UNITS
    for spelling in (unit.lower(), *_SPELLINGS_BY_UNIT.get(unit, "").split())
}
_AMOUNT = re.compile(r"(?:([0-9]{1,4}) ?[x×*] ?)?([0-9](?:[0-9.,' ]*[0-9])?)? ?(\D.*)")


def parse_measurement(text: str, decimal_separator: str | None = None) -> Measurement:
    """Return the measurement for `CONTENT` or `CONTENT / REFERENCE`, or raise `ParseError`."""
    content_text, _, reference_text = text.partition("/")
    try:
        if len(text) > _MAX_TEXT_LENGTH:
            raise ParseError(f"is longer than {_MAX_TEXT_LENGTH} characters")
        quantity, unit = _parse_amount(content_text, decimal_separator)
        reference, reference_unit = Decimal(1), _REFERENCE_UNITS[unit]
        if reference_text.strip():
            reference, reference_unit = _parse_amount(reference_text, decimal_separator, default_number="1")
        if _REFERENCE_UNITS[reference_unit] != _REFERENCE_UNITS[unit] or reference % 1:
            raise ParseError("needs a reference that is a whole number of a unit of the same kind")
    except AmbiguousNumberError as error:
        raise ParseError(f"{quote_truncated(text)} {error}: set decimal on the feed") from None
    except ParseError as error:
        raise ParseError(f"{quote_truncated(text)} {error}") from None
    return [f"{quantity.normalize():f}", unit, str(int(reference)), reference_unit]


def _parse_amount(text: str, decimal_separator: str | None, default_number: str = "") -> tuple[Decimal, str]:
    match = _AMOUNT.fullmatch(text.strip().casefold())
    unit = _UNITS_BY_SPELLING.get(re.sub(r"[ .]", "", match[3])) if match else None
    if not (match and unit and (match[2] or default_number)):
        raise ParseError("is not a number with a unit, such as 500 g")
    quantity = int(match[1] or 1) * parse_number(match[2] or default_number, decimal_separator)
    if not 0 < quantity < _MAX_QUANTITY:
        raise ParseError(f"is not above 0 and below {_MAX_QUANTITY:,}")
    return quantity, unit
