"""Reading a shell command line. The tool hook uses it, so it cannot import `re` or `shlex`."""

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_CHARS = 200_000
NAME_WORDS = 3
"""A command is known by this many of its first words, as in `npm run build`."""

_PREFIXES = (
    "sudo",
    "env",
    "time",
    "timeout",
    "nohup",
    "nice",
    "exec",
    "command",
    "if",
    "then",
    "else",
    "do",
    "while",
    "!",
    "{",
)
_RUNNERS = ("run", "exec", "npx", "uvx", "bunx", "python", "python3")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "-R", "--repo", "--prefix", "--filter", "--git-dir")


def commands(line: str) -> list[list[str]]:
    """The words of each simple command in a line, from the program's name on."""
    found = []
    for words in _split(line[:MAX_CHARS]):
        start = 0
        while start < len(words) and _is_prefix(words, start):
            start += 1
        if start < len(words):
            found.append([words[start].rpartition("/")[2], *words[start + 1 :]])
    return found


def _is_prefix(words: list[str], at: int) -> bool:
    is_its_argument = at > 0 and (words[at][:1].isdigit() or words[at].startswith("-"))
    return words[at] in _PREFIXES or "=" in words[at] or is_its_argument


def name(command: list[str]) -> list[str]:
    """The first words that are not options: `git -C app push -f` is `git push`."""
    kept = [
        word
        for before, word in zip(["", *command], command, strict=False)
        if word[:1].isalpha() and before not in _OPTIONS_WITH_A_VALUE
    ]
    return kept[:NAME_WORDS]


def names(line: str) -> set[str]:
    """Return every name of a line: `uv run pytest` is also `uv`, `uv run` and `pytest`."""
    found = set()
    for command in commands(line):
        inner = [command[at + 1 :] for at, word in enumerate(command[:2]) if word in _RUNNERS]
        for words in map(name, (command, *inner)):
            found |= {" ".join(words[: count + 1]) for count in range(len(words))}
    return found


def matches(pattern: str, line: str) -> bool:
    """Whether one command of the line runs the pattern's program, with all of its other words.

    They may come in any order. In a word, `*` stands for any text.
    """
    program, *wanted = next(iter(commands(pattern)), [""])
    return any(
        _is_like(program, command[start])
        and all(any(_is_like(each, word) for word in command[start + 1 :]) for each in wanted)
        for command in commands(line)
        for start in range(min(len(command), NAME_WORDS))
        if start == 0 or command[start - 1] in (*_RUNNERS, "-m")
    )


def _is_like(pattern: str, word: str) -> bool:
    first, *parts = pattern.split("*")
    if not parts or not word.startswith(first):
        return pattern == word
    at = len(first)
    for part in parts[:-1]:
        if (at := word.find(part, at)) < 0:
            return False
        at += len(part)
    return word[at:].endswith(parts[-1])


def _split(line: str) -> list[list[str]]:
    """Split a line into commands and words as a shell would. Here-documents are left out."""
    found: list[list[str]] = [[]]
    word: list[str] = []
    quote, last_line = "", ""
    characters = iter(line.replace("\\\n", " ") + "\n")
    for c in characters:
        if c == "\\" and quote != "'":
            word.append(next(characters, ""))
        elif c == quote or (not quote and c in "'\""):
            quote = "" if quote else c
        elif quote or c not in " \t\r\n;&|()`":
            word.append(c)
        else:
            text, word = "".join(word), []
            if text.startswith("#"):
                c = c if c == "\n" else _rest_of_line(characters)[-1:]
            elif text.startswith("<<") and text[2:3] != "<":
                last_line = text.lstrip("<-") or "<<"
            elif text and last_line == "<<":
                last_line = text
            elif text:
                found[-1].append(text)
            while c == "\n" and last_line and (skipped := _rest_of_line(characters)):
                last_line = "" if skipped.strip() == last_line else last_line
            if c not in " \t\r":
                found.append([])
    return found


def _rest_of_line(characters: "Iterator[str]") -> str:
    rest = []
    for c in characters:
        rest.append(c)
        if c == "\n":
            break
    return "".join(rest)
