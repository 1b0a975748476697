"""Whether a guard holds, given the steps of a session. The hooks and the trial both ask here.

What holds a command is read generously, and what lets it through is read strictly. The tool hook
loads this file, so it imports nothing heavy.
"""

from mc_hooks.base.paths import below, is_like
from mc_hooks.recall import shell, toolindex

END = "end of turn"
"""It stands in place of a command."""
RUN, FAILURE, EDIT = "run", "failure", "edit"
"""With END, the kinds of step. A run is about to start, and has passed unless a failure follows."""
EDITED, CHECKED, FAILED, HELD, MET, AHEAD = "edited", "checked", "failed", "held", "met", "ahead"
"""The marks that steps leave. After a hold, the next attempt has met the guard or gone ahead."""
DOUBTED = "doubted"
HOLDS = (HELD, DOUBTED)
"""A hold on a line that may only mention the command leaves the guard set for one that runs it."""
_DRY_RUNS = ("-n", "--dry-run", "--just-print", "--help", "--version")
_CHAIN = 20
"""A check is looked for among this many commands before, so that a long line takes linear time."""
_patterns: dict[str, list[str]] = {}


class Guard:
    """`COMMAND`, `COMMAND; unless WORD` or `COMMAND; after OTHER`, and its state in one session.

    A tab may follow, and the tool index's keys of the files whose edits alone count.
    """

    def __init__(self, line: str) -> None:
        self.key = f"{toolindex.hashed(line):x}"
        text, _, paths = line.partition("\t")
        command, _, self.unless = text.partition("; unless ")
        self.command, _, self.after = command.partition("; after ")
        self._paths = set(map(int, paths.split()))
        self._is_due = self._was_due = not self.after
        self._spent: tuple[str, ...] = ()
        self._awaits_attempt = False

    def note(self, mark: str) -> None:
        if mark == EDITED:
            self._is_due, self._spent = True, ()
        elif mark == CHECKED:
            self._is_due, self._was_due = not self.after, self._is_due
        elif mark == FAILED:
            self._is_due |= self._was_due
            self._spent = self._spent if self.command == END else ()
        else:
            self._spent = {MET: (), DOUBTED: (DOUBTED,)}.get(mark, HOLDS)
            self._awaits_attempt = mark in HOLDS

    def concerns(self, kind: str, text: str) -> bool:
        """Return whether a step can leave a mark. That does not depend on the state."""
        if kind == EDIT:
            is_named = not self._paths or self._paths & toolindex.keys_of_file(text)
            return bool(self.after and is_named)
        if kind == END:
            return self.command == END
        return self._is_checked_by(text) or (kind == RUN and bool(self._attempts(text)))

    def marks(self, kind: str, text: str) -> list[str]:
        """Return the marks that a step leaves, for `note`. A held step leaves one of HOLDS."""
        if not self.concerns(kind, text):
            return []
        if kind == EDIT:
            return [EDITED] if self._spent or not self._is_due else []
        if kind == FAILURE:
            return [FAILED]
        attempts = [False] if kind == END else self._attempts(text)
        is_breach = self._is_due and not all(attempts)
        hold = HELD if kind == END or (is_breach and self._is_sure_breach(text)) else DOUBTED
        # Whatever the agent does in between, a turn that was held ends at the next attempt.
        if is_breach and hold not in self._spent and not (kind == END and self._awaits_attempt):
            return [hold]
        is_outcome = attempts and self._awaits_attempt and not (is_breach and hold == DOUBTED)
        outcome = [AHEAD if is_breach else MET] if is_outcome else []
        return outcome + [CHECKED] * self._is_checked_by(text)

    def would_hold(self, line: str) -> bool:
        """Return whether it holds this line just after an edit."""
        self.note(EDITED)
        return is_hold(self.marks(RUN, line))

    def demand(self) -> str:
        """What the agent is told beside the memory."""
        if self.after:
            return f"`{self.after}` has not passed since the last edit"
        return f"`{self.command}` needs `{self.unless}`" if self.unless else ""

    def _attempts(self, line: str) -> list[bool]:
        """For each command of the line that may be the guarded one, whether it meets the guard."""
        if self.command == END or not _may_name(self.command, line):
            return []
        return max((self._attempts_in(each) for each in shell.readings(line)), key=len)

    def _is_sure_breach(self, line: str) -> bool:
        return not all(self._attempts_in(shell.split(shell.without_documents(line)), sure=True))

    def _attempts_in(self, reading: list[shell.Chain], sure: bool = False) -> list[bool]:
        return [
            self._is_met(words, chain[max(0, at - _CHAIN) : at])
            for chain in reading
            for at, words in enumerate(chain)
            if _has(self.command, words, range(len(words))) and (not sure or self._is_sure(words))
        ]

    def _is_sure(self, words: list[str]) -> bool:
        """Its first word must fit too: `git stash push` is not `git push`."""
        command, name = shell.without_prefixes(words), shell.name(_words(self.command))[:2]
        names = (shell.name(command[at:]) for at in shell.starts(command))
        return _runs(self.command, words) and any(all(map(is_like, name, each)) for each in names)

    def _is_met(self, command: list[str], passed_before: list[list[str]]) -> bool:
        has_word = any(is_like(each, word) for each in self.unless.split() for word in command)
        return has_word or any(_runs(self.after, words) for words in passed_before)

    def _is_checked_by(self, line: str) -> bool:
        if not (self.after and _may_name(self.after, line)) or shell.may_detach(line):
            return False
        commands = shell.commands(shell.without_documents(line))
        return any(_runs(self.after, words) for words in commands)


def is_hold(marks: list[str]) -> bool:
    return any(mark in HOLDS for mark in marks)


def spelt(command: str | None, unless: str | None, after: str | None, at_end: bool) -> str | None:
    """Return the text of a guard that is given in parts."""
    from mc_hooks.base.errors import Problem

    if at_end and command is not None:
        raise Problem("a guard is on a command or on the end of a turn, not both")
    command = END if at_end else command
    parts = {name: x for name, x in (("unless", unless), ("after", after)) if x is not None}
    if parts and not (command and all(map(str.strip, parts.values()))):
        raise Problem("--unless and --after need a value, and go with --guard or --guard-end")
    return command and command + "".join(f"; {name} {value}" for name, value in parts.items())


def checked(text: str) -> str:
    """Return a guard as it is stored, or say why it would not work."""
    import re

    from mc_hooks.base.errors import Problem

    guard = Guard(text := " ".join(text.strip().replace("\n", " ; ").split()))
    if guard.unless and (guard.after or ";" in guard.unless):
        raise Problem("a guard takes `unless` or `after`, not both")
    if guard.command == END and not guard.after:
        raise Problem("a guard on the end of a turn needs `after`, with the command that must pass")
    for part in filter(None, (guard.command, guard.unless, guard.after)):
        if (plain := re.sub(r"(?<=\w)[.:]\*", "* ", part)) != part:
            raise Problem(
                f"{part!r} looks like a permission rule or a regular expression. Give plain words, "
                f"with * for any text in a word, as in {' '.join(plain.split())!r}."
            )
        if re.search(r"^\^|\$$|\.\*-|\\[sSwd][+*]|[()`<>]", part) or len(shell.readings(part)) > 2:
            raise Problem(
                f"{part!r} would never match. Give a program and some of its words, with * for "
                "any text in a word, as in 'git push --force*'."
            )
        if len(several := shell.split(part)) > 1 or re.search(r"&&|[;&|]$", part):
            last = " ".join(several[-1][-1]) if several else "git push"
            raise Problem(f"{part!r} is not one command. Name just one, such as {last!r}.")
    if text and not (_words(guard.command) and (shell.commands(guard.after) or not guard.after)):
        raise Problem(f"{text!r} names no program. Give one, as in 'git push --force*'.")
    return text


def is_inside(path: str, folders: list[str]) -> bool:
    """Return whether an edit may be the project's. A plan or a scratch file elsewhere is not."""
    is_known = (path.startswith(("/", "\\")) or path[1:2] == ":") and folders
    return not is_known or any(below(folder, path) for folder in folders)


def _words(pattern: str) -> list[str]:
    """The program and the other words of a pattern's first command. It may be just `sudo`."""
    if pattern not in _patterns:
        words = next((chain[0] for chain in shell.split(pattern)), [])
        _patterns[pattern] = shell.without_prefixes(words) or [*map(shell.program, words)]
    return _patterns[pattern]


def _may_name(pattern: str, line: str) -> bool:
    """A quick look, which spares most lines the reading."""
    words, line = _words(pattern), line.lower()
    signs = ("-" if shell.is_bundle(word) else word.lower().partition("*")[0] for word in words[:2])
    return bool(words) and all(sign in line for sign in signs)


def _runs(pattern: str, words: list[str]) -> bool:
    """Whether these words start the pattern's program, and not for a dry run."""
    command = shell.without_prefixes(words)
    added = {*shell.unbundled(command)} - {*shell.unbundled(_words(pattern))}
    is_real = bool(pattern) and added.isdisjoint(_DRY_RUNS)
    return is_real and _has(pattern, command, shell.starts(command))


def _has(pattern: str, command: list[str], starts: "range | list[int]") -> bool:
    """Whether the program is at one of the `starts`, with its words after it in any order."""
    program, *wanted = _words(pattern) or [""]
    at = next((at for at in starts if is_like(program, shell.program(command[at]))), None)
    if at is None:
        return False
    given = command[at + 1 :] + shell.unbundled(command[at + 1 :])
    return all(any(is_like(each, word) for word in given) for each in shell.unbundled(wanted))
