-- Amounts are integer cents. Shopify sends them as decimal text, which is rounded once, before any sum.

-- All orders but test orders and cancelled ones.
CREATE VIEW orders AS
SELECT
    id AS order_id,
    json_extract(data, '$.name') AS order_name,
    strftime('%Y-%m-%d %H:%M:%f', json_extract(data, '$.processedAt')) AS sold_at,
    json_extract(data, '$.currencyCode') AS currency,
    nullif(lower(trim(json_extract(data, '$.email'))), '') AS email,
    json_extract(data, '$.taxesIncluded') AS taxes_included,
    -- The amount refunded in excess of the refunded units' value. Negative if part of that value was withheld.
    -CAST(round(json_extract(data, '$.refundDiscrepancySet.shopMoney.amount') * 100) AS INTEGER) AS goodwill,
    json_extract(data, '$.lineItems.nodes') AS line_items
FROM records
WHERE kind = 'order' AND NOT json_extract(data, '$.test') AND json_extract(data, '$.cancelledAt') IS NULL;

-- Line items as ordered, before any refund. A gift card is a means of payment, not a sale.
CREATE VIEW order_lines AS
SELECT
    order_id, order_name, sold_at, currency, taxes_included, goodwill,
    json_extract(line.value, '$.id') AS line_id,
    line.key AS line_index,
    nullif(trim(json_extract(line.value, '$.sku')), '') AS sku,
    CAST(replace(json_extract(line.value, '$.variant.id'), 'gid://shopify/ProductVariant/', '') AS TEXT)
        AS variant_id,
    json_extract(line.value, '$.title') AS title,
    json_extract(line.value, '$.quantity') AS ordered,
    json_extract(line.value, '$.currentQuantity') AS units,
    CAST(round(json_extract(line.value, '$.originalUnitPriceSet.shopMoney.amount') * 100) AS INTEGER)
        AS unit_price,
    (
        SELECT coalesce(sum(CAST(round(json_extract(value, '$.allocatedAmountSet.shopMoney.amount') * 100) AS INTEGER)), 0)
        FROM json_each(line.value, '$.discountAllocations')
    ) AS discount,
    (
        SELECT coalesce(sum(CAST(round(json_extract(value, '$.priceSet.shopMoney.amount') * 100) AS INTEGER)), 0)
        FROM json_each(line.value, '$.taxLines')
    ) AS tax
FROM orders, json_each(line_items) AS line
WHERE NOT json_extract(line.value, '$.isGiftCard');
