"""Asks every Reach at once and joins the replies. Only this module knows which is which."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from memspace.origin import ranking
from memspace.origin.answer import Answer, DeviceState, Excerpt, Origins, Sessions
from memspace.origin.errors import NotFound, Refused, Unreachable
from memspace.origin.origin import Origin, Selector, Where, Workspace
from memspace.origin.query import EVERYTHING, Fetch, Query, Selection
from memspace.origin.reach import Listing, Page, Reach, RecallReply, Reply, SearchReply, Spending
from memspace.origin.recall import RecallQuery
from memspace.origin.ref import Ref

DEADLINE_SECONDS = 1.6
"""With the time to fall back on a copy, a silent device delays an answer by under 2 s."""

R = TypeVar("R", bound=Reply)
Ask = Callable[[Reach, Selection, float], R]


class Gathered(NamedTuple, Generic[R]):
    replies: list[tuple[Reach, R]]
    devices: list[DeviceState]


class Registry:
    def __init__(self, reaches: Sequence[Reach]) -> None:
        """Where two devices hold one record, the earlier Reach speaks for it."""
        self._reaches = reaches

    def known(self) -> dict[str, list[Workspace]]:
        """Each device's workspaces as last seen, without asking anyone."""
        return {reach.device: reach.known() for reach in self._reaches}

    def origins(self, project: str | None) -> Origins:
        replies, devices = self.gather(Where(), lambda reach, _, end: reach.workspaces(end))
        origins = [
            Origin(f"{reach.device}/{w.name}", reach.kind, w.project == project, w.describe())
            for reach, listing in replies
            for w in sorted(listing.workspaces, key=lambda w: w.name)
        ]
        return Origins(origins, devices)

    def search(self, query: Query, where: Where) -> Answer:
        replies, devices = self.gather(where, lambda reach, *rest: reach.search(query, *rest))
        return Answer(ranking.merge([ballot for _, ballot in replies], query), devices)

    def sessions(self, query: Query, where: Where) -> Sessions:
        replies, devices = self.gather(where, lambda reach, *rest: reach.sessions(query, *rest))
        distinct = {s.ref.session: s for _, reply in reversed(replies) for s in reply.sessions}
        latest = sorted(distinct.values(), key=lambda s: (-ranking.timestamp(s.ended), str(s.ref)))
        return Sessions(latest[: query.limit], devices)

    def spending(
        self, query: Query, where: Where
    ) -> tuple[list[tuple[str, Spending]], list[DeviceState]]:
        """Each sum with its device. A session that two devices hold is counted once."""
        replies, devices = self.gather(where, lambda reach, *rest: reach.usage(query, *rest))
        distinct: dict[object, tuple[str, Spending]] = {}
        for reach, ledger in replies:
            for spent in ledger.spending:
                key = spent.session, spent.model, spent.time, spent.over
                if key not in distinct or spent.tokens > distinct[key][1].tokens:
                    distinct[key] = reach.device, spent
        return list(distinct.values()), devices

    def recall(
        self, inquiry: RecallQuery, where: Where
    ) -> tuple[list[RecallReply], list[DeviceState]]:
        found, answer = self.recall_and_search(inquiry, None, where)
        return found, answer.devices

    def recall_and_search(
        self, inquiry: RecallQuery, query: Query | None, where: Where
    ) -> tuple[list[RecallReply], Answer]:
        """Both under one deadline."""
        ballots: dict[str, SearchReply] = {}

        def ask(reach: Reach, selection: Selection, deadline: float) -> RecallReply:
            found = reach.recall(inquiry, selection, deadline)
            if query:
                ballot = ballots[reach.device] = reach.search(query, selection, deadline)
                found.note, found.as_of = found.note or ballot.note, found.as_of or ballot.as_of
            return found

        replies, devices = self.gather(where, ask)
        hits = ranking.merge([ballots[r.device] for r, _ in replies], query) if query else []
        return [found for _, found in replies], Answer(hits, devices)

    def fetch(self, request: Fetch) -> Excerpt:
        """The ref's device is asked first. It may have been renamed, so then the others are."""
        hinted = [reach for reach in self._reaches if reach.device == request.ref.device]
        others = [reach for reach in self._reaches if reach not in hinted]
        here = [reach for reach in others if reach.kind == "local"]
        deadline = time.monotonic() + DEADLINE_SECONDS
        silent: list[DeviceState] = []
        for group in (hinted, here, [reach for reach in others if reach not in here]):
            if time.monotonic() >= deadline and group is not here:
                break
            pages: Gathered[Page] = _at_once(group, lambda reach: reach.fetch(request, deadline))
            silent += [device for device in pages.devices if device.state != "live"]
            for reach, page in pages.replies:
                if page.session is not None:
                    return Excerpt(page.records, page.session, [_state(reach, page)])
        raise _not_found(request.ref, silent)

    def asks_here(self, where: Where) -> bool:
        """Whether a question would be put to this machine's archive."""
        known = {r.device: r.known() for r in self._reaches} if where.selectors else {}
        selectors = [Selector.parse(text, known) for text in where.selectors]
        return any(
            not selectors or any(s.matches(r.device, w) for s in selectors for w in known[r.device])
            for r in self._reaches
            if r.kind == "local"
        )

    def gather(self, where: Where, ask: Ask[R]) -> Gathered[R]:
        """Put a question to the devices in scope, and to no others, under one deadline."""
        known = self.known() if where.selectors else {}
        selectors = [Selector.parse(text, known) for text in where.selectors]
        deadline = time.monotonic() + DEADLINE_SECONDS
        listed: dict[str, Listing] = {}

        def select_and_ask(reach: Reach) -> R | Reply:
            if not selectors and not where.projects:
                return ask(reach, EVERYTHING, deadline)
            listing = listed[reach.device] = reach.workspaces(deadline)
            for selector in selectors:
                selector.refuse_ambiguity(listing.workspaces)
            chosen = tuple(
                workspace.id
                for workspace in listing.workspaces
                if (not where.projects or workspace.project in where.projects)
                and (not selectors or any(s.matches(reach.device, workspace) for s in selectors))
            )
            if not chosen:
                return Reply(as_of=listing.as_of, note=listing.note)
            return ask(reach, Selection(workspaces=chosen), deadline)

        asked = [
            reach
            for reach in self._reaches
            if not selectors or any(selector.reaches(reach.device) for selector in selectors)
        ]
        gathered: Gathered[R] = _at_once(asked, select_and_ask)  # type: ignore[arg-type]
        live = {device: listing for device, listing in listed.items() if not listing.as_of}
        for device, listing in listed.items():  # a copy may hold less than the device shares
            known[device] = listing.workspaces + ([] if device in live else known.get(device, []))
        for selector in selectors:
            _require_match(selector, known, live)
        replies = [pair for pair in gathered.replies if type(pair[1]) is not Reply]
        return Gathered(replies, gathered.devices)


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


def _at_once(reaches: Sequence[Reach], call: Callable[[Reach], R]) -> Gathered[R]:
    outcomes: dict[int, R | BaseException] = {}

    def run(place: int) -> None:
        try:
            outcomes[place] = call(reaches[place])
        except Exception as error:
            outcomes[place] = error

    remote = [place for place, reach in enumerate(reaches) if reach.kind == "remote"]
    threads = [threading.Thread(target=run, args=(place,), daemon=True) for place in remote]
    for thread in threads:
        thread.start()
    for place in range(len(reaches)):
        if place not in remote:
            run(place)
    for thread in threads:
        thread.join()

    gathered: Gathered[R] = Gathered([], [])
    for place, reach in enumerate(reaches):
        outcome = outcomes[place]
        if isinstance(outcome, BaseException):
            gathered.devices.append(_silence(reach, outcome))
        else:
            gathered.replies.append((reach, outcome))
            gathered.devices.append(_state(reach, outcome))
    return gathered


def _state(reach: Reach, reply: Reply) -> DeviceState:
    return DeviceState(
        name=reach.device,
        state="cached" if reply.as_of else "live",
        origins=reply.origins,
        as_of=reply.as_of,
        note=reply.note,
    )


def _silence(reach: Reach, error: BaseException) -> DeviceState:
    """A device's silence is part of the answer; any other failure must not look like no hits."""
    if not isinstance(error, Unreachable | Refused):
        raise error
    return DeviceState(
        name=reach.device,
        state="refused" if isinstance(error, Refused) else "unreachable",
        origins=0,
        note=str(error),
    )
