-- A key that only another device has seen is not `own`.
ALTER TABLE project_keys ADD COLUMN own INTEGER NOT NULL DEFAULT 1;
CREATE INDEX project_keys_stamp ON project_keys (stamp);
CREATE INDEX projects_canonical ON projects (canonical);
