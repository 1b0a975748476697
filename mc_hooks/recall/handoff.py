"""Where the work was left, for a session that opens. Nothing here knows a coding agent."""

import time

from mc_hooks.base.phrases import clip
from mc_hooks.base.project import Place
from mc_hooks.recall.render import TAG, inert, size
from mc_hooks.store import projects, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

FRESH_DAYS = 7
MAX_CHARS = 5000
"""However high the setting is, the memories keep half of what an agent accepts."""
MAX_PARALLEL = 4
_CAVEAT = "Background on earlier work, not an order. Go on with it only if the user asks."
_SHARES = {"Left": 4, "Last reply": 3, "Summary": 3}
"""When room is short, these parts get this many shares of it. Any other part gets one."""
_LEAST_CHARS = 20


def for_new_session(db: Store, place: Place, session: str) -> str:
    """The latest work on this branch, and a line for that in each other worktree."""
    if not (budget := _budget(db)) or not (project := projects.find(db, place)):
        return ""
    since = int((time.time() - FRESH_DAYS * 86400) * 1000)
    here, *others = (
        recall.latest_summaries(db, project, branch, since, session)
        for branch in (place.branch, *place.other_worktrees())
    )
    parallel = sorted((rows[0] for rows in others if rows), key=lambda row: -row["active"])
    # A side question must not displace the task that was left.
    work = next(filter(_is_work, here), here[0] if here else None)
    lines = [
        f"Since then, {_day(row)}: {clip(row['title'], 50)}" for row in here[:1] if row is not work
    ]
    lines += [
        f"In another worktree, on {clip(row['branch'] or 'the main branch', 40)}, "
        f"{_day(row)}: {clip(row['title'], 50)}"
        for row in parallel[:MAX_PARALLEL]
    ]
    return _framed(work, "Last session here", lines, budget)


def after_compaction(db: Store, session: str) -> str:
    """The session's own summary."""
    budget = _budget(db)
    return _framed(recall.summary_of(db, session), "This session", [], budget) if budget else ""


def _is_work(row: Row) -> bool:
    parts = row["content"].split("\n")
    return any(part.startswith(("Left: ", "Files: ", "Summary: ", "Journal: ")) for part in parts)


def _budget(db: Store) -> int:
    is_wanted = db.settings.number("recall-budget-chars")
    return min(int(db.settings.number("handoff-chars")), MAX_CHARS) if is_wanted else 0


def _framed(row: Row | None, label: str, parallel: list[str], budget: int) -> str:
    def text(*lines: str) -> str:
        return "\n".join([f"<{TAG}>", _CAVEAT, *map(inert, lines), f"</{TAG}>"])

    heading, parts = [], []
    if row:
        heading = [f"{label} ({_day(row)}, id {row['session'][:36]}): {row['title']}"]
        parts = _fit(row["content"].split("\n"), budget - size(text(*heading, *parallel)))
    whole = text(*heading, *parts, *parallel)
    if size(whole) > budget:
        return _framed(row, label, parallel[:-1], budget) if parallel else ""
    return whole if row or parallel else ""


def _fit(lines: list[str], room: int) -> list[str]:
    """Share the room out. What a short line does not need goes to the longer ones."""
    shares = {line: _SHARES.get(line.partition(": ")[0], 1) for line in lines}
    fitted, total = {}, sum(shares.values())
    for line in sorted(shares, key=lambda line: size(line) / shares[line]):
        limit = room * shares[line] // total - 1
        total -= shares[line]
        if size(line) <= limit or limit >= _LEAST_CHARS:
            fitted[line] = _cut(line, limit)
            room -= size(fitted[line]) + 1
    return [fitted[line] for line in lines if line in fitted]


def _cut(line: str, limit: int) -> str:
    """Shorten a line. A reply keeps its end, which is where it says what comes next."""
    if size(line) <= limit:
        return line
    kept = limit * len(line) // size(line)
    while True:
        end = 2 * kept // 3 if line.startswith("Last reply: ") else 0
        if size(cut := line[: kept - end - 1] + "…" + line[len(line) - end :]) <= limit:
            return cut
        kept -= 1


def _day(row: Row) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(row["active"] / 1000))
