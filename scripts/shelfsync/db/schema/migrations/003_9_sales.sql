ALTER TABLE variants ADD COLUMN sale TEXT;

CREATE TABLE scheduled_marks (
    resource_type TEXT NOT NULL,
    sku TEXT NOT NULL,
    not_before TEXT NOT NULL,
    PRIMARY KEY (resource_type, sku)
) WITHOUT ROWID;
CREATE INDEX scheduled_marks_by_time ON scheduled_marks (resource_type, not_before);

CREATE TABLE sale_collection_products (
    product_id TEXT NOT NULL,
    collection_name TEXT NOT NULL,
    PRIMARY KEY (product_id, collection_name)
) WITHOUT ROWID;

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

CREATE VIEW price_history AS
SELECT * FROM (
    SELECT sku, price, lag(until) OVER (PARTITION BY sku ORDER BY until NULLS LAST) AS since, until FROM (
        SELECT sku, price, until FROM replaced_prices
        UNION ALL SELECT sku, coalesce(manual_price, price), NULL FROM variants WHERE coalesce(manual_price, price) > 0
    )
) WHERE price > 0;

-- A write that may have been applied replaced the price that was read before it.
INSERT INTO replaced_prices
SELECT sku, json_extract(old, '$.price'), time FROM changes
WHERE concern = 'price' AND outcome != 'rejected' AND json_extract(old, '$.price') > 0
    AND json_extract(old, '$.price') != json_extract(new, '$.price') AND sku IN (SELECT sku FROM variants)
ORDER BY id;
-- A written price that a manual one replaced is known only as the previous write's new value.
-- It ends just before the manual price, so that price_history has the two in order.
INSERT INTO replaced_prices
SELECT sku, price, strftime('%Y-%m-%d %H:%M:%f', until, '-0.001 seconds') FROM (
    SELECT sku, json_extract(new, '$.price') AS price, lead(time) OVER later AS until,
           lead(json_extract(old, '$.price')) OVER later AS next_old_price
    FROM changes WHERE concern = 'price' AND outcome = 'done' AND json_extract(new, '$.price') > 0
    WINDOW later AS (PARTITION BY sku ORDER BY id)
) WHERE price != next_old_price AND sku IN (SELECT sku FROM variants)
UNION ALL SELECT sku, price, current_timestamp FROM variants WHERE price > 0 AND price != manual_price;
