"""stats."""

import click

from mc_hooks.app.opening import open_store
from mc_hooks.app.stats import stats as stats_of
from mc_hooks.base import clock
from mc_hooks.base.phrases import count, dollars, one_line
from mc_hooks.base.records import Json, caveats
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import emit, say, table

_LISTED = 5


@click.command(epilog=example("stats", "stats --since 7d --json"))
@options.since
@options.as_json
def stats(since: int | None, as_json: bool) -> None:
    """Show what was learned, recalled, repeated and spent.

    It covers the last 30 days, unless you give --since.
    """
    with open_store() as db:
        report = stats_of(db, since)
    if as_json:
        emit(report)
        return
    say(f"Since {clock.day(report['since'])}, in all projects")
    for label, line in _totals(report).items():
        say(f"{label:<11} {line}")
    if earlier := report["learned"]["earlier"]:
        say(
            f"Not counted as learned: {count(earlier, 'memory')} first said before this period, "
            "even if extracted in it. `--since` reaches further back."
        )
    names = ("learned", "recalled", "tokens", "repeated")
    if rows := [
        [day["day"], *(f"{day[name]:,}" for name in names), dollars(day["usd"])]
        for day in report["days"]
        if day["usd"] or any(day[name] for name in names)
    ]:
        say()
        table(["Day", *map(str.capitalize, names), "Spent"], rows)
    _list("Recalled most", report["recalled"]["most"])
    _list("Repeated most", report["repeated"]["most"])
    _list("Never used, oldest first", report["never_used"]["oldest"])


def _totals(report: Json) -> dict[str, str]:
    learned, recalled, tokens = report["learned"], report["recalled"], report["tokens"]
    repeated, spend, unused = report["repeated"], report["spend"], report["never_used"]
    return {
        "Learned": count(learned["memories"], "memory") + _shares(learned["by_category"]),
        "Recalled": f"{count(recalled['memories'], 'memory')}, {count(recalled['times'], 'time')} "
        f"in {count(recalled['sessions'], 'session')}{_shares(recalled['by_moment'])}",
        "Added": f"about {count(tokens['per_session'], 'token')} per session, "
        f"and at most {tokens['most_in_a_session']:,}",
        "Repeated": f"{count(repeated['times'], 'time')} you said what was already stored, "
        f"{repeated['after_recall']:,} of them after it was recalled",
        "Spent": f"{dollars(spend['usd'])} in {count(spend['calls'], 'call')}",
        "Never used": f"{unused['memories']:,} of {count(unused['of'], 'memory')}",
    }


def _shares(numbers: dict[str, int]) -> str:
    shares = ", ".join(f"{name} {number:,}" for name, number in numbers.items())
    return f" ({shares})" if shares else ""


def _list(heading: str, memories: list[Json]) -> None:
    if memories:
        say(f"\n{heading}")
    for memory in memories[:_LISTED]:
        when = clock.day(memory.get("last") or memory["ts"])
        when = f"{count(memory['times'], 'time')}, last {when}" if "times" in memory else when
        notes = "; ".join([when, *caveats(memory)])
        say(f"{memory['id']}  {one_line(memory['content'], 60)}  ({notes})")
