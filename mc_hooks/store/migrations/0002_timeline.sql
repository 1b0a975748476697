-- For the timeline of an entity with many memories. The condition always holds: it keeps the
-- planner from taking this index for a query that does not spell it out.
CREATE INDEX memories_by_time ON memories (ts, id) WHERE id != '';
