CREATE INDEX memories_by_time ON memories (ts);
