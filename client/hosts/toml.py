"""Edits TOML, so that the rest of the file is kept."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError
from tomlkit.items import InlineTable

from memspace.client.hosts.jsonc import Keys

EMPTY = ""
_DOT = r"[ \t]*\.[ \t]*"
_ANY_KEY = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""


def load(text: str) -> Any:
    """Raises ValueError with the place of the fault, and none of the text."""
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        place = f" at line {error.line}" if isinstance(error, ParseError) else ""
        raise ValueError(f"it is not valid TOML{place}") from None


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value whose parent exists."""
    if isinstance(value, dict):
        # tomlkit would put a new table between the next one and the comment above that.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        nested: Any = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
        appended = text + gap + tomlkit.dumps(nested)
        with suppress(ValueError):  # an inline table cannot be continued
            load(appended)
            return appended
    document = tomlkit.parse(text)
    _table(document, keys[:-1])[keys[-1]] = _inline(value)
    return document.as_string()


def drop(text: str, keys: Keys) -> str:
    """A table is emptied and loses its header, since deleting it takes the comments after it."""
    document = tomlkit.parse(text)
    parent = _table(document, keys[:-1])
    name = _DOT.join(rf"""["']?{re.escape(str(key))}["']?""" for key in keys)
    at_any_depth = rf"{name}(?:{_DOT}{_ANY_KEY})*"
    header = re.compile(rf"(?:^\n)?^[ \t]*\[[ \t]*{at_any_depth}[ \t]*\].*\n?", re.MULTILINE)
    if header.search(text):
        _clear(parent[keys[-1]])
        return header.sub("", document.as_string())
    del parent[keys[-1]]
    return document.as_string()


def is_empty(text: str, keys: Keys) -> bool:
    return not _table(load(text), keys)


def _table(table: Any, keys: Keys) -> Any:
    return reduce(lambda outer, key: outer[key], keys, table)


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _clear(table: Any) -> None:
    for key in list(table):
        item = table[key]
        if isinstance(item, Mapping) and not isinstance(item, InlineTable):
            _clear(item)
        else:
            del table[key]
