ALTER TABLE reservations ADD COLUMN has_shipment_notice INTEGER NOT NULL DEFAULT 0;
CREATE INDEX order_lines_by_order ON order_lines (order_id);


CREATE TABLE routed_orders (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    created_at TEXT NOT NULL,
    is_record_stale INTEGER NOT NULL,
    fulfillment_sent_at TEXT
) WITHOUT ROWID;
CREATE INDEX routed_orders_by_name ON routed_orders (name);

CREATE TABLE supplier_orders (
    order_id TEXT NOT NULL REFERENCES routed_orders ON DELETE CASCADE,
    reference TEXT NOT NULL COLLATE NOCASE,
    supplier TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (order_id, reference)
);
CREATE INDEX supplier_orders_by_reference ON supplier_orders (reference, supplier);

CREATE TABLE send_attempts (
    id TEXT NOT NULL PRIMARY KEY,
    order_id TEXT NOT NULL REFERENCES routed_orders ON DELETE CASCADE,
    outcome TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX send_attempts_by_order ON send_attempts (order_id);

CREATE TABLE routed_lines (
    order_id TEXT NOT NULL REFERENCES routed_orders ON DELETE CASCADE,
    order_name TEXT NOT NULL,
    line_id TEXT NOT NULL,
    sku TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    supplier TEXT NOT NULL,
    supplier_sku TEXT NOT NULL,
    reference TEXT NOT NULL,
    is_sent INTEGER NOT NULL,
    since TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    message TEXT NOT NULL
);
CREATE INDEX routed_lines_by_order ON routed_lines (order_id);

CREATE TABLE shipment_notices (
    id INTEGER PRIMARY KEY,
    supplier TEXT NOT NULL,
    reference TEXT NOT NULL COLLATE NOCASE,
    supplier_sku TEXT NOT NULL,
    is_refusal INTEGER NOT NULL,
    tracking_number TEXT NOT NULL,
    tracking_url TEXT NOT NULL,
    carrier TEXT NOT NULL,
    quantity INTEGER,
    is_applied INTEGER NOT NULL,
    received_at TEXT NOT NULL,
    UNIQUE (reference, supplier, supplier_sku, is_refusal, tracking_number, tracking_url)
);
CREATE INDEX shipment_notices_unapplied ON shipment_notices (id) WHERE NOT is_applied;
