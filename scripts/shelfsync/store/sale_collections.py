"""The table `sale_collection_products`: the products in the collections that `[[prices.sales]]` name."""

from collections import defaultdict
from collections.abc import Collection, Set

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


def get_collection_names_by_product_id(db: Db, product_ids: Collection[str | None]) -> dict[str, list[str]]:
    query = f"SELECT product_id, collection_name FROM sale_collection_products WHERE product_id {IN_LIST}"
    names_by_product_id = defaultdict(list)
    for product_id, name in sql.fetch_rows(db, query, encode_json_list(product_ids)):
        names_by_product_id[product_id].append(name)
    return names_by_product_id


def list_member_skus(db: Db) -> list[str]:
    query = "SELECT sku FROM variants WHERE product_id IN (SELECT product_id FROM sale_collection_products)"
    return sql.fetch_column(db, query)


def replace_memberships(db: Db, memberships: Set[tuple[str, str]]) -> list[str]:
    """Store the pairs of a product id and a collection name, and return the SKUs whose pairs have changed.

    The caller holds the transaction.
    """
    stored = set(map(tuple, sql.fetch_rows(db, "SELECT * FROM sale_collection_products")))
    db.executemany(
        "DELETE FROM sale_collection_products WHERE product_id = ? AND collection_name = ?",
        stored - memberships,
    )
    db.executemany("INSERT INTO sale_collection_products VALUES (?, ?)", memberships - stored)
    product_ids = {product_id for product_id, _ in memberships ^ stored}
    query = f"SELECT sku FROM variants WHERE product_id {IN_LIST}"
    return sql.fetch_column(db, query, encode_json_list(product_ids))
