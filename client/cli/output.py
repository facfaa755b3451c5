"""Printing. Text from transcripts and peers is never read as markup or control codes."""

import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import zip_longest
from shutil import get_terminal_size
from textwrap import wrap
from typing import TYPE_CHECKING, Any, TypeVar

import click

from memspace.client.cli.caller import Caller
from memspace.origin.plain_text import plain

if TYPE_CHECKING:
    from memspace.client.api.sets import Missing
    from memspace.origin.answer import DeviceState, Expansions

T = TypeVar("T")

_GUTTER = "  "
_NARROWEST = 8
_QUIET_SECONDS = 0.4


def wants_colour() -> bool:
    dumb = os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and not dumb


def paint(text: object, **style: Any) -> str:
    """Plain text, in a `click.style` when the output is a terminal that wants colour."""
    safe = plain(str(text))
    return click.style(safe, **style) if style and wants_colour() else safe


def print_folded(line: str, indent: int = 0) -> None:
    """On a terminal, a painted line is broken between words, and goes on at `indent`."""
    if not sys.stdout.isatty():
        print(line)
        return
    width, used = get_terminal_size().columns, 0
    pieces: list[str] = []
    for gap, word in re.findall("( *)([^ ]+)", line):
        size = len(click.unstyle(word))
        if used > indent and used + len(gap) + size > width >= indent + size:
            gap, used = "\n" + " " * indent, indent + size
        else:
            used = (used + len(gap) + size - 1) % width + 1
        pieces += (gap, word)
    print("".join(pieces))


def print_json(value: object) -> None:
    from memspace.origin.answer import as_json

    print(as_json(value), flush=True)


def print_result(value: object, as_json: bool, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        print(text, flush=True)


def print_listing(
    items: Sequence[T], as_json: bool, empty: str, columns: dict[str, Callable[[T], object]]
) -> None:
    if as_json or not items:
        print_result(items, as_json, empty)
    else:
        print_table(list(columns), ([cell(item) for cell in columns.values()] for item in items))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal that is too narrow for it, cells are folded within their columns."""
    cells = [list(headings), *([" ".join(paint(cell).split()) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(headings))]
    if sys.stdout.isatty():
        _narrow(widths, cells)
    for row in cells:
        for pieces in zip_longest(*map(_folded, row, widths), fillvalue=""):
            line = _GUTTER.join(map(str.ljust, pieces, widths)).rstrip()
            print(paint(line, dim=True) if row is cells[0] else line)


def _narrow(widths: list[int], cells: list[list[str]]) -> None:
    """The widest column gives way, until they fit the terminal.

    Those of one length throughout, such as times, go last; and a word, which may be a ref to be
    copied, is broken only when nothing else will do.
    """
    room = get_terminal_size().columns - len(_GUTTER) * (len(widths) - 1)
    columns = list(zip(*cells, strict=True))
    words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    ragged = [len(set(map(len, column[1:]))) > 1 for column in columns]
    gently = [
        word if rag else width for word, rag, width in zip(words, ragged, widths, strict=True)
    ]
    for least in (gently, words, [_NARROWEST] * len(widths)):
        while sum(widths) > room and (able := [n for n, w in enumerate(widths) if w > least[n]]):
            widths[max(able, key=widths.__getitem__)] -= 1


def _folded(cell: str, width: int) -> list[str]:
    return [cell] if len(cell) <= width else wrap(cell, width, break_on_hyphens=False)


def say(message: str) -> None:
    """Progress, advice and warnings go to standard error."""
    sys.stdout.flush()
    print(plain(message), file=sys.stderr, flush=True)


def print_expansions(expanded: "Expansions") -> None:
    from memspace.origin.answer import describe_expansions

    if expanded:
        print_folded(paint(describe_expansions(expanded), dim=True), 2)


def print_devices(devices: Sequence["DeviceState"]) -> None:
    for device in devices:
        well = device.state == "live" and not device.note
        text = device.describe()
        print_folded(paint(text, dim=True) if well else paint(text, fg="yellow"), 2)


def warn_of_missing(missing: Iterable["Missing"]) -> None:
    for each in missing:
        say(each.describe())


def warn_of_silence(devices: Iterable["DeviceState"]) -> None:
    for device in devices:
        if device.state != "live" or device.note:
            say(device.describe())


class _Held(io.StringIO):
    def isatty(self) -> bool:
        return True


@contextmanager
def paged(caller: Caller) -> Iterator[None]:
    """Leaves a terminal's output to the pager, if it turns out longer than the screen."""
    held = _Held()
    try:
        with redirect_stdout(held):
            yield
    finally:
        if _fits(text := held.getvalue()):
            sys.stdout.write(text)
        else:
            caller.to_page = text


def _fits(text: str) -> bool:
    columns, rows = get_terminal_size()
    lines = click.unstyle(text).splitlines()
    return sum(1 + max(0, len(line) - 1) // columns for line in lines) < rows


@contextmanager
def progress_bar(
    label: str = "Archiving", in_bytes: bool = True
) -> Iterator[Callable[[int, int], None] | None]:
    """It appears only on a terminal, and only for work long enough to need one."""
    if not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    with ExitStack() as stack:
        bar: Callable[[int, int], None] | None = None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and done < total and time.monotonic() - started > _QUIET_SECONDS:
                bar = _start_bar(stack, label, in_bytes)
            if bar:
                bar(done, total)

        yield report


def _start_bar(stack: ExitStack, label: str, in_bytes: bool) -> Callable[[int, int], None]:
    from rich import console, progress

    amount = progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn()
    columns = progress.BarColumn(), amount, progress.TimeRemainingColumn()
    display = progress.Progress(
        label, *columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4
    )
    task = stack.enter_context(display).add_task(label)
    return lambda done, total: display.update(task, completed=done, total=total)
