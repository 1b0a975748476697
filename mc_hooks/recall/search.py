"""Ranked search over memories and observations."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from math import log, log1p

from mc_hooks.base import clock, questions
from mc_hooks.base.records import SUMMARY, TRANSCRIPT, Json, Memory, Observation
from mc_hooks.store import memories, projects, sessions
from mc_hooks.store import search as queries
from mc_hooks.store.db import Store
from mc_hooks.store.recall import View
from mc_hooks.store.search import Narrowing, Query

CANDIDATES = 200
# An answer rarely repeats its question's words, so a word counts for the messages around it too.
NEARBY = {-1: 0.2, 1: 0.35, -2: 0.3, 2: 0.15}
AFTER_A_QUESTION = 0.55
"""This replaces NEARBY[-1] if the message before is a question."""
SESSION_WEIGHT = 0.15
DATE_WEIGHT = 0.6
QUESTION_WEIGHT = -0.1
LENGTH_WEIGHT = 0.05
REPORTED_WITHIN = 7 * clock.DAY
"""People often speak of a day in the week after it."""
PIN_BONUS = 100
COVERAGE_WEIGHT = 0.1
WRITTEN_WEIGHT, OUTLINE_WEIGHT = 1.6, 1.1
"""The weights of a summary that a model wrote, and of one that was put together from messages."""
TOOL_WEIGHT = 0.9
FILLER_WEIGHT, FILLER_CHARS = 0.6, 200
"""A short remark before a tool call only announces it: "Let me look at the file"."""
RELEVANT_SHARE = 0.6
"""A hit is on the topic if it scores this share of the best one."""
REPEAT_SHARE, MAX_REPEATS = 0.85, 3
SHORT_CHARS = 400

Weighed = list[tuple[float, dict[int, float]]]


@dataclass(slots=True)
class Hit:
    item: Memory | Observation
    score: float
    pinned: bool = False
    has_every_term: bool = False


def search(
    db: Store,
    question: str,
    view: View,
    narrowing: Narrowing = Narrowing(),  # noqa: B008 (it is frozen)
    *,
    only: str | None = None,
    limit: int = 10,
) -> list[Hit]:
    """The best hits, pinned ones first. A question without words lists the latest."""
    hits = _scored(db, question, view, narrowing, only, max(CANDIDATES, limit))
    if questions.wants_latest(question) and not questions.days_named_in(question):
        _favour_latest(hits)
    if not narrowing.session:
        _spread(hits)
    pinned = memories.pinned(db)
    for hit in hits:
        hit.pinned = hit.item.id in pinned
        hit.score += PIN_BONUS * hit.pinned
    return _ranked(hits)[:limit]


def relevant(db: Store, question: str, view: View, narrowing: Narrowing) -> list[Hit]:
    """Every hit that is on the topic, best first."""
    return _on_topic(_scored(db, question, view, narrowing, None, CANDIDATES))


def describe(db: Store, hit: Hit) -> Json:
    """A hit with its date, scope and source."""
    item = hit.item
    found = item.to_json() | {
        "score": round(hit.score, 4),
        "date": clock.day(item.ts),
        "pinned": hit.pinned,
    }
    if isinstance(item, Observation):
        project = projects.name_of(db, item.repo)
        successors = [m.superseded_by for m in memories.quoting(db, item.id) if m.superseded_by]
        found |= {"corrected_by": successors[-1]} if successors else {}
        return found | {"project": project, "scope": "project" if item.repo else "global"}
    latest = next(reversed(memories.evidence_of(db, item.id)), None)
    return found | {"source": latest and latest.extractor, "session": latest and latest.session}


def _scored(
    db: Store, question: str, view: View, narrowing: Narrowing, only: str | None, pool: int
) -> list[Hit]:
    query = Query(question, questions.topic_of(question), view, narrowing, pool)
    hits = [] if only == "observations" else _memories(db, query)
    if only != "memories":
        said = _observations(db, query)
        hits += said + _summaries(db, query, said)
    return _ranked(hits)


def _ranked(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, -hit.item.ts))


def _on_topic(hits: list[Hit]) -> list[Hit]:
    """The best observation is the measure, because a memory scores several times as much."""
    said = [hit for hit in hits if isinstance(hit.item, Observation)] or hits
    return [
        hit for hit in hits if hit.has_every_term or hit.score >= RELEVANT_SHARE * said[0].score
    ]


def _favour_latest(hits: list[Hit]) -> None:
    """Put the relevant hits first, session by session from the newest."""
    good, best = _on_topic(hits), hits[0].score if hits else 0
    by_time = sorted(good, key=lambda hit: -hit.item.ts)
    place = {origin: at for at, origin in enumerate(dict.fromkeys(map(_origin, by_time)))}
    for hit in good:
        hit.score = best * (1 + 1 / (1 + place[_origin(hit)])) + hit.score / 100


def _spread(hits: list[Hit]) -> None:
    """Each further hit from a session counts for less, so that one session does not fill them."""
    seen: defaultdict[str, list[Hit]] = defaultdict(list)
    for hit in _ranked(hits):
        better = seen[_origin(hit)]
        repeated = islice((other for other in better if _repeats(hit, other)), MAX_REPEATS)
        hit.score *= REPEAT_SHARE ** len(list(repeated))
        better.append(hit)


def _repeats(hit: Hit, other: Hit) -> bool:
    """Short messages that each have a part of the question are likely to answer it together."""
    is_long = max(len(hit.item.content), len(other.item.content)) > SHORT_CHARS
    return is_long or (hit.has_every_term and other.has_every_term)


def _origin(hit: Hit) -> str:
    item = hit.item
    return (isinstance(item, Observation) and (item.session or item.capsule)) or item.id


def _summaries(db: Store, query: Query, said: list[Hit]) -> list[Hit]:
    if not query.terms:
        if query.narrowing.source != SUMMARY and not questions.wants_latest(query.question):
            return []
        latest = sessions.latest_summaries(db, query.view, query.narrowing, query.limit)
        return [Hit(summary.as_observation(), 1.0) for summary in latest]
    found = sessions.matching(db, query)
    weighed = _weighed(db, "summary_text", query.terms, list(found))
    best = {_origin(hit): hit for hit in reversed(_ranked(said))}
    hits = []
    for seq, summary in found.items():
        weight = WRITTEN_WEIGHT if summary.by_model else OUTLINE_WEIGHT
        relevance = sum(share * _saturated(strength.get(seq, 0)) for share, strength in weighed)
        hit = Hit(summary.as_observation(), weight * relevance)
        if summary.by_model or _adds_to(hit, best.get(summary.session), query.terms):
            hits.append(hit)
    return hits


def _adds_to(outline: Hit, message: Hit | None, terms: list[str]) -> bool:
    """A summary that no model wrote repeats messages, so it must fit better than they do."""
    if not message:  # A day of the journal has no more than its entries, which are hits already.
        return not _origin(outline).startswith(sessions.JOURNAL_DAY)
    own, other = (questions.coverage(hit.item.content, terms) for hit in (outline, message))
    return own > other and outline.score > message.score


def _memories(db: Store, query: Query) -> list[Hit]:
    if not query.terms:
        if query.question.strip():
            return []
        latest = queries.list_memories(db, query.view, query.narrowing)
        return [Hit(memory, 0.0) for memory in latest[: query.limit]]
    found, hits = queries.find_memories(db, query), []
    weighed = _weighed(db, "memory_text", query.terms, list(found))
    for seq, memory in found.items():
        relevance = sum(weight * strength.get(seq, 0) for weight, strength in weighed)
        # A memory with only a word of the question must not come before what answers all of it.
        covered = sum(weight for weight, strength in weighed if seq in strength)
        hits.append(Hit(memory, relevance * covered * _memory_weight(memory)))
    return hits


def _memory_weight(memory: Memory) -> float:
    """Return a factor above 1, so that a memory ranks before the conversation it came from."""
    years = max(0, clock.now() - memory.ts) / (365 * clock.DAY)
    merit = (
        0.02 * memory.importance + 0.06 / (1 + 4 * years) + 0.02 * min(3, log(memory.confirmations))
    )
    return 3 * (1 + merit) * (1 if memory.verified and memory.status == "current" else 0.5)


def _observations(db: Store, query: Query) -> list[Hit]:
    terms, narrowing = query.terms, query.narrowing
    found = queries.find_observations(db, query) if terms else []
    if days := questions.days_named_in(query.question):
        since, until = max(days[0], narrowing.since or 0), min(days[1], narrowing.until or days[1])
        then = replace(narrowing, since=since, until=until)
        found += queries.recent_observations(
            db, replace(query, narrowing=then, limit=query.limit // 4)
        )
    elif not query.question.strip():
        found += queries.recent_observations(db, query)
    if narrowing.include_redacted:  # They have no words left to be found by.
        found += queries.redacted_observations(db, query)
    if len(terms) > 2:  # For a word or two, people expect to see those words in every hit.
        turns = ((o.session, o.turn) for o in found if o.session and o.turn and o.role)
        places = {(session, turn + step) for session, turn in turns for step in NEARBY}
        found += queries.messages_at(db, places, narrowing)
    candidates = list({o.seq: o for o in found}.values())
    weighed = _weighed(db, "observation_text", terms, [o.seq for o in candidates])
    relevance = _in_context(weighed, candidates)
    best = max(relevance.values(), default=0) or 1
    short = [o for o in candidates if o.role == "assistant" and len(o.content) < FILLER_CHARS]
    fillers = queries.followed_by_a_tool(db, (o.seq for o in short))
    hits = []
    for o in candidates:
        own = [weight for weight, strength in weighed if o.seq in strength]
        score = (relevance[o.seq] + best * _prior(o, days)) * (1 + COVERAGE_WEIGHT * sum(own))
        if o.seq in fillers:
            score *= FILLER_WEIGHT
        elif o.source == TRANSCRIPT and not o.role:
            score *= TOOL_WEIGHT
        hits.append(Hit(o, score, has_every_term=0 < len(own) == len(terms)))
    return hits


def _in_context(weighed: Weighed, found: list[Observation]) -> dict[int, float]:
    at = {(o.session, o.turn): o for o in found if o.role}
    around = {
        o.seq: [
            (other.seq, AFTER_A_QUESTION if step == -1 and "?" in other.content else share)
            for step, share in NEARBY.items()
            if (other := at.get((o.session, o.turn + step)))
        ]
        for o in found
        if o.role and o.turn
    }
    relevance = dict.fromkeys((o.seq for o in found), 0.0)
    for weight, strength in weighed:
        in_session: defaultdict[str | None, float] = defaultdict(float)
        for o in found:
            in_session[o.session or o.id] += strength.get(o.seq, 0)
        for o in found:
            near = strength.get(o.seq, 0) + sum(
                share * strength.get(seq, 0) for seq, share in around.get(o.seq, ())
            )
            wider = SESSION_WEIGHT * _saturated(in_session[o.session or o.id])
            relevance[o.seq] += weight * (_saturated(near) + wider)
    return relevance


def _saturated(value: float) -> float:
    """Dampen large values: 1 stays 1, and the result is always below 2."""
    return 2 * value / (value + 1)


def _prior(o: Observation, days: tuple[int, int] | None) -> float:
    prior = LENGTH_WEIGHT * log1p(min(o.content.count(" "), 60))
    prior += QUESTION_WEIGHT * o.content.endswith("?")
    if days and days[0] - clock.DAY <= o.ts <= days[1] + REPORTED_WITHIN:
        prior += DATE_WEIGHT
        if o.source != TRANSCRIPT and days[0] <= o.ts <= days[1]:  # The journal of that very day.
            prior += 1
    return prior


def _weighed(db: Store, index: str, terms: list[str], seqs: list[int]) -> Weighed:
    """Return each term's weight and its strength in each row. Rare terms weigh more, 1 in all."""
    found = [queries.strengths(db, index, term, seqs) for term in terms] if seqs else []
    total = sum(-log(share) for share, _ in found)
    return [(-log(share) / total, strength) for share, strength in found]
