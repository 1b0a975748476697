"""A parcel: a file of changes, or of one conversation, on the user's own hub.

It is named by its device and its hash, and is never changed, only replaced. So two machines never
write one name, and a file that is half copied is known for what it is.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import Protocol

import orjson

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json

VERSION = 1
MAX_BYTES = 64 * 1024 * 1024
MAX_CHANGE_BYTES = 1024 * 1024
_NAME = re.compile(r"[0-9a-f]{12}/(changes|conversation)-([0-9a-f]{24})\.jsonl")


class Hub(Protocol):
    def listing(self) -> dict[str, int]:
        """Return the size of everything that is there, by name."""

    def read(self, name: str, limit: int) -> bytes: ...

    def write(self, name: str, body: bytes) -> None: ...

    def delete(self, name: str) -> None: ...


def kind_of(name: str) -> str | None:
    """Return `changes` or `conversation`, or None for a file that is not a parcel."""
    match = _NAME.fullmatch(name)
    return match[1] if match else None


def pack(device: str, kind: str, lines: Iterable[bytes]) -> tuple[str, bytes]:
    """Return a name that was never used before, and the body."""
    header = {"format": "mc-hooks-sync", "version": VERSION, "nonce": os.urandom(8).hex()}
    body = b"".join([orjson.dumps(header) + b"\n", *lines])
    return f"{device}/{kind}-{_hash(body)}.jsonl", body


def fetch(hub: Hub, name: str, size: int) -> bytes:
    """Return what follows the header."""
    if size > MAX_BYTES:
        raise Problem(f"it is over {MAX_BYTES >> 20} MB")
    body = hub.read(name, MAX_BYTES)
    if not name.endswith(f"-{_hash(body)}.jsonl"):
        raise Problem("it has not arrived whole")
    header, _, rest = body.partition(b"\n")
    if parse(header).get("version") != VERSION:
        raise Problem("it is in a newer format. Upgrade mc-hooks here")
    return rest


def parse(line: bytes) -> Json:
    if len(line) > MAX_CHANGE_BYTES:
        raise Problem(f"it is over {MAX_CHANGE_BYTES >> 20} MB")
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise Problem("it is not a JSON object")
    return value


def _hash(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:24]
