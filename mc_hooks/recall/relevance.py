"""Which memories bear on a text, by the rare words that they share with it.

A word weighs 1 if no other memory has it and 0 if all do. The project's prompts weigh it likewise,
and the two are multiplied: a word that is rare among memories but in many prompts says little.
"""

from math import log

from mc_hooks.base import words
from mc_hooks.recall import vocabulary
from mc_hooks.recall.toolindex import hashed
from mc_hooks.store import demand, recall
from mc_hooks.store.connection import Database
from mc_hooks.store.recall import Row

ROW_BUDGET = 2000
"""Candidates come from the rarest words, until those words occur in this many memories."""
CANDIDATES = 30
MAX_PROMPT_WORDS = 100
PRIOR_SIZE = 100
"""A small sample shows little about which words are rare, so it counts as this much larger."""
EVERYDAY_SHARE = 0.15
NEEDED = 0.76
"""The strength at which a memory is worth interrupting a prompt with."""
FIXED_BUG_SHARE = 0.7
"""A fix has the words of its symptoms, which other failures share. Its own error recalls it."""
USUAL_IMPORTANCE = 6
_CHARS_A_WORD = 15


class Match:
    def __init__(self, row: Row, shared: dict[str, float], asked: float, said: int) -> None:
        self.row = row
        self.words = list(shared)
        self.weight = sum(shared.values())
        self.strength = strength(row, self.weight, asked)
        self.of_text = self.weight / asked
        """The share of the text's weight that the memory has."""
        self.of_memory = self.weight / said


def strength(memory: Row, shared: float, asked: float) -> float:
    """The shared weight, less for a longer prompt, which has more chances to share a word.

    The cube root makes both that and the memory's importance a mild correction.
    """
    correction = (memory["importance"] / USUAL_IMPORTANCE / max(1, asked)) ** (1 / 3)
    return float(
        shared * correction * (FIXED_BUG_SHARE if memory["category"] == "bugs_fixed" else 1)
    )


def bearing_on(db: Database, project: str | None, prompt: str) -> list[Match]:
    """The memories worth interrupting a prompt with, best first."""
    lines = prompt.strip().split("\n")
    # Around a paste that is too long to weigh, the user's first and last lines may stand alone.
    is_long = len(lines) > 2 and len(prompt) > MAX_PROMPT_WORDS * _CHARS_A_WORD
    for text in (prompt, lines[0], lines[-1]) if is_long else (prompt,):
        found = matches(db, project, text, MAX_PROMPT_WORDS, CANDIDATES, by_prompts=True)
        if strong := [match for match in found if match.strength >= NEEDED]:
            return strong
    return []


def related(db: Database, project: str | None, text: str) -> list[Row]:
    """The memories that a longer text may repeat or contradict, the most covered first."""
    found = matches(db, project, text, 2000, 100)
    return [m.row for m in sorted(found, key=lambda m: -m.weight * m.of_memory)]


def matches(
    db: Database,
    project: str | None,
    text: str,
    max_words: int,
    limit: int,
    *,
    by_prompts: bool = False,
) -> list[Match]:
    """Best first. `by_prompts` also weighs the words by the project's earlier prompts."""
    spelt = words_of(text, max_words)
    stemmed = zip(recall.stems(db, spelt), spelt, strict=True)
    word_of = {stems[0]: word for stems, word in stemmed if stems}
    everyday = {stem for stem, word in word_of.items() if vocabulary.is_everyday(word, stem)}
    count_of = {stem: recall.frequency(db, stem) for stem in word_of}
    by_rarity = sorted((count_of[s], word_of[s]) for s in word_of.keys() - everyday if count_of[s])
    if not (rows := recall.matching(db, project, _groups(by_rarity), limit)):
        return []
    size = recall.size(db)
    prompts, used = (
        demand.word_counts(db, project, list(map(hashed, word_of))) if by_prompts else (0, {})
    )
    weight_of = {
        stem: weight(stem in everyday, (count, size), (used.get(hashed(stem), 0), prompts))
        for stem, count in count_of.items()
    }
    said = recall.stems(db, [recall.searchable(row) for row in rows])
    asked, found = sum(weight_of.values()), []
    for row, stems in zip(rows, said, strict=True):
        shared = {word_of[stem]: weight_of[stem] for stem in stems if stem in word_of}
        for short in shared.keys() & vocabulary.LONG_FORMS.keys():  # It is one word, spelt twice.
            shared.pop(vocabulary.LONG_FORMS[short], None)
        if shared:
            found.append(Match(row, shared, asked, len(set(stems))))
    return sorted(found, key=lambda m: (-m.strength, -m.row["importance"], -m.row["ts"]))


def weight(is_everyday: bool, *samples: tuple[int, int]) -> float:
    """A word's weight. Each sample is how many texts have the word, and of how many."""
    result = EVERYDAY_SHARE if is_everyday else 1.0
    for count, size in samples:
        result *= 1 - log(count + 1) / log(size + PRIOR_SIZE)
    return result


def words_of(text: str, limit: int) -> list[str]:
    """Return a text's words. Of a long text, take the start and end, which the user wrote."""
    reach = limit * _CHARS_A_WORD
    terms = words.terms(text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}")
    single = [word for term in terms for word in term.split() if word not in words.STOP_WORDS]
    kept = list(dict.fromkeys([*single, *filter(None, map(vocabulary.LONG_FORMS.get, single))]))
    return kept[: limit // 2] + kept[limit // 2 :][-limit // 2 :]


def _groups(by_rarity: list[tuple[int, str]]) -> list[list[str]]:
    """Rare words are looked up alone. Common ones only together, which is as selective."""
    groups, common, rows = [], [], 0
    for count, word in by_rarity:
        rows += count
        if rows <= ROW_BUDGET:
            groups.append([word])
        else:
            common.append(word)
    if not groups and common:
        groups.append(common[:2])
    return groups
