-- A team's hub, in PostgreSQL. `team init` runs this, and running it again is harmless.
CREATE SCHEMA IF NOT EXISTS mc_hooks;
SET LOCAL search_path = mc_hooks;

CREATE TABLE IF NOT EXISTS format (version integer PRIMARY KEY);
INSERT INTO format VALUES (1) ON CONFLICT DO NOTHING;

-- `projects` are the remotes that a member may join. NULL allows all.
CREATE TABLE IF NOT EXISTS members (
    name text PRIMARY KEY, role name NOT NULL UNIQUE, projects text[]
);
-- What a member last agreed to, for all their machines. `agreed` grows with each join and leave.
CREATE TABLE IF NOT EXISTS agreements (
    member text REFERENCES members ON DELETE CASCADE,
    project text CHECK (length(project) <= 500),
    mode text NOT NULL CHECK (mode IN ('automatic', 'manual', 'left')),
    agreed bigint NOT NULL,
    PRIMARY KEY (member, project)
);

-- `body` is NULL once its author has taken the memory back. `clock` orders the author's devices.
CREATE TABLE IF NOT EXISTS memories (
    project text,
    author text,
    id text CHECK (length(id) <= 100),
    clock bigint NOT NULL,
    body text CHECK (octet_length(body) <= 32768),
    version bigint NOT NULL,
    PRIMARY KEY (project, author, id)
);
CREATE INDEX IF NOT EXISTS memories_version ON memories (project, author, version);

-- An author's last version. Its row lock makes that author's versions commit in order, and holds
-- up nobody else. A version is at least the time, so it still grows after a backup is restored.
CREATE TABLE IF NOT EXISTS heads (
    project text, author text, version bigint NOT NULL, PRIMARY KEY (project, author)
);
CREATE OR REPLACE FUNCTION next_version() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO mc_hooks.heads AS head
    VALUES (NEW.project, NEW.author, extract(epoch FROM clock_timestamp()) * 1000000)
    ON CONFLICT (project, author) DO UPDATE SET version = greatest(head.version + 1, excluded.version)
    RETURNING version INTO NEW.version;
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION next_version FROM PUBLIC;
CREATE OR REPLACE TRIGGER versioned BEFORE INSERT OR UPDATE ON memories
FOR EACH ROW EXECUTE FUNCTION next_version();

-- A role that is not in `members` passes no policy, so these grants give it nothing.
GRANT USAGE ON SCHEMA mc_hooks TO PUBLIC;
GRANT SELECT ON format, members, agreements, memories, heads TO PUBLIC;
GRANT INSERT, UPDATE (mode, agreed) ON agreements TO PUBLIC;
GRANT INSERT, UPDATE (clock, body) ON memories TO PUBLIC;
ALTER TABLE members ENABLE ROW LEVEL SECURITY;
ALTER TABLE agreements ENABLE ROW LEVEL SECURITY;
ALTER TABLE memories ENABLE ROW LEVEL SECURITY;
ALTER TABLE heads ENABLE ROW LEVEL SECURITY;

-- Each policy sees the other tables through theirs: `members` and `agreements` are the caller's own.
DROP POLICY IF EXISTS own ON members;
CREATE POLICY own ON members USING (role = current_user);
DROP POLICY IF EXISTS own ON agreements;
CREATE POLICY own ON agreements USING (EXISTS (
    SELECT FROM members WHERE name = member AND (projects IS NULL OR project = ANY (projects))
));
DROP POLICY IF EXISTS of_project ON heads;
CREATE POLICY of_project ON heads
USING (project IN (SELECT project FROM agreements WHERE mode != 'left'));
DROP POLICY IF EXISTS of_project ON memories;
CREATE POLICY of_project ON memories FOR SELECT
USING (project IN (SELECT project FROM agreements WHERE mode != 'left'));
DROP POLICY IF EXISTS own ON memories;
CREATE POLICY own ON memories
USING ((author, project) IN (SELECT member, project FROM agreements WHERE mode != 'left'));
