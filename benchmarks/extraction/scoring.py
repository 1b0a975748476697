"""Memories against labels, by key terms. No model judges."""

from collections import defaultdict

from benchmarks.extraction.running import Outcome
from mc_hooks.base.records import Memory


def matches(memory: Memory, label: dict) -> bool:
    """Whether it has a term from each of the label's lists."""
    text = memory.content.casefold()
    return all(any(term.casefold() in text for term in terms) for terms in label["terms"])


class Score:
    def __init__(self) -> None:
        self._trials: defaultdict[str, list[int]] = defaultdict(list)
        self._tokens = [0, 0]

    def add(self, outcome: Outcome, labels: dict) -> list[str]:
        """Count one conversation in. Returns a verdict on each memory and each miss."""
        trials, verdicts = self._trials, []
        for memory in outcome.learned:
            wanted = any(matches(memory, label) for label in labels["keep"] + labels["allow"])
            good = wanted and not any(matches(memory, label) for label in labels["drop"])
            trials["precision"].append(good)
            trials["verified quotes"].append(memory.verified)
            state = memory.scope if memory.verified else "unverified"
            verdicts.append(f"{'good' if good else 'JUNK'} ({state}) {memory.content}")
        for label in labels["keep"]:
            found = [m for m in outcome.learned if m.verified and matches(m, label)]
            trials["recall"].append(bool(found))
            if not found:
                verdicts.append(f"MISS {label['about']}")
                continue
            trials["right scope"].append(any(memory.scope in label["scopes"] for memory in found))
            if labels["known"]:
                replaced = set().union(*(outcome.replaced[memory.id] for memory in found))
                trials["right replacement"].append(replaced == {label.get("replaces")} - {None})
        if not labels["keep"]:
            trials["junk per empty conversation"].append(len(outcome.learned))
        self._tokens = [sum(pair) for pair in zip(self._tokens, outcome.tokens, strict=True)]
        return verdicts

    def report(self) -> str:
        names = (
            "precision", "recall", "junk per empty conversation",
            "right scope", "right replacement", "verified quotes",
        )  # fmt: skip
        lines = [f"{name:<28} {_share(self._trials[name])}" for name in names]
        return "\n".join([*lines, "{:<28} {:,} in, {:,} out".format("tokens", *self._tokens)])


def _share(trials: list[int]) -> str:
    return f"{sum(trials) / len(trials):.2f} ({sum(trials)}/{len(trials)})" if trials else "no case"
