"""Resolvers that read and search products and variants."""

import re
from collections.abc import Iterable

from shelfsync.sandbox.errors import ApiError, Json, UserError
from shelfsync.sandbox.model import Product, ProductVariant
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.metafields import find_by_custom_id
from shelfsync.sandbox.store import Store, normalize_handle

resolvers = ResolverRegistry()

TAG_SEARCH_PATTERN = re.compile(r"""tag:(?:"(.+)"|'(.+)'|(\S+))""")
VARIANT_TERM_PATTERN = re.compile(r'(?:^| OR )(sku|barcode):"((?:[^"\\]|\\.)*)"')


def find_product_by_identifier(shop: Store, identifier: Json) -> Product | None:
    """Return the product that `identifier` names by `id`, `handle` or `customId`."""
    if "id" in identifier:
        return shop.find_node(Product, identifier["id"])
    if "handle" in identifier:
        return shop.products_by_handle.get(normalize_handle(identifier["handle"]))
    return find_by_custom_id(shop, Product, identifier["customId"])


@resolvers.register("QueryRoot.product", "read_products")
def resolve_product(_: None, context: FieldContext) -> Product | None:
    return context.shop.find_node(Product, context.args["id"])


@resolvers.register("QueryRoot.productVariant", "read_products")
def resolve_variant(_: None, context: FieldContext) -> ProductVariant | None:
    return context.shop.find_node(ProductVariant, context.args["id"])


@resolvers.register("QueryRoot.productVariantByIdentifier", "read_products")
def resolve_variant_by_identifier(_: None, context: FieldContext) -> ProductVariant | None:
    identifier = context.args["identifier"]
    if "id" in identifier:
        return context.shop.find_node(ProductVariant, identifier["id"])
    try:
        return find_by_custom_id(context.shop, ProductVariant, identifier["customId"])
    except UserError as error:
        raise ApiError(error.message, error.code) from error


@resolvers.register("QueryRoot.productByIdentifier", "read_products")
def resolve_product_by_identifier(_: None, context: FieldContext) -> Product | None:
    try:
        return find_product_by_identifier(context.shop, context.args["identifier"])
    except UserError as error:
        raise ApiError(error.message, error.code) from error


@resolvers.register("QueryRoot.products", "read_products")
def resolve_products(_: None, context: FieldContext) -> Iterable[Product]:
    """Return all products, or those that match a `tag:` search."""
    match = TAG_SEARCH_PATTERN.fullmatch(context.args.get("query") or "")
    if not match:
        # Like Shopify, ignore an unsupported search instead of failing, and return unrelated products.
        return context.shop.products
    tag = _unescape_term(match[1] or match[2] or match[3])
    indexed_until = context.now - context.options.search_lag_seconds
    return (
        product
        for product in context.shop.products
        if product.has_tag(tag)
        and product.tagged_at <= indexed_until
        and (product.status != "DRAFT" or context.options.tag_search_finds_drafts)
    )


@resolvers.register("QueryRoot.productVariants", "read_products")
def resolve_variants(_: None, context: FieldContext) -> Iterable[ProductVariant]:
    """Return all variants, or those that match `sku:"…"` and `barcode:"…"` terms joined by `OR`."""
    shop = context.shop
    terms = VARIANT_TERM_PATTERN.findall(context.args.get("query") or "")
    if not terms:
        return shop.iter_variants()
    skus = [_unescape_term(value) for field, value in terms if field == "sku"]
    barcodes = {_unescape_term(value) for field, value in terms if field == "barcode"}
    if barcodes:
        sku_set = set(skus)
        variants = [
            variant
            for variant in shop.iter_variants()
            if variant.sku in sku_set or not barcodes.isdisjoint(variant.barcodes)
        ]
    else:
        variants = [variant for sku in skus for variant in shop.list_variants_with_sku(sku)]
    indexed_until = context.now - context.options.search_lag_seconds
    return [variant for variant in variants if variant.created_at <= indexed_until]


def _unescape_term(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value)


@resolvers.register("Product.category")
def resolve_category(product: Product, _: FieldContext) -> Json | None:
    return {"id": product.category} if product.category else None


@resolvers.register("Product.variants")
def resolve_product_variants(product: Product, context: FieldContext) -> tuple[ProductVariant, ...]:
    is_reversed = context.is_mutation and not context.options.replies_with_variants_in_order
    return product.variants[::-1] if is_reversed else product.variants


@resolvers.register("Product.variantsCount")
def resolve_variants_count(product: Product, _: FieldContext) -> Json:
    return {"count": len(product.variants)}
