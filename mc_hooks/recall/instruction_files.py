"""The instruction files that a coding agent loads when a session starts.

Hooks import this. A file that may or may not be loaded is left out, because counting it would keep
memories from an agent that has not read them.
"""

import os
import re

from mc_hooks.base import paths
from mc_hooks.base.project import Place, ancestors, up_to_repository
from mc_hooks.recall import scope

CLAUDE_CODE = "claude-code"
MAX_BYTES = 256 * 1024
"""Of one file. No more than four times as much is read in all."""
_IMPORT_HOPS = 4
_INDEX_LINES, _INDEX_BYTES = 200, 25_000
_CLAUDE_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK_NAMES = ("AGENTS.md", ".claude/AGENTS.md")
"""Claude Code loads these only if the project has none of its own."""
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_TEXT_ENDINGS = ("", ".md", ".markdown", ".mdx", ".txt", ".rst", ".json", ".yaml", ".yml", ".toml")
_OTHER_AGENTS = {
    "codex": (paths.codex, ("AGENTS.override.md", "AGENTS.md")),
    "gemini": (paths.gemini, ("GEMINI.md",)),
    "opencode": (paths.opencode, ("AGENTS.md",)),
}
"""The agent's own folder, and the names of which the first that exists in a folder is loaded."""
AGENTS = (CLAUDE_CODE, *_OTHER_AGENTS)


def load(place: Place, agent: str = CLAUDE_CODE) -> dict[str, str]:
    """Return the text of each file by its path. What the agent does not see is blank in it."""
    files = _Files()
    if agent == CLAUDE_CODE:
        _load_for_claude(files, place, scope.checkout(place))
    elif agent in _OTHER_AGENTS:
        own_folder, names = _OTHER_AGENTS[agent]
        for folder in (own_folder(), *up_to_repository(place.folder)):
            candidates = (f"{folder}/{name}" for name in names)
            files.add(next(filter(os.path.isfile, candidates), ""))
    return files.texts


def visible(text: str) -> str:
    """Return a file's text with empty lines in place of its front matter and its comments."""
    if front := _front_matter(text):
        text = "\n" * front.count("\n") + text[len(front) :]
    if "<!--" in text:
        text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda found: "\n" * found[0].count("\n"), text)
    return text


def prose(text: str) -> list[str]:
    """Return the lines, with empty ones in place of fenced code."""
    lines, fence = text.split("\n"), ""
    for number, line in enumerate(lines):
        start = line.lstrip()
        if fence:
            fence = "" if start.startswith(fence) and not start.strip(f"{fence} ") else fence
            lines[number] = ""
        elif start.startswith("~~~") or (start.startswith("```") and "`" not in start.lstrip("`")):
            fence, lines[number] = start[: len(start) - len(start.lstrip(start[0]))], ""
    return lines


class _Files:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.excluded: list[str] = []
        self._room = 4 * MAX_BYTES

    def add(self, path: str, *, hops: int = 0, within: str = "", is_rule: bool = False) -> None:
        """Add a file, and what it imports in up to `hops` steps without leaving `within`."""
        if self._room <= 0 or not os.path.isfile(path):
            return
        real = os.path.realpath(path)
        # A repository could link its CLAUDE.md to any of the user's files.
        is_foreign = not real.endswith(".md") and not _is_inside(real, os.path.dirname(path))
        if real in self.texts or (os.path.islink(path) and is_foreign) or self._excludes(path):
            return
        text = _read(real, MAX_BYTES)
        self._room -= len(text) + 1000  # This also bounds the number of files.
        if is_rule and "\npaths:" in _front_matter(text):  # It loads only with a matching file.
            return
        self.texts[real] = text = visible(text)
        for name in _imports(text) if hops and "@" in text else ():
            target = os.path.realpath(os.path.join(os.path.dirname(real), os.path.expanduser(name)))
            if os.path.splitext(target)[1].lower() in _TEXT_ENDINGS and _is_inside(target, within):
                self.add(target, hops=hops - 1, within=within)

    def add_rules(self, folder: str, within: str = "") -> None:
        for parent, _, names in os.walk(folder):
            for path in (os.path.join(parent, name) for name in sorted(names)):
                is_ours = not within or _is_inside(os.path.realpath(path), folder)
                if path.endswith(".md") and (is_ours or _is_inside(os.path.realpath(path), within)):
                    self.add(path, hops=_IMPORT_HOPS, within=within, is_rule=True)

    def _excludes(self, path: str) -> bool:
        if not self.excluded:
            return False
        from fnmatch import fnmatch

        return any(fnmatch(path, pattern.replace("**/", "*")) for pattern in self.excluded)


def _load_for_claude(files: _Files, place: Place, top: str) -> None:
    settings = _claude_settings(place)
    files.excluded = [str(each) for given in settings["claudeMdExcludes"] for each in _list(given)]
    for folder in (*_MANAGED, paths.claude()):
        files.add(f"{folder}/CLAUDE.md", hops=_IMPORT_HOPS)
    files.add_rules(paths.claude("rules"))
    # A worktree inside its repository has its own copy of the checked-in files.
    folders = [f for f in ancestors(place.folder) if _is_inside(f, top) or f != place.root]
    found = [f"{folder}/{name}" for folder in folders for name in _CLAUDE_NAMES]
    found = [path for path in found if os.path.isfile(path) and path != paths.claude("CLAUDE.md")]
    # Imports from outside the folder need an approval, which we cannot see.
    for path in found or [f"{folder}/{name}" for folder in folders for name in _FALLBACK_NAMES]:
        files.add(path, hops=_IMPORT_HOPS, within=place.folder)
    for folder in folders:
        files.add_rules(f"{folder}/.claude/rules", place.folder)
    is_off = os.environ.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "") not in ("", "0", "false")
    if not (is_off or False in settings["autoMemoryEnabled"] or settings["autoMemoryDirectory"]):
        index = paths.claude("projects", paths.claude_slug(place.root), "memory", "MEMORY.md")
        if os.path.isfile(index):
            lines = _read(index, _INDEX_BYTES).split("\n")[:_INDEX_LINES]
            files.texts[index] = visible("\n".join(lines))


def _claude_settings(place: Place) -> dict[str, list[object]]:
    """Return every value that the user's and the project's settings give to those that matter."""
    names = ("claudeMdExcludes", "autoMemoryEnabled", "autoMemoryDirectory")
    found: dict[str, list[object]] = {name: [] for name in names}
    own = (f"{place.folder}/.claude/settings{kind}.json" for kind in ("", ".local"))
    for path in filter(os.path.isfile, (paths.claude("settings.json"), *own)):
        text = _read(path, MAX_BYTES)
        for name in (name for name in names if name in text):
            import json

            try:
                found[name].append(json.loads(text)[name])
            except (ValueError, LookupError, TypeError, RecursionError):
                continue  # Claude Code ignores a broken file too.
    return found


def _imports(text: str) -> list[str]:
    lines = (line for line in prose(text) if "@" in line and not line.startswith(("    ", "\t")))
    spoken = " ".join(part for line in lines for part in line.split("`")[::2])
    words = (word.strip("*") for word in spoken.replace("\\ ", "\0").split())
    names = (word[1:].partition("#")[0].rstrip(".") for word in words if word.startswith("@"))
    return list(dict.fromkeys(name.replace("\0", " ") for name in names if name))


def _front_matter(text: str) -> str:
    return (
        text[: end + 4] if text.startswith("---\n") and (end := text.find("\n---", 3)) > 0 else ""
    )


def _read(path: str, limit: int) -> str:
    """Return the whole lines within a limit. Agents read every such file as UTF-8."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit)
    except OSError:
        return ""
    data = data if len(data) < limit else data.rpartition(b"\n")[0]
    text = data.decode("utf-8", "replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _is_inside(path: str, folder: str) -> bool:
    return not folder or f"{path}{os.sep}".startswith(folder.rstrip(os.sep) + os.sep)
