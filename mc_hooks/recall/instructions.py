"""The instruction files that an agent loads, and whether they already say what a memory does.

Hooks import this. A file that may or may not be loaded is left out, because counting it would keep
memories from an agent that has not read them.

Only the same words in the same order count as saying it. Anything looser would take "use npm" for
"use pnpm", or "never squash" for "squash".
"""

import os
import re

from mc_hooks.base import paths
from mc_hooks.base.paths import text_of
from mc_hooks.base.project import Place, ancestors, up_to_repository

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
_CODEX_BYTES = 32 * 1024
_CODEX_NAMES = ("AGENTS.override.md", "AGENTS.md")
_COPILOT_NAMES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")

NEGATIONS = frozenset(
    """no not never don't dont don'ts donts doesn't mustn't shouldn't can't cannot avoid
    nicht nie niemals kein keine pas jamais nunca não не""".split()  # noqa: SIM905
)
_WARNINGS = NEGATIONS | frozenset(
    """bad wrong incorrect forbidden banned prohibited disallowed deprecated obsolete outdated old
    legacy previously formerly rejected mistakes pitfalls myths anti-pattern anti-patterns
    antipatterns verboten""".split()  # noqa: SIM905
)
_WARNING_SIGNS = ("❌", "🚫", "⛔", "不", "禁", "勿", "避")
_FILLERS = frozenset(("a", "an", "the", "always", "please", "we", "you", "important"))
_HERE = tuple(
    f" {at} this {it} " for at in ("in", "for") for it in ("project", "repo", "repository")
)
_DROPPED = frozenset(("never", *_FILLERS, *"".join(_HERE).split(), "do", "not"))
"""`sentences` may drop or rewrite these words, so a file can say the same without them."""


def load(place: Place, agent: str = CLAUDE_CODE) -> dict[str, str]:
    """Return the text of each file by its path. What the agent does not see is blank in it."""
    files = _Files()
    if agent in AGENTS:
        AGENTS[agent](files, place)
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

    def add(
        self,
        path: str,
        *,
        hops: int = 0,
        within: str = "",
        is_rule: bool = False,
        limit: int = MAX_BYTES,
    ) -> None:
        """Add a file, and what it imports in up to `hops` steps without leaving `within`."""
        if self._room <= 0 or not os.path.isfile(path):
            return
        real = os.path.realpath(path)
        # A repository could link its CLAUDE.md to any of the user's files.
        is_foreign = not real.endswith(".md") and not _is_inside(real, os.path.dirname(path))
        if real in self.texts or (os.path.islink(path) and is_foreign) or self._excludes(path):
            return
        text = text_of(real, min(limit, MAX_BYTES))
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


def _load_for_claude(files: _Files, place: Place) -> None:
    if _is_set("CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
        return
    settings = _claude_settings(place)
    lists = (given for given in settings["claudeMdExcludes"] if isinstance(given, list))
    files.excluded = [str(each) for given in lists for each in given]
    for folder in (*_MANAGED, paths.claude()):
        files.add(f"{folder}/CLAUDE.md", hops=_IMPORT_HOPS)
    files.add_rules(paths.claude("rules"))
    # A worktree inside its repository has its own copy of the checked-in files.
    top = place.checkout
    folders = [f for f in ancestors(place.folder) if _is_inside(f, top) or f != place.root]
    found = [os.path.normpath(f"{folder}/{name}") for folder in folders for name in _CLAUDE_NAMES]
    found = [path for path in found if os.path.isfile(path) and path != paths.claude("CLAUDE.md")]
    # Imports from outside the folder need an approval, which we cannot see.
    for path in found or [f"{folder}/{name}" for folder in folders for name in _FALLBACK_NAMES]:
        files.add(path, hops=_IMPORT_HOPS, within=place.folder)
    for folder in folders:
        files.add_rules(f"{folder}/.claude/rules", place.folder)
    is_off = _is_set("CLAUDE_CODE_DISABLE_AUTO_MEMORY")
    if not (is_off or False in settings["autoMemoryEnabled"] or settings["autoMemoryDirectory"]):
        index = paths.claude("projects", paths.claude_slug(place.root), "memory", "MEMORY.md")
        if os.path.isfile(index):
            lines = text_of(index, _INDEX_BYTES).split("\n")[:_INDEX_LINES]
            files.texts[index] = visible("\n".join(lines))


def _claude_settings(place: Place) -> dict[str, list[object]]:
    """Return every value that the user's and the project's settings give to those that matter."""
    names = ("claudeMdExcludes", "autoMemoryEnabled", "autoMemoryDirectory")
    found: dict[str, list[object]] = {name: [] for name in names}
    own = (f"{place.folder}/.claude/settings{kind}.json" for kind in ("", ".local"))
    for path in (paths.claude("settings.json"), *own):
        text = text_of(path, MAX_BYTES)
        for name in (name for name in names if name in text):
            import json

            try:
                found[name].append(json.loads(text)[name])
            except (ValueError, LookupError, TypeError, RecursionError):
                continue  # Claude Code ignores a broken file too.
    return found


def _load_for_codex(files: _Files, place: Place) -> None:
    """The project's files share one allowance of bytes, from the top folder down."""
    files.add(_first_in(paths.codex(), _CODEX_NAMES))
    folders = up_to_repository(place.folder)[::-1]
    room, fallbacks = _codex_settings(place, folders)
    for folder in folders:
        if room > 0 and (path := _first_in(folder, (*_CODEX_NAMES, *fallbacks))):
            files.add(path, limit=room)
            room -= os.path.getsize(path)


def _codex_settings(place: Place, folders: list[str]) -> tuple[int, list[str]]:
    """Return the allowance, and the other names that a file may have."""
    own = (f"{folder}/.codex/config.toml" for folder in folders)
    layers = (paths.codex("config.toml"), "/etc/codex/config.toml", *own)
    texts = [text_of(path, MAX_BYTES) for path in layers]
    if not any(word in text for text in texts for word in ("project_", "untrusted")):
        return _CODEX_BYTES, []
    import tomllib

    try:
        user, *others = map(tomllib.loads, texts)
        trust = (user.get("projects", {}).get(f, {}) for f in (*folders, place.root))
        if any(each.get("trust_level") == "untrusted" for each in trust):
            return 0, []
        if user.get("project_root_markers", [".git"]) != [".git"]:  # It may start in any folder.
            return 0, []
        # We cannot see which of the other layers apply, so they can only lower it.
        room = int(user.get("project_doc_max_bytes", _CODEX_BYTES))
        limits = (int(each.get("project_doc_max_bytes", room)) for each in others)
        return min(room, *limits), list(map(str, user.get("project_doc_fallback_filenames", ())))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return 0, []


def _load_for_gemini(files: _Files, place: Place) -> None:
    """It runs no hook in a folder that it does not trust, so trust needs no check."""
    settings = paths.gemini("settings.json"), f"{place.folder}/.gemini/settings.json"
    stops_early = any("memoryBoundaryMarkers" in text_of(path, MAX_BYTES) for path in settings)
    own = [place.folder] if stops_early else up_to_repository(place.folder)
    for folder in (paths.gemini(), *own):
        files.add(f"{folder}/GEMINI.md")


def _load_for_opencode(files: _Files, place: Place) -> None:
    own = [] if _is_set("OPENCODE_DISABLE_PROJECT_CONFIG") else up_to_repository(place.folder)
    for folder in (paths.opencode(), *own):
        files.add(f"{folder}/AGENTS.md")


def _load_for_copilot(files: _Files, place: Place) -> None:
    files.add(paths.copilot("copilot-instructions.md"))
    for name in _COPILOT_NAMES:
        files.add(f"{place.checkout}/{name}")


AGENTS = {
    CLAUDE_CODE: _load_for_claude,
    "codex": _load_for_codex,
    "copilot": _load_for_copilot,
    "gemini": _load_for_gemini,
    "opencode": _load_for_opencode,
}


def _first_in(folder: str, names: tuple[str, ...]) -> str:
    return next(filter(os.path.isfile, (f"{folder}/{name}" for name in names)), "")


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")


def _imports(text: str) -> list[str]:
    lines = (line for line in prose(text) if "@" in line and not line.startswith(("    ", "\t")))
    spoken = " ".join(part for line in lines for part in line.split("`")[::2])
    words = (word.strip("*") for word in spoken.replace("\\ ", "\0").split())
    names = (word[1:].partition("#")[0].rstrip(".") for word in words if word.startswith("@"))
    return list(dict.fromkeys(name.replace("\0", " ") for name in names if name))


def _front_matter(text: str) -> str:
    end = text.find("\n---", 3) if text.startswith("---\n") else -1
    return text[: end + 4] if end > 0 else ""


def _is_inside(path: str, folder: str) -> bool:
    return not folder or f"{path}{os.sep}".startswith(folder.rstrip(os.sep) + os.sep)


class Line:
    """A paragraph or a list item. `warning` is a heading such as "Never do this:" above it."""

    def __init__(self, path: str, number: int, text: str, warning: str) -> None:
        self.path = path
        self.number = number
        self.text = text
        self.warning = warning

    @property
    def meaning(self) -> str:
        return f"{self.warning} {self.text}".strip()


class Instructions:
    """The texts of some instruction files, by their paths."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts
        self._plain = _plain("\n".join(texts.values()))
        self._lines: list[Line] | None = None

    def lines(self) -> list[Line]:
        if self._lines is None:
            self._lines = [line for item in self._texts.items() for line in _lines(*item)]
        return self._lines

    def say(self, content: str) -> bool:
        """Return whether each sentence of a memory is a sentence of these files."""
        words = [w for w in _plain(content).split() if w.isalnum() and w not in _DROPPED]
        if not all(word in self._plain for word in words):  # Most end here, with nothing parsed.
            return False
        wanted = sentences(content)
        return bool(wanted) and (self._has(" ".join(wanted)) or all(map(self._has, wanted)))

    def _has(self, sentence: str) -> bool:
        words = (word for word in sentence.split() if word.isalnum() and word != "never")
        word = max(words, key=len, default="")
        lines = (line for line in self.lines() if word in _plain(line.text))
        return any(sentence in _statements(line) for line in lines)


def sentences(text: str) -> list[str]:
    """Return each sentence without its markup, its capitals and the words that add nothing."""
    found, words = [], []
    for word in (*_plain(text).split(), "."):
        words.append(word.lstrip('*_"(“').rstrip('*_")”.,:;!。'))
        if word.rstrip('*_")”').endswith((".", "!", "。")) and word not in ("e.g.", "i.e."):
            sentence = f" {' '.join(filter(None, words))} "
            for phrase in _HERE:
                sentence = sentence.replace(phrase, " ")
            # "Not always" is not "not".
            fillers = _FILLERS if NEGATIONS.isdisjoint(words) else _FILLERS - {"always"}
            sentence = " ".join(each for each in sentence.split() if each not in fillers)
            sentence = f" {sentence}".replace(" don't ", " never ").replace(" do not ", " never ")
            found.append(sentence.strip())
            words = []
    return list(filter(None, found))


def _plain(text: str) -> str:
    return text.lower().replace("`", "").replace("\\", "").replace("’", "'").replace("&lt;", "<")


def _statements(line: Line) -> list[str]:
    """Return a line's sentences, except those that a heading or a neighbour may negate."""
    if line.warning or not (said := sentences(line.text)):
        return []
    return [" ".join(said), *(filter(_warns, said) if any(map(_warns, said)) else said)]


def _lines(path: str, text: str) -> list[Line]:
    found: list[Line] = []
    above: dict[int, str] = {}  # What introduces the lines below it, by its depth.
    goes_on = False
    for number, raw in enumerate(prose(text), 1):
        line = " ".join(raw.split())
        marker, _, rest = line.partition(" ")
        is_item = marker in ("-", "*", "+") or (marker[:-1].isdigit() and marker[-1] in ".)")
        is_heading = line.startswith("#") and not marker.strip("#")
        if not line.strip("-=*_ "):
            goes_on = False
            continue
        if goes_on and not (is_item or is_heading) and _continues(found[-1].text, line):
            found[-1].text += f" {line}"
            above[max(above)] = found[-1].text if _introduces_warnings(found[-1].text) else ""
            continue
        # Headings come first, then paragraphs, then list items by their indent.
        depth = len(marker) if is_heading else 8 + len(raw) - len(raw.lstrip()) if is_item else 7
        said = rest if is_item or is_heading else line
        keeps = depth + (depth == 7 and above.get(7, "").rstrip("*_").endswith(":"))
        above = {at: each for at, each in above.items() if at < keeps}
        if not is_heading:
            found.append(Line(path, number, said, " ".join(filter(None, above.values()))[:200]))
        above[depth] = above.get(depth) or (said if _introduces_warnings(said) else "")
        goes_on = not is_heading
    return found


def _continues(before: str, line: str) -> bool:
    return len(before) < 2000 and (not line[0].isupper() or before.endswith(","))


def _introduces_warnings(text: str) -> bool:
    return not text.endswith(".") and _warns(text)


def _warns(text: str) -> bool:
    words = (word.strip('*_"(),.:;!') for word in _plain(text).split())
    return not _WARNINGS.isdisjoint(words) or any(sign in text for sign in _WARNING_SIGNS)
