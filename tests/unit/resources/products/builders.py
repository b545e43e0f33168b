"""Builds the arguments of the pure product functions."""

from shelfsync.model.product_content import ContentSettings, FeedContent
from shelfsync.model.product_identity import ProductIdentity
from shelfsync.model.products import Product, Variant
from shelfsync.resources.products.content_diff import apply_feed_content
from shelfsync.resources.products.update import ContentUpdate, RemoteContent

ISBN, OTHER_ISBN = "9783161484100", "9783579074030"
VARIANT = Variant("A", "product", "variant", "item", content_hash="hash")
PRODUCT = Product("product", "A", True, product_content_hash="hash")


def build_feed_content(fields=None, policies=None, rules="rules", **more_fields):
    """Return the feed content of a primary variant, whose title is "Effi" unless it is given."""
    values = {"title": "Effi", **(fields or {}), **more_fields}
    identity = ProductIdentity(values.get("barcode") or None, values["title"])
    return FeedContent(ContentSettings(rules, "", policies or {}), values, identity, sources={})


def build_content(*arguments, **keywords):
    """Return `build_feed_content` as a `SkuContent`."""
    return apply_feed_content(build_feed_content(*arguments, **keywords))


def build_update(last_applied, desired, remote_values=None, product=PRODUCT, **remote):
    return ContentUpdate(
        VARIANT, product, last_applied, desired, remote=RemoteContent(remote_values or {}, **remote)
    )
