"""Ids for events that have none of their own."""

from collections import Counter

from mc_hooks.base.records import fold, stable_id


class ContentIds:
    """They come from the words, not the position, so they survive a re-save, a replay or growth."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._previous = ""
        self._seen: Counter[str] = Counter()

    def of(self, *parts: str) -> str:
        key = stable_id(self._root, *parts)
        self._seen[key] += 1
        return stable_id(key, str(self._seen[key]))

    def of_message(self, role: str, text: str) -> str:
        """What it answers is part of it: two forks may each say "yes" to different things."""
        previous, self._previous = self._previous, fold(text)
        return self.of(role, previous, self._previous)
