"""The `[products]` section."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal

from msgspec import Meta, convert, field, to_builtins

from shelfsync.config.section import ConfigSection, NonBlankString, PositiveInt, WeightUnit
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.measurements import parse_measurement
from shelfsync.core.parsing.product_codes import parse_category_id, parse_country_code, parse_hs_code

MetafieldName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{3,255}\.[A-Za-z0-9_-]{2,64}$")]
MetafieldType = Literal[
    "single_line_text_field",
    "multi_line_text_field",
    "number_integer",
    "number_decimal",
    "boolean",
    "date",
    "url",
]

TaxRateString = Annotated[str, Meta(pattern=r"\A\d{1,2}([.,]\d+)?\Z")]
# Maps the keys of `[products.update]`, other than metafield names, to keys of a product's content.
CONTENT_KEY_BY_UPDATE_FIELD = {
    **{name: name for name in ("title", "description", "vendor", "taxonomy", "tags", "barcode", "weight")},
    **{name: name for name in ("seo_title", "seo_description", "channels")},
    **{name: name for name in ("unit_price", "hs_code", "country_of_origin")},
    **{name: f"book.{name}" for name in ("author", "condition", "language", "isbn")},
    **{"product_type": "type", "category": "type", "image": "images"},
}

TEMPLATE_PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]+)\}")
MAX_OPTIONS = 3
# The keys that describe the shop, and that `[feeds.NAME.products]` therefore cannot override.
SHOP_WIDE_KEYS = (
    "conditions",
    "tax_collections",
    "hide_sold_out_after_days",
    "option_order",
    "sold_out_variants",
)
# The templates whose result must have a format, with the function that validates it.
_PARSERS_BY_TEMPLATE_KEY: dict[str, Callable[[str], object]] = {
    "taxonomy": parse_category_id,
    "unit_price": parse_measurement,
    "hs_code": parse_hs_code,
    "country_of_origin": parse_country_code,
}
PRINTED_BOOKS_CATEGORY_ID = "gid://shopify/TaxonomyCategory/me-1-3"
DEFAULT_CONDITION_SYNONYMS = {
    "Neu": ["new", "brand new", "neuware", "verlagsneu", "verlagsfrisch", "ovp", "originalverpackt"],
    "Wie neu": ["like new", "as new", "mint", "neuwertig", "ungelesen"],
    "Sehr gut": ["very good", "sehr gut erhalten", "sehr guter zustand"],
    "Gut": ["good", "gut erhalten", "guter zustand"],
    "Akzeptabel": ["acceptable", "fair", "befriedigend", "ausreichend"],
    "Mängelexemplar": ["maengelexemplar", "mangelexemplar", "remittende", "remainder"],
}


class MetafieldConfig(ConfigSection, kw_only=True, frozen=True):
    """The source column and the Shopify type of one metafield."""

    column: str
    type: MetafieldType = "single_line_text_field"


class ProductsConfig(ConfigSection, kw_only=True, frozen=True):
    """Templates, grouping and update policies for the products that the feeds describe."""

    title: str = "{title}"
    tags: list[str] = field(default_factory=lambda: ["{author}"])
    product_type: str = "{category}"
    # If None, a product with an ISBN is a printed book, and any other product has no category.
    taxonomy: str | None = None
    handle: str = ""
    seo_title: str = ""
    seo_description: str = ""
    unit_price: str = ""
    hs_code: str = ""
    country_of_origin: str = ""
    # In addition to the Online Store. If None, no product's channels are changed.
    channels: list[NonBlankString] | None = None
    weight_unit: WeightUnit = "g"
    conditions: dict[str, list[str]] = field(default_factory=lambda: DEFAULT_CONDITION_SYNONYMS)
    metafields: dict[MetafieldName, MetafieldConfig] = field(default_factory=dict)

    group_by: str = ""
    options: dict[str, str] = field(default_factory=dict)
    strip_options_from_title: bool = False
    # By option name, its values in order. An empty list stands for the feed's order.
    option_order: dict[str, list[str | int]] = field(default_factory=dict)
    sold_out_variants: Literal["hide", "show"] = "hide"

    status: Literal["active", "draft"] = "active"
    collections: list[str] = field(default_factory=list)
    tax_collections: dict[TaxRateString, str] = field(default_factory=dict)
    create_out_of_stock: bool = False
    hide_sold_out_after_days: PositiveInt | None = None
    update: dict[str, Literal["always", "never", "if_empty"]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.options) > MAX_OPTIONS:
            raise ValueError(f"options has {len(self.options)} entries, and Shopify allows {MAX_OPTIONS}")
        if self.options and not self.group_by:
            raise ValueError('options need a group_by, as in group_by = "{barcode}"')
        if self.group_by and not TEMPLATE_PLACEHOLDER_PATTERN.search(self.group_by):
            raise ValueError(
                f'group_by has no placeholder, so all rows would be one product: write "{{{self.group_by}}}"'
            )
        self._validate_constant_templates()
        valid_names = {*CONTENT_KEY_BY_UPDATE_FIELD, *CONTENT_KEY_BY_UPDATE_FIELD.values(), *self.metafields}
        for name in self.update:
            if name not in valid_names:
                raise ValueError(
                    f"update.{name} is not a field: "
                    f"use a configured metafield or one of {', '.join(CONTENT_KEY_BY_UPDATE_FIELD)}"
                )

    def _validate_constant_templates(self) -> None:
        if self.handle and not TEMPLATE_PLACEHOLDER_PATTERN.search(self.handle):
            raise ValueError('handle has no placeholder: write a template, as in handle = "{title}"')
        for key, parse in _PARSERS_BY_TEMPLATE_KEY.items():
            template = getattr(self, key)
            if template and not TEMPLATE_PLACEHOLDER_PATTERN.search(template):
                try:
                    parse(template)
                except ParseError as error:
                    raise ValueError(f'{key}: {error}. For a column, write "{{{template}}}"') from None

    def apply_overrides(self, overrides: dict[str, Any]) -> "ProductsConfig":
        """Return these settings with a feed's `overrides`. Raise `ValueError` if the result is invalid.

        `update` and `metafields` are merged by entry, and any other key is replaced.
        """
        for key in SHOP_WIDE_KEYS:
            if key in overrides:
                raise ValueError(f"{key} applies to the whole shop: set it in [products]")
        table = to_builtins(self)
        if overrides.get("group_by") == "":
            table["options"] = {}
        for key, value in overrides.items():
            is_merged = key in ("update", "metafields") and isinstance(value, dict)
            table[key] = table[key] | value if is_merged else value
        return convert(table, ProductsConfig)

    def get_update_policies(self) -> dict[str, str]:
        """Return the policies of `update`, keyed by content key."""
        return {CONTENT_KEY_BY_UPDATE_FIELD.get(name, name): policy for name, policy in self.update.items()}

    def get_collections_by_tax_rate(self) -> dict[Decimal, str]:
        """Return `tax_collections` with its keys parsed as percentages."""
        return {Decimal(rate.replace(",", ".")): name for rate, name in self.tax_collections.items()}

    def get_referenced_names(self) -> set[str]:
        """Return the field names and column headers that templates and metafields reference."""
        templates = (
            self.title,
            self.product_type,
            self.handle,
            self.seo_title,
            self.seo_description,
            *(getattr(self, key) or "" for key in _PARSERS_BY_TEMPLATE_KEY),
            *self.tags,
            self.group_by,
            *self.options,
            *self.options.values(),
        )
        names = {name for template in templates for name in TEMPLATE_PLACEHOLDER_PATTERN.findall(template)}
        return names | {metafield.column for metafield in self.metafields.values()}
