-- Every write to a memory, an entity or a session's notes. `words` is the part that can be erased.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    ts INTEGER NOT NULL,
    clock INTEGER NOT NULL,
    device TEXT NOT NULL,
    author TEXT NOT NULL,
    data TEXT NOT NULL,
    words TEXT NOT NULL,
    applied INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX changes_subject ON changes (subject);
CREATE INDEX changes_clock ON changes (clock);
CREATE INDEX changes_waiting ON changes (seq) WHERE NOT applied;
INSERT INTO state VALUES ('device', lower(hex(randomblob(6))));
INSERT INTO state SELECT 'unseeded', '1' WHERE (SELECT user_version FROM pragma_user_version) > 0;

-- The other ids of a memory: those of memories merged into it, and of its earlier wordings.
CREATE TABLE memory_ids (id TEXT PRIMARY KEY, memory TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX memory_ids_memory ON memory_ids (memory);
ALTER TABLE memories ADD COLUMN commands TEXT NOT NULL DEFAULT '';
ALTER TABLE memories ADD COLUMN paths TEXT NOT NULL DEFAULT '';
ALTER TABLE memories ADD COLUMN guard TEXT NOT NULL DEFAULT '';
ALTER TABLE memories ADD COLUMN wording_of TEXT;
ALTER TABLE memories ADD COLUMN retired INTEGER;
CREATE INDEX fixes_observation ON fixes (observation);

-- What was forgotten and may still be in notes and files. It is empty once they are clean.
CREATE TABLE erasures (seq INTEGER PRIMARY KEY, text TEXT, origin TEXT);
-- Sessions and projects that were forgotten whole. Nothing from before `ts` is captured again.
CREATE TABLE cutoffs (
    kind TEXT, id TEXT, ts INTEGER NOT NULL, finished INTEGER NOT NULL, PRIMARY KEY (kind, id)
) WITHOUT ROWID;

-- The daily log and the vault follow the changes.
INSERT INTO changes (id, kind, subject, ts, clock, device, author, data, words, applied)
SELECT 'outbox' || seq, 'extracted', '', 0, seq, '', 'owner', '{}', record, 1 FROM outbox;
DROP TABLE outbox;
CREATE TABLE vault_origins (origin TEXT, note INTEGER, PRIMARY KEY (origin, note)) WITHOUT ROWID;
DROP TRIGGER vault_memory_added; DROP TRIGGER vault_memory_changed;
DROP TRIGGER vault_memory_reworded; DROP TRIGGER vault_memory_removed;
DROP TRIGGER vault_evidence_added; DROP TRIGGER vault_evidence_moved;
DROP TRIGGER vault_evidence_removed; DROP TRIGGER vault_link_added;
DROP TRIGGER vault_link_moved; DROP TRIGGER vault_link_removed;
DROP TRIGGER vault_mention_added; DROP TRIGGER vault_mention_changed;
DROP TRIGGER vault_mention_removed; DROP TRIGGER vault_relationship_added;
DROP TRIGGER vault_relationship_changed; DROP TRIGGER vault_relationship_removed;
DROP TRIGGER vault_session_added; DROP TRIGGER vault_session_changed;
DROP TRIGGER vault_session_redacted; 
DROP TABLE vault_changes;
