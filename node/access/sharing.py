"""Which workspaces are kept back, and from whom; and which each device may read.

A permission binds to one workspace's id. A refusal binds to all of a project's marks, so a
doubtful match hides, and it beats any share. Both are worked out anew for every read.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache, reduce
from typing import Literal

import msgspec
from msgspec.structs import replace

from memspace.node.access.choices import EVERYONE, HEARD, Choice, Choices, refusal_of
from memspace.node.access.projects import (
    IDENTIFYING,
    TRAVELLING,
    WITHIN,
    LocalWorkspace,
    Mark,
    name_marks,
    own,
    with_surroundings,
)
from memspace.origin.errors import BadInput
from memspace.origin.times import parse_duration, parse_time

ALL = "*"
_LONG_AGO = datetime.fromtimestamp(0, UTC)

End = datetime | Literal["never"] | None
"""When a share ends. None keeps the end that it has."""


class Terms(msgspec.Struct, frozen=True):
    copy: bool = False
    docs: bool = False
    expires: datetime | None = None
    keep: bool = False
    """Its copy does not lapse when this device falls silent."""

    def in_force(self, now: datetime) -> bool:
        return self.expires is None or self.expires > now

    def and_at_most(self, other: "Terms") -> "Terms":
        end = min(filter(None, (self.expires, other.expires)), default=None)
        return Terms(
            self.copy and other.copy, self.docs and other.docs, end, self.keep and other.keep
        )

    def exceed(self, other: "Terms") -> bool:
        longer = other.expires is not None and self.in_force(other.expires)
        return longer or self.copy > other.copy or self.docs > other.docs or self.keep > other.keep


def parse_end(when: str | datetime | None) -> End:
    """`7d` from now, the end of the day `2026-05-01`, the moment `2026-05-01T14:00`, or `never`."""
    if not isinstance(when, str):
        return when and when.astimezone(UTC)
    if when.strip().lower() == "never":
        return "never"
    now = datetime.now(UTC)
    try:
        moment = now + parse_duration(when)
    except BadInput:
        try:
            moment = parse_time(when, end=True).replace(microsecond=0)
        except BadInput:
            moment = now
    if moment <= now:
        raise BadInput(
            f"{when[:80]!r} is not a time in the future. Write it like 12h, 7d, "
            f"{now.year + 1}-01-31 or never."
        )
    return moment.astimezone(UTC)


class Sharing:
    """The owner's choices as they bear on these workspaces. A `subject` is a key, or EVERYONE."""

    def __init__(self, choices: Choices, workspaces: Sequence[LocalWorkspace]) -> None:
        self._choices = choices
        self._workspaces = workspaces

    def refused(self, subject: str = EVERYONE, heard: bool = True) -> set[str]:
        """The ids of those that are private, or that are excepted for a device."""
        with self._choices.reading():
            targets = {choice.mark for choice in self._refusals(subject, heard)}
            exempt = self._choices.select("exempt", subject) if targets else []
        freed = {choice.target: choice.terms for choice in exempt}
        exposed = {w.id: _exposure(w, freed.get(w.id)) for w in self._workspaces if targets}
        refused: set[str] = set()
        while targets:  # whatever is refused, is refused wherever it has been since
            found = [
                w
                for w in self._workspaces
                if w.id not in refused and not targets.isdisjoint(exposed[w.id])
            ]
            refused.update(w.id for w in found)
            targets = {mark for workspace in found for mark in _passed_on(workspace)}
        return refused

    def private_projects(self) -> tuple[tuple[Mark, ...], ...]:
        """For my other devices. What they told of is not told back, or it could never be freed."""
        marks = (_passed_on(w) | name_marks(w) for w in self._of(self.refused(heard=False)))
        told = {tuple(sorted(mark for mark in each if mark[0] in TRAVELLING)) for each in marks}
        return tuple(sorted(told - {()}))

    def holds_back(self, device: str) -> bool:
        """Whether anything here is kept from it. Another device's private project may not be."""
        is_chosen = any(self._refusals(subject, heard=False) for subject in (EVERYONE, device))
        return is_chosen or bool(self.refused())

    def reached_by(self, *workspaces: LocalWorkspace) -> set[str]:
        """The ids of those that lie in one of them, or that are the same project."""
        marks = own(mark for workspace in workspaces for mark in workspace.marks)
        return {w.id for w in self._workspaces if marks & with_surroundings(w)}

    def same_project(self, id_: str) -> set[str]:
        """Its other checkouts, past and present, and the repositories within its own."""
        mine = {m for w in self._of({id_}) for m in _passed_on(w) if m[0] in IDENTIFYING}
        mine |= {(WITHIN + kind, value) for kind, value in mine if kind != "inode"}
        return {id_, *(w.id for w in self._workspaces if mine & w.marks)}

    def refuse(self, workspaces: Sequence[LocalWorkspace], subject: str = EVERYONE) -> None:
        """Whatever lies in them goes too, also what was freed before."""
        reached = self.reached_by(*workspaces)
        with self._choices.changing():
            self._bind(workspaces, subject)
            exempt = self._choices.select("exempt", subject)
            self._choices.remove(choice for choice in exempt if choice.target in reached)

    def free(self, workspace: LocalWorkspace, subject: str = EVERYONE) -> None:
        """This one alone: what was kept back with it stays so."""
        marks = own(workspace.marks) | name_marks(workspace)
        with self._choices.changing():
            others = self.refused(subject) - {workspace.id}
            refusals = self._choices.refusals(subject)
            made_for = {choice.terms for choice in refusals if choice.mark in marks}
            self._choices.remove(choice for choice in refusals if choice.terms in made_for)
            rest = Sharing(self._choices, [w for w in self._workspaces if w.id != workspace.id])
            loosened = others - rest.refused(subject)
            self._bind(self._of(loosened), subject, _passed_on)
            if workspace.id in self.refused(subject):
                self.exempt([workspace], subject)

    def exempt(self, workspaces: Iterable[LocalWorkspace], subject: str = EVERYONE) -> None:
        """From the refusals that reach them by the marks that they have now."""
        self._choices.add(
            Choice("exempt", subject, "workspace", w.id, w.stored_marks) for w in workspaces
        )

    def refused_to_anyone(self) -> set[str]:
        return {id_ for subject in self._subjects() for id_ in self.refused(subject)}

    def refused_marks(self) -> set[Mark]:
        held = own(mark for w in self._of(self.refused_to_anyone()) for mark in w.marks)
        return held | {choice.mark for choice in self._choices.refusals()}

    def bind_new_marks(self) -> None:
        """So that a refusal outlives the archive that saw its project move."""
        for subject in self._subjects():
            held = {choice.mark for choice in self._choices.refusals(subject)}
            named = [w for w in self._of(self.refused(subject)) if ("workspace", w.id) in held]
            self._bind((w for w in named if not _passed_on(w) <= held), subject, _passed_on)

    def blanket(self, device: str, now: datetime) -> Terms | None:
        """The terms on which it may read all workspaces, later ones too."""
        terms = self._shares(device).get(ALL)
        return terms if terms and terms.in_force(now) else None

    def readable(self, device: str, now: datetime) -> dict[str, Terms]:
        """By id. A share that has run out does not fall back on the one of all."""
        with self._choices.reading():
            shares = self._shares(device)
            refused = self.refused() | self.refused(device) if shares else set()
            refuses_any = bool(refused) or self.holds_back(device)
            excludes_project = any(
                c.target_kind == "commit" for c in self._choices.select("exclude")
            )
        holds_back = refuses_any or not all(terms.in_force(now) for terms in shares.values())
        readable = {}
        for workspace in self._workspaces:
            in_doubt = (workspace.mixed and holds_back) or (excludes_project and not workspace.seen)
            blanket = None if in_doubt else shares.get(ALL)
            terms = shares.get(workspace.id, blanket)
            if terms and terms.in_force(now) and workspace.id not in refused:
                readable[workspace.id] = terms
        return readable

    def next_end(self, device: str, now: datetime) -> datetime | None:
        """When what it may read next changes by the clock alone."""
        ends = (terms.expires for terms in self._shares(device).values() if terms.in_force(now))
        return min(filter(None, ends), default=None)

    def end_expired(self, device: str) -> None:
        """For good, or setting the clock back would revive them."""
        for target, terms in self._shares(device).items():
            if not terms.in_force(datetime.now(UTC)) and terms.expires != _LONG_AGO:
                self.put_share(device, target, replace(terms, expires=_LONG_AGO))

    def share(
        self, device: str, workspaces: Sequence[LocalWorkspace], terms: Terms, end: End
    ) -> None:
        """Naming a workspace lifts its exception."""
        now = datetime.now(UTC)
        with self._choices.changing():
            shares = self._shares(device)
            for workspace in workspaces:
                earlier = shares.get(workspace.id) or shares.get(ALL)
                self.free(workspace, device)
                self.put_share(device, workspace.id, _ending(terms, end, earlier, now))

    def share_all(
        self, device: str, excepting: Sequence[LocalWorkspace], terms: Terms, end: End
    ) -> None:
        """In place of the device's other shares. Its exceptions stay, and so do their ends."""
        now = datetime.now(UTC)
        with self._choices.changing():
            shares = self._shares(device)
            blanket = _ending(terms, end, shares.pop(ALL, None), now)
            withdraw_all(self._choices, device)
            self.put_share(device, ALL, blanket)
            for id_, earlier in shares.items():
                if earlier.expires and earlier.in_force(now) and blanket.in_force(earlier.expires):
                    self.put_share(device, id_, replace(blanket, expires=earlier.expires))
            self.unshare(device, excepting)

    def unshare(self, device: str, workspaces: Sequence[LocalWorkspace]) -> None:
        """Where all was shared, they become exceptions."""
        ids = {workspace.id for workspace in workspaces}
        with self._choices.changing():
            if ALL in self._shares(device):
                self.refuse(workspaces, device)
            shares = self._choices.select("share", device)
            self._choices.remove(choice for choice in shares if choice.target in ids)

    def put_share(self, device: str, target: str, terms: Terms) -> None:
        encoded = msgspec.json.encode(terms).decode()
        self._choices.add([Choice("share", device, "workspace", target, encoded)])

    def gains(self, device: str, moved: str, into: str) -> bool:
        """Whether it could do more with `moved` once that is part of `into`."""
        readable = self.readable(device, datetime.now(UTC))
        new, old = readable.get(into), readable.get(moved)
        if new is None or moved in self.refused() | self.refused(device):
            return False
        return old is None or new.exceed(old)

    def treats_alike(self, one: str, other: str) -> bool:
        """Whether nobody may do more with one of the two than with the other."""
        now, devices = datetime.now(UTC), {c.subject for c in self._choices.select("share")}
        readable = [self.readable(device, now) for device in devices]
        refused = [self.refused(subject) for subject in self._subjects()]
        is_shared_alike = all(each.get(one) == each.get(other) for each in readable)
        return is_shared_alike and all((one in each) == (other in each) for each in refused)

    def prepare_merge(self, moved: LocalWorkspace, into: LocalWorkspace) -> None:
        """The result is refused to whoever is refused either, and to nobody else."""
        merged = into.marked(moved.marks)
        others = [w for w in self._workspaces if w.id not in (moved.id, into.id)]
        after = Sharing(self._choices, [*others, merged])
        for subject in self._subjects():
            with self._choices.changing():
                exempt = self._choices.select("exempt", subject)
                if {moved.id, into.id} & self.refused(subject):
                    self._choices.remove(c for c in exempt if c.target in (moved.id, into.id))
                    self._bind([merged], subject)
                elif into.id in after.refused(subject):
                    self.exempt([merged], subject)

    def prepare_restore(self, restored: str, holders: set[str]) -> None:
        """A workspace gets folders that `holders` have today, so it is shared no further than they.

        One that is not among them keeps its share against those with none: its archive was lost.
        """
        with self._choices.changing():
            self._choices.remove(c for c in self._choices.select("exempt") if c.target == restored)
            for device in {choice.subject for choice in self._choices.select("share")}:
                shares = self._shares(device)
                terms, *limits = (shares.get(id_, shares.get(ALL)) for id_ in (restored, *holders))
                if restored in holders and None in limits:
                    self._choices.remove([Choice("share", device, "workspace", restored)])
                elif terms and any(terms.exceed(limit) for limit in limits if limit):
                    narrowest = reduce(Terms.and_at_most, filter(None, limits), terms)
                    self.put_share(device, restored, narrowest)

    def _bind(
        self,
        workspaces: Iterable[LocalWorkspace],
        subject: str,
        marks_of: Callable[[LocalWorkspace], set[Mark]] = lambda workspace: own(workspace.marks),
    ) -> None:
        self._choices.add(
            Choice(refusal_of(subject), subject, *mark, terms=workspace.id)
            for workspace in workspaces
            for mark in marks_of(workspace)
        )

    def _refusals(self, subject: str, heard: bool) -> list[Choice]:
        refusals = self._choices.refusals(subject)
        return [choice for choice in refusals if heard or not choice.terms.startswith(HEARD)]

    def _subjects(self) -> set[str]:
        return {choice.subject for choice in self._choices.refusals()}

    def _shares(self, device: str) -> dict[str, Terms]:
        shares = self._choices.select("share", device)
        return {c.target: msgspec.json.decode(c.terms, type=Terms) for c in shares}

    def _of(self, ids: set[str]) -> list[LocalWorkspace]:
        return [workspace for workspace in self._workspaces if workspace.id in ids]


def shares_any(choices: Choices) -> bool:
    return bool(choices.select("share"))


def withdraw_all(choices: Choices, device: str) -> None:
    choices.remove(choices.select("share", device))


def withdraw_permissions(choices: Choices, id_: str) -> None:
    """From a workspace that is gone."""
    permissions = choices.select("share") + choices.select("exempt")
    choices.remove(choice for choice in permissions if choice.target == id_)


def adopt_refusals(choices: Choices, other: Choices) -> None:
    """Those of both sides hold. An exemption stays only if the other side cannot have ended it."""
    ours = {c.subject for c in choices.refusals()}
    theirs = other.refusals()
    freed = {(choice.subject, choice.mark) for choice in other.select("exempt")}
    named = {(choice.subject, choice.mark) for choice in theirs} - freed
    choices.remove(c for c in choices.select("exempt") if (c.subject, c.mark) in named)
    choices.add(choice for choice in other.select("exempt") if choice.subject not in ours)
    choices.add(theirs + other.select("exclude"))


def adopt_shares(choices: Choices, other: Choices, devices: Iterable[str]) -> None:
    choices.add(choice for device in devices for choice in other.select("share", device))


def _passed_on(workspace: LocalWorkspace) -> set[Mark]:
    """A submodule of a project that is kept back says nothing of its other checkouts."""
    shared = ("remote", "commit") if workspace.is_nested else ()
    return {mark for mark in own(workspace.marks) if mark[0] not in shared}


@lru_cache(maxsize=4096)  # every read asks this of every workspace
def _exposure(workspace: LocalWorkspace, freed_with: str | None) -> set[Mark]:
    """The marks by which a refusal reaches it. One that was freed has only another project's."""
    if freed_with is None:
        return with_surroundings(workspace)
    new = workspace.marks.difference(map(tuple, json.loads(freed_with)))
    return {mark for mark in new if mark[0] in IDENTIFYING}


def _ending(terms: Terms, end: End, earlier: Terms | None, now: datetime) -> Terms:
    if end is None and earlier and earlier.in_force(now):
        return replace(terms, expires=earlier.expires)
    return replace(terms, expires=end if isinstance(end, datetime) else None)


def accepts_instructions(choices: Choices, fingerprint: str) -> bool:
    return bool(choices.select("accept", fingerprint))


def set_consent(choices: Choices, fingerprint: str, given: bool) -> None:
    change = choices.add if given else choices.remove
    change([Choice("accept", fingerprint, "instructions", "global")])
