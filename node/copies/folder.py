"""Where an offline copy lies, and the lease that says what it may hold and until when.

The lease is a small file beside the copy's archive, so that looking at it costs next to nothing.
"""

import os
import re
import shutil
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from memspace.node.copies.silence import count_silence
from memspace.node.mesh.devices.peers import Peer
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.wire.requests import CopiedWorkspace
from memspace.node.system.home import Home, write_private
from memspace.node.system.locks import locked
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.node.copies.copy import Copy

LONGEST_WITHOUT_CONTACT = timedelta(days=90)

FOLDER, LEASE, DOUBTED, MINE = "copies", "lease.json", "doubted", "mine"
LEASE_ENDS = "without contact, the copy's lease ends on"

_WARNING = timedelta(days=14)
_LEAST_SILENCE = timedelta(days=1)
"""Before anything is deleted, since the clock may have been wrong at the last contact too."""
_UNCOUNTED = timedelta(hours=1)
_FINGERPRINT = re.compile("[0-9a-f]{64}")


class Lease(msgspec.Struct, kw_only=True):
    workspaces: list[CopiedWorkspace] = msgspec.field(name="loans")
    terms: str | None
    """The owner's digest of the last offer that was carried out."""
    contact: datetime
    as_of: datetime
    """When the copy last held everything, or when it was begun."""
    finished: bool
    """Whether the last transfer ended. Only then are the workspaces' cursors the copy's own."""
    was_whole: bool = False
    """Whether it holds all that there was at `as_of`, even while a later transfer goes on."""
    settled: bool = True
    """False while the copy's files may hold traces of what it has dropped."""
    summary: str | None = None
    """One cursor for all these workspaces, if the owner gave one."""
    counter: int = 0
    """It holds all that the owner had put in a store up to this one."""
    mine: bool = False
    """Of one of my own devices, so that silence does not end it. The folder says so."""

    def end_of(self, held: CopiedWorkspace) -> datetime | None:
        lapse = None if self.mine or held.keep else self.contact + LONGEST_WITHOUT_CONTACT
        return min(filter(None, (lapse, held.expires)), default=None)

    def in_force(self) -> list[CopiedWorkspace]:
        """By this machine's clock, which is enough to hide the rest."""
        now = datetime.now(UTC)
        return [each for each in self.workspaces if not (end := self.end_of(each)) or end > now]

    def first_end(self) -> datetime | None:
        return min(filter(None, map(self.end_of, self.workspaces)), default=None)

    def warning(self) -> str | None:
        """Of an end that silence brings, and that is near."""
        end = self.contact + LONGEST_WITHOUT_CONTACT
        if end - datetime.now(UTC) > _WARNING or end not in map(self.end_of, self.in_force()):
            return None
        return f"{LEASE_ENDS} {end.astimezone():%Y-%m-%d}"


class CopyFolder:
    """One owner's place. Its path is made of the key's fingerprint, never of what the peer says."""

    def __init__(self, home: Home, fingerprint: str, config: Path | None = None) -> None:
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise ValueError("not a fingerprint")
        self._config = config or home.config
        self.path = home.path / FOLDER / fingerprint
        self._lease = self.path / LEASE
        self._doubt = self.path / DOUBTED
        self._mine = self.path / MINE
        self._aside = self.path.with_suffix(".damaged")
        self._heard = self.path.with_suffix(".heard")
        self._unordered = self.path.with_suffix(".unordered")
        self.spool = self.path.with_suffix(".incoming")
        """For a store's objects, until all that are needed have come."""

    def lease(self) -> Lease | None:
        """None if there is no copy that may be used."""
        try:
            lease = msgspec.json.decode(self._lease.read_bytes(), type=Lease)
            lease.mine = _may_exist(self._mine)
        except (OSError, msgspec.DecodeError):
            return None
        return lease

    def has_lease(self) -> bool:
        """Without reading it, which goes through every workspace."""
        return _may_exist(self._lease)

    def drop_expired(self) -> Lease | None:
        """What cannot go just now is outside `in_force()` anyway."""
        lease = self.lease()
        if lease is None:
            return None
        left = self._not_ended(lease)
        if lease.settled and left == lease.workspaces:
            return lease
        if left or not lease.workspaces:
            with suppress(MemspaceError, OSError), self.locked(wait=0):
                self.narrow(in_a_hurry=True)
        else:
            self.delete()
        return self.lease()

    def _not_ended(self, lease: Lease) -> list[CopiedWorkspace]:
        """An end is certain once the date has passed and as much time has been counted too."""
        now, first = datetime.now(UTC), lease.first_end()
        if first is None or now < min(first, lease.contact + _UNCOUNTED):
            return lease.workspaces
        silence = count_silence(self.path / "silence.json", lease.contact)
        return [
            each
            for each in lease.workspaces
            if not (end := lease.end_of(each))
            or end > now
            or silence < max(end - lease.contact, _LEAST_SILENCE)
        ]

    def narrow(self, in_a_hurry: bool = False) -> None:
        """To what may not have ended, with no trace of the rest. Needs the lock."""
        from memspace.node.copies.copy import CopyWriter

        if lease := self.lease():
            with closing(self.open()) as copy:
                writer, kept = CopyWriter(copy), self._not_ended(lease)
                writer.keep_only(kept)
                settled = writer.settle(in_a_hurry)
                finished = lease.finished and len(writer.places()) == len(kept)
            if kept != lease.workspaces:
                lease.summary, lease.counter = None, 0
            self.write_lease(replace(lease, workspaces=kept, finished=finished, settled=settled))

    def write_lease(self, lease: Lease) -> None:
        """Needs the lock."""
        write_private(self._lease, msgspec.json.encode(lease))

    def heard_live(self) -> int:
        """The owner's store counter at its last live offer. It outlives the copy."""
        try:
            return int(self._heard.read_bytes())
        except (FileNotFoundError, ValueError):
            return 0

    def is_unordered(self) -> bool:
        """Whether something was taken back live since then, so that any head may be older."""
        return _may_exist(self._unordered)

    def note_live(self, counter: int, orders_all: bool) -> None:
        """Needs the lock."""
        if counter > self.heard_live():
            write_private(self._heard, b"%d" % counter)
        if orders_all:
            self._unordered.unlink(missing_ok=True)

    def revoke(self) -> None:
        """The owner has said, live, that nothing may be copied. Needs no lock."""
        if self.has_lease():
            self._disorder()
        self.delete()

    def _disorder(self) -> None:
        with suppress(OSError):
            if _may_exist(self._mine):  # only my own devices use a store
                self._unordered.touch(0o600)

    def doubt(self, heard_live: bool = True) -> None:
        """The owner has taken something back, and we have not heard what. Needs no lock."""
        if heard_live:
            self._disorder()
        try:
            self._doubt.touch(0o600)
        except OSError:
            with suppress(OSError):  # a second name needs no free space, and no open file
                os.link(self._lease, self._doubt)

    def is_doubted(self) -> bool:
        return _may_exist(self._doubt)

    def trust(self) -> None:
        self._doubt.unlink(missing_ok=True)

    def set_mine(self, is_mine: bool) -> None:
        """Beside the lease, so that it needs no lock and outlives the pairing."""
        with suppress(OSError):
            if not is_mine:
                self._mine.unlink()
            elif not self._mine.exists():
                self._mine.touch(0o600)

    def locked(self, wait: float) -> AbstractContextManager[None]:
        """The lock lies outside the folder, which may be deleted under its holder."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        return locked(self.path.with_suffix(".lock"), wait)

    def open(self) -> "Copy":
        from memspace.node.copies.copy import Copy

        return Copy(self.path, self._config, self.locked)

    def delete(self) -> None:
        """The lease goes first: what an interruption leaves is never read, and is swept up."""
        with suppress(OSError):
            self._lease.unlink()
        shutil.rmtree(self.path, ignore_errors=True)

    def give_up_damaged(self) -> None:
        """One of my own may be the last there is, so it lies aside until another is whole."""
        if _may_exist(self._mine) and not self._aside.exists():
            with suppress(OSError):
                self.path.rename(self._aside)
        else:
            self.delete()

    def follow(self, peer: Peer | None) -> None:
        """Bring it in line with what its owner is to this device: None if it is nothing."""
        if peer is None:
            self.delete()
        elif not peer.kept:
            self.set_mine(peer.is_said_mine)
        if not self._aside.exists():
            return
        if peer is None or ((lease := self.lease()) and lease.was_whole):
            shutil.rmtree(self._aside, ignore_errors=True)
        elif peer.kept and not self.has_lease():
            self.delete()
            with suppress(OSError):
                self._aside.rename(self.path)


def _may_exist(path: Path) -> bool:
    """A disk that fails to say is not taken to have said no."""
    try:
        path.stat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def folder_of(home: Home, peer: Peer) -> CopyFolder:
    folder = CopyFolder(home, peer.fingerprint)
    folder.follow(peer)
    return folder


def delete_unpaired(state: MeshState) -> None:
    """The folders are listed first, or one of a device that has just joined could go."""
    copied = owners(state.home)
    with state.database.transaction(write=False):  # or one that is paired again is in neither list
        peers = {peer.fingerprint: peer for peer in [*state.peers.all(), *state.peers.kept()]}
    for key in copied:
        CopyFolder(state.home, key).follow(peers.get(key))


def owners(home: Home) -> set[str]:
    """The fingerprints that have a folder."""
    try:
        names = (name.removesuffix(".damaged") for name in os.listdir(home.path / FOLDER))
        return set(filter(_FINGERPRINT.fullmatch, names))
    except OSError:
        return set()
