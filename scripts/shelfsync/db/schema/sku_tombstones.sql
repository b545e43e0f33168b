-- SKUs that are in neither the shop nor a feed, and the time of the nightly run that first found that.
CREATE TABLE sku_tombstones (
    sku TEXT PRIMARY KEY,
    since TEXT NOT NULL
) WITHOUT ROWID;
