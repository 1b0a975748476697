"""Messages that the user typed while Claude Code was working.

Claude Code logs its queue. `enqueue` has the text, `remove` hands the oldest message to the running
turn, `dequeue` starts a new turn with an ordinary line, and `popAll` takes everything back. Newer
releases follow a `remove` with an attachment that repeats the text. Older ones write nothing more.
"""

from collections import deque

from mc_hooks.base import clock
from mc_hooks.base.records import Json, stable_id
from mc_hooks.transcripts.events import as_text, text_of

_MAX_QUEUED = 256


class Queue:
    """It takes `queue-operation` lines, and gives back the user lines that were never written."""

    def __init__(self) -> None:
        self._queued: deque[Json] = deque(maxlen=_MAX_QUEUED)
        self._delivered: deque[Json] = deque(maxlen=_MAX_QUEUED)
        self._dequeued = False
        self._busy_since: int | None = None

    def offset(self) -> int | None:
        """Where reading must start again to rebuild the queue. None if it is empty."""
        return self._busy_since if self._queued or self._delivered else None

    def apply(self, record: Json, offset: int, session: str) -> None:
        operation, content = record.get("operation"), record.get("content")
        if operation == "enqueue":
            if self.offset() is None:
                self._busy_since = offset
            when = as_text(record.get("timestamp"))
            self._queued.append(
                {
                    "type": "user",
                    "uuid": stable_id(session, when or str(offset), text_of(content)),
                    "sessionId": session,
                    "timestamp": when,
                    "message": {"content": content},
                }
            )
        elif operation == "popAll":
            self._queued.clear()
        elif operation in ("remove", "dequeue") and self._queued:
            line = _matching(self._queued, content) or self._queued[0]
            self._queued.remove(line)
            if operation == "dequeue":
                self._dequeued = True
            else:
                self._delivered.append(line | {"timestamp": record.get("timestamp")})

    def attached(self, content: object) -> str | None:
        """An attachment stands in for a queued message. Returns the id that it would have had."""
        if line := _matching(self._delivered, content):
            self._delivered.remove(line)
        elif line := _matching(self._queued, content):  # Its `remove` is still to come.
            line["message"] = {"content": None}
        elif self._delivered:
            self._delivered.popleft()
        return line["uuid"] if line else None

    def before_reply(self, record: Json) -> list[Json]:
        """What was delivered before this line of Claude's. The log can run ahead of the turn."""
        self._dequeued = False
        if self._delivered and _is_earlier(record, self._delivered[0]):
            return []
        return self._take_delivered()

    def before_prompt(self, record: Json) -> list[Json]:
        """Return what was delivered before a prompt. Older queued messages were lost in a quit."""
        while self._queued and not self._dequeued and _is_earlier(self._queued[0], record):
            self._queued.popleft()
        return self._take_delivered()

    def at_end(self) -> list[Json]:
        """Return what was delivered, but keep it, because an attachment may still follow."""
        return list(self._delivered)

    def _take_delivered(self) -> list[Json]:
        delivered = self.at_end()
        self._delivered.clear()
        return delivered


def _matching(lines: deque[Json], content: object) -> Json | None:
    text = text_of(content)
    return next((x for x in lines if text and text_of(x["message"]["content"]) == text), None)


def _is_earlier(one: Json, other: Json) -> bool:
    first, second = clock.parse(one.get("timestamp")), clock.parse(other.get("timestamp"))
    return first is not None and second is not None and first < second
