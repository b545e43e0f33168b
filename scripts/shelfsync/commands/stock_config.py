"""Loads the configuration for the commands that lower stock, which an invalid section must not stop."""

from shelfsync.config.load import load_config, read_map_files
from shelfsync.config.settings import Config
from shelfsync.config.stock_only import StockOnlyConfig, build_stock_only_config, extract_fallback_sections
from shelfsync.core.errors import EXIT_MISCONFIGURED, ConfigError
from shelfsync.core.home import Home
from shelfsync.db.sql import Db
from shelfsync.store import meta
from shelfsync.store.context import RunContext

# The scripts of the stock pipeline, and those with which an operator releases or stops its zeros.
STOCK_SCRIPT_NAMES = frozenset(
    ("poll_orders", "fetch_feeds", "load_feeds", "mark_stock", "apply_stock", "approve", "pause", "resume")
)
_LAST_VALID_SECTIONS_KEY = "last_valid_sections"


def load_stock_config(home: Home, db: Db) -> Config:
    """Return the configuration, or a `StockOnlyConfig` if stock needs none of its invalid sections.

    The stand-ins are the last valid values. Defaults would reload the feeds and could switch suppliers.
    """
    last_valid_sections = meta.get_value(db, _LAST_VALID_SECTIONS_KEY) or {}
    try:
        config = load_config(home.config_file)
    except ConfigError as error:
        try:
            toml_text = home.config_file.read_text(encoding="utf-8-sig")
        except (FileNotFoundError, UnicodeDecodeError):
            raise error from None
        stock_config = build_stock_only_config(toml_text, last_valid_sections, str(error))
        if stock_config is None:
            raise
        read_map_files(stock_config, home.config_file)
        return stock_config
    sections = extract_fallback_sections(config)
    if sections != last_valid_sections:
        meta.set_value(db, _LAST_VALID_SECTIONS_KEY, sections)
    return config


def report_invalid_sections(run: RunContext) -> None:
    """Log the configuration's error if the run continues in spite of one."""
    if isinstance(run.config, StockOnlyConfig):
        message = f"Quantities are only lowered until this is corrected: {run.config.error_message}"
        run.log.error(message, EXIT_MISCONFIGURED)
