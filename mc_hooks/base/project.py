"""Which repository and branch a folder is in. Reads git's files: hooks cannot wait for git."""

import os

from mc_hooks.base import remotes
from mc_hooks.base.paths import entries_of, text_of

NOWHERE = "/mc-hooks-no-folder"
_WINDOWS_PREFIXES = {"//?/unc/": "//", "//?/": "", "//./": "", "//wsl$/": "//wsl.localhost/"}
_TRUNKS = ("", "main", "master", "HEAD")


class Place:
    """A folder, and the repository around it if there is one."""

    def __init__(self, folder: str) -> None:
        folder = _without_windows_prefix(folder)
        # A path from another system (a Windows transcript read on Linux) is only a name.
        foreign = os.name != "nt" and is_windows_path(folder) and not os.path.isdir(folder)
        self.folder = folder.replace("\\", "/").rstrip("/") if foreign else os.path.realpath(folder)
        self._own, self.git = ("", "") if foreign else _git_folders(self.folder)
        around, name = os.path.split(self.git)
        self.root = around if name == ".git" else self.git or self.folder
        named = around if name.startswith(".") else self.root  # Such as `shop/.bare`.
        self.name = os.path.basename(named).removesuffix(".git") or self.root
        self.remote, self.spelt = _remote(self.git)
        """The remote's name, and each of its URLs as it is spelt here."""
        self.default_branch = _ref(self.git, "refs/remotes/origin/HEAD", "refs/remotes/origin/")
        self.branch = branch_or_none(_ref(self._own, "HEAD", "refs/heads/"), self.default_branch)

    @property
    def checkout(self) -> str:
        """The top folder of the working tree, which in a worktree is not the project's root."""
        return up_to_repository(self.folder)[-1] if self.git else self.folder

    @property
    def stamp(self) -> str:
        """Tells this repository from an unrelated one that once had the same path."""
        return _stamp(self.git) if self.git else ""

    @property
    def has_unique_stamp(self) -> bool:
        """Archives and images round times to the second, so unrelated repositories share those."""
        return int(self.stamp or 0) % 10**9 != 0

    def first_commit(self) -> str:
        """It survives a backup, which the stamp may not. This runs git."""
        return (_ask_git(self.git, "rev-list", "--max-parents=0", "HEAD") or "").partition("\n")[0]

    def lacks_commit(self, commit: str) -> bool:
        """This runs git. If that does not answer, the commit is taken to exist."""
        return _ask_git(self.git, "rev-list", "--ignore-missing", "--no-walk", commit) == ""

    def missing_part(self) -> str:
        """The outermost folder of its path that is gone, if any is."""
        if os.path.isdir(self.folder):
            return ""
        return [folder for folder in ancestors(self.folder) if not os.path.isdir(folder)][-1]

    def relatives(self) -> list["Place"]:
        """The folders beside its missing part with a name like that one's, the longest first."""
        parent, name = os.path.split(self.missing_part())
        akin = (each for each in entries_of(parent) if are_akin(os.path.basename(each), name))
        folders = sorted(akin, key=len, reverse=True)
        return [Place(folder) for folder in folders if os.path.isdir(folder)]

    def as_removed_worktree(self, branch: str | None) -> "Place":
        """`shop-fix`, once gone, is part of `shop` beside it, if that has the session's branch."""
        name = os.path.basename(self.missing_part())
        for main in [] if self.git or self.remote else self.relatives():
            # Every repository has a trunk, so that says nothing.
            own = branch_or_none(branch, main.default_branch)
            is_prefix = name.startswith(os.path.basename(main.folder))
            if is_prefix and main.git and own and main.has_branch(own):
                main.folder = self.folder
                return main
        return self

    def worktrees(self) -> list[str]:
        links = ((own, _read(own, "gitdir").strip()) for own in self._linked())
        return [os.path.realpath(os.path.join(own, link, "..")) for own, link in links if link]

    def _linked(self) -> list[str]:
        return entries_of(os.path.join(self.git, "worktrees")) if self.git else []

    def is_same_project(self, other: "Place") -> bool:
        return self.root == other.root or (bool(self.remote) and self.remote == other.remote)

    def has_branch(self, branch: str) -> bool:
        ref = f"refs/heads/{branch}"
        if _is_reftable(self.git):  # If git does not answer, the branch is taken to exist.
            return _ask_git(self.git, "for-each-ref", ref) != ""
        return (
            branch == self.branch
            or os.path.isfile(os.path.join(self.git, ref))
            or f" {ref}\n" in _read(self.git, "packed-refs")
        )

    def other_worktrees(self) -> list[str | None]:
        """The branches that the repository's other worktrees are on."""
        folders = [self.git, *linked] if (linked := self._linked()) else []
        heads = filter(None, (_ref(folder, "HEAD", "refs/heads/") for folder in folders))
        return list({branch_or_none(head, self.default_branch) for head in heads} - {self.branch})

    def has_merged(self, branch: str) -> bool:
        # Git calls a branch with no commits of its own merged, although its work has not begun.
        if branch == self.branch or "\tcommit" not in _reflog(self.git, f"refs/heads/{branch}"):
            return False
        contains = f"--contains=refs/heads/{branch}"
        return bool(_ask_git(self.git, "for-each-ref", contains, *self.trunk_refs()))

    def stacked_on(self, branches: set[str]) -> set[str]:
        """Those with a commit that this branch has stood on, and the trunk has not."""
        own = _reflog(self.git, f"refs/heads/{self.branch}") if branches else ""
        found = {
            (branch, commit)
            for branch in branches
            for line in _reflog(self.git, f"refs/heads/{branch}").split("\n")
            if "\tcommit" in line and (commit := line.split(" ", 2)[1]) in own
        }
        trunk = "".join(_reflog(self.git, ref) for ref in self.trunk_refs()) if found else ""
        return {branch for branch, commit in found if commit not in trunk}

    def branches_in_time(self) -> list[tuple[float, str]]:
        """Each branch that this checkout has been on, oldest first, with the time when it left.

        The name is empty where git does not know it, and `HEAD` where there was no branch.
        """
        found: list[tuple[float, str]] = []
        for line in _reflog(self._own, "HEAD").split("\n"):
            head, _, message = line.partition("\t")
            seconds = head.rpartition(" ")[0].rpartition(" ")[2].strip("HEAD@{}")
            if seconds.isdecimal() and not found:
                found.append((int(seconds) * 1000, ""))
            if seconds.isdecimal() and message.startswith("checkout: moving from "):
                name = message.split(" ")[3]
                is_commit = len(name) >= 40 and not name.strip("0123456789abcdef")
                found.append((int(seconds) * 1000, "HEAD" if is_commit else name))
        now = _ref(self._own, "HEAD", "refs/heads/") or "HEAD"
        return [*found, (float("inf"), now if found else "")]

    def trunk_refs(self) -> list[str]:
        """Return the refs that may be the main branch, here or as fetched."""
        names = sorted({self.default_branch, "main", "master"} - {""})
        return [f"{at}/{name}" for name in names for at in ("refs/heads", "refs/remotes/origin")]


def here() -> Place:
    """Where this process works: Claude Code's project if it started us, else this folder."""
    return of_session(os.environ.get("CLAUDE_PROJECT_DIR"), os.getcwd())


def recorded(folder: str) -> Place:
    """The place that a transcript names. A relative path says nothing of where we are now."""
    folder = os.path.expanduser(folder)
    is_whole = os.path.isabs(folder) or is_windows_path(folder)
    return Place(folder if is_whole else f"{NOWHERE}/{folder}")


def is_windows_path(folder: str) -> bool:
    return folder[1:3] in (":\\", ":/", ":") or folder.startswith(("\\\\", "//"))


def _without_windows_prefix(folder: str) -> str:
    r"""`\\?\C:\work` is `C:\work`, and so is Git Bash's `/c/work`."""
    plain = folder.replace("\\", "/")
    for prefix, usual in _WINDOWS_PREFIXES.items():
        if plain.lower().startswith(prefix):
            return _without_windows_prefix(usual + plain[len(prefix) :])
    is_from_bash = os.name == "nt" and folder[:1] == folder[2:3] == "/"
    return f"{folder[1]}:{folder[2:]}" if is_from_bash else folder


def of_session(started_in: str | None, cwd: str) -> Place:
    """A session keeps the project that it started in, and follows it into worktrees."""
    current = Place(cwd)
    if not started_in or started_in == cwd:
        return current
    start = Place(started_in)
    return current if current.root == start.root else start


def branch_or_none(branch: str | None, default_branch: str = "") -> str | None:
    return None if branch in (*_TRUNKS, default_branch) else branch


def ancestors(folder: str) -> list[str]:
    """The folder and those around it, nearest first."""
    parent = os.path.dirname(folder)
    return [folder] if parent in (folder, "") else [folder, *ancestors(parent)]


def renamed_to(folder: str, stamp: str) -> list[str]:
    """The folders beside this one that hold the repository with this stamp."""
    beside = entries_of(os.path.dirname(folder)) if stamp else []
    return [each for each in beside if stamp_in(each) == stamp]


def stamp_in(folder: str) -> str:
    """The stamp of the repository whose `.git` folder is in this very folder, if one is."""
    return _stamp(os.path.join(folder, ".git"))


def are_akin(one: str, other: str) -> bool:
    """Whether one name is the other, or goes on from it: `shop` and `shop-2`, not `shopping`."""
    short, long = sorted((one, other), key=len)
    return bool(short) and long.startswith(short) and not long[len(short) :][:1].isalpha()


def _git_folders(folder: str) -> tuple[str, str]:
    """The checkout's own git folder, and the one that its worktrees share."""
    for candidate in ancestors(folder):
        # A dotfiles repository in the user's home does not make everything in it one project.
        if candidate != folder and candidate == os.path.realpath(os.path.expanduser("~")):
            break
        own = os.path.join(candidate, ".git")
        if link := _read(candidate, ".git").strip():
            own = os.path.join(candidate, link.removeprefix("gitdir:").strip())
        if os.path.isdir(own):
            return own, os.path.realpath(os.path.join(own, _read(own, "commondir").strip()))
    return "", ""


def _remote(git: str, hops: int = 3) -> tuple[str, list[str]]:
    if not (urls := remotes.urls_of(git)):
        return "", []
    if name := remotes.name_of(urls[0], git):
        return name, list(map(remotes.as_spelt, urls))
    # A clone of a folder on this machine is whatever project that folder is.
    origin = os.path.realpath(os.path.join(os.path.dirname(git), urls[0].removeprefix("file://")))
    theirs = _git_folders(origin)[1] if os.path.exists(os.path.join(origin, ".git")) else origin
    name, spelt = _remote(theirs, hops - 1) if hops else ("", [])
    return name or origin.removesuffix(os.sep + ".git"), spelt


def _ref(git: str, name: str, prefix: str) -> str:
    if _is_reftable(git):
        return (_ask_git(git, "symbolic-ref", name) or "").rstrip("\n").removeprefix(prefix)
    return _read(git, name).rstrip("\n").partition(f"ref: {prefix}")[2]


def _reflog(git: str, ref: str) -> str:
    if _is_reftable(git):
        form = "--date=unix", "--format=- %H %gd %x09%gs"
        newest_first = _ask_git(git, "log", "--walk-reflogs", *form, ref, "--") or ""
        return "\n".join(reversed(newest_first.split("\n")))
    return _read(git, f"logs/{ref}")


def _is_reftable(git: str) -> bool:
    """Such a repository keeps its refs in binary tables, so only git can read them."""
    return bool(git) and os.path.isdir(os.path.join(git, "reftable"))


def _ask_git(folder: str, *arguments: str) -> str | None:
    """Git's output, or None if it fails or is slow."""
    from mc_hooks.base import git  # It would slow the hooks.

    try:
        return git.text(folder, *arguments, seconds=1) if folder else None
    except git.GitFailed:
        return None


def _stamp(git: str) -> str:
    try:  # Git writes this file when it makes a repository, and never again.
        return str(os.stat(os.path.join(git, "description")).st_mtime_ns)
    except (OSError, ValueError):
        return ""


def _read(folder: str, name: str) -> str:
    return text_of(os.path.join(folder, name)) if folder else ""


def up_to_repository(folder: str) -> list[str]:
    """The folder, and those around it as far as the top of its checkout."""
    around = ancestors(folder)
    tops = (at for at, each in enumerate(around) if os.path.exists(os.path.join(each, ".git")))
    return around[: next(tops, 0) + 1]
