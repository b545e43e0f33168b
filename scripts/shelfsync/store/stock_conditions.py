"""SQL conditions on the stock at all of the shop's locations, for hiding and archiving.

The quantity at a location is that of its inventory level, or the snapshot's where no feed writes.
"""

# These three refer to the current row of `variants`.
_SNAPSHOT_LEVELS_WITHOUT_FEED = """SELECT 1 FROM shop_levels
    WHERE variant_id = variants.variant_id AND NOT EXISTS (
    SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND location_id = shop_levels.location_id)"""
VARIANT_HAS_LOCATION_WITHOUT_FEED = f"EXISTS ({_SNAPSHOT_LEVELS_WITHOUT_FEED})"
VARIANT_HAS_STOCK = f"""(EXISTS (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND available > 0)
    OR EXISTS ({_SNAPSHOT_LEVELS_WITHOUT_FEED} AND is_active AND available > 0))"""

# A template for `str.format`, whose `product_id` is an SQL expression.
PRODUCT_HAS_STOCK = (
    f"EXISTS (SELECT 1 FROM variants WHERE variants.product_id = {{product_id}} AND {VARIANT_HAS_STOCK})"
)
