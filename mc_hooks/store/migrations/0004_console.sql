-- The console's filters, newest first. They lead with the category so that no query of recall's
-- takes them for its own; `store/browse.py` names every value of a column that it leaves open.
CREATE INDEX memories_newest ON memories (category, status, verified, ts);
CREATE INDEX memories_newest_in_project ON memories (category, status, verified, project_id, ts);

-- The labels that name an entity. Captured talk has no labels, so this costs it nothing.
CREATE INDEX labels_naming ON labels (value)
WHERE name IN ('', 'person', 'project', 'tool', 'service', 'concept', 'org');
