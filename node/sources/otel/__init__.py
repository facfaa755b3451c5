"""OpenTelemetry: GenAI spans and events, from OTLP JSON files and from the receiver's spool."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from memspace.node.sources.catalog import entry_of
from memspace.node.sources.common.tool_calls import places_in, with_glob
from memspace.node.sources.events import Bookmark, Consumed, Event, ModelCall, Skipped, Turn
from memspace.node.sources.kit import values
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Checkpoint, read_json_lines
from memspace.node.sources.kit.lines import read_start, read_text
from memspace.node.sources.kit.values import Json, as_object, as_objects, as_time, unwrapped
from memspace.node.sources.otel import signals
from memspace.node.sources.otel.signals import CHOICE, MESSAGE_EVENTS, Signal
from memspace.node.sources.otel.spool import Spool
from memspace.node.sources.otel.turns import UNIQUE_ID_LENGTH, KnownTurn, Step, ToolUse, Turns
from memspace.node.sources.pieces import Piece, join
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.origin.record import Part

_REQUESTS = ("resourceSpans", "resourceLogs", "resourceMetrics", "attributes", "scopeMetrics")
_ROOM = 1000
"""Nanoseconds, for putting the parts of one instant in order."""
_INDENTED = re.compile(r'\s*(?:\[|\{\s*?\n|\{"\w+": *\[\s*?\n)')
_NEXT_VALUE = re.compile(r"^[{\[]", re.MULTILINE)
_OTLP = re.compile(rb'[\s\[]*\{\s*"resource(?:Spans|Logs|Metrics)"\s*:')
_GEMINI_OUTFILE = re.compile(rb'^    "event\.name": "gemini_cli\.', re.MULTILINE)


class _Additions(msgspec.Struct):
    cwd: str | None
    parts: list[tuple[Piece, Part]] = []
    calls: dict[str, ModelCall] = {}
    places: set[str] = set()

    def add_call(self, use: ToolUse, repeat: int, order: int) -> None:
        self.places.update(places_in(with_glob(use.name, as_object(unwrapped(use.arguments)))))
        parts = use.parts()
        last_call = len(parts) - 1 - (parts[-1].kind == "tool_result")
        for number, part in enumerate(parts):
            before_last = max(0, last_call - number)
            piece = Piece(f"{use.id}@{repeat}-{before_last}", order - before_last)
            self.parts.append((piece, part))


class Parser:
    """Being fed a request again changes nothing, so its state may run ahead of a checkpoint."""

    def __init__(self, state: Json | None) -> None:
        self.turns = msgspec.convert(state["turns"], Turns) if state else Turns()
        self.waiting: dict[str, list[Signal]] = {}
        """Each call's message events, until its answer shows where the history ends."""
        self.native: dict[str, str] = {}
        """The sessions of tools that have a source of their own."""
        self.failed: set[str] = set()
        self._added: dict[KnownTurn, _Additions] = {}

    def feed(self, line: Json) -> Iterator[Event | Checkpoint]:
        if not self.waiting:
            yield Checkpoint({"turns": self.turns})
        if line and not any(key in line for key in _REQUESTS):
            yield Skipped("JSON that is not OTLP")
        steps = filter(None, map(self._read, signals.signals_in(line)))
        for step in sorted(steps, key=lambda step: (step.start, not step.opens)):
            yield from map(Skipped, step.skipped)
            self._take(step)

    def give_up_on(self, call: str) -> None:
        """A call that failed has no answer."""
        if step := self._close(call):
            self._take(step)

    def finish(self) -> Iterator[Event]:
        for call in [call for call in self.waiting if call in self.failed]:
            self.give_up_on(call)
        if self.waiting:
            yield Skipped("call without an answer or a span", len(self.waiting))
        yield from self.additions()

    def additions(self) -> Iterator[Turn]:
        for known, added in self._added.items():
            pieces, parts = join(added.parts)
            session = known.session or known.key.partition(":")[0] or known.key
            yield Turn(
                session_id=session,
                key=known.key,
                parts=parts,
                pieces=pieces,
                time=as_time(known.start / 1e9),
                ended=as_time(known.end / 1e9),
                cwd=added.cwd,
                places=sorted(added.places),
                # A turn that says nothing is dropped, though it may be moving to its conversation.
                calls=list(added.calls.values()) or [ModelCall(id="")],
                copied=not known.session,
                secondhand=len(session) >= UNIQUE_ID_LENGTH,
            )

    def _read(self, signal: Signal) -> Step | None:
        if source := signals.native_source(signal):
            return signals.read_agent_event(signal, source)
        call = f"{signal.trace}:{signal.span}"
        if signal.name == CHOICE or signal.name in MESSAGE_EVENTS:
            self.waiting.setdefault(call, []).append(signal)
            return self._close(call) if signal.name == CHOICE else None
        if signal.is_span and signal.failed:
            self.failed.add(call)
        return signals.read_signal(signal)

    def _close(self, call: str) -> Step | None:
        step = signals.read_message_events(self.waiting.pop(call))
        step.from_events = True
        # Read again, they may be only the first few, whose last prompt is an old one.
        return None if any(step.id in turn.heard for turn in self.turns.known) else step

    def _take(self, step: Step) -> None:
        for turn in self.turns.name_trace(step):
            self._added_to(turn, step)
        if step.kind == "other":
            return
        if step.native:
            self.native[step.session] = step.native
        turn = self.turns.place(step)
        if step.from_events:
            turn.heard.add(step.id)
        added = self._added_to(turn, step)
        if step.kind != "agent" or not turn.opener:
            self._hear(turn, added, step)
        end = max(step.end, step.start + 2 * _ROOM) - _ROOM
        for number, said in enumerate(step.said):
            if isinstance(said, Part):
                piece = Piece(f"{step.id}>{number}", end + number, echo=step.kind == "agent")
                added.parts.append((piece, said))
            elif step.kind != "agent":
                turn.asked.setdefault(said.id, {}).setdefault(step.id, step.start)
                added.add_call(said, turn.times_asked(said.id, step), end + number)
        if step.usage:
            _bill(turn, added, step, step.usage)

    def _hear(self, turn: KnownTurn, added: _Additions, step: Step) -> None:
        start = step.start - _ROOM // 2
        for number, part in enumerate(step.heard):
            # An agent's span and its first call both hold the prompt, as their last message.
            owner = part.kind if step.opens else step.id
            name, echo = f"{owner}<{len(step.heard) - number}", step.resumes and not step.opens
            added.parts.append((Piece(name, start + number, echo), part))
        for number, use in enumerate(step.results):
            asker = (self.turns.asker(use.id, step) if step.opens else None) or turn
            asker.answered.add(use.id)
            repeat = max(0, asker.times_asked(use.id, step) - 1)
            self._added_to(asker, step).add_call(use, repeat, start + number)

    def _added_to(self, turn: KnownTurn, step: Step) -> _Additions:
        return self._added.setdefault(turn, _Additions(step.cwd))


def _bill(turn: KnownTurn, added: _Additions, step: Step, usage: ModelCall) -> None:
    """An agent's span totals its calls, so it counts only until the first of them replaces it."""
    if step.kind != "agent":
        turn.first_billed = turn.first_billed or step.id
    elif turn.first_billed:
        return
    usage.id = "first" if turn.first_billed in ("", step.id) else step.id
    usage.time = as_time(step.start / 1e9)
    added.calls[usage.id] = usage


class _Bookmark(msgspec.Struct):
    state: Json | None = None
    skipped: dict[str, int] = {}


def _find(place: Path) -> Iterator[SourceFile]:
    if place.is_file():
        yield SourceFile(str(place))
        return
    yield from map(SourceFile, files_under(place, ".json", ".jsonl", ".ndjson", ".zst"))
    spool = Spool(place)
    if spool.batches():
        yield SourceFile(str(spool.folder))  # as one file, so that one bookmark knows every turn


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    spool = Spool(Path(file.path).parent)
    if spool.folder == Path(file.path) and spool.folder.is_dir():
        return _read_spool(spool, bookmark)
    indented = _INDENTED.match(read_start(file.path, 4096))
    return _read_documents(file.path) if indented else read_json_lines(file.path, bookmark, Parser)


def _read_documents(path: str) -> Iterator[Event]:
    """One indented value, or several in a row."""
    text, parser = read_text(path).strip(), Parser(None)
    values.check_density(text.encode())
    decoder, position = json.JSONDecoder(strict=False), 0
    while found := _NEXT_VALUE.search(text, position):
        try:
            position = decoder.raw_decode(text, found.start())[1]
            yield from _feed(parser, text[found.start() : position])
        except (ValueError, RecursionError):
            position = found.end()
            yield Skipped("damaged document")
    yield from parser.finish()


def _read_spool(spool: Spool, bookmark: bytes | None) -> Iterator[Event]:
    last = msgspec.msgpack.decode(bookmark, type=_Bookmark) if bookmark else _Bookmark()
    parser = Parser(last.state)
    faults: dict[str, list[Skipped]] = {}
    holders: dict[str, list[str]] = {}
    for batch in spool.batches():
        before = {call: len(events) for call, events in parser.waiting.items()}
        faults[batch] = _feed(parser, Path(batch).read_bytes())
        for call, events in parser.waiting.items():
            if len(events) != before.get(call):
                holders.setdefault(call, []).append(batch)
    for call in list(parser.waiting):
        if call in parser.failed or spool.overdue(holders[call][-1]):
            parser.give_up_on(call)
    doubles = {s for s, source in parser.native.items() if _has_transcript(source, s, spool)}
    yield from (turn for turn in parser.additions() if turn.session_id not in doubles)
    held = {batch for call in parser.waiting for batch in holders[call]}
    done = [batch for batch in faults if batch not in held]
    skipped = Counter(last.skipped) + Counter(f.reason for b in done for f in faults[b])
    yield from (Skipped(reason, count) for reason, count in skipped.items())
    yield Bookmark(msgspec.msgpack.encode(_Bookmark({"turns": parser.turns}, dict(skipped))))
    yield Consumed(done)


def _feed(parser: Parser, text: str | bytes) -> list[Skipped]:
    try:
        value = values.decode_json(text)
        requests = as_objects(value if isinstance(value, list) else [value])
        return [e for request in requests for e in parser.feed(request) if isinstance(e, Skipped)]
    except values.SHAPE_ERRORS:
        return [Skipped("request of an unexpected shape")]


def _has_transcript(source: str, session: str, spool: Spool) -> bool:
    """The archive would not know of one that is excluded, and these events name no folder."""
    if len(session) < UNIQUE_ID_LENGTH:
        return False
    mark = f"-{session[:8]}." if source == "gemini" else session
    entry = entry_of(source)
    files = (file for root in entry.roots(spool.folder) for file in entry.load().find(root))
    return any(mark in os.path.basename(file.path) for file in files)


def _recognises(sample: Sample) -> bool:
    return bool(_OTLP.match(sample.head) or _GEMINI_OUTFILE.search(sample.head))


SOURCE = Source(version=2, find=_find, read=_read, recognises=_recognises)
