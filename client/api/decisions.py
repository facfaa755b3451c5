"""Joins every device's decisions with the notes that strike some out and record others."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import field
from msgspec.structs import asdict

from memspace.client.api.context import Context
from memspace.client.api.notes import EVERY_PROJECT, notes_in, place_of, projects_by_origin
from memspace.node.access.audit import OWNER
from memspace.node.recall import strikes
from memspace.node.recall.deciding import decider_for, is_sure
from memspace.node.recall.decisions import recorded
from memspace.node.recall.notes import read_notes, write_note
from memspace.node.recall.replacing import replaces
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.notes import SOURCE, Note, settle
from memspace.origin.query import MOST_HITS, Query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import Fetch, RecallReply
from memspace.origin.recall import Decision, RecallQuery
from memspace.origin.record import NoteFacts
from memspace.origin.ref import Ref
from memspace.origin.registry import Registry

BASIS = {
    "text": "observed",
    "chosen": "derived",
    "rejected": "derived",
    "ban": "derived",
    "edits": "observed",
    "link": "derived",
}
"""What stands in the record, and what a rule made of it. `link` ties the edits to the decision."""


class LabelledDecision(Decision, kw_only=True):
    basis: dict[str, str] = field(default_factory=BASIS.copy)


def latest_decisions(decisions: Iterable[Decision]) -> list[LabelledDecision]:
    """Newest first. One that two devices hold is listed once."""
    distinct: dict[object, Decision] = {}
    for each in decisions:
        distinct.setdefault((each.ref.session, each.time, each.text), each)
    latest = sorted(distinct.values(), key=lambda each: -timestamp(each.time))
    return [LabelledDecision(**asdict(each)) for each in latest]


def marks_in(context: Context, found: Iterable[RecallReply]) -> set[str]:
    """Of the strikes in the replies' notes, and of those in any workspace here."""
    theirs = [note for reply in found for note in reply.notes]
    return strikes.struck_marks([*theirs, *_notes_here(context)])


def struck_turns(context: Context, found: Iterable[RecallReply]) -> set[tuple[str, int | None]]:
    """The session and number of each turn that a strike names."""
    notes = [*(note for reply in found for note in reply.notes), *_notes_here(context)]
    keys = (note.key.removeprefix(strikes.STRUCK) for note in strikes.standing_strikes(notes))
    turns = set()
    for key in keys:
        with suppress(BadInput):  # another device may send any key
            ref = Ref.parse(key)
            turns.add((ref.session, ref.number))
    return turns


def listed_decisions(
    context: Context, found: Sequence[RecallReply], query: Query, marks: set[str]
) -> list[LabelledDecision]:
    """The typed ones, and the recorded ones that fit the query, less those that are struck."""
    notes = [note for note in notes_in(context, found) if not note.superseded]
    # Unlike another note, a person's decision outranks the agents of every device.
    personal = {note.subject for note in notes if note.author == "person" and not note.forgotten}
    heard = (note for note in notes if note.author == "person" or note.subject not in personal)
    expanded = [term for reply in found for term in reply.expanded]
    saved = recorded(settle(heard, context.device), query, expanded)
    every = [*(each for reply in found for each in reply.decisions), *saved]
    return latest_decisions(each for each in every if not strikes.is_struck(each, marks))


def standing_decisions(context: Context, found: Sequence[RecallReply]) -> list[LabelledDecision]:
    """For the packet: the sure ones that no later one in the same project repeats or replaces."""
    decisions = listed_decisions(context, found, Query(), marks_in(context, found))
    projects = projects_by_origin(context, decisions) if decisions else {}

    def gives_way(earlier: Decision, later: Decision) -> bool:
        if later.by_agent and not earlier.by_agent:
            return False
        if (earlier.text.casefold(), earlier.question) == (later.text.casefold(), later.question):
            return is_sure(later)
        same_project = projects.get(earlier.ref.origin) == projects.get(later.ref.origin)
        return same_project and earlier.ref != later.ref and replaces(later, earlier)

    # Within a turn, which has one time, the last part is the latest.
    decisions.sort(key=lambda each: (-timestamp(each.time), -(each.ref.part or 0)))
    return [
        each
        for number, each in enumerate(decisions)
        if is_sure(each) and not any(gives_way(each, later) for later in decisions[:number])
    ]


def strike(context: Context, ref: Ref, words: str, sentence: int = 0) -> list[LabelledDecision]:
    """One note for each message, in a workspace of its project, so that it is as private."""
    _refuse_all_but_a_person(context, "strike out a decision")
    if ref.number is None:
        raise BadInput(f"{ref} is a whole session. Give a ref from `memspace decisions`.")
    query = Query(text=words, within=(ref.at(),), limit=MOST_HITS)
    asked = RecallQuery(decisions=True, notes=True, query=query)
    for registry in (Registry([context.local()]), context.registry()):
        found, devices = registry.recall(asked, EVERY_PROJECT)
        struck = [d for d in listed_decisions(context, found, query, set()) if _is_at(d.ref, ref)]
        struck = [each for each in struck if sentence in (0, each.sentence)]
        if struck or ref.device == context.device:  # no other device is told of what is here
            break
    if not struck:
        silent = "".join(f" {d.describe()}." for d in devices if d.state != "live")
        with_words = " with those words" if words else ""
        raise NotFound(
            f"No decision{with_words} is listed at {ref}.{silent} Give a ref from "
            "`memspace decisions`; `memspace note list` has those that are struck already."
        )
    for decision in struck:
        key = strikes.strike_key(decision.ref)
        marks = strikes.struck_marks(note for note in _notes_here(context) if note.key == key)
        marks |= strikes.marks_for(decision, whole_message=not (words or sentence))
        workspace = _workspace_for(context, decision)
        _write(context, "strike decision", workspace, key, strikes.strike_text(marks))
    return struck


def struck_decisions(context: Context) -> list[LabelledDecision]:
    """A strike holds no words, and no device lists what it struck, so each turn is read again."""
    found, _ = context.registry().recall(RecallQuery(notes=True), context.where(here=True))
    notes = strikes.standing_strikes(note for reply in found for note in reply.notes)
    struck: list[Decision] = []
    for note in notes:
        with suppress(BadInput):  # another device may send any key
            ref = Ref.parse(note.key.removeprefix(strikes.STRUCK))
            marks = strikes.struck_marks([note])
            made = [d for d in _decisions_at(context, ref) if strikes.is_struck(d, marks)]
            struck += made or [Decision(ref=ref, time=note.updated, text="", marker="")]
    context.audit_reading("Recall", struck)
    return latest_decisions(struck)


def _decisions_at(context: Context, ref: Ref) -> list[Decision]:
    unnamed = Ref("", "", ref.source, ref.session, ref.number)  # its workspace may be private
    try:
        records = context.registry().fetch(Fetch(ref=unnamed, limit=1)).records
    except NotFound:
        return []
    if ref.source == SOURCE:
        return [
            Decision(ref=record.ref, time=record.time, text=part.text, marker="recorded")
            for record in records
            for part in record.parts
        ]
    decider = decider_for(context.history.index.goal().markers)
    return [each for record in records for each in decider.decisions(record)]


def restore(context: Context, ref: Ref) -> list[Ref]:
    """Returns the messages whose strikes it took back."""
    _refuse_all_but_a_person(context, "restore a decision")
    found, _ = context.registry().recall(RecallQuery(notes=True), EVERY_PROJECT)
    key = strikes.strike_key(ref)
    standing = strikes.standing_strikes(note for reply in found for note in reply.notes)
    made = [note for note in standing if note.key == key or note.key.startswith(f"{key}/")]
    if not made:
        raise NotFound(f"Nothing is struck at {ref}. `memspace note list --all` has what is.")
    for note in made:
        if note.ref.device == context.device:
            workspace = context.history.workspace(note.ref.workspace).id
            _write(context, "restore decision", workspace, note.key, None)
    if others := sorted({note.ref.device for note in made} - {context.device}):
        raise MemspaceError(f"{ref} is still struck on {', '.join(others)}. Restore it there.")
    return [Ref.parse(note.key.removeprefix(strikes.STRUCK)) for note in made]


def _refuse_all_but_a_person(context: Context, action: str) -> None:
    context.refuse_peer()
    if context.agent:
        raise MemspaceError(
            f"An agent may not {action}. Ask the user, or forget the note of one that you recorded."
        )


def _is_at(ref: Ref, named: Ref) -> bool:
    return named.same_place(ref) or named.same_place(ref.at(ref.number))


def _notes_here(context: Context) -> list[Note]:
    reader = context.reader()
    return read_notes(reader, sorted(reader.viewer.workspaces))


def _workspace_for(context: Context, decision: Decision) -> str:
    """Its own if it is on this device, else one of its project, else the current one."""
    history, ref = context.history, decision.ref
    if ref.device == context.device:
        return history.workspace(ref.workspace).id
    project = projects_by_origin(context, [decision]).get(ref.origin)
    alike = [workspace.id for workspace in history.workspaces() if workspace.project == project]
    if alike and context.workspace.id not in alike:
        return alike[0]
    with history.changing():
        return place_of(context)


def _write(context: Context, action: str, workspace: str, key: str, text: str | None) -> None:
    history = context.history
    facts = NoteFacts(key=key, kind="fact", author="person", created=datetime.now(UTC))
    with history.changing():
        ref = write_note(history, workspace, facts, text)
    history.audit.change(action, str(ref.on(context.device)), [ref.workspace], 1, OWNER)
