"""Creates products. Each has a unique import id, so that a repeated creation makes no duplicate."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

from shelfsync.core.hashing import compute_fingerprint
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import encode_json_list
from shelfsync.engine import pending
from shelfsync.model.product_content import SkuContent
from shelfsync.model.products import Product, ProductValue
from shelfsync.offers.tax_collections import TaxCollectionResolver
from shelfsync.resources.products import content_diff, fields, pending_variants, variant_options
from shelfsync.resources.products.field_spec import FieldKind, FieldSpec
from shelfsync.resources.products.metafield_registry import MetafieldRegistry
from shelfsync.resources.products.mutation_inputs import (
    IMPORT_ID_METAFIELD,
    VariantCreationSpec,
    build_product_set_variables,
)
from shelfsync.resources.products.optional_fields import CHANNELS, HANDLE
from shelfsync.resources.products.pending_variants import PendingVariant, VariantNodeIndex
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import TOO_MANY_REQUESTS, JsonObject, get_error_code
from shelfsync.shopify.ids import parse_gid
from shelfsync.store import option_value_orders, product_contents, products
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PRODUCT

CREATE_PRODUCT_MUTATION = "ProductCreate"
# The inputs that a creation is retried without if Shopify rejects them, with a test for their fields.
_FIELD_TESTS_BY_OPTIONAL_INPUT: dict[str, Callable[[FieldSpec[Any]], bool]] = {
    "files": lambda spec: spec.kind is FieldKind.IMAGES,
    "metafields": lambda spec: spec.kind is FieldKind.METAFIELD,
    "category": lambda spec: spec is fields.TAXONOMY,
}
_HANDLE_INPUT = "handle"
_INPUTS_BY_ERROR_CODE = {"HANDLE_NOT_UNIQUE": _HANDLE_INPUT, "INVALID_PRODUCT_TAXONOMY_NODE_ID": "category"}
# A handle ends in a hash of the import id, which is unique and does not disclose the SKU.
_HANDLE_SUFFIX_LENGTH = 6


def build_import_id(pending_variant: PendingVariant) -> str:
    """Return the value of `IMPORT_ID_METAFIELD` for a product that is created for this variant."""
    group_key = pending_variant.creation.group_key
    return f"group {compute_fingerprint(group_key)}" if group_key else pending_variant.sku


def has_daily_limit_error(errors: list[JsonObject]) -> bool:
    """Return whether the daily variant limit is reached. Shopify documents HTTP 429; users report a code."""
    return any(get_error_code(error) in ("VARIANT_THROTTLE_EXCEEDED", TOO_MANY_REQUESTS) for error in errors)


class ProductCreator:
    """Builds `ProductCreate` mutations, and stores their results."""

    def __init__(
        self,
        run: RunContext,
        shop: ShopifyClient,
        get_collection_gid: Callable[[str], str],
        metafield_registry: MetafieldRegistry,
    ) -> None:
        self._run = run
        self._db = run.db
        self._shop = shop
        self._get_collection_gid = get_collection_gid
        self._metafield_registry = metafield_registry
        self._tax_resolver = TaxCollectionResolver(run.config)
        self._ranking = variant_options.OptionRanking(*run.config.list_product_settings())
        # By primary SKU, the inputs that Shopify has rejected in this run.
        self._rejected_inputs_by_sku: dict[str, set[str]] = {}
        # For each casefolded import id that this run has reserved, the id that it stands for.
        self._reserved_import_ids: dict[str, str] = {}

    @cached_property
    def product_ids_by_import_id(self) -> dict[str, str]:
        """By casefolded import id, because Shopify may compare the ids case-insensitively."""
        return {
            import_id.casefold(): product_id for import_id, product_id in products.list_import_ids(self._db)
        }

    def build_batches(self, variant_groups: list[list[PendingVariant]]) -> list[Batch[ProductValue]]:
        """Return a batch that creates one product for each list of variants. The first is the primary one."""
        new_contents: list[SkuContent] = []
        batches = [self._build_batch(variants, new_contents) for variants in variant_groups]
        with open_transaction(self._db):
            product_contents.save_contents(self._db, new_contents)
        return batches

    def register_avoidable_errors(self, sku: str, errors: list[JsonObject]) -> bool:
        """Return whether `errors` name an input that a retry would change or omit for the first time."""
        input_names = {name for error in errors for name in error.get("field") or ()}
        input_names &= _FIELD_TESTS_BY_OPTIONAL_INPUT.keys()
        error_codes = set(map(get_error_code, errors))
        input_names.update(name for code, name in _INPUTS_BY_ERROR_CODE.items() if code in error_codes)
        rejected_inputs = self._rejected_inputs_by_sku.setdefault(sku, set())
        has_new_input = not input_names <= rejected_inputs
        rejected_inputs |= input_names
        return has_new_input

    def fetch_created_product(self, batch: Batch[ProductValue]) -> JsonObject | None:
        """Return the payload that `batch` would have got, or None if its product does not exist.

        The product is looked up by import id, because search lags and the merchant can edit a handle.
        """
        node = self._shop.fetch_field("ProductImported", identifier=batch.variables["identifier"])
        return {"product": node} if node else None

    def save_created_product(
        self,
        batch: Batch[ProductValue],
        confirmed_writes: list[Write[ProductValue]],
        product_node: JsonObject,
    ) -> None:
        """Store the created product, and link its variants. The caller holds the transaction."""
        db, product_input, primary_write = self._db, batch.variables["input"], batch.writes[0]
        import_id = batch.variables["identifier"]["customId"]["value"]
        product = Product(
            id=parse_gid(product_node["id"]),
            primary_sku=primary_write.sku,
            has_only_default_variant=_has_only_default_option(product_input),
            created_at=batch.created_at,
            remote_created_at=batch.created_at,
            published=primary_write.new.published,
            applied_tags=encode_json_list(product_input.get("tags", ())),
            import_id=import_id,
            product_content_hash=primary_write.new.product,
        )
        products.save_products(db, [product])
        self.product_ids_by_import_id[import_id.casefold()] = product.id

        nodes = [edge["node"] for edge in product_node["variants"]["edges"]]
        node_index = None if len(nodes) == len(batch.writes) == 1 else VariantNodeIndex(nodes)
        for write, variant_input in zip(batch.writes, product_input["variants"], strict=True):
            # If the response was lost, the merchant may have deleted or renamed the variant since.
            node = node_index.find_node(variant_input) if node_index else nodes[0]
            if node is None or write not in confirmed_writes:
                continue
            pending_variants.save_created_variant(self._run, batch, write, product.id, variant_input, node)
            if write is not primary_write:
                pending.discard_changes(db, PRODUCT, [write.key])
                if self._rejected_inputs_by_sku.get(primary_write.sku):
                    # The next mark queues the fields that were omitted.
                    emit_event(db, Event.CONTENT_RESET, [write.sku])
        products.repair_primary_variants(db, [product.id])
        # Neither the daily limit nor a price hold applies to the publication that remains.
        pending.expedite_changes(db, PRODUCT, [primary_write.sku])

    def _build_batch(
        self, variants: list[PendingVariant], new_contents: list[SkuContent]
    ) -> Batch[ProductValue]:
        """Return the batch for one product, and append to `new_contents` what must be stored for it."""
        primary = variants[0]
        rejected_inputs = self._rejected_inputs_by_sku.get(primary.sku, set())
        contents = [primary.content, *(SkuContent(variant.content.variant) for variant in variants[1:])]
        if rejected_inputs:
            contents = [_omit_rejected_fields(content, rejected_inputs) for content in contents]
        if CHANNELS.get_value(contents[0]):
            # `productSet` cannot publish, so the field stays pending for an update.
            contents[0] = content_diff.replace_fields(contents[0], {CHANNELS.key: None})
        option_names, values_by_sku = variant_options.build_new_product_options(
            {variant.sku: variant.option_pairs for variant in variants}
        )

        specs, writes = [], []
        for variant, content in zip(variants, contents, strict=True):
            values_by_option = dict(zip(option_names, values_by_sku[variant.sku], strict=True))
            image_urls = fields.IMAGES.get_value(content) or []
            location_ids = variant.creation.location_ids
            specs.append(
                VariantCreationSpec(variant.build_input(), values_by_option, image_urls, location_ids)
            )
            content_hash = variant.change.value.product
            if content != variant.content:
                content_hash = compute_fingerprint(content)
                new_contents.append(content)
            if variant is primary:
                # A later write publishes the product.
                published = 0 if primary.change.value.published else None
                writes.append(Write(variant.sku, ProductValue(), ProductValue(content_hash, published)))
            else:
                writes.append(
                    pending_variants.build_creation_write(variant.sku, content_hash, values_by_option)
                )

        suffix_length = 0 if HANDLE.get_value(primary.content) else _HANDLE_SUFFIX_LENGTH
        if _HANDLE_INPUT in rejected_inputs:
            suffix_length += _HANDLE_SUFFIX_LENGTH
        variables = self._build_variables(primary, contents[0], option_names, specs, suffix_length)
        return Batch(CREATE_PRODUCT_MUTATION, variables, writes)

    def _build_variables(
        self,
        primary: PendingVariant,
        content: SkuContent,
        option_names: list[str],
        specs: list[VariantCreationSpec],
        handle_suffix_length: int,
    ) -> JsonObject:
        """Return the mutation's variables, after defining the metafields of `content` in the shop."""
        values = content.fields
        self._metafield_registry.ensure_definition(IMPORT_ID_METAFIELD, "id")
        self._metafield_registry.ensure_definitions(content, values)
        values_by_option = {
            name: self._sort_option_values(primary, name, (spec.values_by_option[name] for spec in specs))
            for name in option_names
        }
        tax_memberships = fields.TAX.get_value(content) or {}
        tax_collection_names = [name for name, is_member in tax_memberships.items() if is_member]
        collection_names = [
            *self._tax_resolver.list_default_collections(primary.creation.settings_feed),
            *tax_collection_names,
        ]
        import_id = self._reserve_import_id(build_import_id(primary))
        return build_product_set_variables(
            import_id,
            values,
            primary.creation,
            values_by_option,
            specs,
            [self._get_collection_gid(name) for name in collection_names],
            compute_fingerprint(import_id)[:handle_suffix_length],
        )

    def _sort_option_values(
        self, primary: PendingVariant, option_name: str, values: Iterable[str]
    ) -> list[str]:
        """Return the distinct `values` in order. Those without a known position come last."""
        feed_order = option_value_orders.get_value_order(self._db, primary.creation.group_key)
        get_sort_index = self._ranking.build_sort_key(primary.option_pairs, feed_order, option_name)
        indexes_by_value = {value: get_sort_index(value) for value in values}
        return sorted(
            indexes_by_value, key=lambda value: (indexes_by_value[value] is None, indexes_by_value[value])
        )

    def _reserve_import_id(self, base_id: str) -> str:
        """Return `base_id`, with a counter if a product has it, which `productSet` would overwrite."""
        import_id, counter = base_id, 1
        while (
            import_id.casefold() in self.product_ids_by_import_id
            or self._reserved_import_ids.setdefault(import_id.casefold(), base_id) != base_id
        ):
            counter += 1
            import_id = f"{base_id} #{counter}"
        return import_id


def _omit_rejected_fields(content: SkuContent, rejected_inputs: Collection[str]) -> SkuContent:
    for input_name, is_field_of_input in _FIELD_TESTS_BY_OPTIONAL_INPUT.items():
        if input_name in rejected_inputs:
            keys = [key for key in content.fields if is_field_of_input(fields.get_field_spec(key))]
            content = content_diff.replace_fields(content, dict.fromkeys(keys))
    return content


def _has_only_default_option(product_input: JsonObject) -> bool:
    options = [
        (option["name"], *(value["name"] for value in option["values"]))
        for option in product_input["productOptions"]
    ]
    return options == [variant_options.DEFAULT_OPTION]
