"""Which store this device uses, and its keys. A service inherits no shell's variables.

The file is private and enters no backup: a backup travels, and the keys are quick to give again.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from memspace.node.copies.store import backends
from memspace.node.copies.store.backends import ROOT, Store, StoreDown
from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import locked
from memspace.origin.errors import BadInput

MARKER = f"{ROOT}/memspace.txt"
"""Without it, a bucket that is gone would look like one with nothing new."""
_MARKER_TEXT = b"A memspace store. All that it holds is sealed.\n"
_LONGEST_WAIT_SECONDS = 3600


class Setting(Struct, frozen=True):
    url: str
    variables: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<Setting {self.url}>"

    def open(self) -> Store:
        store = backends.open_store(self.url, self.variables)
        if store.get(MARKER) is None:
            raise StoreDown(
                f"There is no store at {self.url} any more. Bring it back, or run "
                "`memspace store set` to start it anew.",
                for_host=f"There is no store at {self.url}. Check that this host has the folder "
                "or the AWS_* variables of the device that made the token.",
            )
        return store


class StoreSettings:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.folder = home.path / "store"
        """For all that this device remembers of the store."""
        self._path = self.folder / "settings.json"
        self._withdrawal = self.folder / "withdrawal"

    def get(self) -> Setting | None:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Setting)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreDown(f"Cannot read {self._path}: {error.strerror}. Mend that.") from None
        except msgspec.DecodeError:
            raise StoreDown(f"{self._path} is damaged. Run `memspace store set` again.") from None

    def prepare(self, text: str, environment: Mapping[str, str]) -> Setting:
        """Raises unless the store can be written, read and listed."""
        url = backends.store_url(text)
        root = backends.folder_at(url)
        setting = Setting(url, {} if root else backends.aws_variables(environment))
        if root:
            _create(root)
        store = backends.open_store(url, setting.variables)
        store.put(MARKER, _MARKER_TEXT)
        store.list(f"{ROOT}/none")
        setting.open()
        return setting

    def save(self, setting: Setting) -> None:
        with self.locked():
            write_private(self._path, msgspec.json.encode(setting))

    def clear(self) -> None:
        """The counters stay, or an old head could be replayed once a store is set again."""
        if self._path.exists():
            with self.locked():
                self._path.unlink(missing_ok=True)
                for spool in self._home.path.glob("copies/*.incoming"):
                    shutil.rmtree(spool, ignore_errors=True)

    def note_withdrawal(self) -> None:
        """Needs no lock. Each is told from the last, since a push under way may have missed it."""
        write_private(self._withdrawal, os.urandom(16))

    def withdrawal(self) -> bytes | None:
        """The latest erasure, narrowed grant or removal, unless the store has had it."""
        with suppress(FileNotFoundError):
            return self._withdrawal.read_bytes()
        return None

    def settle_withdrawal(self, pushed: bytes | None) -> None:
        if pushed and pushed == self.withdrawal():
            self._withdrawal.unlink(missing_ok=True)

    def locked(self, wait: float = _LONGEST_WAIT_SECONDS) -> AbstractContextManager[None]:
        self._home.create()
        self.folder.mkdir(mode=0o700, exist_ok=True)
        return locked(self.folder / "lock", wait)


def _create(root: Path) -> None:
    try:
        (root / ROOT).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot use {root}: {error.strerror}. Name a folder of yours.") from None
