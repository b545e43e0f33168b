"""Which products and variants are on the storefront, and the steps that change that."""

import pytest

from shelfsync.model.publication import StorefrontState, VariantVisibilityState
from shelfsync.resources.publication import rules
from shelfsync.resources.publication.rules import (
    STATE_HIDDEN,
    STATE_PUBLISHED,
    STATE_PUBLISHED_AND_TAGGED,
    OffStorefrontReason,
)


def build_variant_state(sku, **overrides):
    defaults = {
        "product_state": StorefrontState(),
        "product_id": "1",
        "is_published": True,
        "is_managed": True,
        "has_stock": False,
        "is_sold_out_in_snapshot": False,
        "has_pending_stock": False,
    }
    return VariantVisibilityState(sku=sku, **defaults | overrides)


def decide_visibility(*states, is_grouping_enabled=True):
    changes = rules.decide_variant_visibility(states, is_grouping_enabled)
    return {change.sku: change.value.shown for change in changes}


@pytest.mark.parametrize(
    ("facts", "expected_reason"),
    [
        ({}, None),
        ({"is_variant_draft": True, "status": "DRAFT"}, OffStorefrontReason.VARIANT_DRAFT),
        ({"status": "DRAFT", "is_product_published": False}, OffStorefrontReason.PRODUCT_DRAFT),
        (
            {"awaits_first_publication": True, "is_product_published": False},
            OffStorefrontReason.AWAITING_FIRST_PUBLICATION,
        ),
        ({"is_product_hidden": True, "is_product_published": False}, OffStorefrontReason.PRODUCT_HIDDEN),
        ({"status": "ARCHIVED", "is_product_published": False}, OffStorefrontReason.PRODUCT_ARCHIVED),
        (
            {"is_product_published": False, "is_variant_hidden": True},
            OffStorefrontReason.UNPUBLISHED_MANUALLY,
        ),
        ({"is_variant_hidden": True}, OffStorefrontReason.VARIANT_HIDDEN),
    ],
)
def test_first_applicable_reason_keeps_a_subject_off_the_storefront(facts, expected_reason):
    state = StorefrontState(**facts)
    assert rules.get_off_storefront_reason(state) == expected_reason
    assert rules.is_on_storefront(state) == (expected_reason is None)


@pytest.mark.parametrize(
    ("desired_state", "is_published", "is_tagged", "expected"),
    [
        (STATE_HIDDEN, True, False, ("TagsAdd", STATE_PUBLISHED, STATE_PUBLISHED_AND_TAGGED)),
        (STATE_HIDDEN, True, True, ("Unpublish", STATE_PUBLISHED_AND_TAGGED, STATE_HIDDEN)),
        (STATE_HIDDEN, False, True, None),
        (STATE_PUBLISHED, False, True, ("Publish", STATE_HIDDEN, STATE_PUBLISHED_AND_TAGGED)),
        (STATE_PUBLISHED, True, True, ("TagsRemove", STATE_PUBLISHED_AND_TAGGED, STATE_PUBLISHED)),
        (STATE_PUBLISHED, True, False, None),
        # The merchant has unpublished the product.
        (STATE_HIDDEN, False, False, None),
        (STATE_PUBLISHED, False, False, None),
    ],
)
def test_product_passes_through_the_tagged_state(desired_state, is_published, is_tagged, expected):
    step = rules.plan_product_step(
        "gid", "store", desired_state, is_published=is_published, is_tagged=is_tagged
    )
    assert (step and (step.mutation.name, step.old_state, step.new_state)) == expected


def test_hidden_tag_is_matched_ignoring_case():
    assert rules.has_hidden_tag(["Sale", "Shelfsync-Hidden"])
    assert not rules.has_hidden_tag(["shelfsync-ignore"])


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, {"A": False}),
        ({"is_published": None}, {"A": False}),
        ({"is_published": False}, {}),
        ({"has_pending_stock": True}, {}),
        ({"is_managed": False}, {}),
        ({"product_state": StorefrontState(is_product_published=False)}, {}),
        ({"has_stock": True}, {}),
        ({"has_stock": True, "is_published": False}, {"A": True}),
        ({"has_stock": True, "is_published": None}, {}),
        ({"has_stock": True, "is_published": None, "is_sold_out_in_snapshot": True}, {"A": True}),
    ],
)
def test_visibility_follows_stock_while_a_sibling_is_for_sale(overrides, expected):
    sibling = build_variant_state("B", has_stock=True)
    assert decide_visibility(build_variant_state("A", **overrides), sibling) == expected


def test_variant_is_not_hidden_before_a_sibling_is_published_with_stock():
    assert decide_visibility(build_variant_state("A"), build_variant_state("B")) == {}
    restocked_sibling = build_variant_state("B", has_stock=True, is_published=False)
    assert decide_visibility(build_variant_state("A"), restocked_sibling) == {"B": True}


def test_all_variants_are_published_when_grouping_is_disabled():
    states = [
        build_variant_state("A", is_published=False),
        build_variant_state("B"),
        build_variant_state("C", has_stock=True),
    ]
    assert decide_visibility(*states, is_grouping_enabled=False) == {"A": True}
