"""Locks between processes. The system releases them when their holder dies."""

from filelock import BaseFileLock, FileLock

from mc_hooks import paths


def lock(name: str) -> BaseFileLock:
    paths.folder("locks")
    return FileLock(paths.home("locks", f"{name}.lock"))
