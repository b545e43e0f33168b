"""The entry points of matching. They import the matcher only for a set-up that has a matched feed."""

from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.db.database import open_transaction
from shelfsync.store import snapshot
from shelfsync.store.context import RunContext


def match_loaded_items(run: RunContext, feed_name: str) -> None:
    """Match the items of a new load, inside its transaction. Before the first export, that export does it."""
    if not run.config.matched_feeds:
        return
    from shelfsync.offers.matching.matcher import ItemMatcher

    last_snapshot = snapshot.get_last_snapshot(run.db)
    if last_snapshot and last_snapshot.match_by == run.config.shop.match_by:
        ItemMatcher(run, last_snapshot.read_at).update_matches(feed_name)


def match_items(run: RunContext, snapshot_read_at: str) -> None:
    """Bring the matches up to date with the settings, and with the snapshot of `snapshot_read_at`."""
    if not run.config.matched_feeds:
        return
    from shelfsync.offers.matching.matcher import ItemMatcher

    matcher = ItemMatcher(run, snapshot_read_at)
    if matcher.has_work():
        with open_transaction(run.db):
            matcher = ItemMatcher(run, snapshot_read_at)
            matcher.update_matches()
    for name, supplier in matcher.suppliers.items():
        if supplier.sku_map_error:
            run.log.error(
                f"Supplier {name}: {supplier.sku_map_error} Stored matches stay, and new items wait.",
                EXIT_ACTION_REQUIRED,
                alert_key=f"sku_map of {name}",
            )
