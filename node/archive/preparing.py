"""Turns what a source told into what is stored: scanned, compressed and ready for one INSERT.

This is most of a sync's work and needs no database, so it can run in worker processes.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import chain

from msgspec import Struct

from memspace.node.access.places import Places, places_of
from memspace.node.archive.blobs import Body, Redacted, as_masks, pack_body, to_milliseconds
from memspace.node.archive.masking import Secrets, secrets_in
from memspace.node.archive.recalled import flag_recalled
from memspace.node.sources.events import Turn
from memspace.node.sources.pieces import Piece
from memspace.node.sources.shells.entries import WITNESSES, CommandRun, runs_in
from memspace.origin.failures.marking import mark_hidden_failures
from memspace.origin.plain_text import one_line
from memspace.origin.record import Part, Status, status_of
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import Span, mask

LONGEST_PART = 8 * 2**20
LONGEST_RECORD = 64 * 2**20
MOST_PARTS = 100_000

_MARGIN = 2**20
"""Scanned beyond a cut, so that a secret that lies across it is seen whole."""


def surely_fits(turn: Turn) -> bool:
    return len(turn.parts) <= MOST_PARTS and sum([len(p.text) for p in turn.parts]) <= LONGEST_PART


def cut_to_size(turn: Turn, redactor: Redactor) -> bool:
    """Returns whether anything was left out."""
    if surely_fits(turn):
        return False
    parts = turn.parts
    cut = len(parts) > MOST_PARTS or sum(map(_size, parts)) > LONGEST_RECORD
    if cut:
        _drop_middle(turn)
    for part in turn.parts:
        if len(part.text) > LONGEST_PART:
            part.text, cut = _head_and_tail(part.text, redactor), True
    return cut


def _size(part: Part) -> int:
    return min(len(part.text), LONGEST_PART)


def _drop_middle(turn: Turn) -> None:
    """What was asked and how it ended are worth most."""
    parts = turn.parts
    start, end = _half_a_record(parts), len(parts) - _half_a_record(reversed(parts))
    gap = Part("context", f"[{end - start:,} parts left out]")
    turn.parts = [*parts[:start], gap, *parts[end:]]
    if pieces := turn.pieces:
        turn.pieces = [*pieces[:start], Piece("left out", pieces[start].order), *pieces[end:]]


def _half_a_record(parts: Iterable[Part]) -> int:
    """How many of the first parts make one."""
    count = size = 0
    for part in parts:
        size += _size(part)
        if size > LONGEST_RECORD // 2 or count == MOST_PARTS // 2:
            break
        count += 1
    return count


def _head_and_tail(text: str, redactor: Redactor) -> str:
    """Both are stored masked, since what gave a secret away may be in the part that is lost."""
    half = LONGEST_PART // 2
    head = _masked_stretch(text, 0, half, redactor)
    tail = _masked_stretch(text, len(text) - half, len(text), redactor)
    return f"{head}\n[{len(text) - 2 * half:,} characters left out]\n{tail}"


def _masked_stretch(text: str, start: int, end: int, redactor: Redactor) -> str:
    lead = min(start, _MARGIN)
    spans = [
        Span(max(span.start - lead, 0), span.end - lead, span.kind)
        for span in redactor.find(text[start - lead : end + _MARGIN])
        if span.end > lead and span.start - lead < end - start
    ]
    return mask(text[start:end], spans)


UsageRow = tuple[str, str | None, int | None, int, int, int, int]


class PreparedTurn(Struct, gc=False):
    session_id: str
    identity: str
    body: bytes
    redacted: Redacted
    secrets: Secrets
    time: int | None
    ended: int | None
    status: Status
    cwd: str | None
    places: Places
    usage: list[UsageRow]
    copied: bool
    position: int | None
    runs: list[CommandRun]
    in_pieces: bool = False
    secondhand: bool = False
    known_by_time: bool = False
    cut: bool = False


class ExcludedCommand(Struct):
    """A command that is excluded, and must not come in by way of the shell's history either."""

    runs: list[CommandRun]


class ExcludedSecrets(Struct):
    """Secrets from what is excluded. They are never stored, but their repeats must be masked."""

    secrets: Secrets
    session_id: str | None = None
    """Set if a whole turn was left out, which its session's title may have been made from."""


def identity_of(source: str, key: str) -> str:
    return sha256(f"{source}\0{key}".encode()).hexdigest()[:20]


def prepare(source: str, turn: Turn, redactor: Redactor) -> PreparedTurn:
    return prepare_each([(source, turn)], redactor)[0]


def prepare_each(told: Sequence[tuple[str, Turn]], redactor: Redactor) -> list[PreparedTurn]:
    """Step by step, not turn by turn, so that each step's tables stay in the processor's cache."""
    turns = [turn for _, turn in told]
    for turn in turns:
        flag_recalled(turn.parts, turn.pieces)
        mark_hidden_failures(turn.parts)
    statuses = [status_of(turn.parts) for turn in turns]
    cuts = [cut_to_size(turn, redactor) for turn in turns]
    bodies = [Body(t.parts, t.cwd, t.branch, t.commit, t.note, t.pieces) for t in turns]
    found = _find_secrets(bodies, redactor)
    redactions = list(map(Redacted.of, bodies, map(as_masks, found)))
    blobs = list(map(pack_body, bodies))
    return [
        PreparedTurn(
            turn.session_id,
            identity_of(source, turn.key),
            blobs[n],
            redactions[n],
            secrets_in(bodies[n].texts(), found[n]) if redactions[n].masks else {},
            to_milliseconds(turn.time),
            to_milliseconds(turn.ended) or to_milliseconds(turn.time),
            statuses[n],
            turn.cwd,
            places_of(turn.parts, turn.cwd, turn.places),
            _usage_of(turn, redactor),
            turn.copied,
            turn.position,
            runs_of(source, turn),
            in_pieces=turn.pieces is not None,
            secondhand=turn.secondhand,
            known_by_time=turn.known_by_time,
            cut=cuts[n],
        )
        for n, (source, turn) in enumerate(told)
    ]


def _find_secrets(bodies: Sequence[Body], redactor: Redactor) -> list[list[list[Span]]]:
    """In one scan. Folders, tools, commands and files come again and again, and are read once."""
    texts = [body.texts() for body in bodies]
    distinct = list(dict.fromkeys(chain.from_iterable(texts)))
    spans = dict(zip(distinct, redactor.find_each(distinct), strict=True))
    return [
        body.with_bare_secrets([*map(spans.__getitem__, own)], redactor)
        for body, own in zip(bodies, texts, strict=True)
    ]


def _usage_of(turn: Turn, redactor: Redactor) -> list[UsageRow]:
    return [
        (
            call.id,
            call.model and _model_name(call.model, redactor),
            to_milliseconds(call.time) or to_milliseconds(turn.time),
            call.input,
            call.output,
            call.cache_read,
            call.cache_write,
        )
        for call in turn.calls
    ]


def runs_of(source: str, turn: Turn) -> list[CommandRun]:
    """For a shell command that another source may have seen too. A `HistoryFile` has its own."""
    if source not in WITNESSES or turn.position is not None:
        return []
    return runs_in(turn, identity_of(source, turn.key))


def excluded_secrets(parts: list[Part], redactor: Redactor) -> ExcludedSecrets:
    body = Body(parts)
    return ExcludedSecrets(secrets_in(body.texts(), body.find_secrets(redactor)))


def scan(body: Body, redactor: Redactor) -> Redacted:
    return Redacted.of(body, as_masks(body.find_secrets(redactor)))


@lru_cache(maxsize=64)
def _model_name(name: str, redactor: Redactor) -> str:
    """It is stored only as it is shown."""
    return one_line(redactor.redact(name), 100)
