"""Rewrites a database as the release with schema 2 would have left it."""

import sqlite3
from contextlib import closing
from pathlib import Path

SCRIPT = """
BEGIN;
DROP TRIGGER note_unsplit;
DROP TRIGGER retire_chat;
DROP TRIGGER stamp_chat;
DROP TABLE fields;
DROP INDEX IF EXISTS chats_by_owner;
ALTER TABLE chats DROP COLUMN owner;
ALTER TABLE messages DROP COLUMN split;
CREATE TRIGGER retire_chat AFTER DELETE ON chats BEGIN
    INSERT INTO retired VALUES (OLD.id, OLD.incarnation); END;
CREATE TRIGGER stamp_chat AFTER INSERT ON chats WHEN NEW.incarnation IS NULL BEGIN
    UPDATE chats SET parent = (SELECT incarnation FROM chats WHERE id = NEW.parent_id),
        incarnation = lower(hex(randomblob(16))), is_run = NEW.parent_id IS NOT NULL
    WHERE id = NEW.id;
    REPLACE INTO chores VALUES ('survey', NULL); END;
UPDATE recall SET body = (
    SELECT without_nul(coalesce(blobs.text, messages.text))
    FROM messages LEFT JOIN blobs USING (id) WHERE id = recall.docid);
PRAGMA user_version = 2;
COMMIT;
"""


def rewrite(database: Path) -> None:
    with closing(sqlite3.connect(database)) as db:
        db.create_function("without_nul", 1, lambda text: text.replace("\0", " "))
        db.executescript(SCRIPT)
