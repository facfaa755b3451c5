"""The backup file: saving this device's state in one, and putting one in place."""

import os
import re
import shutil
import tarfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from memspace.node.access import choices
from memspace.node.access.audit import OWNER, Audit
from memspace.node.access.choices import Choices, adopt_forgotten
from memspace.node.access.sharing import Sharing, adopt_refusals, adopt_shares, shares_any
from memspace.node.archive import changes, forgetting
from memspace.node.archive import schema as archive_schema
from memspace.node.archive.archive import Archive
from memspace.node.archive.changes import count_records
from memspace.node.backup import kept_copies
from memspace.node.backup.precautions import Present, carry_over, read_present, regrouped
from memspace.node.copies.folder import FOLDER
from memspace.node.mesh.devices import state as mesh_schema
from memspace.node.mesh.devices.peers import Peer, Peers
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system import running
from memspace.node.system.database import Damaged, Database
from memspace.node.system.home import Home
from memspace.node.system.locks import locked
from memspace.origin.errors import MemspaceError

FORMAT = 2
MANIFEST, IDENTITY, CONFIG = "backup.json", "identity.pem", "config.toml"
ARCHIVE, MESH, CHOICES = "archive.db", mesh_schema.FILE_NAME, choices.FILE_NAME
MIGRATIONS = {
    ARCHIVE: archive_schema.MIGRATIONS,
    MESH: mesh_schema.MIGRATIONS,
    CHOICES: choices.MIGRATIONS,  # last: the others' migrations fill it, and it may only be newer
}
SMALL_FILES = ("sets/*.refs", "audit/*.jsonl")

_MEMBER = re.compile(r"backup\.json|(archive|mesh|choices)\.db|identity\.pem|config\.toml")
_SMALL_MEMBER = re.compile(r"sets/[\w-]+\.refs|audit/\w+(\.old)?\.jsonl")
_LOCK_SECONDS = 60


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    time: datetime
    records: int
    kept: list[str] = []
    """The removed devices whose copies it holds."""
    left_out: list[str] = []
    """Those whose copies are damaged."""


def save(home: Home, target: Path, overwrite: bool = False) -> Manifest:
    """A consistent snapshot, while the node goes on writing. It appears whole or not at all."""
    if not (home.path / ARCHIVE).exists():
        raise MemspaceError(f"There is no archive in {home.path} yet. Run `memspace sync` first.")
    Choices(home.path).exist()  # a backup without them would hide that they are lost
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
        kept, damaged = kept_copies.save(home, folder)
        if damaged and target.exists():
            raise MemspaceError(
                f"The kept copy of {', '.join(damaged)} is damaged, and {target} may hold a whole "
                "one. Restore that with --replace, or name a new file."
            )
        manifest = Manifest(time=datetime.now(UTC), records=records, kept=kept, left_out=damaged)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        members = {name: folder / name for name in (MANIFEST, *MIGRATIONS)}
        members |= {IDENTITY: home.path / IDENTITY, CONFIG: home.config}
        for path in (path for pattern in SMALL_FILES for path in sorted(home.path.glob(pattern))):
            members[path.relative_to(home.path).as_posix()] = path
        members |= {p.relative_to(folder).as_posix(): p for p in folder.glob(f"{FOLDER}/*/*")}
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


class Restored(msgspec.Struct, kw_only=True):
    time: datetime
    """When the backup was made."""
    records: int
    set_aside: str | None = None
    """The folder that now holds what this replaced."""
    left_behind: int = 0
    """Records that are only there. A sync finds those that their tools still have."""
    paired: list[str] = []
    """The devices whose pairings and grants came from the backup."""
    member_as: str | None = None
    """Its name, if that made this one of my devices. Their copies of it will follow the backup."""
    kept: list[str] = []
    """The removed devices whose copies came from the backup."""
    grants_withdrawn: bool = False
    """What was here was too damaged to say what has since been forgotten or kept back."""


def restore(
    home: Home, backup: Path, replace: bool = False, new_device: bool = False, actor: str = OWNER
) -> Restored:
    """What was there is set aside, and what was forgotten stays so."""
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
        if not all(_is_intact(staged / name) for name in MIGRATIONS):
            raise _unusable(backup)
        if not kept_copies.are_whole(staged):
            raise _unusable(backup)
        kept = kept_copies.kept_in(staged)
        is_new = not occupied and not (folder / IDENTITY).exists()
        aside = folder / f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(2).hex()}"
        aside.mkdir(mode=0o700)
        incoming, paired, is_damaged = _settle_pairings(home, staged, new_device)
        is_damaged |= bool(occupied) and present is None
        if Choices(folder).is_lost or not _is_intact(folder / CHOICES):
            _set_aside(folder, CHOICES, aside)
            (folder / choices.MARKER).unlink(missing_ok=True)
            is_damaged = True
        # The backup's grants come with its pairings, unless any may have been withdrawn since.
        in_doubt = is_damaged or (bool(paired) and (folder / CHOICES).exists())
        with closing(Choices(folder)) as ours, closing(Choices(staged)) as theirs:
            records, left_behind = _prepare(staged, present, ours, theirs)
            for name in (ARCHIVE, *incoming):
                _set_aside(folder, name, aside)
                if (staged / name).exists():
                    (staged / name).replace(folder / name)
            shutil.rmtree(folder / "index", ignore_errors=True)
            adopt_shares(ours, theirs, [] if in_doubt else [peer.fingerprint for peer in paired])
            withdrawn = in_doubt and not shares_any(ours)
        if is_new and not is_damaged:
            shutil.rmtree(aside)  # empty databases, made by some command on this new machine
        kept_names = kept_copies.restore(home, staged, kept, aside)
        shutil.rmtree(staged / FOLDER, ignore_errors=True)
        _add_missing(home, staged)
    Audit(folder).change(
        "restore", f"of {manifest.time:%Y-%m-%d %H:%M}Z", records=records, actor=actor
    )
    return Restored(
        time=manifest.time,
        records=records,
        set_aside=str(aside) if aside.exists() else None,
        left_behind=left_behind,
        paired=[peer.name for peer in paired],
        member_as=_own_name(home) if any(peer.member for peer in paired) else None,
        kept=kept_names,
        grants_withdrawn=withdrawn,
    )


def _own_name(home: Home) -> str:
    with closing(MeshState(home)) as state:
        return state.name


def _unpack(backup: Path, folder: Path) -> Manifest:
    """Only plain files with the names that a backup has, so that none can land elsewhere."""
    try:
        with tarfile.open(backup) as tar:
            for member in tar:
                forms = _MEMBER, _SMALL_MEMBER, kept_copies.MEMBER
                known = any(form.fullmatch(member.name) for form in forms)
                if known and member.isfile() and (data := tar.extractfile(member)):
                    path = folder / member.name
                    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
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


def _is_intact(path: Path) -> bool:
    """So is one that is not there. It is also brought to the newest format."""
    if not path.exists():
        return True
    with suppress(Damaged), closing(Database(path, MIGRATIONS[path.name])) as db:
        db.run("PRAGMA journal_mode = WAL")
        return db.is_intact()
    return False


def _settle_pairings(
    home: Home, staged: Path, new_device: bool
) -> tuple[set[str], list[Peer], bool]:
    """The files that give way to the backup's, the peers in those, and whether ours are damaged."""
    try:
        with closing(MeshState(home)) as state:
            is_paired, removed, is_damaged = bool(state.peers.all()), state.peers.removed(), False
            statements = state.database.rows("SELECT * FROM statements") if removed else []
    except Damaged:
        is_paired, removed, is_damaged, statements = False, [], True, []
    if is_paired or new_device:
        for name in (IDENTITY, MESH):
            (staged / name).unlink(missing_ok=True)
    paired = []
    if (staged / MESH).exists():
        with closing(Database(staged / MESH, MIGRATIONS[MESH])) as db:
            peers = Peers(db)
            for peer in filter(None, map(peers.by_fingerprint, removed)):
                peers.remove(peer)
            # Or the backup's roster would bring a removed member back.
            db.run_many("INSERT OR IGNORE INTO statements VALUES (?, ?, ?, ?)", statements)
            kept_copies.add_kept(db, kept_copies.kept_in(home.path), own_name="")
            paired = peers.all()
    incoming = {name for name in (IDENTITY, MESH) if (staged / name).exists()}
    return incoming | ({MESH} if is_damaged else set()), paired, is_damaged


def _prepare(
    staged: Path, present: Present | None, ours: Choices, theirs: Choices
) -> tuple[int, int]:
    """The refusals of both sides hold. Returns how many records it has, and how many it lacks."""
    with closing(Archive(staged, Path(os.devnull))) as restored:
        for id_, holders in regrouped(present, restored.db).items() if present else ():
            Sharing(ours, []).prepare_restore(id_, holders)
        adopt_refusals(ours, theirs)
        adopt_forgotten(ours, theirs)
        restored.choices = ours
        with restored.db.transaction():
            changes.start_epoch(restored.db)
            if present:
                carry_over(present, restored)
        forgetting.erase_forgotten(restored)
        forgetting.compact(restored.db)
        held = {identity for (identity,) in restored.db.rows("SELECT identity FROM records")}
        return len(held), len(present.records - held) if present else 0


def _set_aside(folder: Path, name: str, aside: Path) -> None:
    for old in (folder / f"{name}{ending}" for ending in ("-wal", "-shm", "")):
        if old.exists():
            old.replace(aside / old.name)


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
