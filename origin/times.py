"""Times as people write them: `2h`, `monday`, `2026-05-01`, or "in March" within a question."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from memspace.origin.errors import BadInput

_SECONDS_IN = {
    seconds: names.split()
    for seconds, names in (
        (1, "s sec second"),
        (60, "m min minute"),
        (3600, "h hr hour"),
        (86400, "d day"),
        (7 * 86400, "w wk week"),
        (30 * 86400, "mo month"),
        (365 * 86400, "y yr year"),
    )
}
_UNITS = {
    spelling: seconds
    for seconds, names in _SECONDS_IN.items()
    for name in names
    for spelling in ((name, f"{name}s") if len(name) > 1 else (name,))
}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?) *([a-z]+) *"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_duration(text: str) -> timedelta:
    """`90m`, `2 days` or `1h30m`."""
    words = text.strip().lower()
    amounts = re.findall(_AMOUNT, words) if re.fullmatch(f"(?:{_AMOUNT})+", words) else []
    if amounts and all(unit in _UNITS for _, unit in amounts):
        seconds = sum(float(count) * _UNITS[unit] for count, unit in amounts)
        if seconds < 1000 * _UNITS["y"]:
            return timedelta(seconds=seconds)
    raise BadInput(f"{text[:80]!r} is not a length of time. Write it like 30s, 15m, 2h, 7d or 1w.")


def parse_time(text: str | datetime, *, end: bool = False, now: datetime | None = None) -> datetime:
    """A moment in UTC, read in the local zone. A day means its start, or with `end` its end."""
    if isinstance(text, datetime):
        return text.astimezone(UTC)
    now = now or datetime.now(UTC)
    words = text.strip().lower()
    try:
        if words == "now":
            return now
        if day := _day(words, now.astimezone().date()):
            return datetime.combine(day, time.max if end else time.min).astimezone(UTC)
        if last := re.fullmatch("last +(week|month|year)", words):
            return now - timedelta(seconds=_UNITS[last[1]])
        if re.match(r"[0-9]{4}-", words):
            return datetime.fromisoformat(words.upper()).astimezone(UTC)
        return now - parse_duration(words.removesuffix("ago"))
    except (ValueError, OverflowError, OSError):
        raise BadInput(
            f"{text[:80]!r} is not a time. Write it like 2h, 3d, yesterday, monday, 2026-05-01 "
            "or 2026-05-01T14:00."
        ) from None


def _day(words: str, today: date) -> date | None:
    if words in ("today", "yesterday"):
        return today - timedelta(days=words == "yesterday")
    if words in _WEEKDAYS:
        return today - timedelta(days=(today.weekday() - _WEEKDAYS.index(words)) % 7)
    return date.fromisoformat(words) if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", words) else None


def describe_age(moment: datetime, now: datetime | None = None) -> str:
    seconds = ((now or datetime.now(UTC)) - moment).total_seconds()
    for unit in ("y", "mo", "d", "h", "m"):
        if seconds >= _UNITS[unit]:
            return f"{int(seconds // _UNITS[unit])}{unit} ago"
    return "just now" if seconds > -60 else f"{moment.astimezone():%Y-%m-%d %H:%M}"


_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTHS = _MONTH.split("|")
_DAY = r"([0-9]{1,2})(?:st|nd|rd|th)?\b"
_WRITTEN = rf"(?i)\b(?:{_DAY}(?: of)? )?({_MONTH})\b(?: {_DAY})?(?:,? ([12][0-9]{{3}})\b)?"
_ISO = r"\b([12][0-9]{3})-([01][0-9])-([0-3][0-9])"
_ALSO_VERBS = ("may", "march")
_DAYS_BEFORE, _DAYS_AFTER = 1, 3
"""People tell of a day on it or soon after, and time zones differ."""


class Period(NamedTuple):
    year: int | None
    month: int
    day: int | None

    def closeness(self, time: datetime) -> int:
        """One for its month, and one more for around its day."""
        in_month = time.month == self.month and self.year in (None, time.year)
        try:
            late = (time.date() - date(self.year or time.year, self.month, self.day or 0)).days
        except ValueError:
            return in_month
        return 2 if -_DAYS_BEFORE <= late <= _DAYS_AFTER else in_month


def mentioned_periods(text: str) -> list[Period]:
    lower = text.lower()
    found = []
    if "-" in text:
        found += [Period(*map(int, match)) for match in re.findall(_ISO, text)]
    if any(month in lower for month in _MONTHS):
        for match in re.finditer(_WRITTEN, text):
            day, month, year = match[1] or match[3], match[2], match[4]
            if month.lower() not in _MONTHS:  # ignoring case, a Turkish i matches an English one
                continue
            named = month.istitle() and match.start() > 0
            if day or year or named or month.lower() not in _ALSO_VERBS:
                number = _MONTHS.index(month.lower()) + 1
                found.append(Period(int(year) if year else None, number, int(day) if day else None))
    return found
