-- The rows of each feed's last file that its filters exclude, for `explain`.
CREATE TABLE left_out (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    digest INTEGER NOT NULL, -- the record's, as in the load's index
    sku TEXT NOT NULL,
    barcode TEXT NOT NULL,
    title TEXT NOT NULL,
    why TEXT NOT NULL,
    UNIQUE (feed, digest)
);
