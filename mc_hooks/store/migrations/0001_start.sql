CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Observations are immutable, so a merged project stays, and points to its `canonical` one.
CREATE TABLE projects (id TEXT PRIMARY KEY, name TEXT NOT NULL, canonical TEXT NOT NULL);
CREATE TABLE project_keys (
    key TEXT PRIMARY KEY, -- remote:host/owner/name, dir:/path or name:text
    project TEXT NOT NULL,
    stamp TEXT NOT NULL DEFAULT ''
) WITHOUT ROWID;
CREATE INDEX project_keys_project ON project_keys (project);

-- How far each file has been read. `live` files are those that a hook named.
CREATE TABLE transcripts (
    path TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    mtime INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    resume INTEGER NOT NULL,
    digest TEXT NOT NULL,
    live INTEGER NOT NULL,
    folder TEXT
) WITHOUT ROWID;

-- A session is a capsule with the session's id.
CREATE TABLE capsules (
    id TEXT PRIMARY KEY,
    opened INTEGER NOT NULL,
    intent TEXT,
    summary TEXT,
    project TEXT,
    agent TEXT,
    closed INTEGER,
    turns INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX capsules_opened ON capsules (opened);
CREATE TABLE capsule_files (path TEXT, capsule TEXT, PRIMARY KEY (path, capsule)) WITHOUT ROWID;

CREATE TABLE observations (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    content TEXT NOT NULL,
    ts INTEGER NOT NULL,
    source TEXT NOT NULL,
    provenance TEXT NOT NULL,
    session TEXT,
    repo TEXT,
    agent TEXT,
    user TEXT,
    task TEXT,
    capsule TEXT,
    key TEXT,
    labels TEXT NOT NULL,
    role TEXT,
    branch TEXT,
    turn INTEGER,
    redacted INTEGER NOT NULL
);
CREATE INDEX observations_session ON observations (session, turn) WHERE session IS NOT NULL;
CREATE INDEX observations_capsule ON observations (capsule) WHERE capsule IS NOT NULL;
CREATE INDEX observations_source ON observations (source, ts);
CREATE TRIGGER observations_are_kept BEFORE DELETE ON observations
BEGIN SELECT RAISE(ABORT, 'an observation can only be redacted'); END;
CREATE TRIGGER observations_are_not_replaced BEFORE INSERT ON observations
WHEN EXISTS (SELECT 1 FROM observations WHERE id = NEW.id OR seq = NEW.seq)
BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER observations_are_immutable BEFORE UPDATE ON observations
WHEN NOT (
    NEW.redacted = 1 AND NEW.content = '[redacted]' AND NEW.labels = '{}' AND NEW.key IS NULL
    AND NOT EXISTS (
        SELECT key, value FROM json_each(NEW.provenance)
        EXCEPT SELECT key, value FROM json_each(OLD.provenance)
    )
    AND (NEW.seq, NEW.id, NEW.kind, NEW.ts, NEW.source, NEW.session, NEW.repo, NEW.agent,
         NEW.user, NEW.task, NEW.capsule, NEW.role, NEW.branch, NEW.turn)
     IS (OLD.seq, OLD.id, OLD.kind, OLD.ts, OLD.source, OLD.session, OLD.repo, OLD.agent,
         OLD.user, OLD.task, OLD.capsule, OLD.role, OLD.branch, OLD.turn)
)
BEGIN SELECT RAISE(ABORT, 'an observation can only be redacted'); END;
CREATE VIRTUAL TABLE observation_text USING fts5 (text, content = '', tokenize = 'porter unicode61');

-- Names and values are folded. A bare key has the name ''.
CREATE TABLE labels (
    value TEXT, ts INTEGER, observation INTEGER, name TEXT,
    PRIMARY KEY (value, ts, observation, name)
) WITHOUT ROWID;

CREATE TABLE windows (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    first_turn INTEGER NOT NULL,
    first_offset INTEGER NOT NULL,
    last_turn INTEGER NOT NULL,
    last_offset INTEGER NOT NULL,
    chars INTEGER NOT NULL,
    ts INTEGER NOT NULL,
    state TEXT NOT NULL,
    trigger TEXT,
    held INTEGER NOT NULL,
    again INTEGER NOT NULL,
    splits INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    retry_at INTEGER NOT NULL,
    extractor TEXT,
    reply TEXT
);
CREATE INDEX windows_session ON windows (session, first_turn, first_offset);
CREATE INDEX windows_state ON windows (state, held);

-- ts, status, verified, confirmations and superseded_by follow from evidence and rivals.
CREATE TABLE memories (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    category TEXT NOT NULL,
    content TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    scope TEXT NOT NULL,
    project_id TEXT,
    branch TEXT,
    importance INTEGER NOT NULL,
    confidence REAL NOT NULL,
    ts INTEGER NOT NULL,
    status TEXT NOT NULL,
    verified INTEGER NOT NULL,
    confirmations INTEGER NOT NULL,
    superseded_by TEXT,
    edited INTEGER,
    closed INTEGER,
    cues TEXT NOT NULL DEFAULT ''
);
CREATE INDEX memories_fingerprint ON memories (fingerprint);
CREATE INDEX memories_project ON memories (project_id, status, importance, ts);
CREATE INDEX memories_branch ON memories (project_id, branch) WHERE branch IS NOT NULL;
CREATE VIRTUAL TABLE memory_text USING fts5 (text, content = '', tokenize = 'porter unicode61');
CREATE VIRTUAL TABLE memory_terms USING fts5vocab (memory_text, 'row');

CREATE TABLE evidence (
    memory TEXT NOT NULL,
    ts INTEGER NOT NULL,
    extractor TEXT NOT NULL,
    verified INTEGER NOT NULL,
    observation TEXT,
    quote TEXT,
    speaker TEXT,
    session TEXT,
    window TEXT
);
CREATE UNIQUE INDEX evidence_once ON evidence (memory, coalesce(observation, window, ts));
CREATE INDEX evidence_observation ON evidence (observation);
CREATE INDEX evidence_window ON evidence (window);
CREATE INDEX evidence_session ON evidence (session);

-- Two statements that cannot both hold: `claimant` was said to replace `other`.
CREATE TABLE rivals (claimant TEXT, other TEXT, PRIMARY KEY (claimant, other)) WITHOUT ROWID;
CREATE INDEX rivals_other ON rivals (other);

-- Memories from windows that ran together, and so could not be checked against each other.
CREATE TABLE unreconciled (memory TEXT PRIMARY KEY) WITHOUT ROWID;

-- A line of an error, without what varies, and the memory of its fix.
CREATE TABLE fixes (
    signature TEXT, memory TEXT, observation TEXT NOT NULL,
    PRIMARY KEY (signature, memory)
) WITHOUT ROWID;
CREATE INDEX fixes_memory ON fixes (memory);

CREATE TABLE pins (id TEXT PRIMARY KEY, until INTEGER) WITHOUT ROWID;

-- An entity is the mentions that share a folded name. `origin` is the window or call they came in.
CREATE TABLE mentions (
    entity TEXT, origin TEXT, name TEXT NOT NULL, type TEXT NOT NULL, context TEXT NOT NULL,
    project TEXT, ts INTEGER NOT NULL,
    PRIMARY KEY (entity, origin)
) WITHOUT ROWID;
CREATE INDEX mentions_origin ON mentions (origin);
CREATE TABLE relationships (
    source TEXT, target TEXT, type TEXT, origin TEXT, context TEXT NOT NULL, project TEXT,
    PRIMARY KEY (source, target, type, origin)
) WITHOUT ROWID;
CREATE INDEX relationships_target ON relationships (target);
CREATE INDEX relationships_origin ON relationships (origin);
CREATE TABLE aliases (alias TEXT PRIMARY KEY, entity TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE memory_entities (entity TEXT, memory TEXT, PRIMARY KEY (entity, memory)) WITHOUT ROWID;
CREATE INDEX memory_entities_memory ON memory_entities (memory);

CREATE TABLE calls (
    ts INTEGER NOT NULL,
    extractor TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    confirmed INTEGER NOT NULL
);
CREATE INDEX calls_ts ON calls (ts);

-- Records that are committed, but may not be in the daily log yet.
CREATE TABLE outbox (seq INTEGER PRIMARY KEY, record TEXT NOT NULL);

-- For the timeline of an entity with many memories. The condition always holds: it keeps the
-- planner from taking this index for a query that does not spell it out.
CREATE INDEX memories_by_time ON memories (ts, id) WHERE id != '';

-- The console's filters, newest first. They lead with the category so that no query of recall's
-- takes them for its own; `store/browse.py` names every value of a column that it leaves open.
CREATE INDEX memories_newest ON memories (category, status, verified, ts);
CREATE INDEX memories_newest_in_project ON memories (category, status, verified, project_id, ts);

-- The labels that name an entity. Captured talk has no labels, so this costs it nothing.
CREATE INDEX labels_naming ON labels (value)
WHERE name IN ('', 'person', 'project', 'tool', 'service', 'concept', 'org');
