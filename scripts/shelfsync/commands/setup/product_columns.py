"""Checks, for `doctor`, that the feeds have the columns that the product settings refer to."""

from collections.abc import Iterator, Mapping

from shelfsync.config.settings import Config
from shelfsync.core.errors import ConfigError
from shelfsync.core.parsing.cells import normalize_header, quote_truncated
from shelfsync.feeds.columns import MAX_HEADERS_IN_MESSAGE, build_cell_keys, list_missing_columns
from shelfsync.resources.products.content_builder import iter_referenced_headers
from shelfsync.resources.products.templates import list_placeholders

HeadersByFeed = Mapping[str, list[str]]


def validate_referenced_headers(config: Config, headers_by_feed: HeadersByFeed) -> str:
    """Return the referenced headers as a summary. Raise `ConfigError` if no feed has one of them."""
    column_by_key = {
        normalize_header(column): column
        for headers in headers_by_feed.values()
        for column in build_cell_keys(headers)
    }
    missing_headers_by_section: dict[str, list[str]] = {}
    for section, header in iter_referenced_headers(config):
        if normalize_header(header) not in column_by_key:
            missing_headers_by_section.setdefault(section, []).append(header)
    for section, missing_headers in missing_headers_by_section.items():
        available_columns = list(column_by_key.values())[:MAX_HEADERS_IN_MESSAGE]
        raise ConfigError(
            f"[{section}] uses {', '.join(map(repr, missing_headers))}, which no feed has as a column: "
            f"check the spelling against {', '.join(map(quote_truncated, available_columns))}."
        )
    return ", ".join(dict.fromkeys(header for _, header in iter_referenced_headers(config)))


def iter_grouping_gaps(config: Config, headers_by_feed: HeadersByFeed) -> Iterator[tuple[str, str]]:
    """Yield the name and a warning for each feed that lacks a column of its `group_by` or `options`."""
    describing_feeds = config.get_feeds_with_titles()
    for feed_name in describing_feeds:
        supplier = config.get_supplier_name(feed_name)
        # The feeds that can have further columns for this feed's items.
        joined_feeds = [
            name
            for name, feed in config.feeds.items()
            if config.get_supplier_name(name) == supplier or not (feed.supplier or name in describing_feeds)
        ]
        overriding_feeds = (name for name in (feed_name, *joined_feeds) if name in config.products_by_feed)
        settings = config.get_product_settings(next(overriding_feeds, None))
        available_names = ["sku"]
        for name in joined_feeds:
            feed = config.feeds[name]
            available_names += [*feed.columns, *feed.constants, *build_cell_keys(headers_by_feed[name])]
        for key, templates, effect in (
            ("group_by", [settings.group_by], "each of its rows becomes a product of its own"),
            ("options", settings.options.values(), "its variants get no value for that option"),
        ):
            names = [name for template in templates for name in list_placeholders(template)]
            if missing_names := list_missing_columns(names, available_names):
                yield (
                    feed_name,
                    (
                        f"The feed lacks {', '.join(map(repr, missing_names))}, which {key} names, "
                        f"so {effect}: set {key} in [feeds.{feed_name}.products]."
                    ),
                )
                break
