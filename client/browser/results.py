"""The pane of sessions or hits.

It draws its own lines, since an OptionList's layout would take most of a keystroke's time.
"""

from collections.abc import Sequence
from typing import ClassVar

from rich.segment import Segment
from textual import events, on
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from memspace.client.browser.style import styles_of
from memspace.client.question import Row
from memspace.client.text.transcript import OUTDATED, outcome_of, place_of
from memspace.origin.answer import Hit
from memspace.origin.plain_text import plain
from memspace.origin.query import MOST_HITS
from memspace.origin.ref import Ref
from memspace.origin.times import describe_age

Place = tuple[str, int | None]
Line = list[tuple[str, str]]
"""Pieces of text, each with the name of its style."""

_LEAD = 14
"""Characters of a snippet kept before its first match, so that a narrow pane shows the match."""


class ResultList(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.go('transcript')", priority=True),
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown,space", "page(1)"),
        Binding("pageup,b", "page(-1)"),
        Binding("home,g", f"move(-{MOST_HITS})"),
        Binding("end,G", f"move({MOST_HITS})"),
    ]

    class Moved(Message):
        """The cursor may be on another row."""

    def __init__(self) -> None:
        super().__init__(id="results")
        self.rows: Sequence[Row] = []
        self.cursor = 0
        self._top = 0
        self._stars: set[Place] = set()
        self._screenful: list[tuple[int, Line]] = []

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, rows: Sequence[Row], keep_place: bool) -> None:
        held = place(self.row.ref) if keep_place and self.row else None
        self.rows = rows
        self.cursor = next((n for n, row in enumerate(rows) if place(row.ref) == held), 0)
        self.action_move(0)

    def show_stars(self, stars: set[Place]) -> None:
        self._stars = stars
        self._redraw()

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, len(self.rows) - 1))
        self._redraw()
        self.post_message(self.Moved())

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height // 3))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self._screenful):
            self.action_move(self._screenful[offset.y][0] - self.cursor)
            if event.chain > 1:
                await self.run_action("screen.go('transcript')")

    def render_line(self, y: int) -> Strip:
        index, pieces = self._screenful[y] if y < len(self._screenful) else (None, [])
        styles, selected = styles_of(self.app.current_theme.dark).styles, index == self.cursor
        ground = styles["selected" if selected else "ground"]
        room = max(2, self.size.width - 2)
        line = [Segment(text, ground + styles[style]) for text, style in pieces]
        if Segment.get_line_length(line) > room:
            line = [*Segment.adjust_line_length(line, room - 1), Segment("…", ground)]
        gutter = Segment("▌" if selected else " ", ground + styles["primary"])
        return Strip([gutter, *Segment.adjust_line_length(line, room + 1, ground)], room + 2)

    @on(events.Resize)
    def _redraw(self) -> None:
        height = self.size.height
        self._top = min(max(self._top, self.cursor - height), self.cursor)
        while sum(map(_height, self.rows[self._top : self.cursor + 1])) > max(height, 3):
            self._top += 1
        self._screenful = [
            (index, line)
            for index, row in enumerate(self.rows[self._top :][: height // 2 + 1], self._top)
            for line in _lines(row, place(row.ref) in self._stars)
        ]
        self.refresh()


def place(ref: Ref) -> Place:
    """What a star is put on."""
    return ref.session, ref.number


def _height(row: Row) -> int:
    return 3 if isinstance(row, Hit) and row.snippet and (place_of(row) or row.heading) else 2


def _lines(row: Row, starred: bool) -> list[Line]:
    star, indent = ("★ " * starred, "warning"), ("  ", "none")
    if not isinstance(row, Hit):
        lines = [[star, (row.title or "(no title)", "bold")]]
    elif row.snippet and not (place_of(row) or row.heading):
        lines = [[star, *_snippet(row, "bold")]]
    else:
        lines = [[star, (place_of(row) or row.title or "(no title)", "bold")]]
        lines += [[indent, *_snippet(row, "none")]] if row.snippet else []
    lines.append([indent, *_facts(row)])
    return [[(_flat(text), style) for text, style in line if text] for line in lines]


def _facts(row: Row) -> Line:
    masked = f" ◆{row.secrets:,}" * bool(row.secrets), "accent"
    if isinstance(row, Hit):
        time, failed = row.time, " ✗" * (outcome_of(row) == "failed")
        outdated = f" {OUTDATED}" * row.outdated, "warning"
        fixed = " ✓ fixed" * row.fixed, "success"
        marks = [fixed, (" ↶" * row.abandoned, "warning"), masked, outdated]
        marks.append((" weak" * row.weak, "quiet"))
    else:
        time, failed = row.ended, ""
        errors = f" {row.failures:,} with errors" * bool(row.failures), "quiet"
        marks = [errors, masked, (" subagent" * bool(row.parent), "quiet")]
    about = f" {row.ref.source} · {describe_age(time)}" if time else f" {row.ref.source}"
    return [(row.ref.origin, "secondary"), (about, "quiet"), (failed, "error"), *marks]


def _snippet(hit: Hit, style: str) -> Line:
    first = hit.highlights[0].start if hit.highlights else 0
    start = hit.snippet.find(" ", first - _LEAD, first) + 1 or first if first > 2 * _LEAD else 0
    pieces = [("…" if start else "", style)]
    for mark in hit.highlights:
        pieces.append((hit.snippet[start : mark.start], style))
        pieces.append((hit.snippet[mark.start : mark.end], "found"))
        start = mark.end
    return [*pieces, (hit.snippet[start:], style)]


def _flat(text: str) -> str:
    return plain(text).replace("\n", " ").replace("\t", " ")
