"""Finds and reads OTLP JSON files, and the receiver's spool."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from memspace.node.sources.catalog import CATALOG
from memspace.node.sources.events import Bookmark, Consumed, Event, Skipped
from memspace.node.sources.kit.documents import LARGEST_DOCUMENT
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import read_json_lines
from memspace.node.sources.kit.lines import TooLarge, open_lines
from memspace.node.sources.kit.values import (
    SHAPE_ERRORS,
    Json,
    as_objects,
    check_density,
    decode_json,
)
from memspace.node.sources.otel.parser import Parser
from memspace.node.sources.otel.spool import Spool
from memspace.node.sources.otel.steps import UNIQUE_ID_LENGTH
from memspace.node.sources.source import SourceFile

_INDENTED = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[|\{\s*?\n|\{"\w+": *\[\s*?\n)')
_NEXT_VALUE = re.compile(r"^[{\[]", re.MULTILINE)


class _Memory(msgspec.Struct):
    state: Json | None = None
    skipped: dict[str, int] = {}


def find(place: Path) -> Iterator[SourceFile]:
    if place.is_file():
        yield SourceFile(str(place))
        return
    yield from map(SourceFile, files_under(place, ".json", ".jsonl", ".ndjson", ".zst"))
    spool = Spool(place)
    if spool.batches():
        yield SourceFile(str(spool.folder))  # as one file, so that one bookmark knows every turn


def read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    spool = Spool(Path(file.path).parent)
    if spool.folder == Path(file.path) and spool.folder.is_dir():
        return _read_spool(spool, bookmark)
    with open_lines(file.path) as opened:
        indented = _INDENTED.match(opened.read(4096))
    return _read_documents(file.path) if indented else read_json_lines(file.path, bookmark, Parser)


def _read_documents(path: str) -> Iterator[Event]:
    """One indented value, or several in a row."""
    with open_lines(path) as file:
        data = file.read(LARGEST_DOCUMENT + 1)
    if len(data) > LARGEST_DOCUMENT:
        raise TooLarge(f"holds over {LARGEST_DOCUMENT >> 20} MB of JSON")
    check_density(data)
    text, parser = data.decode("utf-8-sig", "replace").strip(), Parser(None)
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
    memory = msgspec.msgpack.decode(bookmark, type=_Memory) if bookmark else _Memory()
    parser = Parser(memory.state)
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
    yield from (turn for turn in parser.told() if turn.session_id not in doubles)
    held = {batch for call in parser.waiting for batch in holders[call]}
    done = [batch for batch in faults if batch not in held]
    skipped = Counter(memory.skipped) + Counter(f.reason for b in done for f in faults[b])
    yield from (Skipped(reason, count) for reason, count in skipped.items())
    yield Bookmark(msgspec.msgpack.encode(_Memory({"turns": parser.turns}, dict(skipped))))
    yield Consumed(done)


def _feed(parser: Parser, text: str | bytes) -> list[Skipped]:
    try:
        value = decode_json(text)
        requests = as_objects(value if isinstance(value, list) else [value])
        return [e for request in requests for e in parser.feed(request) if isinstance(e, Skipped)]
    except SHAPE_ERRORS:
        return [Skipped("request of an unexpected shape")]


def _has_transcript(source: str, session: str, spool: Spool) -> bool:
    """The archive would not know of one that is excluded, and these events name no folder."""
    if len(session) < UNIQUE_ID_LENGTH:
        return False
    mark = f"-{session[:8]}." if source == "gemini" else session
    return any(
        mark in os.path.basename(file.path)
        for entry in CATALOG
        if entry.name == source
        for root in entry.roots(spool.folder)
        for file in entry.load().find(root)
    )
