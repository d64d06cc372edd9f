"""Numbers, times of day and dates, as scoring programs and spreadsheets write them."""

import re
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

DAY = 86400
_CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d(?:[.,:]\d+)?))?\s*([ap])?", re.IGNORECASE)
_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})[./-](\d{2,4})")


def number(text: str) -> float | None:
    """Read a finite number with a decimal point or comma."""
    text = re.sub(r"(?<=\d)[\s'](?=\d{3})", "", text.strip()).replace("\N{MINUS SIGN}", "-")
    if "," in text and "." in text:  # the first of them groups thousands
        text = text.replace(min(",.", key=text.index), "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def clock_seconds(text: str) -> float | None:
    """Read a time of day as seconds from midnight, ignoring any date."""
    if not (match := _CLOCK.search(text)):
        return None
    hours = int(match[1]) % 12 + 12 * (match[4].lower() == "p") if match[4] else int(match[1])
    return hours * 3600 + int(match[2]) * 60 + float(re.sub("[,:]", ".", match[3] or "0"))


def calendar_date(text: str) -> date | None:
    """Read a date, unless its day and month could be swapped."""
    if not (match := _DATE.search(text)):
        return None
    first, second, third = int(match[1]), int(match[3]), int(match[4])
    try:
        if len(match[1]) == 4:
            return date(first, second, third)
        if len(match[4]) == 4 and (match[2] == "." or first > 12 or first == second):
            return date(third, second, first)
        return date(third, first, second) if len(match[4]) == 4 and second > 12 else None
    except ValueError:
        return None


def elapsed(clocks: np.ndarray) -> np.ndarray:
    """Count times of day from the first, across midnight."""
    return np.unwrap(clocks, period=DAY) - clocks[0]


def instant(day: date | None, clock: float) -> datetime | None:
    # MNE calls the clock of every recording UTC.
    return datetime.combine(day, time(), UTC) + timedelta(seconds=clock) if day else None
