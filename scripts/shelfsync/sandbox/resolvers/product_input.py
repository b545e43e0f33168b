"""Validates and applies the product input that several mutations share."""

import re
from collections.abc import Iterable

from shelfsync.sandbox.errors import ApiError, FieldPath, Json, UserError
from shelfsync.sandbox.html_rewriting import rewrite_html
from shelfsync.sandbox.model import Collection, Product
from shelfsync.sandbox.resolver_registry import FieldContext
from shelfsync.sandbox.resolvers.variant_input import MAX_TEXT_LENGTH, validate_lengths
from shelfsync.sandbox.store import Store, normalize_handle, normalize_tags

DAILY_LIMIT_CODE = "VARIANT_THROTTLE_EXCEEDED"
DAILY_LIMIT_MESSAGE = "Daily variant creation limit reached. Please try again later."
EMPTY_SOURCE_MESSAGE = "A condition based source must have at least one product selection or condition"
BUSY_MESSAGE = "This product is currently being modified. Please try again later."
ATTRIBUTE_BY_TEXT_FIELD = {
    "title": "title",
    "descriptionHtml": "description_html",
    "vendor": "vendor",
    "productType": "product_type",
}


def raise_if_product_busy(context: FieldContext, product: Product | None) -> None:
    """Raise and consume an error that `inject_product_busy_error` set for `product` or for any product."""
    for key in (product, None):
        if context.shop.busy_error_counts[key]:
            context.shop.busy_error_counts[key] -= 1
            if context.options.busy_is_top_level_error:
                raise ApiError(BUSY_MESSAGE)
            raise UserError(BUSY_MESSAGE)


def get_writable_product(context: FieldContext, gid: str | None, path: FieldPath) -> Product:
    """Return the product that has the id `gid`. Raise an error if it does not exist or is busy."""
    product = context.shop.find_node(Product, gid)
    if product is None:
        raise UserError("Product does not exist", path, "PRODUCT_DOES_NOT_EXIST")
    raise_if_product_busy(context, product)
    return product


def consume_daily_variant_quota(context: FieldContext, new_variant_count: int) -> None:
    """Count new variants, or raise `ApiError` if they would exceed `daily_variant_limit`."""
    limit = context.options.daily_variant_limit
    if (
        new_variant_count
        and limit is not None
        and context.shop.variants_created_today + new_variant_count > limit
    ):
        raise ApiError(DAILY_LIMIT_MESSAGE, DAILY_LIMIT_CODE)
    context.shop.variants_created_today += new_variant_count


def validate_product_input(
    shop: Store, product: Product | None, product_input: Json, path: FieldPath
) -> None:
    """Raise an error if a scalar field or a tag is invalid. `product` is `None` for a new product."""
    category = product_input.get("category")
    if category is not None and (
        category in shop.options.unknown_category_ids
        or not re.fullmatch(r"gid://shopify/TaxonomyCategory/[a-z]{2}(-\d+)*", category)
    ):
        raise ApiError("Invalid product_taxonomy_node_id", "INVALID_PRODUCT_TAXONOMY_NODE_ID")
    if (product is None or "title" in product_input) and not (product_input.get("title") or "").strip():
        raise UserError("Title can't be blank", [*path, "title"])
    validate_lengths(product_input, ("title", "handle", "vendor", "productType"), path)
    validate_tags(product_input.get("tags") or (), [*path, "tags"])
    handle = normalize_handle(product_input.get("handle") or "")
    if shop.products_by_handle.get(handle, product) is not product:
        message = f"Handle '{handle}' already in use. Please provide a new handle."
        raise UserError(message, [*path, "handle"], "HANDLE_NOT_UNIQUE")


def validate_tags(tags: Iterable[str], path: FieldPath) -> None:
    """Raise `UserError` if a tag is too long."""
    if any(len(tag) > MAX_TEXT_LENGTH for tag in normalize_tags(tags)):
        raise UserError("Product tags is invalid", path)


def get_collections(shop: Store, gids: list[str] | None, path: FieldPath) -> list[Collection]:
    """Return the collections that have the ids `gids`. Raise `UserError` if one does not exist."""
    collections = []
    for index, gid in enumerate(gids or ()):
        collection = shop.find_node(Collection, gid)
        if collection is None:
            raise UserError(f"Collection {gid} does not exist", [*path, index])
        collections.append(collection)
    return collections


def validate_membership_changes(
    shop: Store,
    product: Product | None,
    collections_to_join: list[Collection],
    collections_to_leave: list[Collection],
    path: FieldPath,
) -> None:
    """Raise `UserError` if the shop's options forbid `product` to join or leave these collections."""
    for collection in collections_to_join:
        has_manual_source = any(source.is_manual for source in collection.conditions_sources)
        if collection.sources and not has_manual_source and shop.options.rejects_joining_rule_based:
            raise UserError("Products cannot be added to a collection that has only conditions.", path)
    sources = (source for collection in collections_to_leave for source in collection.conditions_sources)
    if shop.options.rejects_last_member_leaving and any(
        source.selections == {product} and not source.conditions for source in sources
    ):
        raise UserError(EMPTY_SOURCE_MESSAGE, path)


def apply_product_input(shop: Store, product: Product, product_input: Json) -> None:
    """Write the scalar fields and the tags of the validated `product_input` to `product`."""
    for name, attribute in ATTRIBUTE_BY_TEXT_FIELD.items():
        if name in product_input:
            setattr(product, attribute, product_input[name] or "")
    if "descriptionHtml" in product_input and shop.options.rewrites_html:
        product.description_html = rewrite_html(product.description_html)
    product.status = product_input.get("status") or product.status
    product.category = product_input.get("category", product.category)
    if seo := product_input.get("seo"):
        seo = product.seo | seo if shop.options.seo_write_keeps_other_part else seo
        product.seo_title, product.seo_description = seo.get("title") or None, seo.get("description") or None
    handle = normalize_handle(product_input.get("handle") or "")
    if handle:
        shop.set_handle(product, handle)
    if product_input.get("tags") is not None:
        shop.set_tags(product, product_input["tags"])
