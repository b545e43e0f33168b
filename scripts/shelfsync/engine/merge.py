"""Three-way merges, which decide whether a manual change in the shop overrides the feed.

`last_applied` is what the sync last wrote, `desired` is what the feed gives now, and `remote` is what the
shop has.
"""

import operator
from collections.abc import Callable, Hashable, Set
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

ScalarT = TypeVar("ScalarT")
MemberT = TypeVar("MemberT", bound=Hashable)


class MergeAction(Enum):
    """The result of `merge_scalar`."""

    UNCHANGED = auto()
    WRITE = auto()
    KEEP_OVERRIDE = auto()


class SetMerge(NamedTuple, Generic[MemberT]):
    """The result of `merge_set`."""

    to_add: set[MemberT]
    to_remove: set[MemberT]


def merge_scalar(
    last_applied: ScalarT,
    desired: ScalarT,
    remote: ScalarT,
    *,
    is_equal: Callable[[ScalarT, ScalarT], bool] = operator.eq,
    is_forced: bool = False,
) -> MergeAction:
    """Return whether to write `desired`.

    A `remote` value that equals neither side is a manual override, which is kept unless `is_forced`.
    `is_equal` always gets `remote` as its first argument.
    """
    if is_equal(remote, desired):
        return MergeAction.UNCHANGED
    return MergeAction.WRITE if is_forced or is_equal(remote, last_applied) else MergeAction.KEEP_OVERRIDE


def merge_set(
    last_applied: Set[MemberT],
    desired: Set[MemberT],
    remote: Set[MemberT],
    *,
    previously_desired: Set[MemberT] = frozenset(),
) -> SetMerge[MemberT]:
    """Return the members to add and to remove. A member that the sync did not add is never removed.

    A member of `previously_desired` that `remote` lacks was removed by the merchant, and is not added again.
    """
    return SetMerge(set(desired - remote - previously_desired), set((last_applied - desired) & remote))
