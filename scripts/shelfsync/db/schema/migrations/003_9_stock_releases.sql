ALTER TABLE reservations ADD COLUMN released_for_file_at TEXT;
