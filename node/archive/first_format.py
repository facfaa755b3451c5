"""Moves the choices that archive.db 1 held into choices.db. It is safe to cut short and repeat."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path

import sqlite_utils

from memspace.node.access.choices import Choices, record_forgotten
from memspace.node.access.projects import RESERVED, LocalWorkspace, Mark, remote_mark
from memspace.node.access.sharing import Sharing
from memspace.node.system import paths


def move_choices_out(database: sqlite_utils.Database, folder: Path) -> None:
    folders = defaultdict(list)
    for row in database.table("checkouts").rows:
        folders[row["workspace"]].append(row["path"])
    workspaces, private = [], []
    for row in list(database.table("workspaces").rows):
        marks = [("folder", path) for path in folders[row["id"]]]
        marks += [remote_mark(row["remote"])] if row["remote"] else []
        workspace = LocalWorkspace(row["id"], row["name"], "", row["root"]).marked(marks)
        database.execute(
            "UPDATE workspaces SET marks = ? WHERE id = ?", (workspace.stored_marks, workspace.id)
        )
        workspaces.append(workspace)
        private += [workspace] * row["private"]
    with closing(Choices(folder)) as choices:
        if private:
            around = {path for workspace in private for path in folders[workspace.id]}
            inside = (w for w in workspaces if around.intersection(paths.ancestors(w.root or "")))
            sharing = Sharing(choices, workspaces)
            with choices.changing():
                sharing.refuse(private)
                sharing.exempt(workspace for workspace in inside if workspace not in private)
        _move_tombstones(database, choices, folders)


def _move_tombstones(
    database: sqlite_utils.Database, choices: Choices, folders: dict[str, list[str]]
) -> None:
    """Each erased record has its own. The time of the others bounds what may yet turn up."""
    (salt,) = database.execute("SELECT salt FROM counters").fetchone()
    gone: list[Mark] = []
    places: dict[Mark, list[int]] = {}
    for kind, key, time in database.execute("SELECT * FROM tombstones"):
        if kind == "session":
            places[kind, key] = [time]
        elif kind != "workspace":
            gone.append((kind, key))
        elif key in RESERVED:
            places["workspace", f"{salt}:{key}"] = [time]
        else:
            places |= {("folder", path): [time] for path in folders[key]}
    if gone or places:
        record_forgotten(choices, gone, places)
