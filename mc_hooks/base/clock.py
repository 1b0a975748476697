"""Times are epoch milliseconds. Dates are the user's local ones."""

import time
from datetime import UTC, date, datetime, timedelta

from mc_hooks.base.errors import Problem

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"s": 1000, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LATEST = 32_503_680_000_000  # The year 3000.


def now() -> int:
    return time.time_ns() // 1_000_000


def day(ts: int) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(ts / 1000))


def minute(ts: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(ts / 1000))


def iso(ts: int) -> str:
    return datetime.fromtimestamp(ts / 1000, UTC).isoformat(timespec="milliseconds")


def midnight(on: date | None = None) -> int:
    """The start of a day, by default today."""
    return int(datetime.combine(on or date.today(), datetime.min.time()).timestamp() * 1000)


def parse(value: object) -> int | None:
    """An ISO time (local unless it says otherwise), epoch seconds or epoch milliseconds."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            ts = datetime.fromisoformat(value.strip().upper()).timestamp() * 1000
        elif isinstance(value, str | int | float) and not isinstance(value, bool):
            ts = float(value) * (1000 if float(value) < 1e11 else 1)
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    return round(ts) if 0 <= ts < _LATEST else None


def duration(text: str) -> int:
    """`90s`, `30m`, `12h`, `7d` or `2w` in milliseconds. A bare number is seconds."""
    spelt = text.strip().lower()
    amount, unit = (spelt[:-1], spelt[-1]) if spelt[-1:] in _UNITS else (spelt, "s")
    try:
        if 0 < (length := float(amount) * _UNITS[unit]) < _LATEST:
            return int(length)
    except ValueError:
        pass
    raise Problem(f"{text!r} is not a length of time such as 30m, 12h or 7d")


def moment(text: str, *, end: bool = False) -> int:
    """A time as people type it. With `end`, a day, a month or a year means its last moment."""
    spelt = text.strip().lower()
    try:
        first, following = _period(spelt)
        return midnight(following) - 1 if end else midnight(first)
    except (ValueError, OverflowError):
        pass
    if spelt[-1:] in _UNITS and spelt[:1].isdigit():
        return max(0, now() - duration(spelt))
    if (ts := parse(spelt)) is None:
        raise Problem(f"{text!r} is not a time such as 2026-03-01, yesterday or 7d")
    return ts


def _period(spelt: str) -> tuple[date, date]:
    """Return the first day of a year, a month or a day, and the day after its last."""
    year, dash, month = spelt.partition("-")
    if len(year) == 4 and year.isdigit() and not dash:
        return date(int(year), 1, 1), date(int(year) + 1, 1, 1)
    if len(year) == 4 and month.isdigit():
        first = date(int(year), int(month), 1)
        return first, (first + timedelta(31)).replace(day=1)
    named = {"today": date.today(), "yesterday": date.today() - timedelta(1)}
    first = named.get(spelt) or date.fromisoformat(spelt)
    return first, first + timedelta(1)
