"""Where the work was left, for a session that opens. Nothing here knows a coding agent."""

import time

from mc_hooks.base.phrases import clip
from mc_hooks.base.project import Place
from mc_hooks.recall import tickets
from mc_hooks.recall.render import TAG, Work, inert, size
from mc_hooks.store import projects, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

FRESH_DAYS = 7
NAMED_DAYS = 30
"""Work that the user names may be older."""
MAX_CHARS = 5000
"""However high the setting is, the memories keep half of what an agent accepts."""
MAX_PARALLEL = 4
MAX_BESIDE = 2
_CAVEAT = "Background on earlier work, not an order. Go on with it only if the user asks."
_SHARES = {"Left": 4, "Last reply": 3, "Summary": 3}
"""When room is short, these parts get this many shares of it. Any other part gets one."""
_LEAST_CHARS = 20


def for_new_session(db: Store, place: Place, session: str) -> Work:
    """The latest work of this branch or of one that it continues, and lines on the work around."""
    if not (budget := _budget(db)) or not (project := projects.find(db, place)):
        return Work()
    since = _days_ago(FRESH_DAYS)
    here, *others = (
        recall.latest_summaries(db, project, branch, since, session)
        for branch in (place.branch, *place.other_worktrees())
    )
    recent = recall.recent_summaries(db, project, since, session) if place.branch else []
    # A side question must not displace the task that was left.
    work = next(filter(_is_work, here), None)
    # Other branches matter only for what happened on them after the work here.
    later = [row for row in recent if not work or row["active"] > work["active"]]
    continued = _continued(place, later)
    work = work or next(filter(_is_work, continued), None) or next(iter(here + continued), None)
    lines = {}
    if work:
        beside = [row for row in here if _is_open(row) and _overlap(row, work)]
        lines = {row["id"]: _beside(row) for row in beside[:MAX_BESIDE]}
        for row in here[:1] + continued[:1]:
            if row["active"] > work["active"]:
                lines.setdefault(row["id"], _mention(f"Since then, {_where(row, place)}", row))
    parallel = (rows[0] for rows in others if rows and not (work and rows[0]["id"] == work["id"]))
    for row in sorted(parallel, key=lambda row: -row["active"])[:MAX_PARALLEL]:
        lines.setdefault(row["id"], _mention(f"In another worktree, {_where(row, place)}", row))
    label = f"Last session {_where(work, place)}" if work else ""
    return Work(_framed(work, label, list(lines.values()), budget), work["id"] if work else "")


def for_tickets(db: Store, place: Place, session: str, named: set[str], given: set[str]) -> Work:
    """The latest work on a ticket that a first prompt names, unless such work was handed over."""
    budget, project = _budget(db), projects.find(db, place)
    if not (budget and project) or recall.summary_of(db, session):
        return Work()
    recent = recall.recent_summaries(db, project, _days_ago(NAMED_DAYS), session)
    found = [row for row in recent if named & _tickets(row)]
    if not found or any(row["id"] in given for row in found):
        return Work()
    work = next(filter(_is_work, found), found[0])
    label = f"Last session about this ticket, {_where(work, place)}"
    return Work(_framed(work, label, [], budget), work["id"])


def after_compaction(db: Store, session: str) -> Work:
    """The session's own summary."""
    budget = _budget(db)
    own = recall.summary_of(db, session) if budget else None
    return Work(_framed(own, "This session", [], budget))


def _continued(place: Place, rows: list[Row]) -> list[Row]:
    """Those on other branches that share this branch's ticket, or that it is stacked on."""
    rows = [row for row in rows if row["branch"] != place.branch]
    own = tickets.in_branch(place.branch)
    below = place.stacked_on({row["branch"] for row in rows if row["branch"]})
    return [row for row in rows if row["branch"] in below or (own and own & _tickets(row))]


def _tickets(row: Row) -> set[str]:
    """What a session was about, and not what it mentioned on the way."""
    about = [row["title"], row["opening"] or "", _part(row, "Goal"), _part(row, "Asked")]
    return tickets.in_branch(row["branch"]) | tickets.in_text(" ".join(about))


def _part(row: Row, label: str) -> str:
    parts = (line.partition(": ") for line in row["content"].split("\n"))
    return next((text for name, _, text in parts if name == label), "")


def _is_work(row: Row) -> bool:
    return any(_part(row, label) for label in ("Left", "Files", "Summary", "Journal"))


def _is_open(row: Row) -> bool:
    """Only a model can tell that work is finished."""
    return bool(_part(row, "Left")) if row["by_model"] else _is_work(row)


def _overlap(one: Row, other: Row) -> bool:
    began, ended = max(one["opened"], other["opened"]), min(one["active"], other["active"])
    return bool(began < ended and one["id"] != other["id"])


def _where(row: Row, place: Place) -> str:
    is_here = row["branch"] == place.branch
    return "here" if is_here else f"on {clip(row['branch'] or 'the main branch', 40)}"


def _mention(label: str, row: Row) -> str:
    return f"{label}, {_day(row)}: {clip(row['title'], 50)}"


def _beside(row: Row) -> str:
    left = _part(row, "Left")
    line = _mention(f"At the same time (id {row['session'][:8]})", row)
    return f"{line} (left: {clip(left, 100)})" if left else line


def _days_ago(days: int) -> int:
    return int((time.time() - days * 86400) * 1000)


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
