"""A hub in a folder that another program keeps in step. Each device has a subfolder."""

import os
from contextlib import suppress
from pathlib import Path

from mc_hooks.base import files
from mc_hooks.base.errors import Problem


class Folder:
    def __init__(self, path: str) -> None:
        if not os.path.isdir(path):
            raise Problem(f"the folder {path} is not there. Is its drive connected?")
        self._root = Path(path, "mc-hooks")

    def listing(self) -> dict[str, int]:
        sizes = {}
        for device in self._root.glob("*/"):
            with suppress(FileNotFoundError, NotADirectoryError):
                entries = list(os.scandir(device))
                for entry in (entry for entry in entries if entry.is_file()):
                    with suppress(FileNotFoundError):
                        sizes[f"{device.name}/{entry.name}"] = entry.stat().st_size
        return sizes

    def read(self, name: str, limit: int) -> bytes:
        with suppress(FileNotFoundError), (self._root / name).open("rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))
        return b""

    def write(self, name: str, body: bytes) -> None:
        for folder in (self._root, (self._root / name).parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        files.write_text(self._root / name, body.decode())

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)
