-- Stripe's amounts are in the currency's minor unit, which equals `thousandths` / 1000 of the major unit.
-- The views below convert them to cents.
CREATE VIEW stripe_records AS
SELECT
    id, kind, data,
    datetime(json_extract(data, '$.created'), 'unixepoch') AS created_at,
    upper(json_extract(data, '$.currency')) AS currency,
    json_extract(data, '$.status') AS status,
    NOT json_extract(data, '$.livemode') AS is_test,
    CASE
        WHEN json_extract(data, '$.currency') IN (
            'bif', 'clp', 'djf', 'gnf', 'jpy', 'kmf', 'krw', 'mga', 'pyg', 'rwf', 'vnd', 'vuv', 'xaf', 'xof', 'xpf'
        ) THEN 1000
        WHEN json_extract(data, '$.currency') IN ('bhd', 'jod', 'kwd', 'omr', 'tnd') THEN 1
        ELSE 10
    END AS thousandths,
    (
        SELECT json_extract(customer.data, '$.email') FROM records AS customer
        WHERE customer.source = 'stripe' AND customer.id = json_extract(records.data, '$.customer')
    ) AS customer_email
FROM records
WHERE source = 'stripe';

-- One row for each captured charge. Amounts include tax and shipping.
CREATE VIEW payments AS
SELECT
    id AS charge_id,
    created_at AS paid_at,
    currency,
    lower(trim(coalesce(
        nullif(customer_email, ''),
        nullif(json_extract(data, '$.billing_details.email'), ''),
        nullif(json_extract(data, '$.receipt_email'), '')
    ))) AS email,
    captured_amount * thousandths / 10 AS amount,
    coalesce(refunds.amount, 0) * thousandths / 10 AS refunded,
    (captured_amount - coalesce(refunds.amount, 0)) * thousandths / 10 AS net,
    is_test
FROM (
    SELECT *, coalesce(json_extract(data, '$.amount_captured'), json_extract(data, '$.amount')) AS captured_amount
    FROM stripe_records
)
LEFT JOIN (
    SELECT json_extract(data, '$.charge') AS charge, sum(json_extract(data, '$.amount')) AS amount
    FROM records
    WHERE kind = 'refund' AND json_extract(data, '$.status') IN ('succeeded', 'pending')
    GROUP BY 1
) AS refunds ON refunds.charge = id
WHERE kind = 'charge' AND status = 'succeeded' AND json_extract(data, '$.captured');

CREATE VIEW invoices AS
SELECT
    id AS invoice_id, created_at, currency, status,
    lower(trim(coalesce(nullif(customer_email, ''), nullif(json_extract(data, '$.customer_email'), '')))) AS email,
    json_extract(data, '$.total') * thousandths / 10 AS total,
    json_extract(data, '$.amount_paid') * thousandths / 10 AS paid,
    is_test
FROM stripe_records
WHERE kind = 'invoice';
