import sys

import click

from shelfsync.commands.entry_point import report_errors
from shelfsync.commands.maintenance.heartbeat import record_pipeline_event
from shelfsync.commands.maintenance.pipeline_schedules import PIPELINE_SCHEDULES


@click.command(hidden=True)
@click.argument("pipeline", type=click.Choice(list(PIPELINE_SCHEDULES)))
@click.argument("event", type=click.Choice(["start", "0", "1", "2", "3", "late", "stuck"]))
@click.option("--killed", "killed_step", metavar="STEP", help="A step that was killed by a signal.")
def main(pipeline: str, event: str, killed_step: str | None) -> None:
    """For the pipelines: record a start, an exit code, a missed deadline or a stuck lock.

    Example: shelfsync heartbeat stock start
    """
    with report_errors() as home:
        sys.exit(record_pipeline_event(home, pipeline, event, killed_step))


if __name__ == "__main__":
    main()
