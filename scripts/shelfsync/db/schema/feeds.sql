-- The state of each feed. File paths are relative to the state directory.
CREATE TABLE feeds (
    name TEXT PRIMARY KEY,
    fetched_at TEXT, -- the last successful fetch, with or without a new file
    fetch_error TEXT,
    source_version TEXT, -- for a conditional fetch, such as an ETag
    newest_file TEXT,
    attempted_file TEXT, -- the file of the last attempt to load
    attempted_settings_fingerprint TEXT, -- fingerprint of the settings of that attempt
    validation_error TEXT, -- why it failed
    invalid_files TEXT NOT NULL DEFAULT '[]', -- JSON: update files that failed validation since the last complete load
    load_id INTEGER NOT NULL DEFAULT 0, -- counts the complete loads
    loaded_file TEXT,
    schema TEXT, -- JSON: the FeedSchema of the last complete load; NULL until there is one
    sku_count INTEGER NOT NULL DEFAULT 0,
    changed_at TEXT, -- when a row last differed
    failing_since TEXT, -- since when every fetch has failed or been refused
    received_at TEXT, -- when a new file was last loaded, whether or not a row differed
    interval_hours TEXT NOT NULL DEFAULT '[]' -- JSON: the latest intervals between new files
) WITHOUT ROWID;

-- Each feed's cells for each SKU. A row stays when its SKU leaves the feed.
CREATE TABLE feed_rows (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    sku TEXT NOT NULL,
    load INTEGER NOT NULL, -- the load that last added, changed or removed it
    gone_at TEXT,
    data TEXT, -- JSON under the supplier's headers; NULL once the SKU is removed
    repeats TEXT -- JSON list of the further rows of a repeated SKU
);
CREATE UNIQUE INDEX feed_rows_by_sku ON feed_rows (feed, sku);
CREATE INDEX feed_rows_by_load ON feed_rows (feed, load);
