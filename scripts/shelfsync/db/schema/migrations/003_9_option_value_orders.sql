-- The order of a group's option values was stored in the content of each of its variants.
CREATE TABLE option_value_orders (
    group_key TEXT PRIMARY KEY,
    option_values TEXT NOT NULL
);
INSERT OR REPLACE INTO option_value_orders
SELECT json_extract(content, '$.variant.creation.group_key'),
       json_extract(content, '$.variant.creation.option_value_order')
FROM contents
WHERE json_extract(content, '$.variant.creation.group_key') IS NOT NULL
    AND json_extract(content, '$.variant.creation.option_value_order') IS NOT NULL
ORDER BY stored;
