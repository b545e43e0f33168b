"""Decides which feeds' `products` and `create` settings apply to a listing."""

from collections.abc import Collection

from shelfsync.config.products import ProductsConfig
from shelfsync.config.settings import Config
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.listing import Listing


def list_describing_feeds(config: Config, listing: Listing) -> list[str]:
    """Return the feeds whose settings can apply to the listing's product, in order of precedence.

    A current row precedes a removed one, and a feed with titles precedes the others. The feeds of competing
    suppliers are omitted, so that a supplier switch does not change the product.
    """
    batch, sku = listing.batch, listing.sku
    sort_keys = {}
    for feed_name, view in batch.views.items():
        if not view.config.enriches and (rows := batch.get_rows_by_sku(feed_name).get(sku)) is not None:
            sort_keys[feed_name] = (not rows, not view.config.has_field("title"))
    feed_names = sorted(sort_keys, key=sort_keys.__getitem__)
    if len(feed_names) < 2:
        return feed_names
    supplier = config.get_supplier_name(feed_names[0])
    return [
        name
        for name in feed_names
        if sort_keys[name][0] == sort_keys[feed_names[0]][0]
        and (config.offers is None or config.get_supplier_name(name) == supplier)
    ]


def get_overriding_feed(config: Config, listing: Listing) -> str | None:
    """Return the feed whose `[feeds.NAME.products]` applies to `listing`, or None if none does."""
    if not config.products_by_feed:
        return None
    return next(
        (name for name in list_describing_feeds(config, listing) if name in config.products_by_feed), None
    )


def get_product_settings(config: Config, listing: Listing) -> ProductsConfig:
    """Return `[products]` with the overrides that apply to `listing`."""
    return config.get_product_settings(get_overriding_feed(config, listing))


def list_feeds_preventing_creation(config: Config, listing: Listing) -> list[str]:
    """Return the feeds with `create = false` that list the SKU, or [] if it may be created.

    It may be if a competing supplier without that setting offers it.
    """
    feed_names = [
        name
        for name, view in listing.batch.views.items()
        if not (view.config.create or view.config.enriches)
        and listing.batch.get_rows_by_sku(name).get(listing.sku)
    ]
    if not feed_names:
        return []
    items: Collection[SupplierItem] = listing.get_rows_by_item()
    preventing_suppliers = set(map(config.get_supplier_name, feed_names))
    if not preventing_suppliers <= {item.supplier for item in items}:
        return feed_names
    if not get_product_settings(config, listing).create_out_of_stock:
        items = listing.list_in_stock_items()
    return [] if any(item.supplier not in preventing_suppliers for item in items) else feed_names
