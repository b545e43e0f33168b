import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.engine.apply import compute_deadline
from shelfsync.resources.orders.apply_shipments import apply_shipments
from shelfsync.store.context import RunContext


@click.command()
@dry_run_option
@build_minutes_option(None)
@record_run("apply_shipments", lock_timeout_seconds=0, max_lock_age_minutes=60)
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Create a fulfillment for each new parcel, and hold the lines that a supplier has refused.

    Example: shelfsync apply-shipments --dry-run
    """
    with open_apply_context(run, None, is_dry_run=dry_run) as run:
        apply_shipments(run, compute_deadline(minutes))


if __name__ == "__main__":
    main()
