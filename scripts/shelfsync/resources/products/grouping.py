"""Computes a row's group key and option values from `group_by` and `options`, and indexes the groups."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct, convert, field, to_builtins
from msgspec.structs import replace

from shelfsync.config.settings import Config
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.parsing.barcodes import get_barcode_key, parse_barcode
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.core.parsing.text import sanitize_single_line
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.model.product_content import OptionPairs
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.offers.listing import Listing
from shelfsync.offers.product_settings import get_product_settings, list_describing_feeds
from shelfsync.offers.view import FeedView
from shelfsync.resources.products import fields, templates
from shelfsync.resources.products.variant_options import format_option_label
from shelfsync.store import cursors, meta, product_groups
from shelfsync.store.cursors import Cursor
from shelfsync.store.invalidation import Event, emit_event

GROUP_INDEX_META_KEY = "groups_indexed"
GROUP_INDEX_CURSOR = "group_index"
SKU_BATCH_SIZE = 2000
# A control character, which no value of a placeholder contains.
_SUPPLIER_SEPARATOR = "\x1f"

ListingLoader = Callable[[Sequence[str]], list[Listing]]


class _IndexState(Struct, frozen=True):
    """The settings and the snapshot for which the group keys were stored. It is stored in `meta`."""

    group_by: str = ""
    # For the feeds that override `[products]`.
    group_by_by_feed: dict[str, str] = field(default_factory=dict)
    # For the loaded feeds.
    suppliers_by_feed: dict[str, str] = field(default_factory=dict)
    read_at: str = ""

    def get_group_by(self, feed_names: Sequence[str]) -> str:
        """Return the `group_by` of a listing whose describing feeds are `feed_names`."""
        overrides = (self.group_by_by_feed[name] for name in feed_names if name in self.group_by_by_feed)
        return next(overrides, self.group_by)


class VariantGrouper:
    """Applies `group_by` and `options` to listings, each with the product settings of its feed."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._conditions = ConditionNormalizer(config.products.conditions)
        self._feed_fields = frozenset(fields.list_feed_fields())

    def get_group_key(self, listing: Listing) -> str | None:
        """Return the key of the listing's group, or None if it is in no group."""
        group_by = get_product_settings(self._config, listing).group_by
        if not (group_by and listing.get_rows_by_feed("title")):
            return None
        try:
            values = {name: self._get_value(listing, name) for name in templates.list_placeholders(group_by)}
        except FeedConflictError:
            return None
        if "barcode" in values:
            values["barcode"] = _normalize_barcode(values["barcode"])
        feed_name = list_describing_feeds(self._config, listing)[0]
        prefix = "" if self._feed_fields.issuperset(values) else self._config.feeds[feed_name].sku_prefix
        group_key = _render_group_key(group_by, values, prefix)
        return group_key and self._add_supplier(group_key, group_by, feed_name)

    def get_option_pairs(self, listing: Listing) -> OptionPairs:
        """Return the listing's name and value for each entry of `options`."""
        get_value = partial(self._get_value, listing)
        return [
            [format_option_label(templates.render_template(template, get_value)) for template in option]
            for option in get_product_settings(self._config, listing).options.items()
        ]

    def update_group_index(
        self, db: Db, views: Mapping[str, FeedView], load_listings: ListingLoader, snapshot_read_at: str
    ) -> None:
        """Store the group key of each row that has changed since the last call."""
        config = self._config
        old_state = convert(meta.get_value(db, GROUP_INDEX_META_KEY) or {}, _IndexState)
        new_state = _IndexState(
            config.products.group_by,
            {name: settings.group_by for name, settings in config.products_by_feed.items()},
            {name: config.get_supplier_name(name) for name in views},
            snapshot_read_at,
        )
        key_settings = replace(new_state, read_at="")
        mapping_fingerprints = {name: view.mapping_fingerprint for name, view in views.items()}
        old_cursor = cursors.get_cursor(db, GROUP_INDEX_CURSOR) or Cursor()
        load_ids = {name: view.load_id for name, view in views.items()}
        new_cursor = Cursor(compute_fingerprint([key_settings, mapping_fingerprints]), load_ids)
        if old_state == new_state and old_cursor == new_cursor:
            return
        if replace(old_state, read_at="") != key_settings:
            self._update_variant_keys(db, old_state, new_state, load_listings)

        indexed_load_ids = old_cursor.positions if old_cursor.settings == new_cursor.settings else {}
        if config.has_variant_groups() or product_groups.has_products_with_options(db):
            changed_skus: set[str] = set()
            for name, view in views.items():
                changed_skus.update(view.iter_skus_changed_since(indexed_load_ids.get(name, 0)))
            invalidated_keys: set[str | None] = set()
            for skus in iter_batches(sorted(changed_skus), SKU_BATCH_SIZE):
                self._index_rows(db, skus, load_listings, invalidated_keys)

        has_new_variants = not indexed_load_ids or old_state.read_at != snapshot_read_at
        assignments = self._group_variants_by_barcode(db, load_listings) if has_new_variants else []
        with open_transaction(db):
            product_groups.assign_ungrouped_variants(db, assignments)
            meta.set_value(db, GROUP_INDEX_META_KEY, to_builtins(new_state))
            cursors.save_cursor(db, GROUP_INDEX_CURSOR, new_cursor)

    def _update_variant_keys(
        self, db: Db, old_state: _IndexState, new_state: _IndexState, load_listings: ListingLoader
    ) -> None:
        """Clear the key of each variant whose `group_by` has changed, and give the others their supplier.

        A sold-out variant has no row to compute a key from, but new SKUs must still find its product.
        """
        old_keys_by_sku = product_groups.get_variant_group_keys(db)
        replacements = []
        for skus in iter_batches(old_keys_by_sku, SKU_BATCH_SIZE):
            for listing in load_listings(skus):
                old_key = old_keys_by_sku[listing.sku]
                feed_names = list_describing_feeds(self._config, listing)
                group_by = new_state.get_group_by(feed_names)
                new_key: str | None = old_key
                if group_by != old_state.get_group_by(feed_names):
                    new_key = None
                elif old_key and feed_names:
                    new_key = self._add_supplier(
                        old_key.rpartition(_SUPPLIER_SEPARATOR)[2], group_by, feed_names[0]
                    )
                if new_key != old_key:
                    replacements.append((listing.sku, old_key, new_key))
        with open_transaction(db):
            product_groups.replace_variant_group_keys(db, replacements)
            if old_state.group_by != new_state.group_by or not self._config.has_variant_groups():
                product_groups.delete_row_group_keys(db)

    def _index_rows(
        self, db: Db, skus: list[str], load_listings: ListingLoader, invalidated_keys: set[str | None]
    ) -> None:
        """Store the group keys of `skus`, and invalidate the SKUs that depend on their old or new groups.

        `invalidated_keys` collects the groups of earlier batches, so that a large one is invalidated once.
        """
        group_keys_by_sku = {listing.sku: self.get_group_key(listing) for listing in load_listings(skus)}
        with open_transaction(db):
            group_keys = {
                *product_groups.get_group_keys_by_sku(db, skus).values(),
                *group_keys_by_sku.values(),
            }
            skipped_keys = list(filter(None, group_keys & invalidated_keys))
            invalidated_keys |= group_keys
            dependent_skus = product_groups.get_dependent_skus(db, skus, skipped_keys)
            product_groups.save_group_keys(db, group_keys_by_sku)
            dependent_skus |= product_groups.get_dependent_skus(db, skus, skipped_keys)
            emit_event(db, Event.GROUP_ROW_CHANGED, dependent_skus)

    def _group_variants_by_barcode(self, db: Db, load_listings: ListingLoader) -> list[tuple[str, str]]:
        """Return (SKU, group key) for each ungrouped variant with a valid barcode, even one without a row."""
        group_by_values = (settings.group_by for settings in self._config.list_product_settings())
        barcode_templates = {
            text for text in group_by_values if templates.list_placeholders(text) == ("barcode",)
        }
        barcodes_by_sku = dict(product_groups.list_ungrouped_barcodes(db) if barcode_templates else ())
        assignments = []
        for skus in iter_batches(barcodes_by_sku, SKU_BATCH_SIZE):
            for listing in load_listings(skus):
                group_by = get_product_settings(self._config, listing).group_by
                values = {"barcode": _normalize_barcode(barcodes_by_sku[listing.sku])}
                if group_by in barcode_templates and (group_key := _render_group_key(group_by, values)):
                    assignments.append((listing.sku, group_key))
        return assignments

    def _add_supplier(self, group_key: str, group_by: str, feed_name: str) -> str:
        """Return `group_key` qualified by the feed's supplier, unless `group_by` has the barcode.

        Two suppliers can use one style number for different goods, whereas a barcode is global.
        """
        barcode_names = {"barcode", *map(str, self._config.feeds[feed_name].list_columns("barcode"))}
        placeholders = map(normalize_header, templates.list_placeholders(group_by))
        if not set(map(normalize_header, barcode_names)).isdisjoint(placeholders):
            return group_key
        return f"{self._config.get_supplier_name(feed_name)}{_SUPPLIER_SEPARATOR}{group_key}"

    def _get_value(self, listing: Listing, name: str) -> str:
        """Return the value of the placeholder `name`. An unknown condition is returned unchanged."""
        text = listing.get_text(name) if name == "sku" or name in self._feed_fields else None
        if text is None:
            text = listing.get_column_text(name)
        text = sanitize_single_line(text or "")
        if name == "condition":
            return self._conditions.normalize_condition(text) or text
        return text


def _normalize_barcode(text: str) -> str:
    """Return the barcode's key, or "" for an invalid one such as "n/a", which unrelated rows share."""
    with suppress(ParseError):
        return get_barcode_key(parse_barcode(text))
    return ""


def _render_group_key(group_by: str, values: Mapping[str, str], prefix: str = "") -> str | None:
    """Render `group_by`. Return None if any value is blank, as unrelated rows could share the rest."""
    if not all(values.values()):
        return None
    return (prefix + templates.render_template(group_by, values.__getitem__)).casefold()
