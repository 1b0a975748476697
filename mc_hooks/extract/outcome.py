"""What a reply does to its window, all in one transaction."""

import shlex
from dataclasses import replace

from mc_hooks.base import errorlog, warnings
from mc_hooks.base.phrases import count
from mc_hooks.base.records import Memory, Window
from mc_hooks.base.secrets import Masker
from mc_hooks.extract import excerpt as excerpts
from mc_hooks.extract import learn, reply, schema, summary
from mc_hooks.extract.excerpt import Excerpt
from mc_hooks.llm.protocol import Reply
from mc_hooks.memory import tombstones
from mc_hooks.memory.apply import record
from mc_hooks.store import dailylog, windows
from mc_hooks.store.connection import Database

MAX_SPLITS = 3
_KEPT_REPLY_CHARS = 20_000


def apply(
    db: Database, excerpt: Excerpt, answer: Reply, extractor: str
) -> tuple[list[Memory], list[Window]]:
    """The memories that were learned, and the windows that must be tried again."""
    window, mask = excerpt.window, Masker()
    shown = {o.id for o, _ in excerpt.earlier + excerpt.messages + excerpt.activity}
    is_spoilt = summary.was_forgotten(db, window, excerpt.so_far)
    if is_spoilt or tombstones.any_forgotten(db, shown, excerpt.known):  # During the call.
        return [], [window]
    extraction, unfinished, dropped, told = reply.read("" if answer.unusable else answer.text)
    if dropped and not any((extraction or {}).values()):
        extraction = None
    learned, is_retry = [], window.reply is not None
    cut_off = answer.cut_off or unfinished
    if extraction is not None and (not cut_off or any(extraction.values())):
        extraction = schema.clean(mask.json(extraction)) or {}  # Masking may leave an item empty.
        offered = len(list(learn.items_of(extraction)))
        learned = learn.from_window(db, excerpt, extraction, extractor)
        # If an item was left out as forgotten, the summary may say it in other words.
        if told and not cut_off and offered == len(list(learn.items_of(extraction))):
            ending = {"through": excerpt.ended, "branch": excerpt.branch}
            summary.keep(db, window, excerpt.so_far, mask.json(told), ending)
        window.again = False
        about = {"project": excerpt.project_name, "branch": excerpt.branch, "window": window.id}
        entry = dailylog.record(extraction, window.trigger or "manual", **about)
        record(db, "extracted", window.id, words=entry)
    window.extractor, window.attempts, window.retry_at = extractor, 0, 0
    retries: list[Window] = []
    if cut_off and window.splits < MAX_SPLITS:
        window.splits += 1
        retries = list(excerpts.halves(excerpt) or [replace(window, splits=MAX_SPLITS)])
    elif cut_off or extraction is None:
        window.state, window.reply = "unparsed", mask.text(answer.text, _KEPT_REPLY_CHARS)
        what = answer.unusable or ("cut off" if cut_off else "unreadable")
        _report(window, f"a reply of {extractor} was {what}", "mc-hooks extract --again")
    elif dropped:
        window.state, window.reply = "done", mask.text(answer.text, _KEPT_REPLY_CHARS)
        cause = f"a reply of {extractor} had {count(dropped, 'item')} that could not be used"
        _report(window, cause, f"mc-hooks extract --again --session {shlex.quote(window.session)}")
    else:
        window.state, window.reply = "done", None
        if is_retry:
            warnings.clear(warnings.REPLY)
    for each in retries or [window]:
        windows.save(db, each)
    return learned, retries


def _report(window: Window, cause: str, retry: str) -> None:
    fix = f"see it with `mc-hooks show {window.id}`, and retry with `{retry}`"
    errorlog.record(warnings.line(cause, fix))
    warnings.put(warnings.REPLY, cause, fix)
