"""Asks for the settings that `init` cannot detect, validates them, and reports those without an answer."""

import sys
from collections.abc import Sequence

import click

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.core.errors import ConfigError
from shelfsync.feeds.column_detection import detect_price_basis
from shelfsync.store.run_log import sanitize_line

PRICE_DECIMALS_RANGE = click.IntRange(0, 6)
TAX_RATE_RANGE = click.FloatRange(0, 100)
MARKUP_RANGE = click.FloatRange(0, 1000)
STOCK_MODE_CHOICE = click.Choice(["copies", "replenished"])
WEIGHT_UNIT_CHOICE = click.Choice(["g", "kg", "oz", "lb"])


def is_interactive() -> bool:
    """Return whether standard input and output are a terminal."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def prompt_for_markup(settings: InitSettings) -> None:
    """Set `settings.markup`, unless an option has. For a trade price, the question has no default."""
    if settings.markup is None:
        question = f"Which markup is to be added to {settings.columns['price']!r}, in percent?"
        settings.markup = click.prompt(
            question, type=MARKUP_RANGE, default=None if settings.is_trade_price else 0
        )


def prompt_for_column(field: str, descriptions: Sequence[str]) -> int | None:
    """Return the index of the column that the user chooses for `field`, or None if it is none of them."""
    for number, description in enumerate(descriptions, 1):
        print_sanitized(f"  {number}. {description}")
    choice_range = click.IntRange(0, len(descriptions))
    number = click.prompt(f"Which of these is the {field}? 0 for none", type=choice_range, default=0)
    return number - 1 if number else None


def prompt_for_missing_settings(settings: InitSettings) -> None:
    """Ask for each setting that neither the options nor the file have given."""
    columns = settings.columns
    if settings.is_price_scale_missing():
        question = "The amounts have no decimals. Are they in cents, so that 2900 means 29.00?"
        settings.price_decimals = 2 if click.confirm(question, default=None) else 0
    if "price" in columns and settings.basis is None:
        question = f"Are the prices in {columns['price']!r} net (tax is to be added) or gross?"
        settings.basis = click.prompt(question, type=click.Choice(["net", "gross"]))
    if "price" in columns and settings.is_tax_rate_missing():
        settings.tax_rate = click.prompt("Which tax rate is to be added, in percent?", type=TAX_RATE_RANGE)
    if settings.is_weight_unit_missing:
        question = f"In which unit are the weights in {columns['weight']!r}?"
        settings.weight_unit = click.prompt(question, type=WEIGHT_UNIT_CHOICE)
        settings.is_weight_unit_missing = False
    if "quantity" in columns and settings.stock is None:
        question = "Is the feed's stock single or counted copies, or goods that the supplier restocks?"
        settings.stock = click.prompt(question, type=STOCK_MODE_CHOICE, default="copies")
    if "quantity" in columns and not (settings.whole_shop or "changes_only" in settings.feed_settings):
        question = "Does the feed cover all that the shop sells, so that the rest is sold out?"
        settings.whole_shop = click.confirm(question)
    if _can_be_price_bound(settings) and not settings.price_bound:
        list_price_column = columns.get("list_price") or columns["compare_at"]
        question = f"Are new books price-bound, to be sold at exactly {list_price_column!r}?"
        settings.price_bound = click.confirm(question, default=None)


def validate_settings(settings: InitSettings) -> None:
    """Raise `ConfigError` for options that contradict the file. Warn if `basis` contradicts the header."""
    if settings.whole_shop and "changes_only" in settings.feed_settings:
        raise ConfigError("--whole-shop cannot be used with this file, which lists only changes.")
    price_header = str(settings.columns.get("price", ""))
    header_basis = detect_price_basis(price_header)
    if settings.basis and header_basis not in (None, settings.basis):
        print_sanitized(
            f"The header {price_header!r} suggests {header_basis} prices, but basis is {settings.basis}: "
            "check basis, or prices will be wrong by the tax."
        )
    if settings.price_bound and not _can_be_price_bound(settings):
        raise ConfigError(
            "--price-bound needs --basis, a tax rate for net prices, "
            "and columns for price, list_price and condition."
        )


def _can_be_price_bound(settings: InitSettings) -> bool:
    has_list_price = "list_price" in settings.columns or "compare_at" in settings.columns
    return settings.has_prices() and has_list_price and "condition" in settings.columns


def report_commented_out_columns(settings: InitSettings) -> None:
    """Print the setting that each commented-out column needs."""
    if settings.is_price_scale_missing():
        click.echo(
            "The money columns are commented out, as their amounts may be in cents: in shelfsync.toml, "
            "uncomment them and [prices], and fill in price_decimals. Or give --price-decimals."
        )
    if "price" in settings.columns and settings.basis is None:
        click.echo(
            "The price column is commented out, as only you know whether it is net or gross: "
            "in shelfsync.toml, uncomment it and [prices], and fill in basis."
        )
    elif "price" in settings.columns and settings.is_tax_rate_missing():
        click.echo(
            "The price column is commented out, as net prices need a tax rate: "
            "in shelfsync.toml, uncomment it and [prices], and fill in default_tax_rate or map tax_rate."
        )
    if settings.is_markup_missing():
        click.echo(
            "The price column is commented out, as it looks like a trade price, which needs a markup: "
            "in shelfsync.toml, uncomment it and [prices], and fill in markup_percent. Or give --markup."
        )
    if settings.is_weight_unit_missing:
        click.echo(
            "The weight column is commented out, as only you know its unit: "
            'in shelfsync.toml, uncomment it and set the feed\'s weight_unit to "g", "kg", "oz" or "lb".'
        )


def print_sanitized(line: str) -> None:
    """Print a line that may contain feed text, without its control characters."""
    click.echo(sanitize_line(line))
