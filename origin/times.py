"""Times as people write them: `2h`, `monday`, `2026-05-01`, or "in March" within a question."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from memspace.origin.errors import BadInput

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * 86400),
    **dict.fromkeys(("mo", "mos", "month", "months"), 30 * 86400),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 365 * 86400),
}
"""In seconds."""
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?) *([a-z]+) *"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTHS = _MONTH.split("|")
_DAY = r"([0-9]{1,2})(?:st|nd|rd|th)?\b"
_YEAR_FIRST = r"([0-9]{4})([-/.])([0-9]{1,2})(?:\2([0-9]{1,2})(?:[ t]([0-9].*))?)?"
_IN_WORDS = rf"(?:{_DAY}(?: of)?[ -])?([a-z]{{3,}})\.?(?: {_DAY})?(?:,?[ -]([0-9]{{4}}))?"
_CLOCK_SLACK = timedelta(days=1)
"""Clocks differ, and some tools write local time as if it were UTC."""


class _Ambiguous(BadInput):
    pass


def horizon() -> datetime:
    """What is dated later had a wrong clock. It is kept, but comes after all real work."""
    return datetime.now(UTC) + _CLOCK_SLACK


def parse_duration(text: str) -> timedelta:
    """`90m`, `2 days` or `1h30m`."""
    words = text.strip().lower()
    amounts = re.findall(_AMOUNT, words) if re.fullmatch(f"(?:{_AMOUNT})+", words) else []
    if amounts and all(unit in _UNITS for _, unit in amounts):
        units = {_UNITS[unit] for _, unit in amounts}
        if re.search(r"[0-9] *M(?![A-Za-z])", text) and units.isdisjoint((1, 3600)):
            raise _Ambiguous(f"In {text[:80]!r}, M could be months or minutes. Write 3mo or 3m.")
        seconds = sum(float(count) * _UNITS[unit] for count, unit in amounts)
        if seconds < 1000 * _UNITS["y"]:
            return timedelta(seconds=seconds)
    raise BadInput(f"{text[:80]!r} is not a length of time. Write it like 30s, 15m, 2h, 7d or 1w.")


def parse_time(text: str | datetime, *, end: bool = False, now: datetime | None = None) -> datetime:
    """A moment in UTC, read in the local zone. A day or a month means its start, or its `end`."""
    if isinstance(text, datetime):
        return text.astimezone(UTC)
    now = now or datetime.now(UTC)
    words = " ".join(text.lower().split())
    try:
        if words == "now":
            return now
        if last := re.fullmatch("last (week|month|year)", words):
            return now - timedelta(seconds=_UNITS[last[1]])
        if (stamp := re.fullmatch(_YEAR_FIRST, words)) and stamp[5]:
            day = date(int(stamp[1]), int(stamp[3]), int(stamp[4]))
            return datetime.combine(day, time.fromisoformat(stamp[5].upper())).astimezone(UTC)
        if days := _days(words, now.astimezone().date()):
            return datetime.combine(days[end], time.max if end else time.min).astimezone(UTC)
        return now - parse_duration(re.sub(r"(?i)ago\s*$", "", text))
    except _Ambiguous:
        raise
    except (ValueError, OverflowError, OSError):
        raise BadInput(
            f"{text[:80]!r} is not a time. Write it like 2h, 3d, yesterday, monday, 2026-05-01, "
            "1 May 2026 or 2026-05-01T14:00."
        ) from None


def _days(words: str, today: date) -> tuple[date, date] | None:
    """The first and the last that the words name. In 01/05/2026 either may be the month."""
    if words in ("today", "yesterday"):
        return (day := today - timedelta(days=words == "yesterday")), day
    if weekday := _number_in(_WEEKDAYS, words.removeprefix("last ")):
        back = (today.isoweekday() - weekday) % 7 or 7 * words.startswith("last ")
        return (day := today - timedelta(days=back)), day
    if found := re.fullmatch(_YEAR_FIRST, words):
        year, month, number = int(found[1]), int(found[3]), found[4]
    elif (found := re.fullmatch(_IN_WORDS, words)) and (month := _number_in(_MONTHS, found[2])):
        if found[1] and found[3]:
            return None
        number = found[1] or found[3]
        is_to_come = (month, int(number or 1)) > (today.month, today.day)
        year = int(found[4] or today.year - is_to_come)
    else:
        return None
    first = date(year, month, int(number or 1))
    return first, first if number else (first + timedelta(31)).replace(day=1) - timedelta(1)


def _number_in(names: Sequence[str], word: str) -> int:
    """From 1, by its first three letters or more. 0 if it is none of them."""
    return next((n for n, name in enumerate(names, 1) if name.startswith(word) and word[2:]), 0)


def describe_age(moment: datetime, now: datetime | None = None) -> str:
    seconds = ((now or datetime.now(UTC)) - moment).total_seconds()
    for unit in ("y", "mo", "d", "h", "m"):
        if seconds >= _UNITS[unit]:
            return f"{int(seconds // _UNITS[unit])}{unit} ago"
    return "just now" if seconds > -60 else f"{moment.astimezone():%Y-%m-%d %H:%M}"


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
