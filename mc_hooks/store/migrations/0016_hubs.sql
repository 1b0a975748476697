-- Whoever erases or masks words replaces their parcel, even one that another device wrote.
DROP TRIGGER hubs_follow_changes;
CREATE TRIGGER hubs_follow_changes AFTER UPDATE OF words ON changes WHEN NEW.words != OLD.words
BEGIN
    UPDATE parcels SET stale = 1
    WHERE id IN (SELECT parcel FROM parcel_changes WHERE change = NEW.seq);
    DELETE FROM state WHERE name GLOB 'published *' AND NEW.words != '{}'
    AND NEW.kind IN ('stated', 'reworded')
    AND json_remove(NEW.words, '$.quote') != json_remove(OLD.words, '$.quote');
END;
DROP TRIGGER hubs_follow_observations;
CREATE TRIGGER hubs_follow_observations AFTER UPDATE ON observations
BEGIN
    UPDATE parcels SET stale = 1 WHERE session = NEW.session;
END;

-- These are read again, to learn their sessions and whether they hold what was erased here.
DELETE FROM parcel_changes WHERE parcel IN (SELECT id FROM parcels WHERE NOT mine);
DELETE FROM parcels WHERE NOT mine;
DELETE FROM cursors WHERE name = 'own machines';

-- Fewer memories go to a team unasked, so the next exchange compares them all.
DELETE FROM state WHERE name GLOB 'published *';
