"""Forgiving readers for JSON whose shape drifts between versions of a tool."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from memspace.origin.plain_text import whole_characters

Json = dict[str, Any]

SHAPE_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What a parser raises at a value that is not as it expected."""

MOST_VALUES = 5_000_000
"""Keys and values in one JSON text. Each takes a few bytes to write, and a hundred to hold."""

_LARGEST_COUNT, _LARGEST_NUMBER = 2**48, 2**64
_STRETCH = 2**20


class TooLarge(ValueError):
    """A file past one of the limits. The message holds none of its content."""


def decode_json(data: bytes | str) -> Any:
    """Parse JSON, with U+FFFD for half an emoji or a stray byte. Raises ValueError."""
    if len(data) > MOST_VALUES:
        check_density(data if isinstance(data, bytes) else data.encode(errors="replace"))
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            text = data if isinstance(data, str) else data.decode("utf-8", "replace")
            return _mended(json.loads(text.lstrip("\ufeff"), strict=False))
    except RecursionError:
        raise ValueError("JSON nested too deeply") from None


def _mended(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(zip(map(whole_characters, value), map(_mended, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_mended, value))
    return whole_characters(value) if isinstance(value, str) else value


def check_density(data: bytes) -> None:
    """Counts the punctuation outside strings, which needs no parsing and little memory."""
    values, inside, escape = 0, False, b""
    for start in range(0, len(data), _STRETCH):
        stretch = (escape + data[start : start + _STRETCH]).replace(b"\\\\", b"")
        escape = b"\\" if stretch.endswith(b"\\") else b""
        pieces = stretch.replace(b'\\"', b"").split(b'"')
        outside = b"".join(pieces[inside::2])
        inside ^= len(pieces) % 2 == 0
        values += len(outside) - len(outside.translate(None, b",:[{"))
        if values > MOST_VALUES:
            raise TooLarge(f"holds over {MOST_VALUES:,} JSON values")


def unwrapped(value: object) -> object:
    """The JSON inside a string, or the value as it is."""
    if isinstance(value, str | bytes):
        with suppress(ValueError):
            return decode_json(value)
    return value


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def first_text(fields: Json, *names: str) -> str:
    """The first of these fields that holds any."""
    for name in names:
        if (text := fields.get(name)) and isinstance(text, str):
            return text
    return ""


def as_number(value: object) -> float | None:
    """A tool, or whatever rewrote its file, may spell 2 as `2.0` or `"2"`."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = int(value) if value.isdecimal() else float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if abs(value) < _LARGEST_NUMBER else None


def as_integer(value: object) -> int | None:
    number = as_number(value)
    return None if number is None else int(number)


def as_count(value: object) -> int:
    """A token count or the like: zero unless it is a plausible number."""
    count = value if type(value) is int else (as_integer(value) or 0) if value else 0
    return count if 0 < count < _LARGEST_COUNT else 0


def as_exit_code(value: object) -> int | None:
    code = as_integer(value)
    return code if code is not None and abs(code) < 2**32 else None


def as_time(value: object) -> datetime | None:
    """An ISO time (UTC unless it says otherwise), or seconds to nanoseconds since the epoch."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            if 1970 <= time.year < 9999:  # beyond these lie placeholders for "no time"
                return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(value, int | float) and 1 < value < 1e20:
            seconds = float(value)
            while seconds > 1e11:
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


class Fields(Json):
    """A JSON object in which a field that is missing, or of another type, reads as empty."""

    __slots__ = ()

    @staticmethod
    def of(value: object) -> "Fields":
        return Fields(value) if isinstance(value, dict) else Fields()

    @staticmethod
    def each(value: object) -> list["Fields"]:
        items = value if isinstance(value, list) else ()
        return [Fields(item) for item in items if isinstance(item, dict)]

    def child(self, name: str) -> "Fields":
        return Fields(value) if isinstance(value := self.get(name), dict) else Fields()

    def children(self, name: str) -> list["Fields"]:
        return Fields.each(self[name]) if name in self else []

    text = first_text

    def count(self, name: str) -> int:
        return as_count(self.get(name))

    def exit_code(self, name: str) -> int | None:
        return as_exit_code(self.get(name))

    def time(self, name: str) -> datetime | None:
        return as_time(self.get(name))


def describe_arguments(arguments: object, indent: str = "") -> str:
    """Structured tool input as YAML-like lines.

    Each value stays beside its key, which is how a password is recognised, and long text keeps
    its line breaks, which JSON would glue to the next word.
    """
    if isinstance(arguments, dict):
        items = [(f"{key}:", value) for key, value in arguments.items()]
    elif isinstance(arguments, list):
        items = [("-", value) for value in arguments]
    else:
        return arguments if isinstance(arguments, str) else json.dumps(arguments)
    lines = []
    for label, value in items:
        if isinstance(value, str) and "\n" in value:
            body = "".join(f"\n{indent}  {line}" for line in value.rstrip("\n").split("\n"))
            lines.append(f"{indent}{label} |{body}")
        elif value and (isinstance(value, dict) or as_objects(value)) and len(indent) < 40:
            lines.append(f"{indent}{label}\n{describe_arguments(value, indent + '  ')}")
        else:
            lines.append(f"{indent}{label} {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines)
