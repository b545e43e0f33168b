"""Writing memberships preserves a collection's sources and the merchant's selections."""

import pytest

from support.harness import GROSS_PRICES_TOML

SKUS = ("MANUAL", "A", "B")


@pytest.fixture
def harness(harness_both_behaviours):
    harness = harness_both_behaviours
    harness.seed_inventory(**dict.fromkeys(SKUS, 1))
    harness.write_config("sku quantity", GROSS_PRICES_TOML).write_feed(*(f"{sku};1" for sku in SKUS))
    harness("fetch-feeds")
    harness("load-feeds")
    return harness


@pytest.fixture
def shop(harness):
    return harness.shop


def apply_overrides(harness, **collections_by_sku):
    """Replace the configured overrides, and mark and apply them. No change may stay in the queue."""
    override_lines = "".join(f"{sku} = {names!r}\n" for sku, names in collections_by_sku.items())
    collections_toml = f"[collections]\nchoices = []\n[collections.overrides]\n{override_lines}"
    harness.write_config("sku quantity", GROSS_PRICES_TOML + collections_toml)
    harness("mark-collections")
    harness("apply-collections")
    assert harness.execute_sql("SELECT * FROM queue WHERE resource_type = 'collections'") == []


def get_member_skus(shop, title="Krimi"):
    return {sku for sku in SKUS if title in shop.get_collection_titles(sku)}


def test_manual_collection_keeps_its_single_source(harness, shop):
    collection = shop.add_collection("Krimi", skus=["MANUAL"])
    source_id = collection.sources[0].id
    for names, expected_skus in ((["Krimi"], {"MANUAL", "A", "B"}), ([], {"MANUAL"})):
        apply_overrides(harness, A=names, B=names)
        assert get_member_skus(shop) == expected_skus
        assert [(source.id, source.conditions) for source in collection.sources] == [(source_id, [])]


def test_existing_manual_membership_is_never_removed(harness, shop):
    shop.add_collection("Krimi", skus=["MANUAL"])
    shop.add_collection("Kochen")
    harness.run_pipelines("products")
    apply_overrides(harness, MANUAL=["Krimi", "Kochen"], A=["Krimi"])
    assert harness.is_noop_run("products")
    apply_overrides(harness, MANUAL=[], A=[])
    assert get_member_skus(shop) == {"MANUAL"}
    assert get_member_skus(shop, "Kochen") == set()
    assert harness.get_status()["failures"] == []


def test_manual_membership_added_after_a_removal_is_never_removed(harness, shop):
    shop.add_collection("Krimi", skus=["MANUAL"])
    apply_overrides(harness, A=["Krimi"])
    apply_overrides(harness, A=[])
    shop.add_to_collection("A", "Krimi")
    apply_overrides(harness, A=["Krimi"])
    apply_overrides(harness, A=[])
    assert get_member_skus(shop) == {"MANUAL", "A"}


def test_membership_in_a_replacement_source_is_never_removed(harness, shop):
    collection = shop.add_collection("Krimi", skus=["MANUAL"])
    apply_overrides(harness, A=["Krimi"])
    collection.sources.clear()
    shop.add_source(collection, skus=["MANUAL", "A"])
    apply_overrides(harness, A=[])
    assert get_member_skus(shop) == {"MANUAL", "A"}


def test_collection_stays_visible_to_older_api_versions_while_filled_and_emptied(harness, shop):
    collection = shop.add_collection("Krimi")
    observed_states = set()
    harness.sandbox.before_request.append(lambda request: observed_states.add(collection.is_classic))
    for member_skus in ({"A", "B"}, set(), {"B"}):
        apply_overrides(harness, **{sku: ["Krimi"] if sku in member_skus else [] for sku in ("A", "B")})
        assert get_member_skus(shop) == member_skus
    assert observed_states == {True}
    assert [source.is_manual for source in collection.sources] == [True]


@pytest.mark.parametrize(
    "source_options",
    [
        {"tag": "krimi", "skus": []},
        {"shareable": True, "skus": ["MANUAL"]},
        {"target_type": "VARIANTS", "skus": ["MANUAL"]},
    ],
    ids=["condition", "shareable", "variants"],
)
def test_unwritable_source_is_preserved_beside_a_second_source(harness, shop, source_options):
    collection = shop.add_collection("Krimi")
    merchant_source = shop.add_source(collection, **source_options)
    initial_skus = get_member_skus(shop)
    apply_overrides(harness, A=["Krimi"])
    assert get_member_skus(shop) == initial_skus | {"A"}
    assert collection.sources[0] is merchant_source
    assert "second source" in harness("log").stdout
    apply_overrides(harness, A=[])
    assert get_member_skus(shop) == initial_skus


def test_managed_source_without_recorded_memberships_is_reused(harness, shop):
    """An earlier version added a second source, and wrote no rows to `collection_memberships`."""
    collection = shop.add_collection("Krimi", skus=["MANUAL"])
    managed_source = shop.add_source(collection, skus=["A"], tag="shelfsync-placeholder")
    managed_source.title = "shelfsync"
    apply_overrides(harness, MANUAL=[])
    harness.execute_sql(
        "UPDATE products SET collections = json_array(?) WHERE primary_sku = 'A'", collection.local_id
    )
    apply_overrides(harness, A=[], B=["Krimi"])
    assert get_member_skus(shop) == {"MANUAL", "B"}
    expected_selections = [{shop.get_product("MANUAL")}, {shop.get_product("B")}]
    assert [source.selections for source in collection.sources] == expected_selections
