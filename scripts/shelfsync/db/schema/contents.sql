-- Product and variant content as JSON, by its hash.
CREATE TABLE contents (
    hash TEXT PRIMARY KEY,
    stored TEXT NOT NULL,
    content TEXT NOT NULL
);

-- The images that shelfsync added.
CREATE TABLE images (
    sku TEXT NOT NULL,
    url TEXT NOT NULL,
    alt TEXT NOT NULL,
    media_id TEXT,
    status TEXT, -- NULL once Shopify has it, else 'unchecked' or the error
    PRIMARY KEY (sku, url)
) WITHOUT ROWID;
CREATE INDEX images_not_ready ON images (status) WHERE status IS NOT NULL;
