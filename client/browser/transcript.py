"""The pane that shows a session, a screenful at a time."""

import re
from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events, on
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.strip import Strip
from textual.widget import Widget

from memspace.client.browser.blocks import Block, Viewport, blocks_of
from memspace.client.browser.drawing import Renderer
from memspace.client.browser.jobs import Jobs
from memspace.client.browser.results import Place, place
from memspace.client.browser.style import label
from memspace.client.memory import Memory
from memspace.client.question import Row
from memspace.client.text import count
from memspace.origin.answer import Hit
from memspace.origin.plain_text import plain
from memspace.origin.record import SHELLS, Record, SessionSummary
from memspace.origin.ref import Ref

_AROUND = 5
_PAGE = 20
_MOST_RECORDS = 200
_WHEEL_LINES = 3
_MARGIN = 3
"""More is fetched when one of this many records at either end is in sight."""


class Window(NamedTuple):
    """The records of a session that are in memory. It slides as the reader scrolls."""

    session: SessionSummary
    records: list[Record]
    more_before: bool
    more_after: bool

    def earlier(self, memory: Memory) -> "Window":
        fetched = memory.show(self.records[0].ref, context=_PAGE, limit=_PAGE + 1).records
        new = fetched[: _index(fetched, self.records[0].ref) or 0]
        records = new + self.records
        more_after = self.more_after or len(records) > _MOST_RECORDS
        return Window(self.session, records[:_MOST_RECORDS], len(new) == _PAGE, more_after)

    def later(self, memory: Memory) -> "Window":
        last, held = self.records[-1].ref, min(_PAGE, len(self.records) - 1)
        excerpt = memory.show(last, context=_PAGE, skip=held)
        new = excerpt.records[(_index(excerpt.records, last) or 0) + 1 :]
        records = self.records + new
        more_before = self.more_before or len(records) > _MOST_RECORDS
        return Window(excerpt.session, records[-_MOST_RECORDS:], more_before, len(new) == _PAGE)

    @staticmethod
    def around(memory: Memory, ref: Ref) -> "Window":
        excerpt = memory.show(ref.at(ref.number), context=_AROUND)
        at = _index(excerpt.records, ref)
        after = at is None or len(excerpt.records) - at > _AROUND
        return Window(excerpt.session, excerpt.records, at in (None, _AROUND), after)

    @staticmethod
    def at_edge(memory: Memory, ref: Ref, end: bool) -> "Window":
        skip = max(0, memory.show(ref.at(), limit=1).session.records - _PAGE) if end else 0
        excerpt = memory.show(ref.at(), skip=skip, limit=2 * _PAGE if end else _AROUND)
        more = excerpt.session.records > skip + len(excerpt.records)
        return Window(excerpt.session, excerpt.records, skip > 0, more)


class Transcript(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "step(1)"),
        Binding("up,k", "step(-1)"),
        Binding("pagedown,space,ctrl+d", "page(1)"),
        Binding("pageup,b,ctrl+u", "page(-1)"),
        Binding("n", "turn(1)"),
        Binding("N", "turn(-1)"),
        Binding("home,g", "edge(False)"),
        Binding("end,G", "edge(True)"),
        Binding("enter", "fold"),
        Binding("z", "fold_turn"),
    ]

    def __init__(self, memory: Memory, jobs: Jobs) -> None:
        super().__init__(id="transcript")
        self._memory, self._jobs = memory, jobs
        self._row: Row | None = None
        self._queue = ""
        self._window: Window | None = None
        self._unfolded: set[tuple[int | None, int]] = set()
        self._stars: set[Place] = set()
        self._view = Viewport(lambda block: len(self._lines(block)))
        self._first_scroll: Callable[[], None] | None = None
        """Scrolls to the place at which it opens. It waits until the pane has a size."""
        self._message = ""
        self._rendered: LRUCache[object, list[Text]] = LRUCache(500)
        self._screenful: list[Text] = []

    @property
    def ref(self) -> Ref | None:
        """The record or part under the cursor."""
        return self._view.blocks[self._view.cursor].ref if self._window else None

    def open(self, row: Row | None, delay: float = 0.0) -> None:
        if self._window and _opening(row) == _opening(self._row):
            # The list was only refreshed, so the place is kept. The session may have grown.
            self._window = self._window._replace(more_after=True)
            self._redraw()
            return
        self._jobs.cancel(self._queue)
        # A queue for each device, so that a silent one does not hold up the others.
        self._row, self._queue = row, f"read {row.ref.device}" if row else ""
        if row is None or not self._window or self._window.session.ref.device != row.ref.device:
            self._show_message("Reading…" if row else "")
        if isinstance(row, Hit):
            read = partial(Window.around, self._memory, row.ref)
            self._load(read, partial(self._scroll_to_match, row), delay)
        elif row:
            self.action_edge(row.source in SHELLS, delay)

    def show_stars(self, stars: set[Place]) -> None:
        self._stars = stars
        self._render_anew()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._render_anew())
        self._render_anew()

    def on_mouse_scroll_down(self) -> None:
        self._scroll_lines(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_lines(-_WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        visible, offset = self._view.visible(), event.get_content_offset(self)
        if offset is not None and offset.y < len(visible):
            self._view.cursor = visible[offset.y][0]
            if self._view.blocks[self._view.cursor].folded or event.chain > 1:
                self.action_fold()
            self._redraw()

    def render_line(self, y: int) -> Strip:
        return self._renderer.strip(self._screenful[y] if y < len(self._screenful) else Text())

    def action_step(self, direction: int) -> None:
        self._view.step(direction)
        self._redraw()

    def action_page(self, direction: int) -> None:
        self._scroll_lines(direction * max(1, self._view.height - 2))

    def action_turn(self, direction: int) -> None:
        view = self._view
        ahead = range(view.cursor + direction, len(view.blocks) if direction > 0 else -1, direction)
        heading = next((index for index in ahead if not view.blocks[index].part), None)
        if heading is not None:
            view.jump(heading, line=1)
            self._redraw()

    def action_edge(self, end: bool, delay: float = 0.0) -> None:
        def scroll() -> None:
            self._view.jump(len(self._view.blocks) if end else 0, line=10**6 if end else 1)

        if self._row:
            self._load(partial(Window.at_edge, self._memory, self._row.ref, end), scroll, delay)

    def action_fold(self) -> None:
        if self._window:
            self._unfolded ^= {self._view.blocks[self._view.cursor].place}
            self._slide(self._window)

    def action_fold_turn(self) -> None:
        if self._window:
            record = self._view.blocks[self._view.cursor].record
            parts = {(record.ref.number, number + 1) for number in range(len(record.parts))}
            self._unfolded ^= parts if parts <= self._unfolded else parts - self._unfolded
            self._slide(self._window)

    def _load(self, read: Callable[[], Window], scroll: Callable[[], None], delay: float) -> None:
        def opened(window: Window) -> None:
            if not window.records:
                self._show_message(f"{window.session.ref} holds no records now. Search again.")
                return
            hit = self._row if isinstance(self._row, Hit) else None
            self._unfolded = {(hit.ref.number, hit.ref.part or 0)} if hit else set()
            self._view = Viewport(lambda block: len(self._lines(block)))
            self._first_scroll = scroll
            self._lay_out(window)
            self._render_anew()

        self._jobs.run(self._queue, read, opened, self._show_message, delay)

    def _scroll_to_match(self, hit: Hit) -> None:
        """The match is put in sight, and with it the start of its turn if both fit."""
        view, target = self._view, (hit.ref.number, hit.ref.part or 0)
        indices = [n for n, block in enumerate(view.blocks) if block.place == target] or [0]
        first = view.blocks[indices[0]]
        offset = _match_offset(hit, first.record.parts[first.part - 1].text) if indices[1:] else 0
        index = next((n for n in indices if offset < view.blocks[n].end), indices[0])
        lines = self._lines(view.blocks[index])
        marked = (n for n, text in enumerate(lines) for span in text.spans if span.style == "match")
        line = next(marked, 0)
        view.jump(max(n for n in range(index + 1) if not view.blocks[n].part), line=1)
        if (index, line) in view.visible()[: max(2, view.height - 3)]:
            view.cursor = index
        else:
            view.jump(index, line, above=view.height // 3)

    def _slide(self, window: Window) -> None:
        self._lay_out(window)
        self._scroll_lines(0)

    def _lay_out(self, window: Window) -> None:
        self._window = window
        self._view.replace([b for r in window.records for b in blocks_of(r, self._unfolded)])

    def _show_message(self, message: str) -> None:
        self._message, self._window, self._first_scroll = message, None, None
        self._view = Viewport(lambda _: 1)
        self._redraw()

    def _scroll_lines(self, lines: int) -> None:
        self._view.scroll(lines)
        self._redraw()

    @on(events.Resize)
    @on(events.Show)
    def _render_anew(self) -> None:
        words = _matched_words(self._row) if isinstance(self._row, Hit) else []
        self._renderer = Renderer(self.app.current_theme.dark, self.size.width - 1, words)
        self._rendered.clear()
        if self.display and self.size.height:
            self._view.resize(self.size.height)
            scroll, self._first_scroll = self._first_scroll, None
            if scroll:
                scroll()
            self._scroll_lines(0)

    def _lines(self, block: Block) -> list[Text]:
        if (lines := self._rendered.get(block.key)) is None:
            starred = place(block.record.ref) in self._stars
            lines = self._rendered[block.key] = self._renderer.lines(block, starred)
        return lines

    def _redraw(self) -> None:
        if self._window:
            self._draw(self._window)
        else:
            message = Text(plain(self._message), "quiet")
            lines = message.wrap(self._renderer.console, self._renderer.width)
            self._screenful = [Text(" ") + line for line in lines]
            self.border_title, self.border_subtitle = "Transcript", None
        self.refresh()

    def _draw(self, window: Window) -> None:
        view = self._view
        cursor = view.blocks[view.cursor]
        shown = [(view.blocks[index], line) for index, line in view.visible()]
        self._screenful = []
        for block, line in shown:
            mark = "▌" if block.place == cursor.place and (block.part or line) else " "
            self._screenful.append(Text.assemble((mark, "primary"), self._lines(block)[line]))
        self.border_title = label(window.session.title)
        self.border_subtitle = label(f"{cursor.ref} · {count(window.session.records, 'record')}")
        if self._queue not in self._jobs.busy:
            self._fetch_more(window, {block.place[0] for block, _ in shown})

    def _fetch_more(self, window: Window, shown: set[int | None]) -> None:
        numbers = [record.ref.number for record in window.records]
        if window.more_after and shown.intersection(numbers[-_MARGIN:]):
            self._jobs.run(self._queue, partial(window.later, self._memory), self._slide)
        elif window.more_before and shown.intersection(numbers[:_MARGIN]):
            self._jobs.run(self._queue, partial(window.earlier, self._memory), self._slide)


def _opening(row: Row | None) -> object:
    """What decides where the transcript opens, and what it highlights."""
    return (row.ref, row.snippet, row.highlights) if isinstance(row, Hit) else row and row.ref


def _matched_words(hit: Hit) -> list[str]:
    words = {hit.snippet[mark.start : mark.end].strip() for mark in hit.highlights}
    return sorted(filter(None, words), key=len, reverse=True)


def _match_offset(hit: Hit, text: str) -> int:
    """Where in its part the snippet's first match is. A snippet has its spaces squeezed."""
    if not hit.highlights:
        return 0
    words = hit.snippet[hit.highlights[0].start :].removesuffix("…").split()
    for length in (8, 1):
        if found := re.search(r"\s+".join(map(re.escape, words[:length])), text):
            return found.start()
    return 0


def _index(records: list[Record], ref: Ref) -> int | None:
    return next((n for n, record in enumerate(records) if record.ref.number == ref.number), None)
