-- A key that only another device has seen is not `own`.
ALTER TABLE project_keys ADD COLUMN own INTEGER NOT NULL DEFAULT 1;
CREATE INDEX project_keys_stamp ON project_keys (stamp);
CREATE INDEX projects_canonical ON projects (canonical);

-- The releases before this format masked less, so `mc-hooks mask` is offered.
INSERT INTO state SELECT 'masking offered', '1'
WHERE (SELECT user_version FROM pragma_user_version) IN (1, 2)
AND (EXISTS (SELECT 1 FROM observations) OR EXISTS (SELECT 1 FROM memories));
