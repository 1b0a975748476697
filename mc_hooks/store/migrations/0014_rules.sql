ALTER TABLE memories ADD COLUMN once INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memories ADD COLUMN tied INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memories ADD COLUMN covered TEXT NOT NULL DEFAULT '';

-- The last turn of each session that was read for the user's rules.
CREATE TABLE rule_reading (
    session TEXT PRIMARY KEY,
    turn INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL,
    waits INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX rule_reading_waits ON rule_reading (waits) WHERE waits;

-- The text that each memory had when a model last saw it beside its relatives.
CREATE TABLE tidied (memory TEXT PRIMARY KEY, fingerprint TEXT NOT NULL) WITHOUT ROWID;

DROP TABLE habit_windows;
DROP TABLE habit_spending;
DROP TABLE unreconciled;
