"""What a value looks like: a known token, generated, chosen by a person, or only a stand-in."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache

Span = tuple[int, int]

REACH = 300
"""Outside a block, what marks a value as secret is at most this far above the value's line."""

pattern = cache(re.compile)
"""Patterns are compiled on first use, because hooks import this package and rarely mask."""


QUOTED = (
    r"""(?:[bruNL@]|)(?P<quote>\"{3}|'{3}|\\{0,3}["']|[`“])"""
    r"""(?:(?<=\"{3}|'{3})\s{1,40}+)?"""
    r"(?P<quoted>(?:(?!(?P=quote))(?:[^\\\n“”]|\\.))++)"
)
BARE = r"""(?P<bare>(?:[^\s"'`&;<\\]++|[&;](?![\w ]{1,30}=|\s)|<(?!/)|\\(?![nr"'])|["'](?=\w))++)"""
VALUE = f"(?P<value>{QUOTED}|{BARE})"

_STAND_IN = (
    r"\W*+|\[mas.*|\[….*|\$[({].*|\$[A-Z_][A-Z_0-9]*+|\$[a-z_:]++|\$(?:env:)?[A-Za-z_]++|\$\d"
    r"|[#%]?\{(?:\{.*|\D*+|.*\})|<[^>]*+>?|%\w++%|%(?:\(\w++\))?[sqvd]|.{0,12}(?:\.\.\.|…|\*\*\*)|!\w++"
    r"|(?i:[\w-]{0,12}x{4,}+|(?:[a-z]{1,6}[_-])?(?:your[_ -][a-z_ -]*+|test[_-]key)"
    r"|\[?(?:redacted|hidden|filtered)\]?|(?:secret)?str|string|int|bool|boolean|bytes|text|any|none|null|nil"
    r"|undefined|true|false|yes|no|required|optional|include|omit|same-origin|inherit|read|write)"
    r"|(?:/[a-z_.][\w.-]*+)++/?|https?://[^@]*+"
)
_PATH = r"(?:~|\.\.?|[A-Z]:|/(?:[a-z]{3,}+|Users|Volumes))[/\\]"
"""How a path begins. Its folders may have random names."""
_TECHNICAL = (
    r"(?i)(?:sha|md|base|oauth|utf|argon|pbkdf|aes|rsa|[hre]s|u?int|v)-?\d.*|.*\.[a-z]{2,4}"
)
_PIECE = r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++"
_WORD = r"(?i)(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^u]|[jvz][^aeiouy]))[a-z]{3,}"

# Prefixes that ordinary text does not have. The rest is letters, digits, dashes and dots.
_PREFIXES = (
    r"sk-(?:ant|proj|svcacct|admin|or)-|[sr]k_(?:live|test|prod)_|whsec_",  # Models, Stripe
    r"gh[pousr]_|github_pat_|GR1348941|_gitlab_session=",
    r"gl(?:pat|cbt|dt|ffct|ft|imt|agent|oas|ptt|rt|soat|sa)[-_]",  # GitLab, Grafana
    r"xox[a-z]-|xoxe\.|xapp-",  # Slack
    r"AIza|ya29\.|GOCSPX-|1//0",  # Google
    r"do[opr]_v1_|HRKU-|fo1_|tk-us-|sha256~|dckr_(?:pat|oat)_|tskey-|pscale_(?:tkn|oauth|pw)_",
    r"hv[sbr]\.|dp\.(?:pt|st|sa|ct)\.|AGE-SECRET-KEY-1|sb_secret_",  # Vault, Doppler, age
    r"pypi-Ag|rubygems_|CLOJARS_|AKCp|cmVmd",  # Package registries
    r"ATATT|ATCTT|ATBB|lin_(?:api|oauth)_|PMAK-|NR(?:AK|JS|II)-|dt0c01\.|sntryu_|sgp_|squ_",
    r"shp(?:at|ca|pa|ss)_|shippo_(?:live|test)_|duffel_(?:live|test)_|EZ[AT]K|sq0(?:atp|csp)-",
    r"FLW(?:SEC|PUB)K(?:_TEST)?-|xkeysib-|SG\.|fio-u-|s-s4t2(?:ud|af)-|sm_[aps]at_|p8e-",
    r"nvapi-|pplx-|lsv2_(?:pt|sk)_|figd_",
)
# Prefixes that could start an identifier, so the rest must be one long run of letters and digits.
_SHORT_PREFIXES = r"hf_|api_org_|npm_|gsk_|xai-|r8_|sbp_|ntn_|secret_|pnu_|rdme_|ico-|pul-|key-|sk_"
_BASE64_PREFIXES = (
    r"ops_eyJ|ABSK|bedrock-api-key-|glc_|fm[12][ar]?_|sntrys_|eyJrIjoi"
    r"|ZXlK|LS0tLS1CRUdJT"  # A JWT or a PEM block, encoded once more
)
_OTHERS = (
    r"sk-(?=[\w-]{0,64}[A-Za-z0-9]{16})[\w-]++",
    r"(?:A3T[A-Z0-9]|AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",  # AWS
    r"LTAI[A-Za-z0-9]{12,20}\b",  # Alibaba
    r"ey(?<![\w-]ey)[\w-]{9,}+\.[\w-]{8,}+\.[\w-]*+",  # JWT
    r"A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}",  # 1Password
    r"pat[A-Za-z0-9]{14}\.[a-f0-9]{64}",  # Airtable
    r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}",  # Harness
    r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}+",  # Authress
    r"4b1d[A-Za-z0-9]{38}\b",  # ClickHouse
    r"v1\.0-[a-f0-9]{24}-[a-f0-9]{146}",  # Cloudflare
    r"dapi[a-f0-9]{32}(?:-\d)?",  # Databricks
    r"EAA[A-Z][\w-]{22,}+",  # Facebook, Square
    r"API-[A-Z0-9]{26}\b",  # Octopus
    r"SK[a-fA-F0-9]{32}\b",  # Twilio
    r"s\.(?=[A-Za-z]{0,23}\d)[A-Za-z0-9]{24}(?![\w(])",  # Older Vault
    r"[\w~.]{3}\dQ~[\w~.-]{31,34}",  # Microsoft Entra
    r"[MNO][\w-]{23,27}+\.[\w-]{6}\.[\w-]{27,}+",  # Discord
    r"(?:bot)?\d{8,10}+:AA[\w-]{30,}+",  # Telegram
    r"\d{15,16}+[|%][\w-]{27,40}+",  # Facebook
    r"[a-f0-9]{32}-us\d\d?\b",  # Mailchimp
    r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}+",  # Terraform
    r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",  # MaxMind
    r"\$(?:apr1|2[aby]|[156y]|argon2i?d?)\$[\w./$=,+]{20,}+",  # Password hashes
    r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/+]{20,}+",
    r"discord(?:app)?\.com/api/webhooks/[\w/-]{20,}+",
    r"webhook\.office\.com/webhookb2/[\w@/-]{20,}+",
)
_TOKEN = r"(?a)(?<![A-Za-z0-9])(?=\S{{16}})(?:{})".format(
    "|".join(
        [
            rf"(?:{'|'.join(_PREFIXES)})(?P<rest>[\w=.-]{{9,}}[\w=-])",
            rf"(?:{_SHORT_PREFIXES})[A-Za-z0-9]{{30,}}+",
            rf"(?:{_BASE64_PREFIXES})[\w+/=-]{{24,}}+",
            *_OTHERS,
        ]
    )
)

# Every token has a long run of word characters, and most text has few. They are found by turning
# each such character into x and each space into " ", which is far quicker than any pattern.
_OUTLINE = bytes(
    ord("x" if chr(code).isalnum() or chr(code) in "_-" else " " if code <= 32 else ".")
    for code in range(256)
)
_LONG_RUN = b"x" * 16
# Most long runs are names and paths, which seldom have this.
_UNLIKE_A_NAME = r"[0-9A-Z](?:[0-9A-Z]|(?<=\d)[a-z]|[a-z]{1,2}[A-Z0-9])|_[a-z]{30}"


class Looks(IntEnum):
    """The less clearly a name says secret, the more its value has to look like one."""

    STAND_IN = 0
    PLAIN = 1
    CHOSEN = 2
    GENERATED = 3


def looks(value: str) -> Looks:
    if pattern(_PATH).match(value):
        return Looks.STAND_IN
    if is_generated(value) and value[0] not in "$<{[" and "://" not in value:
        return Looks.GENERATED
    if pattern(_STAND_IN).fullmatch(value):
        return Looks.STAND_IN
    mixed = bool(pattern(r"(?=.*\d|.*[!@#$%^&*]\w)(?=.*[A-Za-z]{2})\S{6,}").fullmatch(value))
    mixed = mixed or (value.isalpha() and len(pieces(value[:64])) > 4 and is_generated(value, 10))
    return Looks.CHOSEN if mixed and not pattern(_TECHNICAL).fullmatch(value) else Looks.PLAIN


def is_generated(value: str, shortest: int = 16) -> bool:
    """Long, and not mostly made of words that can be pronounced."""
    if len(value) < shortest or " " in value or not pattern(r"[A-Za-z0-9]{8}").search(value):
        return False
    parts = pieces(value[:64])
    letters = sum(len(part) for part in parts if part.isalpha())
    in_words = sum(len(part) for part in parts if pattern(_WORD).fullmatch(part))
    return letters >= 4 and len(parts) >= 3 and in_words < 0.65 * sum(map(len, parts))


def pieces(name: str) -> list[str]:
    """The words and numbers of a name in any style, such as `dbPassword2` or `DB_PASSWORD`."""
    return pattern(_PIECE).findall(name)


def value_span(match: re.Match[str]) -> Span:
    """Where a VALUE lies, without its quotes or the punctuation that follows it."""
    if match["quoted"]:
        return match.span("quoted")
    start = match.start("bare")
    return start, start + len(match["bare"].rstrip(",;.)]}>"))


def tokens(text: str, plain: bytes) -> list[Span]:
    """`plain` is the text in ASCII, with a question mark for every other character."""
    outline, spans, end = plain.translate(_OUTLINE) + b" ", [], 0
    while (run := outline.find(_LONG_RUN, end)) >= 0:
        start, end = outline.rfind(b" ", 0, run) + 1, outline.find(b" ", run)
        if pattern(_UNLIKE_A_NAME).search(text, run, end):
            spans += [(start + left, start + right) for left, right in _in_word(text[start:end])]
    return spans


def _in_word(word: str) -> Iterator[Span]:
    if "\\" in word or "%" in word:  # The letter that ends an escape is no part of a token.
        word = pattern(r"\\[nrt]|%(?:20|22|3[AD])").sub(lambda escape: " " * len(escape[0]), word)
    for token in pattern(_TOKEN).finditer(word):
        if not (token["rest"] and pattern(r"[a-z_.-]+|[A-Z_]+").fullmatch(token["rest"])):
            yield token.span()
