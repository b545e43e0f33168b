-- Every write to the shop, recorded before it is sent. old and new are JSON: {"price": 1099, ...}.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    run INTEGER,
    sku TEXT NOT NULL,
    concern TEXT NOT NULL,
    old TEXT,
    new TEXT NOT NULL,
    outcome TEXT NOT NULL, -- sent (no answer yet), done, rejected or unknown
    location_id TEXT NOT NULL DEFAULT '' -- '' is no location
);
CREATE INDEX changes_by_sku ON changes (sku);

-- Mutations whose outcome is not known yet, exactly as sent. Each has a range of ids in changes.
CREATE TABLE batches (
    first_write_id INTEGER PRIMARY KEY,
    last_write_id INTEGER NOT NULL,
    resource_type TEXT NOT NULL,
    mutation TEXT NOT NULL,
    variables TEXT NOT NULL,
    created_at TEXT NOT NULL,
    bulk_operation_id INTEGER,
    line_number INTEGER
);
CREATE INDEX batches_by_line ON batches (resource_type, bulk_operation_id, line_number);

CREATE TABLE bulk_operations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    resource_type TEXT NOT NULL,
    mutation TEXT NOT NULL,
    label TEXT NOT NULL,
    start_sent_at TEXT,
    operation_gid TEXT -- Shopify's id, once known
);
