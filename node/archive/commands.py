"""Remembers each shell command that a source told of, so that one run is stored once.

The hook, atuin and the shell's own history may all have seen it. The row of the richest leads,
and covers the others. Rows hold no text and outlive `forget`, so a forgotten command stays gone.
"""

import json
from typing import NamedTuple

from memspace.node.access.choices import Forgotten
from memspace.node.system.database import Database

SHELL, ATUIN, HOOK = 1, 2, 4
"""Witnesses, from poor to rich. A leading row holds the sum of those that saw its run."""
WITNESSES = {"terminal": HOOK, "atuin": ATUIN} | dict.fromkeys(
    ("bash", "zsh", "fish", "powershell", "nushell"), SHELL
)

_NEARLY_MS = 3000
_CLOCK_SLACK_MS = 100
"""A shell may save a line just before the hook reads the clock."""

_INSERT = """INSERT INTO commands (id, source, identity, digest, time, timed, witnesses)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""
_LEADER = "SELECT id, identity, witnesses FROM commands WHERE digest = :digest"
_AT_SAME_TIME = f"""{_LEADER} AND witnesses IN ({{}}) AND timed = 1
    AND time BETWEEN :time - {_NEARLY_MS} AND :time + {_NEARLY_MS}
    ORDER BY abs(time - :time), id LIMIT 1"""
_RUN_BEFORE = f"""{_LEADER} AND witnesses IN ({ATUIN}, {HOOK}, {ATUIN + HOOK}) AND timed = 1
    AND time <= :time + {_CLOCK_SLACK_MS} ORDER BY time DESC LIMIT 1"""
_SAVED_AFTER = f"""{_LEADER} AND witnesses IN ({{}}) AND timed = 0
    AND time >= :time - {_CLOCK_SLACK_MS} ORDER BY time LIMIT 1"""
_WITHOUT = {
    witness: ", ".join(str(seen) for seen in range(1, 8) if not seen & witness)
    for witness in (SHELL, ATUIN, HOOK)
}


class CommandRun(NamedTuple):
    identity: str
    digest: int
    time: int
    timed: bool = True
    """If not, `time` is only when its file was saved."""


class Verdict(NamedTuple):
    covered: bool
    replaces: str | None = None
    """The identity of a poorer record of the same run."""


class Commands:
    def __init__(self, db: Database, forgotten: Forgotten) -> None:
        self._db = db
        self._forgotten = forgotten

    def admit(self, source: str, run: CommandRun) -> Verdict:
        """For a command that has an identity of its own. Telling it again changes nothing."""
        query = "SELECT witnesses FROM commands WHERE identity = ?"
        witnesses = self._db.value(query, (run.identity,))
        if witnesses is not None:
            return Verdict(covered=not witnesses)
        witnesses, replaced = self._join(WITNESSES[source], run)
        self._db.run(_INSERT, (None, source, *run, witnesses))
        return Verdict(not witnesses, replaced)

    def add_entries(self, source: str, entries: list[CommandRun]) -> list[tuple[int, bool]]:
        """For what is new in a history file: each entry's row, and whether it is covered."""
        rows = self._db.rows(
            f"""SELECT DISTINCT digest FROM commands WHERE witnesses IN ({_WITHOUT[SHELL]})
                AND digest IN (SELECT value FROM json_each(?))""",
            (json.dumps(list({entry.digest for entry in entries})),),
        )
        seen_elsewhere = {digest for (digest,) in rows}
        witnesses = [
            self._join(SHELL, entry)[0] if entry.digest in seen_elsewhere else SHELL
            for entry in reversed(entries)  # of several equal entries, the hook saw the last
        ][::-1]
        first = self._db.value("SELECT coalesce(max(id), 0) + 1 FROM commands")
        self._db.run_many(
            _INSERT, [(first + n, source, *entry, witnesses[n]) for n, entry in enumerate(entries)]
        )
        return [(row, not seen) for row, seen in enumerate(witnesses, first)]

    def _join(self, witness: int, run: CommandRun) -> tuple[int, str | None]:
        """The witnesses of the sighting's new row, and the identity that it takes the lead from."""
        twin = self._twin(witness, run)
        if twin is None:
            return witness, None
        row, identity, others = twin
        leads = others < witness and identity not in self._forgotten.targets("record")
        query = "UPDATE commands SET witnesses = ? WHERE id = ?"
        self._db.run(query, (0 if leads else others | witness, row))
        return (others | witness, identity) if leads else (0, None)

    def _twin(self, witness: int, run: CommandRun) -> tuple[int, str, int] | None:
        """The leading row of the same run, if this kind of witness has not told of that yet."""
        asked: dict[str, object] = {"digest": run.digest, "time": run.time}
        query = _AT_SAME_TIME.format(_WITHOUT[witness]) if run.timed else _RUN_BEFORE
        twin: tuple[int, str, int] | None = self._db.row(query, asked)
        if twin is None and witness != SHELL:
            twin = self._db.row(_SAVED_AFTER.format(_WITHOUT[witness]), asked)
        return twin
