"""Measures prompts, decisions and fixes against labels, which name a line by session and digest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from msgspec import Struct

from memspace.client.memory import Memory
from memspace.origin.errors import BadInput, NotFound
from memspace.origin.plain_text import plain
from memspace.origin.query import MOST_HITS
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref

_NAMED, _SILENT = "fixed errors whose fix is named", "errors that never ended, and get no fix"

Judged = tuple[str, bool, object]
"""A measure, whether one case of it came out right, and where to look if not."""


class SessionLabels(Struct, forbid_unknown_fields=True):
    id: str
    typed: list[str]
    """A line of each message that a person typed."""
    decisions: list[str] = []
    doubtful: list[str] = []
    """Messages that count neither for nor against a listed decision."""


class ErrorLabels(Struct, forbid_unknown_fields=True):
    session: str
    command: str
    fixed_by: list[str]
    """A line of each step that ended it; none if it never ended."""
    line: str | None = None
    """The one of its output that names the cause."""


class Score(Struct):
    name: str
    right: int = 0
    cases: int = 0
    misses: list[str] = []


def digest(line: str) -> str:
    """Whatever its spacing and colours, and its sign in a diff."""
    return sha256(" ".join(plain(line).lstrip("+- \t").split()).encode()).hexdigest()[:10]


def lines_of(text: str) -> dict[str, str]:
    return {digest(line): line for line in text.split("\n")}


def score(
    memory: Memory, sessions: Sequence[SessionLabels], errors: Sequence[ErrorLabels]
) -> list[Score]:
    labelled = _Labelled(memory, {*(s.id for s in sessions), *(e.session for e in errors)})
    judged = [*labelled.prompts(sessions), *labelled.decisions(sessions)]
    judged += (each for error in errors for each in labelled.fix(error))
    scores: dict[str, Score] = {}
    for name, right, where in judged:
        own = scores.setdefault(name, Score(name))
        own.right, own.cases = own.right + right, own.cases + 1
        own.misses += [] if right else [str(where)]
    return list(scores.values())


class _Labelled:
    def __init__(self, memory: Memory, ids: set[str]) -> None:
        self._memory = memory
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._parts: dict[tuple[str, int | None], list[Part]] = {}
        for record in memory.export(raw=True) if ids else ():
            if record.session_id in ids:
                self._records[record.session_id].append(record)
                self._parts[record.ref.session, record.ref.number] = record.parts
        if absent := ids - self._records.keys():
            raise BadInput(
                f"{len(absent)} labelled sessions are not in this history, such as "
                f"{min(absent)[:80]!r}. Give the folder that holds them as --home."
            )

    def prompts(self, sessions: Sequence[SessionLabels]) -> Iterator[Judged]:
        for labels in sessions:
            held = {ref: lines_of(p.text) for ref, p in self._of_kind(labels.id, "prompt")}
            for line in labels.typed:
                found = any(line in lines for lines in held.values())
                yield "typed messages that are prompts", found, f"{labels.id} {line}"
            for ref, lines in held.items():
                yield "prompts that were typed", not lines.keys().isdisjoint(labels.typed), ref

    def decisions(self, sessions: Sequence[SessionLabels]) -> Iterator[Judged]:
        """By message, however many of its sentences are listed."""
        found = self._memory.lessons.decisions(all_projects=True, limit=MOST_HITS).decisions
        listed = {decision.ref for decision in found}
        for labels in sessions:
            prompts = self._of_kind(labels.id, "prompt")
            held = {ref: lines_of(part.text).keys() for ref, part in prompts if ref in listed}
            for ref, lines in held.items():
                right = not lines.isdisjoint(labels.decisions)
                if right or lines.isdisjoint(labels.doubtful):
                    yield "listed decisions that are decisions", right, ref
            for line in labels.decisions:
                found_it = any(line in lines for lines in held.values())
                yield "decisions that are listed", found_it, f"{labels.id} {line}"

    def fix(self, error: ErrorLabels) -> Iterator[Judged]:
        """Asked with the pasted line, and of its own turn: elsewhere it may have another fix."""
        if (failure := self._failure(error)) is None:
            yield _NAMED if error.fixed_by else _SILENT, False, f"{error.session} {error.command}"
            return
        ref, record, line = failure
        try:
            fixes = self._memory.lessons.fix(
                line or ref, since=record.time, until=record.time
            ).fixes
        except (BadInput, NotFound):  # it saw no error there
            fixes = []
        steps = [step.ref for fix in fixes[:1] for step in (*fix.steps, fix.passed)]
        if error.fixed_by:
            named = any(self._holds(step, error.fixed_by) for step in steps)
            yield _NAMED, named, ref
        else:
            yield _SILENT, not fixes, ref
        if line:
            hits = self._memory.search(line, limit=1).hits
            shown = [p.text for hit in hits for p in self._memory.show(hit.ref).records[0].parts]
            wanted = " ".join(plain(self._memory.history.strict_redactor.redact(line)).split())
            first = any(wanted in " ".join(plain(text).split()) for text in shown)
            yield "pasted errors whose occurrence is the first hit", first, ref

    def _failure(self, error: ErrorLabels) -> tuple[Ref, Record, str] | None:
        """None if the archive lacks it, which counts as a wrong answer."""
        for record in self._records[error.session]:
            for number, part in enumerate(record.parts, 1):
                if part.kind == "command" and error.command in lines_of(part.text):
                    output = lines_of("".join(p.text for p in record.parts[number : number + 1]))
                    if error.line in output if error.line else part.status != "success":
                        ref = record.ref.at(record.ref.number, number)
                        return ref, record, output.get(error.line or "", "")
        return None

    def _of_kind(self, session: str, kind: str) -> Iterator[tuple[Ref, Part]]:
        for record in self._records[session]:
            for number, part in enumerate(record.parts, 1):
                if part.kind == kind:
                    yield record.ref.at(record.ref.number, number), part

    def _holds(self, ref: Ref, digests: Iterable[str]) -> bool:
        parts = self._parts.get((ref.session, ref.number), [])[(ref.part or 1) - 1 :][:1]
        return any(not lines_of(part.text).keys().isdisjoint(digests) for part in parts)
