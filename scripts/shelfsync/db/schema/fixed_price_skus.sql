-- The SKUs that have had a fixed price, by barcode. An entry may be outdated, so readers check the feed's row.
CREATE TABLE fixed_price_skus (
    barcode_key TEXT NOT NULL,
    sku TEXT NOT NULL,
    PRIMARY KEY (barcode_key, sku)
) WITHOUT ROWID;
