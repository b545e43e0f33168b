import os
import sys
from pathlib import Path

import click

from shelfsync.commands.entry_point import dry_run_option, open_read_context, verbose_option
from shelfsync.commands.maintenance.pipeline_schedules import PIPELINE_SCHEDULES
from shelfsync.core.clock import PREVIEW_TIME_VARIABLE
from shelfsync.core.dates import convert_to_timestamp, parse_date
from shelfsync.core.errors import ParseError
from shelfsync.core.installation import get_shipped_directory
from shelfsync.store import meta


@click.command()
@click.argument("pipeline", type=click.Choice(list(PIPELINE_SCHEDULES)))
@dry_run_option
@click.option(
    "--html",
    "html_path",
    metavar="FILE",
    help="With --dry-run: write an HTML preview of the changed products.",
)
@click.option(
    "--at",
    "preview_time",
    metavar="DATE",
    help="With --dry-run: apply sales and other dates as of this day or time, in the shop's time zone.",
)
@verbose_option
def main(
    preview_time: str | None,
    pipeline: str,
    dry_run: bool,
    config_path: Path | None,
    html_path: str | None,
    verbose: bool,
) -> None:
    """Run a pipeline, as cron does.

    Example: shelfsync run products --dry-run --html preview.html
    """
    arguments = ["bash", str(get_shipped_directory("pipelines") / f"{pipeline}.sh")]
    if dry_run:
        arguments.append("--dry-run")
    if verbose:
        arguments.append("--verbose")
    if config_path:
        arguments += ["--config", str(config_path)]
    if html_path:
        arguments += ["--html", html_path]
    if preview_time is not None:
        if not dry_run:
            raise click.UsageError("--at requires --dry-run.")
        os.environ[PREVIEW_TIME_VARIABLE] = _parse_preview_time(preview_time)
    os.execvpe("bash", arguments, os.environ | {"SHELFSYNC_PYTHON": sys.executable})


def _parse_preview_time(text: str) -> str:
    try:
        value = parse_date(text)
    except ParseError as error:
        raise click.BadParameter(f"{error}.", param_hint="--at") from None
    if value is None:
        raise click.BadParameter("the date is blank.", param_hint="--at")
    with open_read_context() as context:
        return convert_to_timestamp(value, meta.get_time_zone(context.db))


if __name__ == "__main__":
    main()
