"""One command of a history, the record that it becomes, and how it is recognised again."""

import socket
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from hashlib import blake2b, sha256
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from memspace.node.sources.events import Turn
from memspace.origin.record import Part
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import Span, mask

SHELL, ATUIN, HOOK = 1, 2, 4
WITNESSES = {"terminal": HOOK, "atuin": ATUIN} | dict.fromkeys(
    ("bash", "zsh", "fish", "powershell", "nushell"), SHELL
)
"""The sources that may tell of one run of a command. A greater one tells more."""

_LONGEST_MS = 10 * 365 * 86_400_000
# Not the owner's rules: editing those must not make old commands look new.
_REDACTOR = Redactor()
RULES = _REDACTOR.version


class Entry(Struct, gc=False):
    text: str
    time: datetime | None = None
    duration_ms: int | None = None
    offset: int = 0
    """The byte of its file at which it starts."""
    unfinished: bool = False
    """The file ends before it does."""

    @property
    def is_off_the_record(self) -> bool:
        """A leading space keeps a command out of memspace, though its shell may save it."""
        return self.text.startswith(" ")

    @property
    def milliseconds(self) -> int | None:
        return None if self.time is None else round(self.time.timestamp() * 1e6) // 1000


class CommandRun(NamedTuple):
    identity: str
    digest: int
    """Or minus its length, where the hook was to write nothing more of it."""
    time: int
    timed: bool = True
    """If not, `time` is only when its file was saved."""
    lengths: tuple[int, ...] = ()
    """A shell counts characters or bytes, by its locale."""


def runs_in(turn: Turn, identity: str) -> list[CommandRun]:
    """Those of a turn's lines have identities that begin with its own."""
    if turn.lines:
        return [
            CommandRun(f"{identity}.{digest:x}.{count}", digest, time)
            for digest, same in groupby(sorted(turn.lines), itemgetter(0))
            for count, (_, time) in enumerate(same)
        ]
    entry = Entry(turn.parts[0].text.strip() if turn.parts else "", turn.time)
    if entry.milliseconds is None or not entry.text:
        return []
    lengths = {len(entry.text), len(entry.text.encode(errors="replace"))}
    return [CommandRun(identity, digest_of(entry.text), entry.milliseconds, True, (*lengths,))]


def as_turn(
    entry: Entry, key: str, session_id: str, cwd: str | None = None, exit_code: int | None = None
) -> Turn:
    part = Part("command", entry.text, exit_code=exit_code)
    if exit_code is not None:
        part.status = "failure" if exit_code else "success"
    turn = Turn(session_id=session_id, key=key, parts=[part], time=entry.time, cwd=cwd)
    if entry.duration_ms is not None and 0 <= entry.duration_ms < _LONGEST_MS:
        part.duration_ms = entry.duration_ms
        turn.ended = entry.time and entry.time + timedelta(milliseconds=entry.duration_ms)
    return turn


def day_session(time: datetime | None) -> str:
    """Tagged with the machine, since each has its own history of the same day."""
    return f"{time.astimezone().date() if time else 'undated'}-{machine_tag()}"


@cache
def machine_tag() -> str:
    return sha256(socket.gethostname().encode(errors="replace")).hexdigest()[:6]


def lines_of(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each line's offset, and the line without its ending or the NULs that a crash leaves."""
    offset = 0
    for line in data.removesuffix(b"\n").split(b"\n"):
        yield offset, line.removesuffix(b"\r").lstrip(b"\0")
        offset += len(line) + 1


def digests_of(commands: Sequence[str]) -> list[int]:
    """They keep no text, and nothing of a secret."""
    distinct = list(dict.fromkeys(commands))
    found = _REDACTOR.find_each(distinct)
    digests = dict(zip(distinct, map(_digest, distinct, found), strict=True))
    return [digests[command] for command in commands]


def digest_of(command: str) -> int:
    return digests_of([command])[0]


def _digest(command: str, secrets: Sequence[Span]) -> int:
    """Blind to spacing, which shells tidy as they save. It fits an SQLite integer."""
    text = mask(command, secrets) if secrets else command
    data = " ".join(text.split()).encode(errors="replace")
    return int.from_bytes(blake2b(data, digest_size=8).digest()) >> 1
