"""A host's settings file in memory: read it, change values, and get its bytes back."""

import codecs
from pathlib import Path
from types import ModuleType
from typing import Any

from memspace.client.hosts import jsonc
from memspace.client.hosts.files import Unusable
from memspace.client.hosts.jsonc import Keys


class Settings:
    """Each edit is read back, and refused if it altered any value but its own."""

    def __init__(self, path: Path, data: bytes | None) -> None:
        self.path = path
        self._original = data
        self._format: ModuleType = jsonc
        if path.suffix == ".toml":
            from memspace.client.hosts import toml

            self._format = toml
        self._encoding = "utf-8-sig" if data and data.startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            text = self._format.EMPTY if data is None else data.decode(self._encoding)
        except UnicodeDecodeError:
            raise Unusable(path, "it is not UTF-8") from None
        crlf = text.count("\r\n") == text.count("\n") > 0 and "\r\r" not in text
        self._newline = "\r\n" if crlf else "\n"
        self._text: str = text.replace(self._newline, "\n")
        self._first_text = self._text
        self._values = self._load(self._text)
        if not isinstance(self._values, dict):
            raise Unusable(path, "it does not hold an object")

    def data(self) -> bytes | None:
        if self._text == self._first_text:
            return self._original
        return self._text.replace("\n", self._newline).encode(self._encoding)

    def get(self, *keys: str | int) -> Any:
        """None where there is no such value."""
        value = self._values
        for depth, key in enumerate(keys):
            if value is None:
                break
            if isinstance(value, dict) and isinstance(key, str):
                value = value.get(key)
            elif isinstance(value, list) and isinstance(key, int):
                value = value[key] if key < len(value) else None
            else:
                name = ".".join(map(str, keys[:depth]))
                kind = "an object" if isinstance(key, str) else "a list"
                raise Unusable(self.path, f"its {name} is not {kind}")
        return value

    def put(self, keys: Keys, value: object) -> None:
        """Missing parents are made. The index after a list's last item appends."""
        if self.get(*keys) == value:
            return
        parent, key = self.get(*keys[:-1]), keys[-1]
        if parent is None:
            self.put(keys[:-1], {key: value} if isinstance(key, str) else [value])
            return
        if isinstance(key, str):
            parent[key] = value
        else:
            parent[key : key + 1] = [value]
        self._accept(self._format.put(self._text, keys, value))

    def drop(self, keys: Keys) -> None:
        """Parents that this leaves empty go too."""
        if self.get(*keys) is None:
            return
        del self.get(*keys[:-1])[keys[-1]]
        self._accept(self._format.drop(self._text, keys))
        # `_accept` overlooks an empty table that was left behind.
        if isinstance(keys[-1], str) and self.get(*keys) is not None:
            name = ".".join(map(str, keys))
            raise Unusable(self.path, f"its {name} is written in a way that cannot be removed")
        parent = keys[:-1]
        if parent and self.get(*parent) in ({}, []) and self._format.is_empty(self._text, parent):
            self.drop(parent)

    def _accept(self, text: str) -> None:
        values = self._load(text)
        if _leaves(values) != _leaves(self._values):
            raise Unusable(self.path, "its layout cannot be changed without changing other values")
        self._text, self._values = text, values

    def _load(self, text: str) -> Any:
        try:
            return self._format.load(text)
        except ValueError as error:
            raise Unusable(self.path, error) from None
        except RecursionError:
            raise Unusable(self.path, "it is nested too deeply") from None


def _leaves(value: object, keys: Keys = ()) -> dict[Keys, str]:
    """Empty tables do not count, since TOML's implicit ones vanish with their last member."""
    if not isinstance(value, dict):
        return {keys: repr(value)}
    below = (_leaves(item, (*keys, key)) for key, item in value.items())
    return {path: leaf for leaves in below for path, leaf in leaves.items()}
