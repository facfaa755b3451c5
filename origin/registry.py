"""Asks every Reach at once and joins the replies. Only this module knows which is which."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Generic, NamedTuple

from msgspec.structs import replace

from memspace.origin import ranking
from memspace.origin import reach as messages
from memspace.origin.answer import Answer, DeviceState, Excerpt, Origins, Sessions
from memspace.origin.errors import NotAsked, NotFound, Refused, Unreachable
from memspace.origin.origin import Origin, Selector, Where, Workspace
from memspace.origin.query import EVERYTHING, Query, Selection
from memspace.origin.reach import Listing, ListRequest, Page, R, Reach, RecallReply, Reply, Request
from memspace.origin.recall import RecallQuery
from memspace.origin.ref import Ref

DEADLINE_SECONDS = 1.6
"""With the time to fall back on a copy, a silent device delays an answer by under 2 s."""

Start = Callable[[Callable[[], None]], Callable[[], object]]
"""Begins work in another thread, and returns what waits for its end."""


class Gathered(NamedTuple, Generic[R]):
    replies: list[tuple[Reach, R]]
    devices: list[DeviceState]


class Accounts(NamedTuple):
    """What the devices tell of a stretch of time."""

    activity: list[messages.ActivityReply]
    spending: list[messages.Spending]
    recalled: list[RecallReply]
    devices: list[DeviceState]


class _NothingInScope(Exception):
    """The device is in the answer, by what its listing told, but has no reply."""

    def __init__(self, listing: Listing) -> None:
        self.reply = Reply(as_of=listing.as_of, note=listing.note)


class _Narrowed:
    """A Reach for one question, which goes only to a device that lists a workspace in scope."""

    def __init__(self, reach: Reach, selection: Selection, may_tell: bool) -> None:
        self.device, self.kind = reach.device, reach.kind
        self._reach, self._selection, self._may_tell = reach, selection, may_tell

    @property
    def known(self) -> Sequence[Workspace]:
        return self._reach.known

    def ask(self, request: Request[R], deadline: float) -> R:
        if isinstance(request, messages.Selective):
            if self.kind == "remote" and not self.known:  # a new grant holds at once
                listing = self._reach.ask(ListRequest(), deadline)
                if not listing.workspaces:
                    raise _NothingInScope(listing)
            stays_here = request.has_text and not self._may_tell
            request = replace(request, selection=self._selection, stays_here=stays_here)
        return self._reach.ask(request, deadline)


class Registry:
    def __init__(
        self,
        reaches: Sequence[Reach],
        may_leave: Callable[[str | None, Where], bool] = lambda _device, _where: True,
        start: Start | None = None,
    ) -> None:
        """Where two devices hold one record, the earlier Reach speaks for it.

        Unless a question `may_leave`, its text goes only to the devices that a selector names.
        """
        self._reaches = reaches
        self._may_leave = may_leave
        self._start = start or _in_new_thread

    def known(self) -> dict[str, list[Workspace]]:
        """Each device's workspaces as last seen, without asking anyone."""
        return {reach.device: list(reach.known) for reach in self._reaches}

    def origins(self, projects: Sequence[str]) -> Origins:
        replies, devices = self.ask(ListRequest(), Where())
        origins = [
            Origin(f"{reach.device}/{w.name}", reach.kind, _is_of(w, projects), w.describe())
            for reach, listing in replies
            for w in sorted(listing.workspaces, key=lambda w: w.name)
        ]
        return Origins(origins, devices)

    def search(self, query: Query, where: Where) -> Answer:
        replies, devices = self.ask(messages.Search(query), where)
        return ranking.merge([reply for _, reply in replies], query, devices)

    def sessions(self, query: Query, where: Where) -> Sessions:
        replies, devices = self.ask(messages.ListSessions(query), where)
        distinct = {s.ref.session: s for _, reply in reversed(replies) for s in reply.sessions}
        latest = sorted(distinct.values(), key=lambda s: (-ranking.timestamp(s.ended), str(s.ref)))
        return Sessions(latest[: query.limit], devices)

    def spending(
        self, query: Query, where: Where
    ) -> tuple[list[tuple[str, messages.Spending]], list[DeviceState]]:
        """Each sum with its device. A session that two devices hold is counted once."""
        replies, devices = self.ask(messages.Usage(query), where)
        return _spent_once((reach.device, reply) for reach, reply in replies), devices

    def activity(self, query: Query, inquiry: RecallQuery, where: Where) -> Accounts:
        """All under one deadline. What a device tells before it fails still counts."""
        used: dict[str, messages.UsageReply] = {}
        recalled: dict[str, RecallReply] = {}

        def ask(reach: Reach, deadline: float) -> messages.ActivityReply:
            used[reach.device] = reach.ask(messages.Usage(query), deadline)
            found = recalled[reach.device] = reach.ask(messages.Recall(inquiry), deadline)
            told = reach.ask(messages.Activity(query), deadline)
            told.note = told.note or found.note
            return told

        replies, devices = self.gather(where, ask)
        order = [device.name for device in devices]
        return Accounts(
            [reply for _, reply in replies],
            [spent for _, spent in _spent_once((d, used[d]) for d in order if d in used)],
            [recalled[device] for device in order if device in recalled],
            devices,
        )

    def recall(
        self, inquiry: RecallQuery, where: Where
    ) -> tuple[list[RecallReply], list[DeviceState]]:
        found, answer = self.recall_and_search(inquiry, None, where)
        return found, answer.devices

    def recall_and_search(
        self, inquiry: RecallQuery, query: Query | None, where: Where
    ) -> tuple[list[RecallReply], Answer]:
        """Both under one deadline."""
        searched: dict[str, messages.SearchReply] = {}

        def ask(reach: Reach, deadline: float) -> RecallReply:
            found = reach.ask(messages.Recall(inquiry), deadline)
            if query:
                reply = searched[reach.device] = reach.ask(messages.Search(query), deadline)
                found.note, found.as_of = found.note or reply.note, found.as_of or reply.as_of
            return found

        replies, devices = self.gather(where, ask)
        answer = Answer([], devices)
        if query:
            answer = ranking.merge([searched[r.device] for r, _ in replies], query, devices)
        return [found for _, found in replies], answer

    def fetch(self, request: messages.Fetch) -> Excerpt:
        """The ref's device is asked first. It may have been renamed, so then the others are."""
        hinted = [reach for reach in self._reaches if reach.device == request.ref.device]
        others = [reach for reach in self._reaches if reach not in hinted]
        here = [reach for reach in others if reach.kind == "local"]
        deadline = time.monotonic() + DEADLINE_SECONDS
        silent: list[DeviceState] = []
        for group in (hinted, here, [reach for reach in others if reach not in here]):
            if time.monotonic() >= deadline and group is not here:
                break
            pages: Gathered[Page] = _at_once(group, lambda reach: reach.ask(request, deadline))
            silent += [device for device in pages.devices if device.state != "live"]
            for reach, page in pages.replies:
                if page.session is not None:
                    return Excerpt(page.records, page.session, [state_of(reach, page)])
        raise _not_found(request.ref, silent)

    def asks_here(self, where: Where) -> bool:
        """Whether a question would be put to this machine's archive."""
        known = self.known() if where.selectors else {}
        selectors = [Selector.parse(text, known) for text in where.selectors]
        return any(
            not selectors or any(s.matches(r.device, w) for s in selectors for w in known[r.device])
            for r in self._reaches
            if r.kind == "local"
        )

    def ask(self, request: Request[R], where: Where) -> Gathered[R]:
        return self.gather(where, lambda reach, deadline: reach.ask(request, deadline))

    def gather(self, where: Where, ask: Callable[[Reach, float], R]) -> Gathered[R]:
        """Put a question to the devices in scope, and to no others, under one deadline."""
        known = self.known() if where.selectors else {}
        selectors = [Selector.parse(text, known) for text in where.selectors]
        deadline = time.monotonic() + DEADLINE_SECONDS
        listed: dict[str, Listing] = {}

        def select(reach: Reach) -> Selection:
            if not selectors and not where.projects:
                return EVERYTHING
            listing = listed[reach.device] = reach.ask(ListRequest(), deadline)
            for selector in selectors:
                selector.refuse_ambiguity(listing.workspaces)
            chosen = tuple(
                workspace.id
                for workspace in listing.workspaces
                if (not where.projects or _is_of(workspace, where.projects))
                and (not selectors or any(s.matches(reach.device, workspace) for s in selectors))
            )
            if not chosen:
                raise _NothingInScope(listing)
            return Selection(workspaces=chosen)

        def may_tell(reach: Reach) -> bool:
            device = reach.device if reach.kind == "remote" else None
            named = device is not None and any(s.device == device for s in selectors)
            return named or self._may_leave(device, where)

        def select_and_ask(reach: Reach) -> R:
            return ask(_Narrowed(reach, select(reach), told[reach]), deadline)

        asked = [
            reach
            for reach in self._reaches
            if not selectors or any(selector.reaches(reach.device) for selector in selectors)
        ]
        # Here, since each device's thread would have to open the databases for it.
        told = {reach: may_tell(reach) for reach in asked}
        gathered = _at_once(asked, select_and_ask, self._start)
        live = {device: listing for device, listing in listed.items() if not listing.as_of}
        for device, listing in listed.items():  # a copy may hold less than the device shares
            known[device] = listing.workspaces + ([] if device in live else known.get(device, []))
        for selector in selectors:
            _require_match(selector, known, live)
        return gathered


def _spent_once(
    replies: Iterable[tuple[str, messages.UsageReply]],
) -> list[tuple[str, messages.Spending]]:
    distinct: dict[object, tuple[str, messages.Spending]] = {}
    for device, reply in replies:
        for spent in reply.spending:
            key = spent.session, spent.model, spent.time, spent.over
            if key not in distinct or spent.tokens > distinct[key][1].tokens:
                distinct[key] = device, spent
    return list(distinct.values())


def _is_of(workspace: Workspace, projects: Sequence[str]) -> bool:
    return any(each in projects for each in (workspace.project, *workspace.former_projects))


def _not_found(ref: Ref, silent: list[DeviceState]) -> NotFound:
    """While its own device is away, the ref may be as good as ever."""
    advice = "Search again for a current ref."
    for device in silent:
        if device.name == ref.device and device.state != "refused":
            copy = ", and its offline copy lacks this record" if device.state == "cached" else ""
            advice = f"{device.name} could not be asked{copy}. Try again when it is back."
    unasked = "".join(f" {device.describe()}." for device in silent)
    return NotFound(f"Nothing found at {ref}.{unasked} {advice}")


def _require_match(
    selector: Selector, workspaces: dict[str, list[Workspace]], answered: dict[str, Listing]
) -> None:
    devices = [device for device in workspaces if selector.reaches(device)]
    if devices and selector.workspace is None:
        return
    if any(selector.matches(device, w) for device in devices for w in workspaces[device]):
        return
    silent = [device for device in devices if device not in answered]
    if silent and selector.device is not None:
        return  # the answer itself says that this device could not be asked
    unasked = f" ({', '.join(silent)} could not be asked)" if silent else ""
    raise NotFound(
        f"No origin matches {selector.text!r}{unasked}. `memspace origins` lists them all."
    )


def _in_new_thread(work: Callable[[], None]) -> Callable[[], object]:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread.join


def _at_once(
    reaches: Sequence[Reach], call: Callable[[Reach], R], start: Start = _in_new_thread
) -> Gathered[R]:
    outcomes: dict[Reach, R | Exception] = {}

    def run(reach: Reach) -> None:
        try:
            outcomes[reach] = call(reach)
        except Exception as error:
            outcomes[reach] = error

    waits = [start(partial(run, reach)) for reach in reaches if reach.kind == "remote"]
    for reach in reaches:
        if reach.kind == "local":
            run(reach)
    for wait in waits:
        wait()
    replies = [(r, reply) for r in reaches if not isinstance(reply := outcomes[r], Exception)]
    return Gathered(replies, [state_of(reach, outcomes[reach]) for reach in reaches])


def state_of(reach: Reach, outcome: Reply | Exception) -> DeviceState:
    """A device's silence is part of the answer; any other failure must not look like no hits."""
    if isinstance(outcome, _NothingInScope):
        outcome = outcome.reply
    state = DeviceState(name=reach.device, state="unreachable", origins=0)
    if isinstance(outcome, Reply):
        state.state = "cached" if outcome.as_of else "live"
        return replace(state, origins=outcome.origins, as_of=outcome.as_of, note=outcome.note)
    if isinstance(outcome, Refused | NotAsked):
        state.state = "refused" if isinstance(outcome, Refused) else "skipped"
    elif not isinstance(outcome, Unreachable):
        raise outcome
    return replace(state, note=str(outcome))
