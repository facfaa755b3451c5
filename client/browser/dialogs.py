"""The help, the small menu that filters choose from, and publishing."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from memspace.client.browser.jobs import Jobs
from memspace.client.browser.panes import Choices
from memspace.client.browser.style import explanations, hints, label, spaced
from memspace.client.memory import Memory
from memspace.client.publishing import Draft, Format, draft, format_of
from memspace.origin.errors import MemspaceError
from memspace.origin.ref import Ref

_HELP = Path(__file__).with_name("keys.txt").read_text("utf-8")
_HEADING = r"(?m)^\w+ {20,}\w+$"
_KEY = r"(?m)(?:^|(?<=^.{37}))(?![A-Z]\w).{10}"
_MOST_FINDINGS = 300


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,f1,enter", "dismiss")]

    def compose(self) -> ComposeResult:
        keys = Content(f"{_HELP}\n").highlight_regex(_KEY, style="$primary")
        note = label("Letters are keys outside the search box: press tab or enter first.", "$quiet")
        with VerticalScroll(classes="box dialog") as box:
            box.border_title, box.border_subtitle = "Keys", "esc closes"
            yield Static(keys.highlight_regex(_HEADING, style="bold") + note)


class Picker(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss")]

    def __init__(self, title: str, choices: Mapping[str, str], chosen: str = "") -> None:
        """`choices` gives each value its words."""
        super().__init__()
        self._values = list(choices)
        self._list = Choices(*map(label, choices.values()), markup=False)
        self._list.border_title = label(title)
        self._list.highlighted = self._values.index(chosen) if chosen in choices else 0

    def compose(self) -> ComposeResult:
        yield self._list

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._values[event.option_index])


class PublishDialog(ModalScreen[Path]):
    """The draft's review, then a file, and only when asked."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down", "read(1)"),
        Binding("up", "read(-1)"),
    ]

    def __init__(self, memory: Memory, jobs: Jobs, ref: Ref) -> None:
        super().__init__()
        self._memory, self._jobs, self._ref = memory, jobs, ref
        self._format: Format = "md"
        self._draft: Draft | None = None
        self._review = Static()
        self._problem = Static()

    def compose(self) -> ComposeResult:
        with Vertical(classes="box dialog") as box:
            box.border_title = label(f"Publish {self._ref}")
            box.border_subtitle = hints("enter write, ↑↓ read, esc cancel")
            yield VerticalScroll(self._review)
            name = Input(select_on_focus=False)
            name.border_title = "File, .md or .html. Nothing is uploaded."
            yield name
            yield self._problem

    def on_mount(self) -> None:
        self._make_draft()

    def on_unmount(self) -> None:
        self._jobs.cancel("draft")

    def on_input_changed(self, event: Input.Changed) -> None:
        if format_of(event.value.strip()) != self._format:
            self._format = format_of(event.value.strip())
            self._make_draft()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Only the draft that is on the screen is ever written."""
        name = event.value.strip()
        if self._draft is None or self._draft.format != format_of(name):
            return
        try:
            if name and Path(name).expanduser().is_file():
                raise MemspaceError(f"{name} exists. Choose another name.")
            self.dismiss(self._draft.write(name or None).absolute())
        except (MemspaceError, OSError, RuntimeError) as error:
            self._problem.update(label(error, "$error"))

    def action_read(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=3 * direction, animate=False)

    def _make_draft(self) -> None:
        self._draft = None
        self._review.update(label("Drafting…", "$quiet"))
        work = partial(draft, self._memory, self._ref, self._format)
        self._jobs.run("draft", work, self._show, lambda e: self._review.update(label(e, "$error")))

    def _show(self, drafted: Draft) -> None:
        self._draft = drafted
        self._review.update(Content("\n").join(_describe(drafted)))
        self.query_one(Input).placeholder = drafted.destination().name


def _describe(drafted: Draft) -> Iterator[Content]:
    yield label(drafted.title, "bold")
    yield from map(label, drafted.summary())
    yield from explanations(d for d in drafted.devices if d.state != "live" or d.note)
    yield Content()
    if not drafted.review:
        yield label("Nothing was flagged. Names and private code never are, so read it first.")
        return
    yield label(f"Not masked, and worth a look ({len(drafted.review):,}):", "bold $warning")
    for finding in drafted.review[:_MOST_FINDINGS]:
        kind = Content.styled(f"{finding.count:>4}× {finding.kind.replace('_', ' '):17}", "$quiet")
        yield spaced(kind, label(finding.value), gap=" ")
    if rest := drafted.review[_MOST_FINDINGS:]:
        yield label(f"and {len(rest):,} more, which `memspace publish --json` lists")
