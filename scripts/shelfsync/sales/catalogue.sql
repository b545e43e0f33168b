-- Copies the costs, suppliers and collections of the sold SKUs from shelfsync.db, which is attached as `sync`
-- and only read. Each CROSS JOIN makes the few sold SKUs the outer loop. database.py defines the functions.

CREATE TEMP TABLE sold_lines AS SELECT line_id, sku, variant_id FROM main.order_lines;
CREATE INDEX temp.sold_lines_by_variant ON sold_lines (variant_id);

-- IMMEDIATE would lock `sync` too, and block the stock pipeline.
BEGIN DEFERRED;

INSERT OR IGNORE INTO line_skus
SELECT line_id, variants.sku FROM sold_lines JOIN sync.variants USING (variant_id) WHERE variants.sku IS NOT sold_lines.sku;

INSERT OR REPLACE INTO line_suppliers
SELECT 'gid://shopify/LineItem/' || id, get_supplier_name(feed), coalesce(supplier_sku, find_article_number(id))
FROM sync.order_lines LEFT JOIN line_suppliers ON line_id = 'gid://shopify/LineItem/' || id
WHERE feed != '';

CREATE TEMP TABLE sold_skus AS
SELECT
    sku, collections_last, stock_last,
    get_supplier_name(coalesce(stock_feed, listings.feed)) AS supplier,
    strftime('%Y-%m-%d %H:%M:%f') AS now
FROM (
    SELECT DISTINCT coalesce(line_skus.sku, sold_lines.sku) AS sku FROM sold_lines LEFT JOIN line_skus USING (line_id)
)
LEFT JOIN sync.items USING (sku)
-- min() selects the row from which SQLite takes `feed`: preferably one that still lists the SKU.
LEFT JOIN (
    SELECT sku, feed, min((gone_at IS NOT NULL) || feed) FROM sync.feed_rows
    WHERE sku IN (SELECT sku FROM sold_lines UNION SELECT sku FROM line_skus)
    GROUP BY sku
) AS listings USING (sku)
WHERE sku IS NOT NULL;

INSERT OR REPLACE INTO sku_costs SELECT sku, since, cost FROM sold_skus CROSS JOIN sync.costs USING (sku);

INSERT OR IGNORE INTO sku_suppliers
SELECT sku, '', coalesce((SELECT get_supplier_name(feed) FROM sync.suppliers WHERE sku = sold_skus.sku ORDER BY since), supplier)
FROM sold_skus WHERE supplier IS NOT NULL;
INSERT OR REPLACE INTO sku_suppliers
SELECT sku, since, get_supplier_name(feed) FROM sold_skus CROSS JOIN sync.suppliers USING (sku);
INSERT OR REPLACE INTO sku_suppliers
SELECT sku, now, supplier FROM sold_skus
WHERE supplier != (SELECT supplier FROM sku_suppliers WHERE sku = sold_skus.sku ORDER BY since DESC LIMIT 1)
    -- While all alternative suppliers are sold out, the last selected one remains.
    AND (stock_last > 0 OR sku NOT IN (SELECT sku FROM sync.suppliers));

CREATE TEMP TABLE collection_titles (id TEXT PRIMARY KEY, title TEXT);
INSERT INTO collection_titles
SELECT key, value FROM json_each((SELECT value FROM sync.meta WHERE key = 'collection_titles'));

DELETE FROM sku_collections WHERE sku IN (SELECT sku FROM sold_skus WHERE collections_last IS NOT NULL);
INSERT OR IGNORE INTO sku_collections
SELECT sku, title FROM sold_skus, json_each(collections_last) AS member
JOIN collection_titles ON collection_titles.id = member.value;

DROP TABLE IF EXISTS main.daily_sales;
CREATE TABLE main.daily_sales AS SELECT * FROM sales_by_day;

COMMIT;
