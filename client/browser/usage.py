"""Tokens and cost as charts, within the filters that the list has."""

from datetime import date, timedelta
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Sparkline, Static

from memspace.client.api.usage import UNKNOWN, Totals, UsageReport
from memspace.client.browser.jobs import Jobs
from memspace.client.browser.style import badge, hints, label, spaced
from memspace.client.memory import Memory
from memspace.client.question import Question
from memspace.client.text import bar, short

_MOST_ROWS = 8
_FEWEST_DAYS, _MOST_DAYS = 14, 60
_NAME_WIDTH = 22


class UsageScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "narrow"), (120, "wide")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,u,q", "dismiss"),
        Binding("m", "measure"),
    ]

    def __init__(self, memory: Memory, jobs: Jobs, question: Question) -> None:
        super().__init__()
        self._memory, self._jobs, self._question = memory, jobs, question
        self._report: UsageReport | None = None
        self._by_cost = True
        self._summary = Static(label("Adding up…", "$quiet"), classes="box")
        self._charts = VerticalScroll()

    def compose(self) -> ComposeResult:
        asked = self._question
        since = asked.since and f"since {asked.since}"
        scope = ["Usage", asked.origin, "this project" * asked.here, asked.source, since]
        self._summary.border_title = label(" · ".join(filter(None, scope)))
        keys = Static(hints("m cost or tokens, ↑↓ scroll, esc back"), classes="line")
        yield from (self._summary, self._charts, keys)

    def on_mount(self) -> None:
        work, say = partial(self._memory.usage, **self._question.scope), self._summary.update
        self._jobs.run("usage", work, self._show, lambda problem: say(label(problem, "$error")))

    def on_unmount(self) -> None:
        self._jobs.cancel("usage")

    def action_measure(self) -> None:
        self._by_cost = not self._by_cost
        if self._report:
            self._draw(self._report)

    def _show(self, report: UsageReport) -> None:
        self._report, self._by_cost = report, report.total.cost is not None
        self._summary.update(_summary(report.total))
        self._summary.border_subtitle = spaced(*map(badge, report.devices))
        self._draw(report)

    def _draw(self, report: UsageReport) -> None:
        self._charts.remove_children()
        if report.total.calls:
            bars = (Bars(way, report.by[way], self._by_cost) for way in report.by if way != "day")
            self._charts.mount(*_daily(report.by["day"], self._by_cost), Grid(*bars))


class Bars(Widget):
    def __init__(self, way: str, groups: dict[str, Totals], by_cost: bool) -> None:
        super().__init__(classes="box")
        self._by_cost = by_cost
        self._rows = sorted(groups.items(), key=lambda row: -row[1].size(by_cost))[:_MOST_ROWS]
        self.border_title = f"By {way}"
        if rest := len(groups) - len(self._rows):
            self.border_subtitle = f"{rest:,} more with memspace usage --by {way}"

    def get_content_height(self, *_: object) -> int:
        return len(self._rows)

    def render(self) -> Content:
        figures = [f"{short(totals.tokens):>7} {totals.dollars():>10} " for _, totals in self._rows]
        wide = max(map(len, figures))
        room = max(4, self.size.width - _NAME_WIDTH - wide - 1)
        most = self._rows[0][1].size(self._by_cost) or 1
        return Content("\n").join(
            Content.assemble(
                label(name).truncate(_NAME_WIDTH, ellipsis=True, pad=True),
                (figure.ljust(wide), "$quiet"),
                (bar(totals.size(self._by_cost) / most, room), "$primary"),
            )
            for (name, totals), figure in zip(self._rows, figures, strict=True)
        )


def _summary(total: Totals) -> Content:
    if not total.calls:
        return label("No model calls are recorded here. Clear the filters, or use an agent first.")
    prices = label(f"at list prices, for {total.calls:,} model calls", "$quiet")
    cost, tokens = label(total.dollars(), "bold $primary"), label(total.describe_tokens())
    return Content.assemble(cost, " ", prices, "\n", tokens)


def _daily(by_day: dict[str, Totals], by_cost: bool) -> list[Widget]:
    """The latest days, with the idle ones among them."""
    days = {date.fromisoformat(day): totals for day, totals in by_day.items() if day != UNKNOWN}
    if not days:
        return []
    last = max(days)
    span = min(max((last - min(days)).days + 1, _FEWEST_DAYS), _MOST_DAYS, last.toordinal())
    shown = [last - timedelta(back) for back in reversed(range(span))]
    sizes = [days.get(day, Totals()).size(by_cost) for day in shown]
    peak = max(days.keys() & shown, key=lambda day: days[day].size(by_cost))
    most = days[peak].dollars() if by_cost else short(days[peak].tokens)
    box = Vertical(Sparkline(sizes), classes="box")
    box.border_title = f"{'Cost' if by_cost else 'Tokens'} by day, {shown[0]} to {last}"
    box.border_subtitle = label(f"most: {most} on {peak}")
    return [box]
