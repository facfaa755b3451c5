"""A distinct shell command, and how such commands are matched and ranked."""

import math
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from memspace.origin.answer import DeviceState
from memspace.origin.ref import Ref

_HOUR = 3600
_USE, _AGE, _LENGTH, _PROJECT = 0.5, 0.4, 0.3, 1.0
_WORD_START, _WHOLE_WORD, _LINE_START, _AS_TYPED = 3.0, 0.5, 1.0, 1.0


class Command(Struct, kw_only=True):
    """All but the count tells of its last run."""

    text: str
    count: Annotated[int, Meta(ge=1, le=2**56)] = 1
    time: datetime | None = None
    device: str = ""
    workspace: str = ""
    project: str = ""
    cwd: str | None = None
    exit_code: int | None = None
    ref: Ref
    masked: bool = False
    """A mask stands for a secret in its text, so it will not run as it is."""


class Commands(Struct):
    commands: list[Command]
    devices: list[DeviceState]
    total: int = 0
    """How many match. With `more`, at least this many do."""
    more: bool = False


def fragments_of(text: str) -> list[str]:
    return text.casefold().split()


def score(folded: str, fragments: Sequence[str], count: int, age: float, is_here: bool) -> float:
    """`age` is in seconds. With no fragments, the newest is the best."""
    if not fragments:
        return -abs(age)
    fit = 0.0
    for fragment in fragments:
        start = folded.find(f" {fragment}") + 1 or folded.find(fragment)
        if folded.startswith(fragment):
            start, fit = 0, fit + _LINE_START
        if start <= 0 or not folded[start - 1].isalnum():
            end = start + len(fragment)
            fit += _WORD_START + _WHOLE_WORD * (not folded[end : end + 1].isalnum())
    return (
        fit / len(fragments)
        + _AS_TYPED * (" ".join(fragments) in folded)
        + _USE * math.log(count)
        - _AGE * math.log1p(abs(age) / _HOUR)
        - _LENGTH * math.log1p(len(folded))
        + _PROJECT * is_here
    )


def merge(commands: Iterable[Command], text: str, projects: Sequence[str]) -> list[Command]:
    """Each text once, the best first. Of two that score alike, the earlier stays ahead."""
    distinct: dict[str, Command] = {}
    for command in commands:
        if held := distinct.get(command.text):
            last = max(held, command, key=_seconds)
            is_same_run = held.time and held.time == command.time  # as when atuin syncs
            count = max(held.count, command.count) if is_same_run else held.count + command.count
            command = replace(last, count=count)
        distinct[command.text] = command
    fragments, now = fragments_of(text), time.time()
    return sorted(
        distinct.values(),
        key=lambda c: (
            -score(c.text.casefold(), fragments, c.count, now - _seconds(c), c.project in projects)
        ),
    )


def first_of(ranked: Sequence[Command], text: str, limit: int) -> list[Command]:
    """One that is the very text gets the last place, since no further fragment could reach it."""
    whole = [command for command in ranked[limit:] if command.text == text.strip() and limit > 1]
    return [*ranked[: limit - len(whole)], *whole]


def _seconds(command: Command) -> float:
    return command.time.timestamp() if command.time else 0.0
