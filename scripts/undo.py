import click

from shelfsync.commands.entry_point import dry_run_option, record_run
from shelfsync.commands.undo.command import print_undo_preview, print_undoable_runs, undo_run
from shelfsync.store.context import RunContext


@click.command()
@click.argument("undone_run_id", metavar="[RUN]", type=click.IntRange(1, 2**62), required=False)
@dry_run_option
@record_run("undo")
def main(run: RunContext, undone_run_id: int | None, dry_run: bool) -> None:
    """List the runs that can be undone, or restore the prices, products and collections that RUN changed.

    Example: shelfsync undo 812 --dry-run
    """
    if undone_run_id is None:
        print_undoable_runs(run)
    elif dry_run:
        print_undo_preview(run, undone_run_id)
    else:
        undo_run(run, undone_run_id)


if __name__ == "__main__":
    main()
