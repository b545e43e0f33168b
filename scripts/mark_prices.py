import click

from shelfsync.commands.entry_point import record_run
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.resources.prices.mark import mark_prices
from shelfsync.store.context import RunContext


@click.command()
@record_run("mark_prices", lock_timeout_seconds=600, max_lock_age_minutes=0)
def main(run: RunContext) -> None:
    """Calculate the shop prices, and queue those that have changed.

    Example: shelfsync mark-prices
    """
    mark_prices(run, ensure_current_snapshot)


if __name__ == "__main__":
    main()
