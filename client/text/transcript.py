"""Records as lines of text with a role each, for whoever will colour them, or not."""

from collections.abc import Iterator
from typing import Literal

from memspace.origin.answer import Hit
from memspace.origin.plain_text import one_line, plain
from memspace.origin.record import Part, Record

Role = Literal["heading", "label", "failure", "added", "removed", "aside", "text"]

OUTDATED = "changed since it was indexed"
_LONGEST_PATH = 300
_LONGEST_UNFOLDED = 80


def record_lines(
    record: Record, first_part: int = 1, fold: bool = False
) -> Iterator[tuple[Role, str]]:
    """With `fold`, what the tool injected is only named, with the command that prints it."""
    facts = [
        str(record.ref),
        f"{record.time.astimezone():%Y-%m-%d %H:%M}" if record.time else "",
        record.branch or "",
        outcome_of(record),
        "rewound" if record.abandoned else "",
    ]
    yield "heading", "  ".join(filter(None, facts))
    for number, part in enumerate(record.parts, first_part):
        if fold and part.kind in ("context", "unknown") and len(part.text) > _LONGEST_UNFOLDED:
            ref = record.ref.at(record.ref.number, number)
            yield "aside", f"p{number} {part.kind}, folded: `memspace show {ref}`"
            continue
        yield "failure" if part.status == "failure" else "label", f"p{number} {label_of(part)}"
        for line in plain(part.text).strip("\n").split("\n"):
            yield _role(part, line), f"  {line}".rstrip()


def outcome_of(turn: Record | Hit) -> str:
    """What people are told of it: failed, fixed or nothing."""
    if isinstance(turn, Hit):
        return turn.verdict
    if turn.status != "failure":
        return ""
    from memspace.origin.failures.endings import verdict  # a search has no use for its patterns

    return verdict(turn.parts)


def label_of(part: Part) -> str:
    outcome = "failed" if part.status == "failure" else ""
    if part.exit_code:
        outcome = f"exit {part.exit_code}"
    subject = place_of(part) or part.path or part.tool
    return " ".join(filter(None, [part.kind, subject, outcome and f"({outcome})"]))


def place_of(chunk: Part | Hit) -> str:
    """`docs/setup.md:12-30` for a chunk of a document, else nothing."""
    if not (chunk.path and chunk.first_line):
        return ""
    end = f"-{chunk.last_line}" if chunk.last_line not in (None, chunk.first_line) else ""
    return f"{one_line(chunk.path, _LONGEST_PATH)}:{chunk.first_line}{end}"


def _role(part: Part, line: str) -> Role:
    if part.kind == "edit" and line[:1] in ("+", "-"):
        return "added" if line[0] == "+" else "removed"
    return "aside" if part.kind in ("thinking", "context", "unknown") else "text"
