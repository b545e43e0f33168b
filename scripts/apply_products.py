import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.engine.apply import compute_deadline
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.reconcile.load_check import LoadChecker
from shelfsync.resources.products.apply import apply_products, has_product_work
from shelfsync.resources.products.image_check import check_image_uploads
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRODUCT


@click.command()
@dry_run_option
@build_minutes_option(25)
@record_run("apply_products", lock_timeout_seconds=0)
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Create, publish and update the queued products, and check that Shopify has fetched their images.

    Example: shelfsync apply-products --dry-run
    """
    with open_apply_context(run, PRODUCT, is_dry_run=dry_run) as run:
        if has_product_work(run):
            # Imported here, as most runs have nothing to send.
            from shelfsync.resources.prices.apply import apply_urgent_prices

            deadline = compute_deadline(minutes)
            check_loads = LoadChecker(run).check_loads
            # A changed identity is blocked by its price.
            apply_urgent_prices(run, deadline, check_loads)
            ensure_current_snapshot(run)
            apply_products(run, deadline, check_loads=check_loads)
        if not run.home.is_dry_run:
            check_image_uploads(run)


if __name__ == "__main__":
    main()
