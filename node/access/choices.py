"""Which workspaces each peer may read. Grants bind to ids, and are read afresh for every call."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from memspace.node.access.viewer import Scope
from memspace.node.system.database import Database
from memspace.node.system.paths import ancestors
from memspace.origin.errors import BadInput
from memspace.origin.times import parse_duration, parse_time

ALL = "*"


class Shareable(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def root(self) -> str | None: ...

    @property
    def other_folders(self) -> tuple[str, ...]: ...

    @property
    def private(self) -> bool: ...

    @property
    def mixed(self) -> bool:
        """Whether it holds work from any project, as `home` does."""


class Grant(NamedTuple):
    workspace: str
    """An id, or ALL."""
    allowed: bool
    """False makes it an exception to ALL."""
    copy: bool
    expires: datetime | None
    docs: bool = False
    """Whether it opens the workspace's indexed documents too."""


def covered(grants: Sequence[Grant], workspaces: Sequence[Shareable]) -> dict[str, Grant]:
    """The ids that these grants open, each with the grant that does."""
    rules = {grant.workspace: grant for grant in grants}
    holds_back = any(not g.allowed for g in grants) or any(w.private for w in workspaces)
    kept_back = (w for w in workspaces if w.id in rules and not rules[w.id].allowed)
    excepted = {folder for w in kept_back for folder in (w.root, *w.other_folders)}
    opened = {}
    for workspace in workspaces:
        is_inside = excepted and not excepted.isdisjoint(ancestors(workspace.root or ""))
        blanket = None if is_inside or (workspace.mixed and holds_back) else rules.get(ALL)
        grant = rules.get(workspace.id, blanket)
        if grant and grant.allowed and not workspace.private:
            opened[workspace.id] = grant
    return opened


def scope_of(opened: Mapping[str, Grant]) -> Scope:
    documents = frozenset(id for id, grant in opened.items() if grant.docs)
    return Scope(frozenset(opened), "peer", documents)


def parse_expiry(when: str | datetime | None) -> datetime | None:
    """`7d` from now, the end of the day `2026-05-01`, or the moment `2026-05-01T14:00`."""
    if not isinstance(when, str):
        return when
    now = datetime.now(UTC)
    try:
        moment = now + parse_duration(when)
    except BadInput:
        try:
            moment = parse_time(when, end=True).replace(microsecond=0)
        except BadInput:
            moment = now
    if moment <= now:
        raise BadInput(
            f"{when[:80]!r} is not a time in the future. Write it like 12h, 7d or "
            f"{now.year + 1}-01-31."
        )
    return moment


class Grants:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, fingerprint: str) -> list[Grant]:
        """Those that are in force. One that has run out must not fall back on ALL."""
        sql = "SELECT workspace, allowed, copy, expires, docs FROM grants WHERE peer = ?"
        now, current, lapsed = time.time(), [], []
        for id, allowed, copy, end, docs in self._database.rows(sql, (fingerprint,)):
            if end is not None and end <= now:
                lapsed.append(Grant(id, False, False, None))
            else:
                expires = datetime.fromtimestamp(end, UTC) if end else None
                current.append(Grant(id, bool(allowed), bool(copy), expires, bool(docs)))
        return current + lapsed if any(grant.workspace == ALL for grant in current) else current

    def allow(
        self,
        fingerprint: str,
        ids: Iterable[str],
        copy: bool = False,
        expires: datetime | None = None,
        docs: bool = False,
    ) -> None:
        with self._database.transaction():
            for id in ids:
                self._put(fingerprint, Grant(id, True, copy, expires, docs))

    def allow_all(
        self,
        fingerprint: str,
        excepting: Iterable[str] = (),
        copy: bool = False,
        expires: datetime | None = None,
        docs: bool = False,
    ) -> None:
        """This replaces whatever the peer had."""
        with self._database.transaction():
            self.withdraw_all(fingerprint)
            self._put(fingerprint, Grant(ALL, True, copy, expires, docs))
            self.withdraw(fingerprint, excepting)

    def withdraw(self, fingerprint: str, ids: Iterable[str]) -> None:
        with self._database.transaction():
            has_all = any(grant.workspace == ALL for grant in self.of(fingerprint))
            for id in ids:
                if has_all:
                    self._put(fingerprint, Grant(id, False, False, None))
                else:
                    sql = "DELETE FROM grants WHERE peer = ? AND workspace = ?"
                    self._database.run(sql, (fingerprint, id))

    def withdraw_all(self, fingerprint: str) -> None:
        self._database.run("DELETE FROM grants WHERE peer = ?", (fingerprint,))

    def withdraw_from_everyone(self) -> bool:
        """Returns whether there was any grant."""
        with self._database.transaction():
            had_any = self._database.row("SELECT 1 FROM grants") is not None
            self._database.run("DELETE FROM grants")
        return had_any

    def narrow(self, target: str, source: str) -> None:
        """Let nobody read one workspace by an old grant, or who is kept from the other."""
        self._database.run("DELETE FROM grants WHERE workspace = ? AND allowed", (target,))
        for (peer,) in self._database.rows("SELECT DISTINCT peer FROM grants"):
            if any(grant.workspace == source and not grant.allowed for grant in self.of(peer)):
                self.withdraw(peer, [target])

    def outlive(self, leaving: str, workspaces: Sequence[Shareable]) -> None:
        """Except by name whatever is kept back only for lying in a workspace that is to go."""
        staying = [workspace for workspace in workspaces if workspace.id != leaving]
        for (peer,) in self._database.rows("SELECT DISTINCT peer FROM grants"):
            grants = self.of(peer)
            opened = covered(grants, staying).keys() - covered(grants, workspaces).keys()
            self.withdraw(peer, [w.id for w in staying if w.id in opened and not w.mixed])

    def _put(self, fingerprint: str, grant: Grant) -> None:
        expires = grant.expires.timestamp() if grant.expires else None
        self._database.run(
            "INSERT OR REPLACE INTO grants VALUES (?, ?, ?, ?, ?, ?)",
            (fingerprint, grant.workspace, grant.allowed, grant.copy, expires, grant.docs),
        )
