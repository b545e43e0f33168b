"""The table `images`: the images that shelfsync has added to products.

The caller of a function that writes holds the transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.base import Record

STATUS_UNCHECKED = "unchecked"

# A media node or a file input of Shopify's API.
JsonObjectT = TypeVar("JsonObjectT", bound=Mapping[str, Any])


class ImageRecord(Record, frozen=True):
    """A row of `images`."""

    sku: str
    url: str
    alt: str
    media_id: str | None = None
    # None once Shopify has fetched the image. Otherwise `STATUS_UNCHECKED`, or the reason for its failure.
    status: str | None = STATUS_UNCHECKED

    @property
    def is_ready(self) -> bool:
        return self.media_id is not None and self.status is None

    def find_media_node(self, media_nodes: Iterable[JsonObjectT]) -> JsonObjectT | None:
        """Return the image's node, found by its id or, until that has been read, by its alt text."""
        name, value = ("id", self.media_id) if self.media_id else ("alt", self.alt)
        return next((node for node in media_nodes if node[name] == value), None)


def list_images(db: Db, sku: str) -> list[ImageRecord]:
    """Return the images of `sku`."""
    return sql.select_structs(db, ImageRecord, "images", "sku = ?", sku)


def list_product_images(db: Db, product_id: str) -> list[ImageRecord]:
    """Return the images of all SKUs of the product."""
    condition = "sku IN (SELECT sku FROM variants WHERE product_id = ?)"
    return sql.select_structs(db, ImageRecord, "images", condition, product_id)


def list_failed_images(db: Db, skus: Collection[str]) -> list[ImageRecord]:
    """Return the failed images of `skus`, or of all SKUs if `skus` is empty."""
    condition = f"status != ? AND (? OR sku {IN_LIST})"
    return sql.select_structs(
        db, ImageRecord, "images", condition, STATUS_UNCHECKED, not skus, encode_json_list(skus)
    )


def get_media_ids_by_url(
    db: Db, product_id: str, media_nodes: Collection[Mapping[str, Any]]
) -> dict[str, str]:
    """Return the ids of the `media_nodes` that were added for any SKU of the product, unless failed."""
    media_ids_by_url = {}
    for image in list_product_images(db, product_id):
        node = image.find_media_node(media_nodes)
        if node and node["status"] != "FAILED":
            media_ids_by_url[image.url] = node["id"]
    return media_ids_by_url


def get_unchecked_skus_by_product_id(db: Db) -> dict[str, list[str]]:
    """Return the SKUs that have an unchecked image."""
    query = "SELECT DISTINCT product_id, sku FROM images JOIN variants USING (sku) WHERE status = ?"
    skus_by_product_id = defaultdict(list)
    for product_id, sku in sql.fetch_rows(db, query, STATUS_UNCHECKED):
        skus_by_product_id[product_id].append(sku)
    return dict(skus_by_product_id)


def save_images(db: Db, images: Iterable[ImageRecord]) -> None:
    """Insert `images`, or replace the rows with the same SKU and URL."""
    sql.insert_structs(db, ImageRecord, "images", images, "INSERT OR REPLACE")


def record_added_images(
    db: Db, sku: str, urls: Collection[str], file_inputs: Iterable[Mapping[str, Any]]
) -> None:
    """Record those of the SKU's `urls` that were sent in `file_inputs`, or that a sibling variant has."""
    alt_texts_by_url = {
        file["originalSource"]: file["alt"] for file in file_inputs if "originalSource" in file
    }
    save_images(db, (ImageRecord(sku, url, alt_texts_by_url[url]) for url in urls if url in alt_texts_by_url))
    unsent_urls = [url for url in urls if url not in alt_texts_by_url]
    if unsent_urls:
        db.execute(
            f"""INSERT OR IGNORE INTO images SELECT ?1, url, alt, media_id, status
                FROM variants JOIN images USING (sku)
                WHERE product_id = (SELECT product_id FROM variants WHERE sku = ?1) AND url {IN_LIST}""",
            (sku, encode_json_list(unsent_urls)),
        )


def delete_images(db: Db, images: Iterable[ImageRecord]) -> None:
    db.executemany(
        "DELETE FROM images WHERE sku = ? AND url = ?", [(image.sku, image.url) for image in images]
    )


def delete_images_except(db: Db, sku: str, urls: list[str]) -> None:
    """Delete the SKU's images whose URL is not in `urls`."""
    db.execute(f"DELETE FROM images WHERE sku = ? AND url NOT {IN_LIST}", (sku, encode_json_list(urls)))


def delete_failed_images(db: Db, sku: str, *, except_urls: list[str]) -> None:
    """Delete the SKU's failed images whose URL is not in `except_urls`."""
    query = f"DELETE FROM images WHERE sku = ? AND status != ? AND url NOT {IN_LIST}"
    db.execute(query, (sku, STATUS_UNCHECKED, encode_json_list(except_urls)))
