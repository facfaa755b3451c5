"""The search box with its filters, and the three panes, of which those that fit are shown."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from memspace.client.browser.results import ResultList
from memspace.client.browser.style import badge, explanations, hint, label, spaced
from memspace.client.browser.transcript import Transcript
from memspace.client.question import STATUSES, TIMES, Outcome, Question
from memspace.origin.answer import DeviceState
from memspace.origin.origin import Origin

MENUS = {"status": STATUSES, "since": TIMES}
_TWO_PANES, _THREE_PANES = 100, 130
"""The columns that they need."""


class SearchBox(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.go('transcript')", priority=True),
        Binding("down,ctrl+n", "screen.in_list('move(1)')"),
        Binding("up,ctrl+p", "screen.in_list('move(-1)')"),
        Binding("pagedown", "screen.in_list('page(1)')"),
        Binding("pageup", "screen.in_list('page(-1)')"),
    ]

    def __init__(self) -> None:
        super().__init__(placeholder="Search every device…", select_on_focus=False, id="search")
        self.cursor_blink = False
        self.border_title = "memspace"

    async def on_key(self, event: events.Key) -> None:
        """Left to Textual, letters would overtake an editing key that arrives along with them."""
        actions = [binding.action for binding in self._bindings.key_to_bindings.get(event.key, ())]
        if event.character == "?" and not self.value:
            actions = ["screen.help"]
        if actions:
            event.prevent_default().stop()
            await self.run_action(actions[0])


def filter_bar(question: Question) -> Content:
    def chip(key: str, words: str, active: object) -> Content:
        return hint(key, words, "bold underline $warning" if active else "$quiet")

    return spaced(
        chip("o", question.origin or "origin", question.origin),
        chip("a", question.source or "source", question.source),
        chip("f", STATUSES[question.status] if question.status else "status", question.status),
        chip("w", TIMES[question.since] if question.since else "time", question.since),
        chip(".", "this project", question.here),
        chip("*", "starred", question.starred),
        chip("x", "clear", False) if question.is_filtered else None,
    )


def empty_notice(outcome: Outcome, syncing: bool) -> Content:
    question = outcome.question
    if outcome.problem:
        title, advice = "That could not be searched.", outcome.problem
    elif syncing:
        title, advice = "Reading your history…", "It appears here as it is archived."
    elif question.starred and not question.text:
        title, advice = "Nothing here is starred.", "Press * to see everything, then s to star."
    elif question.is_filtered:
        title, advice = "Nothing passes these filters.", "Outside the search box, x clears them."
    elif question.text:
        title, advice = "No hits.", "Whole words match, so finish the word or try another."
    else:
        title = "No history yet."
        advice = (
            "Run `memspace setup` to record your shell and find your agents, or `memspace pair` "
            "to read another device."
        )
    heading = label(title, "bold $error" if outcome.problem else "bold")
    return Content("\n").join([heading, label(advice), Content(), *explanations(outcome.devices)])


class Choices(OptionList):
    """A list that knows vi's keys."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
        Binding("g", "first"),
        Binding("G", "last"),
    ]


class OriginList(Choices):
    """Each option's id is its selector."""

    def __init__(self) -> None:
        super().__init__(id="origins", markup=False)
        self.border_title = "Origins"
        self.origins: list[Origin] = []
        self.devices: dict[str, DeviceState] = {}
        self._drawn: list[tuple[str, Content]] = []

    def show(self, chosen: str, answers: Sequence[DeviceState]) -> None:
        """Being skipped is true of one answer, so it is drawn but not kept among `devices`."""
        skipped = {device.name: device for device in answers if device.state == "skipped"}
        contents = dict(self._rows(self.devices | skipped))
        if chosen in contents:
            contents[chosen] = contents[chosen].stylize("bold $primary")
        rows = list(contents.items())
        if rows != self._drawn:
            self._drawn = rows
            held = self.highlighted_option.id if self.highlighted_option else chosen
            self.set_options(Option(content, selector) for selector, content in rows)
            self.highlighted = next((n for n, row in enumerate(rows) if row[0] == held), 0)

    def _rows(self, devices: dict[str, DeviceState]) -> Iterator[tuple[str, Content]]:
        yield "", label("Everywhere")
        for name, device in devices.items():
            yield f"{name}/*", badge(device).stylize("bold")
            for origin in self.origins:
                owner, _, workspace = origin.name.partition("/")
                if owner == name:
                    here = label("here", "$quiet") if origin.current else None
                    yield origin.name, Content("  ") + spaced(label(workspace), here)


class Panes(Horizontal):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__(id="panes")
        self.origins, self.results, self.transcript = OriginList(), ResultList(), transcript
        self._notice = Static(id="empty", classes="box")
        self._notice.can_focus = True  # so that with no list the keys still have somewhere to go
        self._active = "results"
        self._empty = False

    def compose(self) -> ComposeResult:
        self._arrange()
        yield from (self.origins, self.results, self._notice, self.transcript)

    def go(self, name: str, focus: bool = True) -> None:
        """Bring `origins`, `results` or `transcript` into sight."""
        self._active = "results" if name == "transcript" and self._empty else name
        self._arrange()
        if focus:
            stand_in = self._empty and self._active == "results"
            self.screen.set_focus(self._notice if stand_in else getattr(self, self._active))

    def show_notice(self, notice: Content | None) -> None:
        """In place of the list and the transcript; None brings them back."""
        if notice is not None:
            self._notice.update(notice)
        if self._empty != (notice is not None):
            self._empty = not self._empty
            self.go(self._active, focus=self.has_focus_within)

    @on(events.Resize)
    def _arrange(self) -> None:
        active, width = self._active, self.app.size.width
        beside = width >= _THREE_PANES or (width >= _TWO_PANES and active != "origins")
        self.origins.display = width >= _THREE_PANES or active == "origins"
        self.transcript.display = not self._empty and (beside or active == "transcript")
        self.results.display = not self._empty and (beside or active != "transcript")
        self._notice.display = self._empty
