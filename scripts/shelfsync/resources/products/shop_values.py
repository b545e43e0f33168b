"""The merchant's values that a write replaces. The write history keeps them, so that they can be restored.

A shop value has the type of its field, except that the one of the images is a `Gallery`.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, cast

from shelfsync.db.sql import Db
from shelfsync.model.product_content import FieldValue, SkuContent, UpdatePolicy
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change
from shelfsync.model.products import ProductValue
from shelfsync.resources.products import content_diff, fields
from shelfsync.store import product_contents
from shelfsync.store.outbox import Write

# A [`MediaOrigin`, URL or media id] pair for each image, in the product's order.
Gallery = list[list[str]]


class MediaOrigin(StrEnum):
    # Added by shelfsync, and identified by its URL.
    FEED = "feed"
    # Added by the merchant, and identified by its media id.
    MANUAL = "manual"
    # As `MANUAL`, and detached by the write.
    DETACHED = "detached"


class ContentWrite(NamedTuple):
    """An update in the write history, with its contents."""

    old_content: SkuContent
    new_content: SkuContent
    old_shop_values: Mapping[str, FieldValue]
    new_shop_values: Mapping[str, FieldValue]

    def list_written_keys(self) -> list[str]:
        """Return the keys of the fields whose value in the shop the write has changed."""
        changed_keys = content_diff.list_changed_keys(self.old_content, self.new_content)
        return sorted({*changed_keys, *self.old_shop_values, *self.new_shop_values})


def load_content_writes(db: Db, writes: Sequence[Write[ProductValue]]) -> dict[int, ContentWrite]:
    """Return the updates among `writes` by write id, except those whose contents have been pruned."""
    content_hashes = {value.product for write in writes for value in (write.old, write.new)}
    contents = product_contents.get_contents_by_hash(db, content_hashes)
    return {
        write.id: ContentWrite(
            contents[write.old.product],
            contents[write.new.product],
            write.old.shop_values or {},
            write.new.shop_values or {},
        )
        for write in writes
        if write.old.product in contents and write.new.product in contents
    }


def find_edits_of_article(writes: Iterable[ContentWrite], identity: ProductIdentity) -> dict[str, FieldValue]:
    """Return the merchant's values that were replaced when a SKU last stopped being the article `identity`.

    `writes` are the SKU's updates, oldest first.
    """
    edits: dict[str, FieldValue] = {}
    was_same_article = False
    for write in writes:
        old_identity = write.old_content.variant.identity
        is_same_article = any(old_identity) and not detect_identity_change(
            old_identity, identity, is_suspicious=True
        )
        if is_same_article and not was_same_article:
            edits = {}
        was_same_article = is_same_article
        for key, value in write.old_shop_values.items():
            policy = content_diff.get_field_policy(key, write.old_content, write.new_content)
            if is_same_article and value and policy in (UpdatePolicy.REPLACE, UpdatePolicy.RESTORE):
                edits[key] = value
    if not list_gallery_entries(get_gallery(edits), MediaOrigin.DETACHED):
        edits.pop(fields.IMAGES.key, None)
    # The merchant's tags are never removed, and the tax rate is the feed's.
    return {key: value for key, value in edits.items() if key not in (fields.TAGS.key, fields.TAX.key)}


def get_gallery(shop_values: Mapping[str, FieldValue]) -> Gallery | None:
    return cast("Gallery | None", shop_values.get(fields.IMAGES.key))


def list_gallery_entries(gallery: Gallery | None, origin: MediaOrigin) -> list[str]:
    """Return the URLs or media ids of the images in `gallery` that have `origin`."""
    return [reference for entry_origin, reference in gallery or () if entry_origin == origin]


def select_image_urls(feed_urls: list[str], gallery: Gallery | None) -> list[str]:
    """Return those of `feed_urls` to show when `gallery` is restored. The merchant had removed the others."""
    if gallery is None:
        return feed_urls
    shown_urls = list_gallery_entries(gallery, MediaOrigin.FEED)
    return [url for url in feed_urls if url in shown_urls] or (feed_urls if shown_urls else [])
