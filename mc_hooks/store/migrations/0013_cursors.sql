-- How far each follower has read the change log and the observations.
CREATE TABLE cursors (
    name TEXT PRIMARY KEY,
    change INTEGER NOT NULL DEFAULT 0,
    observation INTEGER NOT NULL DEFAULT 0,
    restarts INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

WITH moved (name, of_changes, of_observations) AS (VALUES
    ('daily log', 'daily log cursor', NULL),
    ('vault', 'vault cursor', NULL),
    ('ties', NULL, NULL), -- They are made again, because their keys now ignore letter case.
    ('prompts', NULL, 'recall-observations'),
    ('own machines', 'sent changes', NULL),
    ('conversations', NULL, 'sent observations'))
INSERT INTO cursors (name, change, observation) SELECT name,
    ifnull((SELECT CAST(value AS INTEGER) FROM state WHERE state.name = of_changes), 0),
    ifnull((SELECT CAST(value AS INTEGER) FROM state WHERE state.name = of_observations), 0)
FROM moved;

INSERT INTO cursors (name, change, observation)
SELECT 'summaries', CAST(substr(value, instr(value, ' ') + 1) AS INTEGER), CAST(value AS INTEGER)
FROM state WHERE name = 'summaries-cursor'
UNION ALL SELECT 'triggers', 0, json_extract(value, '$[1]') FROM state WHERE name = 'triggers'
UNION ALL SELECT name, json_extract(value, '$[0]'), 0 FROM state WHERE name GLOB 'published *';

UPDATE state SET value = json_extract(value, '$[0]') WHERE name = 'triggers';
UPDATE state SET value = json_remove(value, '$[0]') WHERE name GLOB 'published *';
UPDATE state SET value = json_remove(value, '$[1]') WHERE name GLOB 'checked *';
DELETE FROM state WHERE name IN ('daily log cursor', 'vault cursor', 'recall-memories',
    'recall-observations', 'sent changes', 'sent observations', 'summaries-cursor',
    'masking offered');

-- The vault shows what a check found, which is this machine's alone and so is no change.
CREATE TRIGGER vault_follows_checks BEFORE INSERT ON checks
WHEN (NEW.stale, NEW.renamed) IS NOT (SELECT stale, renamed FROM checks WHERE memory = NEW.memory)
BEGIN
    UPDATE vault_notes SET needs = 'naming'
    WHERE id IN (SELECT note FROM vault_lines WHERE memory = NEW.memory);
END;
