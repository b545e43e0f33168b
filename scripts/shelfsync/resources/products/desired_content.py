"""Builds the content that the feeds provide for a SKU, from its own row and those of its product."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.config.settings import Config
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.db.sql import Db
from shelfsync.model.product_content import (
    ContentSettings,
    FeedContent,
    FieldValue,
    FieldValues,
    OptionPairs,
    ProductContent,
    SkuContent,
)
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change
from shelfsync.model.products import Product, Variant
from shelfsync.offers.listing import Listing
from shelfsync.offers.product_settings import get_overriding_feed, get_product_settings
from shelfsync.offers.tax_collections import TaxCollectionResolver
from shelfsync.resources.products import fields, group_limits, templates
from shelfsync.resources.products.content_builder import (
    BLANK_TITLE_MESSAGE,
    BuiltRow,
    ContentBuilder,
    compute_rules_fingerprint,
)
from shelfsync.resources.products.group_move_detector import GroupMoveDetector
from shelfsync.resources.products.grouping import ListingLoader, VariantGrouper
from shelfsync.resources.products.image_lookup import build_image_lookup
from shelfsync.resources.products.shared_fields import SharedFields, resolve_shared_fields
from shelfsync.store import product_groups
from shelfsync.store.option_value_orders import ValueOrder

_NO_NAMES: frozenset[str] = frozenset()
# The fields that may name the condition of a product's only variant.
_CONDITION_DEPENDENT_KEYS = (fields.TITLE.key, fields.TAGS.key, fields.CONDITION.key)


class ContentRules:
    """The configured rules for building content. One instance serves a whole run."""

    def __init__(self, config: Config, db: Db) -> None:
        self._db = db
        self._has_image_files = any(feed.images for feed in config.feeds.values())
        self._builders_by_feed = {
            name: ContentBuilder(config.get_product_settings(name))
            for name in (None, *config.products_by_feed)
        }
        self.grouper = VariantGrouper(config)
        self.tax_resolver = TaxCollectionResolver(config)
        self._config = config
        self._settings_cache: dict[tuple[object, ...], ContentSettings] = {}
        variant_specs = (spec for key, spec in fields.FIELD_SPECS.items() if fields.is_variant_field(key))
        self._never_blanked_names = {"sku", "title", *(spec.feed_field for spec in variant_specs)}

    def build_row(self, listing: Listing, blanked_names: Collection[str]) -> BuiltRow:
        """Return the field values of `listing` under the settings that apply to it."""
        image_lookup = build_image_lookup(self._db, self._config, listing) if self._has_image_files else None
        builder = self._builders_by_feed[get_overriding_feed(self._config, listing)]
        return builder.build_row(listing, blanked_names, image_lookup=image_lookup)

    def get_settings(self, listing: Listing, *, is_grouped: bool) -> ContentSettings:
        """Return the settings to record in the listing's content. Only feeds that have had the SKU count."""
        batch, sku = listing.batch, listing.sku
        # A catalogue always counts, or a new record would look like a changed rule.
        feed_names = [
            name
            for name, view in batch.views.items()
            if view.config.enriches or sku in batch.get_rows_by_sku(name)
        ]
        settings_feed = get_overriding_feed(self._config, listing)
        cache_key = (is_grouped, settings_feed, *feed_names)
        if cache_key not in self._settings_cache:
            settings = self._config.get_product_settings(settings_feed)
            self._settings_cache[cache_key] = ContentSettings(
                compute_rules_fingerprint(self._config, settings, feed_names),
                compute_fingerprint(list(settings.options.items())) if is_grouped else "",
                settings.get_update_policies(),
            )
        return self._settings_cache[cache_key]

    def get_blanked_names(self, listing: Listing, row_count: int, *, is_grouped: bool) -> frozenset[str]:
        """Return the placeholders that vary by variant, and so are blank in a product of `row_count` rows."""
        options = get_product_settings(self._config, listing).options if is_grouped else {}
        names = {name for template in options.values() for name in templates.list_placeholders(template)}
        if row_count > 1:
            names.add("condition")
        return frozenset(names - self._never_blanked_names)


class RowContent(NamedTuple):
    """The field values and the identity of one row."""

    fields: FieldValues
    identity: ProductIdentity


class RowCache:
    """The listings of one batch and their built rows. It stays valid when the database changes."""

    def __init__(
        self, content_rules: ContentRules, listings: list[Listing], load_listings: ListingLoader
    ) -> None:
        self.listings_by_sku = {listing.sku: listing for listing in listings}
        # The messages about each row's invalid values.
        self.warnings_by_sku: dict[str, list[str]] = {}
        self._content_rules = content_rules
        self._load_listings = load_listings
        self._rows: dict[tuple[str, frozenset[str]], RowContent] = {}

    def load_listings(self, skus: set[str]) -> None:
        """Add the listings of those `skus` that are not cached yet."""
        for listing in self._load_listings(sorted(skus - self.listings_by_sku.keys())):
            self.listings_by_sku[listing.sku] = listing

    def get_row(self, sku: str, blanked_names: frozenset[str]) -> RowContent:
        """Return the content of the SKU's row, built with `blanked_names` as blank."""
        row = self._rows.get((sku, blanked_names))
        if row is None:
            listing = self.listings_by_sku[sku]
            values, warnings = self._content_rules.build_row(listing, blanked_names)
            barcode = values.get(fields.BARCODE.key)
            identity = ProductIdentity(str(barcode) if barcode else None, listing.get_text("title") or None)
            row = self._rows[sku, blanked_names] = RowContent(values, identity)
            self.warnings_by_sku[sku] = warnings
        return row


class _ProductRows(NamedTuple):
    """The SKUs whose rows provide a product's fields, and the placeholders that are blank in those rows."""

    skus: list[str]
    blanked_names: frozenset[str]


class DesiredContentResolver:
    """Builds the `FeedContent` of the SKUs of one batch, from the groups as they are stored now.

    `products_by_sku` has the product of each of `skus` that is linked.
    """

    def __init__(
        self,
        db: Db,
        content_rules: ContentRules,
        row_cache: RowCache,
        group_reader: group_limits.GroupMemberReader,
        skus: Collection[str],
        products_by_sku: Mapping[str, Product],
    ) -> None:
        self._rules = content_rules
        self._row_cache = row_cache
        self._listings_by_sku = row_cache.listings_by_sku

        product_ids = {product.id for product in products_by_sku.values()}
        self.variants_by_product_id = product_groups.get_variants_by_product_id(db, product_ids)
        related_skus = set(skus)
        # The SKUs whose rows may provide fields to a product with several rows.
        sibling_skus: set[str] = set()
        for variants in self.variants_by_product_id.values():
            if len(variants) > 1:
                sibling_skus.update(variant.sku for variant in variants)
        related_skus |= sibling_skus

        self.group_keys_by_sku = product_groups.get_group_keys_by_sku(db, related_skus)
        self._skus_by_group, self._unlinked_skus_by_group = group_reader.get_members(
            set(self.group_keys_by_sku.values())
        )
        self._excess_skus = group_reader.excess_skus
        for group_key, group_skus in self._skus_by_group.items():
            self.group_keys_by_sku.update(dict.fromkeys(group_skus, group_key))
            sibling_skus.update(group_skus)
        self._positions_by_sku = group_reader.row_order.get_positions_by_sku(sibling_skus)
        row_cache.load_listings(sibling_skus)
        self.move_detector = GroupMoveDetector(
            db, self.variants_by_product_id, self.group_keys_by_sku, self._listings_by_sku
        )

        # For each group with a new SKU, each option's values in feed order, including those of sold-out rows.
        self.value_orders_by_group: dict[str, ValueOrder] = {}
        # Caches, so that the work for a product or a group is done once and not for each of its variants.
        self._shared_fields_by_group: dict[str, SharedFields] = {}
        self._option_names_by_group: dict[str, list[str]] = {}
        self._option_pairs_by_sku: dict[str, OptionPairs] = {}
        self._rows_by_product_id: dict[str, _ProductRows] = {}

    def get_settings(self, listing: Listing) -> ContentSettings:
        """Return the settings to record in the listing's content."""
        return self._rules.get_settings(listing, is_grouped=listing.sku in self.group_keys_by_sku)

    def build_new_content(self, listing: Listing) -> FeedContent:
        """Return the content of a SKU that is not in the shop. Raise `ParseError` if it cannot be created."""
        sku = listing.sku
        if sku in self._excess_skus:
            raise ParseError(group_limits.TOO_MANY_ROWS_MESSAGE)
        tax_memberships = self._rules.tax_resolver.get_memberships(listing)
        group_key = self.group_keys_by_sku.get(sku)
        if group_key is None:
            row = self._get_row(sku)
            shared = SharedFields({}, {})
            values = {**row.fields, fields.TAX.key: tax_memberships}
        else:
            shared = self._get_shared_fields_of_group(group_key)
            group_limits.validate_shared_size(shared.fields, len(self._skus_by_group[group_key]))
            if shared.fields.get(fields.TAX.key, tax_memberships) != tax_memberships:
                raise ParseError("the row's tax rate is not that of the other rows of its group")
            row = self._get_variant_row(sku, self._get_group_rows(group_key).blanked_names)
            values = {**shared.fields, **row.fields}
        _require_title(values)
        return FeedContent(self.get_settings(listing), values, row.identity, shared.sources)

    def build_existing_content(
        self, listing: Listing, product: Product, last_applied: SkuContent
    ) -> FeedContent | None:
        """Return the content of a linked SKU, or None if no row provides any."""
        sku = listing.sku
        is_only_variant = (
            product.has_only_default_variant and len(self.variants_by_product_id[product.id]) == 1
        )
        if sku == product.primary_sku and not is_only_variant:
            return self._build_primary_content(listing, product, last_applied)
        if not listing.get_rows_by_feed("title"):
            return None
        if not is_only_variant:
            row = self._get_variant_row(sku, self._get_product_rows(product).blanked_names)
            return FeedContent(self.get_settings(listing), row.fields, row.identity)
        row = self._get_row(sku)
        _require_title(row.fields)
        tax_field = self._build_tax_field([sku])
        return FeedContent(self.get_settings(listing), {**row.fields, **tax_field}, row.identity, sources={})

    def _build_primary_content(
        self, listing: Listing, product: Product, last_applied: SkuContent
    ) -> FeedContent | None:
        """Return the content of the primary variant of a product that has options or several variants."""
        sku = listing.sku
        has_row = bool(listing.get_rows_by_feed("title"))
        product_rows = self._get_product_rows(product)
        fields_by_sku = self._build_valid_rows(product_rows)
        if not (fields_by_sku or has_row):
            return None

        last_product = last_applied.product or ProductContent()
        if "condition" in product_rows.blanked_names and fields.CONDITION.key in last_product.fields:
            # The product had a single variant until now, so these fields are resolved afresh.
            retained_fields = {
                key: value
                for key, value in last_product.fields.items()
                if key not in _CONDITION_DEPENDENT_KEYS
            }
            last_product = replace(last_product, fields=retained_fields)
        shared = resolve_shared_fields(fields_by_sku, last_product, sku)

        row = RowContent({}, last_applied.variant.identity)
        if has_row:
            row = self._get_variant_row(sku, product_rows.blanked_names)
        _require_title({**last_applied.fields, **shared.fields})
        variants = self.variants_by_product_id[product.id]
        tax_field = self._build_tax_field(
            [variant.sku for variant in variants if variant.sku in fields_by_sku],
        )
        values = {**shared.fields, **row.fields, **tax_field}
        return FeedContent(self.get_settings(listing), values, row.identity, shared.sources)

    def _get_shared_fields_of_group(self, group_key: str) -> SharedFields:
        """Return the fields of the product that would be created for a group."""
        if group_key not in self._shared_fields_by_group:
            fields_by_sku = self._build_valid_rows(self._get_group_rows(group_key))
            shared = resolve_shared_fields(fields_by_sku, ProductContent(), None)
            tax_field = self._build_tax_field(fields_by_sku)
            pairs_by_option = zip(*map(self._get_option_pairs, fields_by_sku), strict=False)
            self.value_orders_by_group[group_key] = [
                list(dict.fromkeys(value for _, value in pairs)) for pairs in pairs_by_option
            ]
            self._shared_fields_by_group[group_key] = shared._replace(fields={**shared.fields, **tax_field})
        return self._shared_fields_by_group[group_key]

    def _get_group_rows(self, group_key: str) -> _ProductRows:
        skus = self._skus_by_group[group_key]
        listing = self._listings_by_sku[min(skus)]
        return _ProductRows(skus, self._rules.get_blanked_names(listing, len(skus), is_grouped=True))

    def _get_product_rows(self, product: Product) -> _ProductRows:
        if product.id not in self._rows_by_product_id:
            variants = self.variants_by_product_id[product.id]
            skus = self._list_source_skus(variants)
            is_grouped = any(
                variant.group_key or variant.sku in self.group_keys_by_sku for variant in variants
            )
            listing = self._listings_by_sku[product.primary_sku]
            blanked_names = self._rules.get_blanked_names(listing, len(skus), is_grouped=is_grouped)
            self._rows_by_product_id[product.id] = _ProductRows(skus, blanked_names)
        return self._rows_by_product_id[product.id]

    def _list_source_skus(self, variants: list[Variant]) -> list[str]:
        """Return the SKUs of the `variants` that still belong to their product, and its groups' new SKUs."""
        skus = [variant.sku for variant in variants if len(variants) == 1 or self._is_still_member(variant)]
        group_keys = {self.group_keys_by_sku.get(sku) for sku in skus}
        # A variant that has never had a row does not make the merchant's product follow the group's rows.
        group_keys.update(
            variant.group_key
            for variant in variants
            if variant.content_hash and variant.sku not in self.group_keys_by_sku
        )
        for group_key in filter(None, group_keys):
            skus += self._unlinked_skus_by_group.get(group_key, ())
        return skus

    def _is_still_member(self, variant: Variant) -> bool:
        """Return whether the variant's row still has its product's group or, without one, its identity."""
        if variant.group_key:
            return variant.sku in self.group_keys_by_sku and not self.move_detector.has_left_product(variant)
        try:
            feed_identity = self._listings_by_sku[variant.sku].get_identity()
        except FeedConflictError:
            return False
        stored_identity = ProductIdentity(variant.barcode, variant.title)
        return not detect_identity_change(stored_identity, feed_identity, is_suspicious=False)

    def _build_valid_rows(self, product_rows: _ProductRows) -> dict[str, FieldValues]:
        """Return the field values by SKU in feed order, without rows that are missing or invalid."""
        fields_by_sku = {}
        for sku in sorted(product_rows.skus, key=lambda sku: self._positions_by_sku.get(sku, ())):
            with suppress(ParseError, FeedConflictError):
                if self._listings_by_sku[sku].get_rows_by_feed("title"):
                    fields_by_sku[sku] = self._get_row(sku, product_rows.blanked_names).fields
        return fields_by_sku

    def _get_row(self, sku: str, blanked_names: frozenset[str] = _NO_NAMES) -> RowContent:
        """Return the content of the SKU's row, with its options if it is in a group."""
        row = self._row_cache.get_row(sku, blanked_names)
        if sku not in self.group_keys_by_sku:
            return row
        return RowContent({**row.fields, fields.OPTIONS.key: self._get_option_pairs(sku)}, row.identity)

    def _get_variant_row(self, sku: str, blanked_names: frozenset[str]) -> RowContent:
        """Return the content of the SKU's row without product fields."""
        values, identity = self._get_row(sku, blanked_names)
        return RowContent({key: values[key] for key in values if fields.is_variant_field(key)}, identity)

    def _get_option_pairs(self, sku: str) -> OptionPairs:
        """Return the options of a grouped SKU. Some exports name the options only in a first row."""
        if sku not in self._option_pairs_by_sku:
            pairs = self._rules.grouper.get_option_pairs(self._listings_by_sku[sku])
            if any(value and not name for name, value in pairs):
                group_names = self._get_option_names(self.group_keys_by_sku[sku])
                pairs = [
                    [name or group_name, value]
                    for (name, value), group_name in zip(pairs, group_names, strict=False)
                ]
            self._option_pairs_by_sku[sku] = pairs
        return self._option_pairs_by_sku[sku]

    def _get_option_names(self, group_key: str) -> list[str]:
        """Return, for each option, a name that some row of the group has for it."""
        if group_key not in self._option_names_by_group:
            listings = (self._listings_by_sku[sku] for sku in self._skus_by_group[group_key])
            pairs_by_option = zip_longest(
                *map(self._rules.grouper.get_option_pairs, listings), fillvalue=["", ""]
            )
            self._option_names_by_group[group_key] = [
                max(name for name, _ in pairs) for pairs in pairs_by_option
            ]
        return self._option_names_by_group[group_key]

    def _build_tax_field(self, skus: Iterable[str]) -> dict[str, FieldValue]:
        """Return the tax field of the first of `skus` that has a tax rate, or no field if none has."""
        for sku in skus:
            try:
                listing = self._listings_by_sku[sku]
                return {fields.TAX.key: self._rules.tax_resolver.get_memberships(listing)}
            except ParseError as error:
                warnings = self._row_cache.warnings_by_sku.setdefault(sku, [])
                warnings.append(f"The product's tax collection is left as it is: {error}")
        return {}


def _require_title(values: FieldValues) -> None:
    if not values.get(fields.TITLE.key):
        raise ParseError(BLANK_TITLE_MESSAGE)
