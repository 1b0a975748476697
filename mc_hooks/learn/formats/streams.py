"""A file as UTF-8 bytes, however it was saved or packed."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, BinaryIO

from mc_hooks.base import files
from mc_hooks.base.errors import Problem

CHUNK = 1024 * 1024
MAX_UNZIPPED_BYTES = 8 * 1024**3
MAX_EXPANSION = 1000
"""How many times its own size a compressed file may grow. Transcripts stay far below it."""
EXPORT_NAME = re.compile(r"conversations(?:[-_]\d+)?\.json", re.IGNORECASE)


def unpacked(file: "io.BufferedReader[io.FileIO]") -> BinaryIO | None:
    """The file's text, or None for a zip that holds no export. Only UTF-8 files can seek."""
    start = file.peek(CHUNK)
    if start.startswith(b"PK\3\4"):
        text = _unzipped(file)
        first = next(text, None)
        return None if first is None else _stream(chain([first], text))
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        allowed = max(32 * CHUNK, MAX_EXPANSION * os.fstat(file.fileno()).st_size)
        return _stream(recoded(_stream(_zstd(file, min(allowed, MAX_UNZIPPED_BYTES)))))
    ends_in_cr = b"\r" in start and b"\n" not in start
    zeroed = start.startswith(bytes(4))  # By a crash. The later lines are good.
    if zeroed or (json.detect_encoding(start).startswith("utf-8") and not ends_in_cr):
        return file
    return _stream(recoded(file))


def rewound(file: BinaryIO, head: bytes) -> BinaryIO:
    """The file at its start again, after `head` was read from it."""
    if not file.seekable():
        return _stream(chain([head], iter(partial(file.read, CHUNK), b"")))
    file.seek(0)
    return file


def recoded(file: IO[bytes]) -> Iterator[bytes]:
    """Chunks of valid UTF-8, without a byte order mark."""
    with files.open_text(file, "replace") as text:
        yield from map(str.encode, iter(partial(text.read, CHUNK), ""))


def expanded(packed: bytes, limit: int) -> bytes:
    return b"".join(_zstd(io.BytesIO(packed), limit))


def _zstd(file: BinaryIO, limit: int) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        with zstd.ZstdFile(file) as packed:
            while chunk := packed.read1(CHUNK):
                if packed.tell() > limit:
                    raise Problem(f"it expands to over {limit >> 20:,} MB. Decompress it first.")
                yield chunk
    except (zstd.ZstdError, EOFError) as error:
        raise Problem(f"its compressed data is damaged or incomplete ({error})") from None


def _unzipped(file: BinaryIO) -> Iterator[bytes]:
    """An export's shards, one after another."""
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(file) as archive:
            members = sorted(archive.infolist(), key=lambda member: member.filename)
            shards = [
                m for m in members if EXPORT_NAME.fullmatch(re.split(r"[/\\]", m.filename)[-1])
            ]
            if sum(shard.file_size for shard in shards) > MAX_UNZIPPED_BYTES:
                raise Problem(f"the zip expands to over {MAX_UNZIPPED_BYTES >> 30} GB. Unzip it.")
            for shard in shards:
                # zipfile expands the other methods without a bound on memory.
                usual = shard.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if not usual or shard.flag_bits & 1:
                    raise Problem("the zip is encrypted or packed in an unusual way. Unzip it.")
                with archive.open(shard) as member:
                    yield from recoded(member)
                yield b"\n"
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise Problem(f"the zip is damaged or incomplete ({error}). Download it again.") from None


def _stream(chunks: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_Chunks(chunks))


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
