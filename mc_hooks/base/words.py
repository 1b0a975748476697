"""How text and questions become search terms. Both go through the same rewriting.

Changing `searchable` needs a migration, which rebuilds the indexes: they hold no text of their
own, and remove a row by being given the same terms again.
"""

import re

TOKENIZER = "porter unicode61 categories 'L* N* Co Mn Mc'"
"""Marks belong to their word: Hindi and Thai write most vowels as marks."""

# These scripts put no spaces between words, so they are indexed as overlapping pieces.
# Pieces of an alphabet (Thai, Lao, Burmese, Khmer) must be longer to mean as much.
_UNSPACED_ALPHABETS = "[\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3]+"
_CJK = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
_EMOJI_STYLES = "[\ufe00-\ufe0f]"  # Unicode counts them as marks.
_MAY_BE_REWRITTEN = "[\u0e01-\u17d3\u3040-\ufe0f]"  # It covers those three.
_HUMP = r"[A-Z](?<=[a-z0-9][A-Z])[a-zA-Z0-9]*"
_CAPITAL_INSIDE = r"[A-Z](?<=[a-z0-9][A-Z])"
_VERSION = re.compile(r"v(?<!\wv)(?=\d+\.\d)")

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
    """The text as it is indexed: `getUser` also as its parts, CJK in pieces, `C++` as a word."""
    text = _spelt_out(text, keep_last=True)
    humped = {_around(text, hump): None for hump in re.finditer(_HUMP, text)}
    return f"{text} {_split_humps(' '.join(humped))}" if humped else text


def terms(question: str) -> list[str]:
    """What to look for. A term of several words is a phrase, such as `src app py`."""
    found: list[str] = []
    text = _spelt_out(question, keep_last=False).replace("’", "'")
    letters = _letters_in(text)
    for word in re.findall(f"{letters}(?:[_./:@'-]+{letters})*", text):
        parts = [word] if word.isalnum() else re.findall(letters, word)
        plain = not any(c.isdigit() or c in "_./:@" for c in word)
        found += parts if plain else [" ".join(parts)]
        if word[1:] != word[1:].lower() and re.search(_HUMP, word):  # Compiling it takes time.
            found.append(_split_humps(" ".join(parts)))
    unique = list(dict.fromkeys(term.lower() for term in found))
    return [term for term in unique if term not in STOP_WORDS] or unique


def phrase(term: str) -> str:
    """A term in FTS5's syntax, in which nothing that a user types is an operator."""
    shorter_than_a_piece = not term.isascii() and (
        len(term) == 1 or (len(term) == 2 and re.fullmatch(_UNSPACED_ALPHABETS, term))
    )
    return '"' + term.replace('"', '""') + ('"*' if shorter_than_a_piece else '"')


def _letters_in(text: str) -> str:
    """A pattern for a run of letters and digits, with the marks that Python's `\\w` leaves out."""
    if not text.isascii():
        from unicodedata import category

        if marks := "".join(sorted(c for c in set(text) if category(c) in ("Mn", "Mc"))):
            return rf"(?:[^\W_]|[{marks}])+"
    return r"[^\W_]+"


def _spelt_out(text: str, *, keep_last: bool) -> str:
    if "++" in text or "#" in text:
        text = re.sub(r"\+\+(?<=\b[cCgG]\+\+)", "pp ", text)
        text = re.sub(r"#(?<=\b[cCfF]#)", "sharp", text)
    if not text.isascii() and re.search(_MAY_BE_REWRITTEN, text):
        text = re.sub(_EMOJI_STYLES, " ", text)
        text = re.sub(_CJK, lambda run: _pieces(run[0], 2, keep_last), text)
        text = re.sub(_UNSPACED_ALPHABETS, lambda run: _pieces(run[0], 3, keep_last), text)
    return _VERSION.sub("", text)


def _pieces(run: str, size: int, keep_last: bool) -> str:
    """With the last character kept, every character starts a term, and can be found alone."""
    count = len(run) if keep_last else max(1, len(run) - size + 1)
    return " " + " ".join(run[at : at + size] for at in range(count)) + " "


def _around(text: str, hump: re.Match[str]) -> str:
    start, end = hump.span()
    earliest = max(0, start - 40)
    while start > earliest and text[start - 1].isalnum():
        start -= 1
    return text[start:end][:80]


def _split_humps(word: str) -> str:
    return re.sub(_CAPITAL_INSIDE, lambda capital: f" {capital[0]}", word)
