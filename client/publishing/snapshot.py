"""What a snapshot holds. Renderers see only this, so no other field of a record can slip out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import NamedTuple

from memspace.client.text.transcript import label_of
from memspace.node.archive.reader import hide_home
from memspace.origin.answer import Excerpt
from memspace.origin.plain_text import one_line, plain
from memspace.origin.record import PartKind, Record
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor

FOOTER = "Published with memspace. Secrets that it recognised are masked."
_TITLE_WIDTH = 80


class Block(NamedTuple):
    ref: Ref
    """For the draft only: a ref names a device and a workspace, so it is never rendered."""
    kind: PartKind
    label: str
    text: str
    failed: bool


class Turn(NamedTuple):
    ref: Ref
    facts: str
    blocks: list[Block]


class Section(NamedTuple):
    """What one ref added."""

    ref: Ref
    turns: list[Turn]
    own_title: str = ""
    """The tool's title for the session, which is only used when the whole of it was asked for."""

    @property
    def title(self) -> str:
        return one_line(self.own_title or self.turns[0].blocks[0].text, _TITLE_WIDTH) or "Untitled"


class Snapshot:
    def __init__(self, redactor: Redactor) -> None:
        self.sections: list[Section] = []
        self.left_out: Counter[str] = Counter()
        self._redactor = redactor
        self._seen: set[tuple[str, int]] = set()

    @property
    def title(self) -> str:
        more = len(self.sections) - 1
        return self.sections[0].title + (f" (and {more} more)" if more else "")

    def add(self, ref: Ref, excerpt: Excerpt) -> None:
        """Take what `ref` names, but no part that an earlier ref has brought."""
        turns = []
        for record in excerpt.records:
            if blocks := list(self._blocks(record, ref.part or 1)):
                turns.append(Turn(record.ref, self._clean_line(_facts(record)), blocks))
        if turns:
            title = excerpt.records[0].session_title if ref.number is None else None
            self.sections.append(Section(excerpt.session.ref, turns, self._clean(title or "")))

    def texts(self) -> Iterator[tuple[Ref, str]]:
        """Every piece of the history that is rendered, with where it came from."""
        for section in self.sections:
            yield section.ref, section.own_title
            for turn in section.turns:
                yield turn.ref, turn.facts
                for block in turn.blocks:
                    yield block.ref, block.label
                    yield block.ref, block.text

    def _blocks(self, record: Record, first_part: int) -> Iterable[Block]:
        for number, part in enumerate(record.parts, first_part):
            if (record.identity, number) in self._seen:
                continue
            self._seen.add((record.identity, number))
            if part.recalled or part.kind in ("context", "unknown"):
                self.left_out["recalled" if part.recalled else part.kind] += 1
                continue
            text = self._clean(part.text).strip("\n")
            if text or part.kind != "output" or part.status == "failure":
                ref = record.ref.at(record.ref.number, number)
                label = self._clean_line(label_of(part))
                yield Block(ref, part.kind, label, text, part.status == "failure")

    def _clean(self, text: str) -> str:
        """The second redaction, on the text as it will be read.

        It follows the removal of control codes, which can join the halves of a secret. It comes
        before the markup, since escaping would hide secrets and a mask could eat a closing fence.
        """
        return self._redactor.redact(hide_home(plain(text)))

    def _clean_line(self, text: str) -> str:
        return self._clean(" ".join(self._clean(text).split()))


def _facts(record: Record) -> str:
    facts = [
        record.source,
        f"{record.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if record.time else "",
        record.branch or "",
        "rewound" if record.abandoned else "",
    ]
    return " · ".join(filter(None, facts))
