"""Moving a memory into an instruction file. Nothing else in mc-hooks writes to those files."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory
from mc_hooks.features.review import questions
from mc_hooks.memory import corrections
from mc_hooks.recall import instructions, scope
from mc_hooks.recall.instructions import Instructions
from mc_hooks.store import projects
from mc_hooks.store.db import Store

_HEADING = "# Notes"


@dataclass
class Promotion:
    """What would be added to the end of a file, so that it can be shown first."""

    memory: Memory
    path: Path
    before: str
    addition: str
    """It is empty if the file says it already."""

    @property
    def diff(self) -> str:
        old, new = self.before.splitlines(), (self.before + self.addition).splitlines()
        name = os.path.realpath(self.path)
        return "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))

    def write(self) -> None:
        """Appending in place leaves every other byte, the links, owner and permissions alone."""
        if _read(self.path) != self.before:
            raise Problem(f"{self.path} has changed meanwhile. Run `mc-hooks promote` again.")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(self.addition.encode())


def plan(db: Store, id_: str, place: Place, to: Path | None = None) -> Promotion:
    memory = corrections.living(db, id_)
    if memory.status != "current":
        raise Problem(f"{memory.id} is {memory.status}, so it is no instruction")
    items = questions.items(db, scope.view(db), place, among=[memory])
    if doubts := [item for item in items if not item.standing]:
        raise Problem(
            f"{memory.id} needs review ({doubts[0].kind}: {doubts[0].reason}). "
            "Decide on it with `mc-hooks review` first."
        )
    if memory.renamed:
        raise Problem(f"{memory.id} is out of date ({memory.renamed}). Edit it first.")
    path = to.expanduser().absolute() if to else _usual_file(db, memory, place)
    real = path.resolve()
    if real.is_relative_to(Path(paths.claude("projects")).resolve()):
        raise Problem(f"{path} belongs to Claude Code's auto memory. Name another file with --to.")
    if real.suffix != ".md" and path.is_symlink():
        raise Problem(f"{path} is a link to {real}, which is no Markdown file")
    before = _read(path)
    return Promotion(memory, path, before, _addition(path, before, memory.content))


def files_saying(place: Place, content: str) -> list[str]:
    """Return the instruction files here that state this, which a correction does not reach."""
    loaded = instructions.load(place).items()
    return [path for path, text in loaded if Instructions({path: text}).say(content)]


def _usual_file(db: Store, memory: Memory, place: Place) -> Path:
    if not memory.project_id:
        return Path(paths.claude("CLAUDE.md"))
    is_here = projects.find(db, place) == memory.project_id
    if not (home := place if is_here else scope.home_of(db, memory.project_id)):
        raise Problem(f"the project of {memory.id} is not on this machine. Name a file with --to.")
    # A new CLAUDE.md would keep Claude Code from loading an AGENTS.md that stands alone.
    names = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
    files = [Path(home.checkout, name) for name in names]
    return next(filter(os.path.lexists, files), files[0])


def _addition(path: Path, before: str, content: str) -> str:
    text = re.sub(r"\r\n?", "\n", before.removeprefix("\ufeff"))
    newline = found[0] if (found := re.search(r"\r\n?|\n", before)) else "\n"

    def is_said(after: str) -> bool:
        return Instructions({"": instructions.visible(after)}).say(printable)

    printable = " ".join("".join(c if c.isprintable() else " " for c in content).split())
    if is_said(text):
        return ""
    ending = "\n" if text and not text.endswith("\n") else ""
    follows_list = text.rstrip("\n").rpartition("\n")[2].startswith("- ")
    gap = "\n" if text.strip() and not (follows_list or text.endswith("\n\n")) else ""
    item = f"- {_inert(printable)}\n"
    # Under a heading such as "Never do this", the memory would say its opposite.
    for addition in (f"{ending}{gap}{item}", f"{ending}\n{_HEADING}\n\n{item}"):
        if is_said(text + addition):
            return addition.replace("\n", newline)
    raise Problem(f"the memory would not be read at the end of {path}. Is a code block left open?")


def _inert(line: str) -> str:
    """Escape what would import a file, open a comment or a block, or close the agent's own tags."""
    line = re.sub(r"((?<!\S)[A-Za-z0-9]+@)|\\*@", lambda found: found[1] or r"\@", line)
    line = re.sub(r"(?i)<(?= ?[/!?]| ?system| ?mc-hooks)", "&lt;", line)
    return re.sub(r"^(?=```|~~~|[#<>])", r"\\", line)


def _read(path: Path) -> str:
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size >= instructions.MAX_BYTES:
        raise Problem(f"{path} is not a file of under {instructions.MAX_BYTES // 1024} KB")
    try:
        return path.read_bytes().decode()
    except UnicodeError:
        raise Problem(f"{path} is not UTF-8 text, which agents expect. Save it as UTF-8.") from None
