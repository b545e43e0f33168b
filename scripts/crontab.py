import sys

import click

from shelfsync.commands.entry_point import report_errors
from shelfsync.commands.maintenance.pipeline_schedules import format_crontab
from shelfsync.config.load import load_config
from shelfsync.core.installation import get_shipped_directory


@click.command()
def main() -> None:
    """Print the cron lines for this home and this installation.

    Example: (crontab -l; shelfsync crontab) | crontab -
    """
    with report_errors() as home:
        has_routing = home.config_file.exists() and load_config(home.config_file).get_order_feeds()
        directory = get_shipped_directory("pipelines")
        click.echo(format_crontab(home.path, sys.executable, directory, ["orders"] if has_routing else []))


if __name__ == "__main__":
    main()
