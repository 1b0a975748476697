"""Other tools' stores, with the columns of claude-mem 13.15 and of mait-code's 13th migration."""

import re
import sqlite3
from pathlib import Path

from tests.kit import Chat

MARCH = 1772359200000  # 2026-03-01 10:00 UTC

_CLAUDE_MEM = {
    "sdk_sessions": "content_session_id memory_session_id project platform_source user_prompt "
    "started_at started_at_epoch completed_at completed_at_epoch status worker_port "
    "prompt_counter custom_title",
    "observations": "memory_session_id project text type title subtitle facts narrative concepts "
    "files_read files_modified prompt_number discovery_tokens created_at created_at_epoch "
    "content_hash generated_by_model relevance_count merged_into_project agent_type agent_id "
    "metadata synced_at origin_device_id origin_local_id sync_rev",
    "session_summaries": "memory_session_id project request investigated learned completed "
    "next_steps files_read files_edited notes prompt_number discovery_tokens created_at "
    "created_at_epoch merged_into_project synced_at origin_device_id origin_local_id sync_rev",
}
_MAIT_CODE = {
    "memory_entries": "content entry_type importance memory_class created_at scope project branch "
    "superseded_by superseded_at reviewed_at",
    "memory_entities": "name entity_type first_seen last_seen mention_count",
    "memory_relationships": "source_entity_id target_entity_id relationship_type context "
    "first_seen last_seen",
}


class Store:
    """It stays open, as that of a running tool does, so its rows are still in the WAL."""

    def __init__(self, path, tables):
        path.parent.mkdir(parents=True)
        self.path, self.db = path, sqlite3.connect(path, isolation_level=None)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = OFF")
        for table, names in tables.items():
            columns = ", ".join(names.split())
            self.db.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {columns})")

    def add(self, table, **row):
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.db.execute(sql, tuple(row.values())).lastrowid


class ClaudeMem(Store):
    def __init__(self):
        super().__init__(Path.home() / ".claude-mem" / "claude-mem.db", _CLAUDE_MEM)
        self.session("host-1", "m1")

    def session(self, host_id, own_id):
        ids = {"content_session_id": host_id, "memory_session_id": own_id}
        self.add("sdk_sessions", started_at_epoch=MARCH - 1000, **ids)

    def note(self, title, **fields):
        self._add("observations", {"title": title, "type": "decision"} | fields)

    def summary(self, request, **fields):
        self._add("session_summaries", {"request": request} | fields)

    def _add(self, table, fields):
        usual = {"memory_session_id": "m1", "project": "shop", "created_at_epoch": MARCH}
        self.add(table, **usual | fields)


class MaitCode(Store):
    def __init__(self):
        super().__init__(Path.home() / ".claude" / "mait-code-data" / "memory.db", _MAIT_CODE)

    def note(self, content, **fields):
        usual = {"entry_type": "fact", "importance": 5, "created_at": "2026-03-01 10:00:00"}
        home = {"scope": "project", "project": "shop"}
        return self.add("memory_entries", content=content, **usual | home | fields)


def auto_memory(folder, *, transcript=True):
    """The empty folder of Claude Code's notes on a project."""
    slug = re.sub("[^A-Za-z0-9]", "-", str(folder))
    memory = Path.home() / ".claude" / "projects" / slug / "memory"
    memory.mkdir(parents=True)
    if transcript:
        (memory.parent / "session.jsonl").write_bytes(Chat(folder).line("user", "Hello"))
    return memory
