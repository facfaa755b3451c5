"""The archive's tables. A released migration never changes: add another to the end."""

import os
import re
from typing import TYPE_CHECKING

from memspace.node.system.database import folder_of

if TYPE_CHECKING:
    from sqlite_utils import Database

FILE_NAME = "archive.db"

_FIRST_TABLES = """
CREATE TABLE counters (
    epoch TEXT NOT NULL,       -- a new one tells followers to start over
    sequence INTEGER NOT NULL, -- the last number given to a write or an erasure
    scrubs INTEGER NOT NULL,   -- raised when text that was indexed must leave the index's files
    unwashed INTEGER NOT NULL DEFAULT 0, -- erased text may linger in freed pages or the WAL
    rules TEXT NOT NULL,       -- the version of the rules that the masks were made with
    salt TEXT NOT NULL         -- keeps one path on two devices from giving the same refs
);
CREATE TABLE workspaces (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    remote TEXT,
    root TEXT,
    private INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE checkouts (       -- remembered, because folders move and vanish
    path TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    repository INTEGER NOT NULL
);
CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    source TEXT NOT NULL,
    id TEXT NOT NULL,          -- the tool's own
    shown_id TEXT NOT NULL,    -- redacted
    title TEXT,
    shown_title TEXT,
    cwd TEXT,
    remote TEXT,
    parent TEXT,
    fork_of TEXT,
    workspace TEXT,            -- decided with the first record
    checkout TEXT,
    last_number INTEGER NOT NULL DEFAULT 0,
    swept INTEGER NOT NULL DEFAULT 0 -- changes with the secrets that were masked throughout it
);
CREATE INDEX sessions_by_source ON sessions (source);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_fork ON sessions (fork_of) WHERE fork_of IS NOT NULL;
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    number INTEGER NOT NULL,
    workspace TEXT NOT NULL,
    sequence INTEGER NOT NULL UNIQUE,
    time INTEGER,              -- all times are milliseconds since 1970
    ended INTEGER,
    status TEXT NOT NULL,
    abandoned INTEGER NOT NULL DEFAULT 0,
    copied INTEGER NOT NULL DEFAULT 0,
    secrets INTEGER NOT NULL,
    masks BLOB,
    light BLOB NOT NULL,
    UNIQUE (session, number)
);
CREATE INDEX records_by_workspace ON records (workspace, time);
CREATE INDEX records_with_secrets ON records (session) WHERE secrets > 0;
CREATE TABLE bodies (record INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE aliases (         -- the old ref of a record that moved from a fork to its parent
    session TEXT, number INTEGER, record INTEGER NOT NULL, PRIMARY KEY (session, number)
) WITHOUT ROWID;
CREATE TABLE reservations (    -- a record that a restore set aside, until it is found again
    identity TEXT PRIMARY KEY, session TEXT NOT NULL, number INTEGER NOT NULL, masks BLOB
) WITHOUT ROWID;
CREATE TABLE touches (         -- `workspace` is NULL unless the path lies in another one
    record INTEGER, path TEXT, workspace TEXT, PRIMARY KEY (record, path)
) WITHOUT ROWID;
CREATE INDEX touches_elsewhere ON touches (workspace) WHERE workspace IS NOT NULL;
CREATE TABLE findings (
    record INTEGER, kind TEXT, count INTEGER NOT NULL, PRIMARY KEY (record, kind)
) WITHOUT ROWID;
CREATE TABLE usage (
    record INTEGER, call TEXT, model TEXT, time INTEGER,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER,
    PRIMARY KEY (record, call)
) WITHOUT ROWID;
CREATE TABLE erasures (        -- a record left a workspace, or some readers' view of it
    sequence INTEGER PRIMARY KEY, record INTEGER NOT NULL,
    identity TEXT NOT NULL, workspace TEXT NOT NULL
);
CREATE TABLE tombstones (      -- kind is record, title, session, document or workspace
    kind TEXT, key TEXT, time INTEGER NOT NULL, PRIMARY KEY (kind, key)
) WITHOUT ROWID;
CREATE TABLE commands (        -- each shell command that a source told of, stored or not
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, identity TEXT NOT NULL,
    digest INTEGER NOT NULL,   -- of its redacted text
    time INTEGER NOT NULL,     -- its start if `timed`, else when its file was saved
    timed INTEGER NOT NULL,
    witnesses INTEGER NOT NULL -- 0 if another row covers it
);
CREATE INDEX commands_by_identity ON commands (identity);
CREATE INDEX commands_by_digest ON commands (digest, witnesses, timed, time);
CREATE TABLE listings (        -- the commands that a shell's history file held when last read
    source TEXT, file TEXT, rules TEXT NOT NULL, digests BLOB NOT NULL, PRIMARY KEY (source, file)
);
CREATE TABLE document_roots (path BLOB PRIMARY KEY, workspace TEXT NOT NULL, time INTEGER NOT NULL);
CREATE TABLE documents (       -- each indexed file, however many roots it lies under
    path BLOB PRIMARY KEY,
    session TEXT NOT NULL UNIQUE,
    stamp TEXT NOT NULL,       -- size, times and inode
    digest BLOB NOT NULL,      -- of its bytes, to tell a change from a mere touch
    reading TEXT NOT NULL,     -- what else decides its chunks: the chunker and the rules
    masked INTEGER NOT NULL
);
CREATE TABLE chunks (          -- a row outlives its record, so that the erasure is withheld too
    record INTEGER PRIMARY KEY
);
CREATE TABLE files (
    source TEXT, path BLOB,
    stamp TEXT NOT NULL,       -- size and mtime
    reading TEXT NOT NULL,     -- what else decides its records: parser, exclusions, companions
    bookmark BLOB,
    rewritten INTEGER NOT NULL,
    skipped TEXT,              -- JSON: reason to count
    PRIMARY KEY (source, path)
)
"""


def _first_tables(database: "Database") -> None:
    for statement in _FIRST_TABLES.split(";\n"):
        database.execute(statement)
    epoch, salt = os.urandom(8).hex(), os.urandom(16).hex()
    database.table("counters").insert(
        {"epoch": epoch, "sequence": 0, "scrubs": 0, "rules": "", "salt": salt}
    )
    database.table("workspaces").insert_all(
        {"id": name, "name": name} for name in ("home", "unplaced", "global")
    )


_SECOND_TABLES = """
ALTER TABLE counters ADD forgotten TEXT NOT NULL DEFAULT '';   -- the stamp of what it has erased
ALTER TABLE counters ADD from_v1 INTEGER NOT NULL DEFAULT 0; -- above the ids that it had stored
ALTER TABLE counters ADD needs_upgrade INTEGER NOT NULL DEFAULT 0;
ALTER TABLE counters ADD unswept INTEGER; -- records up to this id may hold new secrets bare
CREATE TABLE secrets (         -- the fingerprint of each one that was ever found, never its value
    digest BLOB, salt BLOB, length INTEGER, anchor BLOB, offset INTEGER, kind TEXT,
    PRIMARY KEY (digest, kind)
) WITHOUT ROWID;
ALTER TABLE workspaces ADD marks TEXT NOT NULL DEFAULT '[]';
ALTER TABLE workspaces ADD seen INTEGER NOT NULL DEFAULT 1;
ALTER TABLE workspaces ADD former_names TEXT NOT NULL DEFAULT '';
CREATE TABLE retracted (record INTEGER PRIMARY KEY); -- a forgotten note's past, which no peer sees
CREATE INDEX touches_by_path ON touches (path);
CREATE TABLE reserved_aliases ( -- an old ref that a restore set aside, until its record is back
    session TEXT, number INTEGER, identity TEXT NOT NULL, PRIMARY KEY (identity, session, number)
) WITHOUT ROWID"""


def _choices_apart(database: "Database") -> None:
    from memspace.node.archive.first_format import move_choices_out

    for statement in re.split(r";(?: +--.*)?\n", _SECOND_TABLES):
        database.execute(statement)
    if folder := folder_of(database):
        database.execute(
            """UPDATE counters SET needs_upgrade = 1, rules = '',
                   from_v1 = 1 + (SELECT coalesce(max(id), 0) FROM records)"""
        )
        move_choices_out(database, folder)
    database.table("workspaces").transform(drop={"private"})
    database.table("tombstones").drop()


def _import_progress(database: "Database") -> None:
    """How far back an unfinished import has reached."""
    database.table("counters").add_column("complete_since", int)


def _change_tokens(database: "Database") -> None:
    """A random number for each change. A rollback reuses change numbers, but never these."""
    database.table("tokens").create({"sequence": int, "token": int}, pk="sequence")


MIGRATIONS = (_first_tables, _choices_apart, _import_progress, _change_tokens)
