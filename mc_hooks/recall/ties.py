"""The commands and files that a memory is tied to: as the model named them, or else by its text."""

import re

from mc_hooks.base.paths import below
from mc_hooks.recall import shell, toolindex
from mc_hooks.store import projects, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

_WITH_SUBCOMMANDS = (
    r"\b(?:git|gh|npm|pnpm|yarn|bun|cargo|go|make|just|mise|uv|pip|poetry|docker|kubectl|helm"
    r"|terraform|alembic|rails|dotnet|mvn|gradle|aws|gcloud)(?: run)? [a-z][\w:-]*"
)
_WITHOUT_SUBCOMMANDS = r"\b(?:pytest|ruff|mypy|tox|jest|vitest|eslint|prettier|tsc|rspec|psql)\b"
_ACTS = {
    "git commit": r"commit(?:s|ting)?",
    "git push": r"(?:force-)?push(?:es|ing)?",
    "gh pr create": r"(?:pull requests?|prs?)",
}
_AS_A_RULE = (
    r"(?:^|\. |\b(?:before|when|every|each|never|not|n't|always|sign) (?:you |we |a |any )?){0}\b"
    r"|\b{0} (?:messages?|subjects?|titles?|descriptions?|must|should|needs?)\b"
)
_PATH = r"(?<![\w:/.@~*-])(?:[\w.*@-]+/)+[\w.*-]*|(?<![\w/.*-])[\w*-][\w.-]*\.[a-z]{1,5}\b(?![(\w])"
_NAMED_IN_PASSING = ("README.md", "CLAUDE.md", "AGENTS.md", "GEMINI.md")
_MAX_TIES = 8
_EVENTS = ("commitments", "milestones")
"""These say nothing about how to use a command or a file that they name."""


def keys(db: Store, memory: Row) -> set[int]:
    """All of a memory's ties, as the tool index has them."""
    own, files = of(db, memory)
    return {*map(toolindex.command_key, own), *map(toolindex.path_key, files)}


def of(db: Store, memory: Row) -> tuple[list[str], list[str]]:
    """The commands and the files that bring it back."""
    is_event = memory["category"] in _EVENTS and not (memory["commands"] or memory["paths"])
    if is_event or memory["status"] == "forgotten":
        return [], []
    files = (paths(memory) or _files_in_evidence(db, memory)) + recall.new_paths(db, memory["id"])
    return commands(memory), files


def commands(memory: Row) -> list[str]:
    """The names of its commands, such as `git commit`."""
    lines = memory["commands"].splitlines() or ([] if memory["tied"] else _commands_in(memory))
    names = (" ".join(shell.name(each)) for line in lines for each in shell.commands(line))
    return list(dict.fromkeys(filter(None, names)))[:_MAX_TIES]


def paths(memory: Row) -> list[str]:
    """Its files and folders, or an ending such as `*.sql`."""
    named = memory["paths"].splitlines()
    if not (named or memory["tied"]):
        named = [p for p in re.findall(_PATH, _text(memory)) if p not in _NAMED_IN_PASSING]
    return list(dict.fromkeys(filter(None, map(_without_wildcards, named))))[:_MAX_TIES]


def guard(text: str, narrowed_to: str) -> str:
    """A guard as the tool index has it. The check's own file narrows nothing."""
    named = filter(None, map(_without_wildcards, narrowed_to.splitlines()))
    keys = " ".join(str(toolindex.path_key(path)) for path in named if path not in text)
    return f"{' '.join(text.split())}\t{keys}".strip()


def _commands_in(memory: Row) -> list[str]:
    if memory["category"] == "bugs_fixed":  # Its failure brings it back, not every run.
        return []
    text = _text(memory)
    found = [each for each in re.findall(r"`([^`\n]+)`", text) if each != "git"]
    found += re.findall(f"{_WITH_SUBCOMMANDS}|{_WITHOUT_SUBCOMMANDS}", re.sub("`.*?`", "", text))
    # A preference that names an act is about that act. Other memories may name it in passing.
    wording = r"\b{0}\b" if memory["category"] in ("preferences", "procedures") else _AS_A_RULE
    return found + [
        command for command, act in _ACTS.items() if re.search(wording.format(act), text.lower())
    ]


def _files_in_evidence(db: Store, memory: Row) -> list[str]:
    """A fix or a lesson is about the file that was edited for it, if there was only one."""
    if memory["category"] not in ("bugs_fixed", "lessons"):
        return []
    edited = recall.files_edited_for(db, memory["id"])
    if len(edited) != 1:
        return []
    folders = sorted(projects.folders(db, memory["project_id"]), key=len)
    return [path for folder in folders if (path := below(folder, edited[0]))][:1]


def _text(memory: Row) -> str:
    return f"{memory['content'][:2000]}\n{memory['cues']}"


def _without_wildcards(path: str) -> str:
    fixed, wildcard, rest = path.strip().replace("\\", "/").removeprefix("./").partition("*")
    if not wildcard:
        return fixed.rstrip("/.").lstrip("/")
    ending = rest.rpartition(".")[2] if "." in rest else ""
    return fixed.rpartition("/")[0] or (f"*.{ending}" if ending else "")
