import click

from shelfsync.commands.dry_run.apply_context import open_apply_context
from shelfsync.commands.entry_point import build_minutes_option, dry_run_option, record_run
from shelfsync.config.stock_only import StockOnlyConfig
from shelfsync.engine.apply import compute_deadline
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.reconcile.load_check import LoadChecker
from shelfsync.resources.prices.apply import apply_dated_prices, apply_urgent_prices
from shelfsync.resources.publication.apply import apply_variant_visibility, republish_restocked_products
from shelfsync.resources.stock.apply import apply_stock
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import STOCK


@click.command()
@dry_run_option
@build_minutes_option(None)
@record_run("apply_stock", lock_timeout_seconds=60, max_lock_age_minutes=30)
def main(run: RunContext, dry_run: bool, minutes: float | None) -> None:
    """Send the queued quantities to the shop, zeros first, and the prices that cannot wait.

    Example: shelfsync apply-stock --dry-run
    """
    with open_apply_context(run, STOCK, is_dry_run=dry_run) as run:
        deadline = compute_deadline(minutes)
        # Waiting for an import's mark would delay the next zeros. The prices are then left for a later run.
        check_loads = LoadChecker(run, lock_timeout_seconds=0).check_loads
        apply_stock(run, deadline, ensure_current_snapshot)
        if isinstance(run.config, StockOnlyConfig):
            return
        # A unit goes on sale only at its current price, so a written price can unblock an increase.
        if apply_urgent_prices(run, deadline, check_loads):
            apply_stock(run, deadline, ensure_current_snapshot)
        apply_variant_visibility(run, deadline)
        republish_restocked_products(run, deadline)
        apply_dated_prices(run, deadline, check_loads)


if __name__ == "__main__":
    main()
