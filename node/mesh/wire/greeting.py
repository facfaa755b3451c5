"""What comes down an ssh connection before TLS: what the shell prints, then `node stdio`'s line."""

import re

import msgspec

PROGRAM_MARK = "memspace-program:"
"""The remote command prints it, with the path of the memspace that it is about to run."""
MOST_BEFORE = 1 << 20

_MARK = b"memspace-stdio:"
_LINE = re.compile(rb"^" + _MARK + rb"(\{.*\})\r?\n", re.MULTILINE)
_PROGRAM = re.compile(PROGRAM_MARK.encode() + rb"(/[\w./+@ -]{1,500})\r?\n")
"""It is put into later commands, between double quotes."""


class Greeting(msgspec.Struct, frozen=True, omit_defaults=True):
    certificate: str = ""
    secret: str = ""
    """With the certificate, only when pairing. It takes the place of a spoken code."""

    def line(self) -> bytes:
        return b"\n" + _MARK + msgspec.json.encode(self) + b"\n"


def find_greeting(received: bytes) -> Greeting | None:
    for line in _LINE.finditer(received):
        try:
            return msgspec.json.decode(line[1], type=Greeting)
        except (ValueError, RecursionError):
            continue
    return None


def find_program(received: bytes) -> str | None:
    return match[1].decode() if (match := _PROGRAM.search(received)) else None
