"""The table of product and variant fields.

To add a plain field, add a `FieldSpec` to `FIELD_SPECS`. Creation, updates, manual overrides, `resync` and
the reports then cover it. Add its feed field or setting, and its name in `[products.update]`, to `config/`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from shelfsync.config.feeds import TEMPLATE_FIELDS
from shelfsync.config.products import PRINTED_BOOKS_CATEGORY_ID, MetafieldConfig
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.barcodes import is_isbn, parse_barcode
from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.core.parsing.descriptions import build_description_html
from shelfsync.core.parsing.numbers import split_weight_and_unit
from shelfsync.core.parsing.product_codes import parse_category_id
from shelfsync.core.parsing.text import format_plain_field
from shelfsync.core.redaction import mask_registered_secrets
from shelfsync.model.product_content import OptionPairs
from shelfsync.resources.products import field_equality, templates, value_parsing
from shelfsync.resources.products.field_spec import FieldKind, FieldScope, FieldSpec
from shelfsync.resources.products.image_names import is_url, split_image_cell
from shelfsync.resources.products.optional_fields import OPTIONAL_SPECS
from shelfsync.resources.products.row_reader import Blank, RowReader

if TYPE_CHECKING:
    from shelfsync.shopify.errors import JsonObject

# [number, unit], with a unit of `_SHOPIFY_WEIGHT_UNITS`.
Weight = list[str]
# [type, value].
Metafield = list[str]

_SINGLE_LINE_TEXT = "single_line_text_field"
_UNCATEGORIZED_ID = "gid://shopify/TaxonomyCategory/na"
_SHOPIFY_WEIGHT_UNITS = {"g": "GRAMS", "kg": "KILOGRAMS", "oz": "OUNCES", "lb": "POUNDS"}
_WEIGHT_UNITS_BY_SHOPIFY_NAME = {name: unit for unit, name in _SHOPIFY_WEIGHT_UNITS.items()}


def define_text_field(
    key: str, api_name: str, build: Callable[[RowReader], str | None], **overrides: Any
) -> FieldSpec[str]:
    """Return the specification of a product's text field that Shopify reads and writes as `api_name`."""
    defaults: dict[str, Any] = {
        "scope": FieldScope.PRODUCT,
        "selection": api_name,
        "read": itemgetter(api_name),
        "is_equal": field_equality.are_texts_equal,
        "write": lambda text: {api_name: text or ""},
    }
    return FieldSpec(key=key, build=build, **(defaults | overrides))


def define_metafield(key: str, **overrides: Any) -> FieldSpec[Metafield]:
    """Return the specification of the product metafield `key`, which has the form `namespace.key`."""

    def write_metafield(metafield: Metafield | None) -> JsonObject:
        # A metafield is cleared by a mutation of its own.
        if metafield is None:
            return {}
        metafield_type, value = metafield
        return {"metafields": [{**build_metafield_identifier(key), "type": metafield_type, "value": value}]}

    return FieldSpec(
        key=key,
        scope=FieldScope.PRODUCT,
        kind=FieldKind.METAFIELD,
        is_equal=field_equality.are_metafields_equal,
        write=write_metafield,
        format=itemgetter(1),
        **overrides,
    )


def build_metafield_identifier(qualified_key: str) -> JsonObject:
    """Return the `namespace` and `key` inputs for a key of the form `namespace.key`."""
    namespace, _, key = qualified_key.partition(".")
    return {"namespace": namespace, "key": key}


def build_configured_metafield(row: RowReader, metafield: MetafieldConfig) -> Metafield | Blank | None:
    """Return the row's value for an entry of `[products.metafields]`."""
    if not metafield.type.startswith("number_"):
        return row.parse_text(metafield.column, partial(_parse_text_metafield, metafield_type=metafield.type))

    def parse_number(_: str) -> Metafield | None:
        number = row.source.get_column_number(metafield.column)
        if number is None:
            return None
        return [metafield.type, value_parsing.format_metafield_number(number, metafield.type)]

    return row.parse_text(metafield.column, parse_number)


def _parse_text_metafield(text: str, metafield_type: str = _SINGLE_LINE_TEXT) -> Metafield | None:
    value = value_parsing.parse_metafield_text(text, metafield_type)
    return [metafield_type, value] if value else None


def _build_title(row: RowReader) -> str:
    """Render `products.title`. The result is blank if the template uses `{title}` and that is blank."""
    template = row.settings.title
    title = row.render_template(template)
    if "title" in templates.list_placeholders(template) and not row.get_clean_text("title"):
        return ""
    return title


def _build_tags(row: RowReader) -> list[str]:
    tag_templates = [*row.settings.tags, "{tags}"] if row.has_feed_field_text("tags") else row.settings.tags
    return templates.render_tags(tag_templates, row.get_clean_text)


def _build_product_type(row: RowReader) -> str | None:
    """Render `products.product_type`, unless it has placeholders and no feed provides any of them."""
    template = row.settings.product_type
    raw_texts = {row.get_raw_text(name) for name in templates.list_placeholders(template)}
    return None if raw_texts == {None} else row.render_template(template)


def _build_images(row: RowReader) -> list[str] | Blank | None:
    """Return the row's images without the missing files. If all are missing, the product keeps its images."""
    find_reference = row.image_lookup
    if find_reference is None:
        return row.parse_text("image", value_parsing.parse_image_urls)

    def parse_images(text: str) -> list[str]:
        sources_by_entry = {
            entry: value_parsing.parse_url(entry) if is_url(entry) else find_reference(entry)
            for entry in split_image_cell(text)
        }
        sources = list(dict.fromkeys(filter(None, sources_by_entry.values())))
        if missing_names := [entry for entry, source in sources_by_entry.items() if not source]:
            message = f"images.source has no valid file {quote_truncated(missing_names[0])}"
            if not sources:
                raise ParseError(message)
            row.warnings.append(f"An image is left out: {message}")
        return sources[: value_parsing.MAX_IMAGES]

    return row.parse_text("image", parse_images)


def _build_weight(row: RowReader) -> Weight | Blank | None:
    def parse_weight(text: str) -> Weight | None:
        number = row.source.get_number("weight")
        if not number:
            return None
        if number < 0:
            raise ParseError(f"{text!r} is negative")
        unit = split_weight_and_unit(text)[1] or row.settings.weight_unit
        return [value_parsing.format_metafield_number(number, "number_decimal"), unit]

    return row.parse_text("weight", parse_weight)


def _read_weight(variant_node: JsonObject) -> Weight | None:
    weight = variant_node["inventoryItem"]["measurement"]["weight"]
    if not (weight and weight["value"]):
        return None
    return [str(weight["value"]), _WEIGHT_UNITS_BY_SHOPIFY_NAME[weight["unit"]]]


def _write_weight(weight: Weight | None) -> JsonObject:
    number, unit = weight or ["0", "g"]
    weight_input = {"value": float(number), "unit": _SHOPIFY_WEIGHT_UNITS[unit]}
    return {"inventoryItem": {"measurement": {"weight": weight_input}}}


def build_condition_metafield(condition: str) -> Metafield:
    """Return the value of `CONDITION` for a normalized `condition`."""
    return [_SINGLE_LINE_TEXT, condition]


def _build_condition(row: RowReader) -> Metafield | Blank | None:
    """Return the normalized condition. An unknown one clears the field, as the old one would mislead."""

    def parse_condition(text: str) -> Metafield:
        condition = row.get_clean_text("condition")
        if not condition:
            raise ParseError(f"{text!r} is unknown: add it to products.conditions")
        return build_condition_metafield(condition)

    if row.get_raw_text("condition") is None:
        return None
    return row.parse_text("condition", parse_condition) or ""


def _build_isbn(row: RowReader) -> Metafield | Blank | None:
    barcode = row.built_fields.get(BARCODE.key)
    if not isinstance(barcode, str):
        return None
    return [_SINGLE_LINE_TEXT, barcode] if is_isbn(barcode) else ""


def _build_taxonomy(row: RowReader) -> str | None:
    if row.settings.taxonomy is None and row.built_fields.get(ISBN.key):
        return PRINTED_BOOKS_CATEGORY_ID
    return row.parse_template("taxonomy", row.settings.taxonomy, parse_category_id)


def _read_taxonomy(product_node: JsonObject) -> str | None:
    category_id: str | None = (product_node["category"] or {}).get("id")
    return None if category_id == _UNCATEGORIZED_ID else category_id


def _format_tax_memberships(memberships: dict[str, bool]) -> str:
    return ", ".join(f"{'in' if is_member else 'not in'} {name}" for name, is_member in memberships.items())


TITLE = define_text_field("title", "title", _build_title, feed_field="title")
TAGS: FieldSpec[list[str]] = FieldSpec(
    key="tags",
    scope=FieldScope.PRODUCT,
    kind=FieldKind.TAGS,
    build=_build_tags,
    feed_field="tags",
    selection="tags",
    read=itemgetter("tags"),
    format=", ".join,
)
PRODUCT_TYPE = define_text_field("type", "productType", _build_product_type)
VENDOR = define_text_field(
    "vendor",
    "vendor",
    lambda row: row.parse_text("vendor", lambda _: format_plain_field(row.get_clean_text("vendor"))),
    feed_field="vendor",
    defaults_to_shop_name=True,
)
DESCRIPTION = define_text_field(
    "description",
    "descriptionHtml",
    lambda row: row.parse_text("description", build_description_html),
    feed_field="description",
    is_equal=field_equality.is_html_equal,
    is_blank=field_equality.is_html_blank,
)
# Image URLs, and references to files in the image archive.
IMAGES: FieldSpec[list[str]] = FieldSpec(
    key="images",
    scope=FieldScope.VARIANT,
    kind=FieldKind.IMAGES,
    build=_build_images,
    feed_field="image",
    format=lambda urls: mask_registered_secrets(", ".join(urls)),
)
WEIGHT: FieldSpec[Weight] = FieldSpec(
    key="weight",
    scope=FieldScope.VARIANT,
    build=_build_weight,
    feed_field="weight",
    selection="inventoryItem { measurement { weight { unit value } } }",
    read=_read_weight,
    is_equal=field_equality.are_weights_equal,
    write=_write_weight,
    format=" ".join,
)
BARCODE: FieldSpec[str] = FieldSpec(
    key="barcode",
    scope=FieldScope.VARIANT,
    build=lambda row: row.parse_text("barcode", parse_barcode),
    feed_field="barcode",
    # Deprecated in favour of `barcodes`, but writing that would also replace the merchant's further barcodes.
    selection="barcode",
    read=itemgetter("barcode"),
    is_equal=field_equality.are_barcodes_equal,
    write=lambda barcode: {"barcode": barcode or None},
)
CONDITION = define_metafield("book.condition", build=_build_condition, feed_field="condition")
AUTHOR = define_metafield(
    "book.author", build=lambda row: row.parse_text("author", _parse_text_metafield), feed_field="author"
)
LANGUAGE = define_metafield(
    "book.language",
    build=lambda row: row.parse_text("language", _parse_text_metafield),
    feed_field="language",
)
ISBN = define_metafield("book.isbn", build=_build_isbn)
TAXONOMY = define_text_field(
    "taxonomy",
    "category",
    _build_taxonomy,
    selection="category { id }",
    read=_read_taxonomy,
    write=lambda category_id: {"category": category_id},
)
# `desired_content.py` builds the last two fields, because they depend on the other rows of a group.
OPTIONS: FieldSpec[OptionPairs] = FieldSpec(
    key="options",
    scope=FieldScope.VARIANT,
    kind=FieldKind.OPTIONS,
    format=lambda option_pairs: ", ".join(": ".join(pair) for pair in option_pairs),
)
# By the name of each tax collection, whether the product is a member.
TAX: FieldSpec[dict[str, bool]] = FieldSpec(
    key="tax", scope=FieldScope.PRODUCT, kind=FieldKind.TAX_COLLECTIONS, format=_format_tax_memberships
)

# In build order: a field follows those that it derives from.
_ALL_SPECS: tuple[FieldSpec[Any], ...] = (
    TITLE,
    TAGS,
    PRODUCT_TYPE,
    VENDOR,
    DESCRIPTION,
    IMAGES,
    WEIGHT,
    BARCODE,
    CONDITION,
    AUTHOR,
    LANGUAGE,
    ISBN,
    TAXONOMY,
    *OPTIONAL_SPECS,
    OPTIONS,
    TAX,
)
FIELD_SPECS = {spec.key: spec for spec in _ALL_SPECS}

_define_configured_metafield = cache(define_metafield)


def get_field_spec(key: str) -> FieldSpec[Any]:
    """Return the specification of the field `key`. A key that is not in the table is a metafield's."""
    return FIELD_SPECS.get(key) or _define_configured_metafield(key)


def is_variant_field(key: str) -> bool:
    """Return whether `key` names a field of a variant, as opposed to a product field or any other name."""
    return key in FIELD_SPECS and FIELD_SPECS[key].scope is FieldScope.VARIANT


def filter_keys(keys: Iterable[str], kind: FieldKind, scope: FieldScope | None = None) -> list[str]:
    """Return those of `keys` whose field has the given `kind` and, if one is given, `scope`."""
    specs = map(get_field_spec, keys)
    return [spec.key for spec in specs if spec.kind is kind and scope in (None, spec.scope)]


def build_selection(scope: FieldScope, optional_keys: Collection[str] = ()) -> str:
    """Return the selection for the fields of `scope`, omitting optional ones not in `optional_keys`."""
    specs = (spec for key, spec in FIELD_SPECS.items() if key in optional_keys or not spec.is_optional)
    return " ".join(dict.fromkeys(spec.selection for spec in specs if spec.scope is scope and spec.selection))


def list_feed_fields() -> tuple[str, ...]:
    """Return the feed fields that content is built from."""
    names = (spec.feed_field for spec in FIELD_SPECS.values() if spec.feed_field)
    return tuple(dict.fromkeys((*TEMPLATE_FIELDS, *names)))
