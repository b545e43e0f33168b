"""The rows of the field table that have a value only if their setting in `[products]` is set."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from shelfsync.core.parsing.measurements import Measurement, parse_measurement
from shelfsync.core.parsing.product_codes import parse_country_code, parse_hs_code
from shelfsync.core.parsing.text import MAX_FIELD_LENGTH, format_plain_field
from shelfsync.resources.products import field_equality, templates
from shelfsync.resources.products.field_spec import FieldKind, FieldScope, FieldSpec
from shelfsync.resources.products.row_reader import Blank, RowReader

if TYPE_CHECKING:
    from shelfsync.shopify.errors import JsonObject

# The limit of the admin's input field. The API documents none.
MAX_SEO_DESCRIPTION_LENGTH = 320


def _define_seo_field(api_name: str, max_length: int) -> FieldSpec[str]:
    key = f"seo_{api_name}"
    get_template = attrgetter(key)

    def build_text(row: RowReader) -> str | None:
        template = get_template(row.settings)
        if not template:
            return None
        return format_plain_field(templates.render_template(template, row.get_clean_text), max_length)

    return FieldSpec(
        key=key,
        scope=FieldScope.PRODUCT,
        is_optional=True,
        build=build_text,
        get_setting=get_template,
        selection="seo { title description }",
        read=lambda node: node["seo"][api_name],
        # Shopify does not document whether writing one part of `seo` clears the other.
        read_base_input=lambda node: {"seo": node["seo"]},
        is_equal=field_equality.are_texts_equal,
        write=lambda text: {"seo": {api_name: text}},
    )


def _define_customs_field(key: str, api_name: str, parse: Callable[[str], str]) -> FieldSpec[str]:
    get_template = attrgetter(key)
    return FieldSpec(
        key=key,
        scope=FieldScope.VARIANT,
        is_optional=True,
        build=lambda row: row.parse_template(key, get_template(row.settings), parse),
        get_setting=get_template,
        selection=f"inventoryItem {{ {api_name} }}",
        read=lambda node: node["inventoryItem"][api_name],
        write=lambda code: {"inventoryItem": {api_name: code}},
    )


def _build_handle(row: RowReader) -> str | None:
    return templates.build_slug(row.render_template(row.settings.handle)) if row.settings.handle else None


def _build_channels(row: RowReader) -> list[str] | Blank | None:
    channels = row.settings.channels
    return None if channels is None else sorted(set(channels)) or ""


def _build_unit_price(row: RowReader) -> Measurement | Blank | None:
    """Return the measurement. An invalid one clears the field, as the old one may give a wrong unit price."""
    return row.parse_template(
        "unit_price",
        row.settings.unit_price,
        lambda text: parse_measurement(text, row.source.get_decimal_separator()),
        invalid_value="",
    )


def _read_unit_price(variant_node: JsonObject) -> Measurement | None:
    node = variant_node["unitPriceMeasurement"]
    if not (variant_node["showUnitPrice"] and node and node["quantityValue"] and node["quantityUnit"]):
        return None
    quantity = f"{Decimal(str(node['quantityValue'])).normalize():f}"
    return [quantity, node["quantityUnit"], str(node["referenceValue"]), node["referenceUnit"] or ""]


def _write_unit_price(measurement: Measurement | None) -> JsonObject:
    if measurement is None:
        # Shopify does not document how a measurement is cleared, so it is also hidden.
        return {"showUnitPrice": False, "unitPriceMeasurement": None}
    quantity, unit, reference, reference_unit = measurement
    measurement_input = {
        "quantityValue": float(quantity),
        "quantityUnit": unit,
        "referenceValue": int(reference),
        "referenceUnit": reference_unit,
    }
    return {"showUnitPrice": True, "unitPriceMeasurement": measurement_input}


# The requested handle. Creation appends a hash if the shop already has it.
HANDLE: FieldSpec[str] = FieldSpec(
    key="handle",
    scope=FieldScope.PRODUCT,
    kind=FieldKind.CREATION_ONLY,
    is_optional=True,
    build=_build_handle,
)
# The names of the sales channels, as configured.
CHANNELS: FieldSpec[list[str]] = FieldSpec(
    key="channels",
    scope=FieldScope.PRODUCT,
    kind=FieldKind.CHANNELS,
    is_optional=True,
    build=_build_channels,
    get_setting=attrgetter("channels"),
    format=", ".join,
)
UNIT_PRICE: FieldSpec[Measurement] = FieldSpec(
    key="unit_price",
    scope=FieldScope.VARIANT,
    is_optional=True,
    build=_build_unit_price,
    get_setting=attrgetter("unit_price"),
    selection=(
        "showUnitPrice unitPriceMeasurement { quantityValue quantityUnit referenceValue referenceUnit }"
    ),
    read=_read_unit_price,
    write=_write_unit_price,
    format=lambda measurement: "{} {} / {} {}".format(*measurement).lower(),
)

OPTIONAL_SPECS: tuple[FieldSpec[Any], ...] = (
    HANDLE,
    _define_seo_field("title", MAX_FIELD_LENGTH),
    _define_seo_field("description", MAX_SEO_DESCRIPTION_LENGTH),
    CHANNELS,
    UNIT_PRICE,
    _define_customs_field("hs_code", "harmonizedSystemCode", parse_hs_code),
    _define_customs_field("country_of_origin", "countryCodeOfOrigin", parse_country_code),
)
