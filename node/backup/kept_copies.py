"""Removed devices' copies in a backup. Unlike other copies, nobody can send them again."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from memspace.node.access import choices
from memspace.node.access.choices import Choices, adopt_forgotten
from memspace.node.archive import schema
from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
from memspace.node.copies.erasing import erase_forgotten
from memspace.node.copies.folder import DOUBTED, FOLDER, LEASE, MINE, CopyFolder, owners
from memspace.node.mesh.devices import state as mesh
from memspace.node.mesh.devices.peers import Peer, Peers
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.database import Damaged, Database
from memspace.node.system.home import Home

MEMBER = re.compile(
    rf"{FOLDER}/[0-9a-f]{{64}}(/(archive\.db|{LEASE}|{DOUBTED}|{MINE})|\.forgotten/choices\.db)"
)
_ARCHIVE = "archive.db"
_FORGOTTEN = f"{FOLDER}/*.forgotten/{choices.FILE_NAME}"


def kept_in(folder: Path) -> list[Peer]:
    """By the mesh.db that lies there."""
    if not (folder / mesh.FILE_NAME).exists():
        return []
    with suppress(Damaged), closing(Database(folder / mesh.FILE_NAME, mesh.MIGRATIONS)) as db:
        return Peers(db).kept()
    return []


def add_kept(db: Database, kept: Iterable[Peer], own_name: str) -> None:
    """One that is paired there stays paired."""
    peers = Peers(db)
    with db.transaction():
        known = {peer.fingerprint for peer in [*peers.all(), *peers.kept()]}
        for peer in kept:
            if peer.fingerprint not in known:
                peers.remove(peers.add(peer.certificate, peer.name, own_name), keep=True)


def save(home: Home, staged: Path) -> tuple[list[str], list[str]]:
    """Into the folder that holds the rest. Returns whose copies it took, and whose are damaged."""
    saved, damaged = [], []
    for peer in kept_in(staged):
        folder, target = CopyFolder(home, peer.fingerprint), staged / FOLDER / peer.fingerprint
        if not folder.has_lease():
            continue
        target.mkdir(parents=True)
        with folder.locked(LONGEST_WAIT_SECONDS):
            if not _is_whole(folder):
                damaged.append(peer.name)
                continue
            with closing(folder.open()) as copy:
                _snapshot(copy.db, target / _ARCHIVE)
            for name in (LEASE, DOUBTED, MINE):
                with suppress(FileNotFoundError):
                    shutil.copyfile(folder.path / name, target / name)
        saved.append(peer.name)
    for path in home.path.glob(_FORGOTTEN):
        (target := staged / path.relative_to(home.path)).parent.mkdir(parents=True)
        with closing(Database(path, choices.MIGRATIONS)) as db:
            _snapshot(db, target)
    return saved, damaged


def are_whole(staged: Path) -> bool:
    return all(_is_whole(CopyFolder(Home(staged), key)) for key in owners(Home(staged)))


def restore(home: Home, staged: Path, kept: list[Peer], aside: Path) -> list[str]:
    """Once the pairings are in place. Returns whose copies came from the backup."""
    for path in staged.glob(_FORGOTTEN):
        place = home.path / FOLDER / path.parent.name
        place.parent.mkdir(mode=0o700, exist_ok=True)
        place.mkdir(mode=0o700, exist_ok=True)
        with closing(Choices(place)) as ours, closing(Choices(path.parent)) as theirs:
            adopt_forgotten(ours, theirs)
    brought, restored = owners(Home(staged)), []
    if not brought and not owners(home):
        return []
    with closing(MeshState(home)) as state:
        add_kept(state.database, (peer for peer in kept if peer.fingerprint in brought), state.name)
        paired, kept = state.peers.all(), state.peers.kept()
    for key in owners(home) - {peer.fingerprint for peer in paired + kept}:
        if (lease := (folder := CopyFolder(home, key)).lease()) and lease.mine:
            _set_aside(folder, aside)  # a damaged mesh.db has lost whose it is
    for peer in kept:
        folder, theirs_ = (CopyFolder(each, peer.fingerprint) for each in (home, Home(staged)))
        with folder.locked(LONGEST_WAIT_SECONDS):
            if peer.fingerprint in brought and _is_better(theirs_, folder):
                _set_aside(folder, aside)
                theirs_.path.rename(folder.path)
                restored.append(peer.name)
            if _is_whole(folder):
                erase_forgotten(folder)
    return restored


def _is_better(theirs: CopyFolder, ours: CopyFolder) -> bool:
    new, old = theirs.lease(), ours.lease()
    return not old or not _is_whole(ours) or bool(new and new.as_of > old.as_of)


def _is_whole(folder: CopyFolder) -> bool:
    path = folder.path / _ARCHIVE
    if folder.lease() and path.exists():
        with suppress(Damaged), closing(Database(path, schema.MIGRATIONS)) as db:
            db.run("PRAGMA journal_mode = WAL")
            return db.is_intact()
    return False


def _set_aside(folder: CopyFolder, aside: Path) -> None:
    if folder.path.exists():
        (aside / FOLDER).mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.path.rename(aside / FOLDER / folder.path.name)


def _snapshot(db: Database, target: Path) -> None:
    db.run("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(target),))
