-- The files that were fetched and not yet loaded. The lowest id is the oldest.
CREATE TABLE waiting_files (
    id INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    file TEXT NOT NULL,
    UNIQUE (feed, file)
);
