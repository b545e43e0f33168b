import click

from shelfsync.commands.entry_point import record_run
from shelfsync.core.locks import acquire_lock
from shelfsync.reconcile.refresh import refresh_snapshot
from shelfsync.store import outages
from shelfsync.store.context import RunContext
from shelfsync.store.snapshot import SNAPSHOT_LOCK_NAME, SNAPSHOT_LOCK_TIMEOUT_SECONDS


@click.command()
@record_run("link_products")
def main(run: RunContext) -> None:
    """Export the whole shop, and link its existing variants by SKU.

    Example: shelfsync link-products
    """
    outages.record_stock_run(run.db)
    with acquire_lock(run.home.state_directory, SNAPSHOT_LOCK_NAME, SNAPSHOT_LOCK_TIMEOUT_SECONDS):
        refresh_snapshot(run)


if __name__ == "__main__":
    main()
