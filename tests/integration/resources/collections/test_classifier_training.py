"""Training the local classifier on a sandbox shop, and assigning new books with it."""

import json
import re
import zipfile

import pytest

from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from support.catalog_scenario import TRAINING_LOG_TEXT, CatalogScenario, get_expected_collection
from support.classification_harness import MATHEMATICS_KEYWORDS
from support.servers.llm_server import (
    build_text_response,
    parse_request_titles,
)


@pytest.fixture
def catalog(harness, reduced_fold_count):
    return CatalogScenario(harness)


def get_requested_titles(llm_server):
    return {title for request in llm_server.requests for title in parse_request_titles(request)}


@pytest.mark.parametrize("is_in_feed", [True, False], ids=["text from the feed", "text from the shop"])
def test_only_the_first_predictions_need_approval(catalog, harness, is_in_feed):
    catalog.add_books(40, is_assigned=True, is_in_feed=is_in_feed)
    new_skus = catalog.add_books(20)
    assert "shelfsync approve" in catalog.sync_collections(EXIT_ACTION_REQUIRED).stderr
    assert catalog.list_assigned_skus(new_skus) == []

    sample = re.findall(r"^  (\S+)  collections none → (\w+)  (.+)$", harness.approve_all(), re.MULTILINE)
    assert len(sample) == 40
    for sku, collection, title in sample:
        assert (title, collection) == (catalog.feed_books_by_sku[sku].title, get_expected_collection(sku))
    harness.run_pipelines("drain")
    assigned_skus = catalog.list_assigned_skus(new_skus)
    assert len(assigned_skus) > 50
    assert "own shelves" in harness("explain", assigned_skus[0]).stdout
    status_text = harness("status").stdout
    assert f"{len(assigned_skus)} filed from own shelves ({len(assigned_skus) / 60:.0%})" in status_text
    assert re.search(r"trained on 120 books .* precision at least (9\d|100)\.\d%", status_text)

    later_skus = catalog.add_books(5)
    catalog.sync_collections()
    assert len(catalog.list_assigned_skus(later_skus)) > 10
    # An array of dtype "O" would contain pickled objects.
    with zipfile.ZipFile(catalog.get_classifier_path()) as archive:
        assert not any(b"'descr': '|O" in archive.read(name)[:128] for name in archive.namelist())


def test_approving_one_sku_does_not_approve_the_classifier(catalog, harness):
    catalog.add_books(40, is_assigned=True)
    new_skus = catalog.add_books(3)
    catalog.sync_collections(EXIT_ACTION_REQUIRED)
    harness("approve", new_skus[0])
    later_skus = catalog.add_books(3)
    catalog.sync_collections(EXIT_ACTION_REQUIRED)
    assert catalog.list_assigned_skus(new_skus + later_skus) == new_skus[:1]


def test_rejected_prediction_stays_rejected_after_approval_and_a_full_mark(catalog, harness):
    catalog.add_books(40, is_assigned=True)
    new_skus = catalog.add_books(3)
    catalog.sync_collections(EXIT_ACTION_REQUIRED)
    harness("reject", new_skus[0])
    catalog.sync_and_approve()
    catalog.write_config("[collections.overrides]\nX = []")
    catalog.sync_collections()
    assigned_skus = catalog.list_assigned_skus(new_skus)
    assert assigned_skus
    assert new_skus[0] not in assigned_skus


def test_stricter_precision_or_disabled_classifier_discards_held_predictions(catalog, harness):
    catalog.add_books(40, is_assigned=True)
    new_skus = catalog.add_books(3)
    for setting in ("learn = false", "min_precision = 0.999"):
        catalog.write_config()
        catalog.sync_collections(EXIT_ACTION_REQUIRED)
        catalog.write_config(setting)
        catalog.sync_collections()
        assert catalog.list_assigned_skus(new_skus) == []
        assert harness.get_status()["holds"] == []


def test_too_few_examples_are_reported_and_nothing_is_assigned(catalog, harness):
    catalog.add_books(20, is_assigned=True)
    new_skus = catalog.add_books(3)
    catalog.sync_collections()
    assert catalog.list_assigned_skus(new_skus) == []
    assert "Too few examples to train the classifier: 60" in harness("status").stdout


def test_retraining_needs_enough_new_examples_and_ignores_predictions(catalog):
    catalog.add_books(40, is_assigned=True)
    catalog.add_books(10)
    catalog.sync_and_approve()
    for count_per_collection, expected_trainings, expected_examples in ((1, 1, 120), (4, 2, 135)):
        catalog.add_books(count_per_collection, is_assigned=True)
        catalog.sync_collections()
        assert catalog.count_trainings() == expected_trainings
        assert catalog.get_genre_status()["examples"] == expected_examples


def test_changed_setting_retrains_without_unassigned_books(catalog):
    catalog.add_books(34, is_assigned=True)
    catalog.sync_collections()
    catalog.write_config("min_precision = 0.9")
    catalog.sync_collections()
    assert catalog.count_trainings() == 2


def test_manually_moved_book_becomes_an_example_and_is_not_moved_back(catalog):
    shop = catalog.shop
    catalog.add_books(40, is_assigned=True)
    new_skus = catalog.add_books(3, ["Kochen"])
    catalog.sync_and_approve()
    moved_sku = catalog.list_assigned_skus(new_skus)[0]
    shop.remove_from_collection(shop.get_collection("Kochen"), shop.get_product(moved_sku))
    shop.add_to_collection(moved_sku, "Reise")
    catalog.add_books(5, is_assigned=True)
    catalog.sync_collections()
    assert catalog.get_genre_status()["examples"] == 136
    assert shop.get_collection_titles(moved_sku) == {"Reise"}


def test_waiting_book_that_is_assigned_manually_is_not_reassigned(catalog):
    (waiting_sku,) = catalog.add_books(1, ["Kochen"])
    catalog.sync_collections()
    catalog.shop.add_to_collection(waiting_sku, "Reise")
    catalog.add_books(50, is_assigned=True)
    catalog.add_books(3)
    catalog.sync_and_approve()
    assert catalog.shop.get_collection_titles(waiting_sku) == {"Reise"}


def test_memberships_are_exported_for_waiting_books_only_after_a_change(catalog, harness):
    def sync_and_count_exports():
        harness.sandbox.clear_requests()
        catalog.sync_collections()
        return len(harness.sandbox.list_requests("bulkOperationRunQuery"))

    def list_waiting_skus():
        return [row["sku"] for row in json.loads(harness("list", "no-genre", "--json").stdout)]

    first_sku, second_sku = catalog.add_books(2, ["Kochen"])
    catalog.link_new_products()
    assert [sync_and_count_exports(), sync_and_count_exports()] == [1, 0]
    catalog.shop.add_to_collection(first_sku, "Reise")
    assert [sync_and_count_exports(), sync_and_count_exports()] == [1, 0]
    assert list_waiting_skus() == [second_sku]

    # A swap leaves the collection sizes unchanged, and is detected on the next day.
    catalog.shop.get_collection("Reise").sources[0].selections.clear()
    catalog.shop.add_to_collection(second_sku, "Reise")
    assert sync_and_count_exports() == 0
    harness.advance_clock(1)
    assert [sync_and_count_exports(), sync_and_count_exports()] == [1, 0]
    assert list_waiting_skus() == []
    catalog.add_books(1, ["Kochen"])
    catalog.link_new_products()
    assert sync_and_count_exports() == 1


def test_overrides_are_examples_and_a_corrupt_file_is_rebuilt(catalog):
    override_lines = (f"{sku} = [{get_expected_collection(sku)!r}]\n" for sku in catalog.add_books(40))
    catalog.write_config(f"[collections.overrides]\n{''.join(override_lines)}")
    catalog.add_books(3)
    catalog.sync_and_approve()
    classifier_path = catalog.get_classifier_path()
    classifier_path.write_bytes(classifier_path.read_bytes()[:1000])
    new_skus = catalog.add_books(3)
    catalog.sync_collections()
    assert len(catalog.list_assigned_skus(new_skus)) > 6


def test_classifier_trained_on_llm_answers_leaves_only_uncertain_books_and_spot_checks(
    catalog, harness, llm_server
):
    catalog.enable_llm(llm_server)
    first_skus = catalog.add_books(35) + catalog.add_books(65, [MATHEMATICS_KEYWORDS])
    catalog.sync_collections()
    assert len(catalog.list_assigned_skus(first_skus)) == 105
    assert "language model" in harness("explain", first_skus[0]).stdout

    llm_server.requests.clear()
    new_skus = catalog.add_books(40)
    no_match_skus = catalog.add_books(30, [MATHEMATICS_KEYWORDS])
    catalog.sync_and_approve()
    assert catalog.list_assigned_skus(new_skus + no_match_skus) == new_skus
    counts = catalog.get_genre_status()["shares"]
    requested_count = len(get_requested_titles(llm_server))
    assert 5 <= counts["checked"] == counts["agreed"] <= requested_count <= 30
    assert counts["own_shelves"] == 150 - requested_count


def test_prune_deletes_predictions_and_failures_of_deleted_products_but_keeps_answers(
    catalog, harness, llm_server
):
    def prune_and_count_rows():
        harness("link-products")
        harness("prune")
        tables = ("genre_predictions", "genre_failures", "genre_answers")
        return [harness.execute_sql(f"SELECT count(*) FROM {table}")[0][0] for table in tables]

    catalog.enable_llm(llm_server)
    answered_skus = catalog.add_books(35)
    catalog.sync_collections()
    llm_server.completion_handler = lambda request: build_text_response(None, refusal="Sorry.")
    new_skus = catalog.add_books(2) + catalog.add_books(1, [MATHEMATICS_KEYWORDS])
    catalog.sync_collections(EXIT_ACTION_REQUIRED)
    initial_counts = prune_and_count_rows()
    assert min(initial_counts) > 0

    # Products that only leave the feed keep their rows.
    for sku in new_skus:
        del catalog.feed_books_by_sku[sku]
    catalog.write_feed()
    catalog.sync_collections()
    assert prune_and_count_rows() == initial_counts

    for sku in (*new_skus, answered_skus[0]):
        catalog.shop.delete_variant(sku)
    assert prune_and_count_rows() == [0, 0, initial_counts[2]]


def test_max_books_per_run_does_not_limit_predictions(catalog, llm_server):
    catalog.enable_llm(llm_server)
    catalog.write_config("max_books_per_run = 2")
    catalog.add_books(40, is_assigned=True)
    new_skus = catalog.add_books(20)
    catalog.sync_and_approve()
    assert len(get_requested_titles(llm_server)) == 2
    assert len(catalog.list_assigned_skus(new_skus)) > 45


def test_choices_may_be_ids_and_file_adopted_controls_linked_products(catalog, llm_server):
    catalog.enable_llm(llm_server)
    choices = [catalog.shop.get_collection("Kochen").local_id, catalog.shop.get_collection("Reise").id]
    (manually_assigned_sku,) = catalog.add_books(1, ["Reise"], is_assigned=True)
    linked_skus = catalog.add_books(1, ["Kochen", "Reise"])
    catalog.write_config("file_adopted = false", choices)
    catalog.sync_collections()
    assert catalog.list_assigned_skus(linked_skus) == []
    assert llm_server.requests == []

    catalog.write_config("", choices)
    catalog.sync_collections()
    assert catalog.list_assigned_skus(linked_skus) == linked_skus
    assert catalog.feed_books_by_sku[manually_assigned_sku].title not in get_requested_titles(llm_server)


def test_dry_run_uses_the_stored_classifier_without_retraining(catalog, harness):
    catalog.add_books(50, is_assigned=True)
    catalog.add_books(3)
    catalog.sync_and_approve()
    catalog.add_books(2)
    catalog.link_new_products()
    harness.extra_env["SHELFSYNC_VERBOSE"] = "1"
    result = harness.dry_run_pipeline("products")
    assert "collections none → " in result.stdout
    # The summary shows that stderr includes the info log.
    assert "Collections: " in result.stderr
    assert TRAINING_LOG_TEXT not in result.stderr
