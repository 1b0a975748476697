"""Values that stand beside a secret's name, in code, settings, markup, commands and prose."""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from mc_hooks.base.secrets.values import (
    QUOTED,
    REACH,
    VALUE,
    Looks,
    Span,
    is_generated,
    looks,
    pattern,
    pieces,
    value_span,
)

HINTS = {"pass", "pw", "secret", "token", "key", "auth", "cred", "_pat", "_salt", "sig", "psk"}
HINTS |= {"mnemonic", "recovery", "seed", "kennwort", "wachtwoord"}
FOREIGN_HINTS = ("パスワード", "密码", "비밀번호", "пароль", "Пароль", "ontraseña")
"""Every name of a secret has one of these in it."""

_PASSWORD = (
    r"\w*pass(?:words?|wort|wd|phrase|code)|(?!by|com|sur|tres|over|multi|sub)\w*pass|\w*pwd"
    r"|\w{0,5}pw|psk|mnemonic|creds|basicauth|masterauth|passe|\w*kennwort|wachtwoord"
)
_TOKEN = r"\w*(?:secret|token|credentials?)|\w+_(?:pat|auth|salt)"
_UNCLEAR = r"\w*(?:keys?|tokens|secrets)|auth|pat|salt|seed|sig|signature|recoverycodes?"
_SECRET_KEY = (
    r"\w*(?:api|access|private|secret|signing|encryption|auth|account|master|license|client|app"
    r"|consumer|subscription|shared|hmac)_?key"
)
_OTHER_KEY = (
    r"(?:public|pub|primary|foreign|cache|sort|partition|idempotency|object|row|host|storage|state"
    r"|context|meta|metadata|lookup|scope|header)_?keys?"
)
# A last word that leaves the meaning as it is, and one that makes it a fact about the secret.
_SAME = (
    r"(?:_(?:\d+|v|value|data|base|b|str|string|text|prod|production|staging|dev|test|old|new))+$"
)
_ABOUT = (
    r"_(?:file|path|dir|ur[il]|endpoint|name|id|uuid|count|limit|type|ttl|len|length|size|budget"
    r"|usage|env|ref|arn|sha|fingerprint|stdin)s?$"
)


_IDENTIFIER = r"[a-f0-9]{40}|[a-f0-9]{8}(?:-[a-f0-9]{4}){3}-[a-f0-9]{12}|.*\.[a-z]{2,5}"
"""A commit hash, a UUID or a file."""
_MENTION = (
    r"(?i:password|token|secret|(?=.* ).*\bpass(?:word|phrase)s?\b.*|option|flag|argument|instead"
    r"|and|for|the|with)|[A-Z]+_[A-Z_]*(?:KEY|TOKEN|PASSWORD)"
)
"""A label, a sentence about the secret, or the name of a variable."""

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_SPACE = r"[ \t]{0,40}+"
_GAP = r"(?:\s|(?<=\n)\+){0,60}+"  # A diff puts + at the start of a line.
_QUOTE = r"""(?:\\{0,3}["'`])"""
_NEXT_LINE = rf"{_SPACE}(?:\r?\n\+?{_SPACE}){{1,2}}+"
_STRING_AHEAD = rf"(?=[bN@]?{_QUOTE})"
_NAME_END = (
    rf"(?:{_QUOTE}|\[\d{{0,4}}\]|\]|\*\*| \([\w ]{{1,30}}\)| \d\d?(?=:)| \{{ get; set; \}}){{0,3}}+"
)
_TYPE = r"(?:(?:: ?[\w&][\w&\[\].|?<>' ]{0,30}| string)(?= = ))?"
_SIGN = r"(?P<sign>:=|=>|[=!]==?|=|<-|:-|:(?!:)|：)(?:\*\*(?= ))?"
_VALUE_FIELD = rf"{_QUOTE}?(?:(?:Parameter)?[Vv]alue|default|content){_QUOTE}?{_SPACE}[:=]{_SPACE}"
# In English, German, Dutch, French and Spanish.
_FOR = "for|of|on|to|für|vom|von|zum|des|voor|van|pour|du|del?|para"
_IS = "is now|is|was|are|ist|lautet|est|es"

# What can lie between a name and its value. After these, the value is plainly the name's.
_ASSIGNMENTS = (
    # password: str = x
    rf"{_NAME_END}{_TYPE}{_SPACE}{_SIGN}{_SPACE}"
    rf"(?:[&!]\w{{1,30}} (?=\S))?(?![\[(]\s{{0,60}}{_QUOTE})",
    # password: ${VARIABLE:-x}
    rf"{_NAME_END}{_SPACE}[:=]{_SPACE}{_QUOTE}?\$\{{[\w.]{{1,60}}+(?::?[-=]|:(?![?+ ]|\d\d?\b))"
    r"(?![}$])",
    # <password>x</password>
    rf'(?:{_QUOTE}| [\w:]{{1,20}}="[^"\n]{{0,100}}")?>{_GAP}'
    rf"(?=[^<\n]++\s{{0,40}}(?:</|$))",
    # name: PASSWORD, value: x
    rf'(?:{_QUOTE}|</\w{{1,10}}>)?,?(?: name="\w{{1,30}}"| \{{[^{{}}]{{0,120}}?)?{_GAP}'
    rf"(?:{_VALUE_FIELD}|<(?:value|string)>)",
    # env.PASSWORD || "x"
    rf"{_QUOTE}?\)?\]? (?:\|\||\?\?|or) (?=[\"'])",
)
# After these, it may be something else.
_NEIGHBOURS = (
    # password = String::from("x")
    rf"{_NAME_END}{_SPACE}[:=]{_SPACE}(?:(?:new )?[\w:.]{{0,40}}[(\[])?{_GAP}{_STRING_AHEAD}",
    # Password:, and x alone on a line below
    rf"{_NAME_END}:(?:\*\*)?{_NEXT_LINE}(?:```\w{{0,10}}{_NEXT_LINE})?"
    rf"(?=[^\s:]++\r?(?:\n|$))",
    # put("password", "x") and setPassword("x")
    rf"(?:{_QUOTE},|\(){_GAP}{_STRING_AHEAD}",
    # the password for staging is x
    rf"{_NAME_END}(?: (?:{_FOR})(?: [\w.'-]{{1,30}}+){{1,4}}?)?"
    rf"(?: ?:| (?:{_IS}|to|[-–—|]):?) {_SPACE}",
    # --password x
    rf"{_NAME_END}[ \t]{_SPACE}",
)
_LINKS = {link + VALUE: link in _ASSIGNMENTS for link in _ASSIGNMENTS + _NEIGHBOURS}
# here is the key, use it for staging: x
_ANNOUNCED = (
    rf"[,.]? [^\n:=]{{1,80}}+:{_GAP}(?:```\w{{0,10}}{_NEXT_LINE})?{VALUE}{_QUOTE}?\r?(?:\n|$)"
)
# use x as the token
_NAMED_AFTER = r" (?:as|is) (?:(?:the|my|y?our|an?) )?(?:[\w-]{1,20} ){0,2}\Z"
_LONGEST_VALUE = 4096

_CALL = (
    r"""[&*!]?[A-Za-z_][\w.:?>-]*+[(\[{<](?:.*[)\]},;:(>\[]|[a-z_.]*+|.*["'].*|[a-z_]++=.*)|\[.*|\(\D*+"""
    r"|await|new|lambda|func|function"
)
_ATTRIBUTE = r"[&*]?[A-Za-z_]++(?:(?:\??\.|->|::)[A-Za-z_]\w*+)++[!:]?"
# What comes before a name whose value follows after a space, or as the next argument.
_DIRECTIVE = (
    r"(?:(?:ENV|#define|setenv|setx|set(?: -\w+)?|WITH|ENCRYPTED) |machine \S+\s+login \S+\s+)\Z"
)
_SETTER = r"""(?i:put|set|define|add)\w{0,20}\(["']\Z"""


class Kind(Enum):
    PASSWORD = auto()
    """People choose it, so it can look like anything."""
    TOKEN = auto()
    """A machine usually makes it."""
    UNCLEAR = auto()
    """Such as `key`, which names many other things too."""


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    if name.lower().endswith(FOREIGN_HINTS):
        return Kind.PASSWORD
    joined = pattern(_SAME).sub("", "_".join(pieces(name[-100:])).lower())
    words = joined.split("_")
    if pattern(f"{_ABOUT}|(?:^|_){_OTHER_KEY}$").search(joined):
        return None
    if pattern(_PASSWORD).fullmatch(words[-1]) or joined.endswith("basic_auth"):
        return Kind.PASSWORD
    if pattern(f"{_TOKEN}|{_SECRET_KEY}").fullmatch(joined) or name.endswith("_KEY"):
        return Kind.TOKEN
    secret_word = pattern(f"{_PASSWORD}|{_TOKEN}|{_UNCLEAR}")
    return Kind.UNCLEAR if any(map(secret_word.fullmatch, [*words, "".join(words)])) else None


def is_secret(kind: Kind, value: str, *, assigned: bool) -> bool:
    """Whether the value is a secret, given a name that it is assigned to or only stands near."""
    found = looks(value)
    if kind is Kind.UNCLEAR:
        return found is Looks.GENERATED and not pattern(_IDENTIFIER).fullmatch(value)
    if not assigned:
        return found >= (Looks.CHOSEN if kind is Kind.PASSWORD else Looks.GENERATED)
    if found is not Looks.PLAIN:
        return found is not Looks.STAND_IN
    if pattern(_MENTION).fullmatch(value):
        return False
    return len(value) >= 3 if kind is Kind.PASSWORD else len(value) >= 6 and " " not in value


def named_values(text: str, lowered: str, hint: str) -> Iterator[Span]:
    """The secrets after each name that has the hint in it."""
    position, search = 0, pattern(hint + r"(?:[\w-]|\.\w|(?<=y) code){0,40}+").search
    while found := search(lowered, position):
        position = found.end()
        before = text[max(0, found.start() - 60) : found.start()]
        start = found.start() - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        if kind := kind_of(text[start:position]):
            if " as " in before or " is " in before:
                yield from _value_before(text, start, kind)
            for span in _values_after(text, start, position, kind):
                position = span[1]
                yield span


def _value_before(text: str, start: int, kind: Kind) -> Iterator[Span]:
    if link := pattern(_NAMED_AFTER).search(text, max(0, start - 60), start):
        earlier = text[max(0, link.start() - _LONGEST_VALUE) : link.start()].rstrip("\"'`")
        word = earlier.rpartition(" ")[2].rpartition("\n")[2].lstrip("\"'`(")
        end = max(0, link.start() - _LONGEST_VALUE) + len(earlier)
        if _is_secret_in_prose(kind, word):
            yield end - len(word), end


def _is_secret_in_prose(kind: Kind, value: str) -> bool:
    """A sentence is weak evidence, so the value has to look random, and not like code or a path."""
    if pattern(r"[(\[`]|^[~./]|://|\.[a-z]{2,4}\b").search(value) or not looks(value):
        return False
    if kind is Kind.PASSWORD:
        return is_secret(kind, value, assigned=False)
    is_short_token = kind is Kind.TOKEN and len(value) < 32 and value.isalnum()
    if is_short_token and not value.islower():
        return is_generated(value, 10)
    return is_secret(Kind.UNCLEAR, value, assigned=False)


def _values_after(text: str, start: int, end: int, kind: Kind) -> Iterator[Span]:
    name, before = text[start:end], text[max(0, start - 80) : start]
    if name == "PASS" and before.endswith("--- "):  # The result of a test in Go.
        return
    for link, assigns in _LINKS.items():
        if name.lower() == "pass" and not assigns:  # The verb.
            return
        if not (match := pattern(link).match(text, end, end + REACH)):
            continue
        span = value_span(match)
        value = text[slice(*span)]
        if match["bare"] and _is_code(name, value, match):
            continue
        if assigns:
            assigned = not _is_prose(name, before, match)
        else:
            assigned = _is_argument(name, before, text[end : span[0]], kind)
        if is_secret(kind, value, assigned=assigned):
            if match.end() >= end + REACH - 1:  # Only its start has been read.
                span = value_span(pattern(VALUE).match(text, match.start("value")) or match)
            yield span
            yield from _further_strings(text, span[1])
            return
    match = pattern(_ANNOUNCED).match(text, end, end + _LONGEST_VALUE)
    if match and _is_secret_in_prose(kind, text[slice(*value_span(match))]):
        yield value_span(match)


def _further_strings(text: str, position: int) -> Iterator[Span]:
    """The rest of a list of secrets, or of one secret that is written as several strings."""
    following = pattern(rf"{_QUOTE}(?:,|\s\+)?{_GAP}{QUOTED}")
    while match := following.match(text, position):
        if not is_secret(Kind.UNCLEAR, match["quoted"], assigned=False):
            return
        position = match.end()
        yield match.span("quoted")


def _is_code(name: str, value: str, match: re.Match[str]) -> bool:
    """An expression or a variable, which only says where the secret comes from."""
    if is_generated(value) and "(" not in value:
        return False
    if pattern(_CALL).fullmatch(match["bare"]):
        return True
    link = match.string[match.start() : match.start("bare")]
    # In a shell or a .env file, nothing is a variable.
    if (link == "=" and name.isupper()) or link == ":-" or "${" in link:
        return False
    if pattern(_ATTRIBUTE).fullmatch(value):
        return not value[-1].isdigit()
    if not pattern(r"[&*]?[A-Za-z_]+").fullmatch(value):
        return False
    in_expression = match["bare"][-1] in ",)}" or link.strip() in (":=", "==", "!=", "===", "!==")
    if in_expression or "]" in link or value == name:
        return True
    return link == " = " and bool(kind_of(value) or ("_" in value and kind_of(name) is Kind.TOKEN))


def _is_prose(name: str, before: str, match: re.Match[str]) -> bool:
    """Such as "the token: it expires", or the word that follows an empty `API_KEY=`."""
    sign, text = match.groupdict().get("sign"), match.string
    if sign == "=":
        return text[match.end("sign")] == " " and text[match.start("sign") - 1] != " "
    if sign != ":":
        return False
    if name == "PASS" or (name.lower() in ("token", "pass") and pattern(r"\w \Z").search(before)):
        return True
    return bool(match["bare"] and pattern(r" [^\s#}-]").match(text, match.end()))


def _is_argument(name: str, before: str, link: str, kind: Kind) -> bool:
    """Whether the value is given to a setter, an option or a directive."""
    if kind is Kind.PASSWORD and pattern(r"""(?:\(|(?: is| to)? )N?["']""").fullmatch(link):
        return True
    if pattern(r"""["'], ?["']""").fullmatch(link):
        return name.startswith("--") or bool(pattern(_SETTER).search(before))
    if not pattern(r"""[ \t]+["']?""").fullmatch(link):
        return False
    return name.startswith("-") or bool(pattern(_DIRECTIVE).search(before))
