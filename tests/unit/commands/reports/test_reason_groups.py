import pytest

from shelfsync.commands.reports.reason_groups import ReasonItem, get_group_code, group_by_reason
from shelfsync.model.changes import Blocker, Reason


@pytest.mark.parametrize(
    ("messages", "expected_message"),
    [
        (["0 is invalid", "0 is invalid"], "0 is invalid"),
        (["0 is invalid", "-1 is invalid"], "… is invalid"),
        (["rate 0.7 is low", "rate 0.7 is low", "rate 0.19 is low"], "rate … is low"),
        (["titles differ: A and B", "titles differ: C D and E"], "titles differ: …"),
        (["no title", "blank price"], "no title, or similar"),
    ],
)
def test_items_with_one_code_form_one_group_with_their_common_text(messages, expected_message):
    (group,) = group_by_reason(ReasonItem("set aside", "A", message, "code") for message in messages)
    assert (group.message, group.item_count, group.example_skus) == (expected_message, len(messages), ["A"])


def test_groups_are_separated_by_category_and_code_and_sorted_by_size():
    items = [
        ReasonItem("price", "A", "0 is invalid", "first"),
        ReasonItem("price", "B", "1 is invalid", "second"),
        ReasonItem("stock", "C", "0 is invalid", "first"),
        ReasonItem("price", "D", "no title"),
        *(ReasonItem("price", sku, "no price") for sku in "EFGH"),
    ]
    groups = [(group.item_count, "".join(group.example_skus)) for group in group_by_reason(items)]
    assert groups == [(4, "EFG"), (1, "A"), (1, "B"), (1, "C"), (1, "D")]


@pytest.mark.parametrize(
    ("message_code", "reason", "blocked_by", "expected_code"),
    [
        ("unusable_price", Reason.PARSE_ERROR, None, "unusable_price"),
        (None, Reason.PARSE_ERROR, None, None),
        (None, Reason.API_ERROR, None, None),
        (None, Reason.UNDERPRICED, Blocker.PRICE, Reason.UNDERPRICED),
        (None, None, Blocker.PRICE, Blocker.PRICE),
    ],
)
def test_most_specific_code_is_used(message_code, reason, blocked_by, expected_code):
    assert get_group_code(message_code, reason, blocked_by) == expected_code
