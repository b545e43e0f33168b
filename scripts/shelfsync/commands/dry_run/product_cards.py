"""Builds the cards of the HTML preview: each shows a product after the dry run, with its changes marked."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

import nh3
from markupsafe import Markup

from shelfsync.commands.dry_run.card_model import (
    FieldDiff,
    PreviewChange,
    ProductCard,
    VariantRow,
)
from shelfsync.commands.dry_run.outcomes import UnsentStatus
from shelfsync.commands.dry_run.remote_cards import (
    METAFIELD_KEYS,
    fetch_card_nodes_by_id,
    read_cover_url,
    read_metafield,
)
from shelfsync.commands.reports.change_formatting import (
    ChangeFormatter,
    FieldChange,
    format_amount,
    truncate_text,
    truncate_to_difference,
)
from shelfsync.commands.reports.item_search import load_listings
from shelfsync.commands.reports.sku_titles import get_titles_by_sku
from shelfsync.core.errors import FeedConflictError
from shelfsync.model.collections import CollectionsValue
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_content import SkuContent
from shelfsync.model.products import Product, Variant
from shelfsync.model.publication import StorefrontState
from shelfsync.resources.collections import configured_rules
from shelfsync.resources.collections.book import build_book, compute_work_key
from shelfsync.resources.collections.llm import answer_cache
from shelfsync.resources.products import fields
from shelfsync.resources.products.content_diff import replace_fields
from shelfsync.resources.products.content_format import format_field, is_variant_attribute
from shelfsync.resources.products.field_spec import FieldScope
from shelfsync.resources.products.optional_fields import OPTIONAL_SPECS
from shelfsync.resources.products.remote_product import (
    RemoteProduct,
    fetch_remote_product,
    parse_remote_product,
)
from shelfsync.resources.products.variant_options import (
    deduplicate_option_values,
    get_populated_options,
)
from shelfsync.resources.publication.rules import is_on_storefront
from shelfsync.shopify.dry_run_client import DryRunClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import is_dry_run_id
from shelfsync.store import (
    dry_run_state,
    inventory_levels,
    product_contents,
    product_groups,
    products,
    snapshot_variants,
    storefront,
    variants,
)
from shelfsync.store.context import ReadContext
from shelfsync.store.resource_types import COLLECTIONS, PAGE, PRICE, PRODUCT, STOCK, VISIBILITY


class ProductCardBuilder:
    """Builds cards from the state after a dry run, and marks `changes_by_sku` on them."""

    def __init__(self, context: ReadContext, changes_by_sku: Mapping[str, list[PreviewChange]]) -> None:
        self._context = context
        self._db = context.db
        self._changes_by_sku = changes_by_sku
        self._formatter = ChangeFormatter(context.db)

    def build_cards(self, changed_products: Sequence[tuple[object, list[str]]]) -> list[ProductCard]:
        """Return a card for each pair of a product key and that product's changed SKUs.

        A key that is a string is a product's id. Any other stands for a product that is not created.
        """
        product_ids = [key for key, _ in changed_products if isinstance(key, str)]
        products_by_id = products.get_products_by_id(self._db, product_ids)
        # Only the shop has the merchant's edits, and the option values that its variants were given.
        client = DryRunClient(self._context.home, self._context.config.shop)
        with closing(client.transport):
            field_nodes_by_id = fetch_card_nodes_by_id(client, products_by_id)
            remote_products_by_id = self._fetch_remote_products(client, products_by_id)
        variants_by_product_id = product_groups.get_variants_by_product_id(self._db, products_by_id)
        cards = []
        for key, changed_skus in changed_products:
            product = products_by_id.get(key) if isinstance(key, str) else None
            linked_variants = variants_by_product_id[product.id] if product else []
            variants_by_sku = {variant.sku: variant for variant in linked_variants}
            unlinked_skus = [sku for sku in changed_skus if sku not in variants_by_sku]
            variants_by_sku |= variants.get_variants_by_sku(self._db, unlinked_skus)
            primary_variant = variants_by_sku[product.primary_sku if product else changed_skus[0]]
            product_id = primary_variant.product_id or ""
            card_variants = list(variants_by_sku.values())
            card = self._build_card(primary_variant, card_variants, field_nodes_by_id.get(product_id))
            self._add_rows(card, card_variants, remote_products_by_id.get(product_id))
            if card.is_new:
                creation = self._get_content(primary_variant).variant.creation
                settings = self._context.config.get_product_settings(
                    creation.settings_feed if creation else None
                )
                card.genres = [*settings.collections, *card.genres]
            cards.append(card)
        return cards

    def _fetch_remote_products(
        self, client: DryRunClient, products_by_id: Mapping[str, Product]
    ) -> dict[str, RemoteProduct | None]:
        """Return each product's options and variants: as the dry run left them, or else from the shop."""
        remote_products_by_id: dict[str, RemoteProduct | None] = {}
        ids_to_fetch = []
        for product_id, product in products_by_id.items():
            if node := dry_run_state.get_simulated_product(self._db, product_id):
                remote_products_by_id[product_id] = parse_remote_product(node, node["variants"]["nodes"])
            elif not product.has_only_default_variant:
                ids_to_fetch.append(product_id)
        remote_products_by_id |= client.run_in_parallel(partial(fetch_remote_product, client), ids_to_fetch)
        return remote_products_by_id

    def _build_card(
        self, primary_variant: Variant, card_variants: list[Variant], field_node: JsonObject | None
    ) -> ProductCard:
        """Return a card with the product-level fields. `field_node` has their values in the shop."""
        sku, product_id = primary_variant.sku, primary_variant.product_id
        content = self._get_content(primary_variant)
        if field_node:
            remote_values = {spec.key: spec.read(field_node) for spec in (fields.TITLE, fields.DESCRIPTION)}
            written_keys = self._get_written_keys(card_variants)
            metafields = {key: read_metafield(field_node, key) for key in METAFIELD_KEYS - written_keys}
            content = replace_fields(content, remote_values | metafields)
        title = fields.TITLE.get_value(content) or get_titles_by_sku(self._context, [sku])[sku] or sku
        details = [format_field(content, spec.key) for spec in (fields.CONDITION, fields.LANGUAGE)]
        if _is_new(product_id):
            details += _describe_optional_fields(content, has_one_variant=len(card_variants) == 1)
        return ProductCard(
            is_new=_is_new(product_id),
            is_hidden=storefront.is_product_hidden(self._db, product_id or ""),
            title=FieldDiff(title),
            author=format_field(content, fields.AUTHOR.key),
            description_excerpt=truncate_text(_strip_html(format_field(content, fields.DESCRIPTION.key))),
            cover_url=self._find_cover_url([primary_variant, *card_variants], field_node),
            details=[text for text in details if text],
            genres=self._list_genres(primary_variant),
        )

    def _get_content(self, variant: Variant) -> SkuContent:
        """Return the variant's last applied content, or else the content of its pending creation."""
        desired_hashes = (
            change.new_value.product
            for change in self._changes_by_sku.get(variant.sku, ())
            if change.resource_type is PRODUCT and change.new_value
        )
        return product_contents.get_content(self._db, variant.content_hash or next(desired_hashes, None))

    def _get_written_keys(self, card_variants: list[Variant]) -> set[str]:
        """Return the keys of the fields that the dry run has updated for any of `card_variants`."""
        return {
            field_change.field
            for variant in card_variants
            for change in self._changes_by_sku.get(variant.sku, ())
            if change.resource_type is PRODUCT and change.status is None
            for field_change in self._formatter.list_field_changes(
                PRODUCT, change.old_value, change.new_value
            )
        }

    def _find_cover_url(self, card_variants: list[Variant], field_node: JsonObject | None) -> str:
        """Return the shop's first image, unless the dry run adds the first or replaces an imported one."""
        remote_url = read_cover_url(field_node) if field_node else ""
        for variant in card_variants:
            is_written = fields.IMAGES.key in self._get_written_keys([variant])
            if remote_url:
                is_written &= bool(field_node and field_node["importedAs"]) and len(set(card_variants)) == 1
            else:
                is_written |= _is_new(variant.variant_id)
            if is_written and (urls := fields.IMAGES.get_value(self._get_content(variant))):
                return urls[0] if urls[0].startswith("http") else ""
        return remote_url

    def _list_genres(self, primary_variant: Variant) -> list[str]:
        collections = self._formatter.get_last_known_value(COLLECTIONS, primary_variant.sku)
        if isinstance(collections, CollectionsValue):
            return self._formatter.list_collection_titles(collections)
        return self._predict_genres(primary_variant.sku) if primary_variant.product_id is None else []

    def _predict_genres(self, sku: str) -> list[str]:
        """Return the genres of an uncreated product, as far as rules and cached answers determine them."""
        settings = self._context.config.collections
        if settings is None:
            return []
        try:
            (listing,) = load_listings(self._context, [sku])
            book = build_book(listing)
        except FeedConflictError:
            return []
        work_key = compute_work_key(book)
        cached_assignment = answer_cache.get_cached_assignments(self._db, settings, [work_key]).get(work_key)
        assignment = configured_rules.apply_configured_rules(settings, sku, book) or cached_assignment
        return list(assignment.collections) if assignment else ["not chosen yet"]

    def _add_rows(
        self, card: ProductCard, card_variants: list[Variant], remote_product: RemoteProduct | None
    ) -> None:
        """Add a row to `card` for each variant, and mark that variant's changes."""
        used_combinations = remote_product.get_used_combinations() if remote_product else set()
        for variant in sorted(card_variants, key=partial(_get_sort_key, remote_product)):
            row = self._build_row(variant, remote_product)
            if variant.variant_id is None and row.options:
                values = deduplicate_option_values(list(row.options.values()), used_combinations)
                row.options = dict(zip(row.options, values, strict=True))
            for change in self._changes_by_sku.get(variant.sku, ()):
                self._record_change(card, row, change)
            card.rows.append(row)
        if remote_product:
            card.rows += self._build_unmanaged_rows(remote_product, card_variants)

    def _build_row(self, variant: Variant, remote_product: RemoteProduct | None) -> VariantRow:
        """Return the preview's row for `variant`, with its options, prices and stock before the changes."""
        state = StorefrontState(
            is_variant_draft=variant.is_draft, is_variant_hidden=variant.is_published == 0
        )
        row = VariantRow(
            is_new=_is_new(variant.variant_id),
            is_hidden=not is_on_storefront(state),
            sku=variant.sku,
        )
        if variant.variant_id is None:
            content = self._get_content(variant)
            price = content.variant.creation.price if content.variant.creation else PriceValue()
            row.options = get_populated_options(fields.OPTIONS.get_value(content) or [])
        else:
            price = PriceValue(variant.remote_price, variant.compare_at)
            row.stock = self._get_stock_by_location(variant.sku)
            if remote_product:
                row.options = _get_option_values(remote_product, variant.variant_id)
        row.price.current = format_amount(price.price)
        row.compare_at.current = format_amount(price.compare_at)
        return row

    def _get_stock_by_location(self, sku: str) -> dict[str, FieldDiff]:
        quantities_by_suffix = {
            self._formatter.format_location_suffix(level.location_id): level.available
            for level in inventory_levels.get_levels_by_sku(self._db, [sku])[sku]
        }
        return {
            suffix: FieldDiff(_format_quantity(quantity))
            for suffix, quantity in sorted(quantities_by_suffix.items())
        }

    def _build_unmanaged_rows(
        self, remote_product: RemoteProduct, card_variants: list[Variant]
    ) -> list[VariantRow]:
        """Return rows for the product's variants that are in the snapshot but in no feed."""
        managed_ids = {variant.variant_id for variant in card_variants}
        unmanaged_ids = remote_product.option_values_by_variant_id.keys() - managed_ids
        return [
            VariantRow(
                sku=variant.sku or "",
                options=_get_option_values(remote_product, variant.variant_id),
                price=FieldDiff(format_amount(variant.price)),
            )
            for variant in snapshot_variants.get_snapshot_variants_by_id(self._db, unmanaged_ids).values()
        ]

    def _record_change(self, card: ProductCard, row: VariantRow, change: PreviewChange) -> None:
        """Mark `change` on `card`, or on the `row` of its variant."""
        if change.status:
            reason = (change.resource_type.name, change.status, change.message)
            card.unsent_skus_by_reason.setdefault(reason, set()).add(change.sku)
        if change.new_value is None or change.status == UnsentStatus.QUARANTINED:
            return
        # A new row shows its initial content, price and visibility without marking them.
        if row.is_new and change.resource_type in (PRODUCT, PRICE, VISIBILITY):
            return
        if change.resource_type is COLLECTIONS:
            if card.old_genres is None:
                card.old_genres = self._formatter.list_collection_titles(change.old_value)
            card.genres = self._formatter.list_collection_titles(change.new_value)
        elif change.resource_type is STOCK:
            location_suffix = self._formatter.format_location_suffix(change.location_id)
            row.stock.setdefault(location_suffix, FieldDiff()).record_change(
                _format_quantity(change.old_value.stock),
                _format_quantity(change.new_value.stock),
                is_unsent=change.status is not None,
            )
        else:
            self._record_field_changes(card, row, change)

    def _record_field_changes(self, card: ProductCard, row: VariantRow, change: PreviewChange) -> None:
        resource_type, is_unsent = change.resource_type, change.status is not None
        diffs_by_field = {"title": card.title, "price": row.price, "compare-at": row.compare_at}
        field_changes = self._formatter.list_field_changes(resource_type, change.old_value, change.new_value)
        for name, old_text, new_text in field_changes:
            if name in diffs_by_field:
                diffs_by_field[name].record_change(old_text, new_text, is_unsent=is_unsent)
                continue
            if name == "description":
                old_text, new_text = _strip_html(old_text), _strip_html(new_text)
                if not is_unsent:
                    card.description_excerpt = truncate_text(new_text)
            is_product_level = resource_type is PAGE or (
                resource_type is PRODUCT and not is_variant_attribute(name)
            )
            element = card if is_product_level else row
            element.other_changes.append(FieldChange(name, *truncate_to_difference(old_text, new_text)))


def _describe_optional_fields(content: SkuContent, *, has_one_variant: bool) -> list[str]:
    """Return the page fields as "KEY: VALUE". Those of a variant are omitted if the product has several."""
    specs = (spec for spec in OPTIONAL_SPECS if has_one_variant or spec.scope is FieldScope.PRODUCT)
    return [
        f"{spec.key}: {truncate_text(text)}" for spec in specs if (text := format_field(content, spec.key))
    ]


def _is_new(shopify_id: str | None) -> bool:
    """Return whether a product or variant with `shopify_id` does not exist in the real shop."""
    return shopify_id is None or is_dry_run_id(shopify_id)


def _get_option_values(remote_product: RemoteProduct, variant_id: str) -> dict[str, str]:
    """Return a variant's option values by option name."""
    values = remote_product.option_values_by_variant_id.get(variant_id, ())
    pairs = zip(remote_product.options, values, strict=False)
    return get_populated_options([[option.name, value] for option, value in pairs])


def _get_sort_key(remote_product: RemoteProduct | None, variant: Variant) -> tuple[bool, list[int]]:
    """Return a key that sorts variants by the order of their option values, and uncreated ones last."""
    if remote_product is None:
        return True, []
    values = remote_product.option_values_by_variant_id.get(variant.variant_id or "")
    if not values:
        return True, []
    pairs = zip(remote_product.options, values, strict=True)
    return False, [list(option.value_ids_by_name).index(value) for option, value in pairs]


def _format_quantity(available: int | None) -> str:
    return str(max(available or 0, 0))


def _strip_html(html: str) -> str:
    """Return the text of `html` on one line, with a space in place of each tag."""
    escaped_text = nh3.clean(html.replace("<", " <"), tags=set())
    return " ".join(Markup(escaped_text).unescape().split())
