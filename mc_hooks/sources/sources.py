"""`sources.yaml`: reading it, and changing one entry without touching the rest."""

import contextlib
import json
import os
import re
import textwrap
from dataclasses import dataclass, field
from functools import lru_cache

import yaml

from mc_hooks.base import errorlog, files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.records import TRANSCRIPT, Json, fold
from mc_hooks.sources import document, keys, rules
from mc_hooks.sources.document import Value

CONNECTORS = {
    "memory": ("key",),
    "webhook": ("key", "labels", "project"),
    "git": ("path", "key", "labels"),
    "reference": ("path", "key", "labels", "project"),
}
"""Each connector, and what its `config` may hold."""
FIRINGS = "trigger"
"""The source of the observations that record a trigger's firing."""
RESERVED = (TRANSCRIPT, "log", "journal", FIRINGS)
FALLBACK_KEY = "agent"


class UnknownSource(Problem):
    pass


@dataclass(frozen=True)
class Source:
    name: str
    connector: str
    config: Json = field(default_factory=dict)
    triggers: tuple[rules.Trigger, ...] = ()

    @property
    def key(self) -> str:
        """The key of an event that names none."""
        return str(self.config.get("key") or self.name)

    @property
    def path(self) -> str:
        """A relative one starts at the folder of sources.yaml."""
        return paths.home(os.path.expanduser(self.config["path"]))

    def to_json(self) -> Json:
        triggers = [trigger.to_json() for trigger in self.triggers]
        return _entry(self) | {"config": self.config, "triggers": triggers}


DEFAULT = Source("agent_memory", "memory", {"key": FALLBACK_KEY})


def path() -> str:
    return paths.home("sources.yaml")


def load() -> list[Source]:
    """The sources as the file has them now. A mistake is a Problem that gives its place."""
    return list(_parse(path(), _text(path())))


def in_force() -> list[Source]:
    """As `load`, but while the file has a mistake, the last version without one applies."""
    last_good = paths.home("sources.last-good")
    try:
        text = _text(path())
        found = _parse(path(), text)
    except Problem as problem:
        errorlog.record_once(str(problem))
        return list(_parse(last_good, _text(last_good)))
    if text != _text(last_good):
        with contextlib.suppress(OSError):
            files.write_text(last_good, text)
    return list(found)


def named(name: str, connector: str | None = None) -> Source:
    """The source in force with this name. If a connector is given, it has to have that one."""
    found = next((each for each in in_force() if each.name == fold(name)), None)
    if not found:
        known = ", ".join(each.name for each in load()) or "none"  # A mistake may be the cause.
        raise UnknownSource(f"there is no source {name!r:.80}; {path()} has {known}")
    if connector not in (None, found.connector):
        raise Problem(f"{found.name} is a {found.connector} source, not a {connector} source")
    return found


def memory_source(name: str | None) -> Source:
    """Where `remember` writes. The default source is declared on its first use."""
    name = fold(name or DEFAULT.name)
    if name == DEFAULT.name and all(each.name != name for each in in_force()):
        try:
            add(DEFAULT)
        except (Problem, OSError):  # Another process was first, or the file needs fixing.
            return DEFAULT
    return named(name, "memory")


def add(source: Source) -> None:
    """Append an entry. Triggers are declared in the file itself."""
    entry = _entry(source)
    try:
        (checked,) = _parse("", yaml.safe_dump([entry]))
    except Problem as problem:
        raise Problem(str(problem).partition(": ")[2] or "that source is too large") from None
    with lock("sources"):
        text, before = _text(path()), load()
        if any(each.name == checked.name for each in before):
            raise Problem(f"there is already a source {checked.name!r}")
        _save(_appended(text, _entry(checked)), [*before, checked])


def remove(name: str) -> None:
    """Take an entry out. Its events stay."""
    with lock("sources"):
        text, before, gone = _text(path()), load(), named(name)
        entry = document.parse(path(), text).items()[before.index(gone)].node
        dash = re.search(r"^ *-\s*\Z|\Z", text[: entry.start_mark.index], re.MULTILINE)
        assert dash
        rest = text[_end_of(entry) - 1 :].partition("\n")[2]
        _save(text[: dash.start()] + rest, [each for each in before if each != gone])


def _text(file: str) -> str:
    try:
        if os.path.getsize(file) > 4 * document.MAX_CHARS:
            raise Problem(f"{file} is over the limit of {document.MAX_CHARS:,} characters")
        return files.read_text(file)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Problem(errorlog.explain(error)) from None


@lru_cache(maxsize=4)
def _parse(file: str, text: str) -> tuple[Source, ...]:
    root = document.parse(file, text)
    if not root.is_empty() and not isinstance(root.node, yaml.SequenceNode):
        raise root.wrong("the file is a list, in which each source starts with `- name:`")
    found: dict[str, Source] = {}
    for entry in root.items():
        source = _source(entry)
        if found.setdefault(source.name, source) is not source:
            raise entry.wrong(f"there is already a source {source.name!r}")
    return tuple(found.values())


def _source(entry: Value) -> Source:
    given = entry.fields("name", "connector", "config", "triggers", required=("name", "connector"))
    name, connector = given["name"].read(rules.name_of), given["connector"].text().lower()
    if name in RESERVED:
        raise given["name"].wrong(f"the names {', '.join(RESERVED)} are taken by mc-hooks")
    if connector not in CONNECTORS:
        raise given["connector"].wrong(f"a connector is one of {', '.join(CONNECTORS)}")
    options = given["config"].fields(*CONNECTORS[connector]) if "config" in given else {}
    if "path" in CONNECTORS[connector] and "path" not in options:
        raise entry.wrong(f"a {connector} source needs `path` in its `config`")
    config: Json = {
        option: value.labels() if option in ("key", "labels") else value.text()
        for option, value in options.items()
    }
    if "key" in config:
        config["key"] = keys.key_of(config["key"])
    if connector == "memory" and not config.get("key"):
        config["key"] = FALLBACK_KEY
    triggers: dict[str, rules.Trigger] = {}
    for each in given["triggers"].items() if "triggers" in given else []:
        trigger = rules.read(each)
        if connector == "reference":
            raise each.wrong("a reference source has no events for a trigger to watch")
        if triggers.setdefault(trigger.name, trigger) is not trigger:
            raise each.wrong(f"there is already a trigger {trigger.name!r}")
    return Source(name, connector, config, tuple(triggers.values()))


def _entry(source: Source) -> Json:
    entry: Json = {"name": source.name, "connector": source.connector}
    return entry | ({"config": source.config} if source.config else {})


def _appended(text: str, entry: Json) -> str:
    root = document.parse(path(), text)
    block = yaml.safe_dump([entry], sort_keys=False, allow_unicode=True)
    start, end = root.node.start_mark, root.node.end_mark
    if root.is_empty():
        text = text[: start.index] + text[end.index :] if start else text
    elif text[start.index] == "[":
        at = root.items()[-1].node.end_mark.index
        return f"{text[:at]}, {json.dumps(entry, ensure_ascii=False)}{text[at:]}"
    else:
        block = textwrap.indent(block, " " * start.column)
    return text + "\n" * (text[-1:] not in "\n") + block


def _end_of(node: yaml.Node) -> int:
    """Where its last value ends. A block's own end lies beyond the comments that follow it."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    return max(map(_end_of, last if isinstance(last, tuple) else [last]))


def _save(text: str, expected: list[Source]) -> None:
    try:
        sound = list(_parse(path(), text)) == expected
    except Problem:
        sound = False
    if not sound:
        raise Problem(f"{path()} cannot be changed safely in its layout. Edit it by hand.")
    files.write_text(path(), text)
    in_force()
