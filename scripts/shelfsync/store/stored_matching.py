"""Keeps a supplier matched once its items have been.

Otherwise removing a setting would create each item again under its number, without its reservations.
"""

from shelfsync.config.settings import Config
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


def apply_stored_matching(db: Db, config: Config) -> Config:
    """Return `config`, modified to match each supplier that `db` has matched before."""
    config.keep_matching(name for name in config.list_item_suppliers() if _was_matched(db, config, name))
    return config


def _was_matched(db: Db, config: Config, supplier: str) -> bool:
    feed_names = encode_json_list(list(config.get_item_feeds(supplier)))
    if sql.has_rows(db, f"SELECT 1 FROM supplier_rows WHERE feed {IN_LIST}", feed_names):
        return True
    if sql.has_rows(db, f"SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND gone_at IS NULL", feed_names):
        return False
    # A supplier without rows may be a matched one that is configured again, also under another name.
    other_suppliers = [name for name in config.list_item_suppliers() if name != supplier]
    query = f"SELECT 1 FROM item_matches WHERE sku != number AND supplier NOT {IN_LIST}"
    return sql.has_rows(db, query, encode_json_list(other_suppliers))
