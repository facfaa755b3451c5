"""The Python API. The command line and the MCP server are thin skins over it."""

import os
from collections.abc import Iterator
from copy import copy
from datetime import timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from memspace.client.api.context import Context, current_folder
from memspace.client.api.sets import Refs, ResultSets
from memspace.client.text import listed
from memspace.node.access.audit import AGENT, OWNER
from memspace.node.access.viewer import Peer
from memspace.node.local.history import LocalHistory
from memspace.node.sync.run import Progress, SyncReport
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node, node_is_running
from memspace.origin.answer import Answer, DeviceState, Excerpt, Origins, Sessions
from memspace.origin.origin import Where
from memspace.origin.query import Names, Time, build_query, session_keys
from memspace.origin.reach import NO_VECTORS
from memspace.origin.record import Record
from memspace.origin.ref import Ref

if TYPE_CHECKING:
    from memspace.client.api.commands import CommandHistory
    from memspace.client.api.copies import PullReport
    from memspace.client.api.devices import Devices
    from memspace.client.api.digest import Digest
    from memspace.client.api.indexing import Documents
    from memspace.client.api.lessons import Lessons
    from memspace.client.api.notes import Notes
    from memspace.client.api.privacy import Privacy
    from memspace.client.api.projects import Projects
    from memspace.client.api.recall import Packet
    from memspace.client.api.store import PushReport
    from memspace.client.api.tokens import Tokens
    from memspace.client.api.usage import UsageReport
    from memspace.client.api.workspaces import Workspaces
    from memspace.node.local.status import Status
    from memspace.node.semantic.vectors import EmbedReport

_FIRST_SYNC_SECONDS = 60
_BRIEF_WAIT_SECONDS = 0.5
_NODE_SYNC_SECONDS = 3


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
        self.sets = ResultSets(self.home.path / "sets")
        if agent:
            self.history.audit.actor = AGENT
        self._devices = cache(partial(_open_devices, self.home, self.history))
        self.context = Context(
            self.home, self.history, self._devices, self.sets, current_folder(cwd), agent
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._devices.cache_info().currsize:
            self.devices.close()
        self.history.close()

    def seen_by(self, viewer: str) -> "Memory":
        """This memory as a paired device, or as `agent`, sees it. Close the original, not this."""
        if viewer == "agent":
            return self.varied(agent=True)
        return self.varied(peer=Peer(self.devices.fingerprint_of(viewer)))

    def in_project(self, name: str) -> "Memory":
        """As from that project's folder, which need not be here. Close the original, not this."""
        from memspace.client.api.projects import choose

        chosen = choose(self._own(), name)
        roots = [workspace.root for workspace in chosen.workspaces if workspace.root]
        # An agent still knows what it saw in its own folder, which may be private.
        stands_in = [self.cwd, *self.context.places] if self.context.agent else []
        return self.varied(chosen=chosen, cwd="", places=[*roots, *stands_in])

    def varied(self, **changes: Any) -> "Memory":
        """The same history, with these fields of its context changed."""
        view = copy(self)
        view.context = replace(self.context, **changes)
        return view

    def for_new_caller(self, agent: bool) -> "Memory":
        """As if opened just now, but on what is open already. It serves one caller at a time."""
        sets = ResultSets(self.sets.folder)
        view = self.varied(sets=sets, cwd=current_folder(None), agent=agent)
        view.sets = sets
        self.history.audit.actor = AGENT if agent else OWNER
        return view

    @property
    def cwd(self) -> str:
        return self.context.cwd

    @property
    def project(self) -> str:
        """The current directory's git remote, else its workspace's name."""
        return self.context.workspace.project

    @property
    def devices(self) -> "Devices":
        """This device's name, pairings and grants."""
        return self.context.devices

    @property
    def workspaces(self) -> "Workspaces":
        """Renaming, merging and unmounting origins."""
        from memspace.client.api.workspaces import Workspaces

        return Workspaces(self._own())

    @property
    def privacy(self) -> "Privacy":
        """Secrets, private workspaces, the audit log and forgetting."""
        from memspace.client.api.privacy import Privacy

        return Privacy(self._own())

    @property
    def tokens(self) -> "Tokens":
        """Keys for short-lived hosts."""
        from memspace.client.api.tokens import Tokens

        return Tokens(self._own())

    def sync(self, progress: Progress | None = None, *, reparse: bool = False) -> SyncReport:
        """Archive what is new, after any sync under way. `reparse` reads every file again."""
        return self._own().history.sync(progress=progress, reparse=reparse)

    def import_files(self, *paths: str | os.PathLike[str], source: str | None = None) -> SyncReport:
        """Archive files that no source finds by itself. Importing one again changes nothing."""
        from memspace.node.sync.importing import job_for

        return self._own().history.sync(only=[job_for(path, source) for path in paths])

    def pull(self, progress: Progress | None = None) -> "PullReport":
        """Bring the offline copies of other devices up to date: live, then from the store."""
        from memspace.client.api import token_host
        from memspace.client.api.copies import pull

        if token := token_host.given_token():
            return token_host.pull(self.home, self._own().history, token)
        return pull(self.home, self._own().history, progress)

    def push(self, progress: Progress | None = None, *, older: bool = False) -> "PushReport":
        """Write what is archived to the store, for my other devices.

        With MEMSPACE_TOKEN, it takes `older` if there is history from before the token.
        """
        from memspace.client.api import token_host

        if token := token_host.given_token():
            return token_host.push(self.home, self._own().history, token, older)
        return self._own().devices.store.push(progress)

    def embed(self) -> "EmbedReport":
        """Turn semantic search on, fetching the model if need be, and embed what is missing."""
        from memspace.client.api.indexing import embed

        return embed(self._own())

    def delete_vectors(self) -> bool:
        """Turn semantic search off. Returns whether it was on."""
        if was_on := self._own().history.has_vectors:
            self.history.vectors.opt_out()
        return was_on

    def freshen(self, progress: Progress | None = None) -> str | None:
        """Sync, unless a node does so or it would mean waiting. Returns what prevented it."""
        context = self._own()
        if node_is_running(self.home):
            from memspace.node.terminal.spool import Spool

            # A script may ask about what `memspace run` recorded a moment ago.
            is_behind = Spool(self.home.path / "spool").holds_added()
            return context.try_sync(_NODE_SYNC_SECONDS, progress) if is_behind else None
        # A node that has only just started is doing the very sync that the caller needs.
        wait = _FIRST_SYNC_SECONDS if listening_node(self.home) else _BRIEF_WAIT_SECONDS
        return context.try_sync(wait, progress)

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
        semantic: bool | None = None,
        without_sessions: Names = (),
    ) -> Answer:
        """One ranked list from every device; newest first when there is no query.

        It matches by meaning too once that is on here. The owner's `semantic=True` turns it on.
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
        where = self.context.where(origins, here)
        by_meaning = self._by_meaning(semantic, query, where)
        asked = replace(asked, semantic=by_meaning, without_sessions=session_keys(without_sessions))
        asked = self.context.expanding(asked)
        answer = self.context.registry().search(asked, where)
        if not semantic:
            _excuse_missing_vectors(answer.devices)
        if any(hit.source == "note" for hit in answer.hits):
            answer = self.notes.without_superseded(answer, asked, where)
        self.sets.remember(hit.ref for hit in answer.hits)
        self.context.audit_reading("Search", answer.hits)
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
        found = self.context.registry().sessions(asked, self.context.where(origins, here))
        self.sets.remember(session.ref for session in found.sessions)
        self.context.audit_reading("ListSessions", found.sessions)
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
        return self.context.show(self.sets.resolve_one(ref), context, skip, limit, raw)

    def export(self, *, raw: bool = False) -> Iterator[Record]:
        """Every record of this machine, session by session. It waits for a long import."""
        return self.context.export(raw)

    def recall(
        self,
        query: str = "",
        *,
        all_projects: bool = False,
        budget: int = 1500,
        semantic: bool | None = None,
        without_sessions: Names = (),
    ) -> "Packet":
        """What an agent should know about this project, from every device, in `budget` tokens."""
        from memspace.client.api.recall import recall

        by_meaning, without = (
            self._by_meaning(semantic, query, Where()),
            session_keys(without_sessions),
        )
        packet = recall(self.context, query, all_projects, budget, by_meaning, without)
        if not semantic:
            _excuse_missing_vectors(packet.devices)
        return packet

    @property
    def lessons(self) -> "Lessons":
        """Decisions, why a file changed, and what fixed an error."""
        from memspace.client.api.lessons import Lessons

        return Lessons(self.context)

    @property
    def commands(self) -> "CommandHistory":
        """The distinct shell commands of every device."""
        from memspace.client.api.commands import CommandHistory

        return CommandHistory(self.context)

    @property
    def documents(self) -> "Documents":
        from memspace.client.api.indexing import Documents

        return Documents(self._own())

    @property
    def notes(self) -> "Notes":
        from memspace.client.api.notes import Notes

        return Notes(self.context)

    def usage(
        self,
        *,
        origins: Names = (),
        here: bool = False,
        sources: Names = (),
        since: Time = None,
        until: Time = None,
        daily: str | None = None,
    ) -> "UsageReport":
        """Tokens and cost on every device, priced now. `daily="model"` also splits each day so."""
        from memspace.client.api.usage import summarise

        asked = build_query(sources=sources, since=since, until=until)
        spent, devices = self.context.registry().spending(asked, self.context.where(origins, here))
        self.context.audit_listing("Usage", {f"{device}/*" for device, _ in spent})
        return summarise(spent, devices, daily)

    def digest(
        self,
        *,
        origins: Names = (),
        here: bool = False,
        sources: Names = (),
        since: Time = None,
        until: Time = None,
    ) -> "Digest":
        """What happened on every device, by project: yesterday, unless a time is given."""
        from memspace.client.api.digest import digest

        return digest(self.context, origins, here, sources, since, until)

    def projects(self) -> "Projects":
        """Those of every device, the last worked on first. Clones of one remote are one."""
        from memspace.client.api.projects import list_projects

        return list_projects(self._own())

    def origins(self) -> Origins:
        found = self.context.registry().origins(self.context.projects)
        private, here = self.history.sharing().refused(), self.context.device
        excepted = {} if self.context.peer or self.home.stands_alone else self.devices.exceptions()
        own = {f"{here}/{w.name}": w.id for w in self.history.workspaces()}
        for place, origin in enumerate(found.origins):
            id_ = own.get(origin.name)
            devices = [device for device, ids in excepted.items() if id_ in ids]
            if id_ in private or devices:
                mark = "private" if id_ in private else f"excepted for {listed(devices)}"
                found.origins[place] = replace(origin, detail=f"{origin.detail}, {mark}")
        self.context.audit_listing("ListWorkspaces", {origin.name for origin in found.origins})
        return found

    def status(self) -> "Status":
        """What is archived here, and what in the sources was not understood."""
        from memspace.node.local.status import status_of

        viewer = self.context.viewer()
        self.context.audit_listing("Status", {f"{self.context.device}/*"})
        return status_of(self.history, self.context.device, viewer, node_is_running(self.home))

    def _own(self) -> Context:
        """For what no paired device can do."""
        self.context.refuse_peer()
        return self.context

    def _by_meaning(self, asked: bool | None, query: str, where: Where) -> bool:
        """Whether to match so, with the vectors made ready. A peer's search never makes any."""
        wanted = self.history.has_vectors if asked is None else asked
        is_ours = wanted and not self.context.peer and any(map(str.isalnum, query))
        if is_ours and self.context.registry().asks_here(where):
            from memspace.client.api.indexing import prepare

            prepare(self.context, query, where, waits=bool(asked) and not self.context.agent)
        return wanted


def _excuse_missing_vectors(devices: list[DeviceState]) -> None:
    """Unless the caller asked for meaning, a device that has not opted in has left nothing out."""
    for device in devices:
        if device.note:
            device.note = device.note.replace(NO_VECTORS, "").strip("; ") or None


def _open_devices(home: Home, history: LocalHistory) -> "Devices":
    from memspace.client.api.devices import Devices

    return Devices(home, history)
