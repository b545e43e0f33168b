-- One row for each pending change. docs/architecture.md has a diagram of the statuses.
CREATE TABLE queue (
    resource_type TEXT NOT NULL,
    subject_type TEXT NOT NULL, -- variant, product, or reservation for the held reservations of a level
    subject_id TEXT NOT NULL, -- a product's id, or else the SKU
    location_id TEXT NOT NULL DEFAULT '', -- '' is no location
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE, -- under which it is marked and reported
    desired_value TEXT, -- JSON, as in changes.new
    base_status TEXT NOT NULL CHECK (base_status IN ('pending', 'waiting', 'held', 'set_aside')),
    reason TEXT, -- a code: why it is held or set aside, or was requested
    message TEXT, -- the explanation for an operator
    blocked_by TEXT, -- a code: what it waits for
    not_before TEXT, -- the time until which it waits
    priority INTEGER NOT NULL DEFAULT 2, -- the lowest is sent first
    approval_key TEXT, -- what an approval, rejection or threshold check applies to, if not desired_value
    feed TEXT NOT NULL DEFAULT '',
    anomaly_type TEXT, -- the thresholds that it must pass; NULL once it has, or has been approved
    anomaly_signal TEXT, -- what it counts as in those thresholds
    hold_id INTEGER REFERENCES holds, -- a bulk hold while it has an anomaly_type, else the hold of its reason
    is_approved INTEGER NOT NULL DEFAULT 0,
    queued_at TEXT NOT NULL,
    in_flight_write_id INTEGER, -- changes.id of a write whose outcome is not known yet
    status TEXT AS (CASE WHEN hold_id THEN 'held' WHEN anomaly_type IS NOT NULL THEN 'unjudged' ELSE base_status END),
    message_code TEXT, -- what reports group it by, if its message includes the item's own values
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

-- SKUs that a mark must decide again although their rows are unchanged. Their changes are not sent until it has.
CREATE TABLE dirty_skus (
    resource_type TEXT NOT NULL,
    sku TEXT NOT NULL,
    PRIMARY KEY (resource_type, sku)
) WITHOUT ROWID;

-- The held changes that approve last listed.
CREATE TABLE reviewed_changes (
    hold_id INTEGER NOT NULL,
    sku TEXT NOT NULL,
    reviewed_value TEXT NOT NULL, -- the location and the approval key
    PRIMARY KEY (hold_id, sku, reviewed_value)
) WITHOUT ROWID;

-- How far each reader has processed the feeds' loads or the write history.
CREATE TABLE cursors (
    name TEXT PRIMARY KEY,
    settings TEXT, -- the fingerprint under which the positions are valid
    positions TEXT NOT NULL -- JSON: the last processed load id by feed, or id in the table changes
) WITHOUT ROWID;
