"""Reads the shop's current values of the fields that updates are about to write."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, cast

from shelfsync.resources.products import fields
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.field_spec import FieldKind, FieldScope
from shelfsync.resources.products.image_check import fetch_media_by_product_id
from shelfsync.resources.products.option_mapping import load_option_mapper
from shelfsync.resources.products.optional_fields import CHANNELS
from shelfsync.resources.products.remote_product import fetch_remote_product
from shelfsync.resources.products.replaced_images import find_removable_media
from shelfsync.resources.products.shop_values import MediaOrigin, get_gallery, list_gallery_entries
from shelfsync.resources.products.update import ContentUpdate, VariantImageState
from shelfsync.shopify import lookups
from shelfsync.shopify.channels import ChannelDirectory
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import extend_nodes_query
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid
from shelfsync.store import product_images
from shelfsync.store.context import RunContext

# The query to which the selections of each scope's fields are added.
FIELD_QUERIES = {FieldScope.PRODUCT: "ProductTexts", FieldScope.VARIANT: "VariantDetails"}


def fetch_field_nodes(
    shop: ShopifyClient, scope: FieldScope, gids: list[str], optional_keys: Collection[str] = ()
) -> dict[str, JsonObject | None]:
    """Return the node of each product or variant with the fields of `scope`, or None if it is deleted."""
    selection = fields.build_selection(scope, optional_keys)
    return shop.fetch_nodes_by_id(FIELD_QUERIES[scope], gids, MAX_LIST_LENGTH, added_selection=selection)


def iter_field_documents() -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each query of `fetch_field_nodes`, for checking against a schema."""
    for scope, query_name in FIELD_QUERIES.items():
        yield (
            f"{query_name}, with fields",
            extend_nodes_query(query_name, fields.build_selection(scope, fields.FIELD_SPECS)),
        )


class RemoteContentReader:
    """Fills in `ContentUpdate.remote`. Caches the shop's name and collections for one run."""

    def __init__(self, run: RunContext, shop: ShopifyClient) -> None:
        self._run = run
        self._shop = shop

    @cached_property
    def _shop_name(self) -> str:
        return str(self._shop.fetch_data("ShopCheck")["shop"]["name"])

    @cached_property
    def _collection_nodes(self) -> list[JsonObject]:
        return list(self._shop.fetch_all_pages("Collections"))

    @cached_property
    def _channels(self) -> ChannelDirectory:
        return ChannelDirectory(self._shop)

    def get_collection_gid(self, collection_name: str) -> str:
        """Return the id of the collection that `collection_name` refers to."""
        nodes_by_name = lookups.resolve_collections(self._collection_nodes, [collection_name])
        return str(nodes_by_name[collection_name]["id"])

    def populate_remote_content(self, updates: Sequence[ContentUpdate]) -> None:
        """Read what the pending fields and commands of `updates` need, and nothing else."""
        by_scope: dict[FieldScope, list[ContentUpdate]] = defaultdict(list)
        by_kind: dict[FieldKind, list[ContentUpdate]] = defaultdict(list)
        for update in updates:
            specs = [fields.get_field_spec(key) for key in update.list_pending_keys()]
            scopes = {spec.scope for spec in specs if spec.selection}
            kinds = {spec.kind for spec in specs}
            commands = update.list_pending_commands()
            if Command.SET_ARCHIVED in commands:
                scopes.add(FieldScope.PRODUCT)
            if Command.RETIRE_VARIANT in commands:
                scopes.add(FieldScope.VARIANT)
            if Command.SORT_OPTION_VALUES in commands or Command.RESTORE_VARIANT_ORDER in commands:
                kinds.add(FieldKind.OPTIONS)
            if Command.REMOVE_REPLACED_IMAGES in commands:
                kinds.add(FieldKind.IMAGES)
            for scope in scopes:
                by_scope[scope].append(update)
            for kind in kinds:
                by_kind[kind].append(update)

        for scope in FieldScope:
            self._read_selected_fields(scope, by_scope[scope])
        self._read_metafields(by_kind[FieldKind.METAFIELD])
        self._read_images(by_kind[FieldKind.IMAGES])
        self._read_options(by_kind[FieldKind.OPTIONS])
        self._read_channels(by_kind[FieldKind.CHANNELS])
        self._read_tax_memberships(by_kind[FieldKind.TAX_COLLECTIONS])

    def _read_selected_fields(self, scope: FieldScope, updates: list[ContentUpdate]) -> None:
        """Read the pending fields of `scope` that have a `selection`, and the status or the SKU."""
        gids = [_get_gid(update, scope) for update in updates]
        keys = {key for update in updates for key in update.list_pending_keys()}
        nodes_by_gid = fetch_field_nodes(self._shop, scope, list(dict.fromkeys(gids)), keys)
        for update, gid in zip(updates, gids, strict=True):
            node = nodes_by_gid[gid]
            if not node:
                continue
            if scope is FieldScope.PRODUCT:
                update.remote.status = node["status"]
            else:
                update.remote.sku = node["sku"] or ""
            for spec in map(fields.get_field_spec, update.list_pending_keys()):
                if spec.scope is scope and spec.selection:
                    value = spec.read(node)
                    may_be_default = spec.defaults_to_shop_name and not spec.get_value(update.last_applied)
                    is_default = may_be_default and value == self._shop_name
                    update.remote.values[spec.key] = None if is_default else value
                    update.remote.base_inputs[spec.key] = spec.read_base_input(node)

    def _read_metafields(self, updates: list[ContentUpdate]) -> None:
        updates_by_namespace: dict[str, list[ContentUpdate]] = defaultdict(list)
        for update in updates:
            keys = fields.filter_keys(update.list_pending_keys(), FieldKind.METAFIELD)
            for namespace in {key.partition(".")[0] for key in keys}:
                updates_by_namespace[namespace].append(update)
        for namespace, namespace_updates in updates_by_namespace.items():
            prefix = f"{namespace}."
            for update, node in self._fetch_nodes(
                "ProductMetafields", namespace_updates, namespace=namespace
            ):
                values = update.remote.values
                values.update(
                    dict.fromkeys(key for key in update.list_pending_keys() if key.startswith(prefix))
                )
                for metafield in node["metafields"]["nodes"]:
                    values[prefix + metafield["key"]] = [metafield["type"], metafield["value"]]

    def _read_images(self, updates: list[ContentUpdate]) -> None:
        product_ids = list({update.product.id for update in updates})
        media_by_product_id = fetch_media_by_product_id(self._shop, product_ids)
        for update in updates:
            update.remote.has_read_media = True
            update.remote.media_nodes = media_by_product_id[update.product.id]
        cleanups = [update for update in updates if update.last_applied.variant.has_replaced_images]
        find_removable_media(self._run.db, self._shop, cleanups)
        self._read_detached_media(updates)
        for update, node in self._fetch_nodes("VariantPicture", updates, FieldScope.VARIANT):
            if node["product"]["variantsCount"]["count"] > 1:
                media_id = next((media["id"] for media in node["media"]["nodes"]), None)
                managed_ids = product_images.get_media_ids_by_url(
                    self._run.db, update.product.id, update.remote.usable_media_nodes
                )
                update.remote.variant_image = VariantImageState(media_id, managed_ids)

    def _read_detached_media(self, updates: list[ContentUpdate]) -> None:
        """Find the images to restore whose files still exist. Shopify would refuse a deleted file's id."""
        ids_by_sku = {
            update.sku: list_gallery_entries(get_gallery(update.shop_values), MediaOrigin.DETACHED)
            for update in updates
        }
        all_ids = list({media_id for media_ids in ids_by_sku.values() for media_id in media_ids})
        nodes_by_id = self._shop.fetch_nodes_by_id("MediaFiles", all_ids, MAX_LIST_LENGTH)
        for update in updates:
            update.remote.restorable_media_ids = list(filter(nodes_by_id.get, ids_by_sku[update.sku]))

    def _read_options(self, updates: list[ContentUpdate]) -> None:
        products_by_id = {update.product.id: update.product for update in updates}
        results = self._shop.run_in_parallel(partial(fetch_remote_product, self._shop), products_by_id)
        mappers_by_product_id = {
            product_id: load_option_mapper(self._run, products_by_id[product_id], remote_product)
            for product_id, remote_product in results
            if remote_product
        }
        for update in updates:
            mapper = mappers_by_product_id.get(update.product.id)
            if mapper and update.variant.variant_id in mapper.remote_product.option_values_by_variant_id:
                update.remote.option_mapper = mapper

    def _read_channels(self, updates: list[ContentUpdate]) -> None:
        """Read which of its last applied and desired channels each product is published in."""
        updates_by_channel: dict[tuple[str, str], list[ContentUpdate]] = defaultdict(list)
        published_names_by_sku: dict[str, list[str]] = {}
        for update in updates:
            # A channel that is no longer configured may have been uninstalled.
            names = [
                *(CHANNELS.get_value(update.last_applied) or ()),
                *cast(list[str], update.get_desired_value(CHANNELS.key) or []),
            ]
            ids_by_name = self._channels.get_publication_ids(names, is_required=False)
            ids_by_name |= self._channels.get_publication_ids(CHANNELS.get_value(update.desired) or ())
            update.remote.publication_ids_by_channel = ids_by_name
            update.remote.values[CHANNELS.key] = published_names_by_sku[update.sku] = []
            for channel in ids_by_name.items():
                updates_by_channel[channel].append(update)
        for (name, gid), channel_updates in sorted(updates_by_channel.items()):
            for update, node in self._fetch_nodes("ChannelStates", channel_updates, publicationId=gid):
                if node["publishedOnPublication"]:
                    published_names_by_sku[update.sku].append(name)

    def _read_tax_memberships(self, updates: list[ContentUpdate]) -> None:
        collection_names: set[str] = set()
        memberships_by_sku: dict[str, dict[str, bool]] = {}
        for update in updates:
            desired_memberships = cast(dict[str, bool], update.get_desired_value(fields.TAX.key) or {})
            collection_names.update(desired_memberships)
            update.remote.values[fields.TAX.key] = memberships_by_sku[update.sku] = {}
        for name in collection_names:
            collection_gid = self.get_collection_gid(name)
            for update, node in self._fetch_nodes("InCollection", updates, collectionId=collection_gid):
                memberships_by_sku[update.sku][name] = node["inCollection"]

    def _fetch_nodes(
        self,
        query_name: str,
        updates: list[ContentUpdate],
        scope: FieldScope = FieldScope.PRODUCT,
        **variables: Any,
    ) -> Iterator[tuple[ContentUpdate, JsonObject]]:
        """Yield each update with the node of its product or variant, unless that has been deleted."""
        gids = [_get_gid(update, scope) for update in updates]
        unique_gids = list(dict.fromkeys(gids))
        nodes_by_gid = self._shop.fetch_nodes_by_id(query_name, unique_gids, MAX_LIST_LENGTH, **variables)
        for update, gid in zip(updates, gids, strict=True):
            if node := nodes_by_gid[gid]:
                yield update, node


def _get_gid(update: ContentUpdate, scope: FieldScope) -> str:
    if scope is FieldScope.VARIANT:
        return format_gid("ProductVariant", update.variant.variant_id)
    return format_gid("Product", update.product.id)
