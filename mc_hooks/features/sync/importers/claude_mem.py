"""claude-mem: a model's notes on each tool call, and a summary of each turn."""

import json
import os
from contextlib import suppress
from pathlib import Path

from mc_hooks.base import clock, files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.features.sync.importers.contents import (
    Contents,
    Note,
    Summary,
    file_at,
    read_tables,
    text_of,
)

NAME = "claude-mem"

_FILE = "claude-mem.db"
_TABLES = {
    "observations": {"project", "type", "created_at_epoch"},
    "session_summaries": set(),
    "sdk_sessions": set(),
}
_KINDS = {
    "decision": ("decisions", 4),
    "security_alert": ("lessons", 4),
    "bugfix": ("bugs_fixed", 1),
    "feature": ("milestones", 1),
    "refactor": ("milestones", 1),
    "change": ("milestones", 1),
}
"""The category and importance of each type. Most notes are a diary, and never open a session."""


def usual_place() -> Path:
    default = Path.home() / ".claude-mem"
    folder = os.environ.get("CLAUDE_MEM_DATA_DIR")
    with suppress(OSError, Problem, ValueError, AttributeError):  # As claude-mem itself does.
        settings = json.loads(files.read_text(default / "settings.json"))
        folder = folder or text_of(settings.get("env", settings).get("CLAUDE_MEM_DATA_DIR"))
    return Path(os.path.expanduser(folder or default))


def is_at(path: Path) -> bool:
    return os.path.isfile(file_at(path, _FILE))


def read(path: Path) -> Contents:
    observations, summaries, sessions = read_tables(file_at(path, _FILE), NAME, _TABLES)
    by_key = {_session_key(row): row for row in sessions}
    contents = Contents()
    for row in observations:
        if row["type"] == "sensitive":
            contents.left_out["marked as sensitive"] += 1
        elif (ts := clock.parse(row["created_at_epoch"])) is None:
            contents.left_out["without a date"] += 1
        else:
            contents.notes.append(_note(row, ts, by_key.get(_session_key(row), {})))
    found = (_summary(row, by_key.get(_session_key(row), {})) for row in summaries)
    in_order = sorted(filter(None, found), key=lambda summary: summary.ts)
    contents.summaries = list({summary.session: summary for summary in in_order}.values())
    return contents


def _note(row: Json, ts: int, session: Json) -> Note:
    category, importance = _KINDS.get(row["type"], ("facts", 1))
    subtitle = text_of(row.get("subtitle"))
    is_manual = subtitle == "Manual memory"  # Someone saved it on purpose.
    parts = [
        "" if is_manual else subtitle,
        text_of(row.get("narrative")) or text_of(row.get("text")),
        *(f"- {fact}" for fact in _texts_in(row.get("facts"))),
    ]
    return Note(
        project=_project(row),
        ts=ts,
        session=_session_id(session),
        title=text_of(row.get("title")),
        text="\n".join(filter(None, parts)),
        category=category,
        importance=6 if is_manual else importance,
    )


def _summary(row: Json, session: Json) -> Summary | None:
    ts, id_ = clock.parse(row.get("created_at_epoch")), _session_id(session)
    if ts is None or not id_:
        return None
    request, left = text_of(row.get("request")), text_of(row.get("next_steps"))
    done = " ".join(text_of(row.get(column)) for column in ("completed", "learned", "notes"))
    return Summary(
        project=_project(row),
        ts=ts,
        session=id_,
        started=min(ts, clock.parse(session.get("started_at_epoch")) or ts),
        parts={"title": request, "goal": request, "done": done, "left": left},
    )


def _project(row: Json) -> str:
    """A worktree is named `repository/worktree`."""
    name = text_of(row.get("merged_into_project")) or text_of(row.get("project"))
    return name if os.path.isabs(name) else name.partition("/")[0] or "unknown-project"


def _session_key(row: Json) -> object:
    """The columns here and in `_session_id` have other names in older stores."""
    return row.get("memory_session_id") or row.get("sdk_session_id")


def _session_id(session: Json) -> str | None:
    return text_of(session.get("content_session_id") or session.get("claude_session_id")) or None


def _texts_in(array: object) -> list[str]:
    try:
        values = json.loads(text_of(array))
    except (ValueError, RecursionError):
        values = array
    return list(filter(None, map(text_of, values if isinstance(values, list) else [values])))
