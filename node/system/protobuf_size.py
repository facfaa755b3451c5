"""Sizes up a protobuf message before it is parsed: two bytes can make an object of hundreds."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

MOST_FIELDS = 3_000_000

_SURELY_SMALL = 2**20
_VARINT, _SIZED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


def is_too_dense(data: bytes, descriptor: Any, most_messages: int) -> bool:
    """Whether it has more nested messages than that, or too many fields. Damage counts too."""
    if len(data) <= _SURELY_SMALL:
        return False
    waiting, messages, fields = [(descriptor, 0, len(data))], 0, 0
    try:
        while waiting:
            descriptor, place, end = waiting.pop()
            while place < end:
                number, start, place = _field(data, place)
                field = descriptor.fields_by_number.get(number)
                if field is not None and field.message_type is not None:
                    waiting.append((field.message_type, start, place))
                    messages += 1
                fields += 1
                if messages > most_messages or fields > MOST_FIELDS:
                    return True
    except LookupError:
        return True
    return False


def whole_fields(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each outer field's number and bytes, up to where the message is cut off or damaged."""
    place = 0
    with suppress(LookupError):
        while (field := _field(data, place))[2] <= len(data):
            yield field[0], data[place : field[2]]
            place = field[2]


def _field(data: bytes, place: int) -> tuple[int, int, int]:
    """Its number, and where its payload starts and ends."""
    tag, place = _varint(data, place)
    number, wire_type = divmod(tag, 8)
    if wire_type not in (_VARINT, _SIZED):
        return number, place, place + _FIXED_WIDTHS[wire_type]
    value, place = _varint(data, place)
    return number, place, place + (value if wire_type == _SIZED else 0)


def _varint(data: bytes, place: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[place]
        value, place = value | (byte & 127) << shift, place + 1
        if byte < 128:
            return value, place
    raise IndexError
