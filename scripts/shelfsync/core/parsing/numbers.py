"""Parses numbers in the formats that suppliers use, such as `1.234,50 €`, `28.00 USD`, `7 %`, `>10`."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from shelfsync.core.errors import ParseError

# Evidence that one value gives about its column's decimal separator. Callers combine the flags with `|`.
DECIMAL_COMMA_FLAG, DECIMAL_POINT_FLAG, AMBIGUOUS_SEPARATOR_FLAG = 1, 2, 4

MAX_NUMBER_LENGTH = 40
MAX_MAGNITUDE = 10**12

_CURRENCY_CODES = (
    "AED ARS AUD BAM BGN BRL BYN CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GEL HKD HUF IDR ILS INR ISK JPY KES "
    "KRW KZT MAD MDL MKD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD "
    "UZS VND ZAR"
)
# For each lowercase symbol or code, the ISO codes that it can denote.
_CURRENCY_CODES_BY_SYMBOL = {code.lower(): code for code in _CURRENCY_CODES.split()} | {
    **{"€": "EUR", "euro": "EUR", "£": "GBP", "¥": "JPY CNY", "zł": "PLN", "kč": "CZK"},
    **{"fr": "CHF", "sfr": "CHF", "kr": "SEK NOK DKK ISK", "us$": "USD", "nz$": "NZD"},
    **{"ca$": "CAD", "c$": "CAD", "au$": "AUD", "a$": "AUD"},
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP",
}
_CURRENCY = (
    rf"(?:{'|'.join(map(re.escape, sorted(_CURRENCY_CODES_BY_SYMBOL, key=len, reverse=True)))})(?:(?<=r)\.)?"
)
_CURRENCY_MENTION = re.compile(rf"{_CURRENCY}|\A[a-z]{{3}}\Z", re.IGNORECASE)
# In lower case, these codes and symbols are words or abbreviations too.
_AMBIGUOUS_HEADER_WORDS = {"ars", "bam", "cop", "gel", "mad", "pen", "php", "sar", "try", "fr", "kr"}
_HEADER_WORD = re.compile(r"[A-Z]{1,2}\$|[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+|[€$£¥]")
_EXPONENT_NUMBER = re.compile(r"[-+]?\d(?:[.,]\d+[eE][-+]?|[eE][-+])\d{1,2}")
_WEIGHT = re.compile(
    r"(.*\d) ?(?:(?P<g>g|gr|gramm|grams?)|(?P<kg>kgs?|kilo(?:gramm?s?)?)|(?P<oz>oz|ounces?)"
    r"|(?P<lb>lbs?|pounds?))\.?",
    re.IGNORECASE,
)
_COUNT_UNIT = r"St(?:k|ck|ück|ueck)?\.?|Ex(?:pl|emplare?)?\.?|pcs?\.?|pieces?|units?|x"
# Digits with an optional sign and a currency or unit. In `12,-` the dash means zero cents.
_FORMATTED_NUMBER = re.compile(
    rf"(?P<leading_sign>[-+]?) ?(?:{_CURRENCY})? ?(?P<sign>[-+]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)"
    rf"(?:(?P<dash_separator>[.,])--?|(?P<trailing_sign>-))? ?(?:{_CURRENCY}|{_COUNT_UNIT}|%)?",
    re.IGNORECASE,
)
_MONEY_OR_PERCENT = re.compile(rf"{_CURRENCY}|%|\d[.,]-", re.IGNORECASE)
_DIGITS_PATTERN_BY_DECIMAL_SEPARATOR = {
    decimal_separator: re.compile(
        rf"(?P<integer>\d*|[1-9]\d{{0,2}}(?P<grouping>[{thousands_separator}' ])\d{{3}}(?:\2\d{{3}})*)"
        rf"(?:[{decimal_separator}](?P<fraction>\d+))?"
    )
    for decimal_separator, thousands_separator in ((",", "."), (".", ","))
}
_ONE_THOUSANDS_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_LOWER_BOUND = re.compile(r"(?:>=?|≥) ?(.+)|(.+?) ?\+")
_GREATER_THAN_ZERO = re.compile(r"> ?0+(?:[.,]0+)?")
_NONZERO_DIGITS_TO_ONE = str.maketrans("23456789", "11111111")
_TYPOGRAPHIC_TO_ASCII = str.maketrans("−–—’", "---'")


class AmbiguousNumberError(ParseError):
    """The value depends on the decimal separator, as `1.234` does, and the separator is unknown."""


def parse_number(text: str, decimal_separator: str | None = None) -> Decimal:
    """Return the value of `text`, or raise `ParseError` with a predicate such as "is not a number".

    `decimal_separator` only resolves ambiguous values: `12.50` has the same value with either separator.
    """
    comma_value, point_value = _parse_with_both_separators(text)
    if comma_value is not None and point_value is not None and comma_value != point_value:
        if decimal_separator is None:
            raise AmbiguousNumberError(f"could be {comma_value} or {point_value}")
        return comma_value if decimal_separator == "," else point_value
    number = point_value if comma_value is None else comma_value
    if number is None:
        raise ParseError("is not a number")
    if abs(number) >= MAX_MAGNITUDE:
        raise ParseError("is too large")
    return number


def is_number(text: str) -> bool:
    """Return whether `text` is a number with at least one of the two decimal separators."""
    return _parse_with_both_separators(text) != (None, None)


def is_quantity(text: str) -> bool:
    """Return whether `text` is a number or a lower bound, and neither money nor a percentage."""
    return is_number(_resolve_lower_bound(text)) and not _MONEY_OR_PERCENT.search(text)


def parse_quantity(text: str, decimal_separator: str | None = None) -> Decimal:
    """Parse `text` like `parse_number`, but accept lower bounds and reject money and percentages."""
    number_text = _resolve_lower_bound(text)
    if _MONEY_OR_PERCENT.search(text) and is_number(number_text):
        raise ParseError("is an amount of money or a percentage, not a quantity")
    return parse_number(number_text, decimal_separator)


def _resolve_lower_bound(text: str) -> str:
    """Return "10" for `>10` or `10+`, "1" for `>0`, and any other text unchanged."""
    if _GREATER_THAN_ZERO.fullmatch(text):
        return "1"
    match = _LOWER_BOUND.fullmatch(text) if len(text) <= MAX_NUMBER_LENGTH else None
    return (match[1] or match[2]) if match else text


def find_currency(text: str) -> str:
    """Return the first currency symbol or code in the cell `text`, or "" if it has none."""
    if text[-1:].isdigit() and text[:1].isdigit():
        return ""
    mention = _CURRENCY_MENTION.search(text)
    return mention[0].rstrip(".") if mention else ""


def can_denote_currency(symbol: str, currency: str) -> bool:
    """Return whether the symbol or code `symbol` can stand for the ISO code `currency`."""
    return currency in _CURRENCY_CODES_BY_SYMBOL.get(symbol.lower(), symbol.upper())


def find_currency_mismatch(text: str, expected_currency: str) -> str | None:
    """Return the first currency symbol or code in `text` that cannot denote `expected_currency`."""
    if text[-1:].isdigit() and text[:1].isdigit():
        return None
    symbols = (mention.rstrip(".") for mention in _CURRENCY_MENTION.findall(text))
    return next((symbol for symbol in symbols if not can_denote_currency(symbol, expected_currency)), None)


@lru_cache(maxsize=5000)
def split_header_currencies(header: str) -> tuple[str, tuple[str, ...]]:
    """Return the other words of `header` in lower case, and the currencies that it names."""
    words = _HEADER_WORD.findall(header)
    currencies = tuple(
        word
        for word in words
        if word.lower() in _CURRENCY_CODES_BY_SYMBOL
        and (word.lower() not in _AMBIGUOUS_HEADER_WORDS or (len(word) == 3 and word.isupper()))
    )
    return " ".join(word.lower() for word in words if word not in currencies), currencies


def split_weight_and_unit(text: str) -> tuple[str, str | None]:
    """Return the numeric part of `text` and its unit: "g", "kg", "oz", "lb" or None."""
    match = _WEIGHT.fullmatch(" ".join(text.split())) if len(text) <= MAX_NUMBER_LENGTH else None
    return (match[1], match.lastgroup) if match else (text, None)


def format_unambiguous_number(number: Decimal) -> str:
    """Format a typed number from a file so that `parse_number` needs no decimal separator for it.

    For example, 1.234 becomes "1.2340", which cannot be parsed as 1234.
    """
    if abs(number.adjusted()) > MAX_NUMBER_LENGTH:
        return str(number)
    text = f"{number:f}"
    return f"{text}0" if get_separator_evidence(text) == AMBIGUOUS_SEPARATOR_FLAG else text


def get_separator_evidence(text: str) -> int:
    """Return the flag for the decimal separator that `text` implies, or 0 if it implies nothing."""
    if len(text) > MAX_NUMBER_LENGTH:
        return 0
    # Only the digit pattern matters. A column has few distinct patterns, so they cache well.
    return _get_pattern_evidence(text.translate(_NONZERO_DIGITS_TO_ONE))


@lru_cache(maxsize=5000)
def _get_pattern_evidence(digit_pattern: str) -> int:
    number_text = _resolve_lower_bound(split_weight_and_unit(digit_pattern)[0])
    comma_value, point_value = _parse_with_both_separators(number_text)
    if comma_value == point_value:
        return 0
    if point_value is None:
        return DECIMAL_COMMA_FLAG
    if comma_value is None:
        return DECIMAL_POINT_FLAG
    return AMBIGUOUS_SEPARATOR_FLAG


def infer_decimal_separator(evidence: int) -> str | None:
    """Return a column's decimal separator from its combined flags, or None if they are inconclusive."""
    return {DECIMAL_COMMA_FLAG: ",", DECIMAL_POINT_FLAG: "."}.get(evidence & ~AMBIGUOUS_SEPARATOR_FLAG)


@lru_cache(maxsize=50_000)
def _parse_with_both_separators(text: str) -> tuple[Decimal | None, Decimal | None]:
    """Return the value of `text` with a decimal comma and with a decimal point. None means invalid."""
    # NFKC normalizes spaces and full-width digits. It would also turn 1² into 12, so reject category No.
    if len(text) > MAX_NUMBER_LENGTH or any(unicodedata.category(character) == "No" for character in text):
        return None, None
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHIC_TO_ASCII).strip()
    if _EXPONENT_NUMBER.fullmatch(text):
        number = Decimal(f"{Decimal(text.replace(',', '.')):f}")
        return number, number
    # Accounting notation writes a negative amount in parentheses.
    is_parenthesized = text.startswith("(") and text.endswith(")")
    match = _FORMATTED_NUMBER.fullmatch(text[1:-1] if is_parenthesized else text)
    if not match:
        return None, None
    sign = match["leading_sign"] + match["sign"] + (match["trailing_sign"] or "")
    if is_parenthesized:
        sign += "-"
    if len(sign) > 1:
        return None, None
    digits, dash_separator = match["digits"], match["dash_separator"]
    if dash_separator and dash_separator not in digits and _ONE_THOUSANDS_GROUP.fullmatch(digits):
        # In `1.200,-` the separator before the dash is the decimal separator.
        digits += f"{dash_separator}0"
    return _parse_digits(sign, digits, ","), _parse_digits(sign, digits, ".")


def _parse_digits(sign: str, digits: str, decimal_separator: str) -> Decimal | None:
    match = _DIGITS_PATTERN_BY_DECIMAL_SEPARATOR[decimal_separator].fullmatch(digits)
    if not match:
        return None
    integer_part = match["integer"]
    if match["grouping"]:
        integer_part = integer_part.replace(match["grouping"], "")
    return Decimal(f"{sign}{integer_part}.{match['fraction'] or ''}")
