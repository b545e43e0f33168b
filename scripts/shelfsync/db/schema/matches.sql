-- The rows of the feeds whose items are matched. The columns are those of feed_rows, but sku is the article number.
-- Matching copies each row to feed_rows, under the SKU of its variant.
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

-- Each supplier item, and its variant. Several items can have one variant.
CREATE TABLE item_matches (
    supplier TEXT NOT NULL,
    number TEXT NOT NULL, -- the article number, transformed and with the feed's sku_prefix
    sku TEXT, -- NULL while the item is held
    method TEXT, -- a MatchMethod
    problem TEXT, -- a MatchProblem
    candidates TEXT, -- JSON: the SKUs that a held item may belong to
    barcode TEXT, -- the last valid one; '' is none, and NULL means that no readable row has said
    condition TEXT NOT NULL, -- normalized
    condition_text TEXT NOT NULL, -- as the supplier writes it
    identity TEXT NOT NULL, -- hash of the fields of offers.same_by; '' if one is blank
    signature TEXT NOT NULL, -- hash by which the item is recognized under another number
    listed_at TEXT NOT NULL, -- when it last entered the supplier's stock feeds
    gone_at TEXT, -- when it left them; NULL while it is listed, and '' if it never was
    former_numbers TEXT, -- JSON: the numbers that it may have replaced, whose reservations count against it
    former_sku TEXT, -- the variant that it is leaving, and since when
    left_at TEXT,
    written_number TEXT, -- the number in the supplier's file, if that differs
    PRIMARY KEY (number, supplier)
) WITHOUT ROWID;
CREATE INDEX item_matches_by_sku ON item_matches (sku);
CREATE INDEX item_matches_by_barcode ON item_matches (barcode);
CREATE INDEX item_matches_by_identity ON item_matches (identity) WHERE identity != '';
CREATE INDEX item_matches_by_written_number ON item_matches (written_number) WHERE written_number IS NOT NULL;
CREATE INDEX item_matches_held ON item_matches (problem) WHERE problem IS NOT NULL;
CREATE INDEX item_matches_gone ON item_matches (gone_at) WHERE gone_at IS NOT NULL;

-- The normalized barcodes of shop_variants. It is filled only while a feed is matched.
CREATE TABLE shop_barcodes (
    barcode TEXT NOT NULL,
    variant_id TEXT NOT NULL,
    PRIMARY KEY (barcode, variant_id)
) WITHOUT ROWID;
