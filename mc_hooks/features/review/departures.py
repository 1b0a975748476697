"""Which files, scripts and symbols a memory names, and which of them have left a branch.

A name is its kind and its text, as in `file src/app.py`, `script npm build` or `symbol parse_row`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from mc_hooks.base import git
from mc_hooks.base.git import GitFailed
from mc_hooks.base.project import Place

DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc")
"""A symbol that only these still mention is gone from the code."""

_PATH = re.compile(
    r"(?<![\w:/.@~*-])(?:(?:[\w.@-]+/)+[\w.-]*|[\w.-]+\.[A-Za-z]\w{0,7}\b|[A-Z]\w+file\b)"
)
_RUNNERS = {"npm": "npm", "pnpm": "npm", "yarn": "npm", "bun": "npm"}
_RUN = re.compile(
    r"(?:\b(npm|pnpm|yarn|bun|mise) (?:run )?|(?:`|\b[Rr]un )(make|just) )([\w:-]*\w)"
)
_TASK = r"^@?([\w:-]*\w)(?: [^:=]*)?:(?!=)"
_SCRIPT_IN = {
    "package.json": ("npm", r'"([\w:-]+)"\s*:\s*"(?![\^~]?\d)'),
    "makefile": ("make", _TASK),
    "gnumakefile": ("make", _TASK),
    "justfile": ("just", _TASK),
    "mise.toml": ("mise", r'^\[tasks\."?([\w:-]+)'),
}
_SYMBOL = re.compile(r"`(\w{4,})`|\b(\w{4,})\(|\b(?=\w*(?:[a-z][A-Z]|[^\W_]_[^\W_]))(\w{4,})")
_DEFINITION = re.compile(
    r"\b(?:def|func|function|fun|fn|class|type|struct|interface|enum|trait|module)"
    r"\s+(?:\([^()]*\)\s*)?(\w+)"
    r"|^(?:(?:export|pub|const|let|var|static) )*(\w+)(?:: [^=]+)? ?=[^=]"
    r"|^\s*(?:[\w<>\[\]*]+ ){0,5}\*?(\w+)\([^()]*\)[^;=()]*\{\s*$"
)
_REMOVAL = r"(?:removed|deleted|dropped|renamed|moved|replaced|retired|gone|no longer|former|old)"
_LONGEST_LINE = 500

MAX_COMMITS = 1000
"""One look goes no further back, so that a first look at a long history ends."""


def in_text(text: str) -> dict[str, str]:
    """Return each name and how the text spells it, but for those that it says are gone."""
    found = {file(path): path.rstrip(".") for path in _PATH.findall(text)}
    for run in _RUN.finditer(text):
        runner = run[1] or run[2]
        found[f"script {_RUNNERS.get(runner, runner)} {run[3]}"] = f"the {runner} script {run[3]}"
    for symbol in map("".join, _SYMBOL.findall(re.sub(r"\S*/\S*", " ", text))):
        found[f"symbol {symbol}"] = symbol
    if re.search(_REMOVAL, text, re.IGNORECASE):
        return {name: spelt for name, spelt in found.items() if not _is_said_to_be_gone(name, text)}
    return found


def file(path: str) -> str:
    return f"file {path.removeprefix('./').rstrip('/.')}"


def word_of(name: str) -> str:
    """Return the text to look for."""
    return name.split(" ", 2 if name.startswith("script") else 1)[-1]


def defined_in(path: str, line: str) -> set[str]:
    if script := _SCRIPT_IN.get(os.path.basename(path).lower().lstrip(".")):
        runner, pattern = script
        return {f"script {runner} {name}" for name in re.findall(pattern, line[:5000])}
    if path.endswith(DOCUMENTS) or len(line) > _LONGEST_LINE:
        return set()
    return {f"symbol {''.join(groups)}" for groups in _DEFINITION.findall(line)}


def _is_said_to_be_gone(name: str, text: str) -> bool:
    """A memory such as "old.sh was removed" is written before the commit that removes it."""
    word, few_words = re.escape(word_of(name)), r"(?:\S*[^\s.;] ){0,3}"
    pattern = rf"\b{_REMOVAL} {few_words}\S*{word}|{word}(?:\S*[^\s.;])? {few_words}{_REMOVAL}\b"
    return bool(re.search(pattern, text, re.IGNORECASE))


@dataclass(slots=True)
class Departure:
    ts: int
    name: str
    became: str | None = None
    """The new name of a file or folder that was renamed."""


def last_moves(place: Place) -> list[int]:
    """Return file times that change with any commit, pull or switch of branch. No git is run."""
    watched = ["HEAD", "packed-refs", "reftable", "refs/remotes/origin"]
    watched += [folder for folder, *_ in os.walk(os.path.join(place.git, "refs", "heads"))]
    times = []
    for name in watched:
        with suppress(OSError):
            times.append(os.stat(os.path.join(place.git, name)).st_mtime_ns)
    return times


class History:
    """A repository, by a checkout's top folder. It raises GitFailed where git cannot tell."""

    def __init__(self, place: Place) -> None:
        self._place = place

    def tip(self, branch: str) -> str:
        """Return a branch's last commit, or else the trunk's: here or as fetched, the later."""
        trunks = self._place.trunk_refs()
        for refs in ([f"refs/heads/{branch}"] if branch else [], trunks, ["HEAD"]):
            options = ("--ignore-missing", "--date-order", "--max-count=1")
            if refs and (found := list(self._git("rev-list", *options, *refs, "--"))):
                return found[0]
        raise GitFailed(f"{self._place.folder} has no commits")

    def departures(self, tip: str, *, after: str = "", since: int = 0) -> list[Departure]:
        """Return what left after a commit or since a time, oldest first. It may have come back."""
        start = f"^{after}" if after else f"--max-age={since // 1000}"
        commits = ("--first-parent", "-m", f"--max-count={MAX_COMMITS}", "--reverse", tip, start)
        shown = ("--format=%x01%ct", "--raw", "--unified=0", "--no-prefix", "--diff-filter=DMR")
        found: list[Departure] = []
        ts, path, is_header = 0, "", False
        for line in self._git("log", "-M", *shown, *commits, "--"):
            if line.startswith("\x01"):
                ts = int(line[1:]) * 1000 + 999  # Git counts in whole seconds.
            elif line.startswith(":") and line.split("\t")[0].split()[-1][0] in "DR":
                found += _with_folders(ts, *line.split("\t")[1:])
            elif line.startswith(("diff ", "@@")):
                is_header = line.startswith("diff ")
            elif line.startswith("-") and is_header:
                path = line[4:].rstrip("\t")
            elif line.startswith("-"):
                found += [Departure(ts, name) for name in defined_in(path, line[1:])]
        return found

    def paths(self, tip: str) -> set[str]:
        """Return a commit's files and folders."""
        return set(self._git("ls-tree", "-r", "-t", "--name-only", "--full-tree", tip))

    def mentioned(self, wanted: set[str], commit: str) -> set[str]:
        """Return the scripts and symbols among these that a commit has."""
        found: set[str] = set()
        words = "\n".join(map(word_of, wanted))
        search = ("grep", "-IFwz", "--no-color", "--no-line-number", "--no-column", "-f", "-")
        for line in self._git(*search, commit, "--", given=words) if wanted else ():
            where, _, text = line.partition("\0")
            if not (path := where.partition(":")[2]).endswith(DOCUMENTS):
                found |= defined_in(path, text) | {f"symbol {w}" for w in re.findall(r"\w+", text)}
        return found & wanted

    def are_local(self, paths: set[str]) -> set[str]:
        """Return the paths that are in the working tree, or that git is told to ignore."""
        found = {path for path in paths if os.path.lexists(f"{self._place.folder}/{path}")}
        asked = "\n".join(path + ending for path in paths - found for ending in ("", "/"))
        with suppress(GitFailed):  # A bare repository ignores nothing.
            ask = ("check-ignore", "--no-index", "--stdin")
            found |= {path.rstrip("/") for path in self._git(*ask, given=asked)} if asked else set()
        return found

    def _git(self, *arguments: str, given: str = "") -> Iterator[str]:
        return git.lines(self._place.folder, *arguments, given=given)


def _with_folders(ts: int, old: str, new: str = "") -> Iterator[Departure]:
    """Yield a file, and each folder around it, which moved if the rest of the path is the same."""
    folder = old
    while folder:
        rest = old[len(folder) :]
        became = new.removesuffix(rest) if new.endswith(rest) else ""
        yield Departure(ts, file(folder), file(became) if became else None)
        folder = folder.rpartition("/")[0]
