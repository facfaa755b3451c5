"""What the index holds: the fields of a redacted record, and one commit of all the records."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import tantivy
from tantivy import DocAddress, Document, FieldType, Occur, Order, Schema, SchemaBuilder, Searcher
from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.index.words import SearchTerm, readable, tokens_of, without_masks
from memspace.origin.ranking import FIELDS, TELLING
from memspace.origin.record import DOCUMENT, PartKind, Record
from memspace.origin.times import horizon

TITLE = FIELDS.index("title")
FIELD_OF: dict[PartKind, int] = {
    "prompt": FIELDS.index("prompt"),
    "reply": FIELDS.index("reply"),
    "summary": FIELDS.index("reply"),
    "thinking": FIELDS.index("thinking"),
    "command": FIELDS.index("command"),
    "tool_call": FIELDS.index("command"),
    "edit": FIELDS.index("edit"),
    "output": FIELDS.index("output"),
    "tool_result": FIELDS.index("edit"),  # mostly files that were read
}
PASTED = FIELD_OF["output"]
TITLED = {TITLE, FIELD_OF["prompt"], FIELD_OF["command"], FIELD_OF["reply"], PASTED}
"""The fields that a title may have been cut from."""
_LONGEST_TYPED = 10_000
"""A longer prompt is pasted or made by a program, and must not outrank what it quotes."""


class Passage(NamedTuple):
    field: int
    part: int | None
    """The part's number, or None for the session's title."""
    kind: PartKind | None
    text: str


def passages(record: Record) -> list[Passage]:
    """Not boilerplate, and not memspace's own answers, or each search would pollute the next."""
    found: list[Passage] = []
    if record.note and (record.abandoned or not record.parts):
        return found
    for number, part in enumerate(record.parts, 1):
        if part.kind in FIELD_OF and not part.recalled:
            heading = part.path or (part.tool if part.kind == "tool_call" else None)
            text = f"{heading}\n{part.text}" if heading else part.text
            pasted = part.kind == "prompt" and len(text) > _LONGEST_TYPED
            field = PASTED if pasted else FIELD_OF[part.kind]
            found.append(Passage(field, number, part.kind, readable(text)))
    if title := record.note.key if record.note else record.session_title:
        found.append(Passage(TITLE, None, None, readable(title)))
    return found


def field_lengths(found: list[Passage]) -> list[int]:
    lengths = [0] * len(FIELDS)
    for passage in found:
        lengths[passage.field] += len(passage.text)
    return lengths


FORMAT = 8
"""Raise it with any change to the schema, the tokens or the labels: indexes are then rebuilt."""
NO_TIME = -(2**62)


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_unsigned_field("id", indexed=True, fast=True)
    builder.add_integer_field("time", fast=True)
    builder.add_integer_field("duration", fast=True)
    builder.add_integer_field("session", fast=True)
    for label in ("workspace", "touches", "source", "status", "exit_code", "kind", "label"):
        builder.add_text_field(label, tokenizer_name="raw", index_option="basic")
    for field in FIELDS:
        builder.add_text_field(field, tokenizer_name="words")
        builder.add_unsigned_field(f"{field}_length", fast=True)
    return builder.build()


SCHEMA = _schema()


def session_number(key: str) -> int:
    """Only a number can be read back quickly from a hit."""
    return int(key, 36)


def any_of(field: str, values: Iterable[str]) -> Clause:
    return Clause.term_set_query(SCHEMA, field, list(values))


def has(field: str, value: str | int) -> Clause:
    return Clause.term_query(SCHEMA, field, value, "basic")


def between(field: str, least: int | None, most: int | None) -> Clause:
    return Clause.range_query(SCHEMA, field, FieldType.Integer, least, most)


def in_session(key: str) -> Clause:
    return between("session", session_number(key), session_number(key))


def all_of(clauses: Iterable[Clause]) -> Clause:
    return Clause.boolean_query([(Occur.Must, clause) for clause in clauses])


def some_of(clauses: Iterable[Clause]) -> Clause:
    return Clause.boolean_query([(Occur.Should, clause) for clause in clauses])


def term_clause(field: str, term: SearchTerm) -> Clause:
    tokens = term.tokens
    if len(tokens) == 1:
        return Clause.term_query(SCHEMA, field, tokens[0], "freq")
    return Clause.phrase_query(SCHEMA, field, list(tokens))


def as_document(
    id_: int, record: Record, workspace: str, touches: Iterable[str], labels: Iterable[str]
) -> Document | None:
    """None for a record with nothing to find."""
    found = passages(record)
    if not found:
        return None
    document = Document()
    document.add_unsigned("id", id_)
    time = to_milliseconds(record.time)
    document.add_integer("time", NO_TIME if time is None else time)
    document.add_integer("session", session_number(record.ref.session))
    commands = [part for part in record.parts if part.kind == "command" and not part.recalled]
    if durations := [c.duration_ms for c in commands if c.duration_ms is not None]:
        document.add_integer("duration", max(durations))
    # Some tools say that a command succeeded without saying that its code was 0.
    codes = {0 if c.exit_code is None and c.status == "success" else c.exit_code for c in commands}
    for name, values in (
        ("workspace", [workspace]),
        ("touches", touches),
        ("source", [record.source]),
        ("status", [record.status]),
        ("exit_code", codes - {None}),
        ("kind", {passage.kind for passage in found} - {None}),
        ("label", labels),
    ):
        for value in values:
            document.add_text(name, str(value))
    for field, length in enumerate(field_lengths(found)):
        if length:
            text = "\n".join([passage.text for passage in found if passage.field == field])
            document.add_text(FIELDS[field], tokens_of(without_masks(text)))
            document.add_unsigned(f"{FIELDS[field]}_length", length)
    return document


Hits = list[tuple[float, DocAddress]]

COMMON = 2000
"""A term in more records tells sessions apart too little to be worth counting by session."""

_MOST_SESSIONS = 60_000
_MOST_COUNTS_KEPT, _MOST_SCOPES_KEPT = 100_000, 64


class Bounds(NamedTuple):
    chosen: frozenset[str]
    """The workspaces to search."""
    denied: frozenset[str]
    """Those that a record must not have touched."""
    undisclosed: frozenset[str] = frozenset()
    """Those whose documents are left out."""

    def clause(self) -> Clause:
        hidden = [any_of("touches", self.denied)] if self.denied else []
        if self.undisclosed:
            hidden.append(all_of([has("source", DOCUMENT), any_of("workspace", self.undisclosed)]))
        chosen = Occur.Must, any_of("workspace", self.chosen)
        return Clause.boolean_query([chosen, *((Occur.MustNot, clause) for clause in hidden)])


class Holders(NamedTuple):
    records: int
    by_session: dict[int, int] | None
    """None for a common term."""


class ScopeCounts:
    """tantivy's own statistics cover hidden and deleted records too. Every search needs these."""

    def __init__(self, searcher: Searcher, bounds: Bounds) -> None:
        self._searcher = searcher
        scope = bounds.clause()
        columns = {field: f"{field}_length" for field in FIELDS} | {"all": "id"}
        found = searcher.aggregate(
            scope, {name: {"stats": {"field": column}} for name, column in columns.items()}
        )
        self.records: int = found["all"]["count"]
        self.field_records: list[int] = [found[field]["count"] for field in FIELDS]
        self.field_lengths = [int(found[field]["sum"]) for field in FIELDS]
        self.session_records = self._by_session(scope)
        self.scope = scope
        self.is_everything = self.records == searcher.num_docs
        self._holders: dict[tuple[SearchTerm, ...], Holders] = {}
        self._kept = 0

    def holders(self, *forms: SearchTerm) -> Holders:
        """Of any of the forms. The latest are kept, since a query is typed or refined by words."""
        if (holders := self._holders.get(forms)) is None:
            holders = self._count(forms)
            self._kept += 1 + len(holders.by_session or ())
            if self._kept > _MOST_COUNTS_KEPT:
                self._holders, self._kept = {}, 0
            self._holders[forms] = holders
        return holders

    def _count(self, forms: Iterable[SearchTerm]) -> Holders:
        clause = some_of(term_clause(field, form) for form in forms for field in TELLING)
        if not self.is_everything:
            clause = all_of([clause, self.scope])
        found = self._searcher.aggregate(clause, {"all": {"value_count": {"field": "id"}}})
        records = int(found["all"]["value"])
        return Holders(records, self._by_session(clause) if records <= COMMON else None)

    def _by_session(self, clause: Clause) -> dict[int, int]:
        terms = {"field": "session", "size": _MOST_SESSIONS, "segment_size": _MOST_SESSIONS}
        buckets = self._searcher.aggregate(clause, {"all": {"terms": terms}})["all"]["buckets"]
        return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}


class Position(NamedTuple):
    epoch: str
    sequence: int
    scrubs: int
    format: int = FORMAT
    markers: str = ""
    """The configured commitment markers that its labels were made with, as JSON."""


class Snapshot:
    def __init__(self, index: tantivy.Index, position: Position) -> None:
        self.searcher = index.searcher()
        self.position = position
        self._counts: dict[Bounds, ScopeCounts] = {}
        self.verdicts: dict[object, str] = {}
        """Of the failed turns that searches of this commit have shown."""

    def counts(self, bounds: Bounds) -> ScopeCounts:
        if len(self._counts) >= _MOST_SCOPES_KEPT:
            self._counts.clear()
        kept = self._counts
        return kept.get(bounds) or kept.setdefault(bounds, ScopeCounts(self.searcher, bounds))

    def column(self, name: str, hits: Hits) -> list[int]:
        addresses = [address for _, address in hits]
        return cast(list[int], self.searcher.fast_field_values(name, addresses))

    def by_time(self, clause: Clause, size: int, oldest_first: bool) -> Iterator[list[int]]:
        """Record ids in ever longer pages. In either order, those from the future come last."""
        order, latest = Order.Asc if oldest_first else Order.Desc, to_milliseconds(horizon()) or 0
        offset, future = 0, []
        while True:
            hits = self.searcher.search(clause, size, False, "time", offset, order).hits
            dated = [*zip(self.column("id", hits), self.column("time", hits), strict=True)]
            future += [id_ for id_, time in dated if time > latest]
            yield [id_ for id_, time in dated if time <= latest]
            if len(hits) < size:
                yield future
                return
            offset, size = offset + size, size * 4


class IndexFailure(Exception):
    """tantivy could not read or write its files."""


@contextmanager
def index_failures() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A Rust panic arrives as a BaseException, of a class that cannot be imported.
        if type(error) is ValueError or type(error).__name__ == "PanicException":
            raise IndexFailure(str(error)) from error
        raise
