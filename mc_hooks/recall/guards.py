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
        self._is_spent = self._awaits_attempt = False

    def note(self, mark: str) -> None:
        if mark == EDITED:
            self._is_due, self._is_spent = True, False
        elif mark == CHECKED:
            self._is_due, self._was_due = not self.after, self._is_due
        elif mark == FAILED:
            self._is_due |= self._was_due
            self._is_spent &= self.command == END
        else:
            self._is_spent, self._awaits_attempt = mark != MET, mark == HELD

    def concerns(self, kind: str, text: str) -> bool:
        """Return whether a step can leave a mark. That does not depend on the state."""
        if kind == EDIT:
            is_named = not self._paths or self._paths & toolindex.keys_of_file(text)
            return bool(self.after and is_named)
        if kind == END:
            return self.command == END
        return self._is_checked_by(text) or (kind == RUN and bool(self._attempts(text)))

    def marks(self, kind: str, text: str) -> list[str]:
        """Return the marks that a step leaves, for `note`. A held step leaves only HELD."""
        if not self.concerns(kind, text):
            return []
        if kind == EDIT:
            return [EDITED] if self._is_spent or not self._is_due else []
        if kind == FAILURE:
            return [FAILED]
        attempts = [False] if kind == END else self._attempts(text)
        is_breach = self._is_due and not all(attempts)
        # Whatever the agent does in between, a turn that was held ends at the next attempt.
        if is_breach and not self._is_spent and not (kind == END and self._awaits_attempt):
            return [HELD]
        outcome = [AHEAD if is_breach else MET] if attempts and self._awaits_attempt else []
        return outcome + [CHECKED] * self._is_checked_by(text)

    def would_hold(self, line: str) -> bool:
        """Return whether it holds this line just after an edit."""
        self.note(EDITED)
        return self.marks(RUN, line) == [HELD]

    def demand(self) -> str:
        """What the agent is told beside the memory."""
        if self.after:
            return f"`{self.after}` has not passed since the last edit"
        return f"`{self.command}` needs `{self.unless}`" if self.unless else ""

    def _attempts(self, line: str) -> list[bool]:
        """For each command of the line that may be the guarded one, whether it meets the guard."""
        if self.command == END or not _may_name(self.command, line):
            return []
        found = (
            [
                self._is_met(command, chain[max(0, at - _CHAIN) : at])
                for chain in reading
                for at, command in enumerate(chain)
                if _has(self.command, command, range(len(command)))
            ]
            for reading in shell.readings(line)
        )
        return max(found, key=len)

    def _is_met(self, command: list[str], passed_before: list[list[str]]) -> bool:
        has_word = any(is_like(each, word) for each in self.unless.split() for word in command)
        return has_word or any(map(self._is_check, passed_before))

    def _is_checked_by(self, line: str) -> bool:
        before_documents = line.partition("<<")[0]
        is_named = bool(self.after) and _may_name(self.after, before_documents)
        return is_named and any(map(self._is_check, shell.commands(before_documents)))

    def _is_check(self, words: list[str]) -> bool:
        command = shell.without_prefixes(words)
        return bool(self.after) and _has(self.after, command, shell.starts(command))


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
    return bool(words) and all(word.lower().partition("*")[0] in line for word in words[:2])


def _has(pattern: str, command: list[str], starts: "range | list[int]") -> bool:
    """Whether the program is at one of the `starts`, with its words after it in any order."""
    program, *wanted = _words(pattern) or [""]
    at = next((at for at in starts if is_like(program, shell.program(command[at]))), None)
    return at is not None and all(
        any(is_like(each, word) for word in command[at + 1 :]) for each in wanted
    )
