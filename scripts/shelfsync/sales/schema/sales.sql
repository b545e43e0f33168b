-- All times are UTC.

-- Every record, as the JSON that its source returned.
CREATE TABLE records (
    source TEXT NOT NULL, -- shopify or stripe
    id TEXT NOT NULL,
    kind TEXT NOT NULL, -- order, customer, invoice, charge or refund
    data TEXT NOT NULL,
    PRIMARY KEY (source, id)
);
CREATE INDEX records_by_kind ON records (kind);

-- HMACs of the e-mail addresses and ids that must stay erased.
CREATE TABLE erased (
    mark TEXT PRIMARY KEY
) WITHOUT ROWID;

-- JSON values by key, such as each source's checkpoint and the HMAC key.
CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

-- The remaining tables are copied from shelfsync.db for the SKUs that have sold, because it prunes old rows.
-- A value is valid from `since` until the SKU's next row. The first supplier's `since` is ''.

CREATE TABLE sku_costs (
    sku TEXT NOT NULL,
    since TEXT NOT NULL,
    cost INTEGER, -- cents; NULL is unknown
    PRIMARY KEY (sku, since)
) WITHOUT ROWID;

CREATE TABLE sku_suppliers (
    sku TEXT NOT NULL,
    since TEXT NOT NULL,
    supplier TEXT NOT NULL,
    PRIMARY KEY (sku, since)
) WITHOUT ROWID;

CREATE TABLE sku_collections (
    sku TEXT NOT NULL,
    collection TEXT NOT NULL,
    PRIMARY KEY (sku, collection)
) WITHOUT ROWID;

-- The feed's SKU of each line item whose own SKU differs, as in a shop that is matched by barcode.
CREATE TABLE line_skus (
    line_id TEXT PRIMARY KEY,
    sku TEXT NOT NULL
) WITHOUT ROWID;

-- The supplier whose stock each line item reserved. For other line items, sku_suppliers applies.
CREATE TABLE line_suppliers (
    line_id TEXT PRIMARY KEY,
    supplier TEXT NOT NULL,
    supplier_sku TEXT -- the supplier's article number
) WITHOUT ROWID;
