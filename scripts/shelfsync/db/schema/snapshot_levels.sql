-- The levels of shop_variants, at every location.
CREATE TABLE shop_levels (
    variant_id TEXT NOT NULL REFERENCES shop_variants ON DELETE CASCADE,
    location_id TEXT NOT NULL,
    available INTEGER NOT NULL,
    committed INTEGER NOT NULL,
    is_active INTEGER NOT NULL,
    updated_at TEXT NOT NULL,
    PRIMARY KEY (variant_id, location_id)
) WITHOUT ROWID;
