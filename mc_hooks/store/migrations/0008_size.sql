-- A captured observation's provenance holds the number of its file, in place of the path.
CREATE TABLE provenance_files (number INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);

-- Only sources' events are looked up this way, and nearly every row is from a transcript.
DROP INDEX observations_source;
CREATE INDEX observations_source ON observations (source, ts) WHERE source != 'transcript';

-- `keep-activity-days` removes tool activity. Its id stays here, so that it is not stored again.
CREATE TABLE removed_activity (id TEXT PRIMARY KEY) WITHOUT ROWID;
DROP TRIGGER observations_are_kept;
CREATE TRIGGER observations_are_kept BEFORE DELETE ON observations
WHEN OLD.source != 'transcript' OR OLD.kind = 'message' OR OLD.redacted
    OR OLD.id NOT IN (SELECT id FROM removed_activity)
BEGIN SELECT RAISE(ABORT, 'an observation can only be redacted'); END;
CREATE TRIGGER observations_stay_removed BEFORE INSERT ON observations
WHEN NEW.id IN (SELECT id FROM removed_activity)
BEGIN SELECT RAISE(IGNORE); END;
