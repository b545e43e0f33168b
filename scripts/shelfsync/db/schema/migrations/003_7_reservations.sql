-- Replaces the table levels with inventory levels and reservations.
DROP VIEW items;

CREATE TABLE inventory_levels (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    location_id TEXT NOT NULL,
    feed TEXT NOT NULL,
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL DEFAULT 0,
    is_active INTEGER NOT NULL DEFAULT 1,
    seen_at TEXT NOT NULL DEFAULT '',
    written_at TEXT,
    feed_quantity INTEGER CHECK (feed_quantity >= 0),
    feed_quantity_since TEXT,
    reserved_quantity INTEGER NOT NULL DEFAULT 0,
    uncertain_since TEXT,
    withdrawn_quantity INTEGER NOT NULL DEFAULT 0,
    unexplained_increase INTEGER NOT NULL DEFAULT 0,
    unexplained_since TEXT,
    raised_to_quantity INTEGER,
    is_own_stock_approved INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (sku, location_id)
) WITHOUT ROWID;
CREATE INDEX inventory_levels_unexplained ON inventory_levels (unexplained_since) WHERE unexplained_since IS NOT NULL;
CREATE TABLE order_lines (
    id TEXT NOT NULL PRIMARY KEY,
    order_id TEXT NOT NULL,
    order_name TEXT NOT NULL,
    sku TEXT NOT NULL,
    variant_id TEXT,
    quantity INTEGER NOT NULL,
    restocked_quantity INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    fulfilled_at TEXT,
    feed TEXT NOT NULL,
    location_id TEXT NOT NULL,
    reconciled_quantity INTEGER NOT NULL,
    is_reconciled INTEGER NOT NULL,
    is_backfilled INTEGER NOT NULL,
    was_booked_promptly INTEGER
);
CREATE INDEX order_lines_by_name ON order_lines (order_name);
CREATE INDEX order_lines_by_sku ON order_lines (sku);
CREATE INDEX order_lines_unreconciled ON order_lines (id) WHERE NOT is_reconciled;
CREATE INDEX order_lines_measured ON order_lines (feed, fulfilled_at) WHERE was_booked_promptly IS NOT NULL;
CREATE TABLE reservations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sku TEXT NOT NULL,
    feed TEXT NOT NULL,
    location_id TEXT NOT NULL,
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    created_at TEXT NOT NULL,
    fulfilled_at TEXT,
    order_line_id TEXT,
    reviewed_at TEXT
);
CREATE INDEX reservations_by_sku ON reservations (sku);
CREATE INDEX reservations_by_fulfillment ON reservations (fulfilled_at);
CREATE TABLE feed_quantity_history (
    sku TEXT NOT NULL,
    feed TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    load_id INTEGER NOT NULL,
    loaded_at TEXT NOT NULL
);
CREATE INDEX feed_quantity_history_by_sku ON feed_quantity_history (sku, feed);

-- A decrease of unknown size is stored as 1,000,000,000 copies. While a file may revert it, it makes the level uncertain.
INSERT INTO inventory_levels (sku, location_id, feed, available, committed, is_active, seen_at, written_at,
    feed_quantity, feed_quantity_since, reserved_quantity, uncertain_since)
SELECT sku, location_id, feed, available, committed, is_active, seen_at, written_at, counted, counted_at, unheard,
    iif(is_unsure, strftime('%Y-%m-%d %H:%M:%f'), (
        SELECT max(iif(is_latest_load, strftime('%Y-%m-%d %H:%M:%f'), decreased_at)) FROM (
            SELECT json_extract(value, '$.at') AS decreased_at,
                json_extract(value, '$.load') = (SELECT load_id FROM feeds WHERE name = feed) AS is_latest_load
            FROM json_each(falls) WHERE json_extract(value, '$.copies') > 500000000)
        WHERE is_latest_load OR decreased_at > datetime('now', '-1 day')))
FROM levels WHERE NOT is_idle;

INSERT INTO reservations (sku, feed, location_id, quantity, created_at, fulfilled_at)
SELECT sku, feed, location_id, unheard, since, since
FROM (SELECT *, coalesce(unheard_since, strftime('%Y-%m-%d %H:%M:%f')) AS since FROM levels WHERE unheard > 0);

INSERT INTO queue (resource_type, subject_type, subject_id, location_id, sku, desired_value, base_status, reason,
    message, approval_key, hold_id, queued_at)
SELECT 'stock', 'reservation', sku, location_id, sku, json_object('stock', max(max(available), 0) + sum(quantity)),
    'held', 'unheard', sum(quantity) || ' sold here by ' || substr(max(fulfilled_at), 1, 10),
    group_concat(id || ':' || quantity, ' '), max(hold_id),
    min(strftime('%Y-%m-%d %H:%M:%f', max(fulfilled_at), '+7 days'), strftime('%Y-%m-%d %H:%M:%f'))
FROM levels JOIN reservations USING (sku, location_id, feed) WHERE hold_id IS NOT NULL GROUP BY sku, location_id;

-- Units that a recent feed decrease acknowledged stay reserved, as the next file may revert that decrease.
INSERT INTO reservations (sku, feed, location_id, quantity, created_at, fulfilled_at)
SELECT sku, feed, location_id, json_extract(value, '$.copies'),
    datetime(json_extract(value, '$.at'), '-1 hour'), json_extract(value, '$.at')
FROM levels, json_each(falls)
WHERE json_extract(value, '$.copies') BETWEEN 1 AND 500000000 AND (json_extract(value, '$.at') > datetime('now', '-1 day')
    OR json_extract(value, '$.load') = (SELECT load_id FROM feeds WHERE name = feed));

-- A standby supplier has no inventory level from which its earlier quantity could be inferred.
INSERT INTO feed_quantity_history
SELECT sku, feed, sum(counted), 0, '' FROM levels WHERE counted IS NOT NULL AND sku IN (SELECT sku FROM reservations)
GROUP BY sku, feed HAVING min(is_idle) AND max(falls) IS NULL;

DROP TABLE levels;
CREATE TRIGGER level_saved AFTER INSERT ON inventory_levels WHEN EXISTS (
    SELECT 1 FROM variants JOIN products ON id = product_id
    WHERE sku = new.sku AND group_key IS NOT NULL AND NOT has_only_default_variant
) BEGIN
    INSERT OR IGNORE INTO dirty_skus VALUES ('visibility', new.sku);
END;

ALTER TABLE feed_files ADD COLUMN first_seen_at TEXT NOT NULL DEFAULT '';
UPDATE feed_files SET first_seen_at = (
    SELECT min(time) FROM feed_files AS other WHERE digest = feed_files.digest AND +feed = feed_files.feed);

CREATE VIEW items AS SELECT
    variants.sku, product_id, variant_id, inventory_item_id,
    (SELECT message FROM link_problems WHERE code = problem) AS problem,
    barcode, has_only_default_variant AS only_variant, created_at, applied_tags AS our_tags,
    coalesce(
        (SELECT sum(available) FROM inventory_levels WHERE sku = variants.sku AND variants.variant_id IS NOT NULL),
        (SELECT sum(available) FROM shop_levels WHERE variant_id = variants.variant_id)
    ) AS stock_last,
    (SELECT sum(coalesce(json_extract(desired_value, '$.stock'), available)) FROM inventory_levels
     LEFT JOIN queue ON (queue.sku, resource_type, subject_type, queue.location_id)
         = (inventory_levels.sku, 'stock', 'variant', inventory_levels.location_id)
     WHERE inventory_levels.sku = stock.sku AND stock.desired_value IS NOT NULL) AS stock_pending,
    stock.status AS stock_status,
    iif(stock.hold_id AND stock.anomaly_type IS NOT NULL, stock.anomaly_type, stock.message) AS stock_reason,
    stock.hold_id AS stock_hold,
    stock.queued_at AS stock_since,
    stock.in_flight_write_id AS stock_change,
    (SELECT nullif(feed, '') FROM inventory_levels WHERE sku = variants.sku ORDER BY available DESC, feed_quantity DESC) AS stock_feed,
    (SELECT location_id FROM inventory_levels WHERE sku = variants.sku ORDER BY available DESC, feed_quantity DESC) AS location_id,
    (SELECT available FROM inventory_levels WHERE sku = stock.sku AND location_id = stock.location_id)
        AS stock_expected,
    (SELECT max(written_at) FROM inventory_levels WHERE sku = variants.sku) AS stock_written_at,
    (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND (reserved_quantity > 0 OR uncertain_since IS NOT NULL)) AS stock_doubted,
    iif(variant_id IS NOT NULL, coalesce(nullif(trim(
        iif(is_tracked, '', 'untracked') || iif(oversells, ' oversells', '')
        || iif(EXISTS (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND NOT is_active AND available > 0), ' unstocked', '')
    ), ''), 'ready'), NULL) AS tracking_last,
    json_extract(tracking.desired_value, '$.tracking') AS tracking_pending,
    tracking.status AS tracking_status,
    iif(tracking.hold_id AND tracking.anomaly_type IS NOT NULL, tracking.anomaly_type, tracking.message) AS tracking_reason,
    tracking.hold_id AS tracking_hold,
    tracking.queued_at AS tracking_since,
    tracking.in_flight_write_id AS tracking_change,
    price AS price_last, compare_at AS compare_at_last, cost AS cost_last,
    json_extract(pricing.desired_value, '$.price') AS price_pending,
    json_extract(pricing.desired_value, '$.compare_at') AS compare_at_pending,
    json_extract(pricing.desired_value, '$.cost') AS cost_pending,
    pricing.status AS price_status,
    iif(pricing.hold_id AND pricing.anomaly_type IS NOT NULL, pricing.anomaly_type, pricing.message) AS price_reason,
    pricing.hold_id AS price_hold,
    pricing.queued_at AS price_since,
    pricing.in_flight_write_id AS price_change,
    price_written_at, supplier_cost AS cost_quoted, manual_price AS price_by_hand,
    json_extract(rejected_price, '$.price') || '/' || iif(json_extract(rejected_price, '$.cost') IS NULL,
        coalesce(json_extract(rejected_price, '$.compare_at'), ''),
        coalesce(json_extract(rejected_price, '$.compare_at'), 'None')
            || '/' || coalesce(nullif(json_extract(rejected_price, '$.cost'), 0), 'None')) AS price_undone,
    content_hash AS product_last, published AS published_last,
    json_extract(product.desired_value, '$.product') AS product_pending,
    json_extract(product.desired_value, '$.published') AS published_pending,
    product.status AS product_status,
    iif(product.hold_id AND product.anomaly_type IS NOT NULL, product.anomaly_type, product.message) AS product_reason,
    product.hold_id AS product_hold,
    product.queued_at AS product_since,
    product.in_flight_write_id AS product_change,
    collections AS collections_last,
    json_extract(filing.desired_value, '$.collections') AS collections_pending,
    filing.status AS collections_status,
    iif(filing.hold_id AND filing.anomaly_type IS NOT NULL, filing.anomaly_type, filing.message) AS collections_reason,
    filing.hold_id AS collections_hold,
    filing.queued_at AS collections_since,
    filing.in_flight_write_id AS collections_change,
    classification_message AS collections_why
FROM variants
LEFT JOIN products ON products.id = product_id
LEFT JOIN queue AS stock ON stock.sku = variants.sku AND stock.resource_type = 'stock' AND stock.subject_type = 'variant'
    AND stock.location_id = (SELECT location_id FROM queue
        WHERE sku = variants.sku AND resource_type = 'stock' AND subject_type = 'variant' ORDER BY queued_at)
LEFT JOIN queue AS tracking ON tracking.sku = variants.sku AND tracking.resource_type = 'tracking'
    AND tracking.location_id = (SELECT location_id FROM queue WHERE sku = variants.sku AND resource_type = 'tracking' ORDER BY queued_at)
LEFT JOIN queue AS pricing ON pricing.sku = variants.sku AND pricing.resource_type = 'price' AND pricing.location_id = ''
LEFT JOIN queue AS product ON product.sku = variants.sku AND product.resource_type = 'product' AND product.location_id = ''
LEFT JOIN queue AS filing ON filing.sku = variants.sku AND filing.resource_type = 'collections';
