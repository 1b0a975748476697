-- What the vault has yet to look at. Triggers fill it, so that no writer can leave the vault behind.
-- It has no unique key, because the firing statement's ON CONFLICT would override a trigger's own.
CREATE TABLE vault_changes (seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, id TEXT);

CREATE TABLE vault_notes (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    folder TEXT NOT NULL,
    page INTEGER NOT NULL,
    name TEXT NOT NULL DEFAULT '',
    title TEXT NOT NULL DEFAULT '',
    tag TEXT NOT NULL DEFAULT '',
    folded_name TEXT UNIQUE,
    needs TEXT DEFAULT 'naming', -- then 'writing', then NULL
    UNIQUE (kind, subject, folder, page)
);
CREATE INDEX vault_notes_needs ON vault_notes (needs) WHERE needs IS NOT NULL;

-- Which memory stands in which note. Only a reflection chooses a line's section and order.
CREATE TABLE vault_lines (note INTEGER, memory TEXT, section TEXT, UNIQUE (note, memory));
CREATE INDEX vault_lines_memory ON vault_lines (memory);

CREATE TABLE vault_routes (seq INTEGER PRIMARY KEY, pattern TEXT NOT NULL UNIQUE, folder TEXT NOT NULL);

-- `basis` is a hash of what was reflected on. `summary` is NULL until a model has answered.
CREATE TABLE vault_reflections (
    week TEXT PRIMARY KEY, since INTEGER NOT NULL, until INTEGER NOT NULL, basis TEXT, summary TEXT
) WITHOUT ROWID;

-- Every folder that has been the vault. An untidy one may hold notes that should be gone.
CREATE TABLE vault_roots (
    path TEXT PRIMARY KEY, current INTEGER NOT NULL, untidy INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO state VALUES ('vault-salt', hex(randomblob(8)));

CREATE INDEX observations_redacted ON observations (session) WHERE redacted;
CREATE INDEX mentions_by_time ON mentions (entity, ts);
CREATE INDEX mentions_typed ON mentions (entity, ts) WHERE type != 'unknown';
CREATE INDEX mentions_described ON mentions (entity, ts) WHERE context != '';

CREATE TRIGGER vault_memory_added AFTER INSERT ON memories
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', NEW.id); END;
CREATE TRIGGER vault_memory_changed AFTER UPDATE ON memories
WHEN (NEW.category, NEW.content, NEW.project_id, NEW.branch, NEW.importance, NEW.confidence, NEW.ts,
      NEW.status, NEW.verified, NEW.superseded_by, NEW.edited, NEW.closed)
IS NOT (OLD.category, OLD.content, OLD.project_id, OLD.branch, OLD.importance, OLD.confidence, OLD.ts,
      OLD.status, OLD.verified, OLD.superseded_by, OLD.edited, OLD.closed)
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', NEW.id); END;

-- A summary may say a memory in other words, so it goes when that memory's words do.
CREATE TRIGGER vault_memory_reworded AFTER UPDATE OF content ON memories WHEN NEW.content != OLD.content
BEGIN
    UPDATE vault_reflections SET basis = NULL, summary = NULL WHERE week IN (
        SELECT subject FROM vault_lines JOIN vault_notes ON id = note WHERE memory = OLD.id);
    INSERT INTO vault_changes (kind, id) SELECT 'session', session FROM evidence WHERE memory = OLD.id;
END;
CREATE TRIGGER vault_memory_removed AFTER DELETE ON memories
BEGIN
    UPDATE vault_reflections SET basis = NULL, summary = NULL WHERE week IN (
        SELECT subject FROM vault_lines JOIN vault_notes ON id = note WHERE memory = OLD.id);
    INSERT INTO vault_changes (kind, id) VALUES ('memory', OLD.id);
END;

CREATE TRIGGER vault_evidence_added AFTER INSERT ON evidence
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', NEW.memory); END;
CREATE TRIGGER vault_evidence_moved AFTER UPDATE OF memory ON evidence
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', NEW.memory); END;
CREATE TRIGGER vault_evidence_removed AFTER DELETE ON evidence
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', OLD.memory); END;

CREATE TRIGGER vault_link_added AFTER INSERT ON memory_entities
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', NEW.memory); END;
CREATE TRIGGER vault_link_moved AFTER UPDATE ON memory_entities
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', NEW.memory); END;
CREATE TRIGGER vault_link_removed AFTER DELETE ON memory_entities
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('memory', OLD.memory); END;

CREATE TRIGGER vault_mention_added AFTER INSERT ON mentions
WHEN NEW.context != ''
    OR NOT EXISTS (SELECT 1 FROM mentions WHERE entity = NEW.entity AND ts < NEW.ts AND type = NEW.type)
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('entity', NEW.entity); END;
CREATE TRIGGER vault_mention_changed AFTER UPDATE ON mentions
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('entity', OLD.entity), ('entity', NEW.entity); END;
CREATE TRIGGER vault_mention_removed AFTER DELETE ON mentions
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('entity', OLD.entity); END;

CREATE TRIGGER vault_relationship_added AFTER INSERT ON relationships
BEGIN
    INSERT INTO vault_changes (kind, id) VALUES ('entity', NEW.source), ('entity', NEW.target),
        ('session', (SELECT session FROM windows WHERE id = NEW.origin));
END;
CREATE TRIGGER vault_relationship_changed AFTER UPDATE ON relationships
BEGIN
    INSERT INTO vault_changes (kind, id) VALUES ('entity', NEW.source), ('entity', NEW.target),
        ('session', (SELECT session FROM windows WHERE id = NEW.origin));
END;
CREATE TRIGGER vault_relationship_removed AFTER DELETE ON relationships
BEGIN
    INSERT INTO vault_changes (kind, id) VALUES ('entity', OLD.source), ('entity', OLD.target),
        ('session', (SELECT session FROM windows WHERE id = OLD.origin));
END;

CREATE TRIGGER vault_session_added AFTER INSERT ON capsules
BEGIN INSERT INTO vault_changes (kind, id) SELECT 'memory', memory FROM evidence WHERE session = NEW.id; END;
CREATE TRIGGER vault_session_changed AFTER UPDATE ON capsules
WHEN (NEW.opened, NEW.intent, NEW.project, NEW.agent) IS NOT (OLD.opened, OLD.intent, OLD.project, OLD.agent)
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('session', NEW.id); END;
CREATE TRIGGER vault_session_redacted AFTER UPDATE OF redacted ON observations
BEGIN INSERT INTO vault_changes (kind, id) VALUES ('session', NEW.session); END;
