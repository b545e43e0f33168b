ALTER TABLE holds ADD COLUMN first_load_id INTEGER NOT NULL DEFAULT 0;
UPDATE queue SET blocked_by = 'suspect_load' WHERE blocked_by = 'price_hold';

-- A hold on blanked fields now belongs to the feed that caused it. With several feeds, the next mark finds that.
UPDATE queue SET feed = (SELECT name FROM feeds) WHERE anomaly_type = 'blanked' AND (SELECT count(*) FROM feeds) = 1;
UPDATE holds SET feed = coalesce((SELECT feed FROM queue WHERE hold_id = holds.id), '') WHERE kind = 'blanked';
