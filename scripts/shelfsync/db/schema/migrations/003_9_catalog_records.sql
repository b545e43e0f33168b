-- The records of each feed with `enriches`. The columns are those of feed_rows, so that one loader fills both.
CREATE TABLE catalog_records (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    sku TEXT NOT NULL, -- the barcode, normalized to 13 digits where possible
    load INTEGER NOT NULL,
    gone_at TEXT,
    data TEXT,
    repeats TEXT
);
CREATE UNIQUE INDEX catalog_records_by_sku ON catalog_records (feed, sku);
CREATE INDEX catalog_records_by_load ON catalog_records (feed, load);
