-- The image files that the rows of a feed with `images` name.
CREATE TABLE image_files (
    feed      TEXT NOT NULL,
    name      TEXT NOT NULL,  -- as in the row, normalized
    version   TEXT NOT NULL,  -- the fingerprint of the file's path and metadata when it was read
    reference TEXT,           -- of its last valid content in state/images; NULL if it never had any
    PRIMARY KEY (feed, name)
) WITHOUT ROWID;
