-- One summary for each session, rebuilt from its observations and its `described` changes.
-- `id` is the id that it has as an observation. `content` has a line for each part.
CREATE TABLE summaries (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL UNIQUE,
    project TEXT,
    branch TEXT,
    agent TEXT,
    opened INTEGER NOT NULL,
    active INTEGER NOT NULL,
    title TEXT NOT NULL,
    content TEXT NOT NULL,
    files TEXT NOT NULL,
    topics TEXT NOT NULL,
    by_model INTEGER NOT NULL
);
CREATE INDEX summaries_active ON summaries (project, active);
CREATE VIRTUAL TABLE summary_text USING fts5 (text, content = '');

-- The console's list of sessions, and its filter by agent.
CREATE INDEX summaries_newest ON summaries (active);
CREATE INDEX summaries_agent ON summaries (agent, active);
CREATE INDEX capsules_without_messages ON capsules (opened) WHERE turns = 0;
