"""Renames linked SKUs to the feed's spelling, so that `bk-77m` in the shop matches `BK-77M` in the feed."""

from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.store import cursors, sku_aliases
from shelfsync.store.context import RunContext
from shelfsync.store.cursors import Cursor
from shelfsync.store.invalidation import Event, emit_event

_CURSOR_NAME = "sku_spelling"


def rename_skus_to_feed_spelling(run: RunContext, *, is_new_snapshot: bool = False) -> None:
    """Rename the SKUs in the database only, checking the rows that were loaded since the last call.

    With `is_new_snapshot`, check all rows.
    """
    db = run.db
    checked_load_ids = {} if is_new_snapshot else (cursors.get_cursor(db, _CURSOR_NAME) or Cursor()).positions
    load_ids = {
        name: load_id for name, load_id in cursors.get_load_ids(db).items() if name in run.config.feeds
    }
    if load_ids == checked_load_ids:
        return
    aliases = sku_aliases.find_sku_aliases(db, {name: checked_load_ids.get(name, 0) for name in load_ids})
    with open_transaction(db):
        renamed_skus = [
            new_sku for old_sku, new_sku in aliases.items() if sku_aliases.rename_sku(db, old_sku, new_sku)
        ]
        emit_event(db, Event.VARIANT_LINK_CHANGED, renamed_skus)
        # A SKU with a write in flight is not renamed, so the cursor stays and the next call finds it again.
        is_complete = len(renamed_skus) == len(aliases)
        cursors.save_cursor(db, _CURSOR_NAME, Cursor(positions=load_ids if is_complete else checked_load_ids))
    if renamed_skus:
        run.log.info(
            f"{format_count(len(renamed_skus), 'SKU[s] [is|are]')} spelled differently in the shop, such as "
            f"{renamed_skus[0]}. Both spellings count as the same SKU."
        )
