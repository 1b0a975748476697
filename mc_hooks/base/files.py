"""Reading text as people save it, and writing it so that a crash leaves the old or the new."""

import codecs
import os

from mc_hooks.base.errors import Problem

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterable


def encoding_of(head: bytes) -> str:
    """UTF-8 unless the first bytes show UTF-16. The codec drops a byte order mark."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(head) >= 4 and head[1] == head[3] == 0 and head[0] and head[2]:
        return "utf-16-le"
    if len(head) >= 4 and head[0] == head[2] == 0 and head[1] and head[3]:
        return "utf-16-be"
    return "utf-8-sig"


def read_text(path: str | os.PathLike[str]) -> str:
    """A small file's text, with plain newlines."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        return data.decode(encoding_of(data)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise Problem(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def write_text(
    path: str | os.PathLike[str], text: "str | Iterable[str]", *, private: bool = False
) -> None:
    """Replace a file in one step, keeping any link to it and, unless `private`, its permissions."""
    target = os.path.realpath(path)
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    mode = os.stat(target).st_mode & 0o777 if os.path.exists(target) and not private else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            for part in [text] if isinstance(text, str) else text:
                file.write(part.encode("utf-8", "backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
