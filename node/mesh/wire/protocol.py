"""The .proto as Python sees it: its methods, and its messages to and from domain values."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from memspace.node.archive.reader import hide_home
from memspace.node.system.protobuf_size import is_too_dense
from memspace.origin import ref
from memspace.origin.plain_text import plain
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import mask
from memspace.proto import memspace_pb2 as wire

VERSION = 1
VERSION_KEY = "memspace-protocol"
PORT_KEY = "memspace-port"
RECEIPT_KEY = "memspace-receipt"

T = TypeVar("T")

MOST_MESSAGES = 200_000
"""Nested in one. A few bytes on the wire make an object of hundreds, so size is no bound."""

_TIMESTAMP = "google.protobuf.Timestamp"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_SECOND = 200_000_000_000  # far enough from the year 9999 for any time zone
_LARGEST = 2**63 - 1

Descriptor: TypeAlias = Any
"""Protobuf has a class for each kind of descriptor in each of its implementations."""
_Read = Callable[[Any, Iterator[int]], Any]


class Method(NamedTuple):
    name: str
    path: str
    request: type[Message]
    reply: type[Message]
    request_streams: bool
    reply_streams: bool


class Malformed(Exception):
    """A message that breaks the protocol. The text names a field, never a value."""


def methods_of(service: Descriptor) -> dict[str, Method]:
    return {
        method.name: Method(
            method.name,
            f"/{service.full_name}/{method.name}",
            GetMessageClass(method.input_type),
            GetMessageClass(method.output_type),
            method.client_streaming,
            method.server_streaming,
        )
        for method in service.methods
    }


SERVICE: Descriptor = wire.DESCRIPTOR.services_by_name["Node"]
METHODS = methods_of(SERVICE)
HEALTH_CHECK = Method("Check", "/grpc.health.v1.Health/Check", Message, Message, False, False)
HEALTH_WATCH = Method("Watch", "/grpc.health.v1.Health/Watch", Message, Message, False, True)

_ORIGIN = f"{ref.NAME}/{ref.NAME}"
_GRAMMARS = {
    wire.REF: f"(?:{_ORIGIN}:)?{ref.SOURCE}/{ref.SESSION_KEY}(?:/[0-9]{{1,9}}(?:/p[0-9]{{1,9}})?)?",
    wire.ORIGIN: _ORIGIN,
    wire.NAME: ref.NAME,
    wire.SOURCE: ref.SOURCE,
    wire.SESSION_KEY: ref.SESSION_KEY,
    wire.KEYWORD: "[a-z_]{1,24}",
    wire.ID: "[a-z0-9]{1,32}",
    wire.CURSOR: "[0-9a-f]{1,128}",
}


def form_of(field: Descriptor) -> wire.Form:
    form: wire.Form = field.GetOptions().Extensions[wire.form]
    return form


@cache
def _check_of(field: Descriptor) -> Callable[[str], str] | None:
    """The test that an identifier must pass; None for free text."""
    if (pattern := _GRAMMARS.get(form_of(field))) is None:
        return None
    fits = re.compile(pattern).fullmatch

    def checked(text: str) -> str:
        if not fits(text):
            raise Malformed(f"{field.full_name} does not fit its form")
        return text

    return checked


def to_message(value: object, message_type: type[Message]) -> Message:
    return message_type(**_fields_of(value, message_type.DESCRIPTOR))


def from_message(message: Message, domain_type: type[T]) -> T:
    """Raises Malformed for what does not fit. Text is stripped of control codes."""
    try:
        return msgspec.convert(_values_of(message, count()), domain_type, dec_hook=_parse_ref)
    except (msgspec.ValidationError, ValueError):
        raise Malformed(f"{message.DESCRIPTOR.full_name} has a value out of range") from None


def parse(data: bytes, message_type: type[Message]) -> Message:
    if is_too_dense(data, message_type.DESCRIPTOR, MOST_MESSAGES):
        raise Malformed("too many nested messages")
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise Malformed(f"not a {message_type.DESCRIPTOR.full_name}") from None


def _fields_of(value: object, descriptor: Descriptor) -> dict[str, Any]:
    return {
        name: write(item)
        for name, write in _writers(descriptor)
        if (item := getattr(value, name)) is not None
    }


@cache
def _writers(descriptor: Descriptor) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(field.name, _writer(field)) for field in descriptor.fields]


def _writer(field: Descriptor) -> Callable[[Any], Any]:
    write: Callable[[Any], Any]
    if (nested := field.message_type) is not None:
        write = _write_time if nested.full_name == _TIMESTAMP else lambda v: _fields_of(v, nested)
    elif field.type == field.TYPE_STRING:
        write = _write_text
    elif field.type == field.TYPE_INT64 and not field.is_repeated:
        write = _write_number
    else:
        return lambda value: value
    return (lambda items: [write(item) for item in items]) if field.is_repeated else write


def _write_text(value: str | Ref) -> str:
    """Protobuf refuses half a surrogate pair, which a command line can hold."""
    text = str(value)
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _write_number(value: int) -> int:
    return max(-_LARGEST, min(value, _LARGEST))


def _write_time(time: datetime) -> dict[str, int]:
    since = time - _EPOCH
    return {"seconds": since.days * 86400 + since.seconds, "nanos": since.microseconds * 1000}


def _values_of(message: Any, counter: Iterator[int]) -> Any:
    if next(counter) >= MOST_MESSAGES:
        raise Malformed("too many nested messages")
    if message.DESCRIPTOR.full_name == _TIMESTAMP:
        seconds = min(max(message.seconds, 0), _LAST_SECOND)
        return _EPOCH + timedelta(seconds=seconds, microseconds=message.nanos // 1000)
    data = {}
    for name, optional, repeated, read in _readers(message.DESCRIPTOR):
        if not optional or message.HasField(name):
            value = getattr(message, name)
            if read is None:
                data[name] = value[:] if repeated else value
            else:
                data[name] = [read(v, counter) for v in value] if repeated else read(value, counter)
    return data


@cache
def _readers(descriptor: Descriptor) -> list[tuple[str, bool, bool, _Read | None]]:
    return [(f.name, f.has_presence, f.is_repeated, _reader(f)) for f in descriptor.fields]


def _reader(field: Descriptor) -> _Read | None:
    if field.type != field.TYPE_STRING:
        return _values_of if field.message_type else None
    check = _check_of(field)
    return (lambda text, _: check(text)) if check else lambda text, _: plain(text)


def _parse_ref(wanted: type, text: str) -> Ref:
    if wanted is not Ref:
        raise NotImplementedError(f"{wanted.__name__} has no wire form")
    return Ref.parse(text)


def redacted_bytes(message: Message, redactor: Redactor) -> bytes:
    """Every message that leaves this machine is serialised here. If this raises, none leaves.

    It masks in place, by descriptor, so a field added later is covered without anyone remembering.
    """
    message.DiscardUnknownFields()
    texts = list(_texts(message))
    distinct = list({value: None for *_, value in texts})
    safe = {
        value: hide_home(mask(value, spans) if spans else value)
        for value, spans in zip(distinct, redactor.find_each(distinct), strict=True)
    }
    for holder, field, index, value in texts:
        if safe[value] != value and field.is_repeated:
            getattr(holder, field.name)[index] = safe[value]
        elif safe[value] != value:
            setattr(holder, field.name, safe[value])
    return message.SerializeToString()


def _texts(message: Message) -> Iterator[tuple[Message, Descriptor, int, str]]:
    """Each free text, with its place. The other strings must fit their forms."""
    for field, value in message.ListFields():
        if not _may_hold_text(field):
            continue
        for index, item in enumerate(value if field.is_repeated else (value,)):
            if not isinstance(item, str):
                yield from _texts(item)
            elif check := _check_of(field):
                check(item)
            else:
                yield message, field, index, item


@cache
def _may_hold_text(field: Descriptor) -> bool:
    if field.type == field.TYPE_BYTES and form_of(field) not in (wire.HANDSHAKE, wire.SIGNED):
        raise Malformed(f"{field.full_name} is bytes, which cannot be redacted")
    if field.message_type is not None and field.message_type.GetOptions().map_entry:
        raise Malformed(f"{field.full_name} is a map, whose keys cannot be redacted")
    return field.message_type is not None or field.type == field.TYPE_STRING
