"""Transcripts and memories shaped like real ones."""

import itertools
import json
import random
import string
import uuid
from pathlib import Path

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock
from mc_hooks.base.project import Place
from mc_hooks.base.records import CATEGORIES, Evidence
from mc_hooks.memory import statements
from mc_hooks.store import projects
from tests.kit import Chat

_dice = random.Random(1)
_WORDS = ["".join(_dice.choices(string.ascii_lowercase, k=3 + n % 7)) for n in range(30_000)]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(20, 20 + len(_WORDS))))
TOOL_CALLS_A_TURN = 12


def prose(words: int) -> str:
    return " ".join(_dice.choices(_WORDS, cum_weights=_ZIPF, k=words)) + "."


def transcript(folder: Path, megabytes: float) -> Chat:
    """As in public transcripts: talk is 2% of the bytes, a line 2.5 KB, a tool call every 9 KB."""
    chat, size = Chat(folder), 0
    outputs = [
        "\n".join(f'    {prose(2)}get("{prose(1)}") = {prose(3)}' for _ in range(lines))
        for lines in [2, 4, 8, 16, 30, 50, 90, 180] * 25
    ]
    with chat.path.open("wb") as file:
        while size < megabytes * 1e6:
            size += file.write(chat.line("user", prose(40)))
            for number in range(TOOL_CALLS_A_TURN):
                size += file.write(_tool_use(chat, number, _dice.choice(outputs)))
                size += file.write(_unread(chat, number, _dice.choice(outputs)))
            size += file.write(chat.line("assistant", [{"type": "text", "text": prose(260)}]))
    return chat


def _unread(chat: Chat, number: int, output: str) -> bytes:
    """Thinking and bookkeeping, which capture parses and passes over."""
    if number % 3 == 0:
        thought = {"type": "thinking", "thinking": output[:1000], "signature": "Eq0B" * 250}
        return chat.line("assistant", [thought])
    return chat.line("attachment", None, attachment={"type": "file", "content": output[:1000]})


def _tool_use(chat: Chat, number: int, output: str) -> bytes:
    path = f"{chat.folder}/src/{prose(1)}py"
    name, arguments = [
        ("Read", {"file_path": path}),
        ("Bash", {"command": prose(8), "description": prose(5)}),
        ("Edit", {"file_path": path, "old_string": prose(25), "new_string": prose(35)}),
        ("Grep", {"pattern": prose(1), "path": path}),
    ][number % 4]
    id_ = f"toolu_{uuid.uuid4().hex}"
    call = {"type": "tool_use", "id": id_, "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": id_, "content": output}
    usage = {f"{kind}_tokens": 1234 for kind in ("input", "output", "cache_read", "cache_creation")}
    about = {"version": "2.1.358", "userType": "external", "isSidechain": False, "usage": usage}
    return chat.line("assistant", [call], requestId=id_, **about) + chat.line(
        "user", [result | {"is_error": number == 5}], toolUseResult={"stdout": output}, **about
    )


def store(folder: Path, count: int) -> list[str]:
    """Memories, all of one project. Returns their texts."""
    texts = [prose(16) for _ in range(count)]
    with open_store() as db, db.transaction():
        project = projects.register(db, Place(str(folder)))
        for number, text in enumerate(texts):
            item = {"content": text, "scope": "project", "importance": 1 + number % 10}
            evidence = Evidence(clock.now() - number * clock.MINUTE, "generated")
            statements.keep(db, CATEGORIES[number % 8], item, evidence, project, None)
    return texts


def event(chat: Chat, name: str, **fields: str) -> str:
    return json.dumps(chat.event(name) | fields)
