-- The snapshot: the shop's variants as of the last export.
CREATE TABLE shop_variants (
    variant_id TEXT NOT NULL PRIMARY KEY,
    sku TEXT, -- as the feed spells it; the barcode, where the shop is matched by barcode
    product_id TEXT NOT NULL,
    inventory_item_id TEXT NOT NULL,
    barcode TEXT,
    price INTEGER,
    compare_at INTEGER,
    cost INTEGER,
    status TEXT NOT NULL,
    published INTEGER NOT NULL,
    has_only_default_variant INTEGER NOT NULL,
    imported_as TEXT, -- the SKU that shelfsync created the product for
    tracked INTEGER NOT NULL,
    oversells INTEGER NOT NULL, -- set to continue selling when out of stock
    created TEXT NOT NULL,
    read_at TEXT NOT NULL,
    normalized_sku TEXT, -- equal for all spellings of the SKU
    product_created_at TEXT NOT NULL,
    condition TEXT -- the one of products.conditions that its metafield or option shows
);
CREATE INDEX shop_variants_by_sku ON shop_variants (sku);
CREATE INDEX shop_variants_by_normalized_sku ON shop_variants (normalized_sku);

-- Products tagged shelfsync-ignore.
CREATE TABLE ignored_products (
    product_id TEXT NOT NULL PRIMARY KEY
);
