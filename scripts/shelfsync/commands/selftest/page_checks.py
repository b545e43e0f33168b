"""Checks the optional fields of a product page: SEO texts, unit prices, channels and uploaded images."""

import tempfile
from base64 import b64decode
from pathlib import Path

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckFailedError, CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.image_checks import wait_for_processed_media
from shelfsync.commands.selftest.product_checks import build_variant_update_variables
from shelfsync.commands.selftest.temporary_resources import SELFTEST_TITLE
from shelfsync.resources.products import mutation_inputs
from shelfsync.resources.products.field_spec import FieldScope
from shelfsync.resources.products.optional_fields import UNIT_PRICE
from shelfsync.resources.products.remote_content import fetch_field_nodes
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.staged_images import UploadRejectedError, upload_images

checks = CheckRegistry()

_ONE_PIXEL_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def _fetch_node(context: SelftestContext, scope: FieldScope, gid: str, field_key: str) -> JsonObject:
    node = fetch_field_nodes(context.shop, scope, [gid], [field_key])[gid]
    if node is None:
        raise CheckSkippedError("the temporary product does not exist")
    return node


@checks.register_check("Writing the SEO title keeps the SEO description")
def check_seo_parts_are_independent(context: SelftestContext) -> bool:
    for seo in ({"title": "First", "description": "Kept"}, {"title": "Second"}):
        context.direct_sender.send_mutation("ProductUpdate", product={"id": context.product_gid, "seo": seo})
    node = _fetch_node(context, FieldScope.PRODUCT, context.product_gid, "seo_title")
    return bool(node["seo"]["description"] == "Kept")


@checks.register_check("Null clears a unit price's measurement")
def check_unit_price_is_cleared(context: SelftestContext) -> bool:
    for measurement in (["500", "G", "1", "KG"], None):
        variables = build_variant_update_variables(context, UNIT_PRICE.write(measurement))
        context.direct_sender.send_mutation("VariantsUpdate", **variables)
    node = _fetch_node(context, FieldScope.VARIANT, context.fetch_first_variant()["id"], UNIT_PRICE.key)
    return not (node["unitPriceMeasurement"] or {}).get("quantityValue")


@checks.register_check("A draft can leave and join a list of channels", "products.channels fails for drafts")
def check_channel_list_is_accepted(context: SelftestContext) -> bool:
    channels = [{"publicationId": context.online_store_publication_gid}]
    for mutation in ("ChannelsUnpublish", "ChannelsPublish"):
        context.direct_sender.send_mutation(mutation, id=context.product_gid, input=channels)
    return bool(context.fetch_product()["status"] == "DRAFT")


@checks.register_check("An image file can be uploaded", "feeds with image files give no images")
def check_image_upload(context: SelftestContext) -> bool:
    product_gid, title = context.product_gid, f"{SELFTEST_TITLE}, uploaded"
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "shelfsync-selftest.png")
        path.write_bytes(b64decode(_ONE_PIXEL_PNG))
        try:
            urls = upload_images(context.shop, [path])
        except UploadRejectedError as error:
            raise CheckFailedError(str(error)) from None
    files = mutation_inputs.build_image_inputs(title, urls)
    context.direct_sender.send_mutation("ProductImages", id=product_gid, files=files)
    return any(
        node["alt"] == title and node["status"] == "READY" for node in wait_for_processed_media(context)
    )
