"""Lists the runs that can be undone, and previews or reverts one of them for each resource type."""

from contextlib import ExitStack
from typing import Any

import click

from shelfsync.commands.reports.sku_titles import get_titles_by_sku
from shelfsync.commands.reports.table_output import print_table
from shelfsync.commands.undo.collections import CollectionsReverter
from shelfsync.commands.undo.prices import PriceReverter
from shelfsync.commands.undo.products import ProductReverter
from shelfsync.commands.undo.reverter import LOCK_TIMEOUT_SECONDS, Reverter
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.core.locks import acquire_lock
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.shopify.ids import MAX_LIST_LENGTH
from shelfsync.store import undos, write_history
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.run_log import sanitize_line

SKU_BATCH_SIZE = 2000
MAX_LISTED_RUNS = 10
MAX_RUNS_IN_MESSAGE = 5
# As many as one request reads.
MAX_PREVIEWED_SKUS = MAX_LIST_LENGTH
# In the order in which they are sent.
REVERTER_TYPES = (PriceReverter, ProductReverter, CollectionsReverter)


def print_undoable_runs(run: RunContext) -> None:
    """Print a table of the latest runs that wrote anything revertible. A pipeline's steps form one row."""
    summaries = write_history.list_revertible_runs(run.db, MAX_LISTED_RUNS)
    if not summaries:
        click.echo("No run has written a price, a product or a collection, and stock has no undo.")
        return
    rows = (
        (run_id, time[:16], command_name, *(f"{count:,}" for count in counts))
        for run_id, time, command_name, *counts in summaries
    )
    print_table(("run", "time", "by", "products", "collections", "prices", "up", "down"), rows)
    click.echo("`shelfsync undo RUN --dry-run` shows what would be put back.")


def print_undo_preview(run: RunContext, undone_run_id: int) -> None:
    """Print what `undo_run` would restore. It reads the first `MAX_PREVIEWED_SKUS` of each resource type."""
    for reverter in _create_reverters(run, undone_run_id):
        if not reverter.skus:
            continue
        descriptions_by_sku = reverter.describe_reverts(reverter.skus[:MAX_PREVIEWED_SKUS])
        titles_by_sku = get_titles_by_sku(run, list(descriptions_by_sku))
        for sku, description in descriptions_by_sku.items():
            line = f"{sku}  {reverter.resource_type.name} {description}  {titles_by_sku[sku]}"
            click.echo(sanitize_line(line).rstrip())

        total_count, restored_count, caveat = len(reverter.skus), len(descriptions_by_sku), ""
        if total_count > MAX_PREVIEWED_SKUS:
            click.echo(
                f"Only the first {format_count(MAX_PREVIEWED_SKUS, reverter.count_template)} were compared "
                f"with the shop: `shelfsync changes --run {undone_run_id} --csv` lists all."
            )
            estimated_count = reverter.estimate_revert_count()
            if estimated_count is None:
                restored_count += total_count - MAX_PREVIEWED_SKUS
                caveat = " So would any of the rest that has changed."
            else:
                restored_count = estimated_count
                caveat = " So would any that was edited after the shop was last read."
        click.echo(
            f"Dry run: {format_count(restored_count, reverter.count_template)} would be put back; "
            f"{format_count(total_count - restored_count, '[has|have]')} changed since "
            f"and would stay.{caveat}"
        )


def undo_run(run: RunContext, undone_run_id: int) -> None:
    """Restore the values that the run replaced and that are unchanged since, and reject its new values.

    If that run was itself an undo, lift its rejections instead, so that neither value stays rejected.
    """
    db = run.db
    reverters = _create_reverters(run, undone_run_id)
    original_run_id = undos.get_undone_run_id(db, undone_run_id)
    with ExitStack() as stack:
        for reverter in reverters:
            stack.enter_context(
                acquire_lock(run.home.state_directory, reverter.lock_name, LOCK_TIMEOUT_SECONDS)
            )
        if undos.is_run_undone(db, undone_run_id):
            click.echo(
                f"Run {undone_run_id} was undone before. What that undo wrote counts as changed since."
            )
        if original_run_id is None:
            undos.insert_undo(db, run.log.run_id, undone_run_id)
        for reverter in reverters:
            _queue_reverts(reverter)
        if original_run_id is not None:
            with open_transaction(db):
                emit_event(db, Event.RETRY_REQUESTED, undos.delete_undone_values_of_run(db, original_run_id))
            for reverter in reverters:
                reverter.clear_rejections(original_run_id)
        for reverter in reverters:
            reverter.prepare_shop()
        for reverter in reverters:
            reverter.send_reverts()


def _queue_reverts(reverter: Reverter[Any]) -> None:
    if not reverter.skus:
        return
    restored_count = sum(map(reverter.queue_reverts, iter_batches(reverter.skus, SKU_BATCH_SIZE)))
    skipped_count = len(reverter.skus) - restored_count
    click.echo(
        f"Putting back {format_count(restored_count, reverter.count_template)}; "
        f"{format_count(skipped_count, '[has|have] changed since and [is|are]')} left alone."
    )


def _create_reverters(run: RunContext, run_id: int) -> list[Reverter[Any]]:
    """Return a reverter for each resource type that run `run_id`, or the run that it undid, has written.

    Raise an error if there is none, or if one of the run's writes is still in flight.
    """
    db, reverters = run.db, list[Reverter[Any]]()
    original_run_id = undos.get_undone_run_id(db, run_id)
    for reverter_type in REVERTER_TYPES:
        reverter = reverter_type(run, run_id, original_run_id)
        resource_type = reverter.resource_type
        if write_history.has_in_flight_writes(db, resource_type, run_id):
            raise ShelfsyncError(
                f"Run {run_id} has unconfirmed {resource_type.name} writes: "
                f"run `shelfsync {reverter.lock_name.replace('_', '-')}` first."
            )
        if reverter.skus or (
            original_run_id and write_history.list_revertible_skus(db, resource_type, original_run_id)
        ):
            reverters.append(reverter)
    if not reverters:
        other_runs = ", ".join(
            f"{summary.run_id} ({summary.write_count:,} at {summary.time[:16]})"
            for summary in write_history.list_revertible_runs(db, MAX_RUNS_IN_MESSAGE)
        )
        raise ConfigError(
            f"Run {run_id} changed no price, product or collection, and stock has no undo. "
            f"Runs that did: {other_runs or 'none'}."
        )
    return reverters
