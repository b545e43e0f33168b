"""Bulk queries and mutations, and the storage of their files."""

import pytest

from shelfsync.shopify.documents import load_document
from support.admin_client import get_error_codes


@pytest.fixture
def tag_inputs(sandbox):
    return [{"id": sandbox.shop.add_product(f"S{index}").id, "tags": ["done"]} for index in range(6)]


def count_tagged_products(sandbox):
    return sum(product.has_tag("done") for product in sandbox.shop.products)


def test_completed_mutation_has_unordered_results_and_may_have_failed_lines(sandbox, admin, tag_inputs):
    sandbox.shop.delete_variant("S2")
    del tag_inputs[4]["tags"]

    status = admin.wait_for_bulk_status(admin.start_bulk_mutation("TagsAdd", tag_inputs))

    assert (status["status"], status["objectCount"]) == ("COMPLETED", "6")
    results = {line["__lineNumber"]: line for line in admin.download_lines(status["url"])}
    assert list(results) != sorted(results) == list(range(6))
    assert results[2]["data"]["tagsAdd"]["userErrors"] and "data" not in results[4]
    assert count_tagged_products(sandbox) == 4

    sandbox.bulk.expire_results()
    assert admin.session.get(status["url"]).status_code == 400


def test_failed_operation_may_execute_more_lines_than_it_reports(sandbox, admin, tag_inputs):
    sandbox.bulk.fail_next_operation(after_lines=4, unreported=1)

    status = admin.wait_for_bulk_status(admin.start_bulk_mutation("TagsAdd", tag_inputs))

    assert (status["status"], status["url"]) == ("FAILED", None)
    assert (len(admin.download_lines(status["partialDataUrl"])), count_tagged_products(sandbox)) == (3, 4)


def test_operations_can_be_paused_and_a_sixth_concurrent_one_is_rejected(sandbox, admin, tag_inputs):
    sandbox.bulk.pause_operations(after_lines=2)
    first, *_, sixth = (admin.start_bulk_mutation("TagsAdd", tag_inputs) for _ in range(6))

    assert get_error_codes(sixth["userErrors"]) == ["OPERATION_IN_PROGRESS"]
    assert (admin.wait_for_bulk_status(first)["status"], count_tagged_products(sandbox)) == ("RUNNING", 2)
    sandbox.bulk.resume_operations()
    assert (admin.wait_for_bulk_status(first)["status"], count_tagged_products(sandbox)) == ("COMPLETED", 6)


def test_upload_requires_the_file_field_last_no_token_and_content(admin, tag_inputs):
    assert admin.upload_lines(tag_inputs, file_first=True)[0] == 400
    assert admin.upload_lines(tag_inputs, **{"X-Shopify-Access-Token": admin.token})[0] == 400
    assert get_error_codes(admin.start_bulk_mutation("TagsAdd", [])["userErrors"]) == [
        "INVALID_STAGED_UPLOAD_FILE"
    ]


def test_query_result_has_child_lines_separate_from_their_parents(sandbox, admin):
    status = admin.wait_for_bulk_status(admin("BulkRunQuery", query=load_document("ExportMedia")))
    assert status["url"] is None
    product_ids = [sandbox.shop.add_product(sku, images=["https://example.com/a.jpg"]).id for sku in "AB"]

    status = admin.wait_for_bulk_status(admin("BulkRunQuery", query=load_document("ExportMedia")))

    assert [line.get("__parentId") for line in admin.download_lines(status["url"])] == [
        None,
        None,
        *product_ids,
    ]


@pytest.mark.parametrize(
    "query",
    [
        "{ products { nodes { id } } }",
        "{ products { edges { node { media { edges { node { id } } } } } } }",
        "{ shop { id } }",
    ],
)
def test_invalid_bulk_query_is_rejected(admin, query):
    assert get_error_codes(admin("BulkRunQuery", query=query)["userErrors"]) == ["INVALID"]


@pytest.mark.parametrize("is_user_error", [False, True])
def test_queries_and_mutations_are_denied_independently(sandbox, admin, is_user_error):
    sandbox.options.bulk_denial_is_user_error = is_user_error
    _, path = admin.upload_lines([{"id": sandbox.shop.add_product("A").id, "tags": ["new"]}])

    def try_start(name, **variables):
        body = admin.fetch_response_body(name, **variables)
        (payload,) = body["data"].values()
        is_running = bool(payload and payload["bulkOperation"])
        assert ("errors" in body) == (not is_running and not is_user_error)
        return is_running

    for denies_queries in (True, False):
        sandbox.options.denies_bulk_queries = denies_queries
        sandbox.options.denies_bulk_mutations = not denies_queries
        assert try_start("BulkRunQuery", query=load_document("ExportMedia")) != denies_queries
        assert try_start("BulkRunMutation", mutation=load_document("TagsAdd"), path=path) == denies_queries


def test_bulk_mutation_may_require_edges_instead_of_nodes(sandbox, admin):
    sandbox.options.bulk_mutation_accepts_nodes = False
    _, path = admin.upload_lines([{"input": {"title": "Emma"}}])
    document_template = """mutation ($input: ProductSetInput!) {
      productSet(input: $input) { product { variants(first: 1) { X } } } }"""

    for selection, expected_codes in (("nodes { id }", ["INVALID_MUTATION"]), ("edges { node { id } }", [])):
        payload = admin("BulkRunMutation", mutation=document_template.replace("X", selection), path=path)
        assert get_error_codes(payload["userErrors"]) == expected_codes
