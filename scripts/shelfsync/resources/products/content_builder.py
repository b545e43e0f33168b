"""Builds the field values of one feed row, and fingerprints the rules that it applies."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from shelfsync.config.feeds import TEMPLATE_FIELDS, Feed
from shelfsync.config.products import ProductsConfig
from shelfsync.config.settings import Config
from shelfsync.core.errors import ParseError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.product_content import FieldValues
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.resources.products import fields
from shelfsync.resources.products.row_reader import ImageLookup, RowReader, RowSource

BLANK_TITLE_MESSAGE = "the title is blank"


class BuiltRow(NamedTuple):
    """The result of building one row."""

    # A blank cell gives a blank value. A field that is unmapped or invalid is missing.
    fields: FieldValues
    # One message for each invalid value.
    warnings: list[str]


class ContentBuilder:
    """Applies the field table and `[products]` to feed rows."""

    def __init__(self, settings: ProductsConfig) -> None:
        self._settings = settings
        self._conditions = ConditionNormalizer(settings.conditions)
        self._feed_fields = _get_placeholder_fields()
        self._builders = [
            (key, spec.build)
            for key, spec in fields.FIELD_SPECS.items()
            if not spec.is_optional or getattr(settings, key) not in ("", None)
        ]

    def build_row(
        self,
        source: RowSource,
        blanked_names: Collection[str] = (),
        *,
        is_title_required: bool = False,
        image_lookup: ImageLookup | None = None,
    ) -> BuiltRow:
        """Return the field values of `source`, reading the fields and columns in `blanked_names` as blank.

        Raise `ParseError` if `is_title_required` and the title is blank.
        """
        row = RowReader(
            source, self._settings, self._conditions, self._feed_fields, blanked_names, image_lookup
        )
        values = row.built_fields
        for key, build_value in self._builders:
            value = build_value(row)
            if value is not None:
                values[key] = value
        for key, metafield in self._settings.metafields.items():
            value = fields.build_configured_metafield(row, metafield)
            if value is not None:
                values[key] = value
        if is_title_required and not values[fields.TITLE.key]:
            raise ParseError(BLANK_TITLE_MESSAGE)
        return BuiltRow(values, row.warnings)


def get_referenced_headers(settings: ProductsConfig) -> set[str]:
    """Return the column headers that the templates and metafields in `settings` refer to."""
    return settings.get_referenced_names() - _get_placeholder_fields()


def iter_referenced_headers(config: Config) -> Iterator[tuple[str, str]]:
    """Yield each header that the product settings refer to, after the name of the section that does."""
    shared_headers = get_referenced_headers(config.products)
    yield from (("products", header) for header in sorted(shared_headers))
    for feed_name, settings in config.products_by_feed.items():
        for header in sorted(get_referenced_headers(settings) - shared_headers):
            yield f"feeds.{feed_name}.products", header


def compute_rules_fingerprint(config: Config, settings: ProductsConfig, feed_names: Iterable[str]) -> str:
    """Return a fingerprint that changes when the same rows of these feeds would give different content.

    The fingerprint is stored in every content. Its inputs must therefore keep their order, and a new
    setting or feed field is included only where it is in use.
    """
    feed_fields = fields.list_feed_fields()
    feeds = (config.feeds[name] for name in feed_names)
    mapping_fingerprints = {
        compute_fingerprint((_get_column_mapping(feed), feed.encoding))
        for feed in feeds
        if any(map(feed.has_field, feed_fields))
    }
    rules: list[object] = [
        (settings.title, settings.tags, settings.product_type, settings.taxonomy),
        settings.weight_unit,
        settings.conditions,
        settings.metafields,
        sorted(mapping_fingerprints),
    ]
    for key, spec in fields.FIELD_SPECS.items():
        if setting := spec.get_setting(settings):
            rules.append((key, setting))
    if settings.strip_options_from_title:
        rules.append(("strip_options_from_title", settings.options))
    return compute_fingerprint(rules)


def _get_placeholder_fields() -> frozenset[str]:
    """Return the placeholder names that refer to a feed field, if it is mapped, instead of a column."""
    return frozenset([*fields.list_feed_fields(), "sku"])


def _get_column_mapping(feed: Feed) -> dict[str, object]:
    """Return the column or constant that provides each content field in `feed`."""
    mapping: dict[str, object] = {
        name: feed.columns.get(name, feed.constants.get(name))
        for name in fields.list_feed_fields()
        if name in TEMPLATE_FIELDS or feed.has_field(name)
    }
    if feed.weight_unit:
        mapping["weight_unit"] = feed.weight_unit
    if feed.images:
        mapping["has_image_files"] = True
    transforms = feed.get_transforms_of_fields(fields.list_feed_fields())
    # A template or a metafield can read any column.
    transforms |= {key: steps for key, steps in feed.transforms.items() if key not in feed.columns}
    if transforms:
        mapping["transforms"] = transforms
    return mapping
