-- The origin of each membership in products.collections. Without a row, it is the source named shelfsync.
CREATE TABLE collection_memberships (
    product_id TEXT NOT NULL REFERENCES products ON DELETE CASCADE,
    collection_id TEXT NOT NULL,
    source TEXT, -- the collection source that shelfsync added it to; NULL if the merchant had added it
    PRIMARY KEY (product_id, collection_id)
) WITHOUT ROWID;

-- The local classifier's confident predictions. They are not training data, and genre_answers takes precedence.
CREATE TABLE genre_predictions (
    work TEXT PRIMARY KEY, -- as in genre_answers
    collections TEXT NOT NULL -- a JSON list of choices; [] is NO_MATCH
) WITHOUT ROWID;
