"""Links SKUs to the variants in the snapshot, and unlinks those whose variant was deleted or renamed."""

from collections.abc import Collection

from msgspec.structs import replace

from shelfsync.db.database import open_transaction
from shelfsync.model.products import LinkProblem
from shelfsync.reconcile.sku_spelling import rename_skus_to_feed_spelling
from shelfsync.resources.stock.tracking import discard_obsolete_reviews
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid
from shelfsync.store import inventory_levels, reservations, sku_aliases, snapshot_variants, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event

SKUS_PER_TRANSACTION = 20_000


def unlink_deleted_variants(run: RunContext, shop: ShopifyClient) -> None:
    """Unlink the variants that are missing from the snapshot, once Shopify confirms that they are deleted.

    A variant that was created during the export is missing from the snapshot too.
    """
    skus_by_gid = {
        format_gid("ProductVariant", variant_id): sku
        for variant_id, sku in snapshot_variants.get_missing_skus_by_variant_id(run.db).items()
    }
    nodes_by_gid = shop.fetch_nodes_by_id("Variants", list(skus_by_gid), MAX_LIST_LENGTH)
    deleted_skus = [skus_by_gid[gid] for gid, node in nodes_by_gid.items() if node is None]
    with open_transaction(run.db):
        _unlink_skus(run, deleted_skus, LinkProblem.DELETED)


def link_snapshot_variants(run: RunContext, *, has_match_by_changed: bool) -> int:
    """Update the links, link problems and inventory settings, and return the number of new links."""
    db = run.db
    with open_transaction(db):
        sku_aliases.apply_known_aliases_to_snapshot(db, run.config.feeds)
        _unlink_renamed_variants(run, has_match_by_changed)
        problems_by_sku = dict(snapshot_variants.update_link_problems(db))
        problem_skus = [sku for sku, problem in problems_by_sku.items() if problem]
        for sku in snapshot_variants.filter_skus_ever_in_feeds(db, run.config.feeds, problem_skus):
            run.log.warning(f"In the shop: {variants.get_problem_message(db, problems_by_sku[sku])}.", sku)
        reconfigured_skus = snapshot_variants.update_variant_settings(db)
        discard_obsolete_reviews(db, reconfigured_skus)
        emit_event(db, Event.VARIANT_LINK_CHANGED, [*problems_by_sku, *reconfigured_skus])
    linked_count = 0
    for skus in snapshot_variants.iter_snapshot_sku_batches(db, SKUS_PER_TRANSACTION):
        with open_transaction(db):
            linked_skus = snapshot_variants.link_variants(db, skus)
            emit_event(db, Event.VARIANT_LINK_CHANGED, linked_skus)
        linked_count += len(linked_skus)
    rename_skus_to_feed_spelling(run, is_new_snapshot=True)
    return linked_count


def _unlink_renamed_variants(run: RunContext, has_match_by_changed: bool) -> None:
    """Unlink the variants whose SKU was edited in the shop, and move their stock records to the new SKU.

    If only the old SKU has been in a feed, the variant stays linked to it, so that it sells out with its row.
    """
    db = run.db
    renames = snapshot_variants.get_renamed_skus(db)
    feed_skus = snapshot_variants.filter_skus_ever_in_feeds(
        db, run.config.feeds, [*renames, *renames.values()]
    )
    new_skus_by_old_sku = {
        old_sku: new_sku
        for old_sku, new_sku in renames.items()
        if has_match_by_changed or new_sku in feed_skus or old_sku not in feed_skus
    }
    levels = inventory_levels.list_levels(db, new_skus_by_old_sku)
    inventory_levels.delete_levels(db, levels)
    _unlink_skus(run, new_skus_by_old_sku, LinkProblem.RENAMED)

    new_skus = {sku for sku in new_skus_by_old_sku.values() if sku}
    unlinked_new_skus = new_skus - variants.get_linked_variants_by_sku(db, new_skus).keys()
    variants.insert_unlinked_variants(db, unlinked_new_skus)
    moved_levels = (
        replace(level, sku=new_skus_by_old_sku[level.sku])
        for level in levels
        if new_skus_by_old_sku[level.sku] in unlinked_new_skus
    )
    inventory_levels.save_levels(db, moved_levels)
    reservations.rename_skus(
        db,
        {
            old_sku: new_sku
            for old_sku, new_sku in new_skus_by_old_sku.items()
            if new_sku and new_sku in unlinked_new_skus
        },
    )


def _unlink_skus(run: RunContext, skus: Collection[str], problem: LinkProblem) -> None:
    """Unlink `skus`. Keep and report those that have been in a feed, and delete the others."""
    feed_skus = snapshot_variants.filter_skus_ever_in_feeds(run.db, run.config.feeds, skus)
    variants.unlink_variants(run.db, skus, problem)
    variants.delete_variants(run.db, set(skus) - feed_skus)
    for sku in feed_skus:
        run.log.warning(f"Set aside: {variants.get_problem_message(run.db, problem)}.", sku)
