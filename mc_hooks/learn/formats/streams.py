"""A file as UTF-8 bytes, however it was saved or packed."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

from mc_hooks.base import files
from mc_hooks.base.errors import Problem

CHUNK = 1024 * 1024
MAX_UNZIPPED_BYTES = 8 * 1024**3
MAX_EXPANSION = 1000
"""How many times its own size a compressed file may grow. Transcripts stay far below it."""
EXPORT_NAME = re.compile(r"conversations(?:[-_]\d+)?\.json", re.IGNORECASE)


class UnknownFormat(Problem):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} is in no known transcript format")


def is_database(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's text. It can seek only if the bytes on the disk are that text already."""
    with io.BufferedReader(io.FileIO(str(path)), CHUNK) as file:
        start = file.peek(CHUNK)
        if start.startswith(b"PK\3\4"):
            yield _stream(_unzipped(file))
        elif start.startswith(b"\x28\xb5\x2f\xfd"):
            allowed = max(32 * CHUNK, MAX_EXPANSION * path.stat().st_size)
            yield _stream(recoded(_stream(_zstd(file, min(allowed, MAX_UNZIPPED_BYTES)))))
        elif start.startswith(bytes(4)):  # Zeroed by a crash. The later lines are good.
            yield file
        elif not json.detect_encoding(start).startswith("utf-8"):
            yield _stream(recoded(file))
        elif b"\r" in start and b"\n" not in start:
            yield _stream(chunk.replace(b"\r", b"\n") for chunk in iter(file.read1, b""))
        else:
            yield file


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
            if not shards:
                raise UnknownFormat(file.name)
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
