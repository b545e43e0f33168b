-- A signature of the texts by which a product's work was classified, under its primary SKU.
CREATE TABLE book_signatures (
    sku TEXT PRIMARY KEY REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    signature BLOB NOT NULL
) WITHOUT ROWID;
