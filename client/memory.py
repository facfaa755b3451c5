"""The Python API. The command line and the MCP server are thin skins over it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from memspace.client.api.questions import Names, build_query, names, session_keys
from memspace.client.api.sets import Refs, ResultSets
from memspace.node.access.audit import AGENT, MASK
from memspace.node.access.viewer import Scope
from memspace.node.local.history import LONGEST_WAIT_SECONDS, LocalHistory
from memspace.node.sync import Progress, SyncReport, sync
from memspace.node.system.database import StorageError
from memspace.node.system.home import Home
from memspace.node.system.locks import Busy
from memspace.node.system.running import listening_node, node_is_running
from memspace.origin.answer import Answer, Excerpt, Origins, Sessions, as_json
from memspace.origin.errors import NotFound
from memspace.origin.origin import Where
from memspace.origin.query import Fetch
from memspace.origin.record import Record
from memspace.origin.ref import HasRef, Ref
from memspace.origin.registry import Registry

if TYPE_CHECKING:
    from memspace.client.api.copies import PullReport
    from memspace.client.api.devices import Devices
    from memspace.client.api.documents import Documents
    from memspace.client.api.lessons import Lessons
    from memspace.client.api.notes import Notes
    from memspace.client.api.packet import Packet
    from memspace.client.api.privacy import Privacy
    from memspace.client.api.usage import UsageReport
    from memspace.client.api.workspaces import Workspaces
    from memspace.node.local.status import Status
    from memspace.node.semantic.vectors import EmbedReport

Time = str | datetime | None
"""A moment, or words for one: `2h`, `yesterday`, `2026-05-01`."""
_FIRST_SYNC_SECONDS = 60


class Memory:
    """The history of this machine and of every paired one. Safe to share between threads.

    All that it returns is redacted, unless a method is given `raw=True`.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        cwd: str | os.PathLike[str] | None = None,
        agent: bool = False,
    ) -> None:
        """`cwd` decides the current project. An `agent` sees no private workspace but that one."""
        self.home = Home(home)
        self.history = LocalHistory.open(self.home)
        self.sets = ResultSets(self.home.path)
        self.agent = agent
        if agent:
            self.history.audit.actor = AGENT
        self.watch_embedding: Callable[[], AbstractContextManager[Progress | None]] = nullcontext
        """Entered around each run of embedding. What it yields is told of the progress."""
        self._cwd = cwd
        self._devices: Devices | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._devices:
            self._devices.close()
        self.history.close()

    def seen_by(self, viewer: str) -> "Memory":
        """This memory as a paired device, or as `agent`, sees it. Close the original, not this."""
        if viewer != "agent":
            from memspace.client.peer_view import PeerView

            return PeerView(self, viewer)
        view = copy(self)
        view.agent, view._devices = True, self.devices
        return view

    @property
    def devices(self) -> "Devices":
        """This device's name, pairings and grants."""
        with self._opening:
            if self._devices is None:
                from memspace.client.api.devices import Devices

                self._devices = Devices(self.home, self.history)
            return self._devices

    @property
    def workspaces(self) -> "Workspaces":
        """Renaming, merging and unmounting origins."""
        from memspace.client.api.workspaces import Workspaces

        return Workspaces(self)

    @property
    def privacy(self) -> "Privacy":
        """Secrets, private workspaces, the audit log and forgetting."""
        from memspace.client.api.privacy import Privacy

        return Privacy(self)

    def sync(self, progress: Progress | None = None, *, reparse: bool = False) -> SyncReport:
        """Archive what is new, after any sync under way. `reparse` reads every file again."""
        return sync(self.history, LONGEST_WAIT_SECONDS, progress, reparse=reparse)

    def import_files(self, *paths: str | os.PathLike[str], source: str | None = None) -> SyncReport:
        """Archive files that no source finds by itself. Importing one again changes nothing."""
        from memspace.node.sync.importing import job_for

        return sync(self.history, LONGEST_WAIT_SECONDS, only=[job_for(p, source) for p in paths])

    def pull(self) -> "PullReport":
        """Bring the offline copies of other devices up to date."""
        from memspace.client.api.copies import pull

        return pull(self.home, self.history)

    def embed(self) -> "EmbedReport":
        """Turn semantic search on, fetching the model if need be, and embed what is missing."""
        from memspace.client.api.semantic import embed

        return embed(self)

    def delete_vectors(self) -> bool:
        """Turn semantic search off. Returns whether it was on."""
        if was_on := self.history.has_vectors:
            self.history.vectors.opt_out()
        return was_on

    def freshen(self, progress: Progress | None = None) -> str | None:
        """Sync, unless a node does so or it would mean waiting. Returns what prevented it."""
        if node_is_running(self.home):
            return None
        # A node that has only just started is doing the very sync that the caller needs.
        wait = _FIRST_SYNC_SECONDS if listening_node(self.home) else 0.5
        try:
            sync(self.history, wait, progress)
        except Busy:
            return "another process is writing to the archive"
        except (OSError, StorageError) as error:
            return str(error)
        return None

    def search(
        self,
        query: str = "",
        *,
        origins: Names = (),
        here: bool = False,
        sources: Names = (),
        kinds: Names = (),
        status: str | None = None,
        since: Time = None,
        until: Time = None,
        regex: str | None = None,
        exclude: Names = (),
        within: Refs | None = None,
        exit_code: int | None = None,
        min_duration: str | timedelta | None = None,
        sort: str = "relevance",
        limit: int = 10,
        semantic: bool = False,
        without_sessions: Names = (),
    ) -> Answer:
        """One ranked list from every device; newest first when there is no query.

        The owner's first `semantic` search fetches a model, and embeds this machine's history.
        """
        members = () if within is None else self.sets.resolve_some(within)
        asked = build_query(
            *(query, sources, kinds, status, since, until, regex, limit),
            exclude=exclude,
            within=members,
            exit_code=exit_code,
            min_duration=min_duration,
            sort=sort,
        )
        asked = replace(asked, semantic=semantic, without_sessions=session_keys(without_sessions))
        where = self.where(origins, here)
        if semantic:
            self._prepare_vectors(query, where)
        answer = self.registry().search(asked, where)
        if any(hit.source == "note" for hit in answer.hits):
            answer = self.notes.without_superseded(answer, asked, where)
        self.sets.remember(hit.ref for hit in answer.hits)
        self.audit_reading("Search", answer.hits)
        return answer

    def sessions(
        self,
        *,
        origins: Names = (),
        here: bool = False,
        sources: Names = (),
        status: str | None = None,
        since: Time = None,
        until: Time = None,
        limit: int = 20,
    ) -> Sessions:
        """The latest sessions on every device."""
        asked = build_query(sources=sources, status=status, since=since, until=until, limit=limit)
        found = self.registry().sessions(asked, self.where(origins, here))
        self.sets.remember(session.ref for session in found.sessions)
        self.audit_reading("ListSessions", found.sessions)
        return found

    def show(
        self,
        ref: str | Ref,
        *,
        context: int = 0,
        skip: int = 0,
        limit: int | None = None,
        raw: bool = False,
    ) -> Excerpt:
        """A session, a record, or a record with only the part that the ref names.

        `context` adds whole records on each side. `raw` unmasks this machine's own records.
        """
        ref = self.sets.resolve_one(ref)
        request = Fetch(ref=ref.at(ref.number), context=context, skip=skip, limit=limit)
        excerpt = self.registry(raw).fetch(request)
        if ref.part is not None and not context:
            excerpt.records = [_only_part(record, ref, ref.part) for record in excerpt.records]
        self.audit_reading("Fetch", excerpt.records)
        return excerpt

    def export(self, *, raw: bool = False) -> Iterator[Record]:
        """Every record of this machine, session by session."""
        reader = self.history.reader(self.devices.name, self.scope(raw))
        if self.agent:  # before any is read, since the caller may stop anywhere
            workspaces = reader.workspaces()
            origins = {f"{self.devices.name}/{workspace.name}" for workspace in workspaces}
            records = sum(workspace.records for workspace in workspaces)
            self.history.audit.call(AGENT, "Export", origins, records, self.status().secrets)
        return reader.everything()

    def recall(
        self,
        query: str = "",
        *,
        all_projects: bool = False,
        budget: int = 1500,
        semantic: bool = False,
        without_sessions: Names = (),
    ) -> "Packet":
        """What an agent should know about this project, from every device, in `budget` tokens."""
        from memspace.client.api.recall import recall

        if semantic:
            self._prepare_vectors(query, Where())
        return recall(self, query, all_projects, budget, semantic, session_keys(without_sessions))

    @property
    def lessons(self) -> "Lessons":
        """Decisions, why a file changed, and what fixed an error."""
        from memspace.client.api.lessons import Lessons

        return Lessons(self)

    @property
    def documents(self) -> "Documents":
        from memspace.client.api.documents import Documents

        return Documents(self)

    @property
    def notes(self) -> "Notes":
        from memspace.client.api.notes import Notes

        return Notes(self)

    def usage(
        self,
        *,
        origins: Names = (),
        here: bool = False,
        sources: Names = (),
        since: Time = None,
        until: Time = None,
    ) -> "UsageReport":
        """Tokens and cost on every device, priced now."""
        from memspace.client.api.usage import summarise

        asked = build_query(sources=sources, since=since, until=until)
        return summarise(*self.registry().spending(asked, self.where(origins, here)))

    def origins(self) -> Origins:
        found = self.registry().origins(self.project)
        private = {f"{self.devices.name}/{w.name}" for w in self.history.workspaces() if w.private}
        found.origins = [
            replace(origin, detail=f"{origin.detail}, private")
            if origin.name in private
            else origin
            for origin in found.origins
        ]
        return found

    def status(self) -> "Status":
        """What is archived here, and what in the sources was not understood."""
        from memspace.node.local.status import status_of

        return status_of(self.history, self.devices.name, self.scope(), node_is_running(self.home))

    @cached_property
    def cwd(self) -> str:
        try:
            return os.path.abspath(self._cwd or os.getcwd())
        except FileNotFoundError:  # the folder that we stand in has been deleted
            return ""

    @property
    def project(self) -> str:
        """The current directory's git remote, else its workspace's name."""
        return self.history.look_up(self.cwd)[1]

    def where(self, origins: Names = (), here: bool = False) -> Where:
        return Where(names(origins), (self.project,) if here else ())

    def scope(self, raw: bool = False) -> Scope:
        """What this caller may read of the local archive."""
        if not self.agent:
            return self.history.whole_scope("raw" if raw else "local")
        workspaces = self.history.workspaces()
        hidden = {workspace.id for workspace in workspaces if workspace.private}
        if hidden:
            hidden.discard(self.history.look_up(self.cwd)[0] or "")
        visible = frozenset(workspace.id for workspace in workspaces) - hidden
        return Scope(visible, "raw" if raw else "local")

    def registry(self, raw: bool = False) -> Registry:
        local = self.history.reach(self.devices.name, self.scope(raw))
        return Registry([local, *self.devices.mounted()])

    def audit_reading(self, action: str, items: Sequence[HasRef]) -> None:
        """What an agent reads goes to its model's provider, so it is logged too."""
        if self.agent:
            origins = {item.ref.origin for item in items}
            self.history.audit.call(AGENT, action, origins, len(items), as_json(items).count(MASK))

    def _prepare_vectors(self, query: str, where: Where) -> None:
        wordy = any(character.isalnum() for character in query)
        if wordy and self.registry().asks_here(where):
            from memspace.client.api.semantic import prepare

            prepare(self, query)


def _only_part(record: Record, ref: Ref, part: int) -> Record:
    if not 1 <= part <= len(record.parts):
        raise NotFound(f"{ref.at(ref.number)} has parts 1 to {len(record.parts)}, and no p{part}.")
    return replace(record, parts=[record.parts[part - 1]])
