"""The user's own hub, encrypted with a key that only their machines hold.

A file's name ends with a hash of its key, and is authenticated with its body.
"""

import hashlib
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Collection
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.features.sync import parcels
from mc_hooks.features.sync.parcels import Hub

_ENDING = re.compile(r"\.[0-9a-f]{16}$")
_NOTICE = "key/notice"
"""It shows that the hub has a key, even while there is no parcel."""
_NONCE_BYTES, _TAG_BYTES = 12, 16


class Locked(Problem):
    """The hub is encrypted with a key that this machine lacks."""


def new_key() -> str:
    return ChaCha20Poly1305.generate_key().hex()


def checked(key: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", key := key.strip("\ufeff \t\r\n").lower()):
        raise Problem("a key is the 64 letters and digits that `mc-hooks sync key` prints")
    return key


def has_key(names: Collection[str]) -> bool:
    return any(map(_ENDING.search, names))


class Sealed:
    """A hub as it reads with one key. Names and sizes are those of the plain text."""

    def __init__(self, hub: Hub, key: str) -> None:
        self._hub, self._cipher = hub, ChaCha20Poly1305(bytes.fromhex(checked(key)))
        self._ending = "." + hashlib.sha256(f"name of {checked(key)}".encode()).hexdigest()[:16]
        self._files = dict(hub.listing())
        if has_key(self._files) and not any(name.endswith(self._ending) for name in self._files):
            raise Locked("the hub is encrypted with another key")

    def take_over(self, trusted: Collection[str]) -> None:
        """Encrypt these files of an earlier release. Anyone could have put another one there."""
        if _NOTICE + self._ending not in self._files:
            self.write(_NOTICE, b"")
        for name in [name for name in self._files if name in trusted]:
            body = self._hub.read(name, parcels.MAX_BYTES)
            if parcels.is_whole(name, body) or not parcels.kind_of(name):
                self.write(name, body)
                self._remove(name)

    def give_up(self, names: Collection[str]) -> None:
        """Take these files off the hub, because this machine goes on with another key."""
        for name in (*names, _NOTICE):
            self._remove(name + self._ending)

    def unread(self) -> list[str]:
        """Say which files this key does not open."""
        others = [name for name in self._files if not name.endswith(self._ending)]
        causes = {
            "another key. Give all machines the same: `mc-hooks sync setup HUB --key KEY`": sum(
                bool(_ENDING.search(name)) for name in others
            ),
            "no encryption. Upgrade the machine that writes them, and give it the key": sum(
                bool(parcels.kind_of(name)) for name in others
            ),
        }
        return [f"{count(number, 'file')} with {why}" for why, number in causes.items() if number]

    def listing(self) -> dict[str, int | None]:
        """Leftovers, such as conflicted copies, are there too, so that they can be deleted."""
        added = _NONCE_BYTES + _TAG_BYTES
        return {
            name.removesuffix(self._ending): size and size * 3 // 4 - added
            for name, size in self._files.items()
            if name.endswith(self._ending) or not (_ENDING.search(name) or parcels.kind_of(name))
        }

    def read(self, name: str, limit: int) -> bytes:
        """A file that is cut short or was tampered with reads as empty."""
        with suppress(InvalidTag, ValueError):
            sealed = b64decode(self._hub.read(name + self._ending, 2 * limit) + b"==")
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], name.encode())
        return b""

    def write(self, name: str, body: bytes) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        text = b64encode(nonce + self._cipher.encrypt(nonce, body, name.encode())).rstrip(b"=")
        self._hub.write(name + self._ending, text)
        self._files[name + self._ending] = len(text)

    def delete(self, name: str) -> None:
        self._remove(name + self._ending)
        self._remove(name)

    def _remove(self, file: str) -> None:
        if file in self._files:
            del self._files[file]
            self._hub.delete(file)
