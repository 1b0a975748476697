"""Conversations in Markdown or plain text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from mc_hooks.base import clock, files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import fold, stable_id
from mc_hooks.learn.formats.events import ContentIds, Event, Format, Message, Transcript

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

MAX_BYTES = 16 * 1024 * 1024

_MAX_HEAD = 512 * 1024
_MAX_INTRO_LINES = 8
TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*m|\x00")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_FIELD = re.compile(r"\W{0,6}(\w++(?:[ /-]\w++){0,3})\**:\**[ \t]*(.*)")
_TABLE_OR_COMMENT = re.compile(r"\s*(?:\||<!--)")
_HEADING = re.compile(r"#{1,6}\s+(.*)")
_ABOVE_A_TURN = re.compile(r"#{1,6}\s.*|\*\*\[[^\]]+\]\*\*\s*")
_TOOL_RESULT = re.compile(r"\W{0,4}\*\*Tool Result")
_RULE = re.compile(r"\s*+(?:-{3,}|\*{3,}|_{3,}|={3,})?\s*")
_MANUAL = re.compile(r"(?i)#+\s+(?:install\w*|usage|examples?|features|getting started|setup)\s*")
_DATE = re.compile(
    r"(?i)(?:\d{4}[-/]\d\d[-/]\d\d|(?:MONTH \d\d?|\d\d? MONTH),? \d{4})"
    r"(?:(?:T|,? | at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d| UTC| ?[AP]M)?)?".replace(
        "MONTH", "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}"
    )
)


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


def _speaking(labels: list[Label], lines: list[str]) -> list[Label]:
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


class Said(NamedTuple):
    role: str
    text: str
    date: str | None = None
    speaker: str | None = None


def recognises(head: str) -> bool:
    # A head is read as UTF-8, so a letter of a name in Windows-1252 is missing from it.
    lines = _lines(head[:_MAX_HEAD].replace("\ufffd", "X"))
    if not (turns := _turns(lines)):
        return False
    # A manual may show a conversation, but it does not open with one.
    intro = lines[_front_matter_end(lines) : turns[0].line]
    prose = [
        line
        for line in intro
        if not (_RULE.fullmatch(line) or _FIELD.match(line) or _TABLE_OR_COMMENT.match(line))
    ]
    return len(prose) <= _MAX_INTRO_LINES and not any(map(_MANUAL.fullmatch, intro))


def read(source: Transcript) -> Iterator[Event]:
    lines = lines_of(source)
    if not (turns := _turns(lines)):
        return
    about = _about(lines[: turns[0].line])
    yield from messages(
        source.name,
        _said(turns, lines, date_in(about.get("date") or about.get("created") or "")),
        title=about.get("title"),
        folder=about.get("cwd") or about.get("folder") or about.get("working directory"),
        branch=about.get("branch"),
    )


def messages(name: str, conversation: Iterable[Said], **about: Any) -> Iterator[Message]:
    """The turns of a conversation in text. `about` may give its title, folder and branch."""
    about["title"] = about.get("title") or name
    ids = None
    for role, text, date, speaker in conversation:
        # The opening tells conversations apart, whatever their files are called.
        ids = ids or ContentIds(stable_id(fold(text), (date or "")[:10]))
        about |= {"session": f"{name}-{ids.root[:8]}", "ts": clock.parse(date)}
        yield Message(id=ids.of_message(role, text), role=role, text=text, speaker=speaker, **about)


def is_quoting(intro: str) -> bool:
    """Whether what follows this text is a sample in a document, or pasted into a conversation."""
    return bool(re.search(r"(?im)```|^\W{0,8}(?:user|human|you|me)\b\W{0,3}(?::|$)", intro))


def lines_of(source: Transcript) -> list[str]:
    data = source.file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Problem(
            f"a conversation in plain text can be {MAX_BYTES >> 20} MB at most. Split it."
        )
    return _lines(files.decode(data, source.path))


def _lines(text: str) -> list[str]:
    return re.split(r"\r*\n|\r", TERMINAL_CODE.sub("", text).strip())


def _front_matter_end(lines: list[str]) -> int:
    if lines[0].strip() == "---":
        for number, line in enumerate(lines[1:100], 2):
            if line.strip() == "---":
                return number
            if (label := label_in(line, 0)) and label.key in ("assistant", "human"):
                break  # It was a rule above the first turn.
    return 0


def _turns(lines: list[str]) -> list[Label]:
    labels, fence = [], ""
    for number in range(_front_matter_end(lines), len(lines)):
        line = lines[number]
        if not fence and (label := label_in(line, number)):
            labels.append(label)
            line = label.text
        if mark := _FENCE.match(line):
            closes = mark[1].startswith(fence) and not mark[2].strip()
            fence = mark[1] if not fence else "" if closes else fence
    return _speaking(labels, lines)


def _about(intro: list[str]) -> dict[str, str]:
    """The fields above the first turn. Headings stand in for a title and a date."""
    about: dict[str, str] = {}
    for line in intro:
        if heading := _HEADING.match(line):
            about.setdefault("title", heading[1].strip())
            if date_in(line):
                about["date"] = line
        elif field := _FIELD.match(line):
            about[field[1].lower()] = field[2].strip().strip("\"'")
    return about


def _said(turns: list[Label], lines: list[str], date: str | None) -> Iterator[Said]:
    """Each spoken turn, its text and its time."""
    for turn, end in zip(turns, [*(each.line for each in turns[1:]), len(lines)], strict=True):
        body = [turn.text, *lines[turn.line + 1 : end]]
        if date and re.match(r"\d\d?:\d\d", turn.time):
            date = date_in(f"{date[:10]} {turn.time}")
        date = date_in(turn.time) or date
        following = None
        # Rules and dated headings at the end of a turn belong to the next one.
        while body and (
            _RULE.fullmatch(body[-1]) or (_ABOVE_A_TURN.fullmatch(body[-1]) and date_in(body[-1]))
        ):
            following = following or date_in(body[-1])
            body.pop()
        if turn.role and (text := "\n".join(body).strip()) and not _TOOL_RESULT.match(text):
            named = turn.key not in ("user", "human", "assistant", "you", "me")
            yield Said(turn.role, text, date, turn.name if named else None)
        date = following or date


def date_in(text: str) -> str | None:
    """The date in a text, in ISO form. One such as 01/02/2026 is ambiguous, so it is none."""
    if not (found := _DATE.search(text)):
        return None
    from dateutil import parser

    try:
        return parser.parse(found[0].upper()).isoformat()
    except (ValueError, OverflowError):
        return None


FORMATS = [Format("plain", recognises, read)]
