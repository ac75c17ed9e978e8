-- The ids of later statements that may have changed this one, as a JSON array.
ALTER TABLE memories ADD COLUMN doubted_by TEXT;
