"""A setting `some-name` comes from `MC_HOOKS_SOME_NAME`, else `config.toml`, else its default."""

import os

from mc_hooks.base import files, paths
from mc_hooks.base.errors import Problem

Value = str | int | float | list[str]

BACKENDS = ("claude", "codex", "anthropic", "openai", "rules")
DEFAULTS: dict[str, tuple[Value, str]] = {
    "llm-backend": ("auto", "auto, claude, codex, anthropic, openai or rules"),
    "extraction-model": ("haiku", "An alias or a model id"),
    "llm-base-url": ("", "The server of the openai back end"),
    "llm-timeout": (90.0, "Seconds for one call"),
    "llm-context-tokens": (0, "A small model's context size, to fit windows to"),
    "llm-price": ("", "Dollars per million tokens as IN,OUT, for a model that we do not know"),
    "min-window-chars": (4000, "Conversation that has to gather before a Stop calls the model"),
    "daily-budget-usd": (1.0, "Hooks stop calling the model for the day at this spend"),
    "recall-budget-chars": (4000, "Size of the context that opens a session"),
    "handoff-chars": (1000, "Size of the note on where the work was left, beside that"),
    "notices": (True, "Show in the agent what was learned and recalled"),
    "prompt-file": ("", "A file that replaces the extraction prompt"),
    "trust-headless": (False, "Count the prompts of claude -p and codex exec as your own"),
    "secret-patterns": ([], "More regular expressions to mask"),
    "disabled-projects": ([], "Folders of projects that are switched off"),
    "keep-activity-days": (0.0, "Days for which tool activity is kept; 0 is for ever"),
    "sync-conversations": (False, "Also sync whole conversations between your machines"),
    "vault-dir": ("", "Where the Markdown vault goes, if not in the home folder"),
    "auto-backend": ("", "What auto means on this machine; install records it"),
    "claude-path": ("", "The claude program; install records it"),
    "codex-path": ("", "The codex program; install records it"),
}
_CHOICES = {"llm-backend": ("auto", *BACKENDS), "auto-backend": ("", *BACKENDS)}


def canonical(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def boolean(given: object) -> bool | None:
    """Return None for a word that means neither true nor false."""
    word = str(given).strip().lower()
    if word in ("true", "yes", "on", "1"):
        return True
    return False if word in ("false", "no", "off", "0") else None


def variable(name: str) -> str:
    return "MC_HOOKS_" + name.upper().replace("-", "_")


class Settings:
    """The variables and `config.toml`, as they were when this was made."""

    def __init__(self) -> None:
        self._variables = {name: os.environ.get(variable(name), "").strip() for name in DEFAULTS}
        self._path = paths.home("config.toml")
        self._names = files.names_in(self._path)
        self._parsed: dict[str, object] | None = None

    @property
    def stored(self) -> dict[str, object]:
        """What the file itself says, whatever the variables override."""
        if self._parsed is None:
            self._parsed = parse(text) if (text := file_text()) else {}
        return self._parsed

    def lookup(self, name: str) -> tuple[Value, str]:
        """A setting's value and where it comes from."""
        if given := self._variables[name]:
            return convert(name, given, variable(name)), variable(name)
        # Importing tomllib takes as long as starting Python, so hooks do it only when they must.
        if name.encode() in self._names and name in self.stored:
            return convert(name, self.stored[name], self._path), "config.toml"
        return DEFAULTS[name][0], "default"

    def text(self, name: str) -> str:
        return str(self.lookup(name)[0])

    def number(self, name: str) -> float:
        return float(self.text(name))

    def is_on(self, name: str) -> bool:
        return self.lookup(name)[0] is True

    def texts(self, name: str) -> list[str]:
        value = self.lookup(name)[0]
        assert isinstance(value, list)
        return value


def file_text() -> str:
    """Return the text of config.toml, which is empty if there is no such file."""
    path = paths.home("config.toml")
    return files.read_text(path) if os.path.exists(path) else ""


def parse(source: str) -> dict[str, object]:
    import tomllib

    try:
        return {canonical(name): value for name, value in tomllib.loads(source).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Problem(f"{paths.home('config.toml')} is not valid TOML: {error}") from None


def convert(name: str, given: object, origin: str) -> Value:
    """`given` as the type of the setting, or a Problem that says what it should be."""
    default = DEFAULTS[name][0]
    if isinstance(default, list):
        items = _as_list(given) if isinstance(given, str) else given
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [item for item in items if item]
        wanted = "a list of strings"
    elif isinstance(default, bool):
        if (answer := boolean(given)) is not None:
            return answer
        wanted = "true or false"
    elif isinstance(default, str):
        choices = _CHOICES.get(name)
        if isinstance(given, str) and (not choices or given.strip().lower() in choices):
            return given.strip().lower() if choices else given.strip()
        wanted = f"one of {', '.join(filter(None, choices))}" if choices else "text"
    else:
        try:
            if 0 <= (amount := float(str(given))) < 1e15:
                return type(default)(amount)
        except ValueError:
            pass
        wanted = "a number, 0 or more"
    source = f" (from {origin})" if origin else ""
    raise Problem(f"{name} must be {wanted}, not {given!r}{source}")


def _as_list(given: str) -> object:
    import json

    try:
        return json.loads(given) if given.replace(" ", "").startswith(('["', "[]")) else [given]
    except ValueError:
        return None
