"""Creates and redacts the backups of `sales.db`. The caller holds the backup lock."""

import sqlite3

from shelfsync.commands.maintenance.backup import create_backup, list_backups, rewrite_backup
from shelfsync.core.errors import ShelfsyncError
from shelfsync.sales.database import get_sales_database_path, open_sales_database
from shelfsync.sales.erasure import erase_customer
from shelfsync.store.context import RunContext


def back_up_sales_database(run: RunContext) -> None:
    """Create a backup of `sales.db`, if that file exists."""
    database_path = get_sales_database_path(run.home)
    if database_path.exists():
        with open_sales_database(run.home) as db, create_backup(run, db, database_path):
            pass


def erase_customer_from_backups(run: RunContext, db: sqlite3.Connection, email_address: str) -> None:
    """Repeat in each backup the erasure of `email_address` from `db`. Log an error for each that fails."""
    backup_paths = list_backups(run.home, get_sales_database_path(run.home))
    for backup_path in backup_paths:
        try:
            with rewrite_backup(backup_path) as backup_db:
                erase_customer(backup_db, email_address, source_db=db)
        except (ShelfsyncError, sqlite3.Error, OSError) as error:
            run.log.error(
                f"{backup_path} may still contain the customer ({error}). "
                "Run erase-customer again, or delete the file."
            )
    if not backup_paths:
        # Without a backup of the erasure, the first pull on a new server would store the customer again.
        back_up_sales_database(run)
