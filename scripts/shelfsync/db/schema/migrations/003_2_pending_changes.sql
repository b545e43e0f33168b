-- Renames the private tables and columns, gives each pending change a subject, a blocker and one hold, and moves
-- the cursors from meta to a table.

ALTER TABLE unmarked RENAME TO dirty_skus;
ALTER TABLE shown RENAME TO reviewed_changes;
ALTER TABLE departed RENAME TO sku_tombstones;
ALTER TABLE edits RENAME TO manual_overrides;
ALTER TABLE genre_picks RENAME TO collection_memberships;
ALTER TABLE genre_guesses RENAME TO genre_predictions;
ALTER TABLE problems RENAME TO link_problems;
ALTER TABLE hidden RENAME TO hidden_products;
ALTER TABLE ignored RENAME TO ignored_products;

ALTER TABLE products RENAME COLUMN key TO primary_sku;
ALTER TABLE products RENAME COLUMN only_variant TO has_only_default_variant;
ALTER TABLE products RENAME COLUMN our_tags TO applied_tags;
ALTER TABLE products RENAME COLUMN collections_why TO classification_message;
ALTER TABLE products RENAME COLUMN work TO work_key;
ALTER TABLE products RENAME COLUMN filed_by TO classification_source;
ALTER TABLE variants RENAME COLUMN price_by_hand TO manual_price;
ALTER TABLE variants RENAME COLUMN price_undone TO rejected_price;
ALTER TABLE variants RENAME COLUMN cost_quoted TO supplier_cost;
ALTER TABLE variants RENAME COLUMN content TO content_hash;
ALTER TABLE variants RENAME COLUMN is_shown TO is_published;
ALTER TABLE shop_variants RENAME COLUMN only_variant TO has_only_default_variant;
ALTER TABLE shop_variants RENAME COLUMN plain_sku TO normalized_sku;
ALTER TABLE shop_levels RENAME COLUMN moved_at TO updated_at;
ALTER TABLE link_problems RENAME COLUMN sentence TO message;
ALTER TABLE manual_overrides RENAME COLUMN written TO last_applied;
ALTER TABLE row_orders RENAME COLUMN places TO positions;
ALTER TABLE alerts RENAME COLUMN about TO alert_key;
ALTER TABLE alerts RENAME COLUMN told TO mailed_at;
ALTER TABLE holds RENAME COLUMN concern TO resource_type;
ALTER TABLE holds RENAME COLUMN mass TO is_bulk;
ALTER TABLE holds RENAME COLUMN created TO created_at;
ALTER TABLE holds RENAME COLUMN approved TO reviewed_count;
ALTER TABLE dirty_skus RENAME COLUMN concern TO resource_type;
ALTER TABLE reviewed_changes RENAME COLUMN claim TO reviewed_value;
ALTER TABLE batches RENAME COLUMN first_change TO first_write_id;
ALTER TABLE batches RENAME COLUMN last_change TO last_write_id;
ALTER TABLE batches RENAME COLUMN concern TO resource_type;
ALTER TABLE batches RENAME COLUMN created TO created_at;
ALTER TABLE batches RENAME COLUMN bulk TO bulk_operation_id;
ALTER TABLE batches RENAME COLUMN line TO line_number;
ALTER TABLE bulk_operations RENAME COLUMN concern TO resource_type;
ALTER TABLE bulk_operations RENAME COLUMN start_sent TO start_sent_at;
ALTER TABLE bulk_operations RENAME COLUMN operation TO operation_gid;
ALTER TABLE feeds RENAME COLUMN fetch_problem TO fetch_error;
ALTER TABLE feeds RENAME COLUMN tried_file TO attempted_file;
ALTER TABLE feeds RENAME COLUMN tried_settings TO attempted_settings_fingerprint;
ALTER TABLE feeds RENAME COLUMN refusal TO validation_error;
ALTER TABLE feeds RENAME COLUMN refused_files TO invalid_files;
ALTER TABLE feeds RENAME COLUMN load TO load_id;
ALTER TABLE feeds RENAME COLUMN shape TO schema;
ALTER TABLE feeds RENAME COLUMN skus TO sku_count;

CREATE TABLE cursors (
    name TEXT PRIMARY KEY,
    settings TEXT, -- the fingerprint under which the positions are valid
    positions TEXT NOT NULL -- JSON: the last processed load id by feed, or id in the table changes
) WITHOUT ROWID;
INSERT INTO cursors
SELECT 'mark:' || substr(key, length('checkpoint:') + 1), json_extract(value, '$.settings'),
    coalesce(json_extract(value, '$.loads'), '{}')
FROM meta WHERE key GLOB 'checkpoint:*'
UNION ALL SELECT 'group_index', json_extract(value, '$.reading'), json_extract(value, '$.loads')
FROM meta WHERE key = 'groups_indexed'
UNION ALL SELECT 'sku_spelling', NULL, value FROM meta WHERE key = 'spellings_checked'
UNION ALL SELECT iif(key = 'restocks_seen', 'restocks', 'storefront_export'), NULL, json_object('changes', json(value))
FROM meta WHERE key IN ('restocks_seen', 'pages_first_unread_change');
DELETE FROM meta
WHERE key GLOB 'checkpoint:*' OR key IN ('spellings_checked', 'restocks_seen', 'pages_first_unread_change');
UPDATE meta SET value = json_remove(value, '$.reading', '$.loads') WHERE key = 'groups_indexed';

CREATE TEMP TABLE old_queue AS SELECT queue.*, product_id,
    concern IN ('collections', 'page') AND product_id IS NOT NULL AS is_for_product,
    CASE reason
        WHEN 'price_first' THEN 'price' WHEN 'too_cheap' THEN 'price' WHEN 'page_first' THEN 'content'
        WHEN 'fall_first' THEN 'stock' WHEN 'zero_first' THEN 'stock' WHEN 'twin_first' THEN 'duplicate_product'
        WHEN 'guard_first' THEN 'threshold_check' WHEN 'fresh_file_first' THEN 'feed_fetch'
        WHEN 'unanswered' THEN 'classification' WHEN 'weekly' THEN 'price_schedule'
    END AS blocker
FROM queue JOIN variants USING (sku);
DROP TABLE queue;
CREATE TABLE queue (
    resource_type TEXT NOT NULL,
    subject_type TEXT NOT NULL,
    subject_id TEXT NOT NULL,
    location_id TEXT NOT NULL DEFAULT '',
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    desired_value TEXT,
    base_status TEXT NOT NULL CHECK (base_status IN ('pending', 'waiting', 'held', 'set_aside')),
    reason TEXT,
    message TEXT,
    blocked_by TEXT,
    not_before TEXT,
    priority INTEGER NOT NULL DEFAULT 2,
    approval_key TEXT,
    feed TEXT NOT NULL DEFAULT '',
    anomaly_type TEXT,
    anomaly_signal TEXT,
    hold_id INTEGER REFERENCES holds,
    is_approved INTEGER NOT NULL DEFAULT 0,
    queued_at TEXT NOT NULL,
    in_flight_write_id INTEGER,
    status TEXT AS (CASE WHEN hold_id THEN 'held' WHEN anomaly_type IS NOT NULL THEN 'unjudged' ELSE base_status END),
    PRIMARY KEY (subject_id, resource_type, subject_type, location_id),
    CHECK (desired_value IS NOT NULL OR base_status IN ('waiting', 'set_aside')),
    CHECK (anomaly_type IS NOT NULL OR (hold_id IS NOT NULL) = (base_status = 'held'))
) WITHOUT ROWID;
CREATE INDEX queue_by_sku ON queue (sku, resource_type);
CREATE INDEX queue_by_priority ON queue (resource_type, status, priority);
CREATE INDEX queue_by_hold ON queue (hold_id) WHERE hold_id IS NOT NULL;
CREATE INDEX queue_by_anomaly ON queue (resource_type, feed, anomaly_type, hold_id, anomaly_signal)
    WHERE anomaly_type IS NOT NULL;
CREATE INDEX queue_by_schedule ON queue (not_before) WHERE not_before IS NOT NULL;
-- Of several changes for one product, the one with a write in flight is kept.
INSERT INTO queue
SELECT concern, iif(is_for_product, 'product', 'variant'), iif(is_for_product, product_id, sku), location_id, sku,
    pending, own_status,
    CASE WHEN reason = 'more_to_do' THEN 'mark_after_write'
         WHEN blocker IS NULL OR reason = 'too_cheap' THEN reason
         WHEN own_status = 'pending' THEN 'mark_after_write' END,
    why,
    CASE WHEN own_status = 'waiting' THEN blocker
         WHEN concern = 'product' AND feed != '' AND reason IS NOT 'rejected' THEN 'price_hold' END,
    NULL, rank, claim, feed, suspect, sign, iif(suspect IS NULL, hold_id, mass_id), is_approved, since, change
FROM old_queue WHERE TRUE ORDER BY change IS NULL ON CONFLICT DO NOTHING;
DROP TABLE old_queue;
