"""The three-way merges."""

import pytest

from shelfsync.engine.merge import MergeAction, merge_scalar, merge_set


@pytest.mark.parametrize(
    ("last_applied", "desired", "remote", "expected"),
    [
        ("old", "old", "old", MergeAction.UNCHANGED),
        ("old", "new", "new", MergeAction.UNCHANGED),
        ("old", "new", "old", MergeAction.WRITE),
        ("old", "new", "manual", MergeAction.KEEP_OVERRIDE),
        ("old", "old", "manual", MergeAction.KEEP_OVERRIDE),
    ],
)
def test_merge_scalar(last_applied, desired, remote, expected):
    assert merge_scalar(last_applied, desired, remote) is expected


def test_merge_scalar_compares_with_is_equal():
    assert (
        merge_scalar("old", "new", "OLD", is_equal=lambda a, b: a.lower() == b.lower()) is MergeAction.WRITE
    )


def test_merge_set_removes_only_members_that_were_applied():
    merge = merge_set({"kept", "obsolete", "deleted"}, {"kept", "new"}, {"kept", "obsolete", "manual"})
    assert (merge.to_add, merge.to_remove) == ({"new"}, {"obsolete"})


def test_forced_merge_overwrites_an_override_but_not_the_desired_value():
    assert merge_scalar("old", "new", "manual", is_forced=True) is MergeAction.WRITE
    assert merge_scalar("old", "new", "new", is_forced=True) is MergeAction.UNCHANGED


def test_manually_removed_member_is_not_added_again():
    assert merge_set(set(), {"removed", "new"}, set(), previously_desired={"removed"}).to_add == {"new"}
