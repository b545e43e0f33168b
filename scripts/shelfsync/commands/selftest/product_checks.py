"""Checks the creation of a product, and updates of its content and price."""

from decimal import Decimal

from shelfsync.commands.selftest import temporary_resources
from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import SelftestContext
from shelfsync.commands.selftest.mutation_senders import MutationSender
from shelfsync.commands.selftest.temporary_resources import SELFTEST_NAMESPACE, SELFTEST_SKU, SELFTEST_TITLE
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_content import CreationSettings, FieldValues
from shelfsync.resources.products import mutation_inputs
from shelfsync.resources.products.field_spec import FieldScope
from shelfsync.resources.products.fields import build_metafield_identifier
from shelfsync.resources.products.remote_content import fetch_field_nodes
from shelfsync.resources.products.variant_options import DEFAULT_OPTION
from shelfsync.shopify import bulk
from shelfsync.shopify.errors import BulkAccessDeniedError, JsonObject
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.lookups import IGNORE_TAG, SELFTEST_TAG
from shelfsync.shopify.prices import build_price_input

checks = CheckRegistry()

NOTE_METAFIELD_KEY = f"{SELFTEST_NAMESPACE}.note"
SAMPLE_HTML = "<p>&quot;M&auml;rchen&quot; &amp; Sagen<br/>Gut</p><ul><li>1</li></ul>"
SAMPLE_CONTENT: FieldValues = {
    "title": SELFTEST_TITLE,
    "description": SAMPLE_HTML,
    "vendor": "shelfsync",
    "type": "Selftest",
    "taxonomy": "gid://shopify/TaxonomyCategory/me-1-3",
    "barcode": SELFTEST_SKU,
    "weight": ("250", "g"),
    "tags": [IGNORE_TAG, SELFTEST_TAG],
    NOTE_METAFIELD_KEY: ("single_line_text_field", "created"),
}


def build_creation_variables(context: SelftestContext) -> JsonObject:
    """Return the import's `productSet` variables, with the selftest's custom id instead of the import's."""
    price = PriceValue(1234, 2345, 567)
    creation = CreationSettings(SELFTEST_SKU, "draft", price, [parse_gid(context.location_gid)])
    variant = mutation_inputs.VariantCreationSpec(
        mutation_inputs.build_new_variant_input(SAMPLE_CONTENT, creation, build_price_input(price)),
        dict([DEFAULT_OPTION]),
        [],
        [parse_gid(context.location_gid)],
    )
    variables = mutation_inputs.build_product_set_variables(
        SELFTEST_SKU,
        SAMPLE_CONTENT,
        creation,
        {DEFAULT_OPTION[0]: [DEFAULT_OPTION[1]]},
        [variant],
        [context.collection_gid],
        SELFTEST_SKU,
    )
    identifier = temporary_resources.build_product_identifier()
    metafields = variables["input"]["metafields"]
    metafields[metafields.index(variables["identifier"]["customId"])] = identifier["customId"]
    return {"identifier": identifier, "input": variables["input"]}


def _parse_amounts_in_cents(variant: JsonObject) -> list[Decimal | None]:
    """Return the variant's price, compare-at price and cost."""
    cost = (variant["inventoryItem"]["unitCost"] or {}).get("amount")
    return [
        amount and Decimal(amount) * 100 for amount in (variant["price"], variant["compareAtPrice"], cost)
    ]


@checks.register_check("productSet creates a draft with each field as sent", "the import does not work")
def check_product_creation(context: SelftestContext) -> bool:
    context.direct_sender.send_mutation("ProductCreate", **build_creation_variables(context))
    product = context.fetch_product()
    variant = context.fetch_first_variant()
    expected_product = {
        "title": SELFTEST_TITLE,
        "status": "DRAFT",
        "vendor": SAMPLE_CONTENT["vendor"],
        "productType": SAMPLE_CONTENT["type"],
        "category": {"id": SAMPLE_CONTENT["taxonomy"]},
        "note": {"value": "created"},
    }
    expected_variant = {"sku": SELFTEST_SKU, "barcode": SELFTEST_SKU, "inventoryPolicy": "DENY"}
    return (
        all(product[name] == value for name, value in expected_product.items())
        and all(variant[name] == value for name, value in expected_variant.items())
        and variant["inventoryItem"]["tracked"] is True
        and variant["inventoryItem"]["measurement"]["weight"] == {"unit": "GRAMS", "value": 250}
        and _parse_amounts_in_cents(variant) == [1234, 2345, 567]
    )


@checks.register_check("HTML is stored as sent")
def check_html_is_preserved(context: SelftestContext) -> bool:
    (node,) = fetch_field_nodes(context.shop, FieldScope.PRODUCT, [context.product_gid]).values()
    return bool(node and node["descriptionHtml"] == SAMPLE_HTML)


@checks.register_check(
    "A new product is found by its custom id at once", "a lost response can create a product twice"
)
def check_custom_id_lookup(context: SelftestContext) -> bool:
    return _is_found_by_custom_id(context, SELFTEST_SKU)


@checks.register_check(
    "A custom id is case-sensitive", "two SKUs that differ only in case would share one product"
)
def check_custom_id_is_case_sensitive(context: SelftestContext) -> bool:
    return not _is_found_by_custom_id(context, SELFTEST_SKU.upper())


def _is_found_by_custom_id(context: SelftestContext, custom_id: str) -> bool:
    expected_gid = context.product_gid
    product = context.shop.fetch_field(
        "ProductImported", identifier=temporary_resources.build_product_identifier(custom_id)
    )
    return bool(product and product["id"] == expected_gid)


@checks.register_check("The app may run bulk mutations")
def check_bulk_mutation_access(context: SelftestContext) -> bool:
    return _is_accepted_in_bulk(context, "ProductUpdate", {"product": {"id": context.product_gid}})


@checks.register_check("A bulk mutation may read a connection through `nodes`")
def check_bulk_mutation_accepts_nodes(context: SelftestContext) -> bool:
    if _is_accepted_in_bulk(context, "SelftestNodes", {"id": context.product_gid}):
        return True
    # Raises if bulk mutations are denied altogether.
    context.bulk_sender.send_mutation("ProductUpdate", product={"id": context.product_gid})
    return False


def _is_accepted_in_bulk(context: SelftestContext, mutation_name: str, variables: JsonObject) -> bool:
    try:
        return not context.bulk_sender.send_and_get_errors(mutation_name, **variables)
    except BulkAccessDeniedError:
        return False


@checks.register_check("The app may run bulk queries")
def check_bulk_query_access(context: SelftestContext) -> bool:
    return "queries" not in bulk.probe_denied_operation_types(context.shop)


@checks.register_direct_and_bulk(
    "A repeated productSet writes to the same product", "a product can be created twice"
)
def check_product_set_is_idempotent(context: SelftestContext, sender: MutationSender) -> bool:
    original_gid = context.product_gid
    product = sender.send_mutation("ProductCreate", **build_creation_variables(context))["product"]
    (edge,) = product["variants"]["edges"]
    return bool((product["id"], edge["node"]["id"]) == (original_gid, context.fetch_first_variant()["id"]))


@checks.register_check("A repeated productSet keeps the variant's ids")
def check_variant_ids_are_preserved(context: SelftestContext) -> bool:
    original_gid = context.fetch_first_variant()["id"]
    context.direct_sender.send_mutation("ProductCreate", **build_creation_variables(context))
    return bool(context.fetch_first_variant()["id"] == original_gid)


@checks.register_check("productSet applies inventoryItem.sku without the variant's sku")
def check_inventory_item_sku_is_applied(context: SelftestContext) -> bool:
    context.fetch_product()
    variables = build_creation_variables(context)
    (variant,) = variables["input"]["variants"]
    del variant["sku"]
    variant["inventoryItem"]["sku"] = f"{SELFTEST_SKU}-item"
    context.direct_sender.send_mutation("ProductCreate", **variables)
    is_applied = context.fetch_first_variant()["sku"] == f"{SELFTEST_SKU}-item"
    context.direct_sender.send_mutation("ProductCreate", **build_creation_variables(context))
    return bool(is_applied)


@checks.register_direct_and_bulk(
    "productUpdate changes only what it names", "content is not updated, or edits are lost"
)
def check_partial_product_update(context: SelftestContext, sender: MutationSender) -> bool:
    original_product = context.fetch_product()
    vendor = f"{original_product['vendor']} 2"
    content = {"vendor": vendor, NOTE_METAFIELD_KEY: ("single_line_text_field", vendor)}
    product_input = mutation_inputs.build_product_input(content, content)
    sender.send_mutation("ProductUpdate", product={"id": original_product["id"], **product_input})
    expected_product = original_product | {"vendor": vendor, "note": {"value": vendor}}
    return context.fetch_product() == expected_product and _is_found_by_custom_id(context, SELFTEST_SKU)


@checks.register_direct_and_bulk("metafieldsDelete removes one metafield", "outdated metafields stay")
def check_metafield_deletion(context: SelftestContext, sender: MutationSender) -> bool:
    context.direct_sender.send_mutation(
        "ProductUpdate",
        product={
            "id": context.product_gid,
            **mutation_inputs.build_product_input(SAMPLE_CONTENT, [NOTE_METAFIELD_KEY]),
        },
    )
    sender.send_mutation(
        "MetafieldsDelete",
        metafields=[{"ownerId": context.product_gid, **build_metafield_identifier(NOTE_METAFIELD_KEY)}],
    )
    return context.fetch_product()["note"] is None and _is_found_by_custom_id(context, SELFTEST_SKU)


@checks.register_direct_and_bulk("tagsAdd and tagsRemove leave other tags alone", "tags are wrong or lost")
def check_tag_add_and_remove(context: SelftestContext, sender: MutationSender) -> bool:
    original_tags, tag = set(context.fetch_product()["tags"]), f"{SELFTEST_TAG}-2"
    sender.send_mutation("TagsAdd", id=context.product_gid, tags=[tag])
    tags_after_add = set(context.fetch_product()["tags"])
    sender.send_mutation("TagsRemove", id=context.product_gid, tags=[tag])
    return (tags_after_add, set(context.fetch_product()["tags"])) == (original_tags | {tag}, original_tags)


@checks.register_direct_and_bulk("Price, compare-at price and cost are written", "prices are wrong")
def check_price_update(context: SelftestContext, sender: MutationSender) -> bool:
    price, compare_at, cost = (
        int(amount or 0) for amount in _parse_amounts_in_cents(context.fetch_first_variant())
    )
    # The direct run clears the compare-at price, and the bulk run sets one.
    expected_amounts = (price + 1, 0 if compare_at else 3456, cost + 1)
    sender.send_mutation(
        "VariantsUpdate",
        **build_variant_update_variables(context, build_price_input(PriceValue(*expected_amounts))),
    )
    return _parse_amounts_in_cents(context.fetch_first_variant()) == [
        amount or None for amount in expected_amounts
    ]


@checks.register_check(
    "A barcode and a weight are changed, and a barcode is cleared", "barcodes or weights go out of date"
)
def check_barcode_and_weight_update(context: SelftestContext) -> bool:
    def update_variant(fields: JsonObject) -> JsonObject:
        context.direct_sender.send_mutation(
            "VariantsUpdate", **build_variant_update_variables(context, fields)
        )
        return context.fetch_first_variant()

    content = {"barcode": f"{SELFTEST_SKU}-2", "weight": ("300", "g")}
    updated_variant = update_variant(mutation_inputs.build_variant_input(content, content))
    cleared_variant = update_variant(mutation_inputs.build_variant_input({}, ["barcode"]))
    return (
        updated_variant["barcode"] == content["barcode"]
        and updated_variant["inventoryItem"]["measurement"]["weight"]["value"] == 300
        and not cleared_variant["barcode"]
    )


@checks.register_check("An empty string is accepted as a barcode")
def check_blank_barcode_is_accepted(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "VariantsUpdate", **build_variant_update_variables(context, {"barcode": ""})
    )


@checks.register_direct_and_bulk(
    "Publishing is accepted, and a draft stays a draft", "new products are not published"
)
def check_draft_publication(context: SelftestContext, sender: MutationSender) -> bool:
    sender.send_mutation(
        "Publish", id=context.product_gid, publicationId=context.online_store_publication_gid
    )
    return bool(context.fetch_product()["status"] == "DRAFT")


def build_variant_update_variables(context: SelftestContext, fields: JsonObject) -> JsonObject:
    """Return the `VariantsUpdate` variables that set `fields` on the first variant."""
    return {
        "productId": context.product_gid,
        "variants": [{"id": context.fetch_first_variant()["id"], **fields}],
    }
