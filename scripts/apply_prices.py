import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.engine.apply import compute_deadline
from shelfsync.reconcile.load_check import LoadChecker
from shelfsync.resources.prices.apply import apply_prices
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRICE


@click.command()
@dry_run_option
@build_minutes_option(25)
@record_run("apply_prices", lock_timeout_seconds=0)
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Send the queued prices to the shop, and finish any bulk run.

    Example: shelfsync apply-prices --dry-run
    """
    with open_apply_context(run, PRICE, is_dry_run=dry_run) as run:
        apply_prices(run, compute_deadline(minutes), LoadChecker(run).check_loads)


if __name__ == "__main__":
    main()
