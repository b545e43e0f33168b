"""Resolvers for collections, and for their sources of manual selections and conditions."""

from collections.abc import Iterator
from dataclasses import replace

from shelfsync.sandbox.errors import Json, UserError
from shelfsync.sandbox.model import (
    OWN_APP,
    Collection,
    CollectionConditionsSource,
    Job,
    Product,
    TagCondition,
)
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.product_input import EMPTY_SOURCE_MESSAGE
from shelfsync.sandbox.store import normalize_handle

resolvers = ResolverRegistry()

MAX_REPORTED_COUNT = 10_000


@resolvers.register("QueryRoot.collections", "read_products")
def resolve_collections(_: None, context: FieldContext) -> list[Collection]:
    return context.shop.collections


@resolvers.register("QueryRoot.collection", "read_products")
def resolve_collection(_: None, context: FieldContext) -> Collection | None:
    return context.shop.find_node(Collection, context.args["id"])


@resolvers.register("QueryRoot.collectionByIdentifier", "read_products")
def resolve_collection_by_identifier(_: None, context: FieldContext) -> Collection | None:
    identifier = context.args["identifier"]
    for collection in context.shop.collections:
        if collection.id == identifier.get("id") or collection.handle == identifier.get("handle"):
            return collection
    return None


@resolvers.register("Collection.products")
def resolve_collection_products(collection: Collection, context: FieldContext) -> Iterator[Product]:
    return filter(collection.has_product, context.shop.products)


@resolvers.register("Collection.productsCount")
def resolve_products_count(collection: Collection, context: FieldContext) -> Json:
    product_count = sum(1 for _ in resolve_collection_products(collection, context))
    return {"count": min(product_count, MAX_REPORTED_COUNT)}


@resolvers.register("Collection.hasProduct")
def resolve_has_product(collection: Collection, context: FieldContext) -> bool:
    product = context.shop.find_node(Product, context.args["id"])
    return product is not None and collection.has_product(product)


@resolvers.register("CollectionConditionsSource.inclusion")
def resolve_inclusion(source: CollectionConditionsSource, _: FieldContext) -> Json:
    conditions = [
        {
            "__typename": "CollectionSourceInclusionConditionProductTag",
            "id": condition.id,
            "values": condition.values,
            "relation": condition.relation,
            "matchType": condition.match_type,
        }
        for condition in source.conditions
    ]
    return {"matchType": source.match_type, "conditions": conditions, "selectedProducts": source.selections}


@resolvers.register("CollectionSourceInclusion.selections")
def resolve_selections(inclusion: Json, _: FieldContext) -> Iterator[Json]:
    products = sorted(inclusion["selectedProducts"], key=lambda product: product.creation_index)
    return ({"product": product} for product in products)


@resolvers.register("Product.collections")
def resolve_product_collections(product: Product, context: FieldContext) -> list[Collection]:
    return [collection for collection in context.shop.collections if collection.has_product(product)]


@resolvers.register("Product.inCollection")
def resolve_in_collection(product: Product, context: FieldContext) -> bool:
    collection = context.shop.find_node(Collection, context.args["id"])
    return collection is not None and collection.has_product(product)


@resolvers.register("QueryRoot.job")
def resolve_job(_: None, context: FieldContext) -> Job | None:
    return context.shop.find_node(Job, context.args["id"])


@resolvers.register("Job.done")
def resolve_job_done(job: Job, context: FieldContext) -> bool:
    return context.now > job.started_at


@resolvers.register("Mutation.collectionUpdate", "write_products")
def update_collection(_: None, context: FieldContext) -> Json:
    """Update, create and delete a collection's sources, in that order and atomically."""
    shop, collection_input = context.shop, context.args.get("collection") or {}
    collection = shop.find_node(Collection, collection_input.get("id"))
    if collection is None:
        raise UserError("Collection does not exist", ["collection", "id"])
    sources_by_id = {source.id: source for source in collection.sources}
    for update in collection_input.get("sourcesToUpdate") or ():
        source_input = update["condition"]
        source = sources_by_id.get(source_input["id"])
        if not isinstance(source, CollectionConditionsSource):
            raise UserError("Source does not exist", ["collection", "sourcesToUpdate"])
        if not source.is_editable:
            raise UserError(
                "Only the app that owns a shareable source can edit it", ["collection", "sourcesToUpdate"]
            )
        sources_by_id[source.id] = _build_updated_source(context, source, source_input.get("inclusion") or {})
    for new_source in _build_sources(context, collection_input.get("sourcesToCreate") or []):
        sources_by_id[new_source.id] = new_source
    for gid in collection_input.get("sourcesToDelete") or ():
        if sources_by_id.pop(gid, None) is None:
            raise UserError("Source does not exist", ["collection", "sourcesToDelete"])
        if not sources_by_id:
            raise UserError("A collection must have at least one source", ["collection", "sourcesToDelete"])
    _validate_source_count(context, len(sources_by_id))
    collection.sources = list(sources_by_id.values())
    if not context.options.returns_collection_job:
        return {"collection": collection}
    job = shop.register_node(Job(shop.allocate_id(), context.now))
    return {"collection": collection, "job": job}


@resolvers.register("Mutation.collectionCreate", "write_products")
def create_collection(_: None, context: FieldContext) -> Json:
    """Create an unpublished collection. An explicit handle that is taken is an error."""
    shop, collection_input = context.shop, context.args.get("collection") or {}
    if not (collection_input.get("title") or "").strip():
        raise UserError("Title can't be blank", ["collection", "title"])
    handle = normalize_handle(collection_input.get("handle") or collection_input["title"])
    while any(other.handle == handle for other in shop.collections):
        if collection_input.get("handle"):
            raise UserError("Handle has already been taken", ["collection", "handle"])
        handle += "-1"
    sources = _build_sources(context, collection_input.get("sources") or [])
    _validate_source_count(context, len(sources))
    collection = shop.register_node(
        Collection(shop.allocate_id(), collection_input["title"], handle, sources=[*sources])
    )
    shop.collections.append(collection)
    return {"collection": collection}


@resolvers.register("Mutation.collectionDelete", "write_products")
def delete_collection(_: None, context: FieldContext) -> Json:
    collection = context.shop.find_node(Collection, context.args["input"]["id"])
    if collection is None:
        raise UserError("Collection does not exist", ["id"])
    context.shop.collections.remove(collection)
    context.shop.unregister_node(collection)
    return {"deletedCollectionId": collection.id}


def _build_sources(context: FieldContext, creations: list[Json]) -> list[CollectionConditionsSource]:
    sources = []
    for creation in creations:
        source_input = creation["source"]
        empty_source = CollectionConditionsSource(
            context.shop.allocate_id(), source_input["title"], app=OWN_APP
        )
        sources.append(_build_updated_source(context, empty_source, source_input.get("inclusion") or {}))
    return sources


def _validate_source_count(context: FieldContext, source_count: int) -> None:
    if context.options.max_sources is not None and source_count > context.options.max_sources:
        raise UserError("The collection has too many sources", ["collection"])


def _build_updated_source(
    context: FieldContext, source: CollectionConditionsSource, inclusion: Json
) -> CollectionConditionsSource:
    """Return a copy of `source` with the input `inclusion` applied.

    The original is unchanged, so that a mutation that fails later has written nothing.
    """
    added = _get_selected_products(
        context, inclusion.get("selections") or inclusion.get("selectionsToAdd") or []
    )
    removed = _get_selected_products(context, inclusion.get("selectionsToRemove") or [])
    if context.options.rejects_duplicate_membership and added & source.selections:
        raise UserError("A product is already selected in this source", ["collection"])
    if context.options.rejects_removing_non_member and removed - source.selections:
        raise UserError("A product is not selected in this source", ["collection"])
    deleted_ids = inclusion.get("conditionsToDelete") or ()
    conditions = [condition for condition in source.conditions if condition.id not in deleted_ids]
    for condition_input in inclusion.get("conditions") or inclusion.get("conditionsToCreate") or ():
        rule = condition_input["productTag"]
        conditions.append(
            TagCondition(rule["values"], rule["relation"], rule["matchType"], context.shop.allocate_id())
        )
    updated_source = replace(
        source,
        selections=(source.selections | added) - removed,
        conditions=conditions,
        match_type=inclusion.get("matchType") or source.match_type,
    )
    if not updated_source.selections and not updated_source.conditions:
        raise UserError(EMPTY_SOURCE_MESSAGE, ["collection"])
    limit = context.options.max_selections_per_source
    if limit is not None and len(updated_source.selections) > limit:
        raise UserError("The source has too many selections", ["collection"])
    return updated_source


def _get_selected_products(context: FieldContext, selections: list[Json]) -> set[Product]:
    products = [context.shop.find_node(Product, selection["productId"]) for selection in selections]
    if None in products and context.options.rejects_deleted_member:
        raise UserError("One or more products do not exist", ["collection"])
    return set(filter(None, products))
