import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.nightly import run_nightly_tasks
from shelfsync.core.locks import acquire_lock
from shelfsync.reconcile.refresh import refresh_snapshot
from shelfsync.store import outages
from shelfsync.store.context import RunContext
from shelfsync.store.snapshot import SNAPSHOT_LOCK_NAME, SNAPSHOT_LOCK_TIMEOUT_SECONDS


@click.command()
@click.option("--just-linked", is_flag=True, help="Use the export that link-products has just made.")
@record_run("mark_drift", lock_timeout_seconds=0)
def main(run: RunContext, just_linked: bool) -> None:
    """Compare the shop with the feeds, queue repairs, and summarize what is held or set aside.

    Example: shelfsync mark-drift
    """
    if not just_linked:
        outages.record_stock_run(run.db)
        with acquire_lock(run.home.state_directory, SNAPSHOT_LOCK_NAME, SNAPSHOT_LOCK_TIMEOUT_SECONDS):
            refresh_snapshot(run)
    run_nightly_tasks(run)


if __name__ == "__main__":
    main()
