"""Changes other programs' files, all of them or none, in a way that can be undone byte for byte.

Taking an entry out cannot tell whether its file, folder or empty section was there before. So a
receipt holds the difference between the file as it was and the file with our entries taken out
again. That is brackets, spaces and section names, so no key in the file is ever copied.
"""

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from difflib import SequenceMatcher
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec

from memspace.node.system.home import Home, write_private
from memspace.origin.errors import MemspaceError

_RECEIPTS = "hosts.json"
_TOKEN = re.compile(rb"\w+|.", re.DOTALL)


class Unusable(MemspaceError):
    """A file that cannot be edited safely."""

    def __init__(self, path: Path | str | None, reason: object) -> None:
        self.path, self.reason = path, str(reason)
        advice = "Fix the file, or name only the other hosts."
        super().__init__(f"Cannot edit {path}: {reason}. Nothing was changed. {advice}")


def explain(error: Exception) -> str:
    """For one step among several, of which the others may have changed something."""
    if isinstance(error, Unusable):
        return f"Cannot edit {error.path}: {error.reason}. Mend that, and run this again."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Mend that, and run this again."
    return str(error)


class _Receipt(msgspec.Struct):
    cleaned: str
    """The digest of the file without our entries. If that changes, the receipt is void."""
    splices: list[tuple[int, int, bytes]] | None
    """Token ranges, with what stood there. None if there was no file."""


class _Receipts(msgspec.Struct):
    files: dict[str, _Receipt] = {}
    folders: set[str] = set()
    """Those that we made."""
    added: dict[str, list[str]] = {}
    """The names of our settings that look just like the user's own, by where they are."""


class _Edit(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None


class Edits:
    """New contents for files, held in memory until they are applied. None is no file."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._edits: dict[Path, _Edit] = {}
        self._saved = _read_receipts(home)
        self._receipts = dict(self._saved.files)
        self.added = dict(self._saved.added)

    def current(self, path: Path) -> bytes | None:
        edit = self._edits.get(path.resolve())  # two hosts may share a file, by a link
        return edit.after if edit else read(path)

    def stage(self, path: Path, data: bytes | None) -> None:
        edit = self._edits.get(path.resolve()) or _Edit(path, read(path), data)
        self._edits[path.resolve()] = edit._replace(after=data)

    def note_original(self, path: Path, cleaned: bytes | None, original: bytes | None) -> None:
        self._receipts.pop(str(path), None)
        if cleaned is not None and cleaned != original:
            splices = None if original is None else _splices(cleaned, original)
            self._receipts[str(path)] = _Receipt(sha256(cleaned).hexdigest(), splices)

    def original(self, path: Path, cleaned: bytes | None) -> bytes | None:
        receipt = self._receipts.get(str(path))
        if cleaned is None or receipt is None or receipt.cleaned != sha256(cleaned).hexdigest():
            return cleaned
        if receipt.splices is None:
            return None
        tokens = _TOKEN.findall(cleaned)
        for start, end, old in reversed(receipt.splices):
            tokens[start:end] = [old]
        return b"".join(tokens)

    def apply(self) -> None:
        """All of it or none. A file that changed since it was read is not overwritten."""
        self._write(self._edits.values(), _Receipts(self._receipts, added=self.added))

    def undo(self) -> None:
        """Put back the bytes that `apply` replaced."""
        edits = [_Edit(path, after, before) for path, before, after in self._edits.values()]
        self._write(edits, self._saved)

    def _write(self, edits: Iterable[_Edit], receipts: _Receipts) -> None:
        edits = [edit for edit in edits if edit.before != edit.after]
        if not edits:
            return
        self._home.create()
        with making_folders(self._home, [edit.path for edit in edits]):
            with ExitStack() as rollback:
                for path, before, after in edits:
                    _replace(path, before, after)
                    rollback.callback(write, path, before)
                rollback.pop_all()
            _save_receipts(self._home, files=receipts.files, added=receipts.added)


@contextmanager
def making_folders(home: Home, files: Iterable[Path], known: Iterable[str] = ()) -> Iterator[None]:
    """Around a change that may write these. Each folder that we ever made goes once it is empty."""
    parents = (folder for path in files for folder in Path(os.path.realpath(path)).parents)
    made = _read_receipts(home).folders.union(known, (str(p) for p in parents if not p.exists()))
    _save_receipts(home, folders=made)
    try:
        yield
    finally:
        for folder in sorted(made, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        _save_receipts(home, folders=set(filter(os.path.exists, _read_receipts(home).folders)))


def is_linked(path: Path) -> bool:
    """The file has another name, as among the user's dotfiles, and so is not ours to delete."""
    return path.is_symlink() or (path.exists() and path.stat().st_nlink > 1)


def is_read_only(path: Path) -> bool:
    return path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK))


def read(path: Path) -> bytes | None:
    """None when there is no such file."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise Unusable(path, "it is not a file")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Unusable(path, (error.strerror or "it cannot be read").lower()) from None


def write(path: Path, data: bytes | None) -> None:
    """Through any link, keeping the mode and owner. None deletes the file.

    It takes one step, unless the file has hard links, which replacing it would break.
    """
    target = Path(os.path.realpath(path))
    if data is None:
        target.unlink(missing_ok=True)
        return
    old = target.stat() if target.exists() else None
    if is_read_only(target):
        raise PermissionError(errno.EACCES, "It is read-only")
    if old and old.st_nlink > 1:
        with ExitStack() as rollback:
            rollback.callback(_overwrite, target, target.read_bytes())
            _overwrite(target, data)
            rollback.pop_all()
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    write_private(target, data)
    if old:
        with suppress(OSError, AttributeError):
            os.chmod(target, stat.S_IMODE(old.st_mode))
            os.chown(target, old.st_uid, old.st_gid)


def _overwrite(path: Path, data: bytes) -> None:
    """The file is cut last, so that on a full disk the old bytes still have their room."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _replace(path: Path, before: bytes | None, after: bytes | None) -> None:
    if read(path) != before:
        raise MemspaceError(f"{path} changed meanwhile. Nothing was changed. Try again.")
    try:
        write(path, after)
    except OSError as error:
        raise Unusable(path, (error.strerror or "it cannot be written").lower()) from None


def _read_receipts(home: Home) -> _Receipts:
    try:
        return msgspec.json.decode((home.path / _RECEIPTS).read_bytes(), type=_Receipts)
    except (OSError, msgspec.DecodeError):
        return _Receipts()


def _save_receipts(home: Home, **changes: object) -> None:
    saved = _read_receipts(home)
    if (changed := msgspec.structs.replace(saved, **changes)) != saved:
        write_private(home.create() / _RECEIPTS, msgspec.json.encode(changed))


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
