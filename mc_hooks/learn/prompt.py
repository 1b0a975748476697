"""The prompt: instructions from a file, then sections of data that cannot escape their tags."""

import json
import os
import re
from collections.abc import Iterable
from datetime import datetime

from mc_hooks.base import files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.settings import Settings

_OUR_TAG = re.compile(
    r"<(?=\s{0,8}/?\s{0,8}(?:known|summary|earlier|activity|conversation|instructions"
    r"|rules|messages|notes|remains)\b)",
    re.IGNORECASE,
)


def instructions(settings: Settings) -> str:
    """From `prompt-file`, else `prompts/extract.md` in the home folder, else the built-in one."""
    chosen = os.path.expanduser(settings.text("prompt-file"))
    own = paths.home(chosen or os.path.join("prompts", "extract.md"))
    if chosen and not os.path.isfile(own):
        raise Problem(
            f"prompt-file: {own} does not exist. Run `mc-hooks config unset prompt-file`."
        )
    if not os.path.isfile(own):
        return bundled("extract.md")
    with open(own, "rb") as file:
        return "\n".join(files.decode(file.read(), own).strip().splitlines())


def bundled(name: str) -> str:
    return files.read_text(paths.bundled("prompts", name)).strip()


def for_window(
    settings: Settings,
    project: str | None,
    branch: str | None,
    ts: int | None,
    lines: str,
    **parts: str,
) -> str:
    """`ts` is when the conversation happened, and `lines` are from instruction files."""
    date = None if ts is None else datetime.fromtimestamp(ts / 1000).strftime("%Y-%m-%d (%A)")
    about = {"Date of the conversation": date, "Project": project, "Branch": branch}
    header = "\n".join(
        f"{name}: {' '.join(value.split())}" for name, value in about.items() if value
    )
    data = sections(**parts)
    if lines:
        data = f"{bundled('instructions.md')}\n{sections(instructions=lines)}\n\n{data}"
    task = instructions(settings)
    return "\n\n".join(filter(None, [task, header, data, "Reply with the JSON object."]))


def sections(**texts: str) -> str:
    return "\n\n".join(
        f"<{tag}>\n{_OUR_TAG.sub('‹', text)}\n</{tag}>" for tag, text in texts.items() if text
    )


def size(text: str) -> int:
    """The bytes that it takes in a request, with a line break."""
    return len(json.dumps(text, ensure_ascii=False).encode())


def dialogue(turns: Iterable[tuple[str, str]], separator: str = "\n\n") -> str:
    """One `ROLE: text` entry for each turn."""
    return separator.join(f"{role.upper()}: {text}" for role, text in turns if text)
