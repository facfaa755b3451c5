"""What the owner can do about secrets: list them, find one, keep a workspace in, erase for good."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from memspace.client.api.workspaces import refuse_hidden
from memspace.node.access.audit import Entry
from memspace.node.archive import forgetting
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.node.archive.workspaces import set_private
from memspace.node.local.history import LONGEST_WAIT_SECONDS
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.plain_text import plain
from memspace.origin.ranking import timestamp
from memspace.origin.record import Record, SessionSummary
from memspace.origin.ref import Ref
from memspace.origin.times import parse_time

if TYPE_CHECKING:
    from memspace.client.memory import Memory

_SHORTEST_VALUE = 4
_SAMPLE_SESSIONS = 10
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


class Erasure(Struct, kw_only=True):
    kind: Literal["record", "session", "workspace"]
    target: str
    records: int
    sessions: int
    """How many go whole."""
    titles: list[str]
    """Of the record, or of the first few sessions."""


class Privacy:
    def __init__(self, memory: "Memory") -> None:
        self._memory = memory
        self._history = memory.history

    @property
    def hides_workspaces(self) -> bool:
        """Whether private workspaces are kept from this caller, so that no find is no all-clear."""
        return not self._history.whole_scope().is_within(self._memory.scope())

    def secrets(self) -> list[SessionSecrets]:
        """The local sessions that hold secrets, latest first: a list to rotate from."""
        reader = self._reader()
        kinds: dict[str, dict[str, int]] = defaultdict(dict)
        for session, kind, count in reader.rows(
            f"""SELECT r.session, f.kind, sum(f.count) FROM findings f
                JOIN records r ON r.id = f.record WHERE {VISIBLE} GROUP BY 1, 2 ORDER BY 3 DESC"""
        ):
            kinds[session][kind] = count
        found = [SessionSecrets(s, kinds[key]) for key in kinds if (s := reader.summary(key))]
        self._memory.audit_reading("ListSecrets", [entry.session for entry in found])
        return sorted(found, key=lambda entry: -timestamp(entry.session.ended))

    def locate(self, value: str) -> list[Sighting]:
        """The local records whose raw text holds the value, masked or not."""
        value = value.strip().replace("\r\n", "\n")
        if len(value) < _SHORTEST_VALUE:
            raise BadInput(f"Give a value of at least {_SHORTEST_VALUE} characters to look for.")
        redacted, sightings = self._reader(), []
        for record in self._memory.export(raw=True):
            if _holds(record, value):
                id_ = redacted.locate(record.ref)[1] or 0
                exposed = any(_holds(shown, value) for _, shown in redacted.records([id_]))
                sightings.append(Sighting(ref=record.ref, time=record.time, masked=not exposed))
        return sightings

    def set_private(self, workspace: str, private: bool = True) -> list[str]:
        """A private workspace is never shared, and agents in other projects never see it.

        The workspaces in its folder become private with it. Returns those that now are.
        """
        found = self._memory.workspaces.local(workspace)
        if not private:
            refuse_hidden(self._memory, found)
        inside = set_private(self._history.db, found, private)
        changed = [found.name, *inside] if private else [found.name]
        self._history.audit.change("private" if private else "not private", origins=changed)
        return inside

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
        scope = self._memory.scope()
        visible = {w.name for w in self._history.workspaces() if w.id in scope.workspaces}
        return [e if _is_within(e, visible) else replace(e, detail="") for e in latest]

    def would_forget(self, *targets: str | Ref) -> list[Erasure]:
        """What `forget` would erase. A target is a local ref, or a workspace's name."""
        return [self._doom(str(target))[1] for target in targets]

    def forget(self, *targets: str | Ref) -> list[Erasure]:
        """Erase from the archive and the index for good. The tools' own files are left alone."""
        db = self._history.db
        with self._history.writing(LONGEST_WAIT_SECONDS):
            planned = [self._doom(str(target)) for target in targets]
            members = self._held(self._memory.sets.saved_refs())
            for doomed, erasure in planned:
                rows = db.rows(
                    """SELECT w.name, count(*) FROM records r
                       JOIN workspaces w ON w.id = r.workspace
                       WHERE r.id IN (SELECT value FROM json_each(?)) GROUP BY 1""",
                    (json.dumps(doomed.records),),
                )
                erasure.records = sum(count for _, count in rows)  # an earlier target may overlap
                forgetting.erase(db, doomed)
                self._history.audit.change("forget", erasure.target, dict(rows), erasure.records)
            self._memory.sets.discard(members - self._held(members))
            self._history.index.catch_up()
            forgetting.compact(db)
        return [erasure for _, erasure in planned]

    def _doom(self, target: str) -> tuple[forgetting.ErasePlan, Erasure]:
        reader, db = self._reader(), self._history.db
        own = target.strip().lower().removeprefix(f"{self._memory.devices.name}/")
        if "/" not in own and ":" not in own:
            doomed = forgetting.doom_workspace(db, self._memory.workspaces.local(own).id)
        else:
            doomed, target = self._doom_ref(reader, Ref.parse(target))
        if self._memory.agent and not self._sees_all_of(doomed, reader):
            raise MemspaceError(
                f"Forgetting {target.strip()} reaches into a private workspace, so an agent may "
                "not. Ask the user to run `memspace forget` in their own terminal."
            )
        summaries = list(filter(None, map(reader.summary, doomed.sessions)))
        shown = summaries or (record for _, record in reader.records(doomed.records))
        return doomed, Erasure(
            kind=doomed.kind,
            target=target.strip(),
            records=len(doomed.records),
            sessions=len(summaries),
            titles=[item.title for item in shown][:_SAMPLE_SESSIONS],
        )

    def _doom_ref(self, reader: Reader, ref: Ref) -> tuple[forgetting.ErasePlan, str]:
        if any(device.name == ref.device for device in self._memory.devices.paired()):
            raise MemspaceError(f"{ref} is {ref.device}'s. Run `memspace forget` on that device.")
        session, record = reader.locate(ref)
        if ref.number is None and reader.summary(session):
            return forgetting.doom_session(self._history.db, session), str(ref)
        if record is not None and any(reader.records([record])):
            return forgetting.doom_record(record), str(ref.at(ref.number))
        raise NotFound(f"This device holds nothing at {ref}. Search again for a current ref.")

    def _sees_all_of(self, doomed: forgetting.ErasePlan, reader: Reader) -> bool:
        if doomed.kind == "workspace" and doomed.key not in self._memory.scope().workspaces:
            return False
        visible = reader.rows(
            f"""SELECT r.id FROM records r
                WHERE r.id IN (SELECT value FROM json_each(:ids)) AND {VISIBLE}""",
            ids=json.dumps(doomed.records),
        )
        return len(visible) == len(doomed.records)

    def _held(self, refs: set[Ref]) -> set[Ref]:
        """Those that name something in this device's archive."""
        reader = self._reader()
        others = {device.name for device in self._memory.devices.paired()}
        return {
            ref
            for ref in refs
            if ref.device not in others
            and (reader.summary(ref.session) if ref.number is None else reader.locate(ref)[1])
        }

    def _reader(self) -> Reader:
        return self._history.reader(self._memory.devices.name, self._memory.scope())


def _is_within(entry: Entry, workspaces: set[str]) -> bool:
    """A path that was logged without its workspace may be in any."""
    if not entry.origins:
        return entry.action not in _ACTIONS_ON_PATHS
    return workspaces.issuperset(entry.origins)


def _holds(record: Record, value: str) -> bool:
    return any(value in text or value in plain(text) for text in _texts(record))


def _texts(record: Record) -> Iterator[str]:
    yield from filter(None, (record.session_id, record.session_title, record.cwd, record.branch))
    for part in record.parts:
        yield from filter(None, (part.text, part.path, part.tool))
