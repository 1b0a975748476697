"""What instruction files say, and whether they already say what a memory does.

Only the same words in the same order count as saying it. Anything looser would take "use npm" for
"use pnpm", or "never squash" for "squash".
"""

from mc_hooks.recall import instruction_files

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
        word = max(
            (w for w in sentence.split() if w.isalnum() and w != "never"), key=len, default=""
        )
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
    for number, raw in enumerate(instruction_files.prose(text), 1):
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
