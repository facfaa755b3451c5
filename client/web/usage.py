"""Tokens, cost and activity as charts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memspace.client.api.usage import UNKNOWN, Totals, UsageReport
from memspace.client.text import short
from memspace.client.web import charts
from memspace.client.web.pages import memory_of, render, url
from memspace.origin.errors import BadInput
from memspace.origin.times import parse_time

_WAYS = ("model", "project", "source", "device")
_RANGES = {"7 days": "7d", "30 days": "30d", "90 days": "90d", "Year": "1y", "All": ""}
_NAMED_SERIES = 5
_MOST_COLUMNS = 100


class _Slot(NamedTuple):
    """The days of one column."""

    first: date
    last: date
    unit: str

    @property
    def label(self) -> str:
        day = self.first
        return f"{day:%b %Y}" if self.unit == "month" else f"{day.day} {day:%b}"

    @property
    def name(self) -> str:
        day = self.first
        names = {"day": f"{day:%a} {day}", "week": f"Week of {day}"}
        return names.get(self.unit, f"{day:%B %Y}")


def usage(request: Request) -> Response:
    asked = {name: request.query_params.get(name, "") for name in ("since", "until", "by", "show")}
    by = asked["by"] or _WAYS[0]
    if by not in _WAYS or asked["show"] not in ("", "cost", "tokens"):
        raise BadInput(f"Usage is shown as cost or tokens, by {', '.join(_WAYS)}.")
    report = memory_of(request).usage(since=asked["since"], until=asked["until"], daily=by)
    by_cost = asked["show"] == "cost" if asked["show"] else report.total.cost is not None

    def changed(**changes: object) -> str:
        return url(request, "/usage", **asked | changes)

    days = {date.fromisoformat(d): totals for d, totals in report.by["day"].items() if d != UNKNOWN}
    ranked = {
        way: sorted(report.by[way].items(), key=lambda group: -group[1].size(by_cost))
        for way in _WAYS
    }
    series = [name for name, _ in ranked[by][:_NAMED_SERIES]]
    slots = _slots(days, asked["since"], asked["until"]) if days else []
    columns = [*_columns(report, slots, series, by_cost, changed)]
    return render(
        request,
        "usage.html",
        report=report,
        asked=asked,
        by=by,
        by_cost=by_cost,
        changed=changed,
        ranges=_RANGES,
        ranked=ranked,
        series=series,
        unit=slots[0].unit if slots else "",
        chart=charts.stacked(columns, 0.01 if by_cost else 1) if columns else None,
        tick=partial(_tick, by_cost),
        active=days,
        months=charts.months({day: totals.calls for day, totals in days.items()}, days),
    )


def _slots(days: dict[date, Totals], since: str, until: str) -> list[_Slot]:
    """Days, weeks or months over the range asked for. Past that many months, only active ones."""
    first, last = min(days), max(days)
    if since:
        first = min(first, parse_time(since).astimezone().date())
        last = max(last, parse_time(until or "now", end=True).astimezone().date())
    length = (last - first).days + 1
    if length <= _MOST_COLUMNS:
        return [_Slot(day, day, "day") for day in (first + timedelta(n) for n in range(length))]
    if length <= 7 * _MOST_COLUMNS:
        mondays = sorted({charts.monday_of(first + timedelta(n)) for n in range(length)})
        return [_Slot(day, day + timedelta(6), "week") for day in mondays]
    every = (first + timedelta(n) for n in range(length)) if length <= 30 * _MOST_COLUMNS else days
    return [_Slot(each.first, each.days[-1].date, "month") for each in charts.months({}, every)]


def _columns(
    report: UsageReport,
    slots: list[_Slot],
    series: list[str],
    by_cost: bool,
    changed: Callable[..., str],
) -> Iterator[charts.Column]:
    """The groups that are not named are a last series."""
    for slot in slots:
        sums: dict[str | None, Totals] = defaultdict(Totals)
        for day, groups in report.daily.items():
            if str(slot.first) <= day <= str(slot.last):
                for name, totals in groups.items():
                    sums[name if name in series else None] += totals
        total = sum(sums.values(), Totals())
        spent = f"{total.dollars()}, {short(total.tokens)} tokens" if total.calls else "no calls"
        yield charts.Column(
            slot.label,
            f"{slot.name}: {spent}",
            [sums[name].size(by_cost) for name in (*series, None)],
            changed(since=slot.first, until=slot.last) if total.calls else "",
            by_cost and total.unpriced > 0,
        )


def _tick(by_cost: bool, value: float) -> str:
    if by_cost:
        return f"${value:,.2f}".removesuffix(".00")
    return short(round(value)).replace(".0", "")


routes = [Route("/usage", usage)]
