"""What a session's compaction may have dropped: where it happened, and the person's corrections."""

import re
from collections.abc import Iterator

from memspace.node.archive.blobs import unpack_light
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.origin.recall import Quote
from memspace.origin.record import PartKind, Record
from memspace.origin.small_talk import says_little

_MOST_READ = 60
_SHORTEST_SUMMARY = 200
"""A notification is a `summary` too."""
_LONGEST_CORRECTION = 400
_CORRECTS = re.compile(
    r"(?i)\W*(?:(?:ok|okay|hmm+|oh|wait|but|and|also|please)\W+)*"
    r"(?:no\W+\w+\W+\w|nope|don'?t|do not|never(?! ?mind)|stop \w+ing"
    r"|actually(?!\W+(?:maybe|perhaps))|i (?:said|meant|told)"
    r"|(?:that|this)(?:'?s| is) (?:wrong|not)|不要|不对|别)|.*\b(?:instead|rather than)\b"
)


def last_compaction(reader: Reader, session: str) -> tuple[int, int] | None:
    """The numbers of its record and part. A plan, which has a heading, is none."""
    for record in _latest_with(reader, session, "summary"):
        for number, part in reversed([*enumerate(record.parts, 1)]):
            place = record.ref.number or 0, number
            is_long = part.kind == "summary" and len(part.text) >= _SHORTEST_SUMMARY
            if is_long and place > (1, 1) and not part.text.startswith("#"):
                return place
    return None


def corrections(reader: Reader, session: str) -> Iterator[Quote]:
    """The latest first. A question corrects nothing."""
    for record in _latest_with(reader, session, "prompt"):
        for number, part in reversed([*enumerate(record.parts, 1)]):
            text = part.text.strip() if part.kind == "prompt" else ""
            is_statement = len(text) <= _LONGEST_CORRECTION and not text.endswith(("?", "？"))
            if is_statement and _CORRECTS.match(text) and not says_little(text):
                ref = record.ref.at(record.ref.number, number)
                yield Quote(ref=ref, time=record.time, text=text)


def _latest_with(reader: Reader, session: str, kind: PartKind) -> Iterator[Record]:
    rows = reader.rows(
        f"""SELECT id, light FROM records r WHERE session = :session AND NOT abandoned AND {VISIBLE}
            ORDER BY number DESC""",
        session=session,
    )
    ids = [id_ for id_, light in rows if any(p.kind == kind for p in unpack_light(light).outline)]
    return (record for id_ in ids[:_MOST_READ] for _, record in reader.records([id_], False))
