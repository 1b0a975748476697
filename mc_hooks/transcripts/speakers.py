"""Which lines of a text name a speaker, and which only look as if they did."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

_LABEL = re.compile(
    r"""[ ]{0,3}(?P<heading>\#{1,6}[ \t]+)?
    (?:\[(?P<before>\d[^\]]{2,40})\][ ]*)?
    (?P<bold>\*\*|__)?(?:[\u2600-\u27bf\U0001f300-\U0001faff][\ufe0f\u200d]*){0,4}[ ]?
    (?P<name>[^\W\d_][\w.'’-]{0,29}?(?:[ ][^\W_][\w.'’-]{0,29}?){0,2}?)(?:[ ]said)?(?:\*\*|__)?
    (?:[ ]*[(\[](?P<aside>[^)\]]{1,60})[)\]]|[ ]+[-–—·|][ ]+(?P<after>\d[\w :.+-]{3,40}$))?
    (?:\*\*|__)?[ \t]*(?:(?P<colon>:(?!//)|：)(?(bold)(?:\*\*|__)?)[ \t]*(?P<text>.*)|$)""",
    re.VERBOSE | re.IGNORECASE,
)
# For each role: the names that always mean it, and those that do when none of the first is used.
_KNOWN = {
    "user": ("user|human", "you|me|prompt|用户|ユーザー|benutzer|usuario|utilisateur"),
    "assistant": (
        "assistant",
        r"ai|bot|agent|response|(?:ai )?assistant|(?:claude|chatgpt|gpt|gemini)(?:[ -].*)?"
        "|(?:github )?copilot|codex|cursor|助手|アシスタント|assistent|asistente",
    ),
}
_SILENT = ("system", "developer", "tool", "thinking")
_FIELDS = re.compile(
    r"(?:q|a|question|answer|note|nb|ps|todo|fixme|tip|hint|warning|error|info|debug|important"
    r"|example|usage|title|subject|topic|date|time|created|updated|exported|author|from|to|cc|name"
    r"|status|owner|tag|link|url|source|type|model|version|description|summary|context|problem"
    r"|issue|cause|solution|fix|decision|action|reason|why|result|goal|input|output|pro|con|step"
    r"|option|default|return|arg|parameter|added|changed|fixed|removed|attendee|participant|agenda"
    r"|done|next|today|yesterday|blocker|host|port|password|session|day|system|tool|request)"
    r"s?(?: .*)?|files?|format|comment|copyright|licen[cs]e"
)
_SPEECH = re.compile(r"(?i)\b(?:i|we|you|my|our|let['’]s|please|thanks|yes|ok)\b|[?？。]")


@dataclass(slots=True)
class Label:
    line: int
    name: str
    heading: bool
    """Whether it is a heading or a bold name on a line of its own."""
    time: str
    text: str
    role: str | None = None
    """None for the system and for tools."""

    @property
    def key(self) -> str:
        return self.name.casefold()


def label_in(line: str, number: int) -> Label | None:
    found = _LABEL.match(line.rstrip())
    if not found or not (found["colon"] or found["heading"] or found["bold"]):
        return None
    heading = bool(found["heading"] or not found["colon"])
    time = found["before"] or found["aside"] or found["after"] or ""
    return Label(number, found["name"], heading, time, found["text"] or "")


def turns(labels: list[Label], lines: list[str]) -> list[Label]:
    """The labels that start a turn, with their roles. There are none if nobody converses."""
    # A file keeps to one style, so a label in the other is part of what somebody said.
    styles = [[each for each in labels if each.heading is style] for style in (True, False)]
    found = [chosen for style in styles if (chosen := _chosen(style, _known_roles(style)))]
    if not found and (mixed := _chosen(labels, _known_roles(labels))):
        return mixed
    if not found:
        named = (_chosen(style, _named_roles(style)) for style in styles)
        found = [chosen for chosen in named if chosen and _sounds_like_conversation(chosen, lines)]
    return min(found, key=lambda chosen: chosen[0].line, default=[])


def _chosen(labels: list[Label], roles: dict[str, str]) -> list[Label]:
    chosen: list[Label] = []
    for label in labels if roles else []:
        # In the middle of a turn, "System: Debian" is something that the speaker wrote.
        if label.key in roles or (label.key in _SILENT and (label.heading or not chosen)):
            chosen.append(replace(label, role=roles.get(label.key)))
    return chosen


def _known(labels: list[Label], role: str) -> dict[str, str]:
    keys = {label.key for label in labels}
    choices = ({key: role for key in keys if re.fullmatch(names, key)} for names in _KNOWN[role])
    return next(filter(None, choices), {})


def _known_roles(labels: list[Label]) -> dict[str, str]:
    users, assistants = _known(labels, "user"), _known(labels, "assistant")
    return users | assistants if users and assistants else {}


def _named_roles(labels: list[Label]) -> dict[str, str]:
    """Return the role of each speaker, in a text where at least one goes by a personal name."""
    users, assistants = _known(labels, "user"), _known(labels, "assistant")
    known = users | assistants
    keys = [each.key for each in labels if each.key in known or _is_name(each)]
    counts = Counter(keys)
    if assistants:  # People speak before the assistant. Other labels are inside its replies.
        first = min(map(keys.index, assistants))
        named = {*keys[:first], *(key for key, then in pairwise(keys) if then in assistants)}
        roles = dict.fromkeys(named, "user") | known
    elif users:
        named = {then for key, then in pairwise(keys) if key in users and counts[then] > 1}
        roles = dict.fromkeys(named, "assistant") | known
    else:
        spoken = {each.key for each in labels if each.text and not each.heading}
        roles = {key: "user" for key, count in counts.items() if count > 1 or key in spoken}
        if len(counts) == len(keys):  # Nobody speaks twice: these are the fields of a form.
            return {}
    return roles if len(roles) > 1 else {}


def _is_name(label: Label) -> bool:
    capitals = all(not word[0].islower() for word in label.name.split())
    return (capitals or " " not in label.name) and not _FIELDS.fullmatch(label.key)


def _sounds_like_conversation(chosen: list[Label], lines: list[str]) -> bool:
    """Names alone prove little. Speakers must take turns, and a third of it must be speech."""
    ends = [*(label.line for label in chosen[1:]), len(lines)]
    texts = (
        "\n".join([each.text, *lines[each.line + 1 : end][:3]])
        for each, end in zip(chosen, ends, strict=True)
    )
    few = len({label.key for label in chosen}) <= max(2, len(chosen) * 3 // 4)
    return few and 3 * sum(bool(_SPEECH.search(text)) for text in texts) >= len(chosen)
