from contextlib import closing
from pathlib import Path

import click

from shelfsync.commands.dry_run.state_copy import copy_state_for_dry_run
from shelfsync.commands.entry_point import config_option, report_errors
from shelfsync.config.load import load_config
from shelfsync.db.database import open_database


@click.command(hidden=True)
@config_option
def main(config_path: Path | None) -> None:
    """For the pipelines: copy the state for a dry run, and print the directory of the copy.

    Example: shelfsync copy-state
    """
    with report_errors() as home, closing(open_database(home.database_path)) as db:
        # Otherwise each step would report an invalid file.
        load_config(config_path or home.config_file)
        click.echo(copy_state_for_dry_run(db, home.state_directory))


if __name__ == "__main__":
    main()
