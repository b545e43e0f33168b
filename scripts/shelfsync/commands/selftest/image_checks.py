"""Checks how Shopify downloads and replaces a product's images."""

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.mutation_senders import MutationSender
from shelfsync.commands.selftest.temporary_resources import SELFTEST_TITLE
from shelfsync.resources.products import mutation_inputs
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import MAX_LIST_LENGTH

checks = CheckRegistry()

# Shopify downloads these, not shelfsync. The first is Shopify's placeholder; the second cannot resolve.
VALID_IMAGE_URL = "https://cdn.shopify.com/s/files/1/0533/2089/files/placeholder-images-image_large.png"
BROKEN_IMAGE_URL = "https://dead.invalid/shelfsync-selftest.jpg"


def _fetch_media(context: SelftestContext) -> list[JsonObject]:
    (product,) = context.shop.fetch_field("ProductMedia", ids=[context.product_gid])
    return list(product["media"]["nodes"])


def wait_for_processed_media(context: SelftestContext) -> list[JsonObject]:
    """Return the product's media once each is READY or FAILED. Skip the check after the timeout."""
    media: list[JsonObject] = []

    def is_processed() -> bool:
        media[:] = _fetch_media(context)
        return all(node["status"] in ("READY", "FAILED") for node in media)

    if not context.wait_until(is_processed):
        raise CheckSkippedError("Shopify is still processing an image: increase --wait")
    return media


def _fetch_file_inputs(context: SelftestContext, status: str) -> list[JsonObject]:
    """Return a `files` input for each image with `status`. Skip the check if there is none."""
    file_inputs = [
        {"id": node["id"]} for node in wait_for_processed_media(context) if node["status"] == status
    ]
    if not file_inputs:
        raise CheckSkippedError(f"no image is {status}")
    return file_inputs


@checks.register_check("An image is downloaded from its URL", "products have no covers")
def check_image_download(context: SelftestContext) -> bool:
    context.direct_sender.send_mutation(
        "ProductImages",
        id=context.product_gid,
        files=mutation_inputs.build_image_inputs(SELFTEST_TITLE, [VALID_IMAGE_URL]),
    )
    media = wait_for_processed_media(context)
    if any(node["status"] == "FAILED" for node in media):
        raise CheckSkippedError(f"Shopify could not fetch {VALID_IMAGE_URL}")
    return [node["alt"] for node in media] == [SELFTEST_TITLE]


@checks.register_direct_and_bulk(
    "An image that is listed by its id stays",
    "a new cover removes the merchant's photos",
)
def check_listed_image_is_retained(context: SelftestContext, sender: MutationSender) -> bool:
    existing_files = _fetch_file_inputs(context, "READY")
    new_files = mutation_inputs.build_image_inputs(
        SELFTEST_TITLE, [VALID_IMAGE_URL], [node["alt"] for node in _fetch_media(context)]
    )
    sender.send_mutation("ProductImages", id=context.product_gid, files=[*existing_files, *new_files])
    media = wait_for_processed_media(context)
    return [{"id": node["id"]} for node in media[:-1]] == existing_files and media[-1]["alt"] == new_files[0][
        "alt"
    ]


@checks.register_check(
    "An image that is left out of the list is removed", "an outdated cover stays beside the new one"
)
def check_omitted_image_is_removed(context: SelftestContext) -> bool:
    existing_files = _fetch_file_inputs(context, "READY")[:1]
    context.direct_sender.send_mutation("ProductImages", id=context.product_gid, files=existing_files)
    return [{"id": node["id"]} for node in _fetch_media(context)] == existing_files


@checks.register_check(
    "A removed image can be attached again by its id",
    "the merchant's photos are lost when a SKU becomes another article",
)
def check_detached_image_is_restorable(context: SelftestContext) -> bool:
    files = _fetch_file_inputs(context, "READY")
    media_ids = [file["id"] for file in files]
    context.direct_sender.send_mutation("ProductImages", id=context.product_gid, files=[])
    nodes_by_id = context.shop.fetch_nodes_by_id("MediaFiles", media_ids, MAX_LIST_LENGTH)
    if not all(nodes_by_id.values()):
        # The later checks need an image.
        files = mutation_inputs.build_image_inputs(SELFTEST_TITLE, [VALID_IMAGE_URL])
    context.direct_sender.send_mutation("ProductImages", id=context.product_gid, files=files)
    return [node["id"] for node in _fetch_media(context)] == media_ids


@checks.register_check("A broken URL stays visible as a failed image")
def check_broken_url_is_reported(context: SelftestContext) -> bool:
    files = [
        *_fetch_file_inputs(context, "READY"),
        *mutation_inputs.build_image_inputs(f"{SELFTEST_TITLE}, dead", [BROKEN_IMAGE_URL]),
    ]
    context.direct_sender.send_mutation("ProductImages", id=context.product_gid, files=files)
    return any(node["status"] == "FAILED" for node in wait_for_processed_media(context))


@checks.register_check(
    "A failed image can be listed by its id", "a product with a failed image gets no new cover"
)
def check_failed_image_id_is_accepted(context: SelftestContext) -> bool:
    context.direct_sender.send_mutation(
        "ProductImages",
        id=context.product_gid,
        files=[*_fetch_file_inputs(context, "READY"), *_fetch_file_inputs(context, "FAILED")],
    )
    return True


@checks.register_check("A single image can be deleted", "a variant's replaced images stay in the gallery")
def check_image_deletion(context: SelftestContext) -> bool:
    deleted_id = _fetch_file_inputs(context, "READY")[0]["id"]
    expected_ids = [node["id"] for node in _fetch_media(context) if node["id"] != deleted_id]
    context.direct_sender.send_mutation("MediaDelete", productId=context.product_gid, mediaIds=[deleted_id])
    return [node["id"] for node in _fetch_media(context)] == expected_ids
