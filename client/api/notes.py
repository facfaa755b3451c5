"""Notes: what a person or an agent chose to keep, for a project or for all of them."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.client.api.questions import one_of
from memspace.node.access.audit import AGENT, OWNER
from memspace.node.recall.notes import read_notes, write_note, write_tombstone
from memspace.node.system.text import whole_characters
from memspace.origin.answer import Answer, DeviceState, Hit
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.notes import GLOBAL, SOURCE, Note, StandingNote, is_masked, settle
from memspace.origin.origin import Where
from memspace.origin.plain_text import plain
from memspace.origin.query import MOST_HITS, Query
from memspace.origin.reach import Reach, Recall, RecallReply
from memspace.origin.recall import RecallQuery
from memspace.origin.record import Author, NoteKind
from memspace.origin.ref import Ref
from memspace.origin.registry import Registry

LONGEST_KEY = 120
LONGEST_NOTE = 20_000

Devices = list[DeviceState]
Revisions = list[Note]


class NoteList(Struct):
    notes: list[StandingNote]
    devices: list[DeviceState]


class NoteHistory(Struct):
    revisions: list[Note]
    """Oldest first."""
    devices: list[DeviceState]


class Notes:
    """`everywhere` picks the global note of a key, rather than this project's."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._history = context.history
        self._author: Author = "agent" if context.agent else "person"

    def save(
        self, key: str, text: str, *, kind: str | None = None, everywhere: bool = False
    ) -> StandingNote:
        """Returns what now stands here: for an agent, that may still be a person's note."""
        self._context.refuse_peer()
        key, text = _checked_key(key), whole_characters(text).replace("\r\n", "\n").strip()
        if not 0 < len(text) <= LONGEST_NOTE:
            raise BadInput(f"A note's text must have 1 to {LONGEST_NOTE:,} characters.")
        checked = one_of(kind, NoteKind, "kind of note") if kind else None
        self._refuse_secrets(key, text)
        checked = checked or self._standing_kind(key, everywhere)
        with self._history.changing():
            workspace, project = (GLOBAL, GLOBAL) if everywhere else self._place()
            earlier = self._held_here(project, key)
            written = write_note(
                self._history, workspace, key, text, checked, self._author, earlier
            )
        self._audit("save note", written)
        return self._standing_with(written, project)

    def forget(self, key: str, *, everywhere: bool = False) -> StandingNote:
        """Leaves a tombstone, and the history. `Memory.privacy.forget` erases for good.

        Each workspace here that holds the note gets its own, so that no key leaves a private one.
        """
        self._context.refuse_peer()
        history, here = self._history, self._context.devices.name
        revisions, _ = self._revisions(key, everywhere, tell_peers=False)
        note = self._shown(key, revisions)
        living = [
            each
            for each in revisions
            if each.project == note.project and not (each.superseded or each.forgotten)
            if each.subject == note.subject or not is_masked(key)
        ]
        if note.ref.device != here and is_masked(history.redactor.redact(note.key)):
            raise MemspaceError(
                "Nothing was forgotten, because this note's key is masked, and the note is on "
                f"{note.ref.device}. Forget it there."
            )
        holders = {(n.ref.workspace, n.subject): n for n in living if n.ref.device == here}
        theirs = next((each for each in living if each.ref.device != here), None)
        with history.changing():
            earlier = self._held_here(note.project, note.key)
            written = [write_tombstone(history, n, self._author, earlier) for n in holders.values()]
            if theirs and not holders:
                workspace = self._workspace_of(note.project)
                written.append(
                    write_note(
                        history, workspace, theirs.key, None, note.kind, self._author, earlier
                    )
                )
        for ref in written:
            self._audit("forget note", ref)
        own = next((ref for ref in written if ref.session == note.ref.session), written[0])
        return self._standing_with(own, note.project)

    def list(self, *, all_projects: bool = False) -> NoteList:
        """This project's notes and the global ones, from every device."""
        where = Where() if all_projects else self._where(everywhere=False)
        revisions, devices = self._gather(RecallQuery(notes=True), where)
        standing = settle(revisions, self._context.devices.name)
        return NoteList([note for note in standing if not note.forgotten], devices)

    def show(self, key: str, *, everywhere: bool = False) -> NoteList:
        """One note: this project's, else the global one."""
        revisions, devices = self._revisions(key, everywhere, tell_peers=False)
        return NoteList([self._shown(key, revisions)], devices)

    def history(self, key: str, *, everywhere: bool = False) -> NoteHistory:
        """Where the key may be private, other devices give only their latest revisions."""
        return NoteHistory(*self._revisions(key, everywhere, tell_peers=self._context.may_leave()))

    def without_superseded(self, answer: Answer, query: Query, where: Where) -> Answer:
        """Another workspace or device may have a newer word on a key, so the asker checks."""
        revisions, _ = self._gather(RecallQuery(notes=True), where)
        standing = settle(revisions, self._context.devices.name)
        shown = {note.ref for winner in standing for note in (winner, *winner.disputes)}
        lost = {note.ref for note in revisions} - shown

        def stands(hit: Hit) -> bool:
            return hit.ref.at(hit.ref.number) not in lost

        if len(answer.hits) == query.limit and not all(map(stands, answer.hits)):
            longer = replace(query, limit=min(query.limit + len(lost), MOST_HITS))
            answer = self._context.registry().search(longer, where)
        return Answer([*filter(stands, answer.hits)][: query.limit], answer.devices)

    def _where(self, everywhere: bool) -> Where:
        return Where(
            projects=(GLOBAL,) if everywhere else (self._context.workspace.project, GLOBAL)
        )

    def _gather(self, inquiry: RecallQuery, where: Where) -> tuple[Sequence[Note], Devices]:
        found, devices = self._context.registry().recall(inquiry, where)
        notes = [note for recollection in found for note in recollection.notes]
        self._context.audit_reading("Recall", notes)
        return notes, devices

    def _revisions(self, key: str, everywhere: bool, tell_peers: bool) -> tuple[Revisions, Devices]:
        """Oldest first. A device that is not told the key sends all its notes, to be sifted."""
        context, key = self._context, _checked_key(key)
        here, masked = context.devices.name, self._masked_as(key)

        def ask(reach: Reach, deadline: float) -> RecallReply:
            told = tell_peers or reach.device == here
            wanted = next(iter(masked.values()), key) if reach.device == here else key
            inquiry = RecallQuery(notes=True, note_history=wanted if told else None)
            return reach.ask(Recall(inquiry), deadline)

        replies, devices = context.registry().gather(self._where(everywhere), ask)
        revisions = [
            note
            for _, reply in replies
            for note in reply.notes
            if note.key == key or note.ref.session in masked
        ]
        context.audit_reading("Recall", revisions)
        if not revisions:
            silent = "".join(f" {d.describe()}." for d in devices if d.state != "live")
            raise NotFound(f"There is no note {key!r} here.{silent} See `memspace note list`.")
        return sorted(revisions, key=lambda note: note.updated), devices

    def _masked_as(self, key: str) -> dict[str, str]:
        """What a real key is shown as, by session. An agent may not test guesses at a mask."""
        context = self._context
        if context.agent:
            return {}
        real, shown = (
            read_notes(self._history.reader("", scope), sorted(scope.workspaces))
            for scope in (context.viewer(raw=True), context.viewer())
        )
        sessions = {note.ref.session for note in real if note.key == key}
        return {n.ref.session: n.key for n in shown if n.ref.session in sessions and n.key != key}

    def _shown(self, key: str, revisions: Sequence[Note]) -> StandingNote:
        living = [n for n in settle(revisions, self._context.devices.name) if not n.forgotten]
        if not living:
            raise NotFound(f"The note {key!r} was forgotten. `memspace note history` has its past.")
        return min(living, key=lambda note: note.project == GLOBAL)

    def _standing_kind(self, key: str, everywhere: bool) -> NoteKind:
        """What a person saved here stands whatever the others hold, so then they are not asked."""
        context = self._context
        here = context.devices.name
        where = Where(projects=(GLOBAL if everywhere else context.workspace.project,))

        def standing_in(registry: Registry) -> StandingNote | None:
            # All the notes are asked for, since the key may be a private workspace's.
            found, _ = registry.recall(RecallQuery(notes=True), where)
            revisions = (note for reply in found for note in reply.notes if note.key == key)
            return next((note for note in settle(revisions, here) if not note.forgotten), None)

        note = standing_in(Registry([context.local()]))
        if note is None or note.author != "person":
            note = standing_in(context.registry())
        return note.kind if note else "fact"

    def _refuse_secrets(self, key: str, text: str) -> None:
        """The key is read with the text, since `db_password` gives a bare value away."""
        redactor = self._history.redactor
        named = f'{key}: "{text}"' if len(text.split()) == 1 else ""
        kinds = {span.kind for spans in redactor.find_each([key, text, named]) for span in spans}
        if kinds:
            raise MemspaceError(
                f"Nothing was saved, because the note holds a secret ({', '.join(sorted(kinds))}). "
                "Note where the secret is kept instead."
            )

    def _place(self) -> tuple[str, str]:
        """The current directory's workspace, made if need be, and its project."""
        history, cwd = self._history, self._context.cwd
        with history.db.transaction():
            workspace = history.placer().place(cwd).workspace
        return workspace, self._context.workspace.project

    def _workspace_of(self, project: str) -> str:
        """Where to forget another device's note: only a tombstone in its project hides it."""
        if project == GLOBAL:
            return GLOBAL
        workspace, placed_in = self._place()
        if placed_in != project:
            raise MemspaceError(
                f"Nothing was forgotten, because this folder's project is {placed_in}, "
                f"and the note's is {project}. Forget it from a folder of that project."
            )
        return workspace

    def _held_here(self, project: str, key: str | None = None) -> Revisions:
        """A key's revisions, else every key's latest, in the project's visible workspaces."""
        scope = self._context.viewer()
        reader = self._history.reader(self._context.devices.name, scope)
        rows = self._history.db.rows(
            "SELECT id FROM workspaces WHERE coalesce(remote, name) = ?", (project,)
        )
        return read_notes(reader, [id_ for (id_,) in rows], history=key)

    def _standing_with(self, written: Ref, project: str) -> StandingNote:
        """What stands on this device for the note that was just written to."""
        revisions = self._held_here(project)
        subject = next(n.subject for n in revisions if n.ref.session == written.session)
        return settle((n for n in revisions if n.subject == subject), self._context.devices.name)[0]

    def _audit(self, action: str, written: Ref) -> None:
        ref = Ref(
            self._context.devices.name, written.workspace, SOURCE, written.session, written.number
        )
        actor = AGENT if self._context.agent else OWNER
        self._history.audit.change(action, str(ref), [ref.workspace], 1, actor)


def _checked_key(key: str) -> str:
    key = " ".join(plain(whole_characters(key)).split())
    if not 0 < len(key) <= LONGEST_KEY:
        raise BadInput(f"A note's key is a short name, of 1 to {LONGEST_KEY} characters.")
    return key
