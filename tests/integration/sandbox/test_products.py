"""Products: `productSet`, tags, images, metafield definitions and pagination."""

import pytest

from shelfsync.sandbox.executor import encode_cursor
from shelfsync.shopify.documents import load_document
from support.admin_client import get_error_codes

PRODUCT_SET = """mutation ($identifier: ProductSetIdentifiers, $input: ProductSetInput!) {
  productSet(identifier: $identifier, input: $input) { product { handle } userErrors { code } }
}"""


def test_product_set_without_identifier_creates_a_duplicate_with_an_incremented_handle(sandbox, admin):
    handles = [admin(PRODUCT_SET, input={"title": "Emma 978"})["product"]["handle"] for _ in range(2)]

    assert handles == ["emma-978", "emma-979"]
    product = sandbox.shop.products[0]
    assert (product.status, product.published_at) == ("ACTIVE", None)
    assert not product.variants[0].inventory_item.tracked


def test_custom_id_requires_a_definition_and_a_metafield_without_type(sandbox, admin):
    identifier = {"namespace": "shelfsync", "key": "sku"}
    custom_id = identifier | {"value": "A"}

    def upsert_product(metafield):
        product_input = {"title": "Emma", "metafields": [metafield]}
        return get_error_codes(
            admin(PRODUCT_SET, identifier={"customId": custom_id}, input=product_input)["userErrors"]
        )

    assert upsert_product(custom_id) == ["NOT_FOUND"]
    admin(
        "MetafieldDefinitionCreate",
        definition=identifier | {"ownerType": "PRODUCT", "name": "SKU", "type": "id"},
    )
    assert upsert_product(custom_id | {"type": "id"}) == ["METAFIELD_MISMATCH"]
    assert upsert_product(custom_id) == upsert_product(custom_id) == []
    assert len(sandbox.shop.products) == 1


def test_product_set_replaces_given_lists_and_keeps_omitted_ones(sandbox, admin):
    shop = sandbox.shop
    product = shop.add_product("A", tags=["merchant's"], images=["https://example.com/a.jpg"])
    shop.set_metafield("A", "custom.shelf", "12")
    shop.add_collection("Staff picks", skus=["A"])

    def get_product_lists():
        return (
            product.tags,
            shop.get_product_metafields("A"),
            len(product.media),
            shop.get_collection_titles("A"),
        )

    admin(PRODUCT_SET, identifier={"id": product.id}, input={"tags": ["ours"]})
    assert get_product_lists() == (("ours",), {"custom.shelf": "12"}, 1, {"Staff picks"})

    admin(
        PRODUCT_SET, identifier={"id": product.id}, input={"metafields": [], "files": [], "collections": []}
    )
    assert get_product_lists() == (("ours",), {}, 0, set())


def test_comma_splits_a_tag_and_tag_search_lags(sandbox, admin):
    product = sandbox.shop.add_product("A", tags=["jane"])
    sandbox.options.search_lag_seconds = 60

    admin("TagsAdd", id=product.id, tags=["Austen, Jane"])

    assert product.tags == ("Austen", "jane")
    assert admin("TaggedProducts", search="tag:Austen")["nodes"] == []
    sandbox.options.search_lag_seconds = 0
    assert [node["id"] for node in admin("TaggedProducts", search="tag:Austen")["nodes"]] == [product.id]


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"title": "x" * 256},
        {"title": " "},
        {"files": [{"originalSource": "not a link"}]},
        {"metafields": [{"namespace": "book", "key": "pages", "type": "number_integer", "value": "1.5"}]},
        {"metafields": [{"namespace": "book", "key": "note", "type": "single_line_text_field", "value": ""}]},
    ],
)
def test_one_invalid_value_rejects_the_product(sandbox, admin, invalid_fields):
    assert admin(PRODUCT_SET, input={"title": "Emma"} | invalid_fields)["userErrors"]
    assert sandbox.shop.products == []


def test_image_with_a_dead_url_is_accepted_and_fails_after_processing(sandbox, admin):
    product = sandbox.shop.add_product("A")
    files = [{"originalSource": f"https://example.com/{name}.jpg"} for name in ("cover", "dead")]

    def fetch_image_statuses():
        (node,) = admin("ProductMedia", ids=[product.id])
        return [(image["status"], get_error_codes(image["mediaErrors"])) for image in node["media"]["nodes"]]

    sandbox.options.image_processing_seconds = 60
    assert admin("ProductImages", id=product.id, files=files)["userErrors"] == []
    assert fetch_image_statuses() == [("PROCESSING", [])] * 2
    sandbox.options.image_processing_seconds = 0
    assert fetch_image_statuses() == [("READY", []), ("FAILED", ["IMAGE_DOWNLOAD_FAILURE"])]


def test_daily_variant_limit_is_a_graphql_error_or_http_429(sandbox, admin):
    sandbox.options.daily_variant_limit = 1
    admin(PRODUCT_SET, input={"title": "First"})

    assert admin.fetch_error_code(PRODUCT_SET, input={"title": "Second"}) == "VARIANT_THROTTLE_EXCEEDED"
    sandbox.options.daily_limit_is_http_429 = True
    assert admin.post_graphql(PRODUCT_SET, input={"title": "Second"}).status_code == 429
    assert len(sandbox.shop.products) == 1


def test_last_selection_of_a_source_cannot_be_removed(sandbox, admin):
    product = sandbox.shop.add_product("A")
    collection = sandbox.shop.add_collection("Reise", skus=["A"])
    selections = [{"productId": product.id}]

    payload = admin("CollectionRemove", id=collection.id, sourceId=collection.sources[0].id, picks=selections)

    assert "must have at least one product selection" in payload["userErrors"][0]["message"]
    assert sandbox.shop.get_collection_titles("A") == {"Reise"}


def test_pagination_is_limited_to_25000_nodes(admin):
    assert admin("TaggedProducts", search="", after=encode_cursor(24_750))["nodes"] == []
    assert admin.fetch_error_code("TaggedProducts", search="", after=encode_cursor(25_000)) == "BAD_REQUEST"


def test_product_update_appends_an_image_that_can_be_reordered(sandbox, admin):
    product = sandbox.shop.add_product("A", images=["https://example.com/photo.jpg"])
    append_mutation = """mutation ($id: ID!, $url: String!) {
      productUpdate(product: { id: $id }, media: [{ originalSource: $url, mediaContentType: IMAGE }]) {
        userErrors { message } } }"""
    reorder_mutation = """mutation ($id: ID!, $media: ID!) {
      productReorderMedia(id: $id, moves: [{ id: $media, newPosition: "0" }]) {
        mediaUserErrors { code } } }"""

    assert admin(append_mutation, id=product.id, url="not a link")["userErrors"]
    admin(append_mutation, id=product.id, url="https://example.com/cover.jpg")
    photo, cover = product.media
    admin(reorder_mutation, id=product.id, media=cover.id)

    assert product.media == (cover, photo)


def test_id_of_a_failed_image_may_be_rejected(sandbox, admin):
    product = sandbox.shop.add_product("A", images=["https://example.com/dead.jpg"])
    files = [{"id": product.media[0].id}]

    assert admin("ProductImages", id=product.id, files=files)["userErrors"] == []
    sandbox.options.rejects_failed_file_id = True
    assert get_error_codes(admin("ProductImages", id=product.id, files=files)["userErrors"]) == [
        "INVALID_INPUT"
    ]


@pytest.mark.parametrize("rewrites_html", [False, True])
def test_description_html_may_be_rewritten(sandbox, admin, rewrites_html):
    sandbox.options.rewrites_html = rewrites_html
    product = sandbox.shop.add_product("A")
    input_html = (
        '<p>&quot;M&auml;r&quot; &amp; &lt;I&gt;<br/>Gut</p><ul><li><a href="?a&amp;b">x</a></li></ul>'
    )

    admin("ProductUpdate", product={"id": product.id, "descriptionHtml": input_html})

    rewritten_html = '<p>"Mär" &amp; &lt;I&gt;<br>Gut</p>\n<ul>\n<li><a href="?a&amp;b">x</a></li>\n</ul>'
    assert product.description_html == (rewritten_html if rewrites_html else input_html)


@pytest.mark.parametrize("finds_drafts", [True, False])
def test_tag_search_may_omit_drafts(sandbox, admin, finds_drafts):
    sandbox.options.tag_search_finds_drafts = finds_drafts
    sandbox.shop.add_product("A", status="DRAFT", tags=["new"])

    assert len(admin("TaggedProducts", search="tag:new")["nodes"]) == finds_drafts


def test_injected_product_set_error_applies_the_given_number_of_times(sandbox, admin):
    sandbox.shop.inject_product_set_error(times=2)

    error_codes = [
        get_error_codes(admin(PRODUCT_SET, input={"title": "Emma"})["userErrors"]) for _ in range(3)
    ]

    assert (error_codes, len(sandbox.shop.products)) == ([["GENERIC_ERROR"], ["GENERIC_ERROR"], []], 1)


def test_publication_may_have_null_channels(sandbox, admin):
    sandbox.options.null_channels = {"pos"}

    publications = admin("Publications")["nodes"]

    assert [publication["channels"] for publication in publications] == [
        None,
        {"nodes": [{"handle": "online_store"}]},
        {"nodes": [{"handle": "shop-72"}]},
    ]


def test_id_definition_can_be_deleted_only_with_its_metafields(sandbox, admin):
    identifier = {"namespace": "own", "key": "sku"}
    admin(
        "MetafieldDefinitionCreate",
        definition=identifier | {"ownerType": "PRODUCT", "name": "SKU", "type": "id"},
    )
    sandbox.shop.add_product("A")
    sandbox.shop.set_metafield("A", "own.sku", "A", "id")
    delete_without_metafields = load_document("SelftestDefinitionDelete").replace("true", "false")

    assert get_error_codes(admin(delete_without_metafields, **identifier)["userErrors"]) == [
        "ID_TYPE_DELETION_ERROR"
    ]
    assert admin("SelftestDefinitionDelete", **identifier)["userErrors"] == []
    assert (sandbox.shop.definitions, sandbox.shop.get_product_metafields("A")) == ({}, {})
