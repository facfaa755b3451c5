"""Paths as tools record them, which may be from another system or long gone."""

import posixpath
import re
import sys
import unicodedata
from functools import lru_cache

from memspace.origin.plain_text import whole_characters

_WINDOWS = re.compile(r"(?:\\\\\?\\)?(?:([A-Za-z]):[\\/]|\\\\)")
_NORMAL = re.compile(r"(?:/(?!\.\.?(?:/|\Z))[ -.0-~]++)++")
_IGNORING_CASE = ("darwin", "win32")


def normalise(path: str) -> str:
    """With forward slashes and no dots, so that equal places compare equal."""
    if _NORMAL.fullmatch(path):
        return path
    if windows := _WINDOWS.match(path):
        drive = f"{windows[1].upper()}:/" if windows[1] else "//"
        path = drive + path[windows.end() :].replace("\\", "/")
    return posixpath.normpath(path if path.isascii() else whole_characters(path))


def comparable(path: str) -> str:
    """Equal for two normalised paths that their file system may take for one."""
    path = path if path.isascii() else unicodedata.normalize("NFC", path)
    return path.casefold() if sys.platform in _IGNORING_CASE or is_on_windows(path) else path


def is_on_windows(path: str) -> bool:
    return _WINDOWS.match(path) is not None or path.startswith("//")


def is_absolute(path: str) -> bool:
    return path.startswith("/") or _WINDOWS.match(path) is not None


@lru_cache(maxsize=4096)  # a session names the same few again and again
def resolve(path: str, cwd: str | None) -> str:
    if is_absolute(path) or not cwd:
        return normalise(path)
    return normalise(f"{cwd.removesuffix('/')}/{path}")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def relative_to(path: str, folder: str | None) -> str:
    """Relative if it lies in the folder, else as it is."""
    inside = folder and path != folder and is_within(path, folder)
    return posixpath.relpath(path, folder) if inside else path


def ancestors(path: str) -> list[str]:
    """The path and the folders above it, deepest first, without the root."""
    found = []
    while path.strip("/") and "/" in path:
        found.append(path)
        path = path.rpartition("/")[0]
    return found
