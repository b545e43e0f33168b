"""Lists held changes, and applies an operator's decision to them.

A decision applies only to values that were listed to the operator, so a value that changes between the
listing and the decision stays held.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import click

from shelfsync.commands.review.hold_summary import format_hold_lines
from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, ConfigError
from shelfsync.core.output import print_heading
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.model.changes import Hold, PendingChange, Reason
from shelfsync.resources.stock import reservation_holds
from shelfsync.store import held_changes, holds
from shelfsync.store.context import RunContext

REVIEW_VALIDITY_HOURS = 24


class HoldFilter(NamedTuple):
    """Selects held changes. An empty field matches all."""

    skus: tuple[str, ...] = ()
    hold_ids: tuple[int, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.skus or self.hold_ids)


# Applies a decision to the selected changes of one hold, in the caller's transaction. Returns a message.
ReviewAction = Callable[[RunContext, Hold, list[PendingChange[Any]], HoldFilter], str]


class _HeldItem(NamedTuple):
    hold: Hold
    change: PendingChange[Any]
    reviewed_value: str

    @property
    def review_key(self) -> held_changes.ReviewKey:
        return self.hold.id, self.change.sku, self.reviewed_value

    @property
    def is_reservation(self) -> bool:
        return self.hold.kind == Reason.UNACKNOWLEDGED_SALE


def show_open_holds(run: RunContext) -> int:
    """Print a summary of each open hold, record its values as listed, and return the number of changes."""
    db = run.db
    # One transaction ensures that the recorded values are the summarized ones.
    with open_transaction(db):
        open_holds = holds.list_open_holds(db)
        held_changes.start_review(db, ())
        for hold, _ in open_holds:
            held_changes.add_hold_to_review(db, hold)
        summaries = [list(format_hold_lines(run, hold, change_count)) for hold, change_count in open_holds]
    _print_summaries(summaries)
    return sum(change_count for _, change_count in open_holds)


def apply_review_action(run: RunContext, hold_filter: HoldFilter, action: ReviewAction) -> None:
    """Apply `action` to the listed changes that match `hold_filter`.

    Matching changes that were not listed stay held. They are listed now, and the run exits with code 3.
    """
    db = run.db
    if hold_filter.skus and not hold_filter.hold_ids:
        # A SKU that has no other held change names its reservations, even before they are overdue.
        with open_transaction(db):
            held_skus = {
                item.change.sku for item in _select_items(db, hold_filter) if not item.is_reservation
            }
            reservation_holds.hold_fulfilled_reservations(run, set(hold_filter.skus) - held_skus)
    items = _select_items(db, hold_filter)
    if not items:
        _report_empty_selection(db, hold_filter)
        return
    has_listing = held_changes.has_review_since(db, clock.get_cutoff(hours=REVIEW_VALIDITY_HOURS))
    # An operator who names a SKU or a hold needs no earlier listing.
    names_reservation = items[0].is_reservation and bool(hold_filter.skus)
    if not hold_filter.is_empty and (names_reservation or not has_listing):
        has_listing = bool(_show_items(run, lambda: _select_items(db, hold_filter)))

    with open_transaction(db):
        items = _select_items(db, hold_filter)
        listed_items = []
        if has_listing:
            listed_items = [item for item in items if held_changes.remove_from_review(db, item.review_key)]
        messages = [action(run, hold, changes, hold_filter) for hold, changes in _group_by_hold(listed_items)]
    for message in messages:
        click.echo(message)
    _report_remaining_items(run, hold_filter, items)


def _report_empty_selection(db: Db, hold_filter: HoldFilter) -> None:
    """Print that nothing is held, or raise `ConfigError` if `hold_filter` names SKUs or holds."""
    if hold_filter.is_empty:
        click.echo("Only sold copies are held." if holds.list_open_holds(db) else "Nothing is held.")
        return
    criteria = [f"SKU {sku!r}" for sku in hold_filter.skus]
    criteria += [f"hold {hold_id}" for hold_id in hold_filter.hold_ids]
    raise ConfigError(
        f"No held changes match {', '.join(criteria)}. Run `shelfsync approve` to list the open holds."
    )


def _report_remaining_items(
    run: RunContext, hold_filter: HoldFilter, selected_items: list[_HeldItem]
) -> None:
    """List what still matches `hold_filter` after a decision on `selected_items`, and log an error."""

    def select_remaining_items() -> list[_HeldItem]:
        # A change that moved from a bulk hold to its reason's hold counts as unlisted. A reservation that
        # was not selected does not, because releasing it takes a command of its own.
        selected_keys = {item.review_key for item in selected_items}
        return [
            item
            for item in _select_items(run.db, hold_filter)
            if not item.is_reservation or item.review_key in selected_keys
        ]

    if not select_remaining_items():
        return
    if remaining_items := _show_items(run, select_remaining_items):
        template = (
            "change[s] [was|were] not listed with these values before, and stay[s|] held: "
            "repeat the command to include [it|them]."
        )
        run.log.error(format_count(len(remaining_items), template), EXIT_ACTION_REQUIRED)


def _select_items(db: Db, hold_filter: HoldFilter) -> list[_HeldItem]:
    """Return the items that match `hold_filter`, ordered by hold.

    Reservations match only by their hold's id, or by a SKU that has no other held change.
    """
    items = [
        _HeldItem(hold, change, reviewed_value)
        for hold, _ in holds.list_open_holds(db)
        if not hold_filter.hold_ids or hold.id in hold_filter.hold_ids
        for change, reviewed_value in held_changes.list_held_changes(db, hold, hold_filter.skus)
    ]
    if hold_filter.hold_ids:
        return items
    other_items = [item for item in items if not item.is_reservation]
    unmatched_skus = set(hold_filter.skus) - {item.change.sku for item in other_items}
    return [item for item in items if item.change.sku in unmatched_skus] + other_items


def _group_by_hold(items: Iterable[_HeldItem]) -> Iterator[tuple[Hold, list[PendingChange[Any]]]]:
    for hold, hold_items in groupby(items, lambda item: item.hold):
        yield hold, [item.change for item in hold_items]


def _show_items(run: RunContext, select_items: Callable[[], list[_HeldItem]]) -> list[_HeldItem]:
    """Select items and record them as listed in one transaction, then print and return them."""
    with open_transaction(run.db):
        items = select_items()
        change_counts = {hold.id: change_count for hold, change_count in holds.list_open_holds(run.db)}
        held_changes.start_review(run.db, (item.review_key for item in items))
        summaries = [
            list(format_hold_lines(run, hold, change_counts.get(hold.id, 0), changes))
            for hold, changes in _group_by_hold(items)
        ]
    _print_summaries(summaries)
    return items


def _print_summaries(summaries: list[list[str]]) -> None:
    """Print each hold's lines, the first in bold. Call it outside a transaction: a pager can block it."""
    for heading, *lines in summaries:
        print_heading(heading)
        for line in lines:
            click.echo(line)
