-- One row for each e-mail address and currency.
-- Stripe's amounts are not added to Shopify's, because both may record the same payment.
CREATE VIEW customers AS
WITH paying_customers AS MATERIALIZED (
    SELECT
        email, currency,
        min(time) AS first_at,
        max(time) AS last_at,
        count(revenue) AS orders,
        coalesce(sum(revenue), 0) AS revenue,
        count(stripe_net) AS stripe_payments,
        coalesce(sum(stripe_net), 0) AS stripe_net
    FROM (
        SELECT email, currency, datetime(sold_at) AS time, revenue, NULL AS stripe_net
        FROM orders JOIN (SELECT order_id, sum(revenue) AS revenue FROM sales GROUP BY order_id) USING (order_id)
        UNION ALL
        SELECT email, currency, paid_at, NULL, net FROM payments
    )
    WHERE email IS NOT NULL
    GROUP BY email, currency
)
SELECT * FROM paying_customers
UNION ALL
-- Stripe customers without a payment or an order.
SELECT DISTINCT lower(trim(json_extract(data, '$.email'))) AS address, NULL, NULL, NULL, 0, 0, 0, 0
FROM records
WHERE kind = 'customer' AND address != '' AND address NOT IN (SELECT email FROM paying_customers);
