"""Reading a shell command line. The tool hook uses it, so it cannot import `re` or `shlex`."""

Chain = list[list[str]]
"""The words of commands that are joined by `&&`, so that each runs only if the last passed."""

MAX_CHARS = 200_000
NAME_WORDS = 3
"""A command is known by this many of its first words, as in `npm run build`."""

_WRAPPERS = ("sudo", "env", "time", "timeout", "nohup", "nice", "exec", "command")
_KEYWORDS = ("if", "then", "else", "do", "while", "!", "{")
_RUNNERS = ("run", "exec", "npx", "uvx", "bunx", "python", "python3")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "-R", "--repo", "--prefix", "--filter", "--git-dir")
_SIMPLER = (
    *(("\r", ""), ("\\\n", " "), ("`\n", " "), ('\\"', "")),
    *(("&&", "\0"), (">&", ">"), ("&>", ">")),
)


def commands(line: str) -> list[list[str]]:
    """The words of each simple command in a line, from the program's name on."""
    found = (without_prefixes(words) for chain in split(line) for words in chain)
    return list(filter(None, found))


def without_prefixes(words: list[str]) -> list[str]:
    start = next((at for at in range(len(words)) if not _is_prefix(words, at)), None)
    return [] if start is None else [program(words[start]), *words[start + 1 :]]


def program(word: str) -> str:
    """A program's name without its folder, letter case or `.exe`."""
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def starts(command: list[str]) -> list[int]:
    """Where a program surely stands: first, or after a runner such as `uv run`."""
    first = range(min(len(command), NAME_WORDS))
    return [at for at in first if not at or command[at - 1] in (*_RUNNERS, "-m")]


def _is_prefix(words: list[str], at: int) -> bool:
    is_its_argument = at > 0 and (words[at][:1].isdigit() or words[at].startswith("-"))
    return words[at] in _WRAPPERS + _KEYWORDS or "=" in words[at] or is_its_argument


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


def is_bundle(word: str) -> bool:
    """Whether it may be short options, as `-rf` is. A long word such as `-delete` is just one."""
    return word.startswith("-") and word[1:].isalpha() and len(word) <= len("-abcde")


def unbundled(words: list[str]) -> list[str]:
    return [
        x for word in words for x in (map("-".__add__, word[1:]) if is_bundle(word) else [word])
    ]


def without_documents(line: str) -> str:
    """A line without its here-documents, and without whatever may be one."""
    before, _, rest = line.partition("<<")
    ending = rest.lstrip("-").replace('"', " ").replace("'", " ").split(maxsplit=1)[:1]
    parts = rest.split(f"\n{ending[0]}\n") if ending else []
    return f"{before}\n{parts[-1].partition('<<')[0]}" if len(parts) > 1 else before


def may_detach(line: str) -> bool:
    """Whether it has a lone `&`, so that it may end before its commands have."""
    return "&" in line.replace("&&", "").replace(">&", "").replace("&>", "").replace("|&", "")


def split(line: str) -> list[Chain]:
    """Read a line roughly as a shell would. Nothing is left out: a comment is words too."""
    return _read(line)[0]


def readings(line: str) -> list[list[Chain]]:
    """The ways in which a line may be meant, so that no shell's grammar is needed.

    Quoted text is a word, or else commands of its own. If a quote stays open, nobody knows where a
    command ends, so the whole line may be one.
    """
    usual, is_open = _read(line)
    found = [usual, split(line.replace('"', "\n").replace("'", "\n"))]
    if is_open:
        found.append([[[word for chain in found[1] for words in chain for word in words]]])
    return found


def _read(line: str) -> tuple[list[Chain], bool]:
    line = line[:MAX_CHARS]
    for old, new in _SIMPLER:
        line = line.replace(old, new)
    chains: list[Chain] = [[[]]]
    word, quote = "", ""
    for c in line + "\n":
        if c == quote or (not quote and c in "'\""):
            quote = "" if quote else c
        elif quote or c not in " \t()`<>\n;&|\0":
            word += c
        else:
            chains[-1][-1] += [word] if word else []
            word = ""
            if chains[-1][-1] and c == "\0":
                chains[-1].append([])
            elif chains[-1][-1] and c in "\n;&|":
                chains.append([[]])
    return [list(filter(None, chain)) for chain in chains if chain[0]], bool(quote)
