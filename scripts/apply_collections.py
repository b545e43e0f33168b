import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.engine.apply import compute_deadline
from shelfsync.reconcile.load_check import LoadChecker
from shelfsync.resources.collections.apply import apply_collections
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import COLLECTIONS


@click.command()
@dry_run_option
@build_minutes_option(25)
@record_run("apply_collections", lock_timeout_seconds=0)
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Send the queued collection memberships to the shop.

    Example: shelfsync apply-collections --dry-run
    """
    with open_apply_context(run, COLLECTIONS, is_dry_run=dry_run) as apply_run:
        apply_collections(
            apply_run, compute_deadline(minutes), check_loads=LoadChecker(apply_run).check_loads
        )


if __name__ == "__main__":
    main()
