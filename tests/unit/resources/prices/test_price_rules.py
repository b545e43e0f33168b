"""The decisions about a calculated price: scheduling, holds, manual overrides, rejections and undo."""

from collections import Counter

import pytest
from msgspec.structs import replace

from shelfsync.config.settings import GuardsConfig
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import Variant
from shelfsync.model.thresholds import find_threshold_violation
from shelfsync.resources.prices import guards, rejections, rules

VARIANT = Variant("A", price=1000, compare_at=2000, cost=500)
LAST_APPLIED = VARIANT.last_applied_price


def decide_change(price_result, variant=VARIANT, queued_change=None, **options):
    defaults = {"is_weekly_run": True, "is_fixed_price": False, "has_new_settings": False}
    return rules.decide_price_change(variant, price_result, "main", queued_change, **defaults | options)


@pytest.mark.parametrize("price_result", [None, LAST_APPLIED, PriceValue(1000)])
def test_missing_or_unchanged_price_needs_no_change(price_result):
    assert decide_change(price_result) is None


def test_error_message_quarantines_the_change():
    change = decide_change("the price is blank")
    assert (change.status, change.reason) == (ChangeStatus.QUARANTINED, Reason.PARSE_ERROR)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (ChangeStatus.WAITING, Blocker.PRICE_SCHEDULE, Priority.LOW)),
        ({"is_weekly_run": True}, (ChangeStatus.PENDING, None, Priority.LOW)),
        ({"is_fixed_price": True}, (ChangeStatus.PENDING, None, Priority.HIGH)),
        (
            {"queued_change": PendingChange("A", PriceValue(1050), priority=Priority.HIGH)},
            (ChangeStatus.PENDING, None, Priority.HIGH),
        ),
    ],
)
def test_change_waits_for_the_weekly_run_unless_fixed_or_already_pending(options, expected):
    change = decide_change(PriceValue(1100), **{"is_weekly_run": False} | options)
    assert (change.base_status, change.blocked_by, change.priority) == expected


@pytest.mark.parametrize(
    ("old_cents", "new_cents", "is_jump"),
    [(1000, 2000, False), (1000, 2001, True), (1000, 499, True), (100, 600, False), (0, 9000, False)],
)
def test_jump_exceeds_both_the_factor_and_the_amount(old_cents, new_cents, is_jump):
    assert rules.is_price_jump(Variant("A", price=old_cents), PriceValue(new_cents)) == is_jump


def test_approval_of_a_jump_lapses_when_the_value_or_the_manual_price_changes():
    approved_change = replace(decide_change(PriceValue(3000)), is_approved=True)
    assert decide_change(PriceValue(3000), VARIANT, approved_change).reason is None
    assert decide_change(PriceValue(3100), VARIANT, approved_change).reason == Reason.PRICE_JUMP
    edited_variant = replace(VARIANT, manual_price=900)
    assert decide_change(PriceValue(3000), edited_variant, approved_change).reason == Reason.PRICE_JUMP


@pytest.mark.parametrize(
    ("options", "expected_reason"),
    [
        ({}, None),
        ({"has_new_settings": True}, Reason.MANUAL_PRICE),
        ({"has_new_settings": True, "is_fixed_price": True}, None),
    ],
)
def test_only_new_settings_need_approval_to_replace_a_manual_price(options, expected_reason):
    variant = replace(VARIANT, manual_price=1400)
    assert decide_change(PriceValue(1050), variant, **options).reason == expected_reason


def test_approval_key_keeps_its_stored_format():
    change = decide_change(PriceValue(1050), replace(VARIANT, manual_price=1400), has_new_settings=True)
    assert change.approval_key == (
        '{"quote":{"price":1050,"compare_at":null,"cost":null},"price_by_hand":1400,"is_by_settings":true}'
    )


@pytest.mark.parametrize(
    ("desired", "remote", "expected_result", "expected_sent"),
    [
        pytest.param((1100, 2000, 500), (1400, 2500), (1100, 2000, 500), (1100, 2000, None), id="new price"),
        pytest.param((1000, 2000, 400), (1000, 2000), (1000, 2000, 400), (None, None, 400), id="new cost"),
        pytest.param((1000, 2000, 400), (1400, 2500), (None, None, 400), (None, None, 400), id="overrides"),
        pytest.param((1000, 2100, 500), (1400, 2500), (None, 2100, 500), (None, 2100, None), id="compare-at"),
        pytest.param((None, None, 400), (1400, 2500), (None, None, 400), (None, None, 400), id="cost only"),
    ],
)
def test_manual_override_lasts_until_the_feed_changes_that_part(
    desired, remote, expected_result, expected_sent
):
    merge = rules.merge_price(LAST_APPLIED, PriceValue(*desired), PriceValue(*remote, LAST_APPLIED.cost))
    assert merge == (PriceValue(*expected_result), PriceValue(*expected_sent))


@pytest.mark.parametrize(
    ("rejected", "feed_value", "is_rejected"),
    [
        ((600, 2000, 500), (600, 2100, 400), True),
        ((600, 2000, 500), (601, 2000, 500), False),
        ((1000, 2100, 500), (1000, 2100, 400), True),
        ((1000, 2100, 500), (1000, 2200, 500), False),
        ((1000, 2000, 9000), (1000, 2000, 9000), True),
        ((1000, 2000, 9000), (1000, 2000, 400), False),
        ((1000, 2000, 9000), (1100, 2000, 9000), False),
        # A cost that was written while the merchant had overridden the other parts.
        ((None, None, 9000), (1000, 2000, 9000), True),
        ((1000, 2000, None), (1000, 2000, 400), False),
    ],
)
def test_rejection_matches_the_parts_up_to_the_first_changed_one(rejected, feed_value, is_rejected):
    variant = rejections.reject_price_change(VARIANT, LAST_APPLIED, PriceValue(*rejected))
    assert rules.is_price_undone(variant, PriceValue(*feed_value)) == is_rejected


def test_rejected_price_is_quarantined_and_blocks_no_stock():
    variant = rejections.reject_price_change(VARIANT, LAST_APPLIED, PriceValue(600))
    assert decide_change(PriceValue(600), variant).reason == Reason.UNDONE
    assert rules.get_stale_price_reason(variant, PriceValue(600)) is None
    assert "10.00 → 7.00" in rules.get_stale_price_reason(variant, PriceValue(700))


def test_invalid_price_blocks_stock_unless_the_variant_is_newly_linked():
    assert "the price is blank" in rules.get_stale_price_reason(VARIANT, "the price is blank")
    assert rules.get_stale_price_reason(VARIANT, "the price is blank", is_newly_linked=True) is None


@pytest.mark.parametrize(
    ("old", "remote", "expected"),
    [
        ((900, 0), (1000, 2000), True),
        ((900, 0), (1200, 2000), False),
        ((900, 0), (1000, 0), False),
        ((0, 0), (1000, 2000), False),
    ],
)
def test_write_can_be_undone_only_while_the_shop_has_its_prices(old, remote, expected):
    assert (
        rejections.can_undo_write(PriceValue(*old), PriceValue(1000, 2000), PriceValue(*remote)) == expected
    )


def test_undo_omits_the_parts_that_were_not_written_or_were_replaced():
    undo_value = rejections.build_undo_value(
        PriceValue(900, 1800, 300), PriceValue(1000, None, 400), LAST_APPLIED
    )
    assert undo_value == PriceValue(900, None, None)


@pytest.mark.parametrize(
    ("new_cents", "is_held"),
    [
        ([1051] * 31, True),
        ([1051] * 30, False),
        ([1050] * 60, False),
        ([949] * 31, True),
        ([1201, 799] * 16, True),
        ([1200, 800] * 16, False),
    ],
)
def test_thresholds_hold_changes_to_more_than_half_of_60_prices(new_cents, is_held):
    signal_counts = Counter(decide_change(PriceValue(cents)).anomaly_signal for cents in new_cents)
    thresholds = guards.build_price_thresholds(GuardsConfig(), has_alternative_suppliers=False)
    assert bool(find_threshold_violation(thresholds, "main", signal_counts, 0, lambda limit: 60)) == is_held


@pytest.mark.parametrize(
    ("price_result", "options", "expected_reason"),
    [
        (PriceValue(1100), {}, Reason.UNVERIFIED),
        (PriceValue(1100), {"is_fixed_price": True}, None),
        (PriceValue(1000, cost=600), {}, None),
    ],
)
def test_change_of_an_unverified_price_is_held_unless_it_is_fixed(price_result, options, expected_reason):
    variant = replace(VARIANT, is_price_unverified=True)
    assert decide_change(price_result, variant, **options).reason == expected_reason
