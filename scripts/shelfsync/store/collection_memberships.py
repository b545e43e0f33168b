"""The table `collection_memberships`: whether shelfsync or the merchant added a product to a collection.

The caller holds the transaction.
"""

from collections.abc import Collection, Iterator, Mapping

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list

# A product's id and a collection's id.
Membership = tuple[str, str]
# The id of the collection source to which shelfsync added the product, or None for a manual membership.
MembershipSources = Mapping[Membership, str | None]


def get_membership_sources(db: Db, product_ids: Collection[str]) -> MembershipSources:
    """Return the recorded source of each membership of `product_ids`."""
    query = f"SELECT product_id, collection_id, source FROM collection_memberships WHERE product_id {IN_LIST}"
    rows = sql.fetch_rows(db, query, encode_json_list(product_ids))
    return {(product_id, collection_id): source_id for product_id, collection_id, source_id in rows}


def save_membership_sources(db: Db, membership_sources: MembershipSources) -> None:
    """Insert or replace the sources, skipping products that were deleted in the meantime."""
    statement = """INSERT OR REPLACE INTO collection_memberships (product_id, collection_id, source)
                   SELECT id, ?, ? FROM products WHERE id = ?"""
    rows = [
        (collection_id, source_id, product_id)
        for (product_id, collection_id), source_id in membership_sources.items()
    ]
    db.executemany(statement, rows)


def iter_managed_memberships(db: Db) -> Iterator[Membership]:
    """Yield each membership that shelfsync has added, or has started to add.

    A membership in `products.collections` without a row in this table is in the source named `shelfsync`.
    """
    query = """SELECT product_id, collection_id FROM collection_memberships WHERE source IS NOT NULL
        UNION ALL SELECT products.id, value FROM products, json_each(collections)
        WHERE collections IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM collection_memberships WHERE product_id = products.id AND collection_id = value)"""
    return sql.fetch_rows(db, query)
