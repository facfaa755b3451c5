"""The settings, the archive, the index and the sources."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from memspace.client.doctor.finding import SET_UP, Sign, counted
from memspace.node.access.viewer import Owner
from memspace.node.archive.changes import count_records
from memspace.node.archive.schema import MIGRATIONS
from memspace.node.local.history import LocalHistory
from memspace.node.local.status import SourceStatus, status_of
from memspace.node.sources.plugins import load_plugins
from memspace.node.system.config import ConfigError, load_settings
from memspace.node.system.database import Damaged, Database
from memspace.node.system.home import Home
from memspace.node.system.locks import is_locked

_LOCK_SECONDS = 30
_CHUNK = 2**20
_RESTORE = (
    "Stop the node. Put back a backup, or move the file aside and run `memspace sync`. Keep it: "
    "it may hold history that its tools have since deleted."
)


def has_archive(home: Home) -> bool:
    return os.path.exists(home.path / "archive.db")


def check_config(home: Home) -> Iterator[Sign]:
    try:
        load_settings(home.config)
    except ConfigError as error:
        yield Sign("fault", f"{home.config}: {error.problem}", "Run `memspace config edit`.")
    else:
        exists = os.path.exists(home.config)
        yield Sign("ok", f"{home.config} is valid." if exists else "The defaults are in effect.")


def check_archive(home: Home) -> Iterator[Sign]:
    path = home.path / "archive.db"
    if not has_archive(home):
        yield Sign("off", "Nothing is archived yet.", SET_UP)
        return
    try:
        with closing(Database(path, MIGRATIONS)) as database:
            if not database.is_intact():
                raise Damaged
            records = count_records(database)
    except (Damaged, sqlite3.Error):
        yield Sign("fault", f"{path} is damaged.", _RESTORE)
    else:
        yield Sign("ok", f"Intact, with {counted(records, 'record')}.")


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
    if held := [f"{source.name} ({source.records:,})" for source in sources if source.records]:
        yield Sign("ok", f"{', '.join(held)}.")
    else:
        yield Sign("off", "No history was found.", "`memspace sources` shows where it looked.")
    for source in sources:
        yield from _source_signs(source, source.name in configured)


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
    from memspace.node.sync.run import refresh_masks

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
