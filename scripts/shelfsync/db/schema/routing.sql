-- Order routing. The record of what was sent is a metafield of each order in Shopify. No table has an address.

-- The orders that routing has read.
CREATE TABLE routed_orders (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    created_at TEXT NOT NULL,
    is_record_stale INTEGER NOT NULL, -- its metafield lacks an outcome or a refusal that is known here
    fulfillment_sent_at TEXT -- set while the outcome of a fulfillmentCreate is unknown
) WITHOUT ROWID;
CREATE INDEX routed_orders_by_name ON routed_orders (name);

-- Each order's supplier orders, as last read or written.
CREATE TABLE supplier_orders (
    order_id TEXT NOT NULL REFERENCES routed_orders ON DELETE CASCADE,
    reference TEXT NOT NULL COLLATE NOCASE,
    supplier TEXT NOT NULL,
    content TEXT NOT NULL, -- JSON: a SupplierOrder
    PRIMARY KEY (order_id, reference)
);
CREATE INDEX supplier_orders_by_reference ON supplier_orders (reference, supplier);

-- The attempts to send that this database has started. An outcome is final, so a restored one is still true.
CREATE TABLE send_attempts (
    id TEXT NOT NULL PRIMARY KEY,
    order_id TEXT NOT NULL REFERENCES routed_orders ON DELETE CASCADE,
    outcome TEXT NOT NULL -- sent, unsent or unknown; sending until there is one
) WITHOUT ROWID;
CREATE INDEX send_attempts_by_order ON send_attempts (order_id);

-- The units that are not sent or not shipped yet, as of the last read of their order.
CREATE TABLE routed_lines (
    order_id TEXT NOT NULL REFERENCES routed_orders ON DELETE CASCADE,
    order_name TEXT NOT NULL,
    line_id TEXT NOT NULL,
    sku TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    supplier TEXT NOT NULL, -- '' is unknown
    supplier_sku TEXT NOT NULL,
    reference TEXT NOT NULL, -- '' until the units are in a supplier order
    is_sent INTEGER NOT NULL,
    since TEXT NOT NULL, -- when it was sent, or else ordered
    status TEXT NOT NULL, -- pending, waiting or held
    reason TEXT, -- a code
    message TEXT NOT NULL
);
CREATE INDEX routed_lines_by_order ON routed_lines (order_id);

-- The distinct rows of the suppliers' shipment files that report a parcel or a refusal.
CREATE TABLE shipment_notices (
    id INTEGER PRIMARY KEY,
    supplier TEXT NOT NULL,
    reference TEXT NOT NULL COLLATE NOCASE,
    supplier_sku TEXT NOT NULL, -- '' is the whole supplier order
    is_refusal INTEGER NOT NULL,
    tracking_number TEXT NOT NULL,
    tracking_url TEXT NOT NULL,
    carrier TEXT NOT NULL,
    quantity INTEGER, -- NULL is all that is left
    is_applied INTEGER NOT NULL,
    received_at TEXT NOT NULL,
    UNIQUE (reference, supplier, supplier_sku, is_refusal, tracking_number, tracking_url)
);
CREATE INDEX shipment_notices_unapplied ON shipment_notices (id) WHERE NOT is_applied;
