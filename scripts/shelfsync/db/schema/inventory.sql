-- The facts from which docs/stock.md computes the quantity for sale.

-- What the shop last had of a SKU at a location. It outlives a deleted variant.
CREATE TABLE inventory_levels (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    location_id TEXT NOT NULL,
    feed TEXT NOT NULL, -- the supplier whose units are on sale; '' until a feed claims the level
    -- The shop, as last read or written.
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL DEFAULT 0, -- units in open orders
    is_active INTEGER NOT NULL DEFAULT 1,
    seen_at TEXT NOT NULL DEFAULT '',
    written_at TEXT,
    -- The feed's quantity that available is based on, and since when. The thresholds compare with it.
    feed_quantity INTEGER CHECK (feed_quantity >= 0),
    feed_quantity_since TEXT,
    reserved_quantity INTEGER NOT NULL DEFAULT 0, -- as of the last mark, for reports
    -- Set while it may have lost units in an unobserved period, with the units that shelfsync has removed since.
    uncertain_since TEXT,
    withdrawn_quantity INTEGER NOT NULL DEFAULT 0,
    -- Units that no order or write explains yet, and the available quantity at which they were observed, if they were.
    unexplained_increase INTEGER NOT NULL DEFAULT 0,
    unexplained_since TEXT,
    raised_to_quantity INTEGER,
    is_own_stock_approved INTEGER NOT NULL DEFAULT 0, -- it may be raised although another location has the SKU
    item TEXT NOT NULL DEFAULT '', -- under [offers], the article number of the matched item that is on sale
    restocked_quantity INTEGER NOT NULL DEFAULT 0, -- while it is uncertain, the units that orders have put back
    PRIMARY KEY (sku, location_id)
) WITHOUT ROWID;
CREATE INDEX inventory_levels_unexplained ON inventory_levels (unexplained_since) WHERE unexplained_since IS NOT NULL;

-- A grouped variant's publication depends on its stock.
CREATE TRIGGER level_saved AFTER INSERT ON inventory_levels WHEN EXISTS (
    SELECT 1 FROM variants JOIN products ON id = product_id
    WHERE sku = new.sku AND group_key IS NOT NULL AND NOT has_only_default_variant
) BEGIN
    INSERT OR IGNORE INTO dirty_skus VALUES ('visibility', new.sku);
END;

-- The lines of polled orders, without personal data.
CREATE TABLE order_lines (
    id TEXT NOT NULL PRIMARY KEY,
    order_id TEXT NOT NULL,
    order_name TEXT NOT NULL,
    sku TEXT NOT NULL, -- the linked SKU of variant_id, or else the line's own
    variant_id TEXT,
    quantity INTEGER NOT NULL,
    restocked_quantity INTEGER NOT NULL, -- without returns to a location that no feed writes
    created_at TEXT NOT NULL,
    fulfilled_at TEXT, -- NULL while a unit is open
    feed TEXT NOT NULL, -- the supplier; '' if it is unknown, or the shop's own stock
    location_id TEXT NOT NULL,
    reconciled_quantity INTEGER NOT NULL, -- of quantity - restocked_quantity, what the reservations reflect
    is_reconciled INTEGER NOT NULL, -- 0 from a change until the SKU's levels have been read
    is_backfilled INTEGER NOT NULL, -- it predates the first poll, so the levels may already reflect it
    was_booked_promptly INTEGER, -- for a supplier's last unit: the first file after the shipment lacked it
    item TEXT NOT NULL DEFAULT '' -- as in inventory_levels
);
CREATE INDEX order_lines_by_name ON order_lines (order_name);
CREATE INDEX order_lines_by_order ON order_lines (order_id);
CREATE INDEX order_lines_by_sku ON order_lines (sku);
CREATE INDEX order_lines_unreconciled ON order_lines (id) WHERE NOT is_reconciled;
CREATE INDEX order_lines_measured ON order_lines (feed, fulfilled_at) WHERE was_booked_promptly IS NOT NULL;

-- Units that an order line or a manual decrease took from a supplier. Whether they are released is computed.
CREATE TABLE reservations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sku TEXT NOT NULL,
    feed TEXT NOT NULL, -- '' counts against each supplier
    location_id TEXT NOT NULL, -- '' is unknown
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    created_at TEXT NOT NULL, -- for a manual decrease, when the level was last seen without it
    fulfilled_at TEXT, -- NULL while the order is open; in the future while an order may yet explain a decrease
    order_line_id TEXT, -- NULL for a manual decrease
    reviewed_at TEXT, -- when an operator last rejected its release
    item TEXT NOT NULL DEFAULT '', -- '' counts against each item of the feed
    has_shipment_notice INTEGER NOT NULL DEFAULT 0, -- the supplier has reported it shipped, so no booking delay applies
    released_for_file_at TEXT -- when the file was first seen under which a person released it
);
CREATE INDEX reservations_by_sku ON reservations (sku);
CREATE INDEX reservations_by_fulfillment ON reservations (fulfilled_at);

-- Each change of a supplier's total for a SKU that has reservations, in order of rowid.
CREATE TABLE feed_quantity_history (
    sku TEXT NOT NULL,
    feed TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    load_id INTEGER NOT NULL, -- 0 for the quantity before the first reservation
    loaded_at TEXT NOT NULL,
    item TEXT NOT NULL DEFAULT ''
);
CREATE INDEX feed_quantity_history_by_sku ON feed_quantity_history (sku, feed);
