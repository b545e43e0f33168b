-- A SKU whose price or availability depends on a date is marked again from not_before on.
CREATE TABLE scheduled_marks (
    resource_type TEXT NOT NULL,
    sku TEXT NOT NULL,
    not_before TEXT NOT NULL,
    PRIMARY KEY (resource_type, sku)
) WITHOUT ROWID;
CREATE INDEX scheduled_marks_by_time ON scheduled_marks (resource_type, not_before);

-- The products in each collection that a scheduled sale names, as of the last export.
CREATE TABLE sale_collection_products (
    product_id TEXT NOT NULL,
    collection_name TEXT NOT NULL,
    PRIMARY KEY (product_id, collection_name)
) WITHOUT ROWID;

-- Each price that the shop has shown, and when it was replaced or found to be.
-- A price of 0 marks the creation of a variant while sales are scheduled.
CREATE TABLE replaced_prices (
    sku TEXT NOT NULL REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    price INTEGER NOT NULL,
    until TEXT NOT NULL
);
CREATE INDEX replaced_prices_by_sku ON replaced_prices (sku, until);
CREATE TRIGGER record_replaced_price AFTER UPDATE OF price, manual_price ON variants
WHEN coalesce(old.manual_price, old.price) > 0
    AND coalesce(old.manual_price, old.price) IS NOT coalesce(new.manual_price, new.price)
BEGIN
    INSERT INTO replaced_prices VALUES (new.sku, coalesce(old.manual_price, old.price), current_timestamp);
END;

-- since is NULL for the first known price, and until for the current one.
CREATE VIEW price_history AS
SELECT * FROM (
    SELECT sku, price, lag(until) OVER (PARTITION BY sku ORDER BY until NULLS LAST) AS since, until FROM (
        SELECT sku, price, until FROM replaced_prices
        UNION ALL SELECT sku, coalesce(manual_price, price), NULL FROM variants WHERE coalesce(manual_price, price) > 0
    )
) WHERE price > 0;
