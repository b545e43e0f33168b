ALTER TABLE suppliers ADD COLUMN item TEXT NOT NULL DEFAULT '';
ALTER TABLE inventory_levels ADD COLUMN item TEXT NOT NULL DEFAULT '';
ALTER TABLE inventory_levels ADD COLUMN restocked_quantity INTEGER NOT NULL DEFAULT 0;
ALTER TABLE order_lines ADD COLUMN item TEXT NOT NULL DEFAULT '';
ALTER TABLE reservations ADD COLUMN item TEXT NOT NULL DEFAULT '';
ALTER TABLE feed_quantity_history ADD COLUMN item TEXT NOT NULL DEFAULT '';

CREATE TABLE supplier_rows (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    sku TEXT NOT NULL,
    load INTEGER NOT NULL,
    gone_at TEXT,
    data TEXT,
    repeats TEXT
);
CREATE UNIQUE INDEX supplier_rows_by_sku ON supplier_rows (feed, sku);
CREATE INDEX supplier_rows_by_load ON supplier_rows (feed, load);

CREATE TABLE item_matches (
    supplier TEXT NOT NULL,
    number TEXT NOT NULL,
    sku TEXT,
    method TEXT,
    problem TEXT,
    candidates TEXT,
    barcode TEXT,
    condition TEXT NOT NULL,
    condition_text TEXT NOT NULL,
    identity TEXT NOT NULL,
    signature TEXT NOT NULL,
    listed_at TEXT NOT NULL,
    gone_at TEXT,
    former_numbers TEXT,
    former_sku TEXT,
    left_at TEXT,
    written_number TEXT,
    PRIMARY KEY (number, supplier)
) WITHOUT ROWID;
CREATE INDEX item_matches_by_sku ON item_matches (sku);
CREATE INDEX item_matches_by_barcode ON item_matches (barcode);
CREATE INDEX item_matches_by_identity ON item_matches (identity) WHERE identity != '';
CREATE INDEX item_matches_by_written_number ON item_matches (written_number) WHERE written_number IS NOT NULL;
CREATE INDEX item_matches_held ON item_matches (problem) WHERE problem IS NOT NULL;
CREATE INDEX item_matches_gone ON item_matches (gone_at) WHERE gone_at IS NOT NULL;

CREATE TABLE shop_barcodes (
    barcode TEXT NOT NULL,
    variant_id TEXT NOT NULL,
    PRIMARY KEY (barcode, variant_id)
) WITHOUT ROWID;
