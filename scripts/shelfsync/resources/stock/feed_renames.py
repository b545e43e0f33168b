"""Recognizes a renamed feed, and moves its levels, reservations and pause to the new name.

A new feed that shares a SKU with a removed one counts as that feed under another name.
"""

from collections.abc import Collection

from shelfsync.db.database import open_transaction
from shelfsync.store import feed_history, feed_pauses, inventory_levels
from shelfsync.store.context import RunContext


def move_renamed_stock(run: RunContext, loaded_names: Collection[str]) -> None:
    """Move the levels and reservations of each removed stock feed to its successor among `loaded_names`."""
    db = run.db
    stored_names = inventory_levels.get_level_feed_names(db)
    new_names = [feed_name for feed_name in loaded_names if feed_name not in stored_names]
    for old_name in stored_names - run.config.get_feeds_with_field("quantity").keys():
        if new_name := next(
            (name for name in new_names if feed_history.is_successor(db, old_name, name)), None
        ):
            with open_transaction(db):
                inventory_levels.rename_feed(db, old_name, new_name)


def move_renamed_pauses(run: RunContext, loaded_names: Collection[str]) -> None:
    """Move each pause whose name the settings no longer have to the feeds or suppliers that it was for."""
    config = run.config
    configured_names = {*config.feeds, *map(config.get_supplier_name, config.feeds)}
    for old_name, old_feed_names in feed_pauses.get_feed_names_by_pause(run).items():
        if old_name in configured_names:
            continue
        removed_names = [name for name in old_feed_names if name not in config.feeds]
        feed_names_by_pause: dict[str, list[str]] = {}
        for feed_name in loaded_names:
            if feed_name in old_feed_names or any(
                feed_history.is_successor(run.db, name, feed_name) for name in removed_names
            ):
                new_name = feed_name if old_feed_names == [old_name] else config.get_supplier_name(feed_name)
                feed_names_by_pause.setdefault(new_name, []).append(feed_name)
        for new_name, feed_names in feed_names_by_pause.items():
            if not feed_pauses.is_feed_paused(run, new_name):
                feed_pauses.save_pause(run, new_name, feed_names)
                run.log.notice(f"The pause of {old_name} now applies to {new_name}.")
        # A stock feed that is not loaded yet may be a successor too.
        if feed_names_by_pause and len(loaded_names) == len(config.get_feeds_with_field("quantity")):
            feed_pauses.delete_pause(run, old_name)
