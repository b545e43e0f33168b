import re

import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.maintenance.backup import BACKUP_LOCK_NAME, BACKUP_LOCK_TIMEOUT_SECONDS
from shelfsync.core.errors import ConfigError
from shelfsync.core.locks import acquire_lock
from shelfsync.core.plurals import format_count
from shelfsync.sales.backups import erase_customer_from_backups
from shelfsync.sales.database import open_sales_database
from shelfsync.sales.erasure import erase_customer
from shelfsync.store.context import RunContext


# No `lock_timeout_seconds`: an erasure that is skipped because of a lock would look successful.
@click.command()
@click.argument("email")
@record_run("erase_customer")
def main(run: RunContext, email: str) -> None:
    """Erase a customer from state/sales.db and its backups, and keep them out of later pulls.

    Example: shelfsync erase-customer reader@example.com
    """
    if not (email.isprintable() and re.fullmatch(r"[^@\s<>]+@[^@\s<>]+", email.strip())):
        # The value is left out, because errors are logged and it may be personal data.
        raise ConfigError("EMAIL is not an e-mail address. Pass one like reader@example.com.")
    if run.home.is_dry_run:
        click.echo("Would erase the customer from state/sales.db and its backups.")
        return
    # The lock keeps a backup that started before the erasure from finishing after it.
    with (
        acquire_lock(run.home.state_directory, BACKUP_LOCK_NAME, BACKUP_LOCK_TIMEOUT_SECONDS),
        open_sales_database(run.home) as db,
    ):
        changed_count = erase_customer(db, email)
        erase_customer_from_backups(run, db, email)
    if not run.log.exit_code:
        run.log.notice(
            f"Erased the customer from {format_count(changed_count, 'record[s]')}, and from the backups. "
            "Later pulls exclude the customer too. Now update your off-site copy of state/backups."
        )


if __name__ == "__main__":
    main()
