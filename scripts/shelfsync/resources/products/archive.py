"""Archives imported products whose rows left the feeds more than `nightly.archive_after_days` ago."""

from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.engine import pending
from shelfsync.model.changes import PendingChange, Priority, Reason
from shelfsync.model.products import ProductValue
from shelfsync.model.undo import UndoneKey
from shelfsync.resources.products.content_diff import set_archived
from shelfsync.store import product_contents, products, undos
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRODUCT


def archive_discontinued_products(run: RunContext) -> None:
    """Queue the archiving of discontinued products. The caller holds the transaction.

    Only active products are archived, because a product becomes active again when its row returns.
    """
    db, days = run.db, run.config.nightly.archive_after_days
    skus = products.list_discontinued_primary_skus(db, run.config.feeds, clock.get_cutoff(days=days))
    undone_skus = undos.filter_skus_with_undone_key(db, skus, UndoneKey.ARCHIVING)
    for sku, content in product_contents.get_last_applied_by_sku(db, skus).items():
        if content.is_archived or sku in undone_skus:
            continue
        (content_hash,) = product_contents.save_contents(db, [set_archived(content, True)])
        change = PendingChange(
            sku,
            ProductValue(content_hash),
            reason=Reason.DISCONTINUED,
            priority=Priority.HIGH,
        )
        pending.request_changes(db, PRODUCT, [change])
        run.log.info(
            f"The product has had no feed row for {format_count(days, 'day[s]')}, and will be archived.", sku
        )

    # A product that the merchant has moved from the archive to the drafts must stay a draft.
    draft_contents = product_contents.get_last_applied_by_sku(db, products.list_archived_skus_now_draft(db))
    product_contents.save_last_applied(
        db, {sku: set_archived(content, False) for sku, content in draft_contents.items()}
    )
