"""Where the marks of a chart go. `charts.html` draws them, and `charts.css` colours them."""

from calendar import Calendar
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import accumulate
from math import ceil, floor, log10
from typing import NamedTuple

_SHADES = 4
_MOST_LABELS = 5


class Column(NamedTuple):
    label: str
    title: str
    """All of its figures, in words."""
    values: Sequence[float]
    """One for each series."""
    link: str = ""
    has_unknown: bool = False


class Columns(NamedTuple):
    """Stacked. Places are in percent of the plot, so that no width squeezes its text."""

    columns: Sequence[Column]
    ticks: Sequence[float]

    @property
    def width(self) -> float:
        return 100 / len(self.columns)

    def height(self, value: float) -> float:
        return round(100 * value / self.ticks[-1], 2)

    def stack(self, column: Column) -> Iterator[tuple[int, float, float]]:
        """The series, top and height of each piece."""
        sums = accumulate(column.values)
        for series, (value, top) in enumerate(zip(column.values, sums, strict=True), 1):
            if value:
                yield series, round(100 - self.height(top), 2), self.height(value)

    def is_labelled(self, place: int) -> bool:
        step = ceil(len(self.columns) / _MOST_LABELS)
        return place % step == step // 2 and place + step // 3 < len(self.columns)


def stacked(columns: Sequence[Column], finest: float) -> Columns:
    """With round ticks, no closer than `finest`."""
    most = max(finest, *(sum(column.values) for column in columns))
    unit = 10 ** floor(log10(max(most / 4, finest)))
    step = next(unit * times for times in (1, 2, 5, 10) if 4 * unit * times >= most)
    return Columns(columns, [step * number for number in range(ceil(most / step) + 1)])


class Day(NamedTuple):
    date: date
    week: int
    value: int
    shade: int
    """From 0, which only a day with nothing has."""


class Month(NamedTuple):
    first: date
    days: list[Day]


def months(values: Mapping[date, int], shown: Iterable[date]) -> list[Month]:
    """Those that the days `shown` lie in, in order, shaded on one scale."""
    most = max(values.values(), default=0) or 1

    def days(first: date) -> Iterator[Day]:
        for place, number in enumerate(Calendar().itermonthdays(first.year, first.month)):
            if number:
                value = values.get(day := first.replace(day=number), 0)
                yield Day(day, place // 7, value, ceil(_SHADES * (value / most) ** 0.5))

    return [Month(first, [*days(first)]) for first in sorted({d.replace(day=1) for d in shown})]


def span_in_day(start: datetime, end: datetime) -> tuple[float, float]:
    """Its left and its width, in percent of the local day that it ended on. It is never unseen."""
    midnight = end.astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
    left, right = (max(0, 100 * ((time - midnight) / timedelta(1))) for time in (start, end))
    return round(min(left, 99), 2), round(max(right - left, 1), 2)


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())
