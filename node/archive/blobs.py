"""How a record is stored: its raw body, the spans to mask in it, and a light redacted view."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import msgspec
import zstandard

from memspace.node.archive import titles
from memspace.node.sources.pieces import Piece
from memspace.node.system.database import damage
from memspace.origin.plain_text import one_line
from memspace.origin.record import NoteFacts, Part, PartKind, Status
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import MASK, Span, mask, merge

_LONGEST_BARE_VALUE = 4000
_DAMAGED = "[this record is damaged in the archive]"
_COMPRESSION_LEVEL = 2  # nearly twice as quick as 3, for 2% more bytes
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

Masks = dict[int, list[Span]]
"""Spans by their place in `Body.texts()`."""


class Body(msgspec.Struct, omit_defaults=True):
    parts: list[Part]
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    note: NoteFacts | None = None
    pieces: list[Piece] | None = None

    @property
    def damaged(self) -> bool:
        """It stands in for one that cannot be read, whose masks do not fit it."""
        return self.parts == [Part("unknown", _DAMAGED)]

    def texts(self) -> list[str]:
        """Every string that came from outside. Stored masks rely on this order."""
        texts = [self.cwd or "", self.branch or "", self.commit or ""]
        texts.append(self.note.key if self.note else "")
        for part in self.parts:
            texts += part.text, part.path or "", part.tool or ""
        return texts

    def find_secrets(self, redactor: Redactor) -> list[list[Span]]:
        """In each of `texts()`."""
        return self.with_bare_secrets(redactor.find_each(self.texts()), redactor)

    def with_bare_secrets(self, found: list[list[Span]], redactor: Redactor) -> list[list[Span]]:
        """Only its command may tell that a bare output is a secret."""
        for place, (call, result) in enumerate(pairwise(self.parts), 1):
            is_short = result.kind == "output" and len(result.text) < _LONGEST_BARE_VALUE
            if call.kind == "command" and is_short and len(result.text.split(maxsplit=1)) == 1:
                lead, slot = len(call.text.rstrip()) + 1, 4 + 3 * place
                together = redactor.find(f"{call.text.rstrip()}\n{result.text}")
                own = [Span(s - lead, e - lead, kind) for s, e, kind in together if s >= lead]
                found[slot] = merge([*found[slot], *own])
        return found

    def masked(self, masks: Masks) -> "Body":
        if not masks or self.damaged:
            return self
        texts = [mask(text, masks.get(slot, ())) for slot, text in enumerate(self.texts())]
        parts = [
            msgspec.structs.replace(part, text=text, path=path or None, tool=tool or None)
            for part, text, path, tool in zip(
                self.parts, texts[4::3], texts[5::3], texts[6::3], strict=True
            )
        ]
        note = self.note and msgspec.structs.replace(self.note, key=texts[3])
        return Body(parts, texts[0] or None, texts[1] or None, texts[2] or None, note)

    def title(self) -> str:
        return one_line(self.note.key, titles.WIDTH) if self.note else titles.title_of(self.parts)


class Outline(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    kind: PartKind
    status: Status | None = None
    path: str | None = None


class Light(msgspec.Struct, array_like=True):
    title: str
    outline: list[Outline]

    @property
    def is_request(self) -> bool:
        return any(part.kind in ("prompt", "summary") for part in self.outline)

    @property
    def is_typed(self) -> bool:
        """Whether it is a command at a shell's prompt."""
        return [part.kind for part in self.outline] in (["command"], ["command", "output"])

    @property
    def is_stub(self) -> bool:
        return titles.is_stub(self.title, [part.kind for part in self.outline])


class Redacted(msgspec.Struct):
    """Everything that is derived from a body and its masks, ready to store."""

    masks: bytes | None
    light: bytes
    findings: dict[str, int]

    @classmethod
    def of(cls, body: Body, masks: Masks) -> "Redacted":
        shown = body.masked(masks)
        light = Light(shown.title(), [Outline(p.kind, p.status, p.path) for p in shown.parts])
        spans = [(slot, *span) for slot in sorted(masks) for span in masks[slot]]
        kinds = [span[-1] for span in spans]
        if body.parts and body.parts[0].first_line:  # a document's chunk comes masked
            kinds += MASK.findall(body.parts[0].text)
        findings = dict(Counter(kinds)) if kinds else {}
        return cls(_encode(spans) if spans else None, _encode(light), findings)


_encode = msgspec.msgpack.Encoder().encode
_decode_spans = msgspec.msgpack.Decoder(list[tuple[int, int, int, str]]).decode
_decode_light = msgspec.msgpack.Decoder(Light).decode
_GARBLED = (zstandard.ZstdError, msgspec.DecodeError, ValueError, TypeError, MemoryError)


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(_COMPRESSION_LEVEL, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compress(data)


def decompress(blob: bytes) -> bytes:
    return _codecs.decompress(blob)


def pack_body(body: Body) -> bytes:
    import msgpack  # a sync with nothing new does without it

    fields = msgspec.to_builtins(body, builtin_types=(datetime,))
    return compress(msgpack.packb(fields, datetime=True))


def packed_fields(blob: bytes) -> bytes:
    """Nothing, if the body is damaged."""
    try:
        return decompress(blob)
    except _GARBLED:
        return b""


def unpack_body(blob: bytes) -> Body:
    import msgpack

    try:
        return msgspec.convert(msgpack.unpackb(packed_fields(blob), timestamp=3), Body)
    except _GARBLED:
        return Body([Part("unknown", _DAMAGED)])


def unpack_light(blob: bytes) -> Light:
    try:
        return _decode_light(blob)
    except _GARBLED:
        return Light(_DAMAGED, [])


def unpack_masks(blob: bytes | None) -> Masks:
    if blob is None:
        return {}
    masks = defaultdict(list)
    try:
        for slot, start, end, kind in _decode_spans(blob):
            masks[slot].append(Span(start, end, kind))
    except _GARBLED:
        raise damage("archive.db", "a record's masks cannot be read") from None
    return dict(masks)


def as_masks(spans_by_slot: Iterable[Sequence[Span]]) -> Masks:
    return {slot: list(spans) for slot, spans in enumerate(spans_by_slot) if spans}


def to_milliseconds(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // _MILLISECOND


def from_milliseconds(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else _EPOCH + milliseconds * _MILLISECOND
