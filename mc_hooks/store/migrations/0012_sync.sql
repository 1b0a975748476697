-- The files on the user's own hub that this device has written (`mine`) or read.
CREATE TABLE parcels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    mine INTEGER NOT NULL,
    changes INTEGER NOT NULL,
    stale INTEGER NOT NULL DEFAULT 0, -- It has to be written anew, and deleted.
    session TEXT, -- It holds this conversation, and no changes.
    problem TEXT -- Why some of it could not be read.
);
CREATE INDEX parcels_session ON parcels (session) WHERE session IS NOT NULL;
CREATE TABLE parcel_changes (
    parcel INTEGER, change INTEGER, PRIMARY KEY (parcel, change)
) WITHOUT ROWID;
CREATE INDEX parcel_changes_change ON parcel_changes (change);

-- Whatever erases or masks words here must reach their copies on the hubs.
CREATE TRIGGER hubs_follow_changes AFTER UPDATE OF words ON changes WHEN NEW.words != OLD.words
BEGIN
    UPDATE parcels SET stale = 1
    WHERE id IN (SELECT parcel FROM parcel_changes WHERE change = NEW.seq) AND mine;
    DELETE FROM state WHERE name GLOB 'published *' AND NEW.words != '{}'
    AND NEW.kind IN ('stated', 'reworded')
    AND json_remove(NEW.words, '$.quote') != json_remove(OLD.words, '$.quote');
END;
CREATE TRIGGER hubs_follow_observations AFTER UPDATE ON observations
BEGIN
    UPDATE parcels SET stale = 1 WHERE session = NEW.session AND mine;
END;

ALTER TABLE memories ADD COLUMN author TEXT;
ALTER TABLE memories ADD COLUMN authors TEXT NOT NULL DEFAULT '';
CREATE INDEX memories_of_teammates ON memories (project_id, author) WHERE author IS NOT NULL;
