"""Forgetting in a kept copy, whose owner is not there to do it. It holds on this device alone."""

import json
from collections import defaultdict
from contextlib import closing

from msgspec.structs import replace

from memspace.node.access.choices import Forgotten, record_forgotten
from memspace.node.access.projects import Mark
from memspace.node.archive.forgetting import ErasePlan
from memspace.node.copies.copy import Copy, CopyWriter
from memspace.node.copies.folder import CopyFolder

_RECORDS = """SELECT identity, session, time FROM records
              WHERE id IN (SELECT value FROM json_each(?))"""
_IN_USE = "SELECT workspace FROM records UNION SELECT workspace FROM touches"


def record_plan(copy: Copy, plan: ErasePlan) -> None:
    """Needs the copy's lock, and `erase_forgotten` must follow."""
    gone: list[Mark] = [("workspace", plan.key)] if plan.kind == "workspace" else []
    wider, times = [*gone], defaultdict[Mark, list[int]](list)
    for identity, session, time in copy.db.rows(_RECORDS, (json.dumps(plan.records),)):
        gone.append(("record", identity))
        for place in [("session", session), *wider] if plan.sessions and time is not None else ():
            times[place].append(time)
    copy.choices.path.parent.mkdir(mode=0o700, exist_ok=True)
    record_forgotten(copy.choices, gone, times)


def erase_forgotten(folder: CopyFolder) -> None:
    """With every trace, and the name of a workspace that nothing is left of. Needs the lock."""
    if (lease := folder.lease()) is None:
        return
    folder.write_lease(lease := replace(lease, settled=False))  # so that a reader finishes it
    with closing(folder.open()) as copy:
        CopyWriter(copy).drop_forgotten()
        in_use = {workspace for (workspace,) in copy.db.rows(_IN_USE)}
        gone = Forgotten(copy.choices).targets("workspace").keys() - in_use
    left = [each for each in lease.workspaces if each.workspace not in gone]
    folder.write_lease(replace(lease, workspaces=left))
    folder.narrow()
