"""Edits JSON with comments and trailing commas by splicing its text, so that the rest is kept."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

EMPTY = "{}\n"

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING}|[\[{{]\s*,)|,(?=\s*[\]}}])")
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int
    comma: int | None


class _Container(NamedTuple):
    start: int
    members: list[_Member]
    close: int
    named: dict[str | int, _Member]
    """Of two with one name, the last counts."""


def load(text: str) -> Any:
    """Raises ValueError with the place of the fault, and none of the text."""
    bare = _blanked(_LAST_COMMA, _blanked(_COMMENT, text))
    try:
        return json.loads(bare) if bare.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON at line {error.lineno}") from None


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value whose parent exists. The index after a list's last item appends."""
    if not _blanked(_COMMENT, text).strip():
        text += ("\n" if text and not text.endswith("\n") else "") + EMPTY
    parent = _find(text, keys[:-1])
    if member := parent.named.get(keys[-1]):
        spread = "\n" in text[member.value : member.end]
        rendered = _render(value, _unit(text), _indent_at(text, member.start) if spread else None)
        return text[: member.value] + rendered + text[member.end :]
    return _append(text, parent, keys[-1], value)


def drop(text: str, keys: Keys) -> str:
    """Remove a member, with the space before it and one comma."""
    parent = _find(text, keys[:-1])
    member = parent.named[keys[-1]]
    before, after = text[: member.start], text[member.end :]
    if member.comma is not None:
        after = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(parent.members) > 1 and (comma := parent.members[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    if _ends_in_comment(before.rstrip()) and not after.lstrip(" \t\r").startswith("\n"):
        return before + after.lstrip(" ")
    if len(before.rstrip()) == parent.start + 1 and after.lstrip()[0] in "]}":
        after = after.lstrip()
    return before.rstrip() + after


def is_empty(text: str, keys: Keys) -> bool:
    """Whether a container holds nothing, not even a comment."""
    container = _find(text, keys)
    return not text[container.start + 1 : container.close].strip()


def _append(text: str, parent: _Container, key: str | int, value: object) -> str:
    head = text[: parent.close].rstrip()
    tail, unit = text[len(head) :], _unit(text)
    last = parent.members[-1] if parent.members else None
    outer = _indent_at(text, parent.start)
    indent: str | None = outer + unit
    if last and "\n" in text[parent.start : last.start]:
        indent = _indent_at(text, last.start)
    elif "\n" not in text[parent.start : parent.close]:
        if last or (text.strip() != "{}" and "\n" not in text.strip()):
            indent = None
        else:
            tail = f"\n{outer}{text[parent.close :]}"
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    gap = " " * bool(last) if indent is None else f"\n{indent}"
    added = gap + label + _render(value, unit, indent)
    if last and last.comma is None:
        return f"{head[: last.end]},{head[last.end :]}{added}{tail}"
    return f"{head}{added}{',' * bool(last)}{tail}"


def _render(value: object, unit: str, indent: str | None) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=unit).replace("\n", f"\n{indent}")


def _find(text: str, keys: Keys) -> _Container:
    commented_out = _blanked(_COMMENT, text)
    bare = _blanked(_LAST_COMMA, commented_out)
    container = _container(commented_out, bare, _skip(bare, 0))
    for key in keys:
        container = _container(commented_out, bare, container.named[key].value)
    return container


def _container(text: str, bare: str, start: int) -> _Container:
    """`text` has no comments, and `bare` no trailing commas either."""
    members: list[_Member] = []
    at = _skip(text, start + 1)
    while text[at] not in "]}":
        key: str | int = len(members)
        value = at
        if text[start] == "{":
            key, colon = _DECODER.raw_decode(bare, at)
            value = _skip(text, _skip(text, colon) + 1)
        end = _DECODER.raw_decode(bare, value)[1]
        following = _skip(text, end)
        comma = following if text[following] == "," else None
        members.append(_Member(key, at, value, end, comma))
        at = following if comma is None else _skip(text, comma + 1)
    return _Container(start, members, at, {member.key: member for member in members})


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With spaces for each match outside its first group, so that nothing moves."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _ends_in_comment(text: str) -> bool:
    return not _blanked(_COMMENT, f"{text} x").endswith("x")


def _skip(text: str, at: int) -> int:
    return found.start() if (found := _NOT_SPACE.search(text, at)) else len(text)


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _unit(text: str) -> str:
    first = re.search(r'\n([ \t]+)"', text)
    return first[1] if first else "  "
