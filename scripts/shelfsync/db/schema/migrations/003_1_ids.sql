-- Stores Shopify's ids as text, in columns and inside JSON. No location is '' instead of 0.
-- hash_content and quote_ids are defined in db/migration_functions.py.

DROP VIEW items;

-- The content of a product that is yet to be created names its locations. Its hash identifies the queued value, so
-- it must become the hash that the next mark computes, or a refusal or rejection of that value would be forgotten.
-- The locations of content that has been applied are never read again, so that content and its hash stay.
CREATE TEMP TABLE converted_contents (old_hash TEXT PRIMARY KEY, content TEXT, new_hash TEXT);
INSERT INTO converted_contents (old_hash, content)
SELECT hash, json_replace(content,
    '$.creation.location', CAST(json_extract(content, '$.creation.location') AS TEXT),
    '$.creation.further_locations', json((
        SELECT json_group_array(CAST(value AS TEXT)) FROM json_each(content, '$.creation.further_locations')
    )))
FROM contents WHERE json_type(content, '$.creation.location') = 'integer' AND hash IN (
    SELECT json_extract(pending, '$.product') FROM queue JOIN variants USING (sku)
    WHERE concern = 'product' AND variant_id IS NULL
    UNION ALL
    SELECT json_extract(new, '$.product') FROM changes JOIN variants USING (sku)
    WHERE concern = 'product' AND outcome = 'sent' AND variant_id IS NULL
);
UPDATE converted_contents SET new_hash = hash_content(content);
INSERT OR IGNORE INTO contents SELECT new_hash, strftime('%Y-%m-%d %H:%M:%f'), content FROM converted_contents;

UPDATE changes SET new = json_replace(new, '$.product', new_hash) FROM converted_contents
WHERE concern = 'product' AND outcome = 'sent' AND old_hash = json_extract(new, '$.product');
UPDATE changes SET
    old = json_replace(old, '$.collections', quote_ids(json_extract(old, '$.collections'))),
    new = json_replace(new, '$.collections', quote_ids(json_extract(new, '$.collections')))
WHERE concern = 'collections';

-- Each table is copied, dropped and created again: ALTER TABLE RENAME fails if a user's view names a dropped table.
-- A TEXT column converts the integers that are inserted into it. Triggers are created last, so the copies fire none.

CREATE TABLE old_queue AS SELECT *,
    iif(location_id = 0, '', location_id) AS new_location_id,
    CASE concern
        WHEN 'collections' THEN json_replace(pending, '$.collections', quote_ids(json_extract(pending, '$.collections')))
        WHEN 'product' THEN coalesce((
            SELECT json_replace(pending, '$.product', new_hash) FROM converted_contents
            WHERE old_hash = json_extract(pending, '$.product')
        ), pending)
        ELSE pending
    END AS new_pending,
    iif(concern = 'collections' AND claim GLOB 'guessed *', 'guessed ' || quote_ids(substr(claim, 9)), claim) AS new_claim
FROM queue;
DROP TABLE queue;
CREATE TABLE queue (
    concern TEXT NOT NULL
        CHECK (concern IN ('stock', 'tracking', 'price', 'product', 'collections', 'page', 'visibility')),
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    pending TEXT,
    own_status TEXT NOT NULL CHECK (own_status IN ('pending', 'waiting', 'held', 'set_aside')),
    reason TEXT,
    why TEXT,
    location_id TEXT NOT NULL DEFAULT '',
    rank INTEGER NOT NULL DEFAULT 2,
    claim TEXT,
    feed TEXT NOT NULL DEFAULT '',
    suspect TEXT,
    sign TEXT,
    mass_id INTEGER REFERENCES holds,
    hold_id INTEGER REFERENCES holds,
    is_approved INTEGER NOT NULL DEFAULT 0,
    since TEXT NOT NULL,
    change INTEGER,
    status TEXT AS (CASE WHEN mass_id THEN 'held' WHEN suspect IS NOT NULL THEN 'unjudged' ELSE own_status END),
    PRIMARY KEY (sku, concern, location_id),
    CHECK (pending IS NOT NULL OR own_status IN ('waiting', 'set_aside')),
    CHECK ((hold_id IS NOT NULL) = (own_status = 'held'))
) WITHOUT ROWID;
INSERT INTO queue
SELECT concern, sku, new_pending, own_status, reason, why, new_location_id, rank, new_claim, feed, suspect, sign,
    mass_id, hold_id, is_approved, since, change
FROM old_queue;
-- What approve has listed is keyed by the location and the claim.
UPDATE OR IGNORE shown SET claim = new_location_id || ' ' || coalesce(new_claim, new_pending) FROM old_queue
WHERE old_queue.sku = shown.sku AND shown.claim = location_id || ' ' || coalesce(old_queue.claim, pending);
DROP TABLE old_queue;
DROP TABLE converted_contents;
CREATE INDEX queue_in_order ON queue (concern, status, rank);
CREATE INDEX queue_by_mass ON queue (mass_id) WHERE mass_id IS NOT NULL;
CREATE INDEX queue_of_suspects ON queue (concern, feed, suspect, mass_id, sign) WHERE suspect IS NOT NULL;
CREATE INDEX queue_by_hold ON queue (hold_id) WHERE hold_id IS NOT NULL;

-- The ids of pruned changes must not be used again.
CREATE TEMP TABLE old_sequence AS SELECT * FROM sqlite_sequence WHERE name = 'changes';
CREATE TABLE old_changes AS SELECT * FROM changes;
DROP TABLE changes;
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    run INTEGER,
    sku TEXT NOT NULL,
    concern TEXT NOT NULL,
    old TEXT,
    new TEXT NOT NULL,
    outcome TEXT NOT NULL,
    location_id TEXT NOT NULL DEFAULT ''
);
INSERT INTO changes
SELECT id, time, run, sku, concern, old, new, outcome, iif(location_id = 0, '', location_id)
FROM old_changes;
DROP TABLE old_changes;
DELETE FROM sqlite_sequence WHERE name = 'changes';
INSERT INTO sqlite_sequence SELECT * FROM old_sequence;
DROP TABLE old_sequence;
CREATE INDEX changes_by_sku ON changes (sku);

-- Version 2 did not read when a product was created, so its oldest variant stands in. The ids of version 2 still
-- rose, so inserting in their order keeps the order of creation within one second.
CREATE TABLE old_shop_variants AS SELECT * FROM shop_variants;
DROP TABLE shop_variants;
CREATE TABLE shop_variants (
    variant_id TEXT NOT NULL PRIMARY KEY,
    sku TEXT,
    product_id TEXT NOT NULL,
    inventory_item_id TEXT NOT NULL,
    barcode TEXT,
    price INTEGER,
    compare_at INTEGER,
    cost INTEGER,
    status TEXT NOT NULL,
    published INTEGER NOT NULL,
    only_variant INTEGER NOT NULL,
    imported_as TEXT,
    tracked INTEGER NOT NULL,
    oversells INTEGER NOT NULL,
    created TEXT NOT NULL,
    read_at TEXT NOT NULL,
    plain_sku TEXT,
    product_created_at TEXT NOT NULL
);
INSERT INTO shop_variants
SELECT *, min(created) OVER (PARTITION BY product_id)
FROM old_shop_variants ORDER BY variant_id;
DROP TABLE old_shop_variants;
CREATE INDEX shop_variants_by_sku ON shop_variants (sku);
CREATE INDEX shop_variants_by_normalized_sku ON shop_variants (plain_sku);

CREATE TABLE old_products AS SELECT * FROM products;
DROP TABLE products;
CREATE TABLE products (
    id TEXT NOT NULL PRIMARY KEY,
    key TEXT NOT NULL,
    only_variant INTEGER NOT NULL CHECK (only_variant IN (0, 1)),
    created_at TEXT,
    published INTEGER CHECK (published IN (0, 1)),
    our_tags TEXT,
    collections TEXT,
    collections_why TEXT,
    import_id TEXT,
    work TEXT,
    filed_by TEXT,
    remote_created_at TEXT NOT NULL DEFAULT ''
);
INSERT INTO products
SELECT id, key, only_variant, created_at, published, our_tags, quote_ids(collections), collections_why, import_id,
    work, filed_by, coalesce(created_at, product_created_at, '')
FROM old_products LEFT JOIN (
    SELECT CAST(product_id AS INTEGER) AS id, min(product_created_at) AS product_created_at FROM shop_variants GROUP BY 1
) USING (id) ORDER BY id;
DROP TABLE old_products;
CREATE INDEX products_by_classification_source ON products (filed_by) WHERE filed_by IS NOT NULL;

CREATE TABLE old_variants AS SELECT * FROM variants;
DROP TABLE variants;
CREATE TABLE variants (
    sku TEXT PRIMARY KEY,
    product_id TEXT REFERENCES products,
    variant_id TEXT,
    inventory_item_id TEXT,
    problem TEXT REFERENCES problems,
    barcode TEXT,
    title TEXT,
    is_tracked INTEGER NOT NULL DEFAULT 1,
    oversells INTEGER NOT NULL DEFAULT 0,
    price INTEGER,
    compare_at INTEGER,
    cost INTEGER,
    price_written_at TEXT,
    price_by_hand INTEGER,
    price_undone TEXT,
    cost_quoted INTEGER,
    content TEXT,
    group_key TEXT,
    is_shown INTEGER,
    is_draft INTEGER NOT NULL DEFAULT 0,
    CHECK ((product_id IS NULL) = (variant_id IS NULL) AND (variant_id IS NULL) = (inventory_item_id IS NULL))
) WITHOUT ROWID;
INSERT INTO variants SELECT * FROM old_variants;
DROP TABLE old_variants;
CREATE INDEX variants_by_product ON variants (product_id);
CREATE INDEX variants_by_group ON variants (group_key) WHERE group_key IS NOT NULL;
CREATE UNIQUE INDEX variants_by_id ON variants (variant_id);
CREATE INDEX variants_with_problems ON variants (problem) WHERE problem IS NOT NULL;
CREATE INDEX variants_with_manual_price ON variants (price_by_hand) WHERE price_by_hand IS NOT NULL;

CREATE TABLE old_levels AS SELECT * FROM levels;
UPDATE old_levels SET location_id = '' WHERE location_id = 0;
DROP TABLE levels;
CREATE TABLE levels (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    location_id TEXT NOT NULL,
    feed TEXT NOT NULL,
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL DEFAULT 0,
    is_active INTEGER NOT NULL DEFAULT 1,
    seen_at TEXT NOT NULL DEFAULT '',
    written_at TEXT,
    counted INTEGER CHECK (counted >= 0),
    counted_at TEXT,
    unheard INTEGER NOT NULL DEFAULT 0 CHECK (unheard >= 0),
    unheard_since TEXT,
    is_unsure INTEGER NOT NULL DEFAULT 0,
    hold_id INTEGER REFERENCES holds,
    is_idle INTEGER NOT NULL DEFAULT 0 CHECK (NOT is_idle OR available = 0),
    own_orders INTEGER NOT NULL DEFAULT 0,
    others_orders INTEGER NOT NULL DEFAULT 0,
    others_returns INTEGER NOT NULL DEFAULT 0,
    moved_orders INTEGER NOT NULL DEFAULT 0,
    falls TEXT,
    PRIMARY KEY (sku, location_id, feed)
) WITHOUT ROWID;
INSERT INTO levels SELECT * FROM old_levels;
DROP TABLE old_levels;
CREATE UNIQUE INDEX levels_shown ON levels (sku, location_id) WHERE NOT is_idle;
CREATE INDEX levels_unheard ON levels (unheard_since) WHERE unheard > 0;
CREATE INDEX levels_with_others_orders ON levels (sku) WHERE others_orders > 0;
CREATE INDEX levels_held ON levels (hold_id) WHERE hold_id IS NOT NULL;

CREATE TABLE old_shop_levels AS SELECT * FROM shop_levels;
DROP TABLE shop_levels;
CREATE TABLE shop_levels (
    variant_id TEXT NOT NULL REFERENCES shop_variants ON DELETE CASCADE,
    location_id TEXT NOT NULL,
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL,
    is_active INTEGER NOT NULL,
    moved_at TEXT NOT NULL,
    PRIMARY KEY (variant_id, location_id)
) WITHOUT ROWID;
INSERT INTO shop_levels SELECT * FROM old_shop_levels;
DROP TABLE old_shop_levels;

CREATE TABLE old_shop_pages AS SELECT * FROM shop_pages;
DROP TABLE shop_pages;
CREATE TABLE shop_pages (
    product_id TEXT NOT NULL PRIMARY KEY,
    title TEXT NOT NULL,
    has_image INTEGER NOT NULL,
    is_published INTEGER NOT NULL,
    is_tagged_hidden INTEGER NOT NULL,
    our_images INTEGER NOT NULL DEFAULT 0
);
INSERT INTO shop_pages SELECT * FROM old_shop_pages;
DROP TABLE old_shop_pages;

CREATE TABLE old_hidden AS SELECT * FROM hidden;
DROP TABLE hidden;
CREATE TABLE hidden (
    product_id TEXT NOT NULL PRIMARY KEY REFERENCES products ON DELETE CASCADE,
    is_overruled INTEGER NOT NULL DEFAULT 0
);
INSERT INTO hidden SELECT * FROM old_hidden;
DROP TABLE old_hidden;

CREATE TABLE old_ignored AS SELECT * FROM ignored;
DROP TABLE ignored;
CREATE TABLE ignored (
    product_id TEXT NOT NULL PRIMARY KEY
);
INSERT INTO ignored SELECT * FROM old_ignored;
DROP TABLE old_ignored;

CREATE TABLE old_genre_picks AS SELECT * FROM genre_picks;
DROP TABLE genre_picks;
CREATE TABLE genre_picks (
    product_id TEXT NOT NULL REFERENCES products ON DELETE CASCADE,
    collection_id TEXT NOT NULL,
    source TEXT,
    PRIMARY KEY (product_id, collection_id)
) WITHOUT ROWID;
INSERT INTO genre_picks SELECT * FROM old_genre_picks;
DROP TABLE old_genre_picks;

UPDATE meta SET value = json_replace(value, '$.location_ids', json((
    SELECT json_group_object(location.key, CAST(location.value AS TEXT))
    FROM json_each(meta.value, '$.location_ids') AS location
))) WHERE key = 'link';

-- The classifier's examples are counted under keys such as 'merchant [1, 2]'. Other keys would make it train again.
UPDATE meta SET value = json_replace(value, '$.tally', json((
    SELECT json_group_object(
        iif(tally.key GLOB 'merchant *', 'merchant ' || quote_ids(substr(tally.key, 10)), tally.key), tally.value
    ) FROM json_each(meta.value, '$.tally') AS tally
))) WHERE key = 'genre_training';

CREATE TRIGGER record_initial_cost AFTER INSERT ON variants WHEN new.cost_quoted IS NOT NULL BEGIN
    INSERT INTO costs VALUES (new.sku, strftime('%Y-%m-%d %H:%M:%f'), new.cost_quoted);
END;
CREATE TRIGGER record_cost_change AFTER UPDATE OF cost_quoted ON variants WHEN new.cost_quoted IS NOT old.cost_quoted BEGIN
    INSERT INTO costs VALUES (new.sku, strftime('%Y-%m-%d %H:%M:%f'), new.cost_quoted);
END;
CREATE TRIGGER level_saved AFTER INSERT ON levels WHEN EXISTS (
    SELECT 1 FROM variants JOIN products ON id = product_id
    WHERE sku = new.sku AND group_key IS NOT NULL AND NOT only_variant
) BEGIN
    INSERT OR IGNORE INTO unmarked VALUES ('visibility', new.sku);
END;

-- A placeholder until 003_4 creates the real view. ALTER TABLE parses every view, which is slow for the real one,
-- and fails if a user's view names a column of items that does not exist.
CREATE VIEW items (
    sku, product_id, variant_id, inventory_item_id, problem, barcode, only_variant, created_at, our_tags, stock_last,
    stock_pending, stock_status, stock_reason, stock_hold, stock_since, stock_change, stock_feed, location_id,
    stock_expected, stock_written_at, stock_doubted, tracking_last, tracking_pending, tracking_status,
    tracking_reason, tracking_hold, tracking_since, tracking_change, price_last, compare_at_last, cost_last,
    price_pending, compare_at_pending, cost_pending, price_status, price_reason, price_hold, price_since,
    price_change, price_written_at, cost_quoted, price_by_hand, price_undone, product_last, published_last,
    product_pending, published_pending, product_status, product_reason, product_hold, product_since, product_change,
    collections_last, collections_pending, collections_status, collections_reason, collections_hold,
    collections_since, collections_change, collections_why
) AS SELECT
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0;
