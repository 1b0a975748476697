"""Replacing a file changes only its text."""

import os

from mc_hooks.base import files


def test_a_shared_file_keeps_its_permissions_whatever_the_umask(tmp_path):
    (path := tmp_path / "settings.json").write_text("{}")
    path.chmod(0o664)
    before = os.umask(0o077)
    try:
        files.write_text(path, "[]")
    finally:
        os.umask(before)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("[]", 0o664)
