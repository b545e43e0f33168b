"""`shelfsync selftest` reports how the shop behaves, and leaves the shop unchanged."""

import re

import pytest

from shelfsync.sandbox import Sandbox
from shelfsync.shopify.documents import GRAPHQL_DIRECTORY, load_document
from support.harness import SyncHarness
from support.selftest_harness import (
    add_merchant_objects,
    parse_outcomes,
    run_selftest,
    run_selftest_with_order,
    snapshot_shop,
)

# Each sandbox option that the selftest detects, and a substring of the assumption that it determines.
ASSUMPTIONS_BY_OPTION = {
    "rewrites_html": "HTML is stored",
    "custom_id_ignores_case": "custom id is case-sensitive",
    "bulk_mutation_accepts_nodes": "through `nodes`",
    "denies_bulk_queries": "may run bulk queries",
    "product_set_keeps_variant_ids": "keeps the variant's ids",
    "product_set_applies_item_sku": "applies inventoryItem.sku",
    "rejects_blank_barcode": "empty string",
    "reports_all_invalid_rows": "All invalid rows",
    "accepts_null_change_from": "may be null",
    "rejects_negative_available": "may be negative",
    "sale_updates_level_timestamp": "A sale advances",
    "rejects_on_hand_below_committed": "below the committed",
    "fulfillment_updates_level_timestamp": "A fulfilment advances",
    "files_list_replaces": "left out of the list",
    "rejects_failed_file_id": "failed image can be listed",
    "stocks_new_variants": "without a quantity",
    "replies_with_variants_in_order": "in the order sent",
    "option_values_ignore_case": "values are case-sensitive",
    "rejects_slash_in_option_value": "may contain",
    "rejects_unpublishing_last_variant": "last published variant",
    "seo_write_keeps_other_part": "keeps the SEO description",
    "null_clears_unit_price": "clears a unit price",
    "tag_search_finds_drafts": "search by tag",
    "rejects_last_member_leaving": "as its last selection",
    "rejects_joining_rule_based": "only conditions",
    "rejects_removing_non_member": "does not exist can be removed",
    "returns_collection_job": "without a job",
    "rejects_duplicate_membership": "added twice",
    "rejects_deleted_member": "deleted product",
}


@pytest.fixture
def populated_harness(harness):
    return add_merchant_objects(harness)


@pytest.fixture(scope="module")
def default_outcomes(tmp_path_factory):
    with Sandbox() as sandbox, pytest.MonkeyPatch.context() as patch:
        return parse_outcomes(
            run_selftest_with_order(SyncHarness(tmp_path_factory.mktemp("home"), sandbox), patch)
        )


def test_no_check_is_skipped_with_an_order(default_outcomes):
    assert len(default_outcomes) > len(ASSUMPTIONS_BY_OPTION)
    assert set(default_outcomes.values()) == {"yes", "no"}


@pytest.mark.parametrize("bit", range(len(ASSUMPTIONS_BY_OPTION).bit_length()))
def test_each_sandbox_option_changes_exactly_its_own_outcome(harness, monkeypatch, default_outcomes, bit):
    """Option n is inverted in run `bit` if n has that bit set, so any two options differ in some run."""
    expected = dict(default_outcomes)
    for number, (option_name, substring) in enumerate(ASSUMPTIONS_BY_OPTION.items(), 1):
        if number >> bit & 1:
            setattr(harness.sandbox.options, option_name, not getattr(harness.sandbox.options, option_name))
            (assumption,) = (assumption for assumption in default_outcomes if substring in assumption)
            expected[assumption] = {"yes": "no", "no": "yes"}[default_outcomes[assumption]]

    result = run_selftest_with_order(harness, monkeypatch, exit_code=None)

    assert parse_outcomes(result) == expected
    assert result.exit_code == (3 if "FAULT  yes" in result.stdout else 0)


@pytest.mark.parametrize(
    ("option_name", "expected_impact"),
    [
        ("files_list_replaces", "an outdated cover stays beside the new one"),
        # Not in `ASSUMPTIONS_BY_OPTION`, because it has no effect without `files_list_replaces`.
        ("keeps_detached_files", "the merchant's photos are lost when a SKU becomes another article"),
    ],
)
def test_false_required_assumption_is_reported_with_its_impact(harness, option_name, expected_impact):
    setattr(harness.sandbox.options, option_name, False)

    (failure_row,) = re.findall("^FAULT.*", run_selftest(harness, exit_code=3).stdout, re.MULTILINE)

    assert failure_row.endswith(f"so {expected_impact}")


def test_every_mutation_is_sent_and_existing_objects_are_untouched(populated_harness):
    shop = populated_harness.shop
    original_snapshot = snapshot_shop(shop)
    existing_ids = set(shop._nodes)
    existing_ids |= {source.local_id for collection in shop.collections for source in collection.sources}
    for product in shop.products:
        for option in product.options:
            existing_ids |= {node.local_id for node in (option, *option.option_values)}

    def assert_nothing_is_published(_):
        assert not any(
            shop.can_sell(variant) for product in shop.products[2:] for variant in product.variants
        )
        assert len(shop.products) <= 3
        assert [collection.published_at for collection in shop.collections[1:]] in ([], [None])

    populated_harness.sandbox.after_request.append(assert_nothing_is_published)
    result = run_selftest(populated_harness)

    assert snapshot_shop(shop) == original_snapshot
    assert not shop.app_installation.metafields
    referenced_ids = re.findall(
        r"gid://shopify/(?!AppInstallation|Location|Publication|Taxonomy)\w+/([\w-]+)",
        str([request.variables for request in populated_harness.sandbox.write_requests]),
    )
    assert referenced_ids
    assert existing_ids.isdisjoint(referenced_ids)
    mutations = {
        path.stem
        for path in GRAPHQL_DIRECTORY.glob("*.graphql")
        if load_document(path.stem).startswith("mutation")
    }
    bulk_mutation_names = {
        re.match(r"\w+ ([A-Za-z]+)", operation.query)[1]
        for operation in populated_harness.sandbox.bulk.operations
    }
    # test_routing_checks.py covers these, which need an order and an `orders` section.
    routing_mutations = {"RoutingRecordsSet", "FulfillmentCreate", "TrackingUpdate"}
    assert mutations - routing_mutations - {"SelftestNodes"} <= {
        request.operation for request in populated_harness.sandbox.requests
    }
    assert {
        "ProductCreate",
        "ProductUpdate",
        "ProductImages",
        "VariantsUpdate",
        "Publish",
        "TagsAdd",
    } <= bulk_mutation_names
    skipped_assumptions = [
        assumption for assumption, outcome in parse_outcomes(result).items() if outcome == "not tried"
    ]
    assert len(skipped_assumptions) == result.stdout.count("--with-order") == 10


def test_direct_checks_run_when_bulk_mutations_are_denied(harness_both_behaviours):
    harness_both_behaviours.sandbox.options.denies_bulk_mutations = True

    outcomes = parse_outcomes(run_selftest(harness_both_behaviours, exit_code=None))

    assert outcomes["The app may run bulk mutations"] == "no"
    assert {outcome for assumption, outcome in outcomes.items() if assumption.endswith("in bulk")} == {
        "not tried"
    }
    assert {
        outcomes[assumption.removesuffix(", in bulk")] for assumption in outcomes if "in bulk" in assumption
    } == {"yes"}


def test_wait_option_covers_search_lag_and_image_processing(harness):
    harness.sandbox.options.search_lag_seconds, harness.sandbox.options.image_processing_seconds = 3600, 3
    seconds_by_operation = {"VariantSearch": 1000, "ProductMedia": 2}
    harness.sandbox.after_request.append(
        lambda request: harness.shop.advance_clock(seconds_by_operation.get(request.operation, 0) / 86_400)
    )

    for timeout_seconds, expected in ((0, "not tried"), (30, "yes")):
        outcomes = parse_outcomes(run_selftest(harness, "--wait", timeout_seconds))
        assert (
            outcomes["An image is downloaded from its URL"]
            == outcomes["A search by tag finds a draft"]
            == expected
        )


def test_failed_creation_is_one_failure_with_shopifys_message(populated_harness):
    original_snapshot = snapshot_shop(populated_harness.shop)
    populated_harness.shop.inject_product_set_error(times=99)

    (failure_row,) = re.findall("^FAULT.*", run_selftest(populated_harness, exit_code=3).stdout, re.MULTILINE)

    assert "Something went wrong" in failure_row
    assert snapshot_shop(populated_harness.shop) == original_snapshot


@pytest.mark.parametrize("operation", ["SelftestCollectionCreate", "ProductCreate", "BulkRunMutation"])
def test_clean_up_runs_after_a_lost_response(populated_harness, operation):
    original_snapshot = snapshot_shop(populated_harness.shop)
    populated_harness.sandbox.faults.inject_fault("lost_reply", operation=operation)

    run_selftest(populated_harness, exit_code=1)

    assert snapshot_shop(populated_harness.shop) == original_snapshot
