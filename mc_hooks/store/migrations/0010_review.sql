-- What this machine's checkouts say about each memory. It is derived, and never leaves this store.
CREATE TABLE checks (
    memory TEXT PRIMARY KEY,
    stamp TEXT NOT NULL, -- The row counts only while the memory has this text, time and scope.
    departures TEXT NOT NULL, -- JSON: each name that has left, with where it was and where it went.
    stale TEXT,
    renamed TEXT
) WITHOUT ROWID;
CREATE INDEX checks_stale ON checks (memory) WHERE stale IS NOT NULL;

-- A memory, and the hash of a line of an instruction file or of another memory that it contradicts.
CREATE TABLE conflicts (
    memory TEXT, fingerprint TEXT, other TEXT, dismissed INTEGER NOT NULL,
    PRIMARY KEY (memory, fingerprint, other)
) WITHOUT ROWID;
