"""The Python API: the functions that the pipeline runs on, one step at a time.

A `project` is a folder, or a project's name. Text is masked before it is stored or sent.
"""

import json
import os
import re
from pathlib import Path

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, errorlog, files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.project import Place, branch_or_none, here
from mc_hooks.base.records import Evidence, Json, resolve_scope, short_id
from mc_hooks.base.secrets import Masker
from mc_hooks.base.settings import Settings
from mc_hooks.features import dailylog
from mc_hooks.hooks.observe import main
from mc_hooks.learn import backends, outcome, reply
from mc_hooks.learn.backends.protocol import Request
from mc_hooks.learn.formats import claude_code, objects
from mc_hooks.learn.formats.events import Transcript
from mc_hooks.learn.formats.values import as_object, as_text
from mc_hooks.learn.prompt import dialogue, for_window
from mc_hooks.learn.reply import parse_extraction
from mc_hooks.learn.run import Run
from mc_hooks.memory import statements
from mc_hooks.memory.admission import Admission, check_project, check_session
from mc_hooks.store import projects
from mc_hooks.store.db import Store

__all__ = [
    "build_extraction_prompt",
    "call_haiku",
    "extract_observations",
    "format_for_extraction",
    "get_cursor",
    "load_cursors",
    "main",
    "parse_extraction",
    "read_new_lines",
    "record_failure",
    "resolve_scope",
    "save_cursors",
    "set_cursor",
    "store_entities_and_relationships",
    "store_extraction",
    "write_raw_extraction",
]

_CURSOR_DAYS = 30


def read_new_lines(transcript_path: str, byte_offset: int) -> tuple[list[Json], int, Json]:
    """The conversation in a Claude Code transcript from an offset on.

    Returns the entries, with only what was said as `message.content`; the offset after the last
    whole line; and `{"project", "branch"}`. A file that has shrunk is read from its start.
    """
    messages: list[Json] = []
    folder = branch = None
    if not os.path.isfile(transcript_path):
        return [], byte_offset, {"project": None, "branch": None}
    with open(transcript_path, "rb") as file:
        start = byte_offset if 0 <= byte_offset <= os.path.getsize(transcript_path) else 0
        source = Transcript(file, Path(transcript_path).stem, file.seek(start))
        for offset, record in objects.in_lines(source):
            if offset == source.offset:  # Its newline is not written yet.
                break
            folder = as_text(record.get("cwd")) or folder
            branch = as_text(record.get("gitBranch")) or branch
            role, text = claude_code.message_in(record)
            if text:
                given = as_object(record.get("message"))
                in_blocks = isinstance(given.get("content"), list)
                content = [{"type": "text", "text": text}] if in_blocks else text
                kept = {k: v for k, v in record.items() if k not in ("toolUseResult", "attachment")}
                messages.append(kept | {"type": role, "message": given | {"content": content}})
    place = Place(folder) if folder else None
    branch = branch_or_none(branch, place.default_branch if place else "")
    return messages, source.offset, {"project": place and place.name, "branch": branch}


def format_for_extraction(messages: list[Json], max_chars: int = 60000) -> str:
    """One masked `ROLE: text` line for each message. Over the limit, the oldest part goes."""
    mask = Masker()
    turns = [(role, mask.text(said)) for role, said in map(claude_code.message_in, messages)]
    text = dialogue(turns, separator="\n")
    if len(text) <= max_chars:
        return text
    tail = text[len(text) - max(0, max_chars) :]
    entry = re.search(r"^(?:USER|ASSISTANT): ", tail, re.MULTILINE)
    return tail[entry.start() :] if entry else tail


def build_extraction_prompt(
    conversation_text: str,
    *,
    project: str | None = None,
    branch: str | None = None,
    ts: int | None = None,
    known: str = "",
    summary: str = "",
    earlier: str = "",
    activity: str = "",
    instruction_lines: str = "",
) -> str:
    """The whole prompt. `ts` is when the conversation happened, in epoch milliseconds."""
    parts = {"known": known, "summary": summary, "earlier": earlier, "activity": activity}
    parts["conversation"] = conversation_text
    return for_window(Settings(), project, branch, ts, instruction_lines, **parts)


def call_haiku(prompt: str) -> str | None:
    """The configured model's stripped reply. None if the call failed, or there is no model."""
    return _ask(Request(Masker().text(prompt)), needs_model=True)


def extract_observations(
    conversation_text: str, *, project: str | None = None, branch: str | None = None
) -> Json | None:
    """The extraction, whose lists may be empty. `{}`: the reply was unreadable. None: retry."""
    if project:
        with open_store() as db:
            if projects.is_named_off(db, os.fspath(project)):
                return None
    text = Masker().text(conversation_text)
    prompt = build_extraction_prompt(text, project=project, branch=branch, ts=clock.now())
    entries = re.split(r"^(?=(?:USER|ASSISTANT): )", text, flags=re.MULTILINE)
    user_said = [entry.removeprefix("USER: ") for entry in entries if entry.startswith("USER: ")]
    answer = _ask(Request(prompt, reply.for_request(), user_said), needs_model=False)
    return None if answer is None else parse_extraction(answer) or {}


def store_extraction(
    extraction: Json, *, project: str | None = None, branch: str | None = None
) -> None:
    """Upsert the items of every category. They are taken on the caller's word, as verified."""
    with open_store() as db, db.transaction():
        project_id = _admitted(db, project)
        for category, item in outcome.items_of(_masked(extraction)):
            evidence = Evidence(clock.now(), "api", quote=item.get("quote"))
            statements.keep(db, category, item, evidence, project_id, branch_or_none(branch))


def store_entities_and_relationships(extraction: Json, *, project: str | None = None) -> None:
    """Upsert both. An entity that only a relationship names is `unknown` until it gets a type."""
    with open_store() as db, db.transaction():
        project_id, found = _admitted(db, project), _masked(extraction)
        statements.mention(db, found, origin=short_id("a"), project=project_id, ts=clock.now())


def write_raw_extraction(
    extraction: Json, trigger: str, *, project: str | None = None, branch: str | None = None
) -> None:
    """Append `{"timestamp", "trigger", "project", "branch", "extraction"}` to the day's log."""
    with open_store() as db:
        _refuse_if_off(db, project)
    dailylog.append(outcome.log_entry(Masker().json(extraction), trigger, project, branch))


def load_cursors() -> dict[str, Json]:
    """`{path: {"offset", "updated"}}`, or `{}` if the file is missing or corrupt."""
    try:
        stored = json.loads(files.read_text(paths.home("cursors.json")))
    except (OSError, ValueError, RecursionError, Problem):
        return {}
    entries = stored.items() if isinstance(stored, dict) else ()
    return {
        path: entry
        for path, entry in entries
        if isinstance(entry, dict) and type(entry.get("offset")) is int and entry["offset"] >= 0
    }


def save_cursors(cursors: dict[str, Json]) -> None:
    """Replace the file atomically, without the entries that were untouched for 30 days."""
    oldest = clock.now() - _CURSOR_DAYS * clock.DAY
    kept = {
        path: entry
        for path, entry in cursors.items()
        if (updated := clock.parse(entry.get("updated"))) is None or updated >= oldest
    }
    files.write_text(os.path.join(paths.folder(), "cursors.json"), json.dumps(kept))


def get_cursor(transcript_path: str | os.PathLike[str]) -> int:
    """The offset to read on from: 0 for a transcript that was never seen."""
    return int(load_cursors().get(os.fspath(transcript_path), {}).get("offset", 0))


def set_cursor(transcript_path: str | os.PathLike[str], offset: int) -> None:
    """Persist an offset, and clear the failure count."""
    entry = {"offset": offset, "updated": clock.iso(clock.now())}
    with lock("cursors"):
        save_cursors(load_cursors() | {os.fspath(transcript_path): entry})


def record_failure(transcript_path: str | os.PathLike[str], offset: int) -> int:
    """How many times in a row reading has now failed at this offset. The cursor does not move."""
    with lock("cursors"):
        cursors = load_cursors()
        entry = cursors.setdefault(os.fspath(transcript_path), {"offset": 0})
        before = entry.get("failures") if entry.get("failed_at") == offset else 0
        count = (before if isinstance(before, int) else 0) + 1
        entry.update(failures=count, failed_at=offset, updated=clock.iso(clock.now()))
        save_cursors(cursors)
    return count


def _admitted(db: Store, project: str | None) -> str | None:
    _refuse_if_off(db, project)
    return Admission(db, None).project(project and os.fspath(project))


def _refuse_if_off(db: Store, project: str | None) -> None:
    """Without a project, what counts is where this process works."""
    check_session()
    check_project(db, None if project else here(), project and os.fspath(project))


def _masked(extraction: Json) -> Json:
    return reply.clean(Masker().json(extraction)) or {}


def _ask(request: Request, *, needs_model: bool) -> str | None:
    try:
        backend = backends.configured(Settings())
        if not backend.is_model:
            return None if needs_model else backend.complete(request).text
        with open_store() as db:  # The caller asked for this very call, so no budget stops it.
            return Run(db, backend, by_hand=True).ask(request, past_budget=True).text
    except Problem as problem:
        errorlog.record(problem)
        return None


if __name__ == "__main__":
    main()
