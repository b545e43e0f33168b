-- The supplier whose stock each line item reserved.
CREATE TABLE line_suppliers (
    line_id TEXT PRIMARY KEY,
    supplier TEXT NOT NULL,
    supplier_sku TEXT -- the supplier's article number
) WITHOUT ROWID;
