"""The `init` command: creates a home, optionally with settings detected from a feed file."""

import re
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click
import msgspec

from shelfsync.commands.setup.config_templates import (
    InitSettings,
    render_config_file,
    render_env_file,
    render_feed_section,
    render_markup_rule,
    render_offers_section,
    render_prices_section,
    render_products_section,
)
from shelfsync.commands.setup.init_prompts import (
    is_interactive,
    print_sanitized,
    prompt_for_column,
    prompt_for_markup,
    prompt_for_missing_settings,
    report_commented_out_columns,
    validate_settings,
)
from shelfsync.commands.setup.source_detection import download_all_pages, move_headers_to_secrets
from shelfsync.config.feeds import (
    FEED_FIELDS,
    SEPARATOR_BY_FIELD,
    Feed,
    parse_column_reference,
)
from shelfsync.config.settings import Config, ShopConfig
from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_database
from shelfsync.feeds.fetch import enforce_fetch_timeout
from shelfsync.feeds.sources.address import redact_url_credentials, resolve_source
from shelfsync.store import meta

if TYPE_CHECKING:
    from shelfsync.commands.setup.feed_sample import FeedSample, SampleLoadResult
    from shelfsync.commands.setup.settings_detection import ExplicitColumns

PREVIEW_ROW_COUNT = 3

_MAX_FEED_NAME_LENGTH = 30

_NEXT_STEPS = """
Next:
  1. Put the shop's address and credentials in .env, and review shelfsync.toml.
  2. shelfsync doctor               checks both
  3. shelfsync run stock --dry-run  shows what would change
  4. shelfsync run stock            is the first run, which reads the whole shop
  5. shelfsync crontab              prints the schedule"""


def initialize_home(
    home: Home, feed_source: str | None, column_options: Sequence[str], settings: InitSettings
) -> None:
    """Create the database, `.env` and `shelfsync.toml`, each unless it exists.

    With `feed_source`, a path or a URL, first detect the feed's settings from that file. If `shelfsync.toml`
    exists, print them instead of writing them. `column_options` are the values of `--column`.
    """
    existing_config = _read_existing_config(home)
    secrets: dict[str, str] = {}
    preview_lines = []
    if feed_source is not None:
        source = settings.source = _make_relative_to_home(home, feed_source)
        settings.feed_name = _choose_feed_name(source, existing_config.get("feeds", {}))
        if _may_contain_secret(feed_source):
            variable_name = _get_url_variable_name(settings.feed_name)
            secrets[variable_name] = feed_source
            settings.source = f"${{{variable_name}}}"
        secrets |= move_headers_to_secrets(settings)
        preview_lines = _configure_from_file(
            home, source, _parse_column_options(column_options), settings, existing_config
        )

    home.path.mkdir(parents=True, exist_ok=True)
    is_new_database = not home.database_path.exists()
    open_database(home.database_path, should_create=True).close()
    click.echo(f"{'Created' if is_new_database else 'Kept'} {home.database_path}")
    is_new_env_file = _create_file_if_missing(home.env_file, render_env_file(secrets))
    for variable_name, secret in () if is_new_env_file else secrets.items():
        subject = "The feed's URL" if secret == feed_source else "A header's value"
        click.echo(f"{subject} may hold a secret: add it to .env as {variable_name}.")
    is_new_config_file = _create_file_if_missing(home.config_file, render_config_file(settings))
    if feed_source is not None and not is_new_config_file:
        sections = _render_missing_sections(settings, existing_config)
        click.echo(f"\nThese settings fit the feed. Add them to shelfsync.toml:\n\n{sections}")
    if feed_source is not None or is_new_config_file:
        report_commented_out_columns(settings)
    for line in preview_lines:
        print_sanitized(line)
    click.echo(_NEXT_STEPS)


def _read_existing_config(home: Home) -> dict[str, Any]:
    """Return `shelfsync.toml` without validating it, or {} if it is missing or cannot be parsed."""
    with suppress(OSError, ValueError):
        return tomllib.loads(home.config_file.read_text("utf-8-sig"))
    return {}


def _make_relative_to_home(home: Home, feed_source: str) -> str:
    """Convert a path relative to the working directory into a `source` value. Leave a URL unchanged."""
    if "://" in feed_source or "${" in feed_source:
        return feed_source
    path = Path(feed_source).expanduser().absolute()
    return str(path.relative_to(home.path) if path.is_relative_to(home.path) else path)


def _choose_feed_name(source: str, existing_feeds: dict[str, Any]) -> str:
    """Return the existing feed with this `source`, "main" for the first feed, or else an unused name.

    A new name is derived from the URL's domain or from the file name.
    """
    if not existing_feeds:
        return "main"
    for feed_name, feed_table in existing_feeds.items():
        if isinstance(feed_table, dict) and feed_table.get("source") == source:
            return feed_name
    label = Path(source).name.partition(".")[0].lower()
    if "://" in source:
        with suppress(ValueError):
            # The second-level domain: "example" for feeds.example.com.
            label = (urlsplit(source).hostname or "").split(".")[-2:][0]
    stem = "-".join(re.findall("[a-z]+", label))[:_MAX_FEED_NAME_LENGTH] or "feed"
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in candidates if name not in existing_feeds)


def _may_contain_secret(feed_source: str) -> bool:
    """Return whether `feed_source` is a URL with credentials or a query, and references no variable."""
    return "://" in feed_source and ("@" in feed_source or "?" in feed_source) and "${" not in feed_source


def _get_url_variable_name(feed_name: str) -> str:
    return "FEED_URL" if feed_name == "main" else f"FEED_URL_{feed_name.upper().replace('-', '_')}"


def _parse_column_options(column_options: Sequence[str]) -> "ExplicitColumns":
    """Parse `FIELD=HEADER` values. `sku` comes first, as record detection keys on the first header."""
    parsed_options = [option.partition("=") for option in dict.fromkeys(column_options)]
    if not all(field in FEED_FIELDS and header.strip() for field, _, header in parsed_options):
        raise ConfigError(f"--column takes FIELD=HEADER, where FIELD is one of {', '.join(FEED_FIELDS)}.")
    columns_by_field: ExplicitColumns = {}
    for field, _, header in sorted(parsed_options, key=lambda option: option[0] != "sku"):
        if field in columns_by_field and field not in SEPARATOR_BY_FIELD:
            raise ConfigError(
                f"--column has {field} twice: only {', '.join(SEPARATOR_BY_FIELD)} take several."
            )
        columns_by_field.setdefault(field, []).append(parse_column_reference(header))
    return columns_by_field


def _configure_from_file(
    home: Home,
    source: str,
    explicit_columns: "ExplicitColumns",
    settings: InitSettings,
    existing_config: dict[str, Any],
) -> list[str]:
    """Fetch `source`, complete `settings` by detection and prompts, and preview the first rows."""
    from shelfsync.commands.setup.settings_detection import FeedSettingsDetector

    feed = _build_provisional_feed(source, settings)
    with tempfile.TemporaryDirectory() as temporary_directory:
        with _add_source_to_errors(source), enforce_fetch_timeout(feed):
            feed_source = resolve_source(home, feed, ShopConfig().timeout_seconds)
            path = download_all_pages(feed_source, Path(temporary_directory), settings, print_sanitized)
            sample = _read_sample_detecting_quotes(path, feed, explicit_columns, settings)
        settings.shop_currency = _read_shop_currency(home)
        detector = FeedSettingsDetector(settings, sample, prompt_for_column if is_interactive() else None)
        for message in detector.detect_settings(explicit_columns, existing_config):
            print_sanitized(message)
        if is_interactive():
            prompt_for_missing_settings(settings)
        validate_settings(settings)
        if "sku" not in settings.columns:
            return []
        with _add_source_to_errors(source):
            currency = settings.shop_currency or detector.onix_currency
            if "price" in settings.columns and not detector.onix_currency:
                currency = _inspect_prices(path, settings, existing_config)
            config, load_result = _load_with_settings(path, settings, currency)
            return _format_preview(config, settings.feed_name, load_result)


def _read_shop_currency(home: Home) -> str | None:
    """Return the shop's currency if an earlier run has stored it."""
    if not home.database_path.exists():
        return None
    with closing(open_database(home.database_path)) as db:
        currency: str | None = meta.get_value(db, "currency")
    return currency


def _load_with_settings(
    path: Path, settings: InitSettings, currency: str | None
) -> "tuple[Config, SampleLoadResult]":
    from shelfsync.commands.setup.feed_sample import load_sample

    config = msgspec.convert(tomllib.loads(render_config_file(settings)), Config)
    return config, load_sample(path, config, settings.feed_name, currency)


def _inspect_prices(path: Path, settings: InitSettings, existing_config: dict[str, Any]) -> str | None:
    """Report the prices' currencies, ask for the markup, and return the currency for the preview."""
    from shelfsync.commands.setup import price_detection

    # These placeholders keep the price column mapped.
    trial_settings = replace(
        settings, basis=settings.basis or "gross", tax_rate=settings.tax_rate or 0, may_have_minor_units=False
    )
    rows_by_sku = _load_with_settings(path, trial_settings, None)[1].rows_by_sku
    currency_counts = price_detection.count_currencies(rows_by_sku)
    for message in price_detection.describe_currencies(currency_counts, settings.shop_currency):
        print_sanitized(message)
    existing_prices = existing_config.get("prices")
    if not (isinstance(existing_prices, dict) and existing_prices.get("markup_percent")):
        settings.is_trade_price = price_detection.is_trade_price(settings, rows_by_sku)
        if is_interactive():
            prompt_for_markup(settings)
    if settings.shop_currency is None and price_detection.DEFAULT_CURRENCY in currency_counts:
        return price_detection.DEFAULT_CURRENCY
    return settings.shop_currency


def _build_provisional_feed(source: str, settings: InitSettings) -> Feed:
    """Return a feed with a dummy column mapping, which suffices to fetch and sample the file."""
    feed_table = {"source": source, "columns": {"sku": 1}, "settle_seconds": 0, **settings.feed_settings}
    try:
        return msgspec.convert(feed_table | {"headers": settings.headers}, Feed)
    except msgspec.ValidationError as error:
        raise ConfigError(f"--feed: {error}.") from None


def _read_sample_detecting_quotes(
    path: Path, feed: Feed, explicit_columns: "ExplicitColumns", settings: InitSettings
) -> "FeedSample":
    """Return a sample of the file. Enable `backslash_quotes` if that gives fewer malformed records."""
    from shelfsync.commands.setup.feed_sample import read_sample

    headers = [column for column in chain(*explicit_columns.values()) if isinstance(column, str)]
    sample = read_sample(path, feed, headers)
    if malformed_count := sample.count_malformed_records():
        with suppress(ShelfsyncError):
            backslash_sample = read_sample(
                path, msgspec.structs.replace(feed, backslash_quotes=True), headers
            )
            if backslash_sample.count_malformed_records() < malformed_count:
                settings.feed_settings["backslash_quotes"] = True
                return backslash_sample
    return sample


@contextmanager
def _add_source_to_errors(source: str) -> Iterator[None]:
    try:
        yield
    except ShelfsyncError as error:
        raise type(error)(f"{redact_url_credentials(source)} cannot be read: {error}.") from None


def _format_preview(config: Config, feed_name: str, load_result: "SampleLoadResult") -> list[str]:
    from shelfsync.commands.setup.row_preview import format_row_previews

    lines = []
    if load_result.missing_sku_count:
        sampled_rows = format_count(load_result.row_count, "row[s]")
        template = f"of the first {sampled_rows} [has|have] no SKU, and [is|are] left out."
        lines.append(format_count(load_result.missing_sku_count, template))
    rows_by_sku = dict(islice(load_result.rows_by_sku.items(), PREVIEW_ROW_COUNT))
    heading = "The first rows, as they would appear in the shop:" if rows_by_sku else "The file has no rows."
    return [*lines, "", heading, *format_row_previews(config, feed_name, rows_by_sku)]


def _create_file_if_missing(path: Path, text: str) -> bool:
    """Write `text` to `path` unless the file exists, print which happened, and return whether it was new."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        click.echo(f"Kept {path}")
        return False
    click.echo(f"Created {path}")
    return True


def _render_missing_sections(settings: InitSettings, existing_config: dict[str, Any]) -> str:
    """Return the feed's section, and the other settings for it that `existing_config` lacks."""
    has_prices_section = "prices" in existing_config
    text = render_feed_section(settings, include_basis=has_prices_section)
    if not (has_prices_section or settings.is_catalog()):
        text += f"\n{render_prices_section(settings)}"
    elif settings.has_prices():
        text += render_markup_rule(settings)
    products_table = existing_config.get("products")
    if not isinstance(products_table, dict):
        text += render_products_section(settings)
    elif products_table.get("group_by") != settings.group_by:
        text += render_products_section(settings, is_override=True)
    return text + render_offers_section(settings, has_section="offers" in existing_config)
