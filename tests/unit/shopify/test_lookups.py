"""Names in the configuration resolve to the shop's locations and collections."""

import pytest

from shelfsync.core.errors import ConfigError
from shelfsync.shopify.lookups import build_location_ids_by_name, resolve_collections

COLLECTIONS = [
    {"id": f"gid://shopify/Collection/{index}", "title": title, "handle": handle}
    for index, (title, handle) in enumerate([("Crime", "crime-1"), ("Crime", "crime-2"), ("Poetry", "verse")])
]


def build_location(location_id, name, **fields):
    gid = f"gid://shopify/Location/{location_id}"
    return {"id": gid, "name": name, "isActive": True, "isFulfillmentService": False} | fields


def test_the_default_location_is_the_merchants_only_active_one():
    locations = [
        build_location("1", "Bonn", isActive=False),
        build_location("2", "App", isFulfillmentService=True),
        build_location("3", "Ulm"),
    ]
    assert build_location_ids_by_name(locations, {}) == {"2": "2", "app": "2", "3": "3", "ulm": "3", "": "3"}


def test_a_former_name_keeps_its_location_or_gets_the_default():
    previous_ids_by_name = {"renamed": "1", "closed": "9"}
    ids_by_name = build_location_ids_by_name([build_location("1", "Ulm")], previous_ids_by_name)
    assert (ids_by_name["renamed"], ids_by_name["closed"]) == ("1", "1")

    locations = [build_location("1", "Ulm"), build_location("2", "Bonn")]
    assert build_location_ids_by_name(locations, previous_ids_by_name).keys().isdisjoint({"", "closed"})


@pytest.mark.parametrize(("name", "expected_index"), [("POETRY", 2), ("verse", 2), ("crime-2", 1), ("0", 0)])
def test_a_collection_is_matched_by_title_handle_or_id(name, expected_index):
    assert resolve_collections(COLLECTIONS, [name]) == {name: COLLECTIONS[expected_index]}


@pytest.mark.parametrize(("name", "suggestion"), [("Crime", "crime-1 or crime-2"), ("Poetri", "'Poetry'")])
def test_an_ambiguous_or_unknown_collection_gets_a_suggestion(name, suggestion):
    with pytest.raises(ConfigError, match=suggestion):
        resolve_collections(COLLECTIONS, [name])
