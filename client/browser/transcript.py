"""The pane that shows a session, a screenful at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.strip import Strip
from textual.widget import Widget

from memspace.client.browser.blocks import Block, blocks_of, match_offset, matched_words
from memspace.client.browser.jobs import Jobs
from memspace.client.browser.look import label
from memspace.client.browser.painting import Painter, has_match
from memspace.client.browser.question import Row
from memspace.client.browser.results import Place, place
from memspace.client.browser.stretch import Stretch, around, beginning, ending
from memspace.client.browser.viewport import Viewport
from memspace.client.memory import Memory
from memspace.client.text import count
from memspace.client.text.clipboard import SHELLS
from memspace.origin.answer import Hit
from memspace.origin.plain_text import plain
from memspace.origin.ref import Ref

_WHEEL_LINES = 3
_MARGIN = 3
"""More is fetched when one of this many records at either end is in sight."""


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
        self._memory = memory
        self._jobs = jobs
        self._row: Row | None = None
        self._lane = ""
        self._stretch: Stretch | None = None
        self._unfolded: set[tuple[int | None, int]] = set()
        self._stars: set[Place] = set()
        self._view = Viewport(lambda block: len(self._lines(block)))
        self._aim: Callable[[], None] | None = None
        """Scrolls to the place at which it opens. It waits until the pane has a size."""
        self._message = ""
        self._painted: LRUCache[object, list[Text]] = LRUCache(500)
        self._screenful: list[Text] = []

    @property
    def ref(self) -> Ref | None:
        """The record or part under the cursor."""
        return self._view.blocks[self._view.cursor].ref if self._stretch else None

    def open(self, row: Row | None, delay: float = 0.0) -> None:
        if self._stretch and _opening(row) == _opening(self._row):
            # The list was only refreshed, so the place is kept. The session may have grown.
            self._stretch = self._stretch._replace(more_after=True)
            self._redraw()
            return
        self._jobs.cancel(self._lane)
        # A lane for each device, so that a silent one does not hold up the others.
        self._row, self._lane = row, f"read {row.ref.device}" if row else ""
        if row is None or not self._stretch or self._stretch.session.ref.device != row.ref.device:
            self._say("Reading…" if row else "")
        if isinstance(row, Hit):
            self._load(partial(around, self._memory, row.ref), partial(self._aim_at, row), delay)
        elif row:
            self.action_edge(row.source in SHELLS, delay)

    def show_stars(self, starred: Iterable[Ref]) -> None:
        self._stars = set(map(place, starred))
        if self.is_mounted:
            self._repaint()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._repaint())
        self._repaint()

    def on_resize(self) -> None:
        self._repaint()

    def on_show(self) -> None:
        self._repaint()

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
        return self._painter.strip(self._screenful[y] if y < len(self._screenful) else Text())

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
        def aim() -> None:
            self._view.jump(len(self._view.blocks) if end else 0, line=10**6 if end else 1)

        if self._row:
            self._load(
                partial(ending if end else beginning, self._memory, self._row.ref), aim, delay
            )

    def action_fold(self) -> None:
        if self._stretch:
            self._unfolded ^= {self._view.blocks[self._view.cursor].place}
            self._slide(self._stretch)

    def action_fold_turn(self) -> None:
        if self._stretch:
            record = self._view.blocks[self._view.cursor].record
            parts = {(record.ref.number, number + 1) for number in range(len(record.parts))}
            self._unfolded ^= parts if parts <= self._unfolded else parts - self._unfolded
            self._slide(self._stretch)

    def _load(self, read: Callable[[], Stretch], aim: Callable[[], None], delay: float) -> None:
        def opened(stretch: Stretch) -> None:
            hit = self._row if isinstance(self._row, Hit) else None
            self._unfolded = {(hit.ref.number, hit.ref.part or 0)} if hit else set()
            self._view = Viewport(lambda block: len(self._lines(block)))
            self._message, self._aim, self._stretch = "", aim, stretch
            self._lay_out(stretch)
            self._repaint()

        self._jobs.run(self._lane, read, opened, self._say, delay)

    def _aim_at(self, hit: Hit) -> None:
        """The match is put in sight, and with it the start of its turn if both fit."""
        view, target = self._view, (hit.ref.number, hit.ref.part or 0)
        indices = [n for n, block in enumerate(view.blocks) if block.place == target] or [0]
        first = view.blocks[indices[0]]
        offset = match_offset(hit, first.record.parts[first.part - 1].text) if indices[1:] else 0
        index = next((n for n in indices if offset < view.blocks[n].end), indices[0])
        lines = self._lines(view.blocks[index])
        line = next((number for number, text in enumerate(lines) if has_match(text)), 0)
        view.jump(max(n for n in range(index + 1) if not view.blocks[n].part), line=1)
        if (index, line) in view.visible()[: max(2, view.height - 3)]:
            view.cursor = index
        else:
            view.jump(index, line, above=view.height // 3)

    def _slide(self, stretch: Stretch) -> None:
        self._stretch = stretch
        self._lay_out(stretch)
        self._scroll_lines(0)

    def _lay_out(self, stretch: Stretch) -> None:
        self._view.replace([b for r in stretch.records for b in blocks_of(r, self._unfolded)])

    def _say(self, message: str) -> None:
        self._message, self._stretch, self._aim = message, None, None
        self._view = Viewport(lambda _: 1)
        self._redraw()

    def _scroll_lines(self, lines: int) -> None:
        self._view.scroll(lines)
        self._redraw()

    def _repaint(self) -> None:
        words = matched_words(self._row) if isinstance(self._row, Hit) else []
        self._painter = Painter(self.app.current_theme, self.size.width - 1, words)
        self._painted.clear()
        if self.display and self.size.height:
            self._view.resize(self.size.height)
            aim, self._aim = self._aim, None
            if aim:
                aim()
            self._scroll_lines(0)

    def _lines(self, block: Block) -> list[Text]:
        if (lines := self._painted.get(block.key)) is None:
            starred = place(block.record.ref) in self._stars
            lines = self._painted[block.key] = self._painter.lines(block, starred)
        return lines

    def _redraw(self) -> None:
        if self._stretch:
            self._draw(self._stretch)
        else:
            message = Text(plain(self._message), "quiet")
            lines = message.wrap(self._painter.console, self._painter.width)
            self._screenful = [Text(" ") + line for line in lines]
            self.border_title, self.border_subtitle = "Transcript", None
        self.refresh()

    def _draw(self, stretch: Stretch) -> None:
        view = self._view
        cursor = view.blocks[view.cursor]
        shown = [(view.blocks[index], line) for index, line in view.visible()]
        self._screenful = [
            Text.assemble(
                ("▌" if block.place == cursor.place and (block.part or line) else " ", "cursor"),
                self._lines(block)[line],
            )
            for block, line in shown
        ]
        self.border_title = label(stretch.session.title)
        self.border_subtitle = label(f"{cursor.ref} · {count(stretch.session.records, 'record')}")
        if self._lane not in self._jobs.busy:
            self._fetch_more(stretch, {block.place[0] for block, _ in shown})

    def _fetch_more(self, stretch: Stretch, shown: set[int | None]) -> None:
        numbers = [record.ref.number for record in stretch.records]
        if stretch.more_after and shown.intersection(numbers[-_MARGIN:]):
            self._jobs.run(self._lane, partial(stretch.later, self._memory), self._slide)
        elif stretch.more_before and shown.intersection(numbers[:_MARGIN]):
            self._jobs.run(self._lane, partial(stretch.earlier, self._memory), self._slide)


def _opening(row: Row | None) -> object:
    """What decides where the transcript opens, and what it highlights."""
    return (row.ref, row.snippet, row.highlights) if isinstance(row, Hit) else row and row.ref
