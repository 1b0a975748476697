"""The public transcripts in ../shared, written out as Claude Code keeps them."""

import gzip
import hashlib
import itertools
import json
import re
import uuid
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def repeated(path: Path, megabytes: float) -> Path:
    """One file of the Claude Code transcripts in `real`, over and over, with new ids each time."""
    files = sorted((SHARED / "real" / "claude-code").glob("*.jsonl"))
    whole = b"".join(each.read_bytes().rstrip(b"\n") + b"\n" for each in files)
    with path.open("wb") as file:
        for copy in itertools.count():
            if file.tell() >= megabytes * 1e6:
                break
            file.write(_with_new_ids(whole, copy))
    return path


def team(folder: Path, project: Path) -> Path:
    """A folder with a file for each session in `replay`, as if they had run in `project`."""
    folder.mkdir(parents=True)
    with gzip.open(SHARED / "replay" / "sessions.jsonl.gz") as sessions:
        for session in map(json.loads, sessions):
            text = "".join(json.dumps(line) + "\n" for line in session["lines"])
            path = folder / f"{session['session']}.jsonl"
            path.write_text(text.replace("$PROJECT", str(project)))
    return folder


def _with_new_ids(text: bytes, copy: int) -> bytes:
    def renamed(old: re.Match[bytes]) -> bytes:
        return str(uuid.UUID(bytes=hashlib.sha256(b"%d" % copy + old[0]).digest()[:16])).encode()

    return _UUID.sub(renamed, text)
