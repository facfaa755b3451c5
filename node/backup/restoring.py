"""Puts a backup in place. What was there is set aside, and what was forgotten stays so."""

import os
import re
import shutil
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from memspace.node.access.audit import Audit
from memspace.node.access.choices import Grants
from memspace.node.archive import changes, forgetting
from memspace.node.backup.precautions import Counterparts, Present, carry_over, read_present
from memspace.node.backup.saving import (
    ARCHIVE,
    CONFIG,
    FORMAT,
    IDENTITY,
    MANIFEST,
    MESH,
    MIGRATIONS,
    Manifest,
)
from memspace.node.mesh.devices.peers import Peers
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system import running
from memspace.node.system.database import Damaged, Database
from memspace.node.system.home import Home
from memspace.node.system.locks import locked
from memspace.origin.errors import MemspaceError

_MEMBER = re.compile(r"backup\.json|(archive|mesh)\.db|identity\.pem|config\.toml")
_SMALL_MEMBER = re.compile(r"sets/[\w-]+\.refs|audit/\w+(\.old)?\.jsonl")
_LOCK_SECONDS = 60


class Restored(msgspec.Struct, kw_only=True):
    time: datetime
    """When the backup was made."""
    records: int
    set_aside: str | None = None
    """The folder that now holds what this replaced."""
    paired: list[str] = []
    """The devices whose pairings and grants came from the backup."""
    grants_withdrawn: bool = False
    """What was here was too damaged to say what has since been forgotten or kept back."""


def restore(home: Home, backup: Path, replace: bool = False, new_device: bool = False) -> Restored:
    folder = home.create()
    with (
        running.claim(home),
        locked(folder / "archive.lock", _LOCK_SECONDS),
        TemporaryDirectory(prefix="restoring-", dir=folder) as scratch,
    ):
        staged = Path(scratch)
        manifest = _unpack(backup, staged)
        present = read_present(folder / ARCHIVE)
        occupied = present.records if present else (folder / ARCHIVE).exists()
        if occupied and not replace:
            raise MemspaceError(
                f"{folder} has an archive. Add --replace to set it aside; it will not be deleted."
            )
        _check(staged, backup)
        records, counterparts = _prepare_archive(staged / ARCHIVE, present)
        is_new = not occupied and not (folder / IDENTITY).exists()
        incoming, withdrawn = _settle_pairings(home, staged, counterparts, new_device)
        report = Restored(time=manifest.time, records=records, grants_withdrawn=withdrawn)
        aside = _swap(folder, staged, [ARCHIVE, *incoming])
        if is_new and not withdrawn:
            shutil.rmtree(aside)  # empty databases, made by some command on this new machine
        else:
            report.set_aside = str(aside)
        _add_missing(home, staged)
    if MESH in incoming:
        with closing(MeshState(home)) as state:
            report.paired = [peer.name for peer in state.peers.all()]
    Audit(folder).change("restore", f"of {manifest.time:%Y-%m-%d %H:%M}Z", records=report.records)
    return report


def _unpack(backup: Path, folder: Path) -> Manifest:
    """Only plain files with the names that a backup has, so that none can land elsewhere."""
    try:
        with tarfile.open(backup) as tar:
            for member in tar:
                known = _MEMBER.fullmatch(member.name) or _SMALL_MEMBER.fullmatch(member.name)
                if known and member.isfile() and (data := tar.extractfile(member)):
                    path = folder / member.name
                    path.parent.mkdir(mode=0o700, exist_ok=True)
                    path.touch(0o600)
                    with path.open("wb") as file:
                        shutil.copyfileobj(data, file)
                        file.flush()
                        os.fsync(file.fileno())
        if not (folder / MANIFEST).exists() or not (folder / ARCHIVE).exists():
            raise _unusable(backup)
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (tarfile.TarError, EOFError, msgspec.DecodeError):
        raise _unusable(backup) from None
    if manifest.format > FORMAT:
        raise MemspaceError(f"{backup} was made by a newer memspace. Upgrade memspace to use it.")
    return manifest


def _check(staged: Path, backup: Path) -> None:
    try:
        for name, migrations in MIGRATIONS.items():
            if (staged / name).exists():
                with closing(Database(staged / name, migrations)) as db:
                    if not db.is_intact():
                        raise _unusable(backup)
                    db.run("PRAGMA journal_mode = WAL")
    except Damaged:
        raise _unusable(backup) from None


def _prepare_archive(path: Path, present: Present | None) -> tuple[int, Counterparts | None]:
    """Returns how many records it will hold, and None if what was here could tell nothing."""
    with closing(Database(path, MIGRATIONS[ARCHIVE])) as db:
        with db.transaction():
            changes.start_epoch(db)
            counterparts = carry_over(present, db) if present else None
        forgetting.compact(db)
        return db.value("SELECT count(*) FROM records"), counterparts


def _settle_pairings(
    home: Home, staged: Path, counterparts: Counterparts | None, new_device: bool
) -> tuple[set[str], bool]:
    """Returns the files that give way to the backup's, and whether grants were withdrawn."""
    replaced = set()
    try:
        with closing(MeshState(home)) as state:
            for now, old in counterparts or ():
                state.grants.narrow(old, now)
            withdrawn = counterparts is None and state.withdraw_every_grant()
            paired, removed = bool(state.peers.all()), state.peers.removed()
    except Damaged:
        replaced, withdrawn, paired, removed = {MESH}, True, False, []
    if paired or new_device:
        for name in (IDENTITY, MESH):
            (staged / name).unlink(missing_ok=True)
    if (staged / MESH).exists():
        with closing(Database(staged / MESH, MIGRATIONS[MESH])) as db:
            peers = Peers(db)
            for peer in filter(None, map(peers.by_fingerprint, removed)):
                peers.remove(peer)
            if withdrawn:
                Grants(db).withdraw_from_everyone()
    return replaced | {name for name in (IDENTITY, MESH) if (staged / name).exists()}, withdrawn


def _swap(folder: Path, staged: Path, names: list[str]) -> Path:
    aside = folder / f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(2).hex()}"
    aside.mkdir(mode=0o700)
    for name in names:
        for old in (folder / f"{name}{ending}" for ending in ("-wal", "-shm", "")):
            if old.exists():
                old.replace(aside / old.name)
        if (staged / name).exists():
            (staged / name).replace(folder / name)
    shutil.rmtree(folder / "index", ignore_errors=True)
    return aside


def _add_missing(home: Home, staged: Path) -> None:
    """Settings, sets and logs that this home has are newer than the backup's."""
    places = {staged / CONFIG: home.config}
    places |= {path: home.path / path.relative_to(staged) for path in staged.glob("*/*")}
    for path, place in places.items():
        if path.exists() and not place.exists():
            place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.move(path, place)


def _unusable(backup: Path) -> MemspaceError:
    return MemspaceError(
        f"{backup} is damaged, or is not a memspace backup. Nothing was changed: try another copy."
    )
