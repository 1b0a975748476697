"""What a reply does to its window, all in one transaction."""

from dataclasses import replace

from mc_hooks.base import errorlog
from mc_hooks.base.records import Memory, Window
from mc_hooks.base.secrets import Masker
from mc_hooks.extract import excerpt as excerpts
from mc_hooks.extract import learn, reply, schema
from mc_hooks.extract.excerpt import Excerpt
from mc_hooks.llm.protocol import Reply
from mc_hooks.store import dailylog, ledger, observations, windows
from mc_hooks.store.connection import Database

MAX_SPLITS = 3
_KEPT_REPLY_CHARS = 20_000


def apply(
    db: Database, excerpt: Excerpt, answer: Reply, extractor: str
) -> tuple[list[Memory], list[Window]]:
    """The memories that were learned, and the windows that must be tried again."""
    window, mask = excerpt.window, Masker()
    shown = {o.id for o, _ in excerpt.earlier + excerpt.messages + excerpt.activity}
    if observations.any_redacted(db, shown):  # It was forgotten while the model was reading it.
        return [], [window]
    extraction, unfinished = reply.read(answer.text)
    learned = []
    cut_off = answer.cut_off or unfinished
    if extraction is not None and (not cut_off or any(extraction.values())):
        extraction = schema.clean(mask.json(extraction)) or {}  # Masking may leave an item empty.
        learned = learn.from_window(db, excerpt, extraction, extractor)
        window.again = False
        about = {"project": excerpt.project_name, "branch": excerpt.branch, "window": window.id}
        ledger.post(db, dailylog.record(extraction, window.trigger or "manual", **about))
    window.extractor, window.attempts, window.retry_at = extractor, 0, 0
    retries: list[Window] = []
    if cut_off and window.splits < MAX_SPLITS:
        window.splits += 1
        retries = list(excerpts.halves(excerpt) or [replace(window, splits=MAX_SPLITS)])
    elif cut_off or extraction is None:
        window.state, window.reply = "unparsed", mask.text(answer.text, _KEPT_REPLY_CHARS)
        errorlog.record(
            f"a reply of {extractor} was {'cut off' if cut_off else 'unreadable'}. See it with "
            f"`mc-hooks show {window.id}`, and retry with `mc-hooks extract --again`."
        )
    else:
        window.state, window.reply = "done", None
    for each in retries or [window]:
        windows.save(db, each)
    return learned, retries
