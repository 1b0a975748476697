"""Several people and machines in one test, each with a home and a clone of their own."""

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


def holding(folder, text):
    """The names of the files under a folder that have this text in any byte."""
    wanted = text.lower().encode()
    return [p.name for p in folder.rglob("*") if p.is_file() and wanted in p.read_bytes().lower()]
