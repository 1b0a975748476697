"""The shapes of shapes.txt, filled with made-up secrets and split in two by a seeded rule."""

import random
import re
import string
import uuid
from dataclasses import dataclass
from pathlib import Path

SEED = 2026
PIECE = 6
"""A secret has leaked if this many of its characters in a row are left."""

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALPHANUMERIC,
    "b": _ALPHANUMERIC + "+/",
    "u": _ALPHANUMERIC + "-_",
    "h": "0123456789abcdef",
    "d": string.digits,
    "U": string.ascii_uppercase + "234567",
}
_WORDS = ["walrus", "copper", "mitten", "orchid", "tundra", "velvet", "pickle", "zephyr"]


@dataclass(frozen=True)
class Sample:
    shape: str
    text: str
    secrets: list[str]

    def leaks_into(self, masked: str) -> bool:
        return any(
            secret[start : start + PIECE] in masked
            for secret in self.secrets
            for start in range(len(secret) - PIECE + 1)
        )


def halves() -> tuple[list[str], list[str]]:
    """The shapes to tune on, and those set aside."""
    lines = Path(__file__).with_name("shapes.txt").read_text(encoding="utf-8").splitlines()
    shapes = [line for line in lines if line and not line.startswith("# ")]
    random.Random(SEED).shuffle(shapes)
    return shapes[::2], shapes[1::2]


def fill(shape: str, seed: int = 0) -> Sample:
    chance, secrets = random.Random(f"{seed} {shape}"), []

    def field(match: re.Match[str]) -> str:
        secrets.append(_made_up(match[1], chance))
        return secrets[-1]

    text = shape.replace("⏎", "\n").replace("«private»", "PRIVATE KEY")
    return Sample(shape, re.sub(r"«(\w+)»", field, text), secrets)


def _made_up(kind: str, chance: random.Random) -> str:
    """A password of some style, a UUID, or so many characters of an alphabet, such as `h32`."""
    first, second = chance.sample(_WORDS, 2)
    match kind:
        case "word":
            return first + second
        case "phrase":
            return " ".join(chance.sample(_WORDS, 5))
        case "pw":
            return first.title() + chance.choice(["", "_", "-", "!"]) + second + "42"
        case "symbols":
            return f"{first}{''.join(chance.sample('!#%&*()+,;?^', 3))}{second.title()}7"
        case "uuid":
            return str(uuid.UUID(int=chance.getrandbits(128)))
    return "".join(chance.choices(_ALPHABETS[kind[0]], k=int(kind[1:])))
