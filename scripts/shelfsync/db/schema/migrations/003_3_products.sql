-- Splits each content into a product's and a variant's part, and stores the product's part and its manual
-- overrides by product. split_content and hash_content are defined in db/migration_functions.py.

-- Each row keeps its hash, by which variants and the write history refer to it.
UPDATE contents SET content = split_content(content);

-- The hash of a queued content must become the one that the next mark computes, or an approval, a rejection or
-- a refusal of that value would be forgotten.
CREATE TEMP TABLE queued_contents (old_hash TEXT PRIMARY KEY, new_hash TEXT, content TEXT);
INSERT INTO queued_contents
SELECT hash, hash_content(content), content FROM contents
WHERE hash IN (SELECT json_extract(desired_value, '$.product') FROM queue WHERE resource_type = 'product');
INSERT OR IGNORE INTO contents SELECT new_hash, strftime('%Y-%m-%d %H:%M:%f'), content FROM queued_contents;
-- The primary key starts with hold_id. A join on sku alone would scan the table once for each queued change.
UPDATE OR IGNORE reviewed_changes SET reviewed_value = replace(reviewed_value, old_hash, new_hash)
FROM queue JOIN queued_contents ON old_hash = json_extract(desired_value, '$.product')
WHERE (queue.hold_id, queue.sku) = (reviewed_changes.hold_id, reviewed_changes.sku) AND resource_type = 'product';
UPDATE changes SET new = json_replace(new, '$.product', new_hash) FROM queued_contents
WHERE concern = 'product' AND outcome = 'sent' AND old_hash = json_extract(new, '$.product');
UPDATE queue SET desired_value = json_replace(desired_value, '$.product', new_hash) FROM queued_contents
WHERE resource_type = 'product' AND old_hash = json_extract(desired_value, '$.product');
DROP TABLE queued_contents;

ALTER TABLE products ADD COLUMN product_content_hash TEXT;
UPDATE products SET product_content_hash = (
    SELECT hash FROM variants JOIN contents ON hash = content_hash
    WHERE sku = primary_sku AND json_type(content, '$.product') IS NOT NULL
);

CREATE TABLE old_manual_overrides AS
SELECT *, field NOT IN ('barcode', 'weight', 'images', 'options') AS is_product_field FROM manual_overrides;
DROP TABLE manual_overrides;
CREATE TABLE manual_overrides (
    product_id TEXT REFERENCES products ON DELETE CASCADE,
    sku TEXT REFERENCES variants ON DELETE CASCADE ON UPDATE CASCADE,
    field TEXT NOT NULL,
    last_applied TEXT NOT NULL,
    since TEXT NOT NULL,
    UNIQUE (product_id, field),
    UNIQUE (sku, field),
    CHECK ((product_id IS NULL) != (sku IS NULL))
);
INSERT OR IGNORE INTO manual_overrides
SELECT iif(is_product_field, product_id, NULL), iif(is_product_field, NULL, sku), field, last_applied, since
FROM old_manual_overrides JOIN variants USING (sku);
DROP TABLE old_manual_overrides;

-- The results of a bulk creation that release 0.1 started have another shape. Without line numbers they are
-- ignored, and once the operation has ended its products are looked up by their import ids.
UPDATE batches SET line_number = NULL
WHERE mutation = 'ProductCreate' AND bulk_operation_id IS NOT NULL
    AND json_extract(variables, '$.input.variants[0].sku') IS NULL; -- only release 0.1 omitted this
