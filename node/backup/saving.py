"""Takes a consistent snapshot, while the node goes on writing."""

import os
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from memspace.node.access import choices
from memspace.node.archive import schema as archive_schema
from memspace.node.archive.changes import count_records
from memspace.node.mesh.devices import state as mesh_schema
from memspace.node.system.database import Database
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

FORMAT = 2
MANIFEST, ARCHIVE, MESH, IDENTITY, CONFIG = (
    "backup.json",
    "archive.db",
    "mesh.db",
    "identity.pem",
    "config.toml",
)
CHOICES = choices.FILE_NAME
MIGRATIONS = {
    ARCHIVE: archive_schema.MIGRATIONS,
    MESH: mesh_schema.MIGRATIONS,
    CHOICES: choices.MIGRATIONS,  # last: the others' migrations fill it, and it may only be newer
}
SMALL_FILES = ("sets/*.refs", "audit/*.jsonl")


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    time: datetime
    records: int


def save(home: Home, target: Path, overwrite: bool = False) -> Manifest:
    """The file appears whole or not at all."""
    if not (home.path / ARCHIVE).exists():
        raise MemspaceError(f"There is no archive in {home.path} yet. Run `memspace sync` first.")
    if target.is_dir() or (target.exists() and not overwrite):
        raise MemspaceError(f"{target} exists. Name a new file, or add --overwrite.")
    if not target.parent.is_dir():
        raise MemspaceError(f"There is no folder {target.parent}. Make it, or name another.")
    with TemporaryDirectory(prefix=".memspace-backup-", dir=target.parent) as scratch:
        folder = Path(scratch)
        for name in MIGRATIONS:
            if (home.path / name).exists():
                with closing(Database(home.path / name, MIGRATIONS[name])) as database:
                    database.run("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(folder / name),))
        with closing(Database(folder / ARCHIVE, MIGRATIONS[ARCHIVE])) as saved:
            records = count_records(saved)
        manifest = Manifest(time=datetime.now(UTC), records=records)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        members = {name: folder / name for name in (MANIFEST, *MIGRATIONS)}
        members |= {IDENTITY: home.path / IDENTITY, CONFIG: home.config}
        for path in (path for pattern in SMALL_FILES for path in sorted(home.path.glob(pattern))):
            members[path.relative_to(home.path).as_posix()] = path
        _pack(members, folder / "draft")
        (folder / "draft").replace(target)
    return manifest


def _pack(members: dict[str, Path], target: Path) -> None:
    """Not compressed, since the records are."""
    with open(target, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as tar:
            for name, path in members.items():
                if path.exists():
                    tar.add(path, name, filter=_private)
        file.flush()
        os.fsync(file.fileno())


def _private(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o600
    return member
