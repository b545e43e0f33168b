ALTER TABLE feeds ADD COLUMN failing_since TEXT;
ALTER TABLE feeds ADD COLUMN received_at TEXT;
ALTER TABLE feeds ADD COLUMN interval_hours TEXT NOT NULL DEFAULT '[]';
UPDATE feeds SET received_at = changed_at;

ALTER TABLE variants ADD COLUMN is_price_unverified INTEGER NOT NULL DEFAULT 0;
ALTER TABLE variants ADD COLUMN unverified_condition TEXT;
ALTER TABLE shop_variants ADD COLUMN condition TEXT;
