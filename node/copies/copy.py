"""An offline copy is a history like this machine's own, so it is searched by the same code.

Its bodies are whole records, as the owner's boundary let them out. There is nothing left to mask.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
import zstandard
from msgspec.structs import astuple, replace

from memspace.node.access.choices import Choices, Forgotten, forgetting_stamp
from memspace.node.access.viewer import Viewer
from memspace.node.archive import changes, forgetting
from memspace.node.archive.blobs import Body, Light, Outline, compress, decompress, to_milliseconds
from memspace.node.archive.reader import EACH_VISIBLE, STUB, Reader
from memspace.node.local.history import LocalHistory
from memspace.node.local.mender import start_mender
from memspace.node.mesh.wire.requests import CopiedWorkspace, Place, RecordExtras
from memspace.node.system.database import Damaged, Database
from memspace.origin.plain_text import one_line
from memspace.origin.record import Record
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import MASK

_RECORDS = f"""
SELECT r.id, b.body, w.name,
       (SELECT json_group_array(o.name) FROM touches t JOIN workspaces o ON o.id = t.workspace
        WHERE t.record = r.id)
FROM json_each(:ids) wanted CROSS JOIN records r ON r.id = wanted.value
JOIN bodies b ON b.record = r.id JOIN workspaces w ON w.id = r.workspace
WHERE {EACH_VISIBLE} ORDER BY wanted.key
"""
_BATCH = 64
_TITLE_WIDTH = 100
_AMONG = "IN (SELECT value FROM json_each(?))"

_encode = msgspec.msgpack.Encoder(enc_hook=str).encode
_decode = msgspec.msgpack.Decoder(Record, dec_hook=lambda _, text: Ref.parse(text)).decode


class Copy(LocalHistory):
    def __init__(
        self, folder: Path, config_path: Path, lock: Callable[[float], AbstractContextManager[None]]
    ) -> None:
        super().__init__(folder, config_path)
        self._lock = lock
        self.choices = Choices(folder.with_suffix(".forgotten"))  # which outlives the copy

    def reader(self, device: str, viewer: Viewer) -> Reader:
        return _CopyReader(self.db, self.redactor, device, viewer)

    def writing(self, wait: float) -> AbstractContextManager[None]:
        return self._lock(wait)

    def mend_later(self) -> None:
        start_mender("memspace.node.copies.mending", self.folder, self.config_path)


class _CopyReader(Reader):
    def __init__(self, db: Database, redactor: Redactor, device: str, viewer: Viewer) -> None:
        super().__init__(db, redactor, device, viewer)
        self.stale = False  # the owner's rules made the masks, not ours

    def records(self, ids: Sequence[int], titled: bool = True) -> Iterator[tuple[int, Record]]:
        """Under today's names for the device and its workspaces."""
        for start in range(0, len(ids), _BATCH):
            wanted = json.dumps(ids[start : start + _BATCH])
            for id_, blob, workspace, also_in in self.rows(_RECORDS, ids=wanted):
                record = _unpack(blob)
                record.ref.device, record.ref.workspace = self._device, workspace
                record.also_in = sorted(json.loads(also_in))
                yield id_, record


def _unpack(blob: bytes) -> Record:
    try:
        return _decode(decompress(blob))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise Damaged("A record in an offline copy is damaged.") from None


class CopyWriter:
    """Commits each change with the cursor that follows it. Use it under the copy's lock."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy
        self._db = copy.db
        self._forgotten = Forgotten(copy.choices)
        self._db.run(
            "CREATE TABLE IF NOT EXISTS cursors (workspace TEXT PRIMARY KEY, cursor TEXT NOT NULL)"
        )
        # It has a row while the files may hold text that a record was revised out of.
        self._db.run("CREATE TABLE IF NOT EXISTS revised (flag INTEGER PRIMARY KEY)")
        if self._db.row("SELECT 1 FROM sqlite_master WHERE name = 'traces'"):
            with self._db.transaction():  # an earlier version put off cleaning, and noted it there
                forgetting.ask_for_cleaning(self._db)
                self._db.run("DROP TABLE traces")

    def places(self) -> list[Place]:
        return [Place(*row) for row in self._db.rows("SELECT * FROM cursors ORDER BY workspace")]

    def size(self) -> int:
        records: int = self._db.value("SELECT count(*) FROM records")
        return records

    def accept(self, offered: Sequence[CopiedWorkspace], is_partial: bool) -> int:
        """Drop what an offer takes back. Returns how many records that was."""
        with self._db.transaction():
            dropped = sum(map(self._take_back, offered))
            dropped += 0 if is_partial else self.keep_only(offered)
            self._db.run_many(
                "REPLACE INTO cursors VALUES (?, ?)", [(x.workspace, x.cursor) for x in offered]
            )
        return dropped

    def keep_only(self, offered: Sequence[CopiedWorkspace]) -> int:
        """Drop the other workspaces, and the records that touched them."""
        kept = json.dumps([each.workspace for each in offered])
        touching = f"id IN (SELECT record FROM touches WHERE workspace NOT {_AMONG})"
        with self._db.transaction():
            # If the grant comes back, what is dropped here must be fetched again.
            self._db.run(
                f"""DELETE FROM cursors WHERE workspace NOT {_AMONG}
                    OR workspace IN (SELECT workspace FROM records WHERE {touching})""",
                (kept, kept),
            )
            dropped = self._erase_where(f"workspace NOT {_AMONG} OR {touching}", kept, kept)
            self._db.run("DELETE FROM workspaces")
            self._db.run_many(
                "INSERT INTO workspaces (id, name, remote) VALUES (?1, ?2, nullif(?3, ?2))",
                [(each.workspace, each.name, each.project) for each in offered],
            )
        return dropped

    def store(self, records: Sequence[tuple[Record, RecordExtras]], place: Place) -> None:
        with self._db.transaction():
            for record, extras in records:
                if not self.forgets(record, place.workspace):
                    self._put_extras(self._put(record, place.workspace), extras)
            self._db.run("REPLACE INTO cursors VALUES (?, ?)", (place.workspace, place.cursor))

    def forgets(self, record: Record, workspace: str) -> bool:
        time = to_milliseconds(record.time)
        return self._is_forgotten(record.identity, time, record.ref.session, workspace)

    def in_the_way(self, record: Record) -> list[tuple[int, Record]]:
        """The stored records that have its identity or its ref, with their ids."""
        rows = self._db.rows(
            """SELECT id, body FROM records JOIN bodies ON record = id
               WHERE identity = ? OR (session = ? AND number = ?)""",
            (record.identity, record.ref.session, record.ref.number),
        )
        return [(id_, _unpack(blob)) for id_, blob in rows]

    def erase(self, identities: Sequence[str]) -> int:
        return self._erase_where(f"identity {_AMONG}", json.dumps(identities))

    def drop_forgotten(self) -> None:
        with self._db.transaction():
            rows = self._db.rows("SELECT id, identity, time, session, workspace FROM records")
            self._erase([id_ for id_, *record in rows if self._is_forgotten(*record)])
            self._db.run(
                "UPDATE counters SET forgotten = ?", (forgetting_stamp(self.copy.choices),)
            )

    def settle(self, in_a_hurry: bool = False) -> bool:
        """Bring the index up to date, and rid the files of all that was dropped.

        Returns False if that was left to another process.
        """
        if in_a_hurry and not self.copy.index.is_quick_to_mend():
            self.copy.mend_later()
            return False
        self.copy.index.catch_up()
        forgetting.compact(self._db)
        return True

    def _is_forgotten(self, identity: str, time: int | None, session: str, workspace: str) -> bool:
        forgotten, places = self._forgotten, [("session", session), ("workspace", workspace)]
        return identity in forgotten.targets("record") or forgotten.reaches_back_to(time, places)

    def _take_back(self, offered: CopiedWorkspace) -> int:
        if offered.afresh:
            return self._erase_where("workspace = ?", offered.workspace)
        erased = json.dumps(offered.erased)
        return self._erase_where(f"+workspace = ? AND identity {_AMONG}", offered.workspace, erased)

    def _put(self, record: Record, workspace: str) -> int:
        db, ref = self._db, record.ref
        id_ = self._make_room(record)
        db.run(
            """REPLACE INTO sessions (key, source, id, shown_id, parent, workspace)
               VALUES (?1, ?2, ?3, ?3, ?4, ?5)""",
            (ref.session, record.source, record.session_id, record.parent, workspace),
        )
        id_ = db.insert(
            """REPLACE INTO records (id, identity, session, number, workspace, sequence,
                                     time, ended, status, abandoned, secrets, light)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                *(id_, record.identity, ref.session, ref.number, workspace),
                *(changes.next_sequence(db), *map(to_milliseconds, (record.time, record.ended))),
                *(record.status, record.abandoned, record.secrets, _light(record)),
            ),
        )
        # Without names of workspaces, which may change or be taken back.
        bare = replace(record, ref=Ref("", "", ref.source, ref.session, ref.number), also_in=[])
        db.run("REPLACE INTO bodies VALUES (?, ?)", (id_, compress(_encode(bare))))
        return id_

    def _make_room(self, record: Record) -> int | None:
        """The id of the stored record that this one revises. Any other in its way is erased."""
        db, revised, unwanted, secrets = self._db, None, [], 0
        for id_, old in self.in_the_way(record):
            is_same = (record.identity, record.ref.session) == (old.identity, old.ref.session)
            if not is_same or ((is_cut := loses_text(record, old)) and _hides_more(record, old)):
                unwanted.append(id_)
                continue
            revised, secrets = id_, old.secrets
            if is_cut:
                db.run("REPLACE INTO revised VALUES (1)")
        self._erase(unwanted)
        # The owner cannot mask a new secret in wordings that it has replaced.
        if record.secrets > secrets and db.row("SELECT 1 FROM revised"):
            self._ask_for_cleaning()
        for table in ("touches", "aliases", "usage") if revised else ():
            db.run(f"DELETE FROM {table} WHERE record = ?", (revised,))
        return revised

    def _put_extras(self, id_: int, extras: RecordExtras) -> None:
        db = self._db
        for workspace in extras.touched:  # the paths stay with the owner
            db.run("REPLACE INTO touches VALUES (?1, ?2, ?2)", (id_, workspace))
        for alias in extras.aliases:
            db.run("REPLACE INTO aliases VALUES (?, ?, ?)", (alias.session, alias.number, id_))
        db.run_many(
            """REPLACE INTO usage
                   (record, call, model, time, input, output, cache_read, cache_write)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            [
                (id_, call, model, to_milliseconds(when), *tokens)
                for call, model, when, *tokens in map(astuple, extras.usage)
            ],
        )

    def _erase_where(self, condition: str, *parameters: object) -> int:
        rows = self._db.rows(f"SELECT id FROM records WHERE {condition}", parameters)
        self._erase([id_ for (id_,) in rows])
        return len(rows)

    def _erase(self, ids: Sequence[int]) -> None:
        if not ids:
            return
        sql = f"SELECT DISTINCT session FROM records WHERE id {_AMONG}"
        sessions = self._db.rows(sql, (json.dumps(ids),))
        forgetting.drop_records(self._db, ids)
        self._db.run_many(
            """DELETE FROM sessions
               WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM records WHERE session = ?1)""",
            sessions,
        )
        self._ask_for_cleaning()

    def _ask_for_cleaning(self) -> None:
        forgetting.ask_for_cleaning(self._db)
        self._db.run("DELETE FROM revised")


def _light(record: Record) -> bytes:
    """A session is listed under its first record's light title, so its own title goes there."""
    title = one_line(record.session_title or record.title, _TITLE_WIDTH)
    outline = [Outline(part.kind, part.status, part.path) for part in record.parts]
    return msgspec.msgpack.encode(Light(title, outline))


def loses_text(new: Record, old: Record) -> bool:
    texts = _texts(new)
    return not all(any(text.startswith(was) for text in texts) for was in {*_texts(old)} - {*texts})


def _hides_more(new: Record, old: Record) -> bool:
    """Whether lost text may have been masked or forgotten, as against reworded."""
    added = Counter(_texts(new)) - Counter(_texts(old))
    is_untitled = bool(old.session_title and not new.session_title)
    return is_untitled or any(text == STUB or MASK.search(text) for text in added)


def _texts(record: Record) -> list[str]:
    body = Body(record.parts, record.cwd, record.branch, record.commit)
    return [*body.texts(), record.session_id, record.session_title or ""]
