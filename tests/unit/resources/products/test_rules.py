"""The pending change that the product rules decide for a SKU."""

import pytest
from msgspec.structs import replace

from shelfsync.model.changes import Blocker, ChangeStatus, Reason
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_content import CreationSettings
from shelfsync.resources.products import rules
from shelfsync.resources.products.content_diff import list_pending_keys, set_archived
from shelfsync.resources.products.rules import LinkedVariant, ProductDecision
from unit.resources.products.builders import (
    ISBN,
    OTHER_ISBN,
    PRODUCT,
    VARIANT,
    build_content,
    build_feed_content,
)

ONLY_VARIANT = LinkedVariant(VARIANT, PRODUCT, has_siblings=False)
OTHER_ITEM = build_feed_content(title="Der Zauberberg", barcode=OTHER_ISBN)


@pytest.mark.parametrize(
    ("status", "duplicate_sku", "expected"),
    [
        ("active", None, (1, ChangeStatus.PENDING, Blocker.SUSPECT_LOAD)),
        ("draft", None, (None, ChangeStatus.PENDING, Blocker.SUSPECT_LOAD)),
        ("active", "B", (1, ChangeStatus.WAITING, Blocker.DUPLICATE_PRODUCT)),
    ],
)
def test_creation_publishes_an_active_product_and_waits_for_a_duplicate(status, duplicate_sku, expected):
    creation = CreationSettings("A", status, PriceValue(100))
    change = rules.decide_product_creation("A", build_feed_content(), creation, "main", duplicate_sku).change
    assert (change.value.published, change.status, change.blocked_by) == expected


def test_initial_sync_counts_the_feed_content_as_applied():
    decision = rules.decide_initial_sync("A", build_feed_content(), None, is_unpublished_import=False)
    assert decision == ProductDecision(last_applied_content=build_content())


def test_initial_sync_compares_tax_collections_and_fields_with_a_policy():
    feed_content = build_feed_content(vendor="Reclam", tax={"7%": True}, policies={"vendor": "always"})
    decision = rules.decide_initial_sync("A", feed_content, None, is_unpublished_import=False)
    assert list_pending_keys(decision.last_applied_content, decision.desired_content) == ["tax", "vendor"]


def test_unpublished_import_is_held():
    change = rules.decide_initial_sync("A", build_feed_content(), None, is_unpublished_import=True).change
    assert (change.base_status, change.reason) == (ChangeStatus.HELD, Reason.UNPUBLISHED)


def test_field_that_the_feed_does_not_provide_keeps_its_value():
    decision = rules.decide_product_update(ONLY_VARIANT, build_content(vendor="Reclam"), build_feed_content())
    assert decision == ProductDecision()


def test_field_with_the_never_policy_is_not_updated():
    feed_content = build_feed_content(vendor="Insel", policies={"vendor": "never"})
    assert (
        rules.decide_product_update(ONLY_VARIANT, build_content(vendor="Reclam"), feed_content).change is None
    )


@pytest.mark.parametrize(
    ("feed_content", "expected"),
    [
        (build_feed_content(vendor="Insel"), None),
        (build_feed_content(vendor=""), rules.ANOMALY_FIELDS_CLEARED),
        (build_feed_content(vendor="Insel", rules="other"), rules.ANOMALY_RULES_CHANGED),
        (build_feed_content(tax={"7%": True}, rules="other"), None),
    ],
)
def test_update_has_the_anomaly_type_of_its_cause(feed_content, expected):
    decision = rules.decide_product_update(ONLY_VARIANT, build_content(vendor="Reclam"), feed_content)
    assert decision.change.anomaly_type == expected


def test_changed_rules_without_effect_are_stored_without_a_change():
    decision = rules.decide_product_update(ONLY_VARIANT, build_content(), build_feed_content(rules="other"))
    assert decision == ProductDecision(last_applied_content=build_content(rules="other"))


def test_returning_row_reverses_the_archiving():
    decision = rules.decide_product_update(
        ONLY_VARIANT, set_archived(build_content(), True), build_feed_content()
    )
    assert decision.change
    assert not decision.desired_content.is_archived


def test_new_identity_replaces_every_field_once_the_price_is_current():
    linked_variant = ONLY_VARIANT._replace(stale_price_reason="its price is queued")
    decision = rules.decide_product_update(
        linked_variant, build_content(barcode=ISBN, vendor="Reclam"), OTHER_ITEM
    )
    assert decision.desired_content.fields == OTHER_ITEM.fields
    assert decision.desired_content.policies.keys() == {"title", "barcode", "vendor", "description", "images"}
    assert decision.change.blocked_by == Blocker.PRICE


@pytest.mark.parametrize(
    ("group_key", "is_sold_out", "expected_status"),
    [
        ("old", True, ChangeStatus.PENDING),
        ("old", False, ChangeStatus.WAITING),
        (None, True, ChangeStatus.QUARANTINED),
    ],
)
def test_variant_that_leaves_its_group_is_retired_once_sold_out(group_key, is_sold_out, expected_status):
    variant = replace(VARIANT, group_key=group_key)
    linked_variant = LinkedVariant(variant, PRODUCT, True, group_key and "new", is_sold_out)
    decision = rules.decide_product_update(linked_variant, build_content(barcode=ISBN), OTHER_ITEM)
    assert decision.change.status == expected_status
    assert group_key is None or decision.desired_content.variant.is_retired


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"book.condition": ["single_line_text_field", "Gut"]}, "Gut"),
        ({"options": [["Size", "M"], ["Zustand", "Neu"]]}, "Neu"),
        ({}, None),
    ],
)
def test_applied_condition_comes_from_the_metafield_or_the_option(fields, expected):
    assert rules.get_applied_condition(build_content(fields), ["{size}", "{condition}"]) == expected
