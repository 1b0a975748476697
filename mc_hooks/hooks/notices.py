"""What the user sees of memory inside the agent. The model is given none of it."""

import os
import time

from mc_hooks.agents import Event
from mc_hooks.base import paths
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.project import Place
from mc_hooks.hooks.announce import untold
from mc_hooks.recall.choose import Chooser
from mc_hooks.recall.render import inert
from mc_hooks.store import news, projects, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

_FIRST_CHARS = 48
_MOST_COUNTED = 1000
_SECONDS_BETWEEN_REMINDERS = 3 * 86400


def line(db: Store, place: Place, event: Event, given: set[str]) -> str:
    """Return one line on what was learned since the last one, and on what was just `given`."""
    if event.subagent or not db.settings.is_on("notices"):
        return ""
    found = filter(None, (recall.by_id(db, id_) for id_ in given))
    recalled, parts = sorted(found, key=lambda row: -row["ts"]), []
    if {"opening", "prompt"}.intersection(event.moments):
        taught = {f"learned:{row['id']}": row for row in news.taught(db, event.session)}
        if learned := [taught[key] for key in untold(event.session, list(taught))]:
            parts.append(_learned(learned))
            recalled = [row for row in recalled if row["id"] not in (new["id"] for new in learned)]
    if "opening" in event.moments:
        parts += _opening(db, place, recalled)
    elif recalled:
        parts.append(f"recalled {_first_of(recalled)}")
    return " · ".join(parts)


def subject(db: Store, id_: str) -> str:
    """Return the stored text, so that the user need not take the model's word for it."""
    from mc_hooks.base.records import cited_id

    return inert(one_line(news.text_of(db, cited_id(id_))))


def _learned(rows: list[Row]) -> str:
    row = max(rows, key=lambda row: bool(row["replaced"]))
    again = "confirmed" if row["confirmations"] > 1 else "learned"
    verb = f"replaced {row['replaced']} with" if row["replaced"] else again
    return f"{verb} {_first_of([row, *(each for each in rows if each is not row)])}"


def _opening(db: Store, place: Place, recalled: list[Row]) -> list[str]:
    parts = []
    if total := max(Chooser(db, place).count(_MOST_COUNTED), len(recalled)):
        stored = f"{'at least ' if total == _MOST_COUNTED else ''}{count(total, 'memory')}"
        newest = f", the newest {_first_of(recalled[:1])}" if recalled else ""
        parts.append(f"recalled {len(recalled)} of {stored}{newest}")
    reminded = paths.home("review-mentioned")
    last = os.path.getmtime(reminded) if os.path.exists(reminded) else 0
    is_due = abs(time.time() - last) > _SECONDS_BETWEEN_REMINDERS
    if is_due and news.awaits_review(db, projects.find(db, place)):
        open(reminded, "wb").close()
        parts.append("something waits in `mc-hooks review`")
    return parts


def _first_of(rows: list[Row]) -> str:
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{rows[0]['id']} “{inert(one_line(rows[0]['content'], _FIRST_CHARS))}”{more}"
