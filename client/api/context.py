"""What every facet of a `Memory` works with: the history, who is asking, and from where."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from memspace.client.api.sets import ResultSets
from memspace.node.access.audit import AGENT, MASK, OWNER
from memspace.node.access.choices import EVERYONE
from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.viewer import Agent, Owner, Peer, Viewer, Who
from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
from memspace.node.archive.backfill import complete_since
from memspace.node.archive.workspaces import projects_of
from memspace.node.local.history import LocalHistory
from memspace.node.local.settings import default_name
from memspace.node.sync.run import Progress
from memspace.node.system.database import StorageError
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy, wait_until
from memspace.origin.answer import Excerpt, as_json
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.origin import Where
from memspace.origin.query import Names, Query, names
from memspace.origin.reach import Fetch, Reach
from memspace.origin.record import Record
from memspace.origin.ref import HasRef, Ref
from memspace.origin.registry import Registry

if TYPE_CHECKING:
    from memspace.client.api.devices import Devices
    from memspace.node.archive.reader import Reader

_WRITE_WAIT_SECONDS = 0.5


class ChosenProject(Struct, frozen=True):
    """One that is named, and not stood in."""

    names: tuple[str, ...]
    """Its own, then any earlier ones."""
    workspaces: tuple[LocalWorkspace, ...]
    """Those on this device. The first takes what is written."""


class Context(Struct):
    home: Home
    history: LocalHistory
    open_devices: Callable[[], "Devices"]
    """Always gives the same. A sync, or a device that stands alone, starts sooner without."""
    sets: ResultSets
    cwd: str
    agent: bool = False
    peer: Peer | None = None
    """Set to read as a paired device would."""
    is_preview: bool = False
    """The owner looks at what an agent would get, so the audit log blames no agent."""
    watch_embedding: Callable[[], AbstractContextManager[Progress | None]] = nullcontext
    """Entered around each run of embedding. What it yields is told of the progress."""
    places: Sequence[str] = ()
    """Where else the command worked that a hook asks about."""
    longest_wait: float | None = None
    """Seconds for another device, set by a hook. It prefers copies, and passes over the silent.

    With 0, no device is called.
    """
    chosen: ChosenProject | None = None
    """It takes the place of the folder that the caller stands in."""

    @property
    def devices(self) -> "Devices":
        return self.open_devices()

    @property
    def device(self) -> str:
        """This one's name."""
        return default_name() if self.home.stands_alone else self.devices.name

    def who(self, raw: bool = False) -> Who:
        if self.peer:
            return self.peer
        return Agent(self.workspace.id, raw) if self.agent else Owner(raw)

    def viewer(self, raw: bool = False) -> Viewer:
        return self.history.viewer(self.who(raw))

    def reader(self, raw: bool = False) -> "Reader":
        return self.history.reader(self.device, self.viewer(raw))

    def local(self, raw: bool = False) -> "Reach":
        """This machine alone. A peer's reads pass the boundary."""
        from memspace.node.local.reach import LocalReach

        if self.peer:
            return self.devices.preview(self.peer.fingerprint)
        return LocalReach(
            self.history, self.device, self.viewer(raw), counted=self.longest_wait is None
        )

    def registry(self, raw: bool = False) -> Registry:
        """What is asked in a private workspace stays on this device."""
        if self.peer:
            return Registry([self.local()])
        alone = self.home.stands_alone
        mounts = [] if alone else self.devices.mounted(self.viewer, self.longest_wait)
        start = self.devices.standby.start if mounts and self.longest_wait is not None else None
        return Registry([self.local(raw), *mounts], self.may_leave, start)

    def show(
        self, ref: Ref, context: int = 0, skip: int = 0, limit: int | None = None, raw: bool = False
    ) -> Excerpt:
        request = Fetch(ref=ref.at(ref.number), context=context, skip=skip, limit=limit)
        excerpt = self.registry(raw).fetch(request)
        if ref.part is not None and not context:
            excerpt.records = [_only_part(record, ref, ref.part) for record in excerpt.records]
        self.audit_reading("Fetch", excerpt.records)
        return excerpt

    def export(self, raw: bool = False) -> Iterator[Record]:
        self.finish_import()
        reader = self.reader(raw)
        if self.agent:  # before any is read, since the caller may stop anywhere
            workspaces = reader.workspaces()
            origins = {f"{self.device}/{workspace.name}" for workspace in workspaces}
            records = sum(workspace.records for workspace in workspaces)
            masks = sum(sum(kinds.values()) for kinds in reader.secret_kinds().values())
            self._audit("Export", origins, records, masks)
        return reader.everything()

    @property
    def is_importing(self) -> bool:
        """Whether a long import is unfinished, so that older history and workspaces are missing."""
        return complete_since(self.history.db) is not None

    def finish_import(self) -> None:
        """Before text leaves this machine: older history may show that some of it is secret."""
        if self.is_importing:
            self.history.sync()

    def try_sync(self, wait: float, progress: Progress | None = None) -> str | None:
        """Waits that many seconds for another sync. Returns what prevented this one."""
        if self.is_importing:  # that one will take long
            wait = 0
        try:
            if not self.history.index.is_quick_to_mend():
                with self.history.writing(wait=0):
                    self.history.mend_later()
                return "the index is catching up, which `memspace sync` would wait for"
            with self.history.db.waiting(_WRITE_WAIT_SECONDS):
                self.history.sync(wait, progress)
        except Busy:
            return "another process is writing to the archive"
        except (OSError, StorageError) as error:
            return str(error)
        return None

    def sync_newest(self, progress: Progress | None = None) -> bool:
        """Until the newest history can be searched, whoever syncs. Returns whether that is all."""
        history = self.history

        def has_newest() -> bool:
            try:
                history.sync(_WRITE_WAIT_SECONDS, progress, newest=True)
            except Busy:
                built = history.index.last_commit()
                return bool(complete_since(history.db) and built and built.position.sequence)
            return True

        wait_until(has_newest, LONGEST_WAIT_SECONDS)
        return not self.is_importing

    def may_leave(self, device: str | None = None, about: Where | None = None) -> bool:
        """Whether what is asked here, perhaps `about` another place, may be told to a device."""
        to = self.devices.fingerprint_of(device) if device else EVERYONE
        only_mine = about and about.tell_only_mine
        if device and only_mine and not self.devices.state.peers.named(device, or_kept=True).member:
            return False
        folder, names = (about.quoted_folder, about.quoted_workspaces) if about else ("", ())
        if about and not device:  # a question put to a private workspace is about it too
            names = [*names, *(each.strip().lower().rpartition("/")[2] for each in about.selectors)]
        if self.chosen:
            names = [*names, *(workspace.name for workspace in self.chosen.workspaces)]
        others = (self.history.may_leave(each, to=to) for each in (folder, *self.places) if each)
        return self.history.may_leave(self.cwd, names, to) and all(others)

    def is_kept_back(self) -> bool:
        """Whether the current folder is private, excluded, or excepted for some device."""
        devices = [None, *(device.name for device in self.devices.paired())]
        return not all(map(self.may_leave, devices))

    @property
    def workspace(self) -> LocalWorkspace:
        """The one that the caller stands in. Its id is empty while it holds no history."""
        if chosen := self.chosen:
            return next(
                iter(chosen.workspaces), LocalWorkspace("", chosen.names[0], chosen.names[0])
            )
        return self.history.placer().look_up(self.cwd)

    @property
    def projects(self) -> tuple[str, ...]:
        """The current project, then any earlier names that its history goes by."""
        return self.chosen.names if self.chosen else projects_of(self.history.db, self.workspace)

    def expanding(self, query: Query) -> Query:
        """For what a person or an agent typed, and never for what memspace asks by itself."""
        if not query.text:
            return query
        from memspace.node.index.expansion import expanding

        return expanding(query, {} if self.peer else self.history.config.search.forms)

    def where(self, origins: Names = (), here: bool = False) -> Where:
        return Where(names(origins), self.projects if here else ())

    def tell_store(self) -> None:
        """After something was erased, or kept back from everyone."""
        if not self.home.stands_alone:
            self.devices.store.take_back()

    def store_is_behind(self) -> str | None:
        """A warning, while it still offers what was erased or withdrawn here."""
        return None if self.home.stands_alone else self.devices.store.pending()

    def refuse_peer(self) -> None:
        if self.peer:
            raise MemspaceError(
                "A paired device cannot do that. Use the memory that you called `seen_by` on."
            )

    def refuse_hidden(self, workspace: LocalWorkspace) -> None:
        """An agent may change nothing of a private workspace that it does not work in."""
        if workspace.id not in self.viewer().workspaces:
            raise MemspaceError(
                f"{workspace.name} is private. Ask the user to run this in their own terminal."
            )

    def audit_reading(self, action: str, items: Sequence[HasRef]) -> None:
        """What an agent reads goes to its model's provider, so it is logged too."""
        if self.agent:
            origins = {item.ref.origin for item in items}
            self._audit(action, origins, len(items), as_json(items).count(MASK))

    def audit_listing(self, action: str, origins: set[str]) -> None:
        """For an answer that holds names and counts, and no record."""
        if self.agent:
            self._audit(action, origins)

    def _audit(self, action: str, origins: set[str], records: int = 0, masks: int = 0) -> None:
        actor, detail = (OWNER, "as agent") if self.is_preview else (AGENT, "")
        self.history.audit.call(actor, action, origins, records, masks, detail)


def _only_part(record: Record, ref: Ref, part: int) -> Record:
    if not 1 <= part <= len(record.parts):
        raise NotFound(f"{ref.at(ref.number)} has parts 1 to {len(record.parts)}, and no p{part}.")
    return replace(record, parts=[record.parts[part - 1]])


def current_folder(given: str | os.PathLike[str] | None) -> str:
    try:
        return os.path.abspath(given or os.getcwd())
    except FileNotFoundError:  # the folder that we stand in has been deleted
        return os.environ.get("PWD", "")
