-- The group of each row that has one, whether its SKU is in the shop or not.
CREATE TABLE group_rows (
    sku TEXT PRIMARY KEY,
    key TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX group_rows_by_key ON group_rows (key);

-- Each row's position in the last file that added a row: 32-bit integers, indexed by feed_rows.id.
CREATE TABLE row_orders (
    feed TEXT PRIMARY KEY,
    positions BLOB NOT NULL
);

-- The order in which the option values of a group's new variants are sorted.
CREATE TABLE option_value_orders (
    group_key TEXT PRIMARY KEY,
    option_values TEXT NOT NULL -- JSON: for each option, the group's values in feed order
);
