-- A rejected price was 'price/', 'price/compare-at' or 'price/compare-at/cost', with 'None' for a missing part.
-- It becomes the JSON of a RejectedPrice. json_patch omits the keys whose value is null.
UPDATE variants SET rejected_price = (
    SELECT json_patch('{}', json_object(
        'price', coalesce(json_extract(parts, '$[0]'), 0),
        'compare_at', json_extract(parts, '$[1]'),
        'cost', iif(json_array_length(parts) = 3, coalesce(json_extract(parts, '$[2]'), 0), NULL)))
    FROM (SELECT '[' || replace(replace(rtrim(rejected_price, '/'), 'None', 'null'), '/', ',') || ']' AS parts)
) WHERE rejected_price IS NOT NULL;

CREATE TABLE undos (
    run_id INTEGER PRIMARY KEY,
    undone_run_id INTEGER NOT NULL
);
INSERT INTO undos
SELECT CAST(substr(key, length('undo_of:') + 1) AS INTEGER), CAST(value AS INTEGER) FROM meta WHERE key GLOB 'undo_of:*';
DELETE FROM meta WHERE key GLOB 'undo_of:*';

-- An unresolved stock batch of release 0.1 sets on_hand without a compare quantity, so it must not be sent again.
-- Its outcome becomes unknown, and an outage starts just before it. The shop is then exported before any increase,
-- and a level that was updated since counts as uncertain. Shopify's timestamps are in whole seconds.
CREATE TEMP TABLE on_hand_writes AS
SELECT first_write_id, id, sku, datetime(created_at, '-1 second') AS outage_started_at
FROM batches JOIN changes ON id BETWEEN first_write_id AND last_write_id
WHERE resource_type = 'stock' AND json_extract(variables, '$.input.name') != 'available';

UPDATE levels SET seen_at = min(seen_at, outage_started_at) FROM on_hand_writes WHERE on_hand_writes.sku = levels.sku;
UPDATE meta SET value = json_set(value, '$.unseen_since',
    min(coalesce(json_extract(value, '$.unseen_since'), started_at), started_at))
FROM (SELECT min(outage_started_at) AS started_at FROM on_hand_writes) WHERE key = 'watch' AND started_at IS NOT NULL;
UPDATE changes SET outcome = 'unknown' WHERE id IN (SELECT id FROM on_hand_writes);
UPDATE queue SET in_flight_write_id = NULL WHERE in_flight_write_id IN (SELECT id FROM on_hand_writes);
INSERT OR IGNORE INTO dirty_skus SELECT 'stock', sku FROM on_hand_writes;
DELETE FROM batches WHERE first_write_id IN (SELECT first_write_id FROM on_hand_writes);
DROP TABLE on_hand_writes;
