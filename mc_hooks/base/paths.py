"""Where things are. Paths are strings here, because importing pathlib would slow the hooks."""

import os


def under(variable: str, default: str, *parts: str) -> str:
    """A path in a folder that a variable can move."""
    root = os.environ.get(variable) or default
    return os.path.join(os.path.abspath(os.path.expanduser(root)), *parts)


def home(*parts: str) -> str:
    """A path in the folder that holds all state."""
    return under("MC_HOOKS_HOME", "~/.mc-hooks", *parts)


def folder(*parts: str) -> str:
    """Like `home`, but the folder exists afterwards, readable by its owner alone."""
    os.makedirs(home(), mode=0o700, exist_ok=True)
    os.makedirs(home(*parts), mode=0o700, exist_ok=True)
    return home(*parts)


def hubs() -> str:
    """The file that names the hubs. It exists only while one is set up."""
    return home("hubs.json")


def claude(*parts: str) -> str:
    """A path in Claude Code's own folder."""
    return under("CLAUDE_CONFIG_DIR", "~/.claude", *parts)


def claude_slug(folder: str) -> str:
    """The name under `projects/` that Claude Code gives to a working folder."""
    return "".join(c if c.isascii() and c.isalnum() else "-" for c in folder)


def codex(*parts: str) -> str:
    return under("CODEX_HOME", "~/.codex", *parts)


def copilot(*parts: str) -> str:
    return under("COPILOT_HOME", "~/.copilot", *parts)


def gemini(*parts: str) -> str:
    return under("GEMINI_CLI_HOME", "~", ".gemini", *parts)


def opencode(*parts: str) -> str:
    """A path in the folder of OpenCode's settings. Its sessions are in `opencode_data`."""
    return under("XDG_CONFIG_HOME", "~/.config", "opencode", *parts)


def opencode_data(*parts: str) -> str:
    return under("XDG_DATA_HOME", "~/.local/share", "opencode", *parts)


def bundled(*parts: str) -> str:
    """`prompts/` and `hooks.json`: in the package in a wheel, beside it in a checkout."""
    package = os.path.dirname(os.path.dirname(__file__))
    inside = os.path.join(package, "bundled")
    return os.path.join(inside if os.path.isdir(inside) else os.path.dirname(package), *parts)


def program(name: str, folders: list[str] | None = None) -> str | None:
    """Find a program on PATH. Windows and `shutil.which` would take a repository's own first."""
    endings = [""]
    if os.name == "nt" and not os.path.splitext(name)[1]:
        endings = [".exe", ".cmd", ".bat"]
    found = (os.path.join(f, name + e) for f in folders or os.get_exec_path() for e in endings)
    files = filter(os.path.isfile, filter(os.path.isabs, found))
    return next((file for file in files if os.access(file, os.X_OK)), None)


def folded(path: str) -> str:
    """A path without the differences that Windows and macOS ignore."""
    if not path.isascii():
        from unicodedata import normalize

        path = normalize("NFC", path)
    return path.replace("\\", "/").lower()


def below(folder: str, path: str) -> str:
    """The rest of a path that is inside a folder, as git would write it. Else it is empty."""
    top = folded(folder).rstrip("/") + "/"
    is_inside = folded(path).startswith(top)
    return path.replace("\\", "/").split("/", top.count("/"))[-1] if is_inside else ""


def session_file(kind: str, session: str) -> str:
    """The file for one session in the folder `kind`. No id can lead out of that folder."""
    name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in session[:120])
    return home(kind, name or "_")


def missed(transcript: str) -> str:
    """The empty file that stands for a transcript on a full disk. Copilot's all have one name."""
    folder, name = os.path.split(transcript)
    return session_file("spool", f"{os.path.basename(folder)[-40:]}-{name}") + ".missed"


def entries_of(folder: str) -> list[str]:
    """The path of everything in a folder, if it can be read."""
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except (OSError, ValueError):
        return []


def text_of(path: str, limit: int = -1) -> str:
    """A UTF-8 file's whole lines within a limit of bytes, if it can be read."""
    if not os.path.isfile(path):  # A repository's settings could name a pipe or a device.
        return ""
    try:
        with open(path, "rb") as file:
            data = file.read(limit)
    except OSError:
        return ""
    data = data.rpartition(b"\n")[0] if len(data) == limit else data
    text = data.decode("utf-8", "replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_like(pattern: str, word: str) -> bool:
    """Whether a word fits a pattern with `*` in it. Importing fnmatch would slow the hooks."""
    first, *parts = pattern.split("*")
    if not parts or not word.startswith(first):
        return pattern == word
    at = len(first)
    for part in parts[:-1]:
        if (at := word.find(part, at)) < 0:
            return False
        at += len(part)
    return word[at:].endswith(parts[-1])
