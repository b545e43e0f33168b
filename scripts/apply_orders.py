import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.dry_run.order_files import print_order_files
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.engine.apply import compute_deadline
from shelfsync.resources.orders.apply import apply_orders
from shelfsync.store.context import RunContext


@click.command()
@dry_run_option
@build_minutes_option(None)
@record_run("apply_orders", lock_timeout_seconds=0, max_lock_age_minutes=60)
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Send the due orders to their suppliers, each at most once.

    Example: shelfsync apply-orders --dry-run
    """
    with open_apply_context(run, None, is_dry_run=dry_run) as run:
        if run.home.is_dry_run:
            print_order_files(run)
        else:
            apply_orders(run, compute_deadline(minutes))


if __name__ == "__main__":
    main()
