"""Secrets that are known by their place: in an address, a header, a call or a command."""

from collections.abc import Iterator
from typing import NamedTuple

from mc_hooks.base.secrets.values import REACH, VALUE, Looks, Span, looks, pattern, value_span

_AUTHORIZATION = r"""authorization\\?["']?\]?[ \t]{0,8}+[:=,][ \t]{0,8}+\\?["'`]?"""
_CREDENTIAL = r"""(?P<secret>[^\s"'`\\]{6,}+)"""
_USER_AND_PASSWORD = (
    r"""\w{0,20}+ ?=? ?\((?:[\w.]{1,40}, )?(?:["'][^"'\n]{0,80}+["']|\w{1,40}), ?"""
    r"""["'](?P<secret>[^"'\n]{1,200}+)["']\)"""
)
_HOST = r"(?:(?:[\w-]{1,63}+\.){1,8}(?:[a-z]{2,20}|\d{1,3})[:/]|localhost|[\w-]{1,63}+:\d)"
_ORACLE_LOGIN = (
    r"""(?: [^\s/]{1,40}+){0,4}? ["']?(?:userid=)?\w{1,64}+/"""
    r"""(?P<secret>"[^"\n]{1,256}+"|[^\s@"']++)"""
)
# A wallet's phrase has 12 to 24 words of 3 to 8 letters, which may be numbered.
_WALLET_WORDS = (
    r"""(?:[ _]words)?(?: for(?: \w{1,20}){1,3}?)?["'*]{0,2}"""
    r"""(?: (?:is|are):?| ?[:=])[\s"'`*]{1,12}+"""
    r"(?P<secret>(?:(?:\d\d?[.)] ?)?[a-z]{3,8}+,?\s{1,4}+){11,23}(?:\d\d?[.)] ?)?[a-z]{3,8}\b)"
)


class _Place(NamedTuple):
    """A pattern for text in lower case, and the least that its secret has to look like."""

    expression: str
    least: Looks = Looks.PLAIN


# Each is tried only on text that has the hint under which it is listed.
_PLACES = {
    "://": [
        _Place(
            r"""://[^\s:/"']{0,256}+:(?!\d{1,5}[/?#]|\$|\{)"""
            r"""(?P<secret>[^\s"'/]{1,256}|[^\s"'@]{1,256}+)@"""
        ),
        # A password with both @ and / in it, where what follows the first @ is no host.
        _Place(
            r"""://[^\s:/"'@]{0,256}+:(?!\d{1,5}[/?#]|\$|\{)"""
            rf"""(?P<secret>[^\s"'@]{{1,128}}+@(?!{_HOST})(?:(?!://|[?&]\w{{1,30}}=)[^\s"']){{1,128}})"""
            r"(?<!/)@(?=[\w\[])"
        ),
        _Place(r"://(?P<secret>[\w-]{16,256}+)@", Looks.GENERATED),
    ],
    "jdbc:": [_Place(r"oracle:thin:\w{1,64}+/(?P<secret>[^\s@]{1,256}+)@")],
    **{
        name: [_Place(name + _ORACLE_LOGIN)]
        for name in ("sqlplus", "expdp", "impdp", "rman target")
    },
    **{name: [_Place(name + _WALLET_WORDS)] for name in ("phrase", "seed", "mnemonic")},
    "@tcp(": [_Place(r":(?P<secret>[^\s:@]{1,128}+)@tcp\(")],  # MySQL in Go
    "auth": [
        _Place(_AUTHORIZATION + r"(?:bearer|basic|token) ++" + _CREDENTIAL),
        _Place(_AUTHORIZATION + r"(?:[a-z]{3,10} ++)?" + _CREDENTIAL, Looks.CHOSEN),
        _Place("auth" + _USER_AND_PASSWORD),
    ],
    "bearer ": [_Place(r"bearer (?P<secret>[\w.~+/=-]{12,}+)", Looks.CHOSEN)],
    "cred": [_Place("credential" + _USER_AND_PASSWORD)],
    "connect": [_Place("connect" + _USER_AND_PASSWORD, Looks.CHOSEN)],
    "login": [
        _Place("login" + _USER_AND_PASSWORD),
        _Place(r"login (?:with|as) [\w@.-]{1,64}+ ?[/:] ?(?P<secret>\S++)", Looks.CHOSEN),
        _Place(r"login (?P<secret>[\w.-]++)", Looks.GENERATED),
    ],
    " by '": [_Place(r"identified (?:with \w{1,40} )?by '(?P<secret>[^'\n]{1,256}+)")],
    ":5432:": [_Place(r":5432:[\w*-]{1,64}+:[\w*.-]{1,64}+:(?P<secret>\S++)")],  # .pgpass
    "echo ": [
        _Place(
            r"""echo (?:-n )?["']?(?:\w{1,32}:)?(?P<secret>[^\s"'|]{1,500}+)["']? ?\| ?"""
            r"(?:sudo -s|(?:sudo )?chpasswd|[^\n|]{0,200}?--(?:password-stdin|with-token))"
        )
    ],
    "pass": [
        _Place(
            r"htpasswd -[a-z]{0,4}b[a-z]{0,4} (?:\S{1,200}+ ){1,2}(?P<secret>[^\s>|;&]++)",
            Looks.CHOSEN,
        )
    ],
    "securestring ": [_Place(r"""securestring (?:-string )?["'](?P<secret>[^"'\n]{1,256}+)""")],
}

# An option that gives a password, and the programs for which it does.
_OPTIONS = {
    "-p": r"sshpass|(?:docker|podman|helm registry|az|oc|cf) login|mongo\w*",
    "-P": r"sqlcmd|bcp|(?:un)?zip|mosquitto_\w+|ipmitool",
    "-a": r"redis-cli|valkey-cli|https?(?= )",
    "-w": r"ldap\w+|add-generic-password",
    "-u": r"curl",
    "--user": r"curl",
    "-b": r"secret set",
    "--body": r"secret set",
}
_OPTION = rf" -(?:{'|'.join(option[1:] for option in _OPTIONS)})[ =]?(?=\S)"
_OPTION_HINTS = {f" {option.lower()}" for option in _OPTIONS}
HINTS = {*_PLACES, *_OPTION_HINTS, "cookie"}


def placed_values(text: str, lowered: str, hint: str) -> Iterator[Span]:
    if hint in _OPTION_HINTS:
        yield from _options(text)
    elif hint == "cookie":
        yield from _cookies(text, lowered)
    for place in _PLACES.get(hint, ()):
        for match in pattern(place.expression).finditer(lowered):
            if looks(text[slice(*match.span("secret"))]) >= place.least:
                yield match.span("secret")


def _cookies(text: str, lowered: str) -> Iterator[Span]:
    for header in pattern(r"""cookie["']?(?:: ?["']?| ["'])([^\n"']++)""").finditer(lowered):
        for cookie in pattern(r"=([^\s;]++)").finditer(text, *header.span(1)):
            if looks(cookie[1]) >= Looks.CHOSEN:
                yield cookie.span(1)


def _options(text: str) -> Iterator[Span]:
    for option in pattern(_OPTION).finditer(text):
        before = text[max(0, option.start() - REACH) : option.start() + 1].replace("\\\n", " ")
        command = pattern(r"[\n;|]|&&").split(before)[-1]
        programs = _OPTIONS[option[0].strip(" =")]
        if option[0] == " -p":  # MySQL takes the word after `-p ` for a database.
            programs += r"|mysql\w*|mariadb\S*|7za?"
        program = pattern(rf"\b(?:{programs})\b").search(command)
        if not program or (program[0] == "sshpass" and command[program.end() :].strip()):
            continue
        if value := pattern(VALUE).match(text, option.end(), option.end() + 4096):
            start, end = value_span(value)
            least = Looks.PLAIN
            if program[0] in ("curl", "http", "https"):  # These take user:password, or a token.
                user, _, password = text[start:end].partition(":")
                if password:
                    start += len(user) + 1
                else:
                    end, least = start + len(user), Looks.GENERATED
            if looks(text[start:end]) >= least:
                yield start, end
