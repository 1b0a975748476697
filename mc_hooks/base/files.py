"""Reading text as people save it, and writing it so that a crash leaves the old or the new."""

import io
import os
import time

from mc_hooks.base.errors import Problem

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import IO, TextIO

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""By preference: what reads as UTF-8 is UTF-8, though it would also read as Windows-1252."""


def decode(data: bytes, name: str | os.PathLike[str]) -> str:
    """The text of a document that a person saved, in whichever encoding."""
    from charset_normalizer import from_bytes

    # Code and logs look messy in any encoding, so no reading is refused for its look.
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not found:
        raise Problem(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return str(min(found, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def open_text(file: "IO[bytes]", errors: str = "strict") -> "TextIO":
    """A stream in a format that is always Unicode, such as JSON or TOML, with plain newlines."""
    from json import detect_encoding

    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    return io.TextIOWrapper(buffered, detect_encoding(buffered.peek()), errors)


def read_text(path: str | os.PathLike[str], limit: int = -1, errors: str = "strict") -> str:
    try:
        with open(path, "rb") as file, open_text(file, errors) as text:
            return text.read(limit)
    except UnicodeError:
        raise Problem(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def tail_of(path: str, size: int = 512 * 1024) -> bytes:
    """The end of a file, or nothing if there is none to read."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - size))
        return file.read(size)


def names_in(path: str) -> bytes:
    """A file's bytes, in which to look for a name without the imports that parsing it needs."""
    if not os.path.exists(path):
        return b""
    with open(path, "rb") as file:
        return file.read(1 << 20).replace(b"\0", b"").replace(b"_", b"-").lower()


def write_text(
    path: str | os.PathLike[str], text: "str | Iterable[str]", *, private: bool = False
) -> None:
    """Replace a file in one step, keeping any link to it and, unless `private`, its permissions."""
    target = os.path.realpath(path)
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    keeps_mode = os.path.exists(target) and not private
    mode = os.stat(target).st_mode & 0o777 if keeps_mode else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            for part in [text] if isinstance(text, str) else text:
                file.write(part.encode("utf-8", "backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        if keeps_mode and os.stat(draft).st_mode & 0o777 != mode:  # The umask took some away.
            os.chmod(draft, mode)
        _replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def _replace(draft: str, target: str) -> None:
    """Windows refuses for as long as a hook, a virus scanner or a sync client reads either file."""
    for _ in range(100 if os.name == "nt" else 0):
        try:
            return os.replace(draft, target)
        except PermissionError:
            time.sleep(0.03)
    return os.replace(draft, target)
