"""What earlier releases stored. README.md says what each archive holds."""

import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.kit import OUTSIDE, ROOT, git, home, sql

MADE_IN = Path("/tmp/mc-hooks-released")
REMOTE = "https://example.com/team/shop.git"
CLIENT_REMOTE = "https://example.com/team/client.git"
SECRET, WORD = "Zq8vLm2xTt9wKd", "wombatgoulash"
SAID = f"Staging needs DB_PW={SECRET} to start."


def archive(commit):
    return Path(__file__).with_name(f"{commit}.tar.xz")


class Release:
    """A copy of what a release left, in `folder`. `shop` becomes a clone of its project."""

    def __init__(self, commit, shop):
        self.folder = shop.with_name(commit)
        with tarfile.open(archive(commit)) as files:
            files.extractall(self.folder, filter="data")
        git(shop, "remote", "add", "origin", REMOTE)
        git(shop, "branch", "idea")

    def restore(self, name="store"):
        """Make that store the user's, as if it had always been in this home folder."""
        shutil.copytree(self.folder / name, home())
        sql("UPDATE vault_roots SET path = ?", str(home() / "vault"))
        if (hubs := home() / "hubs.json").exists():
            hubs.write_text(hubs.read_text().replace(str(MADE_IN), str(self.folder)))
            moved = "UPDATE state SET value = replace(value, ?, ?) WHERE name = 'hub own machines'"
            sql(moved, str(MADE_IN), str(self.folder))
            database = home() / "memory.db"  # Or else it counts as a clone, and as a new device.
            file = f"{database.stat().st_ino} {str(database)!r}"
            sql("UPDATE state SET value = ? WHERE name = ?", file, "device's file")

    def text(self, name):
        return (self.folder / name).read_text()

    def printed(self, name="store"):
        """What the release printed for that store, by command."""
        return json.loads(self.text(f"{name}.json"))


def unpack(folder, commit="24872eb"):
    """Take a release's code from git's history, for `make.py` and the benchmarks."""
    command = [shutil.which("git", path=OUTSIDE["PATH"]), "archive", commit]
    tar = subprocess.check_output([*command, "mc_hooks", "prompts", "hooks.json"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(tar)) as files:
        files.extractall(folder, filter="data")
    return folder
