"""The home, the settings, the databases, the index and the sources."""

import json
import os
import shlex
import sqlite3
import stat
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from memspace.client.api.machine import config_problem
from memspace.client.doctor.finding import SET_UP, Sign
from memspace.client.text import count
from memspace.node.access import choices
from memspace.node.access.viewer import Owner
from memspace.node.archive import schema
from memspace.node.archive.changes import count_records
from memspace.node.local.history import LocalHistory
from memspace.node.local.status import SourceStatus, sessions_from_the_future, status_of
from memspace.node.sources.catalog import load_plugins
from memspace.node.sync.run import refresh_masks
from memspace.node.system.database import Damaged, Database, Migration
from memspace.node.system.home import Home
from memspace.node.system.locks import is_locked
from memspace.origin.errors import MemspaceError

_PRIVATE = ("*.db", "identity.pem", "spool", "shell")
_LOCK_SECONDS = 30
_MOST_NAMED = 10
_CHUNK = 2**20
_RESTORE_CHOICES = (
    "Stop the node, and put back a backup with `memspace restore --replace`. Or move the "
    f"file aside and delete `{choices.MARKER}` beside it: nothing is shared then, but you must "
    "make workspaces private and forget again."
)
_RESTORE_ARCHIVE = (
    "Stop the node. Put back a backup, or move the file aside and run `memspace sync`. Keep it: "
    "it may hold history that its tools have since deleted."
)


def check_permissions(home: Home) -> Iterator[Sign]:
    if not os.path.lexists(home.path):
        yield _check_absent(home.path)
    elif not home.path.is_dir():
        yield Sign("fault", f"{home.path} is not a folder.", "Set MEMSPACE_HOME to one.")
    elif os.name == "posix" and (signs := list(_faults(home))):
        yield from signs
    else:
        yield Sign("ok", f"{home.path} is yours{' alone' * (os.name == 'posix')}.")


def _check_absent(path: Path) -> Sign:
    parent = next(filter(os.path.exists, path.parents))
    if parent.is_dir() and os.access(parent, os.W_OK | os.X_OK):
        return Sign("off", f"{path} does not exist yet.", SET_UP)
    return Sign("fault", f"{path} cannot be made.", "Set MEMSPACE_HOME to a folder of your own.")


def _faults(home: Home) -> Iterator[Sign]:
    private = sorted(path for pattern in _PRIVATE for path in home.path.glob(pattern))
    for path in (home.path, *private):
        status = path.stat()
        mode, wanted = stat.S_IMODE(status.st_mode), 0o700 if path.is_dir() else 0o600
        mend = partial(path.chmod, wanted)
        if status.st_uid != os.getuid():
            remedy = f'Run `sudo chown -R "$USER" {shlex.quote(str(home.path))}`.'
            yield Sign("fault", f"{path} belongs to another user.", remedy)
            return
        if mode & 0o077:
            yield Sign("fault", f"{path} is open to other users (mode {mode:o}).", mend=mend)
        elif mode & wanted != wanted:
            yield Sign("fault", f"{path} is closed to you (mode {mode:o}).", mend=mend)
        elif not os.access(path, os.W_OK):
            yield Sign("fault", f"{path} cannot be written.", "Check that its disk is writable.")
    with suppress(FileNotFoundError):
        if (mode := stat.S_IMODE(home.config.stat().st_mode)) & stat.S_IWOTH:
            mend = partial(home.config.chmod, mode & ~0o022)
            yield Sign("fault", f"Other users can change {home.config}.", mend=mend)


def has_archive(home: Home) -> bool:
    return os.path.exists(home.path / schema.FILE_NAME)


def check_config(home: Home) -> Iterator[Sign]:
    if problem := config_problem(home.config):
        yield Sign("fault", f"{home.config}: {problem}", "Run `memspace config edit`.")
    else:
        exists = os.path.exists(home.config)
        yield Sign("ok", f"{home.config} is valid." if exists else "The defaults are in effect.")
    for path in home.misplaced_configs():
        remedy = f"If it holds your settings, move them to {home.config}."
        yield Sign("warning", f"{path} is not read.", remedy)


def check_archive(home: Home) -> Iterator[Sign]:
    if not has_archive(home):
        yield Sign("off", "Nothing is archived yet.", SET_UP)
        return
    with _intact(home.path / schema.FILE_NAME, schema.MIGRATIONS, _RESTORE_ARCHIVE) as database:
        yield Sign("ok", f"Intact, with {count(count_records(database), 'record')}.")


def check_choices(home: Home) -> Iterator[Sign]:
    if choices.Choices(home.path).exist():
        with _intact(home.path / choices.FILE_NAME, choices.MIGRATIONS, _RESTORE_CHOICES):
            yield Sign("ok", "What you have shared, kept back and forgotten is intact.")


@contextmanager
def _intact(path: Path, migrations: Sequence[Migration], remedy: str) -> Iterator[Database]:
    try:
        with closing(Database(path, migrations)) as database:
            if not database.is_intact():
                raise Damaged
            yield database
    except (Damaged, sqlite3.Error):
        raise MemspaceError(f"{path} is damaged. {remedy}") from None


def check_index(home: Home) -> Iterator[Sign]:
    if not has_archive(home):
        return
    folder = home.path / "index"
    with closing(LocalHistory.open(home)) as history:
        snapshot, goal = history.index.last_commit(), history.index.goal()
    if is_locked(home.path / "archive.lock"):
        yield Sign("unchecked", "A sync is writing it now.")
    elif not folder.exists():
        yield Sign("warning", "It is missing.", mend=partial(_index, home, afresh=True))
    elif snapshot is None or not all(map(_matches_checksum, _segment_files(folder))):
        yield Sign("fault", "It is damaged.", mend=partial(_index, home, afresh=True))
    elif snapshot.position != goal:
        yield Sign("warning", "It is behind the archive.", mend=partial(_index, home, afresh=False))
    else:
        yield Sign("ok", "Intact, and in step with the archive.")


def check_sources(home: Home) -> Iterator[Sign]:
    for problem in load_plugins()[1]:
        yield Sign("fault", f"{problem}.", "Upgrade or uninstall that package.")
    if not has_archive(home):
        return
    with closing(LocalHistory.open(home)) as history:
        sources = status_of(history, "", history.viewer(Owner()), False).sources
        configured = history.config.sources
        misdated = sessions_from_the_future(history.masked_reader())
    if held := [f"{source.name} ({source.records:,})" for source in sources if source.records]:
        yield Sign("ok", f"{', '.join(held)}.")
    else:
        yield Sign("off", "No history was found.", "`memspace sources` shows where it looked.")
    for source in sources:
        yield from _source_signs(source, source.name in configured)
    if misdated:
        named = ", ".join(str(session.ref) for session in misdated[:_MOST_NAMED])
        rest = f" and {len(misdated) - _MOST_NAMED:,} more" * (len(misdated) > _MOST_NAMED)
        remedy = "They are found, but listed after all real work. Check this machine's clock."
        yield Sign("warning", f"Dated in the future: {named}{rest}.", remedy, "clock")


def _source_signs(source: SourceStatus, configured: bool) -> Iterator[Sign]:
    sign = partial(Sign, subject=source.name)
    for place in filter(os.path.exists, source.places):
        if not os.access(place, os.R_OK | (os.X_OK if os.path.isdir(place) else 0)):
            remedy = "Make it readable, or name the source under [exclude] in the settings."
            yield sign("fault", f"{place} cannot be read.", remedy)
    if configured and source.places and not source.found:
        remedy = "Correct them with `memspace config edit`."
        yield sign("warning", "None of the paths in its settings exists.", remedy)
    if source.skipped:
        reasons = ", ".join(f"{reason} ×{number:,}" for reason, number in source.skipped.items())
        remedy = "The rest was archived. A newer memspace may understand these."
        yield sign("warning", f"Skipped: {reasons}.", remedy)


def _index(home: Home, afresh: bool) -> None:
    with closing(LocalHistory.open(home)) as history, history.writing(_LOCK_SECONDS):
        if afresh:
            history.index.discard()
        refresh_masks(history)
        history.index.catch_up()


def _segment_files(folder: Path) -> Iterator[Path]:
    """Those of the last commit. A killed writer leaves others, unfinished and harmless."""
    build = folder / (folder / "current").read_text("ascii").strip("\0 \n")
    for segment in json.loads((build / "meta.json").read_bytes())["segments"]:
        yield from build.glob(f"{segment['segment_id'].replace('-', '')}.*")


def _matches_checksum(path: Path) -> bool:
    """tantivy ends each file with a CRC in JSON, that JSON's length and a magic number.

    It does not check the CRC when it reads, so damage inside a file can pass for "no hits".
    """
    with suppress(FileNotFoundError), path.open("rb") as file:  # a new sync may have merged it
        try:
            file.seek(-8, os.SEEK_END)
            length = int.from_bytes(file.read(4), "little")
            left = file.seek(-8 - length, os.SEEK_END)
            expected = json.loads(file.read(length))["crc"]
        except (OSError, ValueError, LookupError, TypeError):
            return False
        crc = file.seek(0)
        while left > 0:
            crc = zlib.crc32(file.read(min(left, _CHUNK)), crc)
            left -= _CHUNK
        return bool(crc == expected)
    return True
