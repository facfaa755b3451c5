"""What the owner can do about secrets: list them, find one, keep a workspace in, erase for good."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from memspace.client.api import rebuilt
from memspace.client.api.context import Context
from memspace.client.api.erasures import Erasure, describe_plan, plan_ref
from memspace.client.text import listed
from memspace.node.access.audit import Entry
from memspace.node.access.choices import forgetting_stamp
from memspace.node.archive import commands, forgetting, workspaces
from memspace.node.archive.reader import Reader
from memspace.node.sync.run import sync
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.plain_text import plain
from memspace.origin.ranking import timestamp
from memspace.origin.record import Record, SessionSummary
from memspace.origin.ref import Ref
from memspace.origin.times import parse_time

if TYPE_CHECKING:
    from memspace.client.api.access import Access, PrivacyChange
    from memspace.client.api.kept import KeptHistory

_SHORTEST_VALUE = 4
_ACTIONS_ON_PATHS = ("index", "unindex")


class SessionSecrets(Struct):
    session: SessionSummary
    kinds: dict[str, int]
    """How many masks of each kind."""


class Sighting(Struct, kw_only=True):
    ref: Ref
    time: datetime | None
    masked: bool
    """False means that peers and agents can read the value there."""


class Privacy:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._history = context.history

    @property
    def hides_workspaces(self) -> bool:
        """Whether private workspaces are kept from this caller, so that no find is no all-clear."""
        return len(self._context.viewer().workspaces) < len(self._history.workspaces())

    @property
    def has_forgotten(self) -> bool:
        return bool(forgetting_stamp(self._history.choices))

    def secrets(self) -> list[SessionSecrets]:
        """The local sessions that hold secrets, latest first: a list to rotate from."""
        reader = self._context.reader()
        kinds = reader.secret_kinds()
        found = [SessionSecrets(s, kinds[key]) for key in kinds if (s := reader.summary(key))]
        self._context.audit_reading("ListSecrets", [entry.session for entry in found])
        return sorted(found, key=lambda entry: -timestamp(entry.session.ended))

    def locate(self, value: str) -> list[Sighting]:
        """The local records whose raw text holds the value, masked or not, and indexed files."""
        value = value.strip().replace("\r\n", "\n")
        if len(value) < _SHORTEST_VALUE:
            raise BadInput(f"Give a value of at least {_SHORTEST_VALUE} characters to look for.")
        redacted, sightings = self._context.reader(), []
        for record in self._context.export(raw=True):
            if _holds(record, value):
                id_ = redacted.locate(record.ref)[1] or 0
                exposed = any(_holds(shown, value) for _, shown in redacted.records([id_]))
                sightings.append(Sighting(ref=record.ref, time=record.time, masked=not exposed))
        return sightings + list(self._files_holding(value, {s.ref.session for s in sightings}))

    def _files_holding(self, value: str, sighted: set[str]) -> Iterator[Sighting]:
        """A file is archived without its secrets, so only the disk can tell which they are."""
        from memspace.node.documents.indexing import masked_files_holding

        reader = self._context.reader()
        for session in masked_files_holding(self._history, value):
            if session not in sighted and (file := reader.summary(session)):
                yield Sighting(ref=file.ref, time=file.ended, masked=True)

    def who_reads(self) -> "Access":
        """This device's workspaces, by the devices and tokens that may read each."""
        from memspace.client.api.access import who_reads

        return who_reads(self._context)

    def would_set_private(self, workspace: str, private: bool = True) -> "PrivacyChange":
        """What `set_private` would change, and for whom."""
        from memspace.client.api.access import try_private

        return try_private(self._context, workspace, private)

    def set_private(self, workspace: str, private: bool = True) -> list[str]:
        """A private workspace is never shared, and agents in other projects never see it.

        So is what lies in its folder, and its project wherever that is moved or cloned.
        Returns those others that are private afterwards.
        """
        history = self._history
        found = self._context.devices.workspace(workspace)
        sharing = history.sharing()
        before, visible = sharing.refused(), self._context.viewer().workspaces
        if private:
            workspaces.restore_name(history.db, found.id, found.name)  # to hide it in the audit log
            sharing.refuse([history.as_on_disk(found)])
            commands.record_private(history)
        else:
            self._context.refuse_hidden(found)
            sharing.free(history.as_on_disk(found))
        related = sharing.reached_by(found) & sharing.refused() & visible
        others = [w.name for w in history.workspaces() if w.id in related - {found.id}]
        changed = [w.name for w in history.workspaces() if w.id in before ^ sharing.refused()]
        history.audit.change("private" if private else "not private", origins=changed)
        self._context.devices.tell_mine()
        self._context.tell_store()
        return others

    def after_private(self, private: bool, others: list[str]) -> list[str]:
        """What the user must know once `set_private` has returned these others."""
        devices, told = self._context.devices, []
        if others:
            word = "Also" if private else "Still"
            told.append(f"{word} private, in its folder or project: {', '.join(others)}.")
        if not private and any(device.mine for device in devices.paired()):
            told.append("On your other devices it stays private until you undo it there.")
        for granted in devices.shares():
            if advice := granted.advice():
                told.append(f"{granted.device} cannot read all the rest. {advice}")
        return told

    def audit(
        self, *, actor: str | None = None, since: str | datetime | None = None, limit: int = 50
    ) -> list[Entry]:
        """The latest entries, oldest first. `actor` is a device's name, `agent` or `owner`."""
        start = parse_time(since) if since else None
        entries = [
            entry
            for entry in self._history.audit.entries()
            if actor in (None, entry.actor, entry.actor.strip("()"))
            and (start is None or entry.time >= start)
        ]
        latest = entries[max(0, len(entries) - limit) :]
        if not self.hides_workspaces:
            return latest
        ids = self._context.viewer().workspaces
        hidden = {w.name for w in self._history.workspaces() if w.id not in ids}
        return [_without(entry, hidden) for entry in latest]

    def would_forget(self, *targets: str | Ref) -> list[Erasure]:
        """What `forget` would erase: refs, workspaces' names, or origins of a kept copy."""
        return [
            kept.would_forget(target)
            if (kept := self._kept(_device_of(target)))
            else self._plan(target)[1]
            for target in map(str, targets)
        ]

    def forget(self, *targets: str | Ref) -> list[Erasure]:
        """Erase from the archive and the index for good. The tools' own files are left alone."""
        named = [str(target) for target in targets]
        kept = {name: each for name in {*map(_device_of, named)} if (each := self._kept(name))}
        own, elsewhere = [target for target in named if _device_of(target) not in kept], {}
        self.would_forget(*(target for target in named if target not in own))  # all or nothing
        here = iter(self._forget_own(lambda: [*map(self._plan, own)]) if own else ())
        for name, copy in kept.items():
            elsewhere[name] = iter(copy.forget([t for t in named if _device_of(t) == name]))
        erasures = [next(elsewhere.get(_device_of(target), here)) for target in named]
        rebuilt.let_go(self._context.home.path, {p for each in erasures for p in each.rebuilt})
        return erasures

    def after_forget(self, erasures: list[Erasure]) -> list[str]:
        """Where some of it is left, in words."""
        devices, paths = self._context.devices, {p for each in erasures for p in each.rebuilt}
        told = [
            f"`memspace resume` wrote some of it to {path}. Delete that, and any fork of it."
            for path in filter(os.path.exists, sorted(paths))
        ]
        for device in sorted({each.kept_copy for each in erasures if each.kept_copy}):
            members = (member for member in devices.mine.members() if member.name == device)
            holders = {copy.device for member in members for copy in member.copies}
            if others := sorted(holders - {devices.name}):
                told.append(
                    f"{device}'s history is also kept on {listed(others)}. "
                    "Run the same command there."
                )
        return told

    def forget_command(self, ref: Ref, raw: bool = False) -> Erasure:
        """Every run of what a person typed at `ref`, in one step: there may be thousands."""
        from memspace.node.local.commands import runs_of

        def plan() -> list[tuple[forgetting.ErasePlan, Erasure]]:
            one, erasure = self._plan(str(ref))
            runs = runs_of(self._history, self._context.reader(raw), one.records[0])
            return [(one._replace(records=runs), erasure)]

        return self._forget_own(plan)[0]

    def _forget_own(
        self, make_plans: Callable[[], list[tuple[forgetting.ErasePlan, Erasure]]]
    ) -> list[Erasure]:
        history, sets = self._history, self._context.sets
        with history.changing():
            sync(history, history.index)  # or what is not yet archived would come in afterwards
            planned = make_plans()
            members, before = self._held(sets.saved_refs()), history.workspaces()
            for plan, erasure in planned:
                counts = forgetting.records_by_workspace(history.db, plan)
                erasure.records = sum(counts.values())  # an earlier target may overlap
                forgetting.forget(history, plan)
                history.audit.change("forget", erasure.target, counts, erasure.records)
            sets.discard(members - self._held(members))
            names = {workspace.id: workspace.name for workspace in history.workspaces()}
            renamed = {w.name: names[w.id] for w in before if names[w.id] != w.name}
            sets.rename_in_last(self._context.devices.name, renamed)
        self._context.tell_store()
        return [erasure for _, erasure in planned]

    def _plan(self, target: str) -> tuple[forgetting.ErasePlan, Erasure]:
        reader, db = self._context.reader(), self._history.db
        own = target.strip().lower().removeprefix(f"{self._context.devices.name}/")
        if "/" not in own and ":" not in own:
            plan = forgetting.plan_workspace(db, self._history.workspace(own).id)
        else:
            plan, target = self._plan_ref(reader, Ref.parse(target))
        is_hidden = plan.kind == "workspace" and plan.key not in reader.viewer.workspaces
        if is_hidden or (self._context.agent and reader.visible(plan.records) < {*plan.records}):
            raise MemspaceError(
                f"Forgetting {target.strip()} reaches into a private workspace, so an agent may "
                "not. Ask the user to run `memspace forget` in their own terminal."
            )
        return plan, describe_plan(reader, plan, target, self._context.home.path)

    def _plan_ref(self, reader: Reader, ref: Ref) -> tuple[forgetting.ErasePlan, str]:
        if any(device.name == ref.device for device in self._context.devices.paired()):
            raise MemspaceError(f"{ref} is {ref.device}'s. Run `memspace forget` on that device.")
        return plan_ref(self._history.db, reader, ref)

    def _kept(self, device: str) -> "KeptHistory | None":
        if not (folder := self._context.devices.kept_copies().get(device)):
            return None
        from memspace.client.api.kept import KeptHistory

        return KeptHistory(self._context, device, folder)

    def _held(self, refs: set[Ref]) -> set[Ref]:
        """Those that name something in this device's archive."""
        reader = self._context.reader()
        others = self._context.devices.readable_names()
        return {
            ref
            for ref in refs
            if ref.device not in others
            and (reader.summary(ref.session) if ref.number is None else reader.locate(ref)[1])
        }


def _device_of(target: str) -> str:
    device, slash, _ = target.strip().lower().partition("/")
    return device if slash else ""


def _without(entry: Entry, hidden: set[str]) -> Entry:
    """A path that was logged without its workspace may be in any."""
    origins = [origin for origin in entry.origins if origin.rpartition("/")[2] not in hidden]
    is_safe = origins == entry.origins and (origins or entry.action not in _ACTIONS_ON_PATHS)
    return entry if is_safe else replace(entry, origins=origins, detail="", refs=[])


def _holds(record: Record, value: str) -> bool:
    return any(value in text or value in plain(text) for text in _texts(record))


def _texts(record: Record) -> Iterator[str]:
    yield from filter(None, (record.session_id, record.session_title, record.cwd, record.branch))
    for part in record.parts:
        yield from filter(None, (part.text, part.path, part.tool))
