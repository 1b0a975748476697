"""The running summary that the model is shown with a window, and the new one in its reply."""

from dataclasses import dataclass

from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Json, Window
from mc_hooks.base.secrets import shorten
from mc_hooks.memory.summaries import TITLE_CHARS, describe
from mc_hooks.store import summaries
from mc_hooks.store.connection import Database

PARTS = ("goal", "done", "dropped", "left")
PART_CHARS = 400
MAX_TOPICS = 5


@dataclass(frozen=True)
class SoFar:
    """A session's summary when a call began."""

    written: Json
    times_scrubbed: int

    @property
    def text(self) -> str:
        given = (name for name in ("title", *PARTS) if name in self.written)
        return "\n".join(f"{name}: {self.written[name]}" for name in given)


def before(db: Database, window: Window, ts: int) -> SoFar:
    """Return the summary that leads up to a window which ends at `ts`."""
    written = summaries.note(db, window.session, "written")
    leads_up = written.get("through", 0) <= ts
    return SoFar(written if leads_up else {}, summaries.times_scrubbed(db, window.session))


def was_forgotten(db: Database, window: Window, shown: SoFar) -> bool:
    return summaries.times_scrubbed(db, window.session) != shown.times_scrubbed


def keep(db: Database, window: Window, shown: SoFar, given: Json, ending: Json) -> None:
    """Store a reply's summary. `ending` has the window's `branch`, and its time as `through`."""
    new = {name: one_line(given.get(name, ""), PART_CHARS) for name in PARTS}
    if not any(new.values()) or window.ts <= summaries.forgotten_until(db, window.session):
        return
    new["title"] = one_line(given.get("title", ""), TITLE_CHARS)
    topics = dict.fromkeys(one_line(topic, 40).lower() for topic in given.get("topics", []))
    note = _filled(new | ending | {"topics": list(topics)[:MAX_TOPICS]})
    current = summaries.note(db, window.session, "written")
    if current and current != shown.written:
        if window.again:
            return
        note = _joined(*sorted([current, note], key=lambda each: each["through"]))
    lasting = {name: current[name] for name in ("title", "goal", "topics") if name in current}
    describe(db, window.session, {"written": lasting | note})


def _joined(earlier: Json, later: Json) -> Json:
    """Join the summaries of two windows that were read without knowing of each other."""
    both = {
        name: shorten(" ".join(dict.fromkeys(_filled_in(name, earlier, later))), PART_CHARS)
        for name in ("done", "dropped")
    }
    lasting = {name: earlier[name] for name in ("title", "goal") if name in earlier}
    return _filled(later | lasting | both)


def _filled_in(name: str, *notes: Json) -> list[str]:
    return [note[name] for note in notes if name in note]


def _filled(note: Json) -> Json:
    return {name: value for name, value in note.items() if value or name == "through"}
