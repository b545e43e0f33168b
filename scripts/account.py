from pathlib import Path

import click

from shelfsync.commands.dry_run.text_report import format_dry_run_report
from shelfsync.commands.entry_point import open_read_context


@click.command(hidden=True)
@click.option(
    "--html",
    "html_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the HTML preview to this file.",
)
def main(html_path: Path | None) -> None:
    """For the pipelines: print the changes that a dry run would send, hold, leave waiting or set aside.

    Example: shelfsync account --html preview.html
    """
    with open_read_context() as context:
        for line in format_dry_run_report(context):
            click.echo(line)
        if html_path:
            from shelfsync.commands.dry_run.html_preview import write_preview

            write_preview(context, html_path)
            click.echo(f"The products are shown in {html_path}.")


if __name__ == "__main__":
    main()
