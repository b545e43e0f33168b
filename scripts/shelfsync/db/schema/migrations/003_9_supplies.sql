-- The rows of ONIX, BMEcat and feeds with sale prices now store all that qualifies a price or restricts a sale,
-- so the last file is loaded again.
UPDATE feeds SET attempted_settings_fingerprint = ''
WHERE attempted_file IS NOT NULL AND (
    instr(schema, '"is_onix":true') OR instr(schema, '_PRICE_DETAILS') OR instr(schema, 'sale_price') OR instr(schema, 'special_price')
);
