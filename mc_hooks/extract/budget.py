"""What calls will cost, and whether they may be made."""

import math
from dataclasses import dataclass

from mc_hooks import llm
from mc_hooks.base import clock, settings
from mc_hooks.base.records import Window
from mc_hooks.extract import prompt
from mc_hooks.llm.protocol import Backend, Request
from mc_hooks.store import ledger
from mc_hooks.store.connection import Database

CHARS_PER_TOKEN = 3.5
_AROUND_CONVERSATION_CHARS = 4000  # The schema, known memories, earlier conversation and activity.
_REPLY_TOKENS = 400


@dataclass(slots=True)
class Estimate:
    windows: int
    tokens: int
    usd: float


def estimate(backend: Backend, windows: list[Window]) -> Estimate:
    if not llm.is_model(backend):
        return Estimate(len(windows), 0, 0.0)
    overhead = len(prompt.instructions()) + _AROUND_CONVERSATION_CHARS
    sent = math.ceil(sum(window.chars + overhead for window in windows) / CHARS_PER_TOKEN)
    received = _REPLY_TOKENS * len(windows)
    return Estimate(len(windows), sent + received, backend.price((sent, received)))


def tokens_of(request: Request) -> tuple[int, int]:
    """A guess at the tokens in and out of one call."""
    return math.ceil(len(request.prompt) / CHARS_PER_TOKEN), _REPLY_TOKENS


def left_today(db: Database) -> float:
    spent: float = ledger.spend(db, clock.midnight())["budgeted_usd"]
    return settings.number("daily-budget-usd") - spent
