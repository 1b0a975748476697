"""Numbers and long texts as people read them, in a terminal or on a page."""


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def joined(separator: str, *parts: object) -> str:
    """Leave out the parts that are empty, None or false."""
    return separator.join(str(part) for part in parts if part)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int = 300) -> str:
    return clip(" ".join(text[: 4 * limit].split()), limit)
