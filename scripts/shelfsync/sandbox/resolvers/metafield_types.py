"""Validates metafield values against their type."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime

MAX_LIST_ITEMS = 128
DEFAULT_MAX_BYTES = 65_536
MAX_BYTES_BY_TYPE = {"json": 131_072, "id": 2048, "url": 2048}


def _is_parsable(parse: Callable[[str], object], value: str) -> bool:
    try:
        parse(value)
    except ValueError:
        return False
    return True


_is_single_line = re.compile(r"[^\r\n]+").fullmatch

VALIDATORS_BY_TYPE: dict[str, Callable[[str], object]] = {
    "id": _is_single_line,
    "single_line_text_field": _is_single_line,
    "multi_line_text_field": bool,
    "number_integer": lambda value: re.fullmatch(r"-?[0-9]{1,16}", value) and abs(int(value)) < 2**53,
    "number_decimal": re.compile(r"-?[0-9]{1,13}(\.[0-9]{1,9})?").fullmatch,
    "boolean": re.compile("true|false").fullmatch,
    "date": lambda value: re.fullmatch(r"\d{4}-\d\d-\d\d", value) and _is_parsable(date.fromisoformat, value),
    "date_time": lambda value: _is_parsable(datetime.fromisoformat, value),
    "url": re.compile(r"(https?://|mailto:|sms:|tel:)\S+").fullmatch,
    "json": lambda value: _is_parsable(json.loads, value),
}


def is_supported_type(type_name: str) -> bool:
    """Return whether the sandbox can validate metafields of the type `type_name`."""
    return type_name.removeprefix("list.") in VALIDATORS_BY_TYPE


def get_value_error(type_name: str, value: str) -> str | None:
    """Return the error message if `value` is not valid for the supported type `type_name`."""
    if not value.strip():
        return "Value can't be blank."
    limit = MAX_BYTES_BY_TYPE.get(type_name, DEFAULT_MAX_BYTES)
    if len(value.encode(errors="replace")) > limit:
        return f"Value is too long (maximum is {limit} bytes)."
    if not type_name.startswith("list."):
        return None if VALIDATORS_BY_TYPE[type_name](value) else f"Value must be a valid {type_name}."
    items = json.loads(value) if _is_parsable(json.loads, value) else None
    if not isinstance(items, list) or len(items) > MAX_LIST_ITEMS:
        return f"Value must be a JSON array of at most {MAX_LIST_ITEMS} items."
    item_errors = (get_value_error(type_name.removeprefix("list."), str(item)) for item in items)
    return next(filter(None, item_errors), None)
