"""A session or a hit as lines of pieces, each a text and the name of its style."""

from datetime import datetime

from memspace.client.browser.question import Row
from memspace.client.text.transcript import OUTDATED, place_of
from memspace.origin.answer import Hit
from memspace.origin.plain_text import plain
from memspace.origin.record import SessionSummary
from memspace.origin.ref import Ref
from memspace.origin.times import describe_age

Piece = tuple[str, str]
Line = list[Piece]

_LEAD = 14
"""Characters of a snippet kept before its first match, so that a narrow pane shows the match."""


def height_of(row: Row) -> int:
    return 3 if isinstance(row, Hit) and row.snippet not in ("", row.title) else 2


def lines_of(row: Row, starred: bool) -> list[Line]:
    star, indent = ("★ " * starred, "warning"), ("  ", "none")
    if isinstance(row, SessionSummary):
        lines = [[star, (row.title or "(no title)", "bold")], [indent, *_session_facts(row)]]
    elif row.snippet and row.snippet == row.title:
        lines = [[star, *_snippet(row, "bold")], [indent, *_hit_facts(row)]]
    else:
        lines = [[star, (place_of(row) or row.title or "(no title)", "bold")]]
        lines += [[indent, *_snippet(row, "none")]] if row.snippet else []
        lines.append([indent, *_hit_facts(row)])
    return [[(_flat(text), style) for text, style in line if text] for line in lines]


def _session_facts(session: SessionSummary) -> Line:
    return _facts(
        session.ref,
        session.ended,
        (f"✗{session.failures:,}" * bool(session.failures), "error"),
        (f"◆{session.secrets:,}" * bool(session.secrets), "mask"),
        ("subagent" * bool(session.parent), "quiet"),
    )


def _hit_facts(hit: Hit) -> Line:
    return _facts(
        hit.ref,
        hit.time,
        ("✗" * (hit.status == "failure"), "error"),
        ("↶" * hit.abandoned, "warning"),
        (f"◆{hit.secrets:,}" * bool(hit.secrets), "mask"),
        (OUTDATED * hit.outdated, "warning"),
    )


def _facts(ref: Ref, time: datetime | None, *marks: Piece) -> Line:
    about = f" {ref.source} · {describe_age(time)}" if time else f" {ref.source}"
    return [(ref.origin, "subject"), (about, "quiet"), *((f" {t}", s) for t, s in marks if t)]


def _snippet(hit: Hit, style: str) -> Line:
    first = hit.highlights[0].start if hit.highlights else 0
    start = hit.snippet.find(" ", first - _LEAD, first) + 1 or first if first > 2 * _LEAD else 0
    pieces = [("…" if start else "", style)]
    for mark in hit.highlights:
        pieces.append((hit.snippet[start : mark.start], style))
        pieces.append((hit.snippet[mark.start : mark.end], "found"))
        start = mark.end
    return [*pieces, (hit.snippet[start:], style)]


def _flat(text: str) -> str:
    return plain(text).replace("\n", " ").replace("\t", " ")
