"""`python -m benchmarks.masking.gitleaks gitleaks.toml` tries made-up matches of each rule."""

import random
import re
import string
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from re import _parser

from benchmarks.masking.corpus import Sample
from benchmarks.rig import scratch_home
from mc_hooks.base.secrets import Masker

TRIES = 20
_ASSIGNMENT = "(?:=|>|:{1,3}="  # Rules with this need a vendor's name beside the value.
_CATEGORIES = {"DIGIT": string.digits, "WORD": string.ascii_letters + string.digits, "SPACE": " "}


def made_up(parsed, chance: random.Random) -> str:
    """A random text that the parsed pattern matches."""
    text = ""
    for operation, given in parsed:
        match operation.name:
            case "LITERAL":
                text += chr(given)
            case "RANGE":
                text += "".join(map(chr, range(given[0], given[1] + 1)))
            case "CATEGORY":
                text += _CATEGORIES.get(given.name.removeprefix("CATEGORY_"), string.ascii_letters)
            case "IN" if given[0][0].name != "NEGATE":
                text += chance.choice(made_up(given, chance))
            case "IN" | "ANY" | "NOT_LITERAL":
                text += "."
            case "BRANCH":
                text += made_up(chance.choice(given[1]), chance)
            case "SUBPATTERN":
                text += made_up(given[3], chance)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, repeated = given
                times = chance.randint(least, min(most, least + 20))
                text += "".join(made_up(repeated, chance) for _ in range(times))
    return text


def main(rules: list[dict]) -> None:
    mask, chance, outcomes = Masker(), random.Random(0), defaultdict(list)
    for rule in rules:
        expression = rule.get("regex", _ASSIGNMENT)
        if _ASSIGNMENT in expression:
            continue
        for go, python in (("(?i)", ""), ("[[:alnum:]]", "[A-Za-z0-9]"), (r"\z", "$")):
            expression = expression.replace(go, python)
        texts = [made_up(_parser.parse(expression), chance) for _ in range(TRIES)]
        samples = [Sample(rule["id"], t, [max(re.findall(r"[\w+-]+", t), key=len)]) for t in texts]
        masked = sum(not sample.leaks_into(mask.text(sample.text)) for sample in samples)
        outcomes[masked >= TRIES - 1].append(f"{rule['id']} ({masked}/{TRIES})")
    print(f"{len(outcomes[True])} masked, {len(outcomes[False])} not:", *outcomes[False], sep="\n")


if __name__ == "__main__":
    given_rules = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["rules"]
    with scratch_home():
        main(given_rules)
