"""How much masking finds, what it takes by mistake, and how fast it is."""

import time
from collections.abc import Iterator

from benchmarks.masking import corpus, hostile, replay
from benchmarks.rig import Figure
from mc_hooks.base.secrets import Masker


def measure() -> Iterator[Figure]:
    mask = Masker()
    for label, shapes in zip(("tuning", "held-out"), corpus.halves(), strict=True):
        samples = [corpus.fill(shape, seed) for shape in shapes for seed in range(10)]
        masked = sum(not sample.leaks_into(mask.text(sample.text)) for sample in samples)
        yield f"masked, of {len(shapes)} {label} shapes", masked / len(samples), "at least 0.9"
    if replay.SESSIONS.exists():
        messages = replay.messages()
        changed = sum(mask.text(message) != message for message in messages)
        yield f"changed, per cent of {len(messages):,} messages", 100 * changed / len(messages), ""
    growth = {
        text: _seconds(mask, hostile.repeated(text, 80_000))
        / _seconds(mask, hostile.repeated(text, 10_000))
        for text in hostile.TEXTS
    }
    label = f"time for 8 times the text, worst of {len(growth)} hostile inputs"
    yield label, max(growth.values()), "8 is linear, 64 quadratic"


def _seconds(mask: Masker, text: str) -> float:
    runs = []
    for _ in range(3):
        start = time.process_time()
        mask.text(text)
        runs.append(time.process_time() - start)
    return min(runs)
