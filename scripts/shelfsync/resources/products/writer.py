"""Routes each pending product change to publication, update, creation or the addition of a variant."""

from collections import defaultdict
from functools import cached_property

from shelfsync.db.database import open_transaction
from shelfsync.engine.writer import Writer
from shelfsync.feeds.image_archive import ImageArchive
from shelfsync.model.changes import PendingChange, Priority
from shelfsync.model.product_content import OptionPairs
from shelfsync.model.products import ProductValue
from shelfsync.resources.products import pending_variants, update_steps
from shelfsync.resources.products.add_variants import (
    ADD_OPTIONS_MUTATION,
    ADD_VARIANTS_MUTATION,
    RELABEL_VARIANTS_MUTATION,
    VariantAdder,
)
from shelfsync.resources.products.creation import (
    CREATE_PRODUCT_MUTATION,
    ProductCreator,
    build_import_id,
    has_daily_limit_error,
)
from shelfsync.resources.products.image_upload import list_file_references, stage_image_files
from shelfsync.resources.products.metafield_registry import MetafieldRegistry
from shelfsync.resources.products.pending_variants import PendingVariant
from shelfsync.resources.products.remote_content import RemoteContentReader
from shelfsync.resources.products.updater import ProductUpdater
from shelfsync.resources.products.variant_options import OptionRanking
from shelfsync.resources.products.variant_router import VariantRouter
from shelfsync.resources.products.variant_search import VariantSearch
from shelfsync.resources.publication.rules import build_publication_mutation
from shelfsync.shopify import lookups
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject, format_errors
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid
from shelfsync.shopify.mutations import MutationResponse
from shelfsync.store import ignored_products, meta, product_contents, product_groups, products, variants
from shelfsync.store.context import RunContext
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PRODUCT
from shelfsync.store.row_orders import RowOrderReader

# After the daily variant limit was reached, a small round shows whether it has been lifted.
_PROBE_ROUND_SIZE = 5
_CREATING_MUTATIONS = (
    CREATE_PRODUCT_MUTATION,
    ADD_OPTIONS_MUTATION,
    RELABEL_VARIANTS_MUTATION,
    ADD_VARIANTS_MUTATION,
)
# Never resent as recorded, because the merchant may have edited since then what they overwrite.
_OVERWRITING_MUTATIONS = (
    update_steps.UPDATE_PRODUCT_MUTATION,
    update_steps.UPDATE_VARIANTS_MUTATION,
    update_steps.DELETE_METAFIELDS_MUTATION,
    update_steps.REPLACE_IMAGES_MUTATION,
    update_steps.ADD_VARIANT_IMAGES_MUTATION,
    *update_steps.CLEANUP_MUTATIONS,
)


class ProductWriter(Writer[ProductValue]):
    """Sends at most one mutation per product in each round."""

    resource_type = PRODUCT
    # Creation is slow, and Shopify times a request out after ten seconds.
    batches_per_request = 5
    supports_bulk = True
    direct_only_mutations = (update_steps.REPLACE_IMAGES_MUTATION,)
    non_idempotent_mutations = (
        *_CREATING_MUTATIONS,
        update_steps.ADD_VARIANT_IMAGES_MUTATION,
        update_steps.DELETE_MEDIA_MUTATION,
    )

    def __init__(self, run: RunContext, shop: ShopifyClient) -> None:
        super().__init__(run, shop)
        remote_reader, metafield_registry = RemoteContentReader(run, shop), MetafieldRegistry(shop)
        self._creator = ProductCreator(run, shop, remote_reader.get_collection_gid, metafield_registry)
        self._variant_adder = VariantAdder(run, shop)
        self._router = VariantRouter(run, shop, self._find_imported_product_id)
        self._updater = ProductUpdater(run, remote_reader, metafield_registry)
        self._variant_search = VariantSearch(shop, run.config.shop.match_by)
        self._row_order = RowOrderReader(run.db, run.config.get_feeds_with_titles())
        self._ranking = OptionRanking(*run.config.list_product_settings())
        # The products, and the groups without a product, that have a batch in this round.
        self._busy_product_ids: set[str] = set()
        self._busy_group_keys: set[str] = set()
        if meta.get_value(run.db, products.CREATION_PAUSED_KEY):
            self.round_size = _PROBE_ROUND_SIZE

    @cached_property
    def _online_store_gid(self) -> str:
        return lookups.fetch_online_store_publication_id(self.shop)

    @cached_property
    def _max_variants(self) -> int:
        return int(self.shop.fetch_field("ShopLimits")["resourceLimits"]["maxProductVariants"])

    def list_ready_changes(self, limit: int) -> list[PendingChange[ProductValue]]:
        """Start a round, and return its changes. The new SKUs of a group are always in the same round."""
        self._busy_product_ids.clear()
        self._busy_group_keys.clear()
        if self.run.config.has_variant_groups():
            return product_groups.list_ready_product_changes(self.db, limit, self.max_priority)
        return super().list_ready_changes(limit)

    def build_batches(self, changes: list[PendingChange[ProductValue]]) -> list[Batch[ProductValue]]:
        skus = [change.sku for change in changes]
        products_by_sku = products.get_products_by_sku(self.db, skus)
        variants_by_sku = variants.get_variants_by_sku(self.db, skus)
        publication_batches, updates, creations = [], [], []
        for change in changes:
            product = products_by_sku.get(change.sku)
            if product is None:
                creations.append(change)
            elif product.published == 0 and change.value.published:
                content_hash = variants_by_sku[change.sku].content_hash
                write = Write(change.sku, ProductValue(content_hash, 0), ProductValue(content_hash, 1))
                mutation = build_publication_mutation(
                    format_gid("Product", product.id), self._online_store_gid, should_publish=True
                )
                publication_batches.append(Batch(*mutation, [write]))
                self._busy_product_ids.add(product.id)
            else:
                updates.append(change)
        update_batches = self._updater.build_batches(
            [change for change in updates if products_by_sku[change.sku].id not in self._busy_product_ids]
        )
        self._busy_product_ids.update(products_by_sku[batch.writes[0].sku].id for batch in update_batches)
        return update_batches + publication_batches + self._build_creation_batches(creations)

    def recover_batches(self, batches: list[Batch[ProductValue]]) -> list[Batch[ProductValue]]:
        """Resolve batches with an unknown outcome by reading the shop. Return those that can be resent."""
        creating_batches = [batch for batch in batches if batch.mutation in _CREATING_MUTATIONS]
        for batch, payload in self.shop.run_in_parallel(self._fetch_lost_payload, creating_batches):
            self._resolve_batch(batch, payload)
        overwriting_batches = [batch for batch in batches if batch.mutation in _OVERWRITING_MUTATIONS]
        applied_flags = self._updater.check_batches_applied(overwriting_batches)
        for batch, is_applied in zip(overwriting_batches, applied_flags, strict=True):
            self._resolve_batch(batch, {} if is_applied else None)
        return [
            batch
            for batch in batches
            if batch.mutation not in (*_CREATING_MUTATIONS, *_OVERWRITING_MUTATIONS)
        ]

    def needs_direct_send(self, batch: Batch[ProductValue]) -> bool:
        # A staged upload expires, and a bulk operation may start much later.
        return bool(list_file_references(batch.variables))

    def send_batches(self, batches: list[Batch[ProductValue]]) -> list[MutationResponse]:
        """Upload the image files of `batches`, and send those whose uploads have succeeded."""
        archive = ImageArchive(self.run.home.state_directory)
        results = [stage_image_files(self.shop, archive, batch.variables) for batch in batches]
        inputs = [result for result in results if isinstance(result, dict)]
        responses = iter(self.send_variables(batches[0].mutation, inputs) if inputs else ())
        return [next(responses) if isinstance(result, dict) else result for result in results]

    def confirm_batch(self, batch: Batch[ProductValue], payload: JsonObject) -> None:
        writes = self.outbox.confirm_writes(batch.writes)
        if batch.mutation not in _CREATING_MUTATIONS:
            for write in writes:
                self._updater.save_confirmed_write(write, batch)
        elif writes:
            self.round_size = Writer.round_size
            if batch.mutation == CREATE_PRODUCT_MUTATION:
                self._creator.save_created_product(batch, writes, payload["product"])
            else:
                self._variant_adder.save_added_variants(batch, writes, payload)

    def should_defer(self, batch: Batch[ProductValue], errors: list[JsonObject]) -> bool:
        """Return whether a rejected creation stays queued: at the daily limit, or for a modified retry."""
        if batch.mutation in _CREATING_MUTATIONS and has_daily_limit_error(errors):
            self._pause_creation(format_errors(errors))
            return True
        if batch.mutation == CREATE_PRODUCT_MUTATION:
            return self._creator.register_avoidable_errors(batch.writes[0].sku, errors)
        return False

    def _pause_creation(self, error_message: str) -> None:
        """Send only high-priority changes, which exclude creations, for the rest of the run."""
        if self.max_priority != Priority.HIGH:
            self.max_priority = Priority.HIGH
            self.round_size = Writer.round_size
            meta.set_value(self.db, products.CREATION_PAUSED_KEY, error_message)
            self.run.log.warning(f"Creating products is paused until a later run: {error_message}")

    def _build_creation_batches(
        self, changes: list[PendingChange[ProductValue]]
    ) -> list[Batch[ProductValue]]:
        """Return the batches that create products, followed by those that add variants to products."""
        new_variants = self._load_pending_variants(changes)
        new_products = [[variant] for variant in new_variants if not variant.creation.group_key]
        routes = self._router.route_variants(self._group_pending_variants(new_variants))
        for group_key, group_variants in routes.creations_by_group.items():
            if group_key not in self._busy_group_keys:
                self._busy_group_keys.add(group_key)
                # Any further variants are added in a later round.
                new_products.append(group_variants[: min(MAX_LIST_LENGTH, self._max_variants)])
        additions_by_product_id = {
            product_id: additions
            for product_id, additions in routes.additions_by_product_id.items()
            if product_id not in self._busy_product_ids
        }
        self._busy_product_ids.update(additions_by_product_id)
        batches = self._creator.build_batches(new_products)
        if additions_by_product_id:
            batches += self._variant_adder.build_batches(
                additions_by_product_id, routes.remote_products_by_id, self._max_variants
            )
        return batches

    def _load_pending_variants(self, changes: list[PendingChange[ProductValue]]) -> list[PendingVariant]:
        """Return `changes` with their contents. Set aside the SKUs that a search finds in the shop."""
        messages_by_sku = self._variant_search.find_existing_keys([change.sku for change in changes])
        pending_variants.quarantine_pending_variants(self.run, messages_by_sku)
        changes = [change for change in changes if change.sku not in messages_by_sku]
        contents_by_hash = product_contents.get_contents_by_hash(
            self.db, [change.value.product for change in changes]
        )
        return [PendingVariant(change, contents_by_hash[change.value.product]) for change in changes]

    def _group_pending_variants(self, new_variants: list[PendingVariant]) -> dict[str, list[PendingVariant]]:
        """Return the variants of each group, in the order for a new product."""
        variants_by_sku = {variant.sku: variant for variant in new_variants if variant.creation.group_key}
        positions_by_sku = self._row_order.get_positions_by_sku(variants_by_sku)
        options_by_group_and_sku: dict[str, dict[str, OptionPairs]] = defaultdict(dict)
        for sku in sorted(variants_by_sku, key=lambda sku: positions_by_sku.get(sku, ())):
            variant = variants_by_sku[sku]
            options_by_group_and_sku[variant.creation.group_key or ""][sku] = variant.option_pairs
        return {
            group_key: [variants_by_sku[sku] for sku in self._ranking.sort_skus(options_by_sku)]
            for group_key, options_by_sku in options_by_group_and_sku.items()
        }

    def _find_imported_product_id(self, new_variant: PendingVariant) -> str | None:
        """Return the product created for the variant's group, if none of its variants has a group."""
        product_id = self._creator.product_ids_by_import_id.get(build_import_id(new_variant).casefold())
        if product_id is None:
            return None
        linked_variants = product_groups.get_variants_by_product_id(self.db, [product_id]).get(product_id)
        if not linked_variants or any(variant.group_key is not None for variant in linked_variants):
            return None
        return None if ignored_products.is_product_ignored(self.db, product_id) else product_id

    def _fetch_lost_payload(self, batch: Batch[ProductValue]) -> JsonObject | None:
        if batch.mutation == CREATE_PRODUCT_MUTATION:
            return self._creator.fetch_created_product(batch)
        return self._variant_adder.fetch_added_variants(batch)

    def _resolve_batch(self, batch: Batch[ProductValue], payload: JsonObject | None) -> None:
        """Confirm `batch` with `payload`. If that is None, release its changes to be planned again."""
        with open_transaction(self.db):
            self.outbox.delete_batch(batch)
            if payload is not None:
                self.confirm_batch(batch, payload)
            elif batch.mutation in _CREATING_MUTATIONS:
                self.outbox.requeue_writes(batch.writes)
            else:
                # The write may have succeeded and been edited since, so the history keeps what it replaced.
                self.outbox.record_unknown_outcome(batch.writes)
