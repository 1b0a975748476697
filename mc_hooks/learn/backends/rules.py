"""No model: explicit statements in the user's own words, found by patterns. It would rather miss
a statement than keep a wrong one."""

import json
import re
import unicodedata
from collections.abc import Iterator

from mc_hooks.base.authorship import own_words
from mc_hooks.base.records import Json
from mc_hooks.learn.backends.protocol import Backend, Reply, Request

_LEAD = (
    r"(?:(?:and|also|oh|ok|okay|so|but|no|yes|right|good|great|please|btw|fyi|by the way|actually"
    r"|one more thing|for the record|in general|personally|make sure(?: to| you)?"
    r"|in this (?:repo|repository|project|codebase))[,:!]?\s+)*"
)
_OCCASION = r"(?:(?:for|when|in) (?!this |that |the |now)[\w /-]{3,40}?,? )?"
# The category, the importance, and a sentence whose group `said` is worth keeping.
_RULES = [
    (category, importance, re.compile(_LEAD + pattern, re.IGNORECASE))
    for category, importance, pattern in (
        ("facts", 7,
         r"(?:remember|(?:keep|bear) in mind|don't forget)(?: that| this:|:|,)\s+(?P<said>.+)"),
        ("decisions", 7,
         r"(?P<said>we(?:'ve| have)? (?:decided|(?:agreed|settled)(?: to| on| that)):? .+)"),
        ("decisions", 7, r"decision:\s+(?P<said>.+)"),
        ("preferences", 6,
         rf"(?P<said>{_OCCASION}(?:I|we) (?:\w+ly |always |much )?prefer .+)"),
        ("preferences", 6, r"(?P<said>(?:I (?:always|never) want|my preference is) .+)"),
        ("preferences", 7, r"(?P<said>(?:from now on|going forward|in (?:the )?future),? .+)"),
        ("preferences", 7,
         rf"(?P<said>{_OCCASION}(?:(?:we|you) (?:must|should) |we )?"
         r"(?:always|never) (?P<verb>\w+) .+)"),
    )
]  # fmt: skip
_NO_ORDER = re.compile(
    r"mind|thought|seen|heard|knew|saw|had|got|been|done|said|again|the|an?|forget|\w+[^e]ed|\w+[^s]s",
    re.IGNORECASE,
)
_NOT_DURABLE = re.compile(
    r"\b(?:this time|for now|right now|just now|today|tonight|tomorrow|yesterday|this once|maybe"
    r"|this (?:session|task|run|one|pr)|next (?:week|month|\w+day)|(?:the \w+|that|other) one"
    r"|for (?:a (?:sec|second|minute|moment|bit|while)|later)|call it a (?:day|night)"
    r"|(?:in|on|to|of) th(?:at|ose) \w+|(?:that|the) last \w+|prefer (?:how|what|the way)"
    r"|kidding|the (?:first|second|former|latter)|option \w|if you want|not sure)\b"
    r"|^\W*(?:it|that|this|those|they|you|I'm)\b(?! (?:must|should|repo|project))"
    r"|\b(?:prefer|use|do|on) (?:it|that|this|those|them)\W*$",
    re.IGNORECASE,
)
_HERE = re.compile(r"\b(?:here|we|our|this (?:repo|repository|project|codebase))\b", re.IGNORECASE)
_EVERYWHERE = re.compile(
    r"\b(?:everywhere|(?:all|any|every)(?: of)?(?: my)? (?:project|repo)s?)\b", re.IGNORECASE
)
# With no model to judge, these doubt more of a message than `own_words` does.
_INDENTED = re.compile(r"^(?:    |\t).*$", re.MULTILINE)
_INTRODUCES_A_PASTE = re.compile(
    r"\b(?:log|output|page|error|says|said|readme|e-?mail|docs?|issue|ticket|pasted?)\b"
    r"[^\n]{0,80}:[ \t]*\n",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n")
_MAX_SENTENCE = 300


class Rules(Backend):
    name = "rules"
    payer = "nobody: it is not a model, and keeps only explicit statements"
    is_model = False

    def complete(self, request: Request) -> Reply:
        extraction: dict[str, list[Json]] = {"facts": []}
        for message in request.user_said:
            for category, item in _statements(message):
                extraction.setdefault(category, []).append(item)
        return Reply(json.dumps(extraction))

    def price(self, tokens: tuple[int, int]) -> float:
        return 0.0


def _statements(message: str) -> Iterator[tuple[str, Json]]:
    own = own_words(_INDENTED.sub("", message))
    if paste := _INTRODUCES_A_PASTE.search(own):
        own = own[: paste.start()]
    for sentence in _SENTENCE_END.split(own):
        sentence = " ".join(unicodedata.normalize("NFC", sentence).split()).lstrip("-* ")
        if len(sentence) > _MAX_SENTENCE or sentence.endswith(("?", ":")):
            continue
        for category, importance, rule in _RULES:
            if (found := rule.fullmatch(sentence.replace("’", "'"))) and _is_durable(found):
                rating = {"importance": importance, "confidence": 0.7}
                yield category, _item(found["said"], sentence) | rating
                break


def _item(said: str, sentence: str) -> Json:
    personal = re.match("(?i)I |my ", said) and not _HERE.search(sentence)
    scope = "global" if personal or _EVERYWHERE.search(sentence) else "project"
    first, space, rest = said.partition(" ")
    first = first.capitalize() if first.isalpha() and first.islower() else first
    return {"content": first + space + rest, "quote": sentence, "scope": scope}


def _is_durable(found: re.Match[str]) -> bool:
    verb = found.groupdict().get("verb")
    return (
        len(found["said"].split()) >= 3
        and not _NOT_DURABLE.search(found["said"])
        and not (verb and _NO_ORDER.fullmatch(verb))
    )
