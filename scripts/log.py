import time
from contextlib import closing

import click

from shelfsync.commands.entry_point import report_errors
from shelfsync.db.database import open_database
from shelfsync.store.log_entries import LOG_LEVELS, LogFilter, get_tail_start_id, iter_log_lines_after

POLL_INTERVAL_SECONDS = 0.5


@click.command()
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@click.option(
    "-n",
    "--lines",
    "line_count",
    type=click.IntRange(0, 2**62),
    default=50,
    show_default=True,
    help="Lines to print.",
)
@click.option("--run", "run_id", type=click.IntRange(1, 2**62), help="Only this run.")
@click.option("--level", type=click.Choice(LOG_LEVELS), default="info", help="Only this level and above.")
@click.option("--sku", help="Only this SKU.")
def main(follow: bool, line_count: int, run_id: int | None, level: str, sku: str | None) -> None:
    """Print the end of the log table. Times are UTC.

    Example: shelfsync log -f --level warning
    """
    log_filter = LogFilter(run_id, level, sku)
    with report_errors() as home, closing(open_database(home.database_path)) as db:
        last_entry_id = get_tail_start_id(db, log_filter, line_count)
        while True:
            for entry_id, line in iter_log_lines_after(db, log_filter, last_entry_id):
                click.echo(line)
                last_entry_id = entry_id
            if not follow:
                return
            time.sleep(POLL_INTERVAL_SECONDS)


if __name__ == "__main__":
    main()
