-- What recall derives from memories and conversations. Words, commands and paths are only hashes.

-- A command or a path, and a memory that it brings back.
CREATE TABLE ties (key INTEGER, memory TEXT, PRIMARY KEY (key, memory)) WITHOUT ROWID;
CREATE INDEX ties_memory ON ties (memory);

-- How many prompts and memories of a project were last studied, and what share has changed since.
CREATE TABLE studies (
    project TEXT PRIMARY KEY,
    prompts INTEGER NOT NULL,
    memories INTEGER NOT NULL,
    changed REAL NOT NULL
) WITHOUT ROWID;
-- How many of those prompts have a word.
CREATE TABLE prompt_words (
    project TEXT, word INTEGER, prompts INTEGER NOT NULL, PRIMARY KEY (project, word)
) WITHOUT ROWID;
-- How many of their sessions called for a memory.
CREATE TABLE demand (
    project TEXT, memory TEXT, sessions INTEGER NOT NULL, PRIMARY KEY (project, memory)
) WITHOUT ROWID;

CREATE INDEX observations_prompts ON observations (repo, ts) WHERE role = 'user';
CREATE INDEX observations_forgotten_prompts ON observations (repo) WHERE role = 'user' AND redacted;
CREATE INDEX memories_repeated ON memories (confirmations) WHERE confirmations > 1;
CREATE INDEX memories_guarded ON memories (guard) WHERE guard != '';
