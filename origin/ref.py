"""The address of a session, record or part: `desk/orders:claude/k3f9a2xq7m/4/p2`."""

import re
from base64 import b32encode
from functools import lru_cache
from hashlib import sha256
from typing import Protocol, Self

from memspace.origin.errors import BadInput

NAME = r"\w[\w.-]{0,63}"
"""The grammar of a device's or a workspace's name."""
SOURCE = r"[a-z][a-z0-9_-]{0,31}"
SESSION_KEY = r"[a-z0-9]{10}"

_REF = re.compile(
    rf"(?:({NAME})/({NAME}):)?({SOURCE})/({SESSION_KEY})(?:/([0-9]{{1,9}})(?:/p([0-9]{{1,9}}))?)?"
)


@lru_cache(maxsize=256)
def session_key(source: str, session_id: str) -> str:
    """A short hash, so that a ref holds no transcript text and is the same on every device."""
    return b32encode(sha256(f"{source}\0{session_id}".encode()).digest())[:10].decode().lower()


def is_source_name(text: str) -> bool:
    return re.fullmatch(SOURCE, text) is not None


def name_from(text: str, fallback: str) -> str:
    """The nearest thing to `text` that is a valid device or workspace name."""
    return re.sub(r"[^\w.]+", "-", text.lower())[:48].strip("-.") or fallback


class Ref:
    """Records and parts count from 1. The origin is only a hint, and may be empty."""

    __slots__ = ("device", "number", "part", "session", "source", "workspace")

    def __init__(
        self,
        device: str,
        workspace: str,
        source: str,
        session: str,
        number: int | None = None,
        part: int | None = None,
    ) -> None:
        self.device = device
        self.workspace = workspace
        self.source = source
        self.session = session
        self.number = number
        self.part = part

    @classmethod
    def parse(cls, text: "str | Ref") -> Self:
        match = _REF.fullmatch(str(text).strip())
        if match is None:
            raise BadInput(
                f"{str(text)[:80]!r} is not a ref. Copy one from `memspace search`; "
                "it looks like desk/orders:claude/k3f9a2xq7m/4."
            )
        device, workspace, source, session, *numbers = match.groups(default="")
        return cls(device, workspace, source, session, *map(int, filter(None, numbers)))

    @property
    def origin(self) -> str:
        return f"{self.device}/{self.workspace}" if self.device else ""

    def on(self, device: str) -> "Ref":
        """The same address, attributed to `device`."""
        return Ref(device, self.workspace, self.source, self.session, self.number, self.part)

    def at(self, number: int | None = None, part: int | None = None) -> "Ref":
        """Another place in the same session; with no arguments, the session itself."""
        return Ref(self.device, self.workspace, self.source, self.session, number, part)

    def same_place(self, other: "Ref") -> bool:
        """Whatever the origins say, since they are only hints."""
        return (self.session, self.number, self.part) == (other.session, other.number, other.part)

    def __str__(self) -> str:
        text = f"{self.origin}:" if self.device else ""
        text += f"{self.source}/{self.session}"
        if self.number is not None:
            text += f"/{self.number}"
            if self.part is not None:
                text += f"/p{self.part}"
        return text

    def __repr__(self) -> str:
        return f"Ref.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ref) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class HasRef(Protocol):
    @property
    def ref(self) -> Ref: ...


def refs_on(line: str) -> list[Ref]:
    """The refs that a line of our own output stands for: in JSON each `ref`, else its first word.

    A ref that a snippet merely quotes is not among them.
    """
    words = re.findall(r'(?<!\\)"ref": ?"([^"]+)"', line) or re.findall(r"^ ?(?:\d+ +)?(\S+)", line)
    return [Ref.parse(word) for word in words if _REF.fullmatch(word)]
