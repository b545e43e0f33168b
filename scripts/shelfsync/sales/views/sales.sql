-- One row for each line item, with its revenue and margin.
-- (2 * a + b) / (2 * b) is a / b rounded half up, in integer arithmetic.
CREATE VIEW sales AS
WITH
-- MATERIALIZED, or SQLite parses the JSON again for each reference to a column.
lines AS MATERIALIZED (
    SELECT order_lines.*, coalesce(line_skus.sku, order_lines.sku) AS feed_sku, supplier AS line_supplier,
        supplier_sku
    FROM order_lines LEFT JOIN line_skus USING (line_id) LEFT JOIN line_suppliers USING (line_id)
    WHERE ordered > 0
),
line_amounts AS (
    SELECT *,
        unit_price * ordered - discount - tax * taxes_included AS net,
        unit_price * ordered - discount + tax * (NOT taxes_included) AS paid
    FROM lines
),
-- `goodwill` is allocated to an order's lines in proportion to `paid`. Running totals avoid rounding losses.
running_totals AS (
    SELECT *,
        sum(paid) OVER (PARTITION BY order_id ORDER BY line_index) AS cumulative_paid,
        sum(paid) OVER (PARTITION BY order_id ORDER BY line_index ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
            AS order_paid
    FROM line_amounts
),
allocations AS (
    SELECT *,
        abs(goodwill) * cumulative_paid / order_paid - abs(goodwill) * (cumulative_paid - paid) / order_paid AS goodwill_share
    FROM running_totals
),
line_results AS MATERIALIZED (
    SELECT *,
        (2 * net * (ordered - units) + ordered) / (2 * ordered)
            + coalesce(iif(goodwill < 0, -1, 1) * ((2 * goodwill_share * net + paid) / (2 * paid)), 0) AS refunded,
        coalesce(
            line_supplier,
            (SELECT supplier FROM sku_suppliers WHERE sku = feed_sku AND since <= sold_at ORDER BY since DESC LIMIT 1)
        ) AS supplier,
        (SELECT cost FROM sku_costs WHERE sku = feed_sku AND since <= sold_at ORDER BY since DESC LIMIT 1)
            AS unit_cost
    FROM allocations
)
SELECT
    order_id, order_name, line_id, sold_at, currency, feed_sku AS sku, title, supplier,
    ordered, units, unit_price, discount, tax, refunded,
    net - refunded AS revenue,
    unit_cost,
    unit_cost * units AS cost,
    net - refunded - unit_cost * units AS margin,
    supplier_sku
FROM line_results;

-- The table daily_sales is a copy of this view, rebuilt by each pull.
CREATE VIEW sales_by_day AS
SELECT
    date(sold_at) AS day, currency, supplier,
    sum(units) AS units,
    sum(revenue) AS revenue,
    coalesce(sum(revenue) FILTER (WHERE margin IS NOT NULL), 0) AS costed_revenue,
    sum(margin) AS margin
FROM sales
GROUP BY day, currency, supplier;
