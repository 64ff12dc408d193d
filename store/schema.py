"""The layout of the database, and the ways to it from schemas 1 to 3.

A schema-1 build knows nothing of incarnations and may go on using an upgraded file. So its
tables and columns remain, and triggers, which run in its connections too, stamp what it writes.
"""

VERSION = 4
APPLICATION_ID = 0x53535043

COUNTS = """input INTEGER NOT NULL DEFAULT 0, output INTEGER NOT NULL DEFAULT 0,
    cache_read INTEGER NOT NULL DEFAULT 0, cache_write INTEGER NOT NULL DEFAULT 0"""

REFUSE_ORPHAN = """SELECT RAISE(ABORT, 'no such chat')
    WHERE NOT EXISTS (SELECT 1 FROM chats WHERE id = NEW.chat_id);"""

SINCE_3 = (
    "CREATE INDEX chats_by_owner ON chats (owner) WHERE owner IS NOT NULL",
    # The holder is a chat's incarnation, an owner, or '' in the scopes 'unowned' and 'app'.
    """CREATE TABLE fields (
        scope TEXT, holder TEXT, name TEXT, value TEXT NOT NULL,
        PRIMARY KEY (scope, holder, name)) STRICT""",
    """CREATE TRIGGER retire_chat AFTER DELETE ON chats BEGIN
        INSERT INTO retired VALUES (OLD.id, OLD.incarnation);
        DELETE FROM fields WHERE scope = 'chat' AND holder = OLD.incarnation; END""",
    """CREATE TRIGGER stamp_chat AFTER INSERT ON chats WHEN NEW.incarnation IS NULL BEGIN
        UPDATE chats SET
            (parent, owner) = (SELECT incarnation, owner FROM chats WHERE id = NEW.parent_id),
            incarnation = lower(hex(randomblob(16))), is_run = NEW.parent_id IS NOT NULL
        WHERE id = NEW.id;
        REPLACE INTO chores VALUES ('survey', NULL); END""",
)

SINCE_4 = (
    # `split` says by which rules a message's text was split into words. Today's are number 2.
    """CREATE TRIGGER note_unsplit AFTER INSERT ON messages WHEN NEW.split IS NOT 2 BEGIN
        INSERT OR IGNORE INTO chores VALUES ('split', NEW.id); END""",
    f"PRAGMA user_version = {VERSION}",
)

# An upgraded file's schema must equal this to the letter, so `owner` and `split` stand where
# ALTER TABLE puts them.
CREATE = (
    f"""CREATE TABLE chats (
        id TEXT PRIMARY KEY, created_at INTEGER NOT NULL, parent_id TEXT, affiliation TEXT,
        private INTEGER NOT NULL DEFAULT 0, {COUNTS},
        incarnation TEXT UNIQUE, parent TEXT, is_run INTEGER, revision INTEGER NOT NULL DEFAULT 0,
        stem TEXT AS (rtrim(id, '0123456789')),
        number INTEGER AS (CAST(substr(id, length(stem) + 1) AS INTEGER)), owner TEXT) STRICT""",
    "CREATE INDEX chats_by_number ON chats (stem, number)",
    "CREATE INDEX chats_by_parent ON chats (parent) WHERE parent IS NOT NULL",
    # A stem is an id less its number: the prefix and the underscore.
    "CREATE TABLE marks (stem TEXT PRIMARY KEY, number INTEGER NOT NULL) STRICT, WITHOUT ROWID",
    # AUTOINCREMENT, so that no new message takes the id of a leftover blob or recall row.
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat_id TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        role TEXT NOT NULL, text TEXT NOT NULL, data TEXT, split INTEGER) STRICT""",
    "CREATE INDEX messages_by_chat ON messages (chat_id)",
    """CREATE TABLE blobs (
        id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
        text TEXT NOT NULL, data TEXT) STRICT""",
    """CREATE VIRTUAL TABLE recall USING fts4 (
        body, chat_id, notindexed=chat_id, tokenize=unicode61 "remove_diacritics=2")""",
    """CREATE TABLE grants (
        id INTEGER PRIMARY KEY, chat_id TEXT NOT NULL, extension TEXT NOT NULL,
        affiliation TEXT NOT NULL, at INTEGER NOT NULL, incarnation TEXT,
        UNIQUE (incarnation, extension, affiliation) ON CONFLICT REPLACE) STRICT""",
    """CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY, chat_id TEXT NOT NULL, folder TEXT NOT NULL, names TEXT NOT NULL,
        at INTEGER NOT NULL, incarnation TEXT) STRICT""",
    "CREATE INDEX checkpoints_by_chat ON checkpoints (incarnation)",
    f"""CREATE TABLE usage_events (
        id INTEGER PRIMARY KEY, chat_id TEXT NOT NULL, request_id TEXT NOT NULL,
        model TEXT NOT NULL, purpose TEXT NOT NULL, stamped_on TEXT, {COUNTS},
        at INTEGER NOT NULL, incarnation TEXT) STRICT""",
    "CREATE INDEX usage_by_request ON usage_events (incarnation, request_id)",
    f"""CREATE TABLE deleted_spend (
        day TEXT, model TEXT, {COUNTS}, PRIMARY KEY (day, model)) STRICT, WITHOUT ROWID""",
    """CREATE TABLE audit (
        id INTEGER PRIMARY KEY, chat_id TEXT NOT NULL, incarnation TEXT NOT NULL,
        at INTEGER NOT NULL) STRICT""",
    # Work that is due: dead chats to sweep, folders to remove, a survey, a purge, a backup's files
    # to unpack, or messages to split into words again, from the id in `token` on.
    "CREATE TABLE retired (chat_id TEXT NOT NULL, incarnation TEXT NOT NULL) STRICT",
    "CREATE TABLE trash (folder TEXT PRIMARY KEY) STRICT, WITHOUT ROWID",
    "CREATE TABLE chores (name TEXT PRIMARY KEY, token INTEGER) STRICT, WITHOUT ROWID",
    f"CREATE TRIGGER guard_messages BEFORE INSERT ON messages BEGIN {REFUSE_ORPHAN} END",
    *(
        f"""CREATE TRIGGER stamp_{table} AFTER INSERT ON {table} WHEN NEW.incarnation IS NULL BEGIN
            {REFUSE_ORPHAN}
            UPDATE {table} SET incarnation = (SELECT incarnation FROM chats WHERE id = NEW.chat_id)
            WHERE id = NEW.id; END"""
        for table in ("grants", "checkpoints", "usage_events")
    ),
    f"PRAGMA application_id = {APPLICATION_ID}",
    *SINCE_3,
    *SINCE_4,
)

FROM_3 = (
    "DROP TRIGGER IF EXISTS note_unsplit",
    *SINCE_4,
    # Under a new name, or a process with schema 3 that still runs would do it by its own rules.
    "DELETE FROM chores WHERE name = 'reindex'",
    "REPLACE INTO chores VALUES ('split', 0)",
)

FROM_2 = (
    "ALTER TABLE chats ADD COLUMN owner TEXT",
    "ALTER TABLE messages ADD COLUMN split INTEGER",
    "DROP TRIGGER retire_chat",
    "DROP TRIGGER stamp_chat",
    *SINCE_3,
    *FROM_3,
)

SCHEMA_1_TABLES = ("chats", "messages", "recall", "grants", "checkpoints", "usage_events")
TOKENS = "input + output + cache_read + cache_write"

# Schema 1 cannot say whose a side row is once an id has been reused, so each kind of row is
# judged on the evidence it has. Rows of dead chats go to the incarnation 'nobody', to be swept.
FROM_1 = (
    *(f"ALTER TABLE {table} RENAME TO old_{table}" for table in SCHEMA_1_TABLES),
    *CREATE,
    """INSERT INTO retired SELECT chat_id, 'nobody' FROM (
        SELECT chat_id FROM old_recall UNION SELECT chat_id FROM old_grants
        UNION SELECT chat_id FROM old_checkpoints UNION SELECT chat_id FROM old_usage_events
        UNION SELECT parent_id FROM old_chats WHERE parent_id IS NOT NULL)""",
    "REPLACE INTO chores VALUES ('purge', random())",
    # In order of creation, so that no run is stamped with a parent younger than itself.
    """INSERT INTO chats (id, created_at, parent_id, affiliation, private,
            input, output, cache_read, cache_write)
        SELECT id, created_at, parent_id, affiliation, private,
            input, output, cache_read, cache_write FROM old_chats ORDER BY rowid""",
    "UPDATE chats SET parent_id = NULL WHERE parent IS NULL",
    "INSERT INTO messages SELECT id, chat_id, role, text, data, 2 FROM old_messages",
    """INSERT INTO recall (docid, body, chat_id)
        SELECT id, searchable(CAST(text AS BLOB)), chat_id FROM messages""",
    """INSERT INTO grants
        SELECT old.id, chat_id, extension, old.affiliation, at, incarnation
        FROM old_grants old JOIN chats ON chats.id = chat_id AND at > created_at""",
    """INSERT INTO checkpoints
        SELECT old.id, chat_id, folder, names, at, coalesce(incarnation, 'nobody')
        FROM old_checkpoints old LEFT JOIN chats ON chats.id = chat_id AND at >= created_at""",
    # Within the second of its creation, a chat owns the latest requests that its totals cover.
    f"""INSERT INTO usage_events
        SELECT old.id, chat_id, request_id, model, purpose, stamped_on, old.input, old.output,
            old.cache_read, old.cache_write, at, coalesce(incarnation, 'nobody')
        FROM (SELECT *, {TOKENS} + total({TOKENS}) FILTER (WHERE stamped_on IS NULL) OVER (
                PARTITION BY chat_id ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
            AS since FROM old_usage_events) old
        LEFT JOIN (SELECT id, incarnation, created_at, {TOKENS} AS spent FROM chats) chat
        ON chat.id = chat_id AND (at > created_at OR since <= spent)""",
    *(f"DROP TABLE old_{table}" for table in SCHEMA_1_TABLES),
)

UPGRADES = {0: CREATE, 1: FROM_1, 2: FROM_2, 3: FROM_3}
