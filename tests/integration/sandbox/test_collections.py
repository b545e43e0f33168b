"""Collections, their sources and their members."""

import pytest

COLLECTION_UPDATE = """mutation ($collection: CollectionUpdateInput!) {
  collectionUpdate(collection: $collection) { userErrors { message } } }"""
SOURCES_QUERY = """query ($id: ID!) { collection(id: $id) { sources { __typename app { handle }
  ... on CollectionConditionsSource {
    shareable
    inclusion { conditions { __typename } selections(first: 9) { nodes { product { id } } } } } } } }"""


def try_add_selection(admin, collection, source, product):
    """Add `product` to the selections of `source`, and return whether the mutation succeeded."""
    change = {"id": source.id, "inclusion": {"selectionsToAdd": [{"productId": product.id}]}}
    collection_input = {"id": collection.id, "sourcesToUpdate": [{"condition": change}]}
    return not admin(COLLECTION_UPDATE, collection=collection_input)["userErrors"]


def test_source_types_are_distinguishable_and_only_own_sources_are_editable(sandbox, admin):
    product = sandbox.shop.add_product("A")
    collection = sandbox.shop.add_collection("Reise", skus=["A"], tag="reise")
    sandbox.shop.add_source(collection, skus=["A"], shareable=True)
    sandbox.shop.add_sub_collections(collection, sandbox.shop.add_collection("Italien"))

    rule_source, manual_source, shared_source, nested_source = admin(SOURCES_QUERY, id=collection.id)[
        "sources"
    ]

    assert rule_source["inclusion"]["conditions"] == [
        {"__typename": "CollectionSourceInclusionConditionProductTag"}
    ]
    assert manual_source["inclusion"] == {
        "conditions": [],
        "selections": {"nodes": [{"product": {"id": product.id}}]},
    }
    assert (manual_source["shareable"], shared_source["shareable"], shared_source["app"]) == (
        False,
        True,
        {"handle": "another-app"},
    )
    assert nested_source["__typename"] == "CollectionSubCollectionsSource"
    other_product = sandbox.shop.add_product("B")
    assert [try_add_selection(admin, collection, source, other_product) for source in collection.sources] == [
        True,
        True,
        False,
        False,
    ]


def test_selection_in_a_rule_based_source_makes_the_collection_non_classic(sandbox, admin):
    sandbox.shop.add_product("A")
    manual, smart = (
        sandbox.shop.add_collection("Neu", skus=["A"]),
        sandbox.shop.add_collection("Reise", tag="reise"),
    )
    product = sandbox.shop.add_product("B")

    for collection in (manual, smart):
        assert collection.is_classic
        assert try_add_selection(admin, collection, collection.sources[0], product)

    assert (manual.is_classic, smart.is_classic) == (True, False)


def test_source_can_be_deleted_unless_it_is_the_last(sandbox, admin):
    sandbox.shop.add_product("A")
    collection = sandbox.shop.add_collection("Reise", skus=["A"], tag="reise")

    error_counts = [
        len(
            admin(COLLECTION_UPDATE, collection={"id": collection.id, "sourcesToDelete": [source.id]})[
                "userErrors"
            ]
        )
        for source in collection.sources
    ]

    assert (error_counts, len(collection.sources)) == ([0, 1], 1)


def test_product_update_joins_and_leaves_the_manual_source(sandbox, admin):
    sandbox.shop.add_product("A")
    collection, product = sandbox.shop.add_collection("Neu", skus=["A"]), sandbox.shop.add_product("B")

    for field, expected_titles in (("collectionsToJoin", {"Neu"}), ("collectionsToLeave", set())):
        admin("ProductUpdate", product={"id": product.id, field: [collection.id]})
        assert (sandbox.shop.get_collection_titles("B"), len(collection.sources)) == (expected_titles, 1)


@pytest.mark.parametrize("is_rejected", [False, True])
def test_joining_rule_based_collection_and_removing_last_member_may_be_rejected(sandbox, admin, is_rejected):
    sandbox.options.rejects_joining_rule_based = sandbox.options.rejects_last_member_leaving = is_rejected
    product = sandbox.shop.add_product("A")
    manual, smart = (
        sandbox.shop.add_collection("Neu", skus=["A"]),
        sandbox.shop.add_collection("Reise", tag="reise"),
    )

    for change in ({"collectionsToJoin": [smart.id]}, {"collectionsToLeave": [manual.id]}):
        assert bool(admin("ProductUpdate", product={"id": product.id} | change)["userErrors"]) == is_rejected

    assert sandbox.shop.get_collection_titles("A") == ({"Neu"} if is_rejected else {"Reise"})


@pytest.mark.parametrize("drops_emptied_source", [False, True])
def test_created_collection_is_unpublished_and_survives_deletion_of_its_last_product(
    sandbox, admin, drops_emptied_source
):
    sandbox.options.drops_emptied_source = drops_emptied_source
    product = sandbox.shop.add_product("A")
    source = {"title": "Picks", "inclusion": {"selections": [{"productId": product.id}]}}
    create_mutation = """mutation ($collection: CollectionCreateInput!) {
      collectionCreate(collection: $collection) { collection { id } } }"""
    delete_template = "mutation ($id: ID!) { KINDDelete(input: { id: $id }) { userErrors { message } } }"

    collection = admin(create_mutation, collection={"title": "Neu", "sources": [{"source": source}]})[
        "collection"
    ]
    assert (sandbox.shop.get_collection_titles("A"), sandbox.shop.get_collection("Neu").published_at) == (
        {"Neu"},
        None,
    )

    admin(delete_template.replace("KIND", "product"), id=product.id)
    assert (sandbox.shop.products, len(sandbox.shop.get_collection("Neu").sources)) == (
        [],
        0 if drops_emptied_source else 1,
    )

    for expected_error_count in (0, 1):
        assert (
            len(admin(delete_template.replace("KIND", "collection"), id=collection["id"])["userErrors"])
            == expected_error_count
        )
    assert sandbox.shop.collections == []
