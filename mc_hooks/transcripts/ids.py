"""Ids for events that have none of their own."""

from collections import Counter

from mc_hooks.base.records import fold, stable_id

_KEY_CHARS = 12


class ContentIds:
    """Ids made from words, not positions, so that they survive a re-save, a replay or growth."""

    def __init__(self, root: str, earlier: str = "") -> None:
        self.root = root
        self.keys: list[str] = []
        """A short hash for each message. A later read gets them as `earlier`, with spaces."""
        self._earlier = earlier
        self._previous = ""
        self._seen: Counter[str] = Counter()

    def of(self, *parts: str) -> str:
        return self._numbered(stable_id(self.root, *parts))

    def of_message(self, role: str, text: str) -> str:
        """The id includes the message before, since two forks may say "yes" to different things."""
        previous, self._previous = self._previous, fold(text)
        key = stable_id(self.root, role, previous, self._previous)
        self.keys.append(key[-_KEY_CHARS:])
        return self._numbered(key)

    def follow(self, text: str) -> None:
        """Go on after a message that an earlier read counted."""
        self._previous = fold(text)

    def _numbered(self, key: str) -> str:
        self._seen[key] += 1
        return stable_id(key, str(self._seen[key] + self._earlier.count(key[-_KEY_CHARS:])))
