"""Masking, done once on the way in, before text reaches the disk or a model.

Every pattern starts with a literal and repeats only possessively or up to a bound, so matching
takes linear time.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from mc_hooks.base import settings
from mc_hooks.base.errors import Problem

MASK = "[masked]"
MAX_DEPTH = 32

# A key's prefix, and what follows it.
TOKENS = {
    "sk-": r"(?:ant-|proj-|(?=[\w-]{0,64}[A-Z0-9]))[\w-]{16,}+",  # Anthropic, OpenAI and others
    "k_live_": r"\w{16,}+",  # Stripe
    "k_test_": r"\w{16,}+",
    "whsec_": r"\w{16,}+",
    "gh": r"[pousr]_[A-Za-z0-9]{20,}+",  # GitHub
    "github_pat_": r"\w{20,}+",
    "glpat-": r"[\w-]{16,}+",  # GitLab
    "xox": r"[a-z]-[\w-]{10,}+",  # Slack
    "xapp-": r"[\w-]{10,}+",
    "hooks.slack.com/services/": r"[\w/]{20,}+",
    "AKIA": r"[A-Z0-9]{16}",  # AWS
    "ASIA": r"[A-Z0-9]{16}",
    "AIza": r"[\w-]{30,}+",  # Google
    "ya29.": r"[\w-]{20,}+",
    "GOCSPX-": r"[\w-]{20,}+",
    "hf_": r"[A-Za-z0-9]{30,}+",  # Hugging Face
    "npm_": r"[A-Za-z0-9]{30,}+",
    "pypi-": r"Ag[\w-]{30,}+",
    "gsk_": r"[A-Za-z0-9]{30,}+",  # Groq
    "xai-": r"[A-Za-z0-9]{30,}+",
    "dop_v1_": r"[a-f0-9]{40,}+",  # DigitalOcean
    "SG.": r"[\w-]{16,40}+\.[\w-]{16,}+",  # SendGrid
    "eyJ": r"(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",  # JWT
}
_TOKENS = [
    (prefix, re.compile(re.escape(prefix) + (r"(?<![a-z]sk-)" if prefix == "sk-" else "") + rest))
    for prefix, rest in TOKENS.items()
]

_VALUE = r"""(?P<secret>"(?:[^"\\\n]|\\.){1,4096}+"|'[^'\n]{1,4096}+'|\\?["']?[^\s"']++)"""
_NAMES = ("secret", "passw", "passphrase", "_pass", "pwd", "token", "credential", "key")
_ASSIGNED = r"""(?:or|)d?s?(?P<tail>[_-][\w-]{1,40}+|\d{1,3}|)\\?["']?[ \t]{0,16}+"""
_ASSIGNED += r"(?P<sign>:=|=>|=(?!=)|:(?!:))[ \t]{0,16}+"
# These are matched against the text in lower case.
_CONTEXTS = [
    ("://", r"""[^\s:/@]{0,256}+:(?P<secret>[^\s/"']{1,512})@"""),
    ("authorization", r"""\\?["']?\]?[ \t]{0,8}+[:=][ \t]{0,8}+\\?["']?(?:[a-z]{3,10} ++)?"""
     r"""(?P<secret>[^\s"']{6,}+)"""),
    ("bearer ", r"(?P<secret>[\w.~+/=-]{20,}+)"),
    ("--password ", _VALUE),
    ("--token ", _VALUE),
    ("--api-key ", _VALUE),
    ("curl ", r"""[^\n]{0,200}?(?:-u|--user) ["']?[^\s:]{1,100}+:(?P<secret>[^\s"']++)"""),
]  # fmt: skip
_IN_CONTEXT = [(hint, re.compile(re.escape(hint) + rest)) for hint, rest in _CONTEXTS]
_NAMED = [(name, re.compile(name + _ASSIGNED)) for name in _NAMES]
_ASSIGNED_VALUE = re.compile(_VALUE)
_SECRET_KEY = re.compile(
    r"(?i:(?:api|access|private|secret|signing|encryption|auth|account|master)[_-]?key)$|[A-Z]_KEY$"
)
_HARMLESS_TAIL = re.compile(
    r"[_-](?:file|path|dir|ur[il]|name|count|limit|type|ttl|len|length|size|budget|usage|env)s?$"
)
_HARMLESS_VALUE = re.compile(
    r"\[masked\].*|\$\{?[A-Z_]+\}?|\$[({].*|[\[{(]|(?:os|process)\.(?:get)?env.*|[a-z_.]+\(.*"
    r"|(?:str|int|string|bool|bytes|[Nn]one|null|[Tt]rue|[Ff]alse)\W*"
)
_PRIVATE_TAG = re.compile(r"<(/?)private\s{0,8}>", re.IGNORECASE)
_KEY_BLOCK = re.compile(r"-----(BEGIN|END) [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----")


class Masker:
    """Masks the built-in patterns and the user's own `secret-patterns`."""

    def __init__(self) -> None:
        self._own = [compile_pattern(pattern) for pattern in settings.texts("secret-patterns")]

    def text(self, text: str, limit: int | None = None) -> str:
        """The text, safe to store. Past `limit` characters it loses its middle, after masking."""
        if "<" in text:
            text = _without_private(text)
        if "-----" in text:
            text = _without_key_blocks(text)
        for pattern in self._own:
            text = pattern.sub(lambda match: MASK if match[0] else "", text)
        if limit and len(text) > limit:
            # What is left to find lies within one line, so whole lines can go unread.
            head, tail = text.find("\n", limit // 2), text.rfind("\n", 0, -(limit // 2))
            if 0 <= head < tail:
                text = f"{text[:head]}\n[…]{text[tail:]}"
        text = storable(_without_spans(text, sorted(_secret_spans(text))))
        return shorten(text, limit) if limit else text

    def json(self, value: Any, limit: int | None = None, depth: int = 0) -> Any:
        """A JSON value with every string masked, and every value whose key says secret."""
        if isinstance(value, str):
            return self.text(value, limit)
        if not isinstance(value, dict | list | tuple):
            return value
        if depth >= MAX_DEPTH:
            return "[…]"
        if not isinstance(value, dict):
            return [self.json(item, limit, depth + 1) for item in value]
        return {
            self.text(str(key)): MASK
            if isinstance(item, str | int) and _names_a_secret(str(key))
            else self.json(item, limit, depth + 1)
            for key, item in value.items()
        }


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Problem(f"secret-patterns: {pattern!r} is no regular expression: {error}") from None


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters: the start and the end."""
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]}[…]{text[-half:]}"


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which SQLite and UTF-8 cannot hold."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", " ")


@lru_cache(maxsize=1024)
def _names_a_secret(key: str) -> bool:
    return any(start > len(key) for start, _ in _secret_spans(f'{key}="value"'))


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    for prefix, pattern in _TOKENS:
        if prefix in text:
            yield from (match.span() for match in pattern.finditer(text))
    lowered = text.replace("İ", "I").lower()  # That one letter would change the length.
    for hint, pattern in _IN_CONTEXT:
        if hint in lowered:
            for match in pattern.finditer(lowered):
                if not _HARMLESS_VALUE.fullmatch(text, *match.span("secret")):
                    yield match.span("secret")
    for name, pattern in _NAMED:
        position = 0 if name in lowered else len(text)
        while position < len(text) and (found := pattern.search(lowered, position)):
            value = _ASSIGNED_VALUE.match(text, found.end()) if _says_secret(text, found) else None
            if value and not _is_harmless(text, found["sign"], value):
                yield value.span()
            position = (value or found).end()


def _says_secret(text: str, name: re.Match[str]) -> bool:
    start = name.start()
    if _HARMLESS_TAIL.search(name["tail"]) or name[0].startswith("tokens"):
        return False
    if name[0].startswith("key"):
        return bool(_SECRET_KEY.search(text, max(0, start - 12), start + 3))
    return not (name[0].startswith("pwd") and text.startswith("/", name.end()))


def _is_harmless(text: str, sign: str, value: re.Match[str]) -> bool:
    """Code that refers to a secret, or prose such as "the token: it expires"."""
    prose = sign == ":" and value[0].isalpha() and text.startswith(" ", value.end())
    return prose or bool(_HARMLESS_VALUE.fullmatch(value[0].strip("\"'")))


def _without_spans(text: str, spans: list[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in spans:
        if start >= position:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*kept, text[position:]]) if spans else text


def _without_private(text: str) -> str:
    """A block that is never closed runs to the end of the text."""
    kept, position, depth = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not depth:
            kept.append(text[position : tag.start()])
        depth = max(0, depth - 1) if tag[1] else depth + 1
        position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def _without_key_blocks(text: str) -> str:
    """A block whose start or end was cut off runs to that end of the text."""
    spans: list[tuple[int, int]] = []
    start = None
    for edge in _KEY_BLOCK.finditer(text):
        if edge[1] == "END":
            spans.append((start if start is not None else spans[-1][1] if spans else 0, edge.end()))
            start = None
        elif start is None:
            start = edge.start()
    return _without_spans(text, spans if start is None else [*spans, (start, len(text))])
