"""Which memories bear on a text, by the rare words that they share with it.

A word weighs 1 if no other memory has it and 0 if all do. So shared words that weigh over 1 in
all are unlikely to be chance, in a store of any size.
"""

from math import log

from mc_hooks.base import words
from mc_hooks.recall import vocabulary
from mc_hooks.store import recall
from mc_hooks.store.connection import Database
from mc_hooks.store.recall import Row

ROW_BUDGET = 2000
"""Candidates come from the rarest words, until these stand in this many memories."""
CANDIDATES = 30
MAX_PROMPT_WORDS = 100
PRIOR_SIZE = 100
"""A small store shows little about which words are rare, so it counts as this much larger."""
EVERYDAY_SHARE = 0.15
NEEDED = 0.84
"""The weight that the shortest prompt must share with a memory."""
NEEDED_GROWTH = 0.2
"""A longer prompt has more chances, so the need grows by this power of its own weight."""
RUNNER_UP_SHARE = 0.45


class Match:
    def __init__(self, row: Row, shared: dict[str, float], asked: float, said: int) -> None:
        self.row = row
        self.words = list(shared)
        self.weight = sum(shared.values())
        self.asked = asked
        self.of_text = self.weight / asked
        """The share of the text's weight that the memory has."""
        self.of_memory = self.weight / said


def bearing_on(db: Database, project: str | None, prompt: str) -> list[Match]:
    """The memories worth interrupting a prompt with, best first."""
    lines = prompt.strip().split("\n")
    # Around a long paste, the first and last lines are the user's own, and may stand alone.
    for text in (prompt, lines[0], lines[-1]) if len(lines) > 2 else (prompt,):
        found = matches(db, project, text, MAX_PROMPT_WORDS, CANDIDATES)
        if found and found[0].weight >= NEEDED * max(1, found[0].asked) ** NEEDED_GROWTH:
            return [m for m in found if m.weight >= RUNNER_UP_SHARE * found[0].weight]
    return []


def related(db: Database, project: str | None, text: str) -> list[Row]:
    """The memories that a longer text may repeat or contradict, the most covered first."""
    found = matches(db, project, text, 2000, 100)
    return [m.row for m in sorted(found, key=lambda m: -m.weight * m.of_memory)]


def matches(
    db: Database, project: str | None, text: str, max_words: int, limit: int
) -> list[Match]:
    spelt = _words_of(text, max_words)
    stemmed = zip(recall.stems(db, spelt), spelt, strict=True)
    word_of = {stems[0]: word for stems, word in stemmed if stems}
    everyday = {stem for stem, word in word_of.items() if vocabulary.is_everyday(word, stem)}
    count_of = {stem: recall.frequency(db, stem) for stem in word_of}
    size = recall.size(db) + PRIOR_SIZE
    weight_of = {
        stem: log(size / (count + 1)) / log(size) * (EVERYDAY_SHARE if stem in everyday else 1)
        for stem, count in count_of.items()
    }
    by_rarity = sorted((count_of[s], word_of[s]) for s in word_of.keys() - everyday if count_of[s])
    rows = recall.matching(db, project, _groups(by_rarity), limit)
    said = recall.stems(db, [recall.searchable(row) for row in rows])
    asked, found = sum(weight_of.values()), []
    for row, stems in zip(rows, said, strict=True):
        shared = {word_of[stem]: weight_of[stem] for stem in stems if stem in word_of}
        for short in shared.keys() & vocabulary.LONG_FORMS.keys():  # It is one word, spelt twice.
            shared.pop(vocabulary.LONG_FORMS[short], None)
        if shared:
            found.append(Match(row, shared, asked, len(set(stems))))
    return sorted(found, key=lambda m: (-m.weight, -m.row["importance"], -m.row["ts"]))


def _words_of(text: str, limit: int) -> list[str]:
    """Of a long text, those at its start and end, where people put their own words."""
    reach = limit * 15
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
