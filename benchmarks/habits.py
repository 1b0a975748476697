"""`python -m benchmarks.habits DIR` measures habits on the history in `../shared/replay`.

It replays the sessions in order, and searches for habits whenever the worker would. The first run
writes to DIR the prompt of each search that is the first after some topic's third session. Answer
`N.prompt.txt` in `N.reply.txt`, and run it again for the score. So that all prompts can be answered
at once, none lists what an earlier reply found.
"""

import gzip
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.rig import scratch_home
from mc_hooks.app.opening import open_store
from mc_hooks.base import clock
from mc_hooks.base.records import Evidence, Memory, bare
from mc_hooks.learn import excerpt, habits
from mc_hooks.learn.backends.protocol import Reply, Request
from mc_hooks.learn.capture import Capture
from mc_hooks.store import habits as progress
from mc_hooks.store import memories, observations, windows
from mc_hooks.store import sessions as capsules
from mc_hooks.store.db import Store
from tests.kit import SHARED

REPLAY = SHARED / "replay"


@dataclass
class Call:
    search: habits.Search
    sessions: int
    """How many sessions had ended when it was made."""


@dataclass
class Topic:
    name: str
    occurrences: list[dict]
    sessions: list[int]
    """The place in the replay of each session in which it was said."""

    def sessions_among(self, said: list[tuple[str | None, str]]) -> int:
        """In how many sessions these messages hold one of its occurrences."""
        wanted = {(each["session"], bare(each["text"])[:40]) for each in self.occurrences}
        return len({s for s, text in said for own, start in wanted if s == own and start in text})


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
def main(folder: Path) -> None:
    with gzip.open(REPLAY / "sessions.jsonl.gz", "rt", encoding="utf-8") as file:
        sessions = sorted(map(json.loads, file), key=_ended)
    topics = _topics([each["session"] for each in sessions])
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_home() as home, open_store() as db:
        calls, extracted = _replay(db, home, sessions)
        requests = [call.search.request() for call in calls]
        sent = sum(map(_size, requests))
        click.echo(f"{len(calls)} searches add {sent / extracted:.0%} to extraction's input.")
        due = {topic.name: _first_after(calls, topic.sessions[2]) for topic in topics}
        found: list[tuple[int, Memory, list]] = []
        for number in sorted({n for n in due.values() if n is not None}):
            asked, path = (folder / f"{number:02}.{name}.txt" for name in ("prompt", "reply"))
            if path.exists() and asked.read_text("utf-8") != requests[number].prompt:
                raise click.ClickException(f"{path} answers a prompt that has since changed.")
            if not path.exists():
                asked.write_text(requests[number].prompt, "utf-8")
                click.echo(f"There is no {path} yet.")
                continue
            with db.transaction():
                kept = habits.apply(db, calls[number].search, Reply(path.read_text("utf-8")), "")
            found += [(number, m, _quoted(db, memories.evidence_of(db, m.id))) for m in kept]
        _report(topics, calls, due, found)


def _size(request: Request) -> int:
    return len(request.prompt) + len(json.dumps(request.schema))


def _ended(session: dict) -> int:
    return max(clock.parse(line.get("timestamp")) or 0 for line in session["lines"])


def _topics(order: list[str]) -> list[Topic]:
    topics = []
    for row in map(json.loads, (REPLAY / "repeats.jsonl").read_text("utf-8").splitlines()):
        places = sorted({order.index(each["session"]) for each in row["occurrences"]})
        if len(places) >= habits.MIN_SESSIONS:
            topics.append(Topic(row["topic"], row["occurrences"], places))
    return topics


def _replay(db: Store, home: Path, sessions: list[dict]) -> tuple[list[Call], int]:
    """The searches, and the size of extraction's input. Extraction itself finds nothing."""
    calls, extracted, capture = [], 0, Capture(db, held=True)
    for count, session in enumerate(sessions, 1):
        path = home / f"{session['session']}.jsonl"
        lines = (json.dumps(line | {"cwd": str(home)}) + "\n" for line in session["lines"])
        path.write_text("".join(lines), "utf-8")
        capture.read(str(path))
        for window in windows.pending(db):
            if shown := excerpt.load(db, window):
                extracted += _size(shown.request())
            window.state, window.extractor = "done", "model"
            windows.save(db, window)
        project = capsules.project_of(db, session["session"])
        while (search := habits.next_search(db, project)) and habits.claim(db, search):
            progress.mark_searched(db, search.windows)
            calls.append(Call(search, count))
    return calls, extracted


def _first_after(calls: list[Call], place: int) -> int | None:
    return next((number for number, call in enumerate(calls) if call.sessions > place), None)


def _quoted(db: Store, evidence: list[Evidence]) -> list[tuple[str | None, str]]:
    messages = filter(None, (observations.get(db, each.observation) for each in evidence))
    return [(message.session, bare(message.content)) for message in messages]


def _report(topics: list[Topic], calls: list[Call], due: dict, found: list) -> None:
    """A habit is on a topic if its evidence has that topic's occurrences from two sessions."""
    totals: Counter[str] = Counter()
    for topic in topics:
        number = due[topic.name]
        listed = [] if number is None else calls[number].search.said
        shown = [(message.session, bare(message.content)) for message, _ in listed]
        first = min((n for n, _, said in found if topic.sessions_among(said) >= 2), default=None)
        ended = None if first is None else calls[first].sessions
        third = topic.sessions[2]
        fourth = topic.sessions[3] if len(topic.sessions) > 3 else calls[-1].sessions
        verdicts = {
            "three sessions shown": topic.sessions_among(shown) >= 3,
            "searched at once": number is not None and calls[number].sessions == third + 1,
            "searched before a fourth": number is not None and calls[number].sessions <= fourth,
            "learned at once": ended is not None and ended <= third + 1,
            "learned by that search": first is not None and (number is None or first <= number),
            "learned before a fourth": ended is not None and ended <= fourth,
            "learned at all": first is not None,
        }
        totals.update({name: int(verdict) for name, verdict in verdicts.items()})
        wait = "no" if number is None else calls[number].sessions - third - 1
        passed = ", ".join(name for name, verdict in verdicts.items() if verdict)
        click.echo(f"{topic.name[:50]:<50} waits {wait:>2} sessions: {passed}")
    click.echo(f"\nOf {len(topics)} topics, from the end of their third session:")
    for name, total in totals.items():
        click.echo(f"  {name:<25} {total:>2} ({total / len(topics):.0%})")
    click.echo(f"\n{len(found)} habits were kept. Read those on no topic, to count the junk:")
    for number, memory, said in found:
        on = [topic.name[:30] for topic in topics if topic.sessions_among(said) >= 2]
        click.echo(f"  {number:02} [{'; '.join(on) or 'NO TOPIC'}] {memory.content}")


if __name__ == "__main__":
    main()
