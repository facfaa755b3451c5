"""The application and its main screen, which turns keys into questions, and shows answers."""

import os
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Input, OptionList, Static

from memspace.client.api import clipboard
from memspace.client.api.sets import STARRED
from memspace.client.browser.jobs import Jobs
from memspace.client.browser.panes import MENUS, Panes, SearchBox, empty_notice, filter_bar
from memspace.client.browser.results import ResultList, place
from memspace.client.browser.search import Finder
from memspace.client.browser.style import DARK, LIGHT, badge, hints, label, spaced
from memspace.client.browser.transcript import Transcript
from memspace.client.memory import Memory
from memspace.client.question import PAGE, Outcome, Question
from memspace.client.text import count
from memspace.origin.answer import Origins
from memspace.origin.errors import MemspaceError
from memspace.origin.plain_text import one_line
from memspace.origin.query import LONGEST_QUERY, MOST_HITS
from memspace.origin.ref import Ref

_TAB_ORDER = ("search", "results", "transcript", "origins")
_LEFT_TO_RIGHT = ("origins", "results", "transcript")
_PREVIEW_SECONDS = 0.04
_PREVIEW_WHILE_TYPING_SECONDS = 0.2
_NEAR_THE_END = 3
_LONGEST_NOTICE = 400
_HINTS = {
    "search": "↑↓ move, enter read, tab list and filters, ^c quit, {help} help",
    "origins": "enter search only here, esc back, ? help, q quit",
    "results": "enter read, / search, s star, c ref, y copy, p publish, u usage, ? help, q quit",
    "empty": "/ search, ^r sync, ? help, q quit",
    "transcript": "enter fold, s star, c ref, y copy, p publish, esc back, ? help, q quit",
}


class Browser(App[None]):
    TITLE = "memspace"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    NOTIFICATION_TIMEOUT = 4
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c,ctrl+q", "quit", priority=True),
        Binding("t", "switch_theme"),
    ]

    def __init__(self, memory: Memory, query: str = "", sync: bool = True) -> None:
        """Afterwards, close `memory` only once `jobs.stop` says that nothing is using it."""
        super().__init__()
        self.jobs = Jobs(self.call_later, partial(_tell, self, problem=True))
        self._opening = memory, self.jobs, query, sync
        self.animation_level = "none"
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = _starting_theme()

    def get_default_screen(self) -> "MainScreen":
        return MainScreen(*self._opening)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return DARK.variables

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    async def action_quit(self) -> None:
        self.jobs.stop(patience=0)
        self.exit()


class MainScreen(Screen[None]):
    AUTO_FOCUS = "#search"
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority the focus moves before the next key is routed, however fast that follows.
        Binding("slash", "go('search')", priority=True),
        Binding("o", "go('origins')", priority=True),
        Binding("tab", "cycle(1)", priority=True),
        Binding("shift+tab", "cycle(-1)", priority=True),
        Binding("escape", "back", priority=True),
        Binding("right,l", "sideways(1)"),
        Binding("left,h", "sideways(-1)"),
        Binding("a", "pick('source', 'Source')"),
        Binding("f", "pick('status', 'Status')"),
        Binding("w", "pick('since', 'Time')"),
        Binding("full_stop", "flip('here')"),
        Binding("asterisk", "flip('starred')"),
        Binding("x", "clear_filters"),
        Binding("s", "star"),
        Binding("c", "copy('ref')"),
        Binding("y", "copy('text')"),
        Binding("r", "copy('resume')"),
        Binding("p", "publish"),
        Binding("u", "usage"),
        Binding("ctrl+r", "sync"),
        Binding("question_mark,f1", "help"),
        Binding("q", "app.quit"),
    ]

    def __init__(self, memory: Memory, jobs: Jobs, query: str, sync: bool) -> None:
        super().__init__()
        self._memory, self._jobs = memory, jobs
        self._finder = Finder(memory, jobs, self._show, self._show_waiting)
        self._box = SearchBox()
        self._filters = Static(classes="line")
        self._keys = Static(classes="line")
        self._sources = {"note": False, "doc": False}
        """Whether each is known to hold anything."""
        self.syncing = "syncing" if sync else ""
        self.panes = Panes(Transcript(memory, jobs))
        self.question = Question(text=one_line(query, LONGEST_QUERY))
        self.outcome: Outcome | None = None

    def compose(self) -> ComposeResult:
        yield from (self._box, self._filters, self.panes, self._keys)

    def on_mount(self) -> None:
        self._box.value = self.question.text
        self._narrow()

    def on_descendant_focus(self) -> None:
        self.panes.go("results" if self._pane == "search" else self._pane, focus=False)
        self._show_keys()

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        self._show_keys()
        if (text := event.value.strip()) != self.question.text:
            self.question = replace(self.question, text=text, limit=PAGE)
            self._finder.ask(self.question, typing=True)

    @on(OptionList.OptionSelected, "#origins")
    def _origin_chosen(self, event: OptionList.OptionSelected) -> None:
        self._narrow(origin=event.option.id)
        self.panes.go("results")

    @on(ResultList.Moved)
    def _moved(self) -> None:
        results, question = self.panes.results, self.question
        typing = self._pane == "search" and question.text and not results.cursor
        delay = _PREVIEW_WHILE_TYPING_SECONDS if typing else _PREVIEW_SECONDS
        self.panes.transcript.open(results.row, delay)
        near_the_end = results.cursor >= question.limit - _NEAR_THE_END
        if near_the_end and len(results.rows) == question.limit < MOST_HITS:
            self.question = replace(question, limit=min(3 * question.limit, MOST_HITS))
            self._finder.ask(self.question, preview=False)

    async def action_in_list(self, how: str) -> None:
        await self.panes.results.run_action(how)

    def action_go(self, pane: str) -> None:
        if pane == "search":
            self.set_focus(self._box)
        else:
            self.panes.go(pane)

    def action_cycle(self, direction: int) -> None:
        order = [p for p in _TAB_ORDER if p != "transcript" or self.panes.results.rows]
        self.action_go(order[(order.index(self._pane) + direction) % len(order)])

    def action_sideways(self, direction: int) -> None:
        if self._pane != "search":
            index = _LEFT_TO_RIGHT.index(self._pane) + direction
            self.action_go(_LEFT_TO_RIGHT[min(max(index, 0), len(_LEFT_TO_RIGHT) - 1)])

    def action_back(self) -> None:
        if self._pane == "search":
            self._box.clear()
        else:
            self.action_go("search" if self._pane == "results" else "results")

    def action_pick(self, field: str, title: str) -> None:
        from memspace.client.browser.dialogs import Picker

        def chosen(value: str | None) -> None:
            if value is not None:
                self._narrow(**{field: value})

        names = sorted(self._sources, key=lambda name: (not self._sources[name], name))
        choices = MENUS.get(field) or {"": "any source"} | {name: name for name in names}
        self.app.push_screen(Picker(title, choices, getattr(self.question, field)), chosen)

    def action_flip(self, field: str) -> None:
        self._narrow(**{field: not getattr(self.question, field)})

    def action_clear_filters(self) -> None:
        self.question = Question(text=self.question.text)
        self._narrow()

    def action_star(self) -> None:
        if ref := self._selected:
            self._show_stars(toggle=ref)

    def action_copy(self, what: str) -> None:
        def copy(ref: Ref) -> tuple[str, str, bool]:
            text = words = str(ref)
            if what == "text":
                text = clipboard.text_at(self._memory.context, ref)
                words = count(len(text.splitlines()), "line")
            elif what == "resume":
                from memspace.client.resuming.resume import resume
                from memspace.client.resuming.session import opened

                found = resume(self._memory.context, opened(self._memory.context, ref))
                text = found.command
                words = text if found.here else f"for {found.device}: {text}"
                words = "\n".join([words, *found.differences, *found.warnings])
            return text, words, clipboard.copy_with_tool(text)

        def done(outcome: tuple[str, str, bool]) -> None:
            text, words, copied = outcome
            if not copied:
                self.app.copy_to_clipboard(text)
            _tell(self.app, f"Copied {words}" if copied else f"Asked the terminal to copy {words}")

        if ref := self._selected:
            self._jobs.run("copy", partial(copy, ref), done)

    def action_publish(self) -> None:
        from memspace.client.browser.dialogs import Picker, PublishDialog

        def review(chosen: str | None) -> None:
            if chosen:
                dialog = PublishDialog(self._memory, self._jobs, Ref.parse(chosen))
                self.app.push_screen(dialog, written)

        def written(path: Path | None) -> None:
            if path:
                _tell(self.app, f"Wrote {path}")

        if (ref := self._selected) and ref.number is not None:
            choices = {str(ref.at(ref.number)): "this record", str(ref.at()): "the whole session"}
            self.app.push_screen(Picker("Publish", choices), review)
        elif ref:
            review(str(ref))

    def action_usage(self) -> None:
        from memspace.client.browser.usage import UsageScreen

        self.app.push_screen(UsageScreen(self._memory, self._jobs, self.question))

    def action_help(self) -> None:
        from memspace.client.browser.dialogs import Help

        self.app.push_screen(Help())

    def action_sync(self) -> None:
        def progress(done: int, total: int) -> None:
            # On the app's queue, as the job's end is, so that it cannot arrive after that.
            self.app.call_later(self._show_progress, f"syncing {done / (total or 1):.0%}")

        self._show_progress("syncing")
        self._jobs.run("sync", partial(self._memory.freshen, progress), self._synced, self._synced)

    @property
    def _pane(self) -> str:
        name = self.focused.id if self.focused else None
        return name if name in _TAB_ORDER else "results"

    @property
    def _selected(self) -> Ref | None:
        if self._pane == "transcript":
            return self.panes.transcript.ref
        return row.ref if (row := self.panes.results.row) else None

    def _narrow(self, **changes: Any) -> None:
        self.question = replace(self.question, limit=PAGE, **changes)
        self._filters.update(filter_bar(self.question))
        self._finder.ask(self.question)

    def _show(self, outcome: Outcome) -> None:
        earlier, self.outcome = self.outcome, outcome
        question, rows, panes = outcome.question, outcome.rows, self.panes
        same = earlier is not None and replace(earlier.question, limit=question.limit) == question
        reading = bool(panes.results.cursor) or self._pane == "transcript"
        panes.results.show(rows, keep_place=same and reading)
        more = "+" * (len(rows) == question.limit)
        noun = "Sessions" if question.lists_sessions else "Hits"
        panes.results.border_title = f"{noun} {len(rows):,}{more}"
        panes.show_notice(None if rows else empty_notice(outcome, bool(self.syncing)))
        self._sources |= {row.source: True for row in rows}
        if outcome.complete and not (question.origin or question.here):
            panes.origins.devices |= {d.name: d for d in outcome.devices if d.state != "skipped"}
        panes.origins.show(question.origin, outcome.devices)
        self._show_devices()
        if earlier is None:
            self.call_after_refresh(self._start_background_work)

    def _show_waiting(self) -> None:
        """The list on the screen is not the answer to what is in the box."""
        if self.outcome is None or self.outcome.question != self.question:
            self.panes.results.border_title = label("Searching…", "$warning")
            self.panes.show_notice(None if self.panes.results.rows else label("Searching…"))

    def _start_background_work(self) -> None:
        self._show_stars()
        self._list_choices()
        if self.syncing:
            self.action_sync()

    def _list_choices(self) -> None:
        def show_origins(found: Origins) -> None:
            pane = self.panes.origins
            pane.origins, pane.devices = found.origins, {d.name: d for d in found.devices}
            pane.show(self.question.origin, self.outcome.devices if self.outcome else ())

        def add_sources(sources: list[Any]) -> None:
            self._sources |= {s.name: bool(s.records or self._sources.get(s.name)) for s in sources}

        self._jobs.run("origins", self._memory.origins, show_origins)
        self._jobs.run("sources", lambda: self._memory.status().sources, add_sources)

    def _synced(self, problem: str | None) -> None:
        if problem:
            _tell(self.app, f"Not synced: {problem}", problem=True)
        self.syncing = ""
        self._finder.learn_devices()
        self._finder.ask(self.question, typing=self._pane == "search", preview=False)
        self._list_choices()
        self._show_devices()

    def _show_progress(self, words: str) -> None:
        if words != self.syncing:
            self.syncing = words
            self._show_devices()
            if not self.panes.results.rows and self.question.lists_sessions:
                self._finder.ask(self.question)

    def _show_devices(self) -> None:
        """Who answered the list that is on the screen."""
        if self.outcome:
            awaited = () if self.outcome.complete else self._finder.others
            badges = spaced(
                label(self.syncing, "$quiet"),
                *map(badge, self.outcome.devices),
                *(label(f"◌ {name} …", "$quiet") for name in awaited),
            )
            also = ", ".join(self.outcome.also)
            title = label(f"memspace · also looked for {also}" if also else "memspace")
            if title.markup != self._box.border_title:
                self._box.border_title = title
            if badges.markup != self._box.border_subtitle:
                self._box.border_subtitle = badges

    def _show_keys(self) -> None:
        pane = self.focused.id if self.focused else None
        keys = hints(_HINTS[pane or "search"].format(help="f1" if self._box.value else "?"))
        if keys != self._keys.content:
            self._keys.update(keys, layout=False)

    def _show_stars(self, toggle: Ref | None = None) -> None:
        sets = self._memory.sets
        try:
            if toggle:
                sets.star(toggle, not sets.is_starred(toggle))
            stars = set(map(place, sets.get(STARRED)))
        except (MemspaceError, OSError) as error:
            _tell(self.app, str(error), problem=True)
        else:
            self.panes.results.show_stars(stars)
            self.panes.transcript.show_stars(stars)


def _starting_theme() -> str:
    """`MEMSPACE_THEME`, else what some terminals say of their background."""
    if (chosen := os.environ.get("MEMSPACE_THEME", "")) in (DARK.name, LIGHT.name):
        return chosen
    background = os.environ.get("COLORFGBG", "").rpartition(";")[2]
    return LIGHT.name if background in ("7", "15") else DARK.name


def _tell(app: App[None], message: str, problem: bool = False) -> None:
    text = one_line(message, _LONGEST_NOTICE)
    app.notify(text, severity="error" if problem else "information", markup=False)
