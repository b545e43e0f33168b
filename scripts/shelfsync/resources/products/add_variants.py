"""Adds variants to existing products, without changing their other variants or adding one twice."""

from msgspec.structs import replace

from shelfsync.config.products import MAX_OPTIONS
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.model.product_content import OptionPairs, SkuContent
from shelfsync.model.products import ProductValue
from shelfsync.resources.products import fields, mutation_inputs, pending_variants
from shelfsync.resources.products.image_check import fetch_media_by_product_id
from shelfsync.resources.products.option_mapping import OptionMapper, load_option_mapper
from shelfsync.resources.products.pending_variants import PendingVariant, VariantNodeIndex
from shelfsync.resources.products.remote_product import RemoteProduct, fetch_remote_product
from shelfsync.resources.products.variant_options import (
    NUMBER_OPTION_NAME,
    PLACEHOLDER_OPTION_VALUE,
    format_option_values,
    get_populated_options,
)
from shelfsync.resources.products.variant_search import ALREADY_EXISTS_MESSAGE
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid, parse_gid
from shelfsync.store import (
    product_contents,
    product_groups,
    product_images,
    products,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PRODUCT

ADD_OPTIONS_MUTATION = "OptionsCreate"
RELABEL_VARIANTS_MUTATION = "VariantsRelabel"
ADD_VARIANTS_MUTATION = "VariantsAdd"


class VariantAdder:
    """Builds the mutations that add options and variants, and stores their results."""

    def __init__(self, run: RunContext, shop: ShopifyClient) -> None:
        self._run = run
        self._db = run.db
        self._shop = shop

    def build_batches(
        self,
        variants_by_product_id: dict[str, list[PendingVariant]],
        remote_products_by_id: dict[str, RemoteProduct],
        max_variants: int,
    ) -> list[Batch[ProductValue]]:
        """Return the next mutation for each product. `max_variants` is the shop's limit for one product."""
        product_ids_with_images = [
            product_id
            for product_id, new_variants in variants_by_product_id.items()
            if any(variant.image_urls for variant in new_variants)
        ]
        media_by_product_id = fetch_media_by_product_id(self._shop, product_ids_with_images)

        batches = []
        for product_id, product in products.get_products_by_id(self._db, variants_by_product_id).items():
            remote_product = remote_products_by_id[product_id]
            new_variants = self._select_addable(
                variants_by_product_id[product_id], remote_product, max_variants
            )
            if not new_variants:
                continue
            mapper = load_option_mapper(self._run, product, remote_product)
            if batch := self._build_next_batch(mapper, new_variants, media_by_product_id.get(product_id, [])):
                batches.append(batch)
        return batches

    def fetch_added_variants(self, batch: Batch[ProductValue]) -> JsonObject | None:
        """Return the payload that `batch` would have got, or None if it must be planned again.

        Added options and relabelled variants are not looked for, because planning them again finds them.
        """
        if batch.mutation != ADD_VARIANTS_MUTATION:
            return None
        remote_product = fetch_remote_product(self._shop, parse_gid(batch.variables["productId"]))
        if remote_product is None:
            return None
        node_index = VariantNodeIndex(remote_product.variant_nodes)
        if not any(map(node_index.find_node, batch.variables["variants"])):
            return None
        return {"productVariants": remote_product.variant_nodes}

    def save_added_variants(
        self, batch: Batch[ProductValue], confirmed_writes: list[Write[ProductValue]], payload: JsonObject
    ) -> None:
        """Store the result of adding options or variants. The caller holds the transaction."""
        db, product_id = self._db, parse_gid(batch.variables["productId"])
        product = products.get_products_by_id(db, [product_id])[product_id]
        products.save_products(db, [replace(product, has_only_default_variant=False)])
        if batch.mutation == ADD_VARIANTS_MUTATION:
            node_index = VariantNodeIndex(payload["productVariants"])
            for write, variant_input in zip(batch.writes, batch.variables["variants"], strict=True):
                node = node_index.find_node(variant_input)
                if node and write in confirmed_writes:
                    pending_variants.save_created_variant(
                        self._run, batch, write, product_id, variant_input, node
                    )
                    pending.expedite_changes(db, PRODUCT, [write.sku])
                    pending.request_refresh(db, PRODUCT, [write.sku])
        pending.request_refresh(db, PRODUCT, [product.primary_sku])
        emit_event(db, Event.VARIANTS_ADDED, [product.primary_sku])

    def _select_addable(
        self, new_variants: list[PendingVariant], remote_product: RemoteProduct, max_variants: int
    ) -> list[PendingVariant]:
        """Return the variants for one mutation. Set aside those that exist, or that exceed `max_variants`."""
        # If variants are matched by barcode, the SKUs in the shop need not be unique.
        match_field = self._run.config.shop.match_by
        remote_keys = {(node[match_field] or "").strip() for node in remote_product.variant_nodes}
        capacity = max_variants - len(remote_product.option_values_by_variant_id)
        addable_variants: list[PendingVariant] = []
        messages_by_sku = {}
        for variant in new_variants:
            key = fields.BARCODE.get_value(variant.content) if match_field == "barcode" else variant.sku
            if key in remote_keys:
                messages_by_sku[variant.sku] = ALREADY_EXISTS_MESSAGE
            elif len(addable_variants) < capacity:
                addable_variants.append(variant)
            else:
                messages_by_sku[variant.sku] = (
                    f"the product would have more than Shopify's {max_variants:,} variants"
                )
        pending_variants.quarantine_pending_variants(self._run, messages_by_sku)
        return addable_variants[:MAX_LIST_LENGTH]

    def _build_next_batch(
        self, mapper: OptionMapper, new_variants: list[PendingVariant], media_nodes: list[JsonObject]
    ) -> Batch[ProductValue] | None:
        """Return a batch that adds missing options or, if there is none to add, the variants."""
        remote_product, reference_pairs = mapper.remote_product, new_variants[0].option_pairs
        used_names = (
            name for variant in new_variants for name in get_populated_options(variant.option_pairs)
        )
        option_names = list(dict.fromkeys(used_names))
        if remote_product.has_only_default_variant:
            option_indexes, missing_names = {}, option_names
            addable_names = (option_names or [NUMBER_OPTION_NAME])[:MAX_OPTIONS]
        else:
            option_indexes = mapper.get_option_indexes(option_names, reference_pairs)
            missing_names = [name for name in option_names if name not in option_indexes]
            implied_names = mapper.list_implied_names(
                missing_names, [variant.option_pairs for variant in new_variants]
            )
            missing_names = [name for name in missing_names if name not in implied_names]
            addable_names = missing_names[: MAX_OPTIONS - len(remote_product.options)]
        if addable_names:
            option_inputs = [
                {"name": name, "values": [{"name": _choose_initial_value(mapper, name, reference_pairs)}]}
                for name in addable_names
            ]
            variables = {"productId": format_gid("Product", mapper.product.id), "options": option_inputs}
            write = Write(new_variants[0].sku, ProductValue(), ProductValue())
            return Batch(ADD_OPTIONS_MUTATION, variables, [write])

        message = f"the product has {MAX_OPTIONS} other options, which is all that Shopify allows"
        messages_by_sku = {
            variant.sku: message
            for variant in new_variants
            if not get_populated_options(variant.option_pairs).keys().isdisjoint(missing_names)
        }
        pending_variants.quarantine_pending_variants(self._run, messages_by_sku)
        new_variants = [variant for variant in new_variants if variant.sku not in messages_by_sku]
        if not new_variants:
            return None
        new_values, displaced_values_by_id = mapper.assign_new_variant_values(
            [variant.option_pairs for variant in new_variants], option_indexes, self._get_sold_out_ids(mapper)
        )
        if displaced_values_by_id:
            return _build_relabel_batch(mapper, new_variants[0].sku, displaced_values_by_id)
        return self._build_variants_batch(mapper, new_variants, new_values, media_nodes)

    def _get_sold_out_ids(self, mapper: OptionMapper) -> set[str]:
        """Return the product's variants that a feed has taken off sale, or that are retired."""
        variant_ids = product_groups.get_sold_out_variant_ids(self._db, mapper.product.id)
        for node in mapper.remote_product.variant_nodes:
            if mutation_inputs.is_retired_sku(node["sku"] or "", parse_gid(node["id"])):
                variant_ids.add(parse_gid(node["id"]))
        return variant_ids

    def _build_variants_batch(
        self,
        mapper: OptionMapper,
        new_variants: list[PendingVariant],
        new_values: list[list[str]],
        media_nodes: list[JsonObject],
    ) -> Batch[ProductValue]:
        """Return the batch that adds `new_variants`, and store the contents that it will have applied."""
        remote_product = mapper.remote_product
        media_ids_by_url = product_images.get_media_ids_by_url(self._db, mapper.product.id, media_nodes)
        urls = dict.fromkeys(url for variant in new_variants for url in variant.image_urls)
        new_urls = [url for url in urls if url not in media_ids_by_url]
        title = fields.TITLE.get_value(new_variants[0].content) or ""
        media_inputs = mutation_inputs.build_media_inputs(title, new_urls, media_nodes)

        # Shopify appends new option values, so a later step sorts them.
        contents = [
            SkuContent(replace(variant.content.variant, is_unsorted=True)) for variant in new_variants
        ]
        with open_transaction(self._db):
            content_hashes = product_contents.save_contents(self._db, contents)

        variant_inputs, writes = [], []
        for variant, content_hash, values in zip(new_variants, content_hashes, new_values, strict=True):
            variant_input = variant.build_input()
            variant_input |= mutation_inputs.build_variant_image_input(
                variant.image_urls, media_ids_by_url, media_inputs
            )
            variant_input["optionValues"] = remote_product.build_option_value_inputs(values)
            variant_input["inventoryQuantities"] = [
                {"locationId": format_gid("Location", location_id), "availableQuantity": 0}
                for location_id in variant.creation.location_ids
            ]
            if variant.creation.status == "draft" and remote_product.status == "ACTIVE":
                variant_input["published"] = False
            variant_inputs.append(variant_input)
            values_by_option = remote_product.get_values_by_option_name(values)
            writes.append(
                pending_variants.build_creation_write(
                    variant.sku, content_hash, values_by_option, remote_product.title
                )
            )
        product_gid = format_gid("Product", mapper.product.id)
        variables = {"productId": product_gid, "variants": variant_inputs, "media": media_inputs}
        return Batch(ADD_VARIANTS_MUTATION, variables, writes)


def _build_relabel_batch(
    mapper: OptionMapper, new_sku: str, values_by_variant_id: dict[str, list[str]]
) -> Batch[ProductValue]:
    """Return the batch that gives existing variants new option values, as a step of adding `new_sku`."""
    remote_product = mapper.remote_product
    variant_inputs = [
        {
            "id": format_gid("ProductVariant", variant_id),
            "optionValues": remote_product.build_option_value_inputs(values),
        }
        for variant_id, values in values_by_variant_id.items()
    ]
    labels = map(
        format_option_values, map(remote_product.get_values_by_option_name, values_by_variant_id.values())
    )
    write = Write(new_sku, ProductValue(), ProductValue(texts={"sold-out variant": "; ".join(labels)}))
    variables = {"productId": format_gid("Product", mapper.product.id), "variants": variant_inputs}
    return Batch(RELABEL_VARIANTS_MUTATION, variables, [write])


def _choose_initial_value(mapper: OptionMapper, option_name: str, reference_pairs: OptionPairs) -> str:
    """Return the existing variants' value for a new option: the one that they all have, or a placeholder."""
    if option_name == NUMBER_OPTION_NAME:
        return "1"
    pairs_by_variant_id = mapper.get_option_pairs_by_variant_id(reference_pairs)
    values = {
        get_populated_options(pairs_by_variant_id.get(variant_id, [])).get(
            option_name, PLACEHOLDER_OPTION_VALUE
        )
        for variant_id in mapper.remote_product.option_values_by_variant_id
    }
    return values.pop() if len(values) == 1 else PLACEHOLDER_OPTION_VALUE
