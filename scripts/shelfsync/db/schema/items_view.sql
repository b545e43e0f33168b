-- One row for each SKU, for an operator's SQL. Stock is summed over locations, and shows the status of the one
-- that has been queued longest. Each resource type has:
--   _last     what Shopify has confirmed; NULL is unknown
--   _pending  what it should become
--   _status   NULL (nothing to do), pending, held, waiting, set_aside, or unjudged while a mark runs
--   _reason   why it is not simply pending
--   _hold     holds.id, while held
--   _since    when it joined the queue
--   _change   changes.id of a write whose outcome is not known yet
CREATE VIEW items AS SELECT
    variants.sku, product_id, variant_id, inventory_item_id,
    (SELECT message FROM link_problems WHERE code = problem) AS problem,
    barcode, has_only_default_variant AS only_variant, created_at, applied_tags AS our_tags,

    coalesce(
        (SELECT sum(available) FROM inventory_levels WHERE sku = variants.sku AND variants.variant_id IS NOT NULL),
        (SELECT sum(available) FROM shop_levels WHERE variant_id = variants.variant_id)
    ) AS stock_last,
    (SELECT sum(coalesce(json_extract(desired_value, '$.stock'), available)) FROM inventory_levels
     LEFT JOIN queue ON (queue.sku, resource_type, subject_type, queue.location_id)
         = (inventory_levels.sku, 'stock', 'variant', inventory_levels.location_id)
     WHERE inventory_levels.sku = stock.sku AND stock.desired_value IS NOT NULL) AS stock_pending,
    stock.status AS stock_status,
    iif(stock.hold_id AND stock.anomaly_type IS NOT NULL, stock.anomaly_type, stock.message) AS stock_reason,
    stock.hold_id AS stock_hold,
    stock.queued_at AS stock_since,
    stock.in_flight_write_id AS stock_change,
    (SELECT nullif(feed, '') FROM inventory_levels WHERE sku = variants.sku ORDER BY available DESC, feed_quantity DESC) AS stock_feed,
    (SELECT location_id FROM inventory_levels WHERE sku = variants.sku ORDER BY available DESC, feed_quantity DESC) AS location_id,
    (SELECT available FROM inventory_levels WHERE sku = stock.sku AND location_id = stock.location_id)
        AS stock_expected,
    (SELECT max(written_at) FROM inventory_levels WHERE sku = variants.sku) AS stock_written_at,
    (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND (reserved_quantity > 0 OR uncertain_since IS NOT NULL)) AS stock_doubted,

    iif(variant_id IS NOT NULL, coalesce(nullif(trim(
        iif(is_tracked, '', 'untracked') || iif(oversells, ' oversells', '')
        || iif(EXISTS (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND NOT is_active AND available > 0), ' unstocked', '')
    ), ''), 'ready'), NULL) AS tracking_last,
    json_extract(tracking.desired_value, '$.tracking') AS tracking_pending,
    tracking.status AS tracking_status,
    iif(tracking.hold_id AND tracking.anomaly_type IS NOT NULL, tracking.anomaly_type, tracking.message) AS tracking_reason,
    tracking.hold_id AS tracking_hold,
    tracking.queued_at AS tracking_since,
    tracking.in_flight_write_id AS tracking_change,

    price AS price_last, compare_at AS compare_at_last, cost AS cost_last,
    json_extract(pricing.desired_value, '$.price') AS price_pending,
    json_extract(pricing.desired_value, '$.compare_at') AS compare_at_pending,
    json_extract(pricing.desired_value, '$.cost') AS cost_pending,
    pricing.status AS price_status,
    iif(pricing.hold_id AND pricing.anomaly_type IS NOT NULL, pricing.anomaly_type, pricing.message) AS price_reason,
    pricing.hold_id AS price_hold,
    pricing.queued_at AS price_since,
    pricing.in_flight_write_id AS price_change,
    price_written_at, supplier_cost AS cost_quoted, manual_price AS price_by_hand,
    -- In cents: 'price/', 'price/compare-at' or 'price/compare-at/cost', with 'None' for a missing amount.
    json_extract(rejected_price, '$.price') || '/' || iif(json_extract(rejected_price, '$.cost') IS NULL,
        coalesce(json_extract(rejected_price, '$.compare_at'), ''),
        coalesce(json_extract(rejected_price, '$.compare_at'), 'None')
            || '/' || coalesce(nullif(json_extract(rejected_price, '$.cost'), 0), 'None')) AS price_undone,

    content_hash AS product_last, published AS published_last,
    json_extract(product.desired_value, '$.product') AS product_pending,
    json_extract(product.desired_value, '$.published') AS published_pending,
    product.status AS product_status,
    iif(product.hold_id AND product.anomaly_type IS NOT NULL, product.anomaly_type, product.message) AS product_reason,
    product.hold_id AS product_hold,
    product.queued_at AS product_since,
    product.in_flight_write_id AS product_change,

    collections AS collections_last,
    json_extract(filing.desired_value, '$.collections') AS collections_pending,
    filing.status AS collections_status,
    iif(filing.hold_id AND filing.anomaly_type IS NOT NULL, filing.anomaly_type, filing.message) AS collections_reason,
    filing.hold_id AS collections_hold,
    filing.queued_at AS collections_since,
    filing.in_flight_write_id AS collections_change,
    classification_message AS collections_why
FROM variants
LEFT JOIN products ON products.id = product_id
LEFT JOIN queue AS stock ON stock.sku = variants.sku AND stock.resource_type = 'stock' AND stock.subject_type = 'variant'
    AND stock.location_id = (SELECT location_id FROM queue
        WHERE sku = variants.sku AND resource_type = 'stock' AND subject_type = 'variant' ORDER BY queued_at)
LEFT JOIN queue AS tracking ON tracking.sku = variants.sku AND tracking.resource_type = 'tracking'
    AND tracking.location_id = (SELECT location_id FROM queue WHERE sku = variants.sku AND resource_type = 'tracking' ORDER BY queued_at)
LEFT JOIN queue AS pricing ON pricing.sku = variants.sku AND pricing.resource_type = 'price' AND pricing.location_id = ''
LEFT JOIN queue AS product ON product.sku = variants.sku AND product.resource_type = 'product' AND product.location_id = ''
LEFT JOIN queue AS filing ON filing.sku = variants.sku AND filing.resource_type = 'collections';
