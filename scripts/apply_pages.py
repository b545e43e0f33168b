import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.engine.apply import compute_deadline
from shelfsync.resources.publication.apply import apply_product_publication
from shelfsync.store.context import RunContext


@click.command()
@dry_run_option
@build_minutes_option(60)
@record_run("apply_pages")
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Unpublish the products that have long been sold out, and publish the restocked ones again.

    Example: shelfsync apply-pages --dry-run
    """
    with open_apply_context(run, None, is_dry_run=dry_run) as run:
        apply_product_publication(run, compute_deadline(minutes))


if __name__ == "__main__":
    main()
