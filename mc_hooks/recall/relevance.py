"""Which memories bear on a text, by the rare words that they share with it.

A word weighs 1 if no other memory has it and 0 if all do. The project's prompts weigh it likewise,
and the two are multiplied: a word that is rare among memories but in many prompts says little.
"""

from math import log

from mc_hooks.base import words
from mc_hooks.recall.toolindex import hashed
from mc_hooks.store import recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

_EVERYDAY = frozenset(
    """able above actually add ago ahead almost already always another answer anyone anything around
    ask away back bad begin behind believe below best better between big bit break bring broken call
    cannot cant case change check cheers clean clear close code come command continue cool correct
    couple create current cut day diff difference different done dont down during each early easy
    edit either else empty end enough even ever every everything everywhere exact example expect
    explain explanation far fast feature feel few field file find fine finish first fix folder
    follow found fresh full function get give go going gone good got great half hand handle happen
    hard hello help hey hi high hm hour idea instead issue item keep kind know large last late later
    least leave left less let lgtm like line list little logic long look lot low made main make many
    matter may maybe mean might minute miss moment month morning mostly move much must name near
    need never new next nice night none nope note nothing number often oh ok okay old one open
    option others part people per perfect place please pls point possible pretty previous print
    probably problem project put question quick quite rather read ready real really reason remember
    remove repo result return right run said say second see seem send sense set show side simple
    since single small something sometimes soon sorry sound start step still stop stuff sure take
    talk team tell thank thanks thats thing think though three through time today together told
    tomorrow try turn two undo update use user usual value version via vs wait want way week well
    went whatever whats whether whole within without word work write wrong yeah year yep yes
    yesterday yet
    arg args argument array bool class comment const css def dict elif err float fmt func helper
    html import indent int internal iter javascript js json jsx lambda len loop md method module nil
    null param println py refactor rename self simplify src str string struct ts tsx txt typescript
    typo undefined unused util var variable void
    """.split()  # noqa: SIM905
)
LONG_FORMS = {
    "db": "database", "postgres": "postgresql", "pg": "postgresql", "prod": "production",
    "env": "environment", "k8s": "kubernetes", "deps": "dependencies", "auth": "authentication",
    "config": "configuration", "docs": "documentation", "js": "javascript", "ts": "typescript",
}  # fmt: skip
_YES = frozenset(
    """yes yeah yep yup y ok okay sure proceed continue agreed go do good lgtm
    ja oui sí si sim да 好 好的 はい 네""".split()  # noqa: SIM905
)
_AROUND_YES = frozenset(
    """it that this them both so please pls ahead on for let lets s sounds looks now then and
    mach das bitte""".split()  # noqa: SIM905
)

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


def is_everyday(word: str, stem: str) -> bool:
    """Whether any request to a coding agent may hold this word, whatever it is about."""
    if word.isascii() and len(word) < (3 if word.isdigit() else 2):
        return True
    return not _EVERYDAY.isdisjoint((word, stem, stem + "e", stem[:-1] + "y"))


def is_assent(prompt: str) -> bool:
    """Whether a prompt is only "yes, do it" or the like, and leaves its subject unsaid."""
    said = set("".join(c if c.isalnum() else " " for c in prompt[:200].lower()).split())
    return bool(said & _YES) and said <= _YES | _AROUND_YES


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
    share = FIXED_BUG_SHARE if memory["category"] == "bugs_fixed" else 1
    return float(shared * correction * share)


def bearing_on(db: Store, project: str | None, prompt: str) -> list[Match]:
    """The memories worth interrupting a prompt with, best first."""
    lines = prompt.strip().split("\n")
    # Around a paste that is too long to weigh, the user's first and last lines may stand alone.
    is_long = len(lines) > 2 and len(prompt) > MAX_PROMPT_WORDS * _CHARS_A_WORD
    for text in (prompt, lines[0], lines[-1]) if is_long else (prompt,):
        found = matches(db, project, text, MAX_PROMPT_WORDS, CANDIDATES, by_prompts=True)
        if strong := [match for match in found if match.strength >= NEEDED]:
            return strong
    return []


def related(db: Store, project: str | None, text: str) -> list[Row]:
    """The memories that a longer text may repeat or contradict, the most covered first."""
    found = matches(db, project, text, 2000, 100)
    return [m.row for m in sorted(found, key=lambda m: -m.weight * m.of_memory)]


def matches(
    db: Store,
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
    everyday = {stem for stem, word in word_of.items() if is_everyday(word, stem)}
    count_of = {stem: recall.frequency(db, stem) for stem in word_of}
    by_rarity = sorted((count_of[s], word_of[s]) for s in word_of.keys() - everyday if count_of[s])
    if not (rows := recall.matching(db, project, _groups(by_rarity), limit)):
        return []
    size = recall.size(db)
    prompts, used = (
        recall.word_counts(db, project, list(map(hashed, word_of))) if by_prompts else (0, {})
    )
    weight_of = {
        stem: weight(stem in everyday, (count, size), (used.get(hashed(stem), 0), prompts))
        for stem, count in count_of.items()
    }
    said = recall.stems(db, [recall.searchable(row) for row in rows])
    asked, found = sum(weight_of.values()), []
    for row, stems in zip(rows, said, strict=True):
        shared = {word_of[stem]: weight_of[stem] for stem in stems if stem in word_of}
        for short in shared.keys() & LONG_FORMS.keys():  # It is one word, spelt twice.
            shared.pop(LONG_FORMS[short], None)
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
    kept = list(dict.fromkeys([*single, *filter(None, map(LONG_FORMS.get, single))]))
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
