"""The pure decisions in `resources/collections/rules.py`."""

import pytest

from shelfsync.model.changes import Blocker, ChangeStatus, Reason
from shelfsync.model.collections import FIRST_CLASSIFICATION, ClassificationSource
from shelfsync.model.products import Product
from shelfsync.resources.collections import rules
from shelfsync.resources.collections.book import CollectionAssignment

COLLECTION_IDS_BY_NAME = {"Krimi": "c1", "Kochen": "c2"}
ANSWER = CollectionAssignment(["Krimi"], "answer", ClassificationSource.LANGUAGE_MODEL)


def build_product(source=None, collections=None):
    return Product(
        id="p1",
        primary_sku="A",
        has_only_default_variant=True,
        collections=collections,
        classification_source=source,
        classification_message="earlier message",
    )


def decide_change(product, assignment=ANSWER, **options):
    return rules.decide_collection_change("A", product, assignment, COLLECTION_IDS_BY_NAME, **options)


def is_waiting(change):
    return (change.status, change.blocked_by) == (ChangeStatus.WAITING, Blocker.CLASSIFICATION)


@pytest.mark.parametrize("applied_collections", [None, "[]", '["c2"]', '["c1","c2"]'])
def test_different_collections_give_a_pending_change(applied_collections):
    decision = decide_change(build_product(collections=applied_collections))
    assert decision.change.value.ids == {"c1"}
    assert (decision.change.status, decision.change.reason) == (ChangeStatus.PENDING, None)
    assert decision.classification_source == ClassificationSource.LANGUAGE_MODEL


def test_equal_collections_give_no_change():
    assert decide_change(build_product(collections='["c1"]')).change is None
    assert decide_change(build_product(), ANSWER._replace(collections=[])).change is None


def test_stale_answer_is_applied_and_stays_queued():
    change = decide_change(build_product(), is_awaiting_answer=True).change
    assert (change.value.ids, change.reason) == ({"c1"}, Reason.MARK_AFTER_WRITE)
    assert is_waiting(decide_change(build_product(collections='["c1"]'), is_awaiting_answer=True).change)


@pytest.mark.parametrize(
    ("applied_collections", "expected_source"),
    [(None, ClassificationSource.PENDING), ('["c1"]', ClassificationSource.SETTINGS)],
)
def test_product_without_assignment_keeps_an_applied_classification(applied_collections, expected_source):
    product = build_product(ClassificationSource.SETTINGS, applied_collections)
    waiting = decide_change(product, None)
    quarantined = rules.quarantine_product("A", product, "feeds conflict")
    assert is_waiting(waiting.change)
    assert quarantined.change.status == ChangeStatus.QUARANTINED
    assert (quarantined.change.reason, quarantined.change.message) == (Reason.PARSE_ERROR, "feeds conflict")
    assert waiting.classification_source == quarantined.classification_source == expected_source


@pytest.mark.parametrize(
    ("source", "manually_assigned_ids", "expected_decision"),
    [
        (None, {"p1"}, rules.ASSIGNED_BEFORE_LINKING),
        (ClassificationSource.SKIPPED_AS_LINKED, {"p1"}, rules.ASSIGNED_BEFORE_LINKING),
        (ClassificationSource.MERCHANT, None, rules.ASSIGNED_BEFORE_LINKING),
        (ClassificationSource.MERCHANT, set(), rules.ASSIGNED_BEFORE_LINKING),
        (None, set(), None),
        (ClassificationSource.LANGUAGE_MODEL, {"p1"}, None),
        (ClassificationSource.LANGUAGE_MODEL, None, None),
    ],
)
def test_linked_product_is_skipped_only_if_the_merchant_assigned_it_first(
    source, manually_assigned_ids, expected_decision
):
    decision = rules.decide_for_linked_product("A", build_product(source), manually_assigned_ids)
    assert decision == expected_decision


def test_undecided_linked_product_waits_while_memberships_are_unknown():
    decision = rules.decide_for_linked_product("A", build_product(), None)
    assert is_waiting(decision.change)
    assert decision.classification_source is None


@pytest.mark.parametrize(
    ("source", "expected_source"),
    [
        (None, ClassificationSource.SKIPPED_AS_LINKED),
        (ClassificationSource.PENDING, ClassificationSource.SKIPPED_AS_LINKED),
        (ClassificationSource.LANGUAGE_MODEL, ClassificationSource.LANGUAGE_MODEL),
    ],
)
def test_skipping_a_linked_product_keeps_an_earlier_classification(source, expected_source):
    decision = rules.skip_linked_product(build_product(source))
    assert (decision.change, decision.classification_source) == (None, expected_source)


@pytest.mark.parametrize(
    ("source", "collections", "manually_assigned_ids", "has_answer", "expected"),
    [
        (ClassificationSource.PENDING, None, {"p1"}, False, True),
        (ClassificationSource.LOCAL_CLASSIFIER, None, {"p1"}, False, True),
        (ClassificationSource.MERCHANT_WHILE_PENDING, None, None, True, True),
        (ClassificationSource.PENDING, None, {"p1"}, True, False),
        (ClassificationSource.PENDING, None, set(), False, False),
        (ClassificationSource.PENDING, None, None, False, False),
        (ClassificationSource.LOCAL_CLASSIFIER, '["c1"]', {"p1"}, False, False),
        (ClassificationSource.SETTINGS, None, {"p1"}, False, False),
    ],
)
def test_manual_assignment_counts_only_while_the_product_waits(
    source, collections, manually_assigned_ids, has_answer, expected
):
    product = build_product(source, collections)
    assert rules.is_manually_assigned(product, manually_assigned_ids, has_answer=has_answer) is expected


@pytest.mark.parametrize(
    ("is_approved", "expected_anomaly_type"), [(False, FIRST_CLASSIFICATION), (True, None)]
)
def test_prediction_is_an_anomaly_until_the_classifier_is_approved(is_approved, expected_anomaly_type):
    decision = rules.flag_as_prediction(decide_change(build_product()), is_classifier_approved=is_approved)
    assert decision.change.anomaly_type == expected_anomaly_type
    assert decision.change.approval_key == 'guessed ["c1"]'


def test_prediction_without_a_change_is_not_flagged():
    decision = decide_change(build_product(collections='["c1"]'))
    assert rules.flag_as_prediction(decision, is_classifier_approved=False) == decision


def test_about_one_work_in_ten_is_spot_checked():
    assert 80 <= sum(rules.should_spot_check(f"work {index}") for index in range(1000)) <= 120
