-- A bulk hold covers the changes that together exceeded a threshold, and makes runs exit with 3.
-- Changes that are held individually share a hold for each reason.
CREATE TABLE holds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    resource_type TEXT NOT NULL,
    kind TEXT NOT NULL,
    feed TEXT NOT NULL,
    is_bulk INTEGER NOT NULL,
    message TEXT NOT NULL,
    created_at TEXT NOT NULL,
    reviewed_count INTEGER NOT NULL DEFAULT 0, -- approved or rejected changes, which still count towards the threshold
    first_load_id INTEGER NOT NULL DEFAULT 0 -- the feed's first load that may have caused a bulk hold
);
