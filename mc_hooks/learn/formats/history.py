"""Where transcripts are: on this machine, or in a folder that the user names."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from mc_hooks.base import paths
from mc_hooks.learn.formats.streams import EXPORT_NAME

SPECSTORY_FOLDER = ".specstory"
_ACTIVE_SECONDS = 3600
_SESSION = re.compile(r".+\.jsonl(?:\.reset\..+|\.zst)?")
_OTHER_FOLDERS = ("subagents", "tool-results", "session-memory", "__MACOSX")
_OTHER_FILE = re.compile(
    r"\.(?!aider\.chat\.history\.md).*|.*\.(?:db|sqlite)-(?:wal|shm)|sessions(?:-index)?\.json|agent-.*\.jsonl"
    r"|.*\.(?:meta\.json|trajectory\.jsonl|trajectory-path\.json|jsonl\.lock)|Thumbs\.db"
)
_EXPORT_SIDE_FILE = re.compile(
    r"(?:users?|user_settings|projects|memories|message_feedback|model_comparisons|group_chats"
    r"|shared_conversations|shopping|sora|export_manifest)\.json|chat\.html"
    r"|file[-_].*|.*\.(?:png|jpe?g|webp|gif|wav|mp4|dat)",
    re.IGNORECASE,
)


def find() -> Iterator[Path]:
    """The sessions of every agent on this machine."""
    yield from (path for root in roots() for path in under(root) if _SESSION.fullmatch(path.name))
    yield from sorted(Path(paths.gemini()).glob("tmp/*/chats/session-*.json*"))
    yield from sorted(Path(paths.copilot()).glob("session-state/*/events.jsonl"))
    yield from sorted(_openclaw().glob("agents/*/agent/openclaw-agent.sqlite"))
    opencode = Path(paths.opencode_data())
    named = opencode / os.environ.get("OPENCODE_DB", "")
    yield from sorted(filter(Path.is_file, {named, *opencode.glob("opencode*.db")}))


def roots() -> list[Path]:
    """The folders that hold nothing but sessions."""
    folders = [
        Path(paths.claude("projects")),
        Path(paths.codex("sessions")),
        Path(paths.codex("archived_sessions")),
        *sorted(_openclaw().glob("agents/*/sessions")),
    ]
    return [folder for folder in folders if folder.is_dir()]


def active(candidates: Iterable[Path]) -> list[Path]:
    """Those that changed lately. Older ones are history, which the user has to ask for."""
    since = time.time() - _ACTIVE_SECONDS
    return [path for path in candidates if path.is_file() and path.stat().st_mtime >= since]


def _openclaw() -> Path:
    return Path(paths.under("OPENCLAW_STATE_DIR", "~/.openclaw"))


def under(folder: Path, in_export: bool = False) -> Iterator[Path]:
    """The files that may be transcripts, in order. Links to folders are not followed."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        yield folder  # Opening it tells the user why, and the rest goes on.
        return
    in_export = in_export or any(map(EXPORT_NAME.fullmatch, names))
    for name in names:
        path = folder / name
        if os.path.isfile(path):
            side_file = in_export and _EXPORT_SIDE_FILE.fullmatch(name)
            if not side_file and not _OTHER_FILE.fullmatch(name):
                yield path
        elif os.path.isdir(path) and not path.is_symlink() and not _is_other_folder(path, names):
            yield from under(path, in_export)


def _is_other_folder(path: Path, siblings: list[str]) -> bool:
    if path.name == "memory":  # Claude Code's own notes, but not every folder of that name.
        in_project = path.absolute().parent.name.startswith("-")
        return in_project or any(name.endswith(".jsonl") for name in siblings)
    hidden = path.name.startswith(".") and path.name != SPECSTORY_FOLDER
    return hidden or path.name in _OTHER_FOLDERS
