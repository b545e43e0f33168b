"""Variants and options: creation, update, deletion, publishing and images."""

import pytest

from support.admin_client import get_error_codes

PRODUCT_SET = """mutation ($identifier: ProductSetIdentifiers, $input: ProductSetInput!) {
  productSet(identifier: $identifier, input: $input) {
    product { variants(first: 9) { nodes { sku } } } userErrors { field code } } }"""
VARIANTS_CREATE = """mutation ($id: ID!, $variants: [ProductVariantsBulkInput!]!, $media: [CreateMediaInput!],
    $strategy: ProductVariantsBulkCreateStrategy = DEFAULT) {
  productVariantsBulkCreate(productId: $id, variants: $variants, media: $media, strategy: $strategy) {
    productVariants { sku } userErrors { field code } } }"""
VARIANTS_UPDATE = """mutation ($id: ID!, $variants: [ProductVariantsBulkInput!]!, $partial: Boolean = false) {
  productVariantsBulkUpdate(productId: $id, variants: $variants, allowPartialUpdates: $partial) {
    userErrors { field code } } }"""
VARIANTS_DELETE = """mutation ($id: ID!, $ids: [ID!]!) {
  productVariantsBulkDelete(productId: $id, variantsIds: $ids) { userErrors { code } } }"""
OPTIONS_CREATE = """mutation ($id: ID!, $options: [OptionCreateInput!]!) {
  productOptionsCreate(productId: $id, options: $options, variantStrategy: LEAVE_AS_IS) {
    userErrors { code } } }"""
OPTIONS_REORDER = """mutation ($id: ID!, $options: [OptionReorderInput!]!) {
  productOptionsReorder(productId: $id, options: $options) { userErrors { code } } }"""
PRODUCT_QUERY = """query ($id: ID!, $first: Int = 9) { product(id: $id) { hasOnlyDefaultVariant
  options { id name optionValues { id name hasVariants } }
  variants(first: $first) { nodes { sku selectedOptions { name value } } } } }"""
UNPUBLISH = """mutation ($id: ID!, $publicationId: ID!) {
  publishableUnpublish(id: $id, input: [{ publicationId: $publicationId }]) { userErrors { message } } }"""
ONLINE_STORE_ID = "gid://shopify/Publication/2"
PRESERVE_STRATEGY = "PRESERVE_STANDALONE_VARIANT"
COVER_URL, SPINE_URL = "https://example.com/cover.jpg", "https://example.com/spine.jpg"


def build_option(option_name, *values):
    return {"name": option_name, "values": [{"name": value} for value in values]}


def build_variant(sku, value, option_name="Zustand", **extra_fields):
    values = [{"optionName": option_name, "name": value}]
    return {"optionValues": values, "inventoryItem": {"sku": sku}, **extra_fields}


def build_product(*variants, **extra_fields):
    values = dict.fromkeys(variant_input["optionValues"][0]["name"] for variant_input in variants)
    return {
        "title": "Emma",
        "productOptions": [build_option("Zustand", *values)],
        "variants": variants,
        **extra_fields,
    }


def list_skus(product):
    return [variant.sku for variant in product.variants]


@pytest.fixture
def two_variant_product(sandbox):
    variants = [{"sku": "A", "options": {"Zustand": "Neu"}}, {"sku": "B", "options": {"Zustand": "Gut"}}]
    return sandbox.shop.add_product(variants=[fields | {"quantity": 1} for fields in variants])


@pytest.mark.parametrize("is_in_order", [True, False])
def test_product_set_creates_variants_and_links_their_images(sandbox, admin, is_in_order):
    sandbox.options.replies_with_variants_in_order = is_in_order
    file = {"originalSource": SPINE_URL}
    product_input = build_product(
        build_variant("A", "Neu"),
        build_variant("B", "Gut", file=file),
        files=[{"originalSource": COVER_URL}, file],
    )

    body = admin.fetch_response_body(PRODUCT_SET, input=product_input)

    response_skus = [node["sku"] for node in body["data"]["productSet"]["product"]["variants"]["nodes"]]
    assert response_skus == (["A", "B"] if is_in_order else ["B", "A"])
    assert admin(PRODUCT_QUERY, id=sandbox.shop.get_product("A").id)["variants"]["nodes"] == [
        {"sku": "A", "selectedOptions": [{"name": "Zustand", "value": "Neu"}]},
        {"sku": "B", "selectedOptions": [{"name": "Zustand", "value": "Gut"}]},
    ]
    assert [[image.source for image in sandbox.shop.get_variant(sku).media] for sku in "AB"] == [
        [],
        [SPINE_URL],
    ]
    # 10 + 2 * 0.2 + 0.6 + 2 * 1.9, plus 1 + 2 + 4 for the selection set.
    assert body["extensions"]["cost"]["requestedQueryCost"] == 21


@pytest.mark.parametrize(
    ("product_input", "code"),
    [
        (build_product(build_variant("A", "Gut"), build_variant("B", "Gut")), "INVALID_VARIANT"),
        (build_product(build_variant("A", "Gut", "Farbe")), "OPTION_DOES_NOT_EXIST"),
        (
            build_product(build_variant("A", "Gut"), productOptions=[build_option("Zustand", "Neu")]),
            "OPTION_VALUE_DOES_NOT_EXIST",
        ),
        (
            build_product(build_variant("A", "Gut"), productOptions=[build_option("A / B", "Gut")]),
            "INVALID_INPUT",
        ),
        (
            build_product(
                build_variant("A", "Gut"), productOptions=[build_option(name, "x") for name in "abcd"]
            ),
            "OPTIONS_OVER_LIMIT",
        ),
        (build_product(build_variant("A", "Gut", file={"originalSource": COVER_URL})), "INVALID_INPUT"),
    ],
)
def test_invalid_variant_input_rejects_the_whole_product(sandbox, admin, product_input, code):
    assert get_error_codes(admin(PRODUCT_SET, input=product_input)["userErrors"]) == [code]
    assert sandbox.shop.products == []


@pytest.mark.parametrize(
    ("option_name", "value", "code"),
    [
        ("option_values_ignore_case", "gut ", "DUPLICATED_OPTION_VALUE"),
        ("rejects_slash_in_option_value", "Gut / signiert", "INVALID_INPUT"),
    ],
)
def test_unusual_option_value_may_be_rejected(sandbox, admin, option_name, value, code):
    product_input = build_product(build_variant("A", "Gut"), build_variant("B", value))
    assert admin(PRODUCT_SET, input=product_input)["userErrors"] == []
    setattr(sandbox.options, option_name, True)
    assert get_error_codes(admin(PRODUCT_SET, input=product_input)["userErrors"]) == [code]


def test_product_is_limited_to_2048_variants(sandbox, admin):
    variant_inputs = [build_variant(f"S{index}", str(index)) for index in range(2049)]

    assert (
        admin.fetch_error_code(PRODUCT_SET, input=build_product(*variant_inputs)) == "MAX_INPUT_SIZE_EXCEEDED"
    )
    assert admin(PRODUCT_SET, input=build_product(*variant_inputs[:2048]))["userErrors"] == []
    product = sandbox.shop.get_product("S0")
    assert admin(VARIANTS_CREATE, id=product.id, variants=variant_inputs[2048:])["userErrors"]
    query = "query ($id: ID!) { product(id: $id) { variants(first: 2048) { nodes { id } } } }"
    assert len(admin(query, id=product.id)["variants"]["nodes"]) == 2048
    assert admin.fetch_error_code(
        "{ products(first: 1) { nodes { variants(first: 251) { nodes { id } } } } }"
    )


def test_product_set_deletes_omitted_variants(sandbox, admin, two_variant_product):
    retained_variant = sandbox.shop.get_variant("B")

    admin(
        PRODUCT_SET,
        identifier={"id": two_variant_product.id},
        input=build_product(build_variant("B", "Sehr gut", id=retained_variant.id)),
    )

    assert (two_variant_product.variants, retained_variant.title) == ((retained_variant,), "Sehr gut")


def test_product_set_may_ignore_the_inventory_item_sku(sandbox, admin):
    sandbox.options.product_set_applies_item_sku = False

    admin(
        PRODUCT_SET, input=build_product(build_variant("A", "Neu"), build_variant("B", "Gut") | {"sku": "B"})
    )

    assert list_skus(sandbox.shop.products[0]) == [None, "B"]


@pytest.mark.parametrize(
    ("title", "strategy", "expected_skus"),
    [
        ("Default Title", "DEFAULT", ["B"]),
        ("Red", "DEFAULT", ["A", "B"]),
        ("Red", "REMOVE_STANDALONE_VARIANT", ["B"]),
        ("Default Title", PRESERVE_STRATEGY, ["A", "B"]),
    ],
)
def test_bulk_create_deletes_a_standalone_variant_depending_on_strategy(
    sandbox, admin, title, strategy, expected_skus
):
    product = sandbox.shop.add_product(variants=[{"sku": "A", "title": title}])

    payload = admin(
        VARIANTS_CREATE, id=product.id, variants=[build_variant("B", "Blue", "Title")], strategy=strategy
    )

    assert (payload["userErrors"], list_skus(product)) == ([], expected_skus)


def test_default_product_needs_an_option_before_a_second_variant(sandbox, admin):
    product = sandbox.shop.add_product("A", 1)
    first_variant = product.variants[0]
    level = {"locationId": sandbox.shop.get_location().id, "availableQuantity": 2}
    second_variant = build_variant("B", "Sehr gut", inventoryQuantities=[level], mediaSrc=[COVER_URL])
    media = [{"originalSource": COVER_URL, "mediaContentType": "IMAGE"}]
    assert get_error_codes(
        admin(VARIANTS_CREATE, id=product.id, variants=[second_variant], strategy=PRESERVE_STRATEGY)[
            "userErrors"
        ]
    ) == ["INVALID_INPUT"]

    admin(OPTIONS_CREATE, id=product.id, options=[build_option("Zustand", "Gut", "Neu")])
    admin(VARIANTS_CREATE, id=product.id, variants=[second_variant], media=media, strategy=PRESERVE_STRATEGY)

    (option_json,) = admin(PRODUCT_QUERY, id=product.id)["options"]
    has_variants_by_value = {value["name"]: value["hasVariants"] for value in option_json["optionValues"]}
    assert (option_json["name"], has_variants_by_value) == (
        "Zustand",
        {"Gut": True, "Neu": False, "Sehr gut": True},
    )
    assert (sandbox.shop.get_variant("A"), sandbox.shop.get_option_values("A")) == (
        first_variant,
        {"Zustand": "Gut"},
    )
    assert (sandbox.shop.get_available("B"), sandbox.shop.get_variant("B").media) == (2, product.media)
    assert not sandbox.shop.get_variant("B").inventory_item.tracked

    admin(OPTIONS_REORDER, id=product.id, options=[build_option("Zustand", "Neu", "Sehr gut", "Gut")])
    assert list_skus(product) == ["B", "A"]


@pytest.mark.parametrize(
    ("invalid_input", "code"),
    [
        (build_variant("D", "Gut"), "VARIANT_ALREADY_EXISTS_CHANGE_OPTION_VALUE"),
        (build_variant("D", "x", optionValues=[]), "NEED_TO_ADD_OPTION_VALUES"),
        (build_variant("D", "x", mediaSrc=[COVER_URL, SPINE_URL]), "INVALID_INPUT"),
        (
            build_variant(
                "D",
                "x",
                inventoryQuantities=[{"locationId": "gid://shopify/Location/1", "availableQuantity": 1}],
            ),
            "TRACKED_VARIANT_LOCATION_NOT_FOUND",
        ),
    ],
)
def test_one_invalid_variant_rejects_the_whole_bulk_create(admin, two_variant_product, invalid_input, code):
    (error,) = admin(
        VARIANTS_CREATE, id=two_variant_product.id, variants=[build_variant("C", "Akzeptabel"), invalid_input]
    )["userErrors"]

    assert (error["code"], error["field"][:2], list_skus(two_variant_product)) == (
        code,
        ["variants", "1"],
        ["A", "B"],
    )


def test_renamed_option_is_found_by_id_and_linked_option_rejects_value_names(
    sandbox, admin, two_variant_product
):
    renamed_option = sandbox.shop.get_option("A", "Zustand")
    renamed_option.name = "Erhaltung"

    def add_variant(sku):
        variant_input = build_variant(sku, sku, optionValues=[{"optionId": renamed_option.id, "name": sku}])
        return get_error_codes(
            admin(VARIANTS_CREATE, id=two_variant_product.id, variants=[variant_input])["userErrors"]
        )

    assert add_variant("C") == []
    renamed_option.linked_metafield = {"namespace": "custom", "key": "condition"}
    assert add_variant("D") == ["CANNOT_SET_NAME_FOR_LINKED_OPTION_VALUE"]


@pytest.mark.parametrize("allows_partial", [False, True])
def test_bulk_update_is_atomic_unless_partial_updates_are_allowed(
    sandbox, admin, two_variant_product, allows_partial
):
    valid_input, invalid_input = (
        {"id": variant.id, "price": price}
        for variant, price in zip(two_variant_product.variants, ("5", "-1"), strict=True)
    )

    (error,) = admin(
        VARIANTS_UPDATE,
        id=two_variant_product.id,
        variants=[valid_input, invalid_input],
        partial=allows_partial,
    )["userErrors"]

    assert (error["field"], sandbox.shop.get_price("A")) == (
        ["variants", "1", "price"],
        5 if allows_partial else 10,
    )


@pytest.mark.parametrize("keeps_others", [True, False])
def test_bulk_update_may_drop_additional_barcodes_and_other_metafields(sandbox, admin, keeps_others):
    sandbox.options.barcode_write_keeps_others = sandbox.options.variant_update_keeps_metafields = (
        keeps_others
    )
    product = sandbox.shop.add_product("A", barcodes=["111", "222"])
    assert admin("VariantSearch", search='barcode:"222"')["nodes"] == [{"sku": "A", "barcode": "111"}]

    for key in ("one", "two"):
        metafield = {"namespace": "own", "key": key, "type": "boolean", "value": "true"}
        change = {"id": product.variants[0].id, "barcode": "333", "metafields": [metafield]}
        admin(VARIANTS_UPDATE, id=product.id, variants=[change])

    assert sandbox.shop.get_variant("A").barcodes == (("333", "222") if keeps_others else ("333",))
    assert list(sandbox.shop.get_variant_metafields("A")) == (
        ["own.one", "own.two"] if keeps_others else ["own.two"]
    )


def test_blank_barcode_may_be_rejected_but_null_clears_it(sandbox, admin):
    sandbox.options.rejects_blank_barcode = True
    product = sandbox.shop.add_product("A", barcode="111")

    for barcode, expected_barcode in (("", "111"), (None, None)):
        admin(VARIANTS_UPDATE, id=product.id, variants=[{"id": product.variants[0].id, "barcode": barcode}])
        assert sandbox.shop.get_variant("A").barcode == expected_barcode


@pytest.mark.parametrize("is_inverted", [False, True])
def test_bulk_delete_may_prune_option_values_and_replace_the_last_variant(
    sandbox, admin, two_variant_product, is_inverted
):
    sandbox.options.drops_unused_option_values = sandbox.options.replaces_last_deleted_variant = is_inverted
    first_id, last_id = (variant.id for variant in two_variant_product.variants)

    def delete_variant(variant_id):
        return get_error_codes(
            admin(VARIANTS_DELETE, id=two_variant_product.id, ids=[variant_id])["userErrors"]
        )

    assert delete_variant(first_id) == []
    assert delete_variant(first_id) == ["AT_LEAST_ONE_VARIANT_DOES_NOT_BELONG_TO_THE_PRODUCT"]
    assert two_variant_product.options[0].values == (["Gut"] if is_inverted else ["Neu", "Gut"])
    assert delete_variant(last_id) == ([] if is_inverted else ["CANNOT_DELETE_LAST_VARIANT"])
    assert two_variant_product.has_only_default_variant == is_inverted


@pytest.mark.parametrize("rejects_last", [False, True])
def test_unpublished_variant_is_not_for_sale(sandbox, admin, two_variant_product, rejects_last):
    sandbox.options.rejects_unpublishing_last_variant = rejects_last

    def mutate_and_check_for_sale(document, target):
        admin(document, id=target.id, publicationId=ONLINE_STORE_ID)
        return [sandbox.shop.is_for_sale(sku) for sku in "AB"]

    assert mutate_and_check_for_sale(UNPUBLISH, two_variant_product.variants[0]) == [False, True]
    assert mutate_and_check_for_sale(UNPUBLISH, two_variant_product.variants[1]) == [False, rejects_last]
    assert mutate_and_check_for_sale("Publish", two_variant_product.variants[0]) == [True, rejects_last]
    assert mutate_and_check_for_sale(UNPUBLISH, two_variant_product) == [False, False]


@pytest.mark.parametrize("ignores_case", [False, True])
def test_variant_is_found_by_its_custom_id(sandbox, admin, two_variant_product, ignores_case):
    sandbox.options.custom_id_ignores_case = ignores_case
    identifier = {"namespace": "own", "key": "sku"}
    lookup_query = """query ($id: UniqueMetafieldValueInput!) {
      productVariantByIdentifier(identifier: { customId: $id }) { sku } }"""
    set_mutation = """mutation ($metafields: [MetafieldsSetInput!]!) {
      metafieldsSet(metafields: $metafields) { userErrors { code } } }"""
    admin(
        "MetafieldDefinitionCreate",
        definition=identifier | {"ownerType": "PRODUCT", "name": "SKU", "type": "id"},
    )
    assert admin.fetch_error_code(lookup_query, id=identifier | {"value": "ab1"}) == "NOT_FOUND"

    definition = identifier | {"ownerType": "PRODUCTVARIANT", "name": "SKU", "type": "id"}
    admin("MetafieldDefinitionCreate", definition=definition)
    first_inputs, second_inputs = (
        [identifier | {"ownerId": variant.id, "value": "ab1"}] for variant in two_variant_product.variants
    )
    assert (
        admin.fetch_response_body(set_mutation, metafields=first_inputs)["extensions"]["cost"][
            "actualQueryCost"
        ]
        == 12
    )

    assert get_error_codes(admin(set_mutation, metafields=second_inputs)["userErrors"]) == ["TAKEN"]
    assert admin(lookup_query, id=identifier | {"value": "ab1"}) == {"sku": "A"}
    assert admin(lookup_query, id=identifier | {"value": "AB1"}) == ({"sku": "A"} if ignores_case else None)


@pytest.mark.parametrize("keeps_links", [True, False])
def test_variant_links_to_one_ready_image_of_its_product(sandbox, admin, two_variant_product, keeps_links):
    sandbox.options.files_keep_variant_links = keeps_links
    attach_mutation = """mutation ($id: ID!, $pairs: [ProductVariantAppendMediaInput!]!) {
      productVariantAppendMedia(productId: $id, variantMedia: $pairs) { userErrors { code } } }"""
    cover = sandbox.shop.add_image(two_variant_product, COVER_URL)
    pairs = [{"variantId": two_variant_product.variants[0].id, "mediaIds": [cover.id]}]

    for seconds, expected_codes in (
        (60, ["NON_READY_MEDIA"]),
        (0, []),
        (0, ["PRODUCT_VARIANT_ALREADY_HAS_MEDIA"]),
    ):
        sandbox.options.image_processing_seconds = seconds
        assert (
            get_error_codes(admin(attach_mutation, id=two_variant_product.id, pairs=pairs)["userErrors"])
            == expected_codes
        )
    admin("ProductImages", id=two_variant_product.id, files=[{"id": cover.id}])
    assert two_variant_product.variants[0].media == ((cover,) if keeps_links else ())

    admin(attach_mutation.replace("Append", "Detach"), id=two_variant_product.id, pairs=pairs)
    assert two_variant_product.variants[0].media == ()


@pytest.mark.parametrize(
    ("routes_to_highest_stock", "expected_quantities"), [(True, [1, 4]), (False, [0, 5])]
)
def test_order_routing_selects_the_highest_stock_or_the_first_location(
    sandbox, admin, routes_to_highest_stock, expected_quantities
):
    sandbox.options.routes_orders_to_highest_stock = routes_to_highest_stock
    sandbox.shop.add_product("A", 1)
    sandbox.shop.set_quantity("A", 5, sandbox.shop.add_location("Berlin"))

    sandbox.shop.sell_units("A")

    query = """{ inventoryItems(first: 1) { nodes { inventoryLevels(first: 9) { nodes {
      quantities(names: ["available"]) { quantity } } } } } }"""
    levels = admin(query)["nodes"][0]["inventoryLevels"]["nodes"]
    assert [level["quantities"][0]["quantity"] for level in levels] == expected_quantities
