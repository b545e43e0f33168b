-- The history of each SKU's supplier cost, whether or not it was written to the shop. Margins use it.
CREATE TABLE costs (
    sku TEXT NOT NULL,
    since TEXT NOT NULL,
    cost INTEGER -- cents; NULL is unknown
);
CREATE INDEX costs_by_sku ON costs (sku);
