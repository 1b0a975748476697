"""Values that are secret by where they stand: in a block, a column, a URL or a command."""

import re
from collections.abc import Iterator

from mc_hooks.base.secrets.named import Kind, is_secret, kind_of
from mc_hooks.base.secrets.values import REACH, VALUE, Looks, Span, looks, pattern, value_span

_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = "[A-Za-z0-9+/=]"
# Full lines may have headers, quotes or line numbers between them. Short ones stand alone.
_KEY_LINES = (
    rf"(?:(?s:.){{0,120}}?(?<!{_BASE64}){_BASE64}{{40,}}+)*+"
    rf"(?:(?:\r?\n|\\n)[ \t]*+{_BASE64}++(?=[\r\n\\\"]|\Z))*+"
)
_MENTIONED = r"""[`"']?[.,]?(?: [A-Za-z][a-z]{0,12}){2} """

_OPENER = r""":(?: ++[|>][-+\d]{0,2}[ \t]*+\r?\n|\r?\n(?=\+?[ \t]*+- ))"""
# A list's dash and a diff's sign count as indentation.
_LINE = r"(?P<indent>[ \t+-]*+)(?P<content>[^\r\n]*+)\r?\n?"

COLUMN_HINTS = {"pass", "pw", "secret", "token", "key"}
_SEPARATORS = (",", ";", "\t", "|", "│", "  ")
_LONGEST_HEADING = 2000
_HEADING = r"""["']?(?:[^\W\d][\w .#/()-]{0,40}+|#)["']?|"""
_RULE = r"[-+=|:─┼├┤ \t]++\r?"

_AUTHORIZATION = r"""authorization\\?["']?\]?[ \t]{0,8}+[:=,][ \t]{0,8}+\\?["'`]?"""
_CREDENTIAL = r"""(?P<secret>[^\s"'`\\]{6,}+)"""
_USER_AND_PASSWORD = (
    r"""\w{0,20}+ ?=? ?\((?:[\w.]{1,40}, )?(?:["'][^"'\n]{0,80}+["']|\w{1,40}), ?"""
    r"""["'](?P<secret>[^"'\n]{1,200}+)["']\)"""
)
_HOST = r"(?:(?:[\w-]{1,63}+\.){1,8}(?:[a-z]{2,20}|\d{1,3})[:/]|localhost|[\w-]{1,63}+:\d)"
_URL_PASSWORD = (
    r"""://[^\s:/"']{0,256}+:(?!\d{1,5}[/?#]|\$|\{)"""
    r"""(?P<secret>[^\s"'/]{1,256}|[^\s"'@]{1,256}+)@"""
)
# A password with both @ and / in it, where what follows the first @ is no host.
_URL_PASSWORD_WITH_AT = (
    r"""://[^\s:/"'@]{0,256}+:(?!\d{1,5}[/?#]|\$|\{)"""
    rf"""(?P<secret>[^\s"'@]{{1,128}}+@(?!{_HOST})(?:(?!://|[?&]\w{{1,30}}=)[^\s"']){{1,128}})"""
    r"(?<!/)@(?=[\w\[])"
)
_PIPED_PASSWORD = (
    r"""echo (?:-n )?["']?(?:\w{1,32}:)?(?P<secret>[^\s"'|]{1,500}+)["']? ?\| ?"""
    r"(?:sudo -s|(?:sudo )?chpasswd|[^\n|]{0,200}?--(?:password-stdin|with-token))"
)
_HTPASSWD = r"htpasswd -[a-z]{0,4}b[a-z]{0,4} (?:\S{1,200}+ ){1,2}(?P<secret>[^\s>|;&]++)"
_SECURE_STRING = r"""securestring (?:-string )?["'](?P<secret>[^"'\n]{1,256}+)"""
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


def without_private(text: str) -> str:
    """A block that is never closed runs to the end of the text."""
    kept, position, depth = [], 0, 0
    for tag in pattern(r"(?i)<(/?)private\s{0,8}>").finditer(text):
        if not depth:
            kept.append(text[position : tag.start()])
        depth = max(0, depth - 1) if tag[1] else depth + 1
        position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def blocks(text: str) -> list[Span]:
    spans = list(_private_keys(text)) if "PRIVATE KEY" in text else []
    if "\n" in text:
        spans += _yaml_blocks(text)
        if "kind: Secret" in text:
            spans += _kubernetes_secrets(text)
        if "Private-Lines: " in text:  # PuTTY
            keys = pattern(rf"Private-Lines: \d++((?:\s++{_BASE64}++(?!\S))++)").finditer(text)
            spans += [key.span(1) for key in keys]
        if "|" in text and "\n|" in text:
            spans += _table_columns(text)
    return spans


def _private_keys(text: str) -> Iterator[Span]:
    """A key may have lost its first or its last line. An edge without a key is only a mention."""
    edges = list(pattern(_KEY_EDGE).finditer(text))
    for before, edge, after in zip([None, *edges], edges, [*edges[1:], None], strict=False):
        if edge[1] == "END":
            above = text[before.end() if before else 0 : edge.start()]
            if length := _key_length(above[::-1]):
                yield edge.start() - length, edge.end()
            continue
        below = text[edge.end() : after.start() if after else None]
        if length := _key_length(below):
            yield edge.start(), after.end() if after and after[1] == "END" else edge.end() + length


def _key_length(text: str) -> int:
    lines = pattern(_KEY_LINES).match(text)
    return lines.end() if lines and not pattern(_MENTIONED).match(text) else 0


def _yaml_blocks(text: str) -> Iterator[Span]:
    position = 0
    while opener := pattern(_OPENER).search(text, position):
        position = opener.end()
        key = text[text.rfind("\n", 0, opener.start()) + 1 : opener.start()]
        if not (kind := kind_of(key[-100:].rpartition(" ")[2])):
            continue
        lines = list(_lines_below(text, key, position))
        if opener[0].startswith(": ") and kind is not Kind.UNCLEAR:
            if lines and looks(lines[0]["content"]):
                yield lines[0].start() + _margin(lines[0]), lines[-1].end("content")
        else:
            for line in lines:
                if is_secret(kind, line["content"], assigned=False):
                    yield line.span("content")
        if lines and opener[0].startswith(": "):
            position = lines[-1].end()


def _margin(line: re.Match[str]) -> int:
    return len(line["indent"].rstrip("+-"))


def _lines_below(text: str, key: str, position: int) -> Iterator[re.Match[str]]:
    """The lines from `position` on that are indented more than the line `key`."""
    depth = len(key) - len(key.lstrip(" \t+-"))
    for line in pattern(_LINE).finditer(text, position):
        if line["content"]:
            if len(line["indent"]) <= depth:
                return
            yield line


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value under `data`, whatever its name."""
    for document in pattern(r"(?s).+?(?:\n\+?---|\Z)").finditer(text):
        if not pattern(r"kind: Secret\b").search(document[0]):
            continue
        position = document.start()
        opener = pattern(r"(?m)^([ +-]*+)(?:data|stringData):\r?\n")
        while data := opener.search(text, position, document.end()):
            position = data.end()
            for line in _lines_below(text, data[1], position):
                position = line.end()
                value = line["content"].split(": ", 1)[-1]
                if looks(value.strip("\"'")):
                    yield line.end("content") - len(value), line.end("content")


def _table_columns(text: str) -> Iterator[Span]:
    """The cells of a Markdown table that are under a heading such as Password."""
    for table in pattern(r"\|\r?\n\|[ :|-]++\r?\n((?:\|.*+\n?)++)").finditer(text):
        headings = text[text.rfind("\n", 0, table.start()) + 1 : table.start()].split("|")[1:]
        kinds = [kind_of(heading.strip()) for heading in headings]
        for row in pattern(r".++").finditer(text, *table.span(1)):
            cells = pattern(r"\|[ `]*+([^\s|`]*+)[^|]*+").finditer(text, *row.span())
            for kind, cell in zip(kinds, cells, strict=False):
                if kind and is_secret(kind, cell[1], assigned=False):
                    yield cell.span(1)


def column_values(text: str, lowered: str, hint: str) -> Iterator[Span]:
    """The secrets below each line of headings that has the hint in it."""
    # In `lowered`, a line of a drawn box is a question mark.
    search = pattern(hint + r"""\w{0,20}+["']?(?:  | ?[,;\t|?\r\n])""").search
    position = 0
    while (found := search(lowered, position)) and (end := text.find("\n", found.start())) > 0:
        start, position = text.rfind("\n", 0, found.start()) + 1, end
        if end - start > _LONGEST_HEADING:
            continue
        for separator in filter(text[start:end].strip().__contains__, _SEPARATORS):
            kinds = _kinds(text[start:end], separator)
            for row, cells in _rows(text, end + 1, separator, len(kinds)) if any(kinds) else ():
                position = row.end()
                # Code puts a space after a comma, so there the value has to look like a secret.
                is_csv = separator in ",;" and " " not in text[start:end] and bool(cells[-1][0])
                for kind, (value, at) in zip(kinds, cells, strict=True):
                    if kind and is_secret(kind, value, assigned=is_csv):
                        yield at, at + len(value)
            if position > end:
                break


def may_run_through(text: str, position: int) -> bool:
    """Whether the line that starts at this position may be a row under a secret's heading."""
    above = text[text.rfind("\n", 0, position - 1) + 1 : position].strip()
    line = text[position : text.find("\n", position)].strip()
    if not any(each in line and (each in above or "-+" in above) for each in _SEPARATORS):
        return False
    lowered = text.encode("ascii", "replace").lower().decode()
    return any(any(column_values(text, lowered, hint)) for hint in COLUMN_HINTS if hint in lowered)


def _kinds(line: str, separator: str) -> list[Kind | None]:
    """What each column holds, if the line is made of headings."""
    names = [name for name, _ in _cells(line, 0, len(line), separator)]
    if sum(map(bool, names)) < 2 or not all(map(pattern(_HEADING).fullmatch, names)):
        return []
    if separator == "  ":  # Aligned settings and fields start with a name, and have no headings.
        names[0] = ""
    return [kind_of(name) if name.count(" ") < 3 else None for name in names]


def _rows(
    text: str, position: int, separator: str, width: int
) -> Iterator[tuple[re.Match[str], list[tuple[str, int]]]]:
    for row in pattern(r"(.*+)\n?").finditer(text, position):
        if not pattern(_RULE).fullmatch(row[1]):
            if len(cells := _cells(text, *row.span(1), separator)) != width:
                return
            yield row, cells


def _cells(text: str, start: int, end: int, separator: str) -> list[tuple[str, int]]:
    """Each cell of a line, without its quotes and padding, and where it starts."""
    cell = pattern(rf'( *+)(?:"((?:[^"]|"")*+)")?+(.*?)({re.escape(separator)}|\Z)')
    cells = []
    while match := cell.match(text, start, end):
        group = 2 if match[2] else 3
        cells.append((match[group].rstrip(), match.start(group)))
        if not match[4]:
            break
        start = match.end()
    return cells


# A hint, a pattern for lower-case text that has it, and the least that a secret has to look like.
_PLACES = (
    ("://", _URL_PASSWORD, Looks.PLAIN),
    ("://", _URL_PASSWORD_WITH_AT, Looks.PLAIN),
    ("://", r"://(?P<secret>[\w-]{16,256}+)@", Looks.GENERATED),
    ("jdbc:", r"oracle:thin:\w{1,64}+/(?P<secret>[^\s@]{1,256}+)@", Looks.PLAIN),
    *((n, n + _ORACLE_LOGIN, Looks.PLAIN) for n in ("sqlplus", "expdp", "impdp", "rman target")),
    *((n, n + _WALLET_WORDS, Looks.PLAIN) for n in ("phrase", "seed", "mnemonic")),
    ("@tcp(", r":(?P<secret>[^\s:@]{1,128}+)@tcp\(", Looks.PLAIN),  # MySQL in Go
    ("auth", _AUTHORIZATION + r"(?:bearer|basic|token) ++" + _CREDENTIAL, Looks.PLAIN),
    ("auth", _AUTHORIZATION + r"(?:[a-z]{3,10} ++)?" + _CREDENTIAL, Looks.CHOSEN),
    ("bearer ", r"bearer (?P<secret>[\w.~+/=-]{12,}+)", Looks.CHOSEN),
    *((n, n + _USER_AND_PASSWORD, Looks.PLAIN) for n in ("auth", "credential", "login")),
    ("connect", "connect" + _USER_AND_PASSWORD, Looks.CHOSEN),
    ("login", r"login (?:with|as) [\w@.-]{1,64}+ ?[/:] ?(?P<secret>\S++)", Looks.CHOSEN),
    ("login", r"login (?P<secret>[\w.-]++)", Looks.GENERATED),
    (" by '", r"identified (?:with \w{1,40} )?by '(?P<secret>[^'\n]{1,256}+)", Looks.PLAIN),
    (":5432:", r":5432:[\w*-]{1,64}+:[\w*.-]{1,64}+:(?P<secret>\S++)", Looks.PLAIN),  # .pgpass
    ("echo ", _PIPED_PASSWORD, Looks.PLAIN),
    ("htpasswd", _HTPASSWD, Looks.CHOSEN),
    ("securestring ", _SECURE_STRING, Looks.PLAIN),
)


def placed_values(text: str, lowered: str) -> Iterator[Span]:
    if " -" in text:
        yield from _options(text)
    if "cookie" in lowered:
        yield from _cookies(text, lowered)
    for hint, expression, least in _PLACES:
        for match in pattern(expression).finditer(lowered) if hint in lowered else ():
            if looks(text[slice(*match.span("secret"))]) >= least:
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
