"""How text and questions become search terms. Both go through the same rewriting.

Changing `searchable` needs a migration, which rebuilds the indexes: they hold no text of their
own, and remove a row by being given the same terms again.
"""

import re

_CJK = "([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
_HUMP = re.compile(r"[A-Z](?<=[a-z0-9][A-Z])[a-zA-Z0-9]*")
_VERSION = re.compile(r"v(?<!\wv)(?=\d+\.\d)")
_WORD = re.compile(r"[^\W_]+(?:[_./:@'’-]+[^\W_]+)*")

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by
    can could did do does doing done for from had has have having he her here hers him his how i if
    in into is it its just me more most my no nor not now of off on once only or other our ours out
    over own same she should so some such than that the their them then there these they this those
    to too under until up us very was we were what when where which while who whom whose why will
    with would you your yours s t d ll m re ve don didn doesn isn wasn aren
    der die das und ist ein eine zu mit von für wir ich nicht wie im den dem auf""".split()  # noqa: SIM905
)


def searchable(text: str) -> str:
    """The text as it is indexed: `getUser` also as its parts, CJK as pairs, `C++` as a word."""
    text = _spelt_out(text, keep_last=True)
    humped = [_around(text, hump) for hump in _HUMP.finditer(text)]
    return " ".join([text, *map(_split_humps, dict.fromkeys(humped))])


def terms(question: str) -> list[str]:
    """What to look for. A term of several words is a phrase, such as `src app py`."""
    found: list[str] = []
    for word in _WORD.findall(_spelt_out(question, keep_last=False)):
        parts = re.findall(r"[^\W_]+", word)
        plain = all(part.isalpha() for part in parts) and not re.search(r"[_./:@]", word)
        found += parts if plain else [" ".join(parts)]
        if _HUMP.search(word):
            found.append(_split_humps(" ".join(parts)))
    unique = list(dict.fromkeys(term.lower() for term in found))
    return [term for term in unique if term not in STOP_WORDS] or unique


def phrase(term: str) -> str:
    """A term in FTS5's syntax, in which nothing that a user types is an operator."""
    lone_character = len(term) == 1 and not term.isascii()
    return '"' + term.replace('"', '""') + ('"*' if lone_character else '"')


def _spelt_out(text: str, *, keep_last: bool) -> str:
    if "++" in text or "#" in text:
        text = re.sub(r"\+\+(?<=\b[cCgG]\+\+)", "pp ", text)
        text = re.sub(r"#(?<=\b[cCfF]#)", "sharp", text)
    if not text.isascii():
        text = re.sub(_CJK, lambda run: _pairs(run[0], keep_last), text)
    return _VERSION.sub("", text)


def _pairs(run: str, keep_last: bool) -> str:
    """With the last character kept, every character starts a term, and can be found alone."""
    count = len(run) if keep_last else max(1, len(run) - 1)
    return " " + " ".join(run[at : at + 2] for at in range(count)) + " "


def _around(text: str, hump: re.Match[str]) -> str:
    start = hump.start()
    while start and text[start - 1].isalnum() and hump.start() - start < 40:
        start -= 1
    return text[start : hump.end()][:80]


def _split_humps(word: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", word)
