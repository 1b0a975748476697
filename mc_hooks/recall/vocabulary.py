"""Word lists: everyday words, abbreviations, and ways to say yes."""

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


def is_everyday(word: str, stem: str) -> bool:
    """Whether any request to a coding agent may hold this word, whatever it is about."""
    if word.isascii() and len(word) < (3 if word.isdigit() else 2):
        return True
    return not _EVERYDAY.isdisjoint((word, stem, stem + "e", stem[:-1] + "y"))


def is_assent(prompt: str) -> bool:
    """Whether a prompt is only "yes, do it" or the like, and leaves its subject unsaid."""
    said = set("".join(c if c.isalnum() else " " for c in prompt[:200].lower()).split())
    return bool(said & _YES) and said <= _YES | _AROUND_YES
