"""Cutting a session's conversation into windows, so that each word is in exactly one."""

from mc_hooks.base import clock
from mc_hooks.base.records import Observation, Window, stable_id
from mc_hooks.base.settings import Settings
from mc_hooks.store import windows
from mc_hooks.store.db import Store

MAX_CHARS = 24_000
MAX_TURNS = 300


def window_chars(settings: Settings) -> int:
    """Return the largest window size. A small context must also hold the prompt and the reply."""
    context = int(settings.number("llm-context-tokens"))
    return min(MAX_CHARS, max(500, context * 3 // 2 - 3000)) if context else MAX_CHARS


def extend(
    db: Store, session: str, messages: list[Observation], *, held: bool, state: str = "pending"
) -> None:
    """Add a session's next messages to its open window, and to new ones as that fills."""
    limit = window_chars(db.settings)
    last = windows.last_of(db, session)
    joinable = last and (last.state, last.trigger, bool(last.held)) == (state, None, held)
    window = last if joinable else None
    for message in messages:
        assert message.turn is not None
        for start, end in pieces(message.content, limit):
            if window and not _has_room(window, message, end - start, limit):
                window.trigger = "stop"
                windows.save(db, window)
                window = None
            window = window or opening_at(session, message.turn, start, message.ts)
            window.last_turn, window.last_offset = message.turn, end
            window.chars += end - start
            window.held, window.state = held, state
    if window:
        windows.save(db, window)


def opening_at(session: str, turn: int, offset: int, ts: int) -> Window:
    id_ = stable_id(session, str(turn), str(offset))
    return Window(id_, session, turn, offset, last_turn=turn, last_offset=offset, chars=0, ts=ts)


def pieces(text: str, limit: int) -> list[tuple[int, int]]:
    """Spans of at most `limit` characters that cover the text, ending between words if they can."""
    spans, start = [], 0
    while len(text) - start > limit:
        breaks = (text.rfind(mark, start + limit // 2, start + limit) for mark in ("\n", ". ", " "))
        end = next((at + 1 for at in breaks if at >= 0), start + limit)
        spans.append((start, end))
        start = end
    return [*spans, (start, len(text))]


def _has_room(window: Window, message: Observation, chars: int, limit: int) -> bool:
    # One window has one date, against which "yesterday" is read.
    return (
        window.chars + chars <= limit
        and (message.turn or 0) - window.first_turn < MAX_TURNS
        and clock.day(message.ts) == clock.day(window.ts)
    )
