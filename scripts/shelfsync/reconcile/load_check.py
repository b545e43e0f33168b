"""Runs the marks that may find a load suspect, before anything is sent that depends on the load.

The pipelines run in any order, and each marks only its own resource types.
"""

from contextlib import suppress
from typing import Any

from shelfsync.core.errors import ConfigError
from shelfsync.core.locks import acquire_lock
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.store import cursors
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRICE, PRODUCT, STOCK, ResourceType

MARK_LOCK_TIMEOUT_SECONDS = 600


class LoadChecker:
    """Checks each load once. The marks are imported lazily, because most runs need none of them."""

    def __init__(self, run: RunContext, lock_timeout_seconds: float = MARK_LOCK_TIMEOUT_SECONDS) -> None:
        self._run = run
        self._lock_timeout_seconds = lock_timeout_seconds
        self._checked_load_ids: dict[str, int] | None = None

    def check_loads(self, *, should_mark_products: bool = False) -> None:
        """Run each mark that is in use, and has not seen the latest loads.

        The product mark also queues the import, which `drain` would then send ahead of its schedule. Unless
        `should_mark_products` is set, it therefore runs only if it may create or lift a bulk hold.
        """
        run = self._run
        load_ids = cursors.get_load_ids(run.db)
        if load_ids == self._checked_load_ids:
            return
        if self._is_behind(STOCK, load_ids):
            from shelfsync.resources.stock.mark import mark_stock

            with acquire_lock(run.home.state_directory, "mark_stock", self._lock_timeout_seconds):
                mark_stock(run, ensure_current_snapshot)
        if self._is_behind(PRICE, load_ids):
            from shelfsync.resources.prices.mark import PriceMarker

            with acquire_lock(run.home.state_directory, "mark_prices", self._lock_timeout_seconds):
                PriceMarker(run).mark_and_save_settings()
        if self._is_behind(PRODUCT, load_ids):
            # A mistake under `[products]` must not stop prices. `mark-products` reports it.
            with suppress(ConfigError):
                self._check_content(should_mark_products)
        self._checked_load_ids = load_ids

    def _is_behind(self, resource_type: ResourceType[Any], load_ids: dict[str, int]) -> bool:
        cursor = cursors.get_mark_cursor(self._run.db, resource_type)
        positions = cursor.positions if cursor else {}
        return any(load_ids.get(feed_name, 0) > position for feed_name, position in positions.items())

    def _check_content(self, should_mark_products: bool) -> None:
        from shelfsync.engine.marking import mark_changed_skus
        from shelfsync.resources.products.load_sampling import may_change_bulk_holds
        from shelfsync.resources.products.mark import ProductMarker

        run = self._run
        ensure_current_snapshot(run)
        marker = ProductMarker(run)
        if should_mark_products or may_change_bulk_holds(marker):
            with acquire_lock(run.home.state_directory, "mark_products", self._lock_timeout_seconds):
                mark_changed_skus(marker)
