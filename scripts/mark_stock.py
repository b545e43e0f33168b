import click

from shelfsync.commands.entry_point import record_run
from shelfsync.engine.bulk_holds import report_bulk_holds
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.resources.stock.mark import mark_stock
from shelfsync.store import outages
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import STOCK


@click.command()
@record_run("mark_stock", lock_timeout_seconds=120, max_lock_age_minutes=30)
def main(run: RunContext) -> None:
    """Queue the quantities that differ from what the shop last confirmed.

    Example: shelfsync mark-stock
    """
    outages.record_stock_run(run.db)
    mark_stock(run, ensure_current_snapshot)
    report_bulk_holds(run, STOCK)


if __name__ == "__main__":
    main()
