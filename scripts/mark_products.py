import click

from shelfsync.commands.entry_point import record_run
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.resources.products.mark import mark_products
from shelfsync.store.context import RunContext


@click.command()
@record_run("mark_products", lock_timeout_seconds=600, max_lock_age_minutes=0)
def main(run: RunContext) -> None:
    """Queue new products, and changes to the content of existing ones.

    First fetch the image files of each feed that has an `images` section.

    Example: shelfsync mark-products
    """
    if any(feed.images for feed in run.config.feeds.values()):
        # This is slow to import, and most feeds have no image files.
        from shelfsync.resources.products.image_fetch import fetch_image_files

        fetch_image_files(run)
    mark_products(run, ensure_current_snapshot)


if __name__ == "__main__":
    main()
