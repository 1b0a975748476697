"""Model names and list prices."""

from mc_hooks.base import settings
from mc_hooks.base.errors import Problem

ALIASES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}

# Dollars per million tokens in and out, as Claude Code 2.1.358 counts them. The first match wins.
_PRICES = {
    "haiku-5": (0.1, 0.5),
    "haiku": (1.0, 5.0),
    "sonnet-5": (2.0, 10.0),
    "sonnet": (3.0, 15.0),
    "opus-5-5": (4.0, 20.0),
    "opus-5-6": (4.0, 20.0),
    "opus": (5.0, 25.0),
    "fable-5-2": (8.0, 40.0),
    "fable": (10.0, 50.0),
    "mythos-5-2": (8.0, 40.0),
    "mythos": (10.0, 50.0),
}
UNKNOWN = (5.0, 25.0)
"""A model that we do not know counts as an expensive one, so that the budget still protects."""


def model_id(name: str) -> str:
    return ALIASES.get(name.lower(), name)


def cost(model: str, tokens: tuple[int, int], default: tuple[float, float] = UNKNOWN) -> float:
    rates = next((rates for part, rates in _PRICES.items() if part in model_id(model)), default)
    if own := settings.text("llm-price"):
        rates = parse(own)
    return (tokens[0] * rates[0] + tokens[1] * rates[1]) / 1e6


def parse(price: str) -> tuple[float, float]:
    try:
        per_input, per_output = map(float, price.split(","))
    except ValueError:
        raise Problem(f"llm-price must be two numbers such as 0.1,0.5, not {price!r}") from None
    return per_input, per_output
