-- A captured observation's provenance holds the number of its file, in place of the path.
CREATE TABLE provenance_files (number INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);

-- Only sources' events are looked up this way, and nearly every row is from a transcript.
DROP INDEX observations_source;
CREATE INDEX observations_source ON observations (source, ts) WHERE source != 'transcript';

-- `keep-activity-days` gives a session a cutoff, and then removes the tool activity before it.
DROP TRIGGER observations_are_kept;
CREATE TRIGGER observations_are_kept BEFORE DELETE ON observations
WHEN OLD.source != 'transcript' OR OLD.kind = 'message' OR OLD.redacted OR NOT EXISTS (
    SELECT 1 FROM cutoffs WHERE kind = 'activity' AND id = OLD.session AND ts >= OLD.ts
)
BEGIN SELECT RAISE(ABORT, 'an observation can only be redacted'); END;
