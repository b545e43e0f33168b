import json
import sys

import click

from shelfsync.commands.entry_point import open_read_context
from shelfsync.commands.reports.health import build_health_report
from shelfsync.commands.reports.status_formatting import format_status_lines
from shelfsync.core.errors import EXIT_ACTION_REQUIRED


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def main(as_json: bool) -> None:
    """Show pipelines, feeds, queues, holds and failures. Exits with 3 if a person should look.

    Example: shelfsync status --json
    """
    with open_read_context() as context:
        report = build_health_report(context)
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(format_status_lines(report)))
    sys.exit(EXIT_ACTION_REQUIRED if report["look_at"] else 0)


if __name__ == "__main__":
    main()
