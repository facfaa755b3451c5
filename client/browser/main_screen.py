"""The screen of the search box and the panes: it turns keys into questions, and shows answers."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from msgspec.structs import replace
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Input, OptionList, Static

from memspace.client.api.sets import STARRED
from memspace.client.browser.actions import Actions, tell
from memspace.client.browser.dialogs import Help, Picker
from memspace.client.browser.filters import STATUSES, TIMES, empty_state, filter_bar
from memspace.client.browser.finding import Finder, Outcome
from memspace.client.browser.jobs import Jobs
from memspace.client.browser.look import label, spaced
from memspace.client.browser.origins import badge
from memspace.client.browser.panes import Panes
from memspace.client.browser.question import PAGE, Question
from memspace.client.browser.results import ResultList
from memspace.client.browser.search_box import SearchBox, keys_for
from memspace.client.browser.transcript import Transcript
from memspace.client.memory import Memory
from memspace.node.local.status import Status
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
        Binding("a", "pick('source')"),
        Binding("f", "pick('status')"),
        Binding("w", "pick('since')"),
        Binding("full_stop", "flip('here')"),
        Binding("asterisk", "flip('starred')"),
        Binding("x", "clear_filters"),
        Binding("s", "star"),
        Binding("c", "use('copy_ref')"),
        Binding("y", "use('copy_text')"),
        Binding("r", "use('copy_resume')"),
        Binding("p", "use('publish')"),
        Binding("u", "usage"),
        Binding("ctrl+r", "sync"),
        Binding("question_mark,f1", "help"),
        Binding("q", "app.quit"),
    ]

    def __init__(self, memory: Memory, jobs: Jobs, query: str, sync: bool) -> None:
        super().__init__()
        self._memory = memory
        self._jobs = jobs
        self._sync_first = sync
        self._finder = Finder(memory, jobs, self._show, self._show_waiting)
        self._actions = Actions(self.app, memory, jobs)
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
        self._filters.update(filter_bar(self.question))
        self._finder.ask(self.question)

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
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
            place = _LEFT_TO_RIGHT.index(self._pane) + direction
            self.action_go(_LEFT_TO_RIGHT[min(max(place, 0), len(_LEFT_TO_RIGHT) - 1)])

    def action_back(self) -> None:
        if self._pane == "search":
            self._box.clear()
        else:
            self.action_go("search" if self._pane == "results" else "results")

    def action_pick(self, field: str) -> None:
        def chosen(value: str | None) -> None:
            if value is not None:
                self._narrow(**{field: value})

        names = sorted(self._sources, key=lambda name: (not self._sources[name], name))
        title, choices = {
            "source": ("Source", {"": "any source"} | {name: name for name in names}),
            "status": ("Status", STATUSES),
            "since": ("Time", TIMES),
        }[field]
        self.app.push_screen(Picker(title, choices, getattr(self.question, field)), chosen)

    def action_flip(self, field: str) -> None:
        self._narrow(**{field: not getattr(self.question, field)})

    def action_clear_filters(self) -> None:
        self.question = Question(text=self.question.text)
        self._narrow()

    def action_star(self) -> None:
        if ref := self._selected:
            sets = self._memory.sets
            self._show_stars(lambda: sets.star(ref, not sets.is_starred(ref)))

    def action_use(self, action: str) -> None:
        if ref := self._selected:
            getattr(self._actions, action)(ref)

    def action_usage(self) -> None:
        from memspace.client.browser.usage import UsageScreen

        self.app.push_screen(UsageScreen(self._memory, self._jobs, self.question))

    def action_help(self) -> None:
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
        question, rows, panes = outcome.question, outcome.found.rows, self.panes
        same = earlier is not None and replace(earlier.question, limit=question.limit) == question
        reading = bool(panes.results.cursor) or self._pane == "transcript"
        panes.results.show(rows, keep_place=same and reading)
        more = "+" * (len(rows) == question.limit)
        noun = "Sessions" if question.lists_sessions else "Hits"
        panes.results.border_title = f"{noun} {len(rows):,}{more}"
        panes.show_notice(None if rows else empty_state(outcome, bool(self.syncing)))
        self._sources |= {row.source: True for row in rows}
        if outcome.complete and not (question.origin or question.here):
            panes.origins.devices |= {device.name: device for device in outcome.found.devices}
        panes.origins.show(question.origin)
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
        self._survey()
        if self._sync_first:
            self.action_sync()

    def _survey(self) -> None:
        def list_origins(found: Origins) -> None:
            self.panes.origins.origins = found.origins
            self.panes.origins.devices = {device.name: device for device in found.devices}
            self.panes.origins.show(self.question.origin)

        def list_sources(status: Status) -> None:
            for source in status.sources:
                self._sources[source.name] = source.records > 0 or bool(
                    self._sources.get(source.name)
                )

        self._jobs.run("origins", self._memory.origins, list_origins)
        self._jobs.run("sources", self._memory.status, list_sources)

    def _synced(self, problem: str | None) -> None:
        if problem:
            tell(self.app, f"Not synced: {problem}", problem=True)
        self.syncing = ""
        self._finder.learn_devices()
        self._finder.ask(self.question, typing=self._pane == "search", preview=False)
        self._survey()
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
                *map(badge, self.outcome.found.devices),
                *(label(f"◌ {name} …", "$quiet") for name in awaited),
            )
            if badges.markup != self._box.border_subtitle:
                self._box.border_subtitle = badges

    def _show_keys(self) -> None:
        pane = self.focused.id if self.focused else None
        if (keys := keys_for(pane or "search", bool(self._box.value))) != self._keys.content:
            self._keys.update(keys, layout=False)

    def _show_stars(self, change: Callable[[], object] = lambda: None) -> None:
        try:
            change()
            starred = self._memory.sets.get(STARRED)
        except (MemspaceError, OSError) as error:
            tell(self.app, str(error), problem=True)
        else:
            self.panes.results.show_stars(starred)
            self.panes.transcript.show_stars(starred)
