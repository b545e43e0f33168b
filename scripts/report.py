from pathlib import Path

import click

from shelfsync.commands.entry_point import record_run
from shelfsync.sales.report.render import write_report
from shelfsync.store.context import RunContext


@click.command()
@click.option(
    "--output",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here, not to state/report.html.",
)
@click.option(
    "--months",
    "month_count",
    type=click.IntRange(1, 120),
    default=12,
    show_default=True,
    help="Months of sales to cover.",
)
@record_run("report", lock_timeout_seconds=0)
def main(run: RunContext, output_path: Path | None, month_count: int) -> None:
    """Write one HTML page on sales, margins and the health of the sync.

    Example: shelfsync report --months 3
    """
    if run.home.is_dry_run:
        click.echo(f"Would write the report to {output_path or 'state/report.html'}.")
        return
    output_path = output_path or run.home.state_directory / "report.html"
    write_report(run, output_path, month_count)
    run.log.info(f"The report is in {output_path}")


if __name__ == "__main__":
    main()
