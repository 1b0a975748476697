"""Several people and machines in one test, each with a home and a clone of their own."""

from mc_hooks.features.sync.hubs import Folder
from mc_hooks.features.sync.sealing import Sealed
from tests.kit import User, make_repo

REMOTE = "example.com/team/shop"


class Machine(User):
    def __init__(self, root):
        super().__init__(make_repo(root / "shop", f"https://{REMOTE}.git"))
        self.home = root / "state"

    def _run(self, command, stdin, cwd, env, fork=False):
        env = {"MC_HOOKS_HOME": str(self.home)} | (env or {})
        return super()._run(command, stdin, cwd, env, fork)

    def remember(self, text, *options, **more):
        return self.json("remember", text, *options, **more)["memory_id"]

    def sync(self):
        """The report on its first hub."""
        return self.json("sync")["hubs"][0]

    def key(self):
        return self("sync", "key").stdout.strip()

    def join(self, hub, other, **more):
        """Sync through the hub that the other machine has set up."""
        return self("sync", "setup", hub, "--key", other.key(), "--yes", **more)

    def on_hub(self, hub, text):
        """The files of a hub, or of its folder, that have this text once they are decrypted."""
        sealed = Sealed(hub if hasattr(hub, "listing") else Folder(str(hub)), self.key())
        bodies = {name: sealed.read(name, 1 << 26) for name in sealed.listing()}
        return [name for name, body in bodies.items() if text.lower().encode() in body.lower()]


def holding(folder, text):
    """The names of the files under a folder that have this text in any byte."""
    wanted = text.lower().encode()
    return [p.name for p in folder.rglob("*") if p.is_file() and wanted in p.read_bytes().lower()]
