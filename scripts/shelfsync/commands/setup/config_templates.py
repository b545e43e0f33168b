"""Renders the initial `shelfsync.toml` and `.env`."""

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec import json

from shelfsync.config.feeds import CATALOG_FIELDS, DATE_FIELDS, FEED_FIELDS, MONEY_FIELDS
from shelfsync.config.sources import ColumnReference

EXAMPLE_COLUMNS: dict[str, ColumnReference | list[ColumnReference]] = {
    "sku": "Artikelnummer",
    "quantity": "Bestand",
    "price": "Preis",
    "list_price": "UVP",
    "tax_rate": "MwSt",
    "title": "Titel",
    "author": "Autor",
    "vendor": "Verlag",
    "barcode": "EAN",
    "condition": "Zustand",
    "description": "Beschreibung",
    "image": "Bild",
}

_ENV_TEMPLATE = """\
# Secrets. Keep this file private, and out of version control.

# name.myshopify.com
SHOPIFY_STORE=
# Either an app's client credentials ...
SHOPIFY_CLIENT_ID=
SHOPIFY_CLIENT_SECRET=
# ... or a fixed token.
SHOPIFY_ACCESS_TOKEN=

# Only for [collections].
OPENAI_API_KEY=
# Only for the sales report.
STRIPE_API_KEY=
"""

_FEED_TEMPLATE = """\
[feeds.{name}]
# A path from this directory (with * for the newest of several files), or an http(s), ftp(s) or sftp URL.
source = {source}{settings}
# username = "shop"
# password = "${{FEED_PASSWORD}}"  # from .env
# decimal = ","  # needed when a column has only ambiguous numbers, such as 1.234
"""

_CATALOG_TEMPLATE = """
# These fill in what the row of an item with the same barcode lacks.
[feeds.{name}.columns]
{columns}
"""

_OFFER_TEMPLATE = """\
# location = "Lager"  # needed when the shop has several
{whole_shop}  # also sets to 0 what the shop has in stock and this feed lacks
# "copies" for single or counted copies. "replenished" for goods that the supplier restocks.
stock = "{stock}"
# buffer = 1  # units of each SKU to withhold from sale
# max_quantity = 10  # maximum quantity to offer for sale

# Only sku is required, and only what is mapped is synced. Name a column by its header or its number from 1.
[feeds.{name}.columns]
{columns}
"""

_PRICES_TEMPLATE = """\
[prices]
basis = "{basis}"  # "net" if tax is to be added to the feed's prices, else "gross"
{tax_rate}  # percent, for net prices whose row has no rate
markup_percent ={markup}
# ending = ".99"  # round up to this
"""

_LIST_PRICE_RULE = """\
[[prices.rules]]
condition = "Neu"
list_price = true
"""

_COLLECTIONS_EXAMPLE = """\
# To assign books to genre collections, list the shop's collections here.
# [collections]
# choices = ["Krimi & Thriller", "Kochen", "Reise"]
"""


@dataclass
class InitSettings:
    """The values that `init` writes, from options, prompts and detection.

    `scripts/init.py` passes its options by keyword, so those fields have the options' names.
    """

    feed_name: str = "main"
    source: str = "feed.csv"
    # The HTTP headers, with their secrets.
    headers: dict[str, str] = field(default_factory=dict)
    # Further keys of `[feeds.NAME]`, such as `encoding`, `sheet` and `records`.
    feed_settings: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, ColumnReference | list[ColumnReference]] = field(
        default_factory=lambda: dict(EXAMPLE_COLUMNS)
    )
    # For an unmapped field, the columns that may hold it.
    candidate_columns: dict[str, list[ColumnReference]] = field(default_factory=dict)
    quantity_words: dict[str, int] = field(default_factory=dict)
    # "net" or "gross", or None while it is unknown.
    basis: str | None = None
    tax_rate: float | None = None
    weight_unit: str | None = None
    is_weight_unit_missing: bool = False
    stock: str | None = None
    whole_shop: bool = False
    price_bound: bool = False
    # In percent, or None while it is unknown.
    markup: float | None = None
    # Whether the price column has what the shop pays, so that it cannot be sold without a markup.
    is_trade_price: bool = False
    # The decimal places that the amounts omit, such as 2 for cents, or None while that is unknown.
    price_decimals: int | None = None
    may_have_minor_units: bool = False
    shop_currency: str | None = None
    group_by: str = ""
    options: dict[str, str] = field(default_factory=dict)
    strip_options_from_title: bool = False
    same_by: list[str] = field(default_factory=list)

    def is_catalog(self) -> bool:
        """Return whether the feed only enriches the items of other feeds."""
        return "enriches" in self.feed_settings

    def is_tax_rate_missing(self) -> bool:
        """Return whether the prices are net and neither an option nor a column gives the tax rate."""
        return self.basis == "net" and self.tax_rate is None and "tax_rate" not in self.columns

    def is_markup_missing(self) -> bool:
        """Return whether the prices are trade prices and no markup was given."""
        return self.is_trade_price and self.markup is None

    def is_price_scale_missing(self) -> bool:
        """Return whether the amounts may be in cents, and `price_decimals` was not given."""
        return self.may_have_minor_units and self.price_decimals is None

    def has_prices(self) -> bool:
        """Return whether a price column is mapped and the settings suffice to calculate prices."""
        is_incomplete = self.basis is None or self.is_tax_rate_missing() or self.is_markup_missing()
        return "price" in self.columns and not (is_incomplete or self.is_price_scale_missing())


def render_env_file(secrets: dict[str, str]) -> str:
    """Return the text of `.env`, with `secrets` appended as further variables."""
    return _ENV_TEMPLATE + "".join(f"\n{name}={_format_value(value)}\n" for name, value in secrets.items())


def render_config_file(settings: InitSettings) -> str:
    """Return the text of a complete `shelfsync.toml`."""
    sections = [
        "# shelfsync's settings. Secrets belong in .env.\n",
        render_feed_section(settings),
        render_prices_section(settings) + render_products_section(settings),
        _COLLECTIONS_EXAMPLE,
    ]
    return "\n".join(sections)


def render_feed_section(settings: InitSettings, *, include_basis: bool = False) -> str:
    """Return `[feeds.NAME]` and its subtables.

    `include_basis` puts the price basis and the tax rate on the feed, for a configuration whose `[prices]`
    was written for another feed.
    """
    feed_key = _format_key(settings.feed_name)
    feed_settings = dict(settings.feed_settings)
    if settings.weight_unit:
        feed_settings["weight_unit"] = settings.weight_unit
    if include_basis and settings.basis and not settings.is_catalog():
        feed_settings["basis"] = settings.basis
    text = (_FEED_TEMPLATE + (_CATALOG_TEMPLATE if settings.is_catalog() else _OFFER_TEMPLATE)).format(
        name=feed_key,
        source=_format_value(settings.source),
        settings="".join(f"\n{key} = {_format_value(value)}" for key, value in feed_settings.items()),
        whole_shop=_comment_out_unless(settings.whole_shop, "whole_shop = true"),
        stock=settings.stock or "copies",
        columns="\n".join(_render_column_lines(settings)),
    )
    if settings.quantity_words:
        text += f"\n# The quantity that each word means.\n[feeds.{feed_key}.quantity_words]\n"
        for word, quantity in settings.quantity_words.items():
            text += f"{_format_value(word)} = {quantity}\n"
    constants = ""
    if include_basis and settings.tax_rate is not None and "tax_rate" not in settings.columns:
        constants += f"tax_rate = {settings.tax_rate:g}\n"
    if settings.is_price_scale_missing():
        constants += "# price_decimals =  # 2 if 2900 means 29.00, and 0 if it means 2900.00\n"
    elif settings.price_decimals and "price_decimals" not in settings.columns:
        constants += f"price_decimals = {settings.price_decimals}  # the amounts are in minor units\n"
    if constants:
        text += f"\n[feeds.{feed_key}.constants]\n{constants}"
    return text


def render_prices_section(settings: InitSettings) -> str:
    """Return `[prices]` and the rule for fixed book prices. Each is commented out unless it applies."""
    tax_rate_line = "# default_tax_rate ="
    if settings.tax_rate is not None:
        tax_rate_line = f"default_tax_rate = {settings.tax_rate:g}"
    markup = "" if settings.is_markup_missing() else f" {settings.markup or 0:g}"
    prices_text = _PRICES_TEMPLATE.format(basis=settings.basis or "", tax_rate=tax_rate_line, markup=markup)
    return (
        _comment_out_unless(settings.has_prices(), prices_text)
        + "\n# New German books are price-bound: this sells them at exactly the list_price column.\n"
        + _comment_out_unless(settings.has_prices() and settings.price_bound, _LIST_PRICE_RULE)
    )


def render_markup_rule(settings: InitSettings) -> str:
    """Return a price rule with the feed's markup, or "" if none was given."""
    if settings.markup is None:
        return ""
    feed_name = _format_value(settings.feed_name)
    return f"\n[[prices.rules]]\nfeed = {feed_name}\nmarkup_percent = {settings.markup:g}\n"


def render_offers_section(settings: InitSettings, *, has_section: bool) -> str:
    """Return the proposed `same_by`, or "" if there is none. `has_section` is true if `[offers]` exists."""
    if not settings.same_by:
        return ""
    line = f"same_by = {_format_value(settings.same_by)}\n"
    if has_section:
        return f"\n# Add this to [offers], so that equal copies share one variant:\n# {line}"
    return f"\n# Equal copies share one variant.\n[offers]\n{line}"


def render_products_section(settings: InitSettings, *, is_override: bool = False) -> str:
    """Return `[products]`, or the feed's override of it, with the detected grouping. "" if there is none."""
    if not settings.group_by:
        return ""
    section = f"feeds.{_format_key(settings.feed_name)}.products" if is_override else "products"
    text = (
        "\n# Rows with the same group_by value make one product, and options distinguish its variants.\n"
        f"[{section}]\ngroup_by = {_format_value(settings.group_by)}\n"
    )
    if settings.options or is_override:
        pairs = (f"{_format_key(name)} = {_format_value(value)}" for name, value in settings.options.items())
        text += f"options = {{ {', '.join(pairs)} }}\n"
    if settings.strip_options_from_title:
        text += 'strip_options_from_title = true  # "Tee - Navy - L" is a variant of "Tee"\n'
    return text


def _render_column_lines(settings: InitSettings) -> list[str]:
    """Return the lines of `[feeds.NAME.columns]`. A field that lacks a prerequisite is commented out."""
    prerequisite_by_field = {}
    if not settings.has_prices():
        prerequisite_by_field = {"price": "[prices] below", "sale_price": "price"}
        prerequisite_by_field |= dict.fromkeys(DATE_FIELDS, "sale_price")
    if settings.is_price_scale_missing():
        prerequisite_by_field |= dict.fromkeys(MONEY_FIELDS, "price_decimals below")
    if settings.is_weight_unit_missing:
        prerequisite_by_field["weight"] = "weight_unit above"
    has_sku_line = "sku" in settings.columns or "sku" in settings.candidate_columns or settings.is_catalog()
    lines = [] if has_sku_line else ['# sku = ""  # fill this in']
    for field_name, column in settings.columns.items():
        line = f"{field_name} = {_format_value(column)}"
        if field_name in prerequisite_by_field:
            line = f"# {line}  # needs {prerequisite_by_field[field_name]}"
        lines.append(line)
    for field_name, columns in settings.candidate_columns.items():
        lines += (
            f"# {field_name} = {_format_value(column)}  # a guess from its values" for column in columns
        )
    valid_fields = CATALOG_FIELDS if settings.is_catalog() else FEED_FIELDS
    if unmapped_fields := [name for name in valid_fields if name not in (*settings.columns, "sku")]:
        lines.append(f"# also: {', '.join(unmapped_fields)}")
    return lines


def _comment_out_unless(is_enabled: bool, text: str) -> str:
    return text if is_enabled else "".join(f"# {line}" for line in text.splitlines(keepends=True))


def _format_key(name: str) -> str:
    """Return `name` as a TOML key, quoted if necessary."""
    return name if re.fullmatch("[A-Za-z0-9_-]+", name) else _format_value(name)


def _format_value(value: object) -> str:
    """Return `value` as inline TOML. A JSON scalar is valid there, except that DEL must be escaped."""
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(f"{_format_key(key)} = {_format_value(item)}" for key, item in value.items())
            + " }"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    return json.encode(value).decode().replace("\x7f", "\\u007f")
