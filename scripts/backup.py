import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.maintenance.backup import (
    BACKUP_LOCK_NAME,
    BACKUP_LOCK_TIMEOUT_SECONDS,
    back_up_state_database,
)
from shelfsync.sales.backups import back_up_sales_database
from shelfsync.store.context import RunContext


@click.command()
@record_run(BACKUP_LOCK_NAME, lock_timeout_seconds=BACKUP_LOCK_TIMEOUT_SECONDS)
def main(run: RunContext) -> None:
    """Copy the databases to state/backups, verify the copies, and delete the oldest.

    Example: shelfsync backup
    """
    if not run.home.is_dry_run:
        back_up_state_database(run)
        back_up_sales_database(run)


if __name__ == "__main__":
    main()
