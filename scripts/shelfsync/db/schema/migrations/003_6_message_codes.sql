-- Existing changes get their code when they are next marked. Until then, reports group them by message.
ALTER TABLE queue ADD COLUMN message_code TEXT;
