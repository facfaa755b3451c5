"""Every message that leaves this machine is serialised here, and nowhere else.

The walk goes by descriptor, so a field that is added later is covered without anyone remembering.
"""

from collections.abc import Iterator
from functools import cache

from google.protobuf.message import Message

from memspace.node.archive.reader import hide_home
from memspace.node.mesh.wire.protocol import Descriptor, Malformed, form_of, grammar_of
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import mask
from memspace.proto import memspace_pb2 as wire


def redacted_bytes(message: Message, redactor: Redactor) -> bytes:
    """Masks the message in place. If anything here raises, there is nothing to send."""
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
            elif (fits := grammar_of(field)) is None:
                yield message, field, index, item
            elif not fits(item):
                raise Malformed(f"{field.full_name} does not fit its form")


@cache
def _may_hold_text(field: Descriptor) -> bool:
    if field.type == field.TYPE_BYTES and form_of(field) != wire.HANDSHAKE:
        raise Malformed(f"{field.full_name} is bytes, which cannot be redacted")
    if field.message_type is not None and field.message_type.GetOptions().map_entry:
        raise Malformed(f"{field.full_name} is a map, whose keys cannot be redacted")
    return field.message_type is not None or field.type == field.TYPE_STRING
