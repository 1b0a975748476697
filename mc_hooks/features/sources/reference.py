"""The reference connector: documents such as runbooks, read from their files when shown."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mc_hooks.base import errorlog, files, keys
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import Masker
from mc_hooks.features.sources import schema
from mc_hooks.features.sources.schema import Source

SUFFIXES = (".md", ".markdown", ".txt", ".rst")
MAX_DOCUMENTS = 500
MAX_BYTES = 1024 * 1024
MAX_CHARS = 20_000
"""A longer document is shown without its middle."""

_FRONT_MATTER = re.compile(r"---\n(?:.*?\n)??(?=---$)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^# +(.{1,200})", re.MULTILINE)


@dataclass
class Document:
    source: str
    path: Path
    ts: int
    labels: dict[str, str]
    text: str

    def to_json(self) -> Json:
        masker = Masker()
        content = masker.text(self.text, MAX_CHARS)
        heading, labels = _HEADING.search(content), masker.json(self.labels)
        return {
            "type": "reference",
            "source": self.source,
            "title": heading[1] if heading else masker.text(self.path.stem),
            "path": masker.text(str(self.path)),
            "ts": self.ts,
            "key": keys.key_of(labels),
            "labels": labels,
            "content": content,
        }


def documents(source: Source) -> tuple[list[Document], list[str]]:
    """The source's file, or the documents in its folder; and what could not be read."""
    root = Path(source.path)
    inside = (
        Path(folder, name)
        for folder, _, names in os.walk(root)
        for name in names
        if name.lower().endswith(SUFFIXES) and not name.startswith(".")
    )
    listed = sorted(islice(inside, MAX_DOCUMENTS + 1)) if os.path.isdir(root) else [root]
    found, faults = [], []
    if len(listed) > MAX_DOCUMENTS:
        faults.append(f"only {MAX_DOCUMENTS} of the documents in {root} are read")
    for path in listed[:MAX_DOCUMENTS]:
        try:
            found.append(_read(source, path))
        except (Problem, OSError) as error:
            faults.append(errorlog.explain(error))
    return found, [f"source {source.name}: {fault}" for fault in faults]


def _read(source: Source, path: Path) -> Document:
    status = path.stat()
    if status.st_size > MAX_BYTES or not path.is_file():
        raise Problem(f"{path} is not a file of up to {MAX_BYTES:,} bytes")
    text = files.decode(path.read_bytes(), path).replace("\r\n", "\n").replace("\r", "\n")
    labels = keys.labels_of(source.key) if source.config.key else {}
    labels |= source.config.labels
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :].removeprefix("---").lstrip("\n")
        labels |= schema.parse(str(path), front[0], schema.FRONT_MATTER).labels
    return Document(
        source.name, path, status.st_mtime_ns // 1_000_000, labels or {"": path.stem}, text
    )
