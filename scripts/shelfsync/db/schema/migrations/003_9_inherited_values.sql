ALTER TABLE variants ADD COLUMN is_condition_inherited INTEGER NOT NULL DEFAULT 0;
ALTER TABLE variants ADD COLUMN is_sale_inherited INTEGER NOT NULL DEFAULT 0;
ALTER TABLE variants ADD COLUMN is_oversell_inherited INTEGER NOT NULL DEFAULT 0;
-- Earlier releases never compared a linked product's condition with the feed's.
UPDATE variants SET is_condition_inherited = 1 WHERE product_id IN (SELECT id FROM products WHERE created_at IS NULL);
