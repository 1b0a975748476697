"""Which memories bear on a text, by the rare words that they share with it."""

from math import log

from mc_hooks import words
from mc_hooks.store import recall
from mc_hooks.store.connection import Database
from mc_hooks.store.recall import Row

ROW_BUDGET = 2000
"""Candidates come from the rarest words, until these stand in this many memories."""
CANDIDATES = 30
MAX_PROMPT_WORDS = 60
PRIOR_SIZE = 100
"""A small store shows little about which words are rare, so it counts as this much larger."""

# Words that any request to a coding agent may hold, whatever it is about.
_EVERYDAY = frozenset(
    """add again anything back bit call change check code continue create explain file fine fix get
    give go going good great help keep know let lets like line look looks make need new next nice ok
    okay one perfect please put quick right see set show something still sure take tell thank thanks
    thing think try two update use used uses using want way work works write yes yeah yep""".split()  # noqa: SIM905
)


class Match:
    def __init__(self, row: Row, shared: dict[str, float], asked: float, said: float) -> None:
        self.row = row
        self.words = list(shared)
        self.weight = sum(shared.values())
        self.of_text = self.weight / asked
        """The share of the text's weight that the memory has."""
        self.of_memory = self.weight / said


def bearing_on(db: Database, project: str | None, prompt: str) -> list[Match]:
    """The memories worth interrupting a prompt with, best first."""
    found = matches(db, project, prompt, MAX_PROMPT_WORDS, CANDIDATES)
    return [
        m for m in found if (len(m.words) > 1 and m.weight * m.of_text >= 0.4) or m.of_text >= 0.5
    ]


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
    count_of = {stem: recall.frequency(db, stem) for stem in word_of}
    size = recall.size(db) + PRIOR_SIZE
    weight_of = {stem: log(size / (count + 1)) / log(size) for stem, count in count_of.items()}
    by_rarity = sorted((count, word_of[stem]) for stem, count in count_of.items() if count)
    rows = recall.matching(db, project, _groups(by_rarity), limit)
    found = []
    for row, stems in zip(
        rows, recall.stems(db, [words.searchable(row["content"]) for row in rows]), strict=True
    ):
        if shared := {word_of[stem]: weight_of[stem] for stem in stems if stem in word_of}:
            found.append(Match(row, shared, sum(weight_of.values()), len(set(stems))))
    return sorted(found, key=lambda m: (-m.weight, -m.row["importance"], -m.row["ts"]))


def _words_of(text: str, limit: int) -> list[str]:
    """Of a long text, those at its start and end, where people put their own words."""
    reach = limit * 15
    terms = words.terms(text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}")
    single = dict.fromkeys(word for term in terms for word in term.split())
    kept = [word for word in single if word not in words.STOP_WORDS and word not in _EVERYDAY]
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
