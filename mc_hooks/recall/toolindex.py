"""A small file that tells the tool hook, without the database, whether a call may need a memory.

Its first line holds the hashes of all tied commands and paths, and each other line a guard.
"""

import os
from zlib import crc32

from mc_hooks.base import paths
from mc_hooks.recall import shell

_NEXT_STEPS = {
    "git status": ("git commit",),
    "git diff": ("git commit",),
    "git add": ("git commit", "git push"),
    "git commit": ("git push",),
    "git push": ("gh pr create",),
    "terraform plan": ("terraform apply",),
    "docker build": ("docker push",),
    "npm version": ("npm publish",),
}
"""Context reaches the model after a command has run, so a rule must come on the step before."""
_PATH_DEPTH = 12


class Index:
    """The file as it is now. It is empty if there is none yet."""

    def __init__(self) -> None:
        try:
            with open(path(), "rb", buffering=0) as file:
                self.data, self._written = file.readall(), os.fstat(file.fileno()).st_mtime_ns
        except FileNotFoundError:
            self.data, self._written = b"", 0
        self._keys, _, guards = self.data.partition(b"\n")
        self.guards = guards.decode("utf-8", "replace").split("\n") if guards else []

    def hits(self, command: str, file: str) -> set[str]:
        """A token for each key of a call that has memories. Tokens change when the index does."""
        keys = keys_of_command(command) if command else keys_of_file(file)
        return {f"{key:x}@{self._written:x}" for key in keys if b"%08x " % key in self._keys}


def path() -> str:
    return paths.home("tool-index")


def save(keys: list[int], guards: list[str]) -> None:
    """Write the file, unless it says this already."""
    from mc_hooks.base import files

    lines = ["".join(f"{key:08x} " for key in keys), *sorted(set(guards))]
    if not os.path.exists(path()) or Index().data != "\n".join(lines).encode():
        files.write_text(path(), "\n".join(lines))


def hashed(word: str) -> int:
    return crc32(word.encode("utf-8", "replace"))


def command_key(name: str) -> int:
    return hashed(f"$ {name}")


def path_key(name: str) -> int:
    return hashed(f"/ {paths.folded(name)}")


def keys_of_command(line: str) -> set[int]:
    """The keys of what a command line runs, and of what usually comes next."""
    names = shell.names(line)
    coming = (step for name in names for step in _NEXT_STEPS.get(name, ()))
    return set(map(command_key, (*names, *coming)))


def keys_of_file(file: str) -> set[int]:
    """The keys of a file's ending, and of every run of names in its path."""
    parts = file.replace("\\", "/").split("/")[-_PATH_DEPTH:]
    runs = ("/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end))
    return set(map(path_key, (*runs, "*" + os.path.splitext(parts[-1])[1])))
