"""The index's fields, and what of a redacted record goes in each."""

from collections.abc import Iterable
from typing import NamedTuple

from tantivy import Document, FieldType, Occur, Schema, SchemaBuilder
from tantivy import Query as Clause

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.index.terms import SearchTerm
from memspace.node.index.words import readable, tokens_of, without_masks
from memspace.origin.ranking import FIELDS
from memspace.origin.record import PartKind, Record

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
    "tool_result": FIELDS.index("output"),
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


FORMAT = 5
"""Raise it with any change to the schema, the tokens or the labels: indexes are then rebuilt."""
NO_TIME = -(2**62)
MARKER = 0
"""The id of the document that holds the index's position, so that one commit covers both."""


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
    builder.add_text_field("position", stored=True, tokenizer_name="raw", index_option="basic")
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
