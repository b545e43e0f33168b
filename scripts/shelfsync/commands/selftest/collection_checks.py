"""Checks a collection's sources and their selections, which are the explicitly listed products."""

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckSkippedError, SelftestContext
from shelfsync.resources.collections.collection_sources import CollectionSource, fetch_collections_by_id
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import parse_gid

checks = CheckRegistry()

SOURCE_TITLE = "shelfsync selftest"


def _wait_for_membership(context: SelftestContext, *, expected: bool) -> bool:
    """Return whether the product's membership in the collection becomes `expected` before the timeout."""

    def is_member() -> bool:
        (node,) = context.shop.fetch_field(
            "InCollection", ids=[context.product_gid], collectionId=context.collection_gid
        )
        return bool(node["inCollection"])

    return context.wait_until(lambda: is_member() == expected)


def _fetch_sources(context: SelftestContext) -> list[JsonObject]:
    return list(context.shop.fetch_field("SelftestSources", id=context.collection_gid)["sources"])


def _fetch_selftest_source_gid(context: SelftestContext) -> str:
    for source in _fetch_sources(context):
        if source["title"] == SOURCE_TITLE:
            return str(source["id"])
    raise CheckSkippedError("the selftest's collection source was not created")


def _delete_other_sources(context: SelftestContext) -> None:
    source_gid = _fetch_selftest_source_gid(context)
    other_gids = [source["id"] for source in _fetch_sources(context) if source["id"] != source_gid]
    if other_gids:
        context.direct_sender.send_mutation(
            "SelftestSourcesDelete", id=context.collection_gid, sourceIds=other_gids
        )


def _build_selection_variables(context: SelftestContext) -> JsonObject:
    return {
        "id": context.collection_gid,
        "sourceId": _fetch_selftest_source_gid(context),
        "picks": [{"productId": context.product_gid}],
    }


def _change_selection(
    context: SelftestContext, mutation_name: str, **extra_variables: object
) -> JsonObject | None:
    """Add or remove the product's selection. Wait for the resulting job and return it, if there is one."""
    job: JsonObject | None = context.direct_sender.send_mutation(
        mutation_name, **_build_selection_variables(context), **extra_variables
    )["job"]
    if job:
        context.wait_until(
            lambda: (context.shop.fetch_field("JobStatus", id=job["id"]) or {"done": True})["done"]
        )
    return job


def _is_product_update_accepted(context: SelftestContext, field_name: str) -> bool:
    """Return whether `productUpdate` accepts the collection in its input field `field_name`."""
    return not context.direct_sender.send_and_get_errors(
        "ProductUpdate", product={"id": context.product_gid, field_name: [context.collection_gid]}
    )


@checks.register_check(
    "productSet adds a product to a collection, with one source",
    "new products are missing from collections, or add sources to them",
)
def check_product_set_joins_collection(context: SelftestContext) -> bool:
    return _wait_for_membership(context, expected=True) and len(_fetch_sources(context)) == 1


@checks.register_check("A product can leave a collection as its last selection")
def check_last_member_can_leave(context: SelftestContext) -> bool:
    return _is_product_update_accepted(context, "collectionsToLeave")


@checks.register_check(
    "A source can be created with a condition and no selection", "products are not assigned to collections"
)
def check_source_creation(context: SelftestContext) -> bool:
    context.direct_sender.send_mutation(
        "CollectionSourceCreate", id=context.collection_gid, title=SOURCE_TITLE
    )
    return any(source["title"] == SOURCE_TITLE for source in _fetch_sources(context))


@checks.register_check("A product can join a collection that has only conditions")
def check_rule_based_collection_join(context: SelftestContext) -> bool:
    _delete_other_sources(context)
    return _is_product_update_accepted(context, "collectionsToJoin")


@checks.register_check(
    "A selection is added to a source and removed again",
    "products are not added to or removed from collections",
)
def check_membership_add_and_remove(context: SelftestContext) -> bool:
    _delete_other_sources(context)
    # Joining may have left a selection in this source.
    context.direct_sender.send_and_get_errors("CollectionRemove", **_build_selection_variables(context))
    _change_selection(context, "CollectionAdd")
    was_added = _wait_for_membership(context, expected=True)
    _change_selection(context, "CollectionRemove")
    return was_added and _wait_for_membership(context, expected=False)


@checks.register_check(
    "A first selection replaces the placeholder condition, which replaces the last one",
    "collections are not filled, or not emptied",
)
def check_placeholder_swap(context: SelftestContext) -> bool:
    def fetch_source() -> CollectionSource:
        collection_id = parse_gid(context.collection_gid)
        return fetch_collections_by_id(context.shop, [collection_id])[collection_id].sources_by_id[
            _fetch_selftest_source_gid(context)
        ]

    _change_selection(context, "CollectionAdd", placeholders=[fetch_source().placeholder_condition_id])
    was_swapped = context.wait_until(lambda: fetch_source().sole_product_gid == context.product_gid)
    _change_selection(context, "CollectionRemoveLast")
    return was_swapped and _wait_for_membership(context, expected=False)


@checks.register_check("A selection that does not exist can be removed")
def check_missing_membership_removal(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "CollectionRemove", **_build_selection_variables(context)
    )


@checks.register_check("A selection changes synchronously, without a job")
def check_membership_change_is_synchronous(context: SelftestContext) -> bool:
    return _change_selection(context, "CollectionAdd") is None


@checks.register_check("A selection can be added twice")
def check_duplicate_membership(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "CollectionAdd", **_build_selection_variables(context)
    )


@checks.register_check("A deleted product among the selections is skipped")
def check_deleted_product_is_skipped(context: SelftestContext) -> bool:
    variables = _build_selection_variables(context)
    context.direct_sender.send_mutation("SelftestProductDelete", id=context.product_gid)
    return not context.direct_sender.send_and_get_errors("CollectionAdd", **variables)
