"""Resolvers for product images: their processing status, their order and their links to variants."""

import re

from shelfsync.sandbox.errors import FieldPath, Json, UserError
from shelfsync.sandbox.model import Job, MediaImage, Product, ProductVariant
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.product_input import get_writable_product
from shelfsync.sandbox.store import Store

resolvers = ResolverRegistry()

MAX_URL_LENGTH = 2048
MAX_MEDIA_PER_PRODUCT = 250
MAX_VARIANT_MEDIA_PAIRS = 100


@resolvers.register("MediaImage.status")
def resolve_image_status(image: MediaImage, context: FieldContext) -> str:
    """Return the image's processing status, which follows from its age and its URL."""
    age_seconds = context.now - image.created_at
    if age_seconds <= 0:
        return "UPLOADED"
    if age_seconds < context.options.image_processing_seconds:
        return "PROCESSING"
    return "FAILED" if image.has_dead_url else "READY"


@resolvers.register("MediaImage.mediaErrors")
def resolve_image_errors(image: MediaImage, context: FieldContext) -> list[Json]:
    if resolve_image_status(image, context) != "FAILED":
        return []
    message = "Media processing failed because the image could not be downloaded."
    return [{"code": "IMAGE_DOWNLOAD_FAILURE", "message": message, "details": "404 Not Found"}]


def validate_image_input(image_input: Json, path: FieldPath) -> None:
    """Raise `UserError` if the URL is invalid, or if the filename's extension differs from the URL's."""
    url = image_input.get("originalSource") or ""
    url_match = re.fullmatch(r"https?://[^\s/?#]+([^\s?#]*)\S*", url)
    if not url_match or len(url) > MAX_URL_LENGTH:
        raise UserError("Image URL is invalid", [*path, "originalSource"])
    if image_input.get("filename") and _get_extension(image_input["filename"]) != _get_extension(
        url_match[1]
    ):
        raise UserError("Provided filename extension must match original source.", [*path, "filename"])


def _get_extension(path: str) -> str:
    return "".join(re.findall(r"\.\w+$", path)).lower()


def validate_new_media(product: Product, media_inputs: list[Json]) -> None:
    """Raise `UserError` if `media_inputs` cannot be appended to `product`."""
    for index, image_input in enumerate(media_inputs):
        validate_image_input(image_input, ["media", index])
    if len(product.media) + len(media_inputs) > MAX_MEDIA_PER_PRODUCT:
        raise UserError(f"Limit of {MAX_MEDIA_PER_PRODUCT} media per product reached.", ["media"])


def append_media(shop: Store, product: Product, media_inputs: list[Json]) -> list[MediaImage]:
    """Append the validated `media_inputs` to `product`, and return the new images."""
    return [
        shop.add_image(product, image_input["originalSource"], image_input.get("alt"))
        for image_input in media_inputs
    ]


def get_product_image(product: Product, gid: str, path: FieldPath) -> MediaImage:
    """Return the image of `product` that has the id `gid`, or raise `UserError`."""
    for image in product.media:
        if image.id == gid:
            return image
    raise UserError("Media does not exist on the specified product.", path, "MEDIA_DOES_NOT_EXIST_ON_PRODUCT")


@resolvers.register("MediaImage.image")
def resolve_image_file(image: MediaImage, context: FieldContext) -> Json | None:
    """Return the processed image. The sandbox has no CDN, so its URL is the source's."""
    return {"url": image.source} if resolve_image_status(image, context) == "READY" else None


@resolvers.register("Mutation.productDeleteMedia", "write_products")
def delete_media(_: None, context: FieldContext) -> Json:
    try:
        product = get_writable_product(context, context.args["productId"], ["productId"])
        images = [get_product_image(product, gid, ["mediaIds"]) for gid in context.args["mediaIds"]]
    except UserError as error:
        return {"mediaUserErrors": [error]}
    product.media = tuple(image for image in product.media if image not in images)
    for variant in product.variants:
        variant.media = tuple(image for image in variant.media if image not in images)
    return {"deletedMediaIds": context.args["mediaIds"], "mediaUserErrors": []}


@resolvers.register("Mutation.productReorderMedia", "write_products")
def reorder_media(_: None, context: FieldContext) -> Json:
    try:
        product = get_writable_product(context, context.args["id"], ["id"])
        images = list(product.media)
        for index, move in enumerate(context.args["moves"]):
            image = get_product_image(product, move["id"], ["moves", index, "id"])
            images.remove(image)
            images.insert(int(move["newPosition"]), image)
    except UserError as error:
        return {"mediaUserErrors": [error]}
    product.media = tuple(images)
    return {
        "job": context.shop.register_node(Job(context.shop.allocate_id(), context.now)),
        "mediaUserErrors": [],
    }


@resolvers.register("Mutation.productVariantAppendMedia", "write_products")
def attach_media(_: None, context: FieldContext) -> Json:
    product, images_by_variant = _parse_variant_media(context)
    for index, (variant, image) in enumerate(images_by_variant.items()):
        if resolve_image_status(image, context) != "READY":
            message = "Non-ready media cannot be attached to variants."
            raise UserError(message, ["variantMedia", index, "mediaIds"], "NON_READY_MEDIA")
        if variant.media:
            message = "The given variant already has attached media."
            raise UserError(
                message, ["variantMedia", index, "variantId"], "PRODUCT_VARIANT_ALREADY_HAS_MEDIA"
            )
    for variant, image in images_by_variant.items():
        variant.media = (image,)
    return {"product": product, "productVariants": list(images_by_variant)}


@resolvers.register("Mutation.productVariantDetachMedia", "write_products")
def detach_media(_: None, context: FieldContext) -> Json:
    product, images_by_variant = _parse_variant_media(context)
    for index, (variant, image) in enumerate(images_by_variant.items()):
        if image not in variant.media:
            message = "The specified media is not attached to the specified variant."
            raise UserError(message, ["variantMedia", index, "variantId"], "MEDIA_IS_NOT_ATTACHED_TO_VARIANT")
    for variant in images_by_variant:
        variant.media = ()
    return {"product": product, "productVariants": list(images_by_variant)}


def _parse_variant_media(context: FieldContext) -> tuple[Product, dict[ProductVariant, MediaImage]]:
    """Return the product, and the image that the argument `variantMedia` pairs with each variant."""
    product = get_writable_product(context, context.args["productId"], ["productId"])
    if len(context.args["variantMedia"]) > MAX_VARIANT_MEDIA_PAIRS:
        message = f"Exceeded {MAX_VARIANT_MEDIA_PAIRS} variant-media pairs per mutation."
        raise UserError(message, ["variantMedia"], "MAXIMUM_VARIANT_MEDIA_PAIRS_EXCEEDED")
    images_by_variant = {}
    for index, pair in enumerate(context.args["variantMedia"]):
        path: FieldPath = ["variantMedia", index]
        variant = context.shop.find_node(ProductVariant, pair["variantId"])
        if variant is None or variant.product is not product:
            message = "Variant does not exist on the specified product."
            raise UserError(message, [*path, "variantId"], "PRODUCT_VARIANT_DOES_NOT_EXIST_ON_PRODUCT")
        if variant in images_by_variant:
            message = "Variant was specified in more than one media input."
            raise UserError(message, [*path, "variantId"], "PRODUCT_VARIANT_SPECIFIED_MULTIPLE_TIMES")
        if len(pair["mediaIds"]) != 1:
            code = "TOO_MANY_MEDIA_PER_INPUT_PAIR" if pair["mediaIds"] else "BLANK"
            raise UserError("Exactly one mediaId is allowed per media input.", [*path, "mediaIds"], code)
        images_by_variant[variant] = get_product_image(product, pair["mediaIds"][0], [*path, "mediaIds"])
    return product, images_by_variant
