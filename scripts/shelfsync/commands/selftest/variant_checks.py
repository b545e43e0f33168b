"""Checks options, and products with several variants."""

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.image_checks import VALID_IMAGE_URL
from shelfsync.commands.selftest.stock_checks import fetch_inventory_level
from shelfsync.commands.selftest.temporary_resources import SELFTEST_SKU, SELFTEST_TITLE
from shelfsync.resources.products import mutation_inputs
from shelfsync.resources.products.remote_product import RemoteProduct, fetch_remote_product
from shelfsync.resources.products.variant_order import build_position_inputs
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid, parse_gid

checks = CheckRegistry()

OPTION_NAME = "Condition"


def _fetch_variants(context: SelftestContext) -> list[JsonObject]:
    return list(context.fetch_product()["variants"]["nodes"])


def _fetch_remote_product(context: SelftestContext) -> RemoteProduct:
    remote_product = fetch_remote_product(context.shop, parse_gid(context.product_gid))
    if remote_product is None:
        raise CheckSkippedError("the product was deleted")
    return remote_product


def _build_add_variables(context: SelftestContext, *values: str) -> JsonObject:
    """Return the `VariantsAdd` variables for one new variant per option value in `values`."""
    if context.fetch_first_variant()["selectedOptions"] == [{"value": "Default Title"}]:
        raise CheckSkippedError("the product has no option")
    variants = [
        {
            "optionValues": [{"optionName": OPTION_NAME, "name": value}],
            "inventoryItem": {"sku": f"{SELFTEST_SKU}-{value}"},
        }
        for value in values
    ]
    return {"productId": context.product_gid, "variants": variants}


@checks.register_check(
    "The default variant is kept when an option and a second variant are added",
    "adding a variant to a product deletes its default variant",
)
def check_default_variant_is_preserved(context: SelftestContext) -> bool:
    original_gid = context.fetch_first_variant()["id"]
    context.direct_sender.send_mutation(
        "OptionsCreate",
        productId=context.product_gid,
        options=[{"name": OPTION_NAME, "values": [{"name": "New"}]}],
    )
    context.direct_sender.send_mutation("VariantsAdd", **_build_add_variables(context, "Good"))
    variants = _fetch_variants(context)
    return len(variants) == 2 and (variants[0]["id"], variants[0]["selectedOptions"]) == (
        original_gid,
        [{"value": "New"}],
    )


@checks.register_check("A variant that is added without a quantity is stocked")
def check_added_variant_is_stocked(context: SelftestContext) -> bool:
    _, *added_variants = _fetch_variants(context)
    if not added_variants:
        raise CheckSkippedError("no variant was added")
    return bool(fetch_inventory_level(context, added_variants[0]["inventoryItem"]["id"]).get("isActive"))


@checks.register_check("New variants are returned in the order sent")
def check_variant_response_order(context: SelftestContext) -> bool:
    added_variants = context.direct_sender.send_mutation(
        "VariantsAdd", **_build_add_variables(context, "Worn", "Fair")
    )["productVariants"]
    return [variant["sku"] for variant in added_variants] == [f"{SELFTEST_SKU}-Worn", f"{SELFTEST_SKU}-Fair"]


@checks.register_check("An option's values can be reordered", "conditions are listed in creation order")
def check_option_value_reordering(context: SelftestContext) -> bool:
    def fetch_option() -> JsonObject:
        (option,) = context.shop.fetch_field("ProductVariants", id=context.product_gid)["options"]
        return dict(option)

    option = fetch_option()
    original_gids = [value["id"] for value in option["optionValues"]]
    expected_gids = [*original_gids[:1], *reversed(original_gids[1:])]
    options = [{"id": option["id"], "values": [{"id": gid} for gid in expected_gids]}]
    context.direct_sender.send_mutation("OptionsReorder", productId=context.product_gid, options=options)
    return [value["id"] for value in fetch_option()["optionValues"]] == expected_gids


@checks.register_check("A product's variants can be reordered", "the merchant's order of variants is lost")
def check_variant_reordering(context: SelftestContext) -> bool:
    remote_product = _fetch_remote_product(context)
    variant_ids = list(remote_product.option_values_by_variant_id)
    # The later checks expect the first variant at its position.
    expected_ids = [*variant_ids[:1], *reversed(variant_ids[1:])]
    positions = build_position_inputs(remote_product, expected_ids)
    if not positions:
        raise CheckSkippedError("too few variants were added")
    context.direct_sender.send_mutation("VariantsReorder", productId=context.product_gid, positions=positions)
    return list(_fetch_remote_product(context).option_values_by_variant_id) == expected_ids


@checks.register_check("A variant can get a new option value", "no copy follows a sold-out one like it")
def check_variant_relabelling(context: SelftestContext) -> bool:
    remote_product = _fetch_remote_product(context)
    *_, (variant_id, values) = remote_product.option_values_by_variant_id.items()
    expected_values = [f"{value} (2)" for value in values]
    variant = {
        "id": format_gid("ProductVariant", variant_id),
        "optionValues": remote_product.build_option_value_inputs(expected_values),
    }
    context.direct_sender.send_mutation("VariantsRelabel", productId=context.product_gid, variants=[variant])
    return _fetch_remote_product(context).option_values_by_variant_id[variant_id] == expected_values


@checks.register_check(
    "A variant is linked to an image that is sent with it", "a variant keeps its first image"
)
def check_variant_image_link(context: SelftestContext) -> bool:
    variant_gid = _fetch_variants(context)[-1]["id"]
    media = mutation_inputs.build_media_inputs(SELFTEST_TITLE, [VALID_IMAGE_URL], [])
    variant = {"id": variant_gid, **mutation_inputs.build_variant_image_input([VALID_IMAGE_URL], {}, media)}
    context.direct_sender.send_mutation(
        "VariantPictures", productId=context.product_gid, variants=[variant], media=media
    )
    return context.wait_until(
        lambda: context.shop.fetch_field("VariantPicture", ids=[variant_gid])[0]["media"]["nodes"]
    )


@checks.register_check("Option values are case-sensitive")
def check_option_values_are_case_sensitive(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "VariantsAdd", **_build_add_variables(context, "good")
    )


@checks.register_check("An option's value may contain ' / '")
def check_slash_in_option_value(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "VariantsAdd", **_build_add_variables(context, "Good / signed")
    )


@checks.register_check("A product's last published variant can be unpublished")
def check_last_variant_can_be_unpublished(context: SelftestContext) -> bool:
    *other_variants, last_variant = _fetch_variants(context)
    for variant in other_variants:
        context.direct_sender.send_mutation(
            "Unpublish", id=variant["id"], publicationId=context.online_store_publication_gid
        )
    return not context.direct_sender.send_and_get_errors(
        "Unpublish", id=last_variant["id"], publicationId=context.online_store_publication_gid
    )
