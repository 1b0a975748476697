"""The files, scripts and symbols that a memory names, and that a line of code defines.

A name is its kind and its text, as in `file src/app.py`, `script npm build` or `symbol parse_row`.
"""

import os
import re

DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc")
"""A symbol that only these still mention is gone from the code."""

_PATH = re.compile(
    r"(?<![\w:/.@~*-])(?:(?:[\w.@-]+/)+[\w.-]*|[\w.-]+\.[A-Za-z]\w{0,7}\b|[A-Z]\w+file\b)"
)
_RUNNERS = {"npm": "npm", "pnpm": "npm", "yarn": "npm", "bun": "npm"}
_RUN = re.compile(
    r"(?:\b(npm|pnpm|yarn|bun|mise) (?:run )?|(?:`|\b[Rr]un )(make|just) )([\w:-]*\w)"
)
_TASK = r"^@?(?P<name>[\w:-]*\w)(?: [^:=]*)?:(?!=)"
_SCRIPT_IN = {
    "package.json": ("npm", r'"(?P<name>[\w:-]+)"\s*:\s*"(?![\^~]?\d)'),
    "makefile": ("make", _TASK),
    "gnumakefile": ("make", _TASK),
    "justfile": ("just", _TASK),
    "mise.toml": ("mise", r'^\[tasks\."?(?P<name>[\w:-]+)'),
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
        return {
            f"script {script[0]} {each['name']}" for each in re.finditer(script[1], line[:5000])
        }
    if path.endswith(DOCUMENTS) or len(line) > _LONGEST_LINE:
        return set()
    return {f"symbol {''.join(groups)}" for groups in _DEFINITION.findall(line)}


def mentioned_in(path: str, line: str) -> set[str]:
    words = [] if path.endswith(DOCUMENTS) else re.findall(r"\w+", line)
    return defined_in(path, line) | {f"symbol {word}" for word in words}


def _is_said_to_be_gone(name: str, text: str) -> bool:
    """A memory such as "old.sh was removed" is written before the commit that removes it."""
    word, few_words = re.escape(word_of(name)), r"(?:\S*[^\s.;] ){0,3}"
    pattern = rf"\b{_REMOVAL} {few_words}\S*{word}|{word}(?:\S*[^\s.;])? {few_words}{_REMOVAL}\b"
    return bool(re.search(pattern, text, re.IGNORECASE))
