"""Resolvers for `productUpdate`, `productDelete` and the tag mutations."""

from shelfsync.sandbox.errors import Json, UserError
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.media import append_media, validate_new_media
from shelfsync.sandbox.resolvers.metafields import parse_metafields
from shelfsync.sandbox.resolvers.product_input import (
    apply_product_input,
    get_collections,
    get_writable_product,
    validate_membership_changes,
    validate_product_input,
    validate_tags,
)
from shelfsync.sandbox.store import normalize_tags

resolvers = ResolverRegistry()


def _compute_update_cost(args: Json) -> float:
    metafields = (args.get("product") or {}).get("metafields") or ()
    return 0.4 * len(metafields) + 1.9 * len(args.get("media") or ())


@resolvers.register("Mutation.productUpdate", "write_products", _compute_update_cost)
def update_product(_: None, context: FieldContext) -> Json:
    """Update the fields in the input. Unlike `productSet`, keep other metafields, media and collections."""
    shop = context.shop
    product_input = context.args.get("product") or {}
    media_inputs = context.args.get("media") or []
    product = get_writable_product(context, product_input.get("id"), ["id"])
    try:
        validate_product_input(shop, product, product_input, [])
        metafields = parse_metafields(shop, product, product_input.get("metafields") or [], ["metafields"])
        collections_to_join = get_collections(
            shop, product_input.get("collectionsToJoin"), ["collectionsToJoin"]
        )
        collections_to_leave = get_collections(
            shop, product_input.get("collectionsToLeave"), ["collectionsToLeave"]
        )
        validate_membership_changes(shop, product, collections_to_join, [], ["collectionsToJoin"])
        validate_membership_changes(shop, product, [], collections_to_leave, ["collectionsToLeave"])
        validate_new_media(product, media_inputs)
    except UserError as error:
        # A failed update still returns the product.
        return {"product": product, "userErrors": [error]}
    apply_product_input(shop, product, product_input)
    shop.replace_metafields(product, [*product.metafields, *metafields])
    append_media(shop, product, media_inputs)
    for collection in collections_to_join:
        shop.add_collection_member(collection, product)
    for collection in collections_to_leave:
        shop.remove_from_collection(collection, product)
    return {"product": product}


@resolvers.register("Mutation.productDelete", "write_products")
def delete_product(_: None, context: FieldContext) -> Json:
    product = get_writable_product(context, context.args["input"]["id"], ["id"])
    context.shop.remove_product(product)
    return {"deletedProductId": product.id}


@resolvers.register("Mutation.tagsAdd", "write_products")
def add_tags(_: None, context: FieldContext) -> Json:
    product = get_writable_product(context, context.args["id"], ["id"])
    validate_tags(context.args["tags"], ["tags"])
    context.shop.set_tags(product, [*product.tags, *context.args["tags"]])
    return {"node": product}


@resolvers.register("Mutation.tagsRemove", "write_products")
def remove_tags(_: None, context: FieldContext) -> Json:
    product = get_writable_product(context, context.args["id"], ["id"])
    removed_tags = {tag.casefold() for tag in normalize_tags(context.args["tags"])}
    context.shop.set_tags(product, [tag for tag in product.tags if tag.casefold() not in removed_tags])
    return {"node": product}
