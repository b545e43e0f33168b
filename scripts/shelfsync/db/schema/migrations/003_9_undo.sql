-- The product and collections values that an undo has rejected. A price's is in variants.rejected_price.
CREATE TABLE undone_values (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    key TEXT NOT NULL, -- a field's key, or an UndoneKey
    fingerprint TEXT NOT NULL, -- of the value
    undone_run_id INTEGER NOT NULL,
    PRIMARY KEY (sku, key, fingerprint)
) WITHOUT ROWID;
