"""What taking an entry out cannot know: whether its file, folder or empty section was there before.

A receipt holds the difference between the file as it was and the file with our entries taken out
again. That is brackets, spaces and section names, so no key in the file is ever copied.
"""

import re
from difflib import SequenceMatcher
from hashlib import sha256
from pathlib import Path

import msgspec

from memspace.node.system.home import Home, write_private

_FILE = "hosts.json"
_TOKEN = re.compile(rb"\w+|.", re.DOTALL)


class _Receipt(msgspec.Struct):
    cleaned: str
    """The digest of the file without our entries. If that changes, the receipt is void."""
    splices: list[tuple[int, int, bytes]] | None
    """Token ranges, with what stood there. None if there was no file."""


class Receipts(msgspec.Struct):
    files: dict[str, _Receipt] = {}
    folders: list[str] = []
    """Those that we made."""

    @staticmethod
    def load(home: Home) -> "Receipts":
        try:
            return msgspec.json.decode((home.path / _FILE).read_bytes(), type=Receipts)
        except (OSError, msgspec.DecodeError):
            return Receipts()

    def save(self, home: Home) -> None:
        write_private(home.create() / _FILE, msgspec.json.encode(self))

    def note(self, path: Path, cleaned: bytes | None, original: bytes | None) -> None:
        if cleaned is not None and cleaned != original:
            splices = None if original is None else _splices(cleaned, original)
            self.files[str(path)] = _Receipt(sha256(cleaned).hexdigest(), splices)
        else:
            self.files.pop(str(path), None)

    def original(self, path: Path, cleaned: bytes | None) -> bytes | None:
        receipt = self.files.get(str(path))
        if cleaned is None or receipt is None or receipt.cleaned != sha256(cleaned).hexdigest():
            return cleaned
        if receipt.splices is None:
            return None
        tokens = _TOKEN.findall(cleaned)
        for start, end, old in reversed(receipt.splices):
            tokens[start:end] = [old]
        return b"".join(tokens)


def _splices(cleaned: bytes, original: bytes) -> list[tuple[int, int, bytes]]:
    new, old = _TOKEN.findall(cleaned), _TOKEN.findall(original)
    start = _in_common(new, old)  # the matcher is slow on a long file
    end = _in_common(new[start:][::-1], old[start:][::-1])
    new, old = new[start : len(new) - end], old[start : len(old) - end]
    return [
        (start + a, start + b, b"".join(old[c:d]))
        for action, a, b, c, d in SequenceMatcher(None, new, old).get_opcodes()
        if action != "equal"
    ]


def _in_common(one: list[bytes], other: list[bytes]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
