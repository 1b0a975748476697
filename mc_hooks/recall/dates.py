"""The days that a question names: "yesterday", "last week", "2026-03-01", "in May 2026"."""

import calendar
import re
from datetime import date, timedelta

from mc_hooks.base import clock

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>20\d\d)"
_ABSOLUTE = [
    re.compile(rf"\b{pattern}\b", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"{_MONTH} {_DAY},? ?{_YEAR}",
        rf"{_MONTH},? {_YEAR}",
    )
]
# How many days ago each begins and ends.
_RELATIVE = {"today": (0, 0), "yesterday": (1, 1), "this week": (7, 0), "last week": (14, 1)}


def named_in(question: str) -> tuple[int, int] | None:
    """The first and last moment of the days that it names."""
    for pattern in _ABSOLUTE:
        if (found := pattern.search(question)) and (days := _days(found.groupdict())):
            return _span(*days)
    for phrase, ago in _RELATIVE.items():
        if re.search(rf"\b{phrase}\b", question, re.IGNORECASE):
            return _span(*(date.today() - timedelta(days) for days in ago))
    return None


def _days(parts: dict[str, str]) -> tuple[date, date] | None:
    year, name = int(parts["year"]), parts["month"].lower()
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    try:
        if "day" in parts:
            return (date(year, month, int(parts["day"])),) * 2
        return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])
    except ValueError:
        return None


def _span(first: date, last: date) -> tuple[int, int]:
    return clock.midnight(first), clock.midnight(last + timedelta(1)) - 1
