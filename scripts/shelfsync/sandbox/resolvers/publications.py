"""Resolvers for sales channels and publishing."""

from shelfsync.sandbox.errors import Json, UserError
from shelfsync.sandbox.model import Collection, Node, Product, ProductVariant
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry

resolvers = ResolverRegistry()

Publishable = Product | ProductVariant | Collection

# The Online Store is not the first, so that a client must select it by its handle.
POINT_OF_SALE_ID = "gid://shopify/Publication/1"
ONLINE_STORE_ID = "gid://shopify/Publication/2"
CHANNELS_BY_PUBLICATION_ID = {
    POINT_OF_SALE_ID: {"handle": "pos", "name": "Point of Sale"},
    ONLINE_STORE_ID: {"handle": "online_store", "name": "Online Store"},
    "gid://shopify/Publication/3": {"handle": "shop-72", "name": "Shop"},
}


@resolvers.register("QueryRoot.publications", "read_publications")
def resolve_publications(_: None, context: FieldContext) -> list[Json]:
    return [
        {
            "id": gid,
            "channels": None if channel["handle"] in context.options.null_channels else [channel],
            "catalog": {
                "__typename": "AppCatalog",
                "title": f"Channel Catalog {position} for {channel['name']}",
                "apps": [
                    {
                        "id": f"gid://shopify/App/{100 + position}",
                        "handle": channel["handle"],
                        "title": channel["name"],
                    }
                ],
            },
        }
        for position, (gid, channel) in enumerate(CHANNELS_BY_PUBLICATION_ID.items(), 1)
    ]


@resolvers.register("Product.publishedOnPublication", "read_publications")
@resolvers.register("Collection.publishedOnPublication", "read_publications")
def resolve_is_published(target: Product | Collection, context: FieldContext) -> bool:
    gid = context.args["publicationId"]
    if gid == ONLINE_STORE_ID:
        return target.published_at is not None
    handle = CHANNELS_BY_PUBLICATION_ID.get(gid, {}).get("handle")
    return isinstance(target, Product) and handle in target.channels


@resolvers.register("ProductVariant.publishedOnPublication", "read_publications")
def resolve_variant_is_published(variant: ProductVariant, context: FieldContext) -> bool:
    return variant.is_published and resolve_is_published(variant.product, context)


@resolvers.register("Mutation.publishablePublish", "write_publications")
def publish_resource(_: None, context: FieldContext) -> Json:
    target = _update_other_channels(context, is_published=True)
    if isinstance(target, ProductVariant):
        target.is_published = True
    elif target and target.published_at is None:
        target.published_at = context.now
    return {}


@resolvers.register("Mutation.publishableUnpublish", "write_publications")
def unpublish_resource(_: None, context: FieldContext) -> Json:
    target = _update_other_channels(context, is_published=False)
    if isinstance(target, ProductVariant):
        other_variants = (variant for variant in target.product.variants if variant is not target)
        if context.options.rejects_unpublishing_last_variant and not any(
            variant.is_published for variant in other_variants
        ):
            raise UserError("A product must keep one published variant.", ["id"])
        target.is_published = False
    elif target:
        target.published_at = None
    return {}


def _update_other_channels(context: FieldContext, *, is_published: bool) -> Publishable | None:
    """Apply the mutation to a product's other channels. Return its resource if it names the Online Store."""
    target = context.shop.find_node(Node, context.args["id"])
    if not isinstance(target, Publishable):
        raise UserError("Resource does not exist", ["id"])
    publication_ids = [publication.get("publicationId") for publication in context.args["input"]]
    for index, gid in enumerate(publication_ids):
        if gid not in CHANNELS_BY_PUBLICATION_ID:
            raise UserError(
                "Publication does not exist or is not publishable", ["input", index, "publicationId"]
            )
    handles = {CHANNELS_BY_PUBLICATION_ID[gid]["handle"] for gid in publication_ids if gid != ONLINE_STORE_ID}
    if handles and isinstance(target, Product):
        target.channels = target.channels | handles if is_published else target.channels - handles
    return target if ONLINE_STORE_ID in publication_ids else None
