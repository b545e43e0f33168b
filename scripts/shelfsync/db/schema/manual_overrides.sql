-- Fields whose feed value changed, and where the merchant's manual value was kept.
CREATE TABLE manual_overrides (
    product_id TEXT REFERENCES products ON DELETE CASCADE, -- for a product field
    sku TEXT REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE, -- for a variant field
    field TEXT NOT NULL, -- the field's key
    last_applied TEXT NOT NULL, -- JSON: the feed's value that the merchant replaced
    since TEXT NOT NULL,
    UNIQUE (product_id, field),
    UNIQUE (sku, field),
    CHECK ((product_id IS NULL) != (sku IS NULL))
);
