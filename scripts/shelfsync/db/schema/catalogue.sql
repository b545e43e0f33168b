-- What the shop has confirmed, or was read to have. Money is in cents.
-- Ids are Shopify's: opaque text, the part after gid://shopify/Type/. Their order means nothing.

CREATE TABLE products (
    id TEXT NOT NULL PRIMARY KEY,
    primary_sku TEXT NOT NULL, -- the SKU under which the product's own fields are marked and reported
    has_only_default_variant INTEGER NOT NULL CHECK (has_only_default_variant IN (0, 1)),
    created_at TEXT, -- NULL if it was linked, and not created by the import
    published INTEGER CHECK (published IN (0, 1)), -- NULL if the merchant decides whether it is published
    applied_tags TEXT, -- JSON: the tags that shelfsync added
    collections TEXT, -- JSON: ids of the collections that shelfsync put it in
    classification_message TEXT, -- why it has these collections, for an operator
    import_id TEXT, -- its metafield shelfsync.sku, where this database saw it created
    work_key TEXT, -- as in genre_answers, when its collections were last marked
    classification_source TEXT, -- the code for classification_message
    remote_created_at TEXT NOT NULL DEFAULT '', -- when it was created in the shop, by anyone; orders products by age
    product_content_hash TEXT -- contents.hash of the row with the last applied product content
);
CREATE INDEX products_by_classification_source ON products (classification_source) WHERE classification_source IS NOT NULL;

CREATE TABLE link_problems (
    code TEXT PRIMARY KEY,
    message TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO link_problems VALUES
    ('deleted', 'deleted in the shop; `shelfsync retry SKU` creates it again'),
    ('renamed', 'its variant has another SKU in the shop now'),
    ('shared', 'several variants in the shop share it, so none is written'),
    ('duplicated', 'another variant in the shop has it too, and is not written');

-- One row for each SKU. The ids are NULL while it is not linked.
CREATE TABLE variants (
    sku TEXT PRIMARY KEY,
    product_id TEXT REFERENCES products,
    variant_id TEXT,
    inventory_item_id TEXT,
    problem TEXT REFERENCES link_problems,
    -- The product identity that the shop is known to show. The title is the feed's.
    barcode TEXT,
    title TEXT,
    is_tracked INTEGER NOT NULL DEFAULT 1,
    oversells INTEGER NOT NULL DEFAULT 0, -- set to continue selling when out of stock
    price INTEGER,
    compare_at INTEGER, -- 0 is none
    cost INTEGER,
    price_written_at TEXT,
    manual_price INTEGER, -- the merchant's override of price
    rejected_price TEXT, -- JSON: a RejectedPrice, which matches the feed values that were rejected or undone
    supplier_cost INTEGER, -- the feed's cost, or the shop's at linking; its history is in costs
    content_hash TEXT, -- contents.hash
    group_key TEXT, -- the group whose new SKUs join its product; blank during a change of identity
    is_published INTEGER, -- 0 while shelfsync has unpublished it; NULL is unknown
    is_draft INTEGER NOT NULL DEFAULT 0, -- added unpublished, so publishing it is left to the merchant
    -- After a lost or restored database, the shop's value may be ours or the merchant's, until the feed or an operator confirms it.
    is_price_unverified INTEGER NOT NULL DEFAULT 0,
    unverified_condition TEXT,
    -- The merchant set these before the link, and they have not been compared with the feed or approved yet.
    is_condition_inherited INTEGER NOT NULL DEFAULT 0, -- also set by an override that a changed condition meets
    is_sale_inherited INTEGER NOT NULL DEFAULT 0, -- a compare-at price above the price
    is_oversell_inherited INTEGER NOT NULL DEFAULT 0, -- untracked, or set to continue selling at 0
    sale TEXT, -- JSON: the Sale that price is reduced for
    CHECK ((product_id IS NULL) = (variant_id IS NULL) AND (variant_id IS NULL) = (inventory_item_id IS NULL))
) WITHOUT ROWID;
CREATE INDEX variants_by_product ON variants (product_id);
CREATE INDEX variants_by_group ON variants (group_key) WHERE group_key IS NOT NULL;
CREATE UNIQUE INDEX variants_by_id ON variants (variant_id);
CREATE INDEX variants_with_problems ON variants (problem) WHERE problem IS NOT NULL;
CREATE INDEX variants_with_manual_price ON variants (manual_price) WHERE manual_price IS NOT NULL;

CREATE TRIGGER record_initial_cost AFTER INSERT ON variants WHEN new.supplier_cost IS NOT NULL BEGIN
    INSERT INTO costs VALUES (new.sku, strftime('%Y-%m-%d %H:%M:%f'), new.supplier_cost);
END;
CREATE TRIGGER record_cost_change AFTER UPDATE OF supplier_cost ON variants WHEN new.supplier_cost IS NOT old.supplier_cost BEGIN
    INSERT INTO costs VALUES (new.sku, strftime('%Y-%m-%d %H:%M:%f'), new.supplier_cost);
END;

-- The history of the selected supplier, for each SKU that several suppliers offer.
CREATE TABLE suppliers (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    since TEXT NOT NULL,
    feed TEXT NOT NULL, -- the supplier's name
    item TEXT NOT NULL DEFAULT '', -- its article number, if its items are matched
    PRIMARY KEY (sku, since)
) WITHOUT ROWID;

-- The digest of each stock file. A replayed file is recognized by it.
CREATE TABLE feed_files (
    feed TEXT NOT NULL,
    load INTEGER NOT NULL,
    digest TEXT NOT NULL,
    time TEXT NOT NULL,
    first_seen_at TEXT NOT NULL DEFAULT '', -- the digest's earliest time, or the start of the outage that preceded it
    UNIQUE (feed, load)
);
CREATE INDEX feed_files_by_digest ON feed_files (digest);
