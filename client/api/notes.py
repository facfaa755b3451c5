"""Notes: what a person or an agent chose to keep, for a project or for all of them."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.node.access.audit import AGENT, OWNER
from memspace.node.access.sharing import set_consent
from memspace.node.archive.workspaces import projects_of
from memspace.node.recall.notes import read_notes, write_note
from memspace.node.recall.strikes import RECORDED, STRUCK, is_recorded, is_strike
from memspace.origin.answer import Answer, DeviceState, Hit
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.notes import GLOBAL, Note, StandingNote, date_after, is_masked, settle
from memspace.origin.origin import Where
from memspace.origin.plain_text import plain, whole_characters
from memspace.origin.query import MOST_HITS, Query, one_of
from memspace.origin.reach import Reach, Recall, RecallReply
from memspace.origin.recall import RecallQuery
from memspace.origin.record import Author, NoteFacts, NoteKind
from memspace.origin.ref import HasRef, Ref
from memspace.origin.registry import Registry

LONGEST_KEY = 120
LONGEST_NOTE = 20_000
EVERY_PROJECT = Where(selectors=("*/*",))
"""A selector has each device list its workspaces, which tells their projects."""

_Kind = Literal[NoteKind, "decision"]
Revisions = tuple[list[Note], list[DeviceState]]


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
        self,
        key: str,
        text: str,
        *,
        kind: str | None = None,
        everywhere: bool = False,
        confirm: Callable[[str], bool] | None = None,
    ) -> StandingNote:
        """Returns what now stands here: for an agent, that may still be a person's note.

        The kind `decision` records one, as a fact whose key starts with `decision: `.
        A global note from a folder that is kept back needs a person's yes to `confirm(question)`.
        """
        self._context.refuse_peer()
        key, text = _checked_key(key), whole_characters(text).replace("\r\n", "\n").strip()
        if not 0 < len(text) <= LONGEST_NOTE:
            raise BadInput(f"A note's text must have 1 to {LONGEST_NOTE:,} characters.")
        checked = one_of(kind, _Kind, "kind of note") if kind else None
        if key.startswith(STRUCK):
            raise BadInput(f"A key that starts with {STRUCK!r} is a strike's. Choose another.")
        if checked == "decision" and everywhere:
            raise BadInput("A decision belongs to a project. Save a global rule as an instruction.")
        self._refuse_secrets(key, text)
        if everywhere and self._context.is_kept_back():
            risk = "This folder is kept back, but a global note is for every agent and device."
            if self._context.agent or not (confirm and confirm(f"{risk} Save it?")):
                advice = "Save it for this project, or have a person confirm at a terminal."
                raise MemspaceError(f"Nothing was saved. {risk} {advice}")
        where = Where(projects=(GLOBAL,) if everywhere else self._context.projects)
        notes = self._gather(where)[0]
        if checked == "decision":
            key, checked = _checked_key(RECORDED + key.removeprefix(RECORDED)), "fact"
        elif not checked:
            key = _key_among(key, notes)
        seen = [note for note in notes if note.key == key]
        standing = [note.kind for note in self._settle(seen) if not note.forgotten]
        facts = self._facts(key, checked or (standing[0] if standing else "fact"), seen)
        with self._history.changing():
            written = write_note(
                self._history, GLOBAL if everywhere else place_of(self._context), facts, text
            )
        return self._outcome("save note", [written], where)

    def forget(self, key: str, *, everywhere: bool = False) -> StandingNote:
        """Leaves a tombstone, and here the history. `Memory.privacy.forget` erases for good.

        Each workspace here that holds the note gets its own, so that no key leaves a private one.
        """
        self._context.refuse_peer()
        history, here = self._history, self._context.devices.name
        revisions, _ = self._revisions(key, everywhere)
        note = self._shown(key, revisions)
        if note.ref.device != here and is_masked(history.redactor.redact(note.key)):
            raise MemspaceError(
                "Nothing was forgotten, because this note's key is masked, and the note is on "
                f"{note.ref.device}. Forget it there."
            )
        seen = [each for each in revisions if each.project == note.project]
        holders = {
            (history.workspace(each.ref.workspace).id, each.ref.session)
            for each in seen
            if each.ref.device == here and not (each.superseded or each.forgotten)
            if each.subject == note.subject or not is_masked(key)
        }
        facts = self._facts(note.key, note.kind, seen)
        with history.changing():
            places = holders or [
                (GLOBAL if note.project == GLOBAL else place_of(self._context), None)
            ]
            written = [write_note(history, id_, facts, None, session) for id_, session in places]
        written.sort(key=lambda ref: ref.session != note.ref.session)
        return self._outcome("forget note", written, self._where(everywhere))

    def accept(self, device: str, accepted: bool = True) -> None:
        """Whether that device's global instructions are in this one's recall packets."""
        self._context.refuse_peer()
        if self._context.agent:
            raise MemspaceError("An agent may not choose whose instructions count. Ask the user.")
        set_consent(self._history.choices, self._context.devices.fingerprint_of(device), accepted)
        self._history.audit.change("accept" if accepted else "decline", f"instructions of {device}")

    def list(self, *, all_projects: bool = False, strikes: bool = True) -> NoteList:
        """This project's notes and the global ones, from every device."""
        revisions, devices = self._gather(EVERY_PROJECT if all_projects else self._where(False))
        self._context.audit_reading("Recall", revisions)
        living = (note for note in self._settle(revisions) if not note.forgotten)
        return NoteList([note for note in living if strikes or not is_strike(note)], devices)

    def show(self, key: str, *, everywhere: bool = False) -> NoteList:
        """One note: this project's, else the global one."""
        revisions, devices = self._revisions(key, everywhere)
        return NoteList([self._shown(key, revisions)], devices)

    def history(self, key: str, *, everywhere: bool = False) -> NoteHistory:
        """Where the key may be private, other devices give only their latest revisions."""
        return NoteHistory(
            *self._revisions(key, everywhere, tell_peers=not self._context.is_kept_back())
        )

    def without_superseded(self, answer: Answer, query: Query, where: Where) -> Answer:
        """Another workspace or device may have a newer word on a key, so the asker checks."""
        revisions, _ = self._gather(where if where.selectors or where.projects else EVERY_PROJECT)
        shown = {n.ref for winner in self._settle(revisions) for n in (winner, *winner.disputes)}
        lost = {note.ref for note in revisions} - shown

        def stands(hit: Hit) -> bool:
            return hit.ref.at(hit.ref.number) not in lost

        if len(answer.hits) == query.limit and not all(map(stands, answer.hits)):
            longer = replace(query, limit=min(query.limit + len(lost), MOST_HITS))
            answer = self._context.registry().search(longer, where)
        return replace(answer, hits=[*filter(stands, answer.hits)][: query.limit])

    def _where(self, everywhere: bool) -> Where:
        return Where(projects=(GLOBAL,) if everywhere else (*self._context.projects, GLOBAL))

    def _settle(self, revisions: Iterable[Note]) -> Sequence[StandingNote]:
        return settle(revisions, self._context.devices.name)

    def _gather(self, where: Where, registry: Registry | None = None) -> Revisions:
        """Every key's latest, so that no device is told a key."""
        found, devices = (registry or self._context.registry()).recall(
            RecallQuery(notes=True), where
        )
        return notes_in(self._context, found), devices

    def _revisions(self, key: str, everywhere: bool, tell_peers: bool = False) -> Revisions:
        """Oldest first. A device that is not told the key sends all its notes, to be sifted."""
        context, key = self._context, _checked_key(key)
        local = Registry([context.local()])
        key = _key_among(key, self._gather(self._where(everywhere), local)[0])
        here, masked = context.devices.name, self._masked_as(key)

        def ask(reach: Reach, deadline: float) -> RecallReply:
            told = key if tell_peers else None
            wanted = next(iter(masked.values()), key) if reach.device == here else told
            return reach.ask(Recall(RecallQuery(notes=True, note_history=wanted)), deadline)

        replies, devices = context.registry().gather(self._where(everywhere), ask)
        notes = notes_in(context, (reply for _, reply in replies))
        meant = _key_among(key, notes)
        revisions = [note for note in notes if note.key == meant or note.ref.session in masked]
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
            read_notes(self._history.reader("", viewer), sorted(viewer.workspaces))
            for viewer in (context.viewer(raw=True), context.viewer())
        )
        sessions = {note.ref.session for note in real if note.key == key}
        return {n.ref.session: n.key for n in shown if n.ref.session in sessions and n.key != key}

    def _shown(self, key: str, revisions: Sequence[Note]) -> StandingNote:
        living = [n for n in self._settle(revisions) if not n.forgotten]
        if not living:
            raise NotFound(f"The note {key!r} was forgotten. `memspace note history` has its past.")
        return min(living, key=lambda note: note.project == GLOBAL)

    def _refuse_secrets(self, key: str, text: str) -> None:
        """The key is read with the text, since `db_password` gives a bare value away."""
        redactor = self._history.strict_redactor
        named = f'{key}: "{text}"' if len(text.split()) == 1 else ""
        kinds = {span.kind for spans in redactor.find_each([key, text, named]) for span in spans}
        if kinds:
            raise MemspaceError(
                f"Nothing was saved, because the note holds a secret ({', '.join(sorted(kinds))}). "
                "Note where the secret is kept instead."
            )

    def _facts(self, key: str, kind: NoteKind, seen: Iterable[Note]) -> NoteFacts:
        created = date_after(seen, datetime.now(UTC))
        return NoteFacts(key=key, kind=kind, author=self._author, created=created)

    def _outcome(self, action: str, written: Sequence[Ref], where: Where) -> StandingNote:
        """Logs what was written, and returns what stands on this device for the first."""
        here, actor = self._context.devices.name, AGENT if self._context.agent else OWNER
        for ref in written:
            self._history.audit.change(action, str(ref.on(here)), [ref.workspace], 1, actor)
        notes, _ = self._gather(where, Registry([self._context.local()]))
        subject = next(note.subject for note in notes if note.ref.session == written[0].session)
        return self._settle(note for note in notes if note.subject == subject)[0]


def place_of(context: Context) -> str:
    """The chosen project's workspace, else the current folder's, made if need be."""
    history, chosen = context.history, context.chosen
    cwd = context.workspace.root if chosen else context.cwd
    if chosen and not chosen.workspaces:
        raise MemspaceError(
            f"Nothing was changed, because {chosen.names[0]} has no workspace on this device. "
            "Do this on a device that has one, or in a clone of the project here."
        )
    if cwd and history.exclusions().covers(cwd):
        raise MemspaceError(
            "Nothing was changed, because this folder is under [exclude] in config.toml, so "
            "nothing from it is kept. Do this in another folder."
        )
    if chosen:
        return context.workspace.id
    with history.db.transaction():
        return history.placer().place(cwd).workspace


def projects_by_origin(context: Context, items: Iterable[HasRef]) -> dict[str, str]:
    return projects_at(context, {item.ref.origin for item in items})


def projects_at(context: Context, origins: set[str]) -> dict[str, str]:
    """Each under one name, though a folder has moved or a device has renamed its workspace."""
    history, here = context.history, context.devices.name
    local = [w for w in history.workspaces() if f"{here}/{w.name}" in origins]
    names: dict[str, str] = {}
    for workspace in (context.workspace, *local):
        for name in projects_of(history.db, workspace):
            names.setdefault(name, names.get(workspace.project, workspace.project))
    projects = {f"{here}/{w.name}": names[w.project] for w in local}
    for reach in context.devices.mounted():
        for w in reach.known:
            known = (names[name] for name in (w.project, *w.former_projects) if name in names)
            projects[f"{reach.device}/{w.name}"] = next(known, w.project)
    return projects


def notes_in(context: Context, replies: Iterable[RecallReply]) -> list[Note]:
    notes = [note for reply in replies for note in reply.notes]
    projects = projects_by_origin(context, notes) if notes else {}
    return [replace(note, project=projects.get(note.ref.origin, note.project)) for note in notes]


def _key_among(key: str, notes: Sequence[Note]) -> str:
    """A recorded decision also goes by the key that it was saved with, unless a note has that."""
    living = [note for note in notes if not (note.forgotten or note.superseded)]
    names_decision = any(is_recorded(note) and note.key == RECORDED + key for note in living)
    return RECORDED + key if names_decision and all(n.key != key for n in living) else key


def _checked_key(key: str) -> str:
    key = " ".join(plain(whole_characters(key)).split())
    if not 0 < len(key) <= LONGEST_KEY:
        raise BadInput(f"A note's key is a short name, of 1 to {LONGEST_KEY} characters.")
    return key
