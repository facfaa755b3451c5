"""Short-lived hosts, and a look at a store with a token's key."""

import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from memspace.node.copies.store.token_text import parse_token
from memspace.node.mesh.devices.sealing import Unusable, sealing_key, unseal
from support.nodes import Machine

LATELY = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)


class TokenMachine(Machine):
    def __init__(self, folder, token, **variables):
        self.variables = {"MEMSPACE_TOKEN": token, **variables}
        super().__init__(folder, None)

    @property
    def environment(self):
        return super().environment | self.variables

    def transcript(self, workspace, session_id=None, start=LATELY):
        return super().transcript(workspace, session_id, start=start)

    def pull(self):
        with self.here():
            return self.memory.pull()

    def push(self, **options):
        with self.here():
            self.memory.sync()
            return self.memory.push(**options)


def check_out(machine, name, remote):
    (project := machine.folder / "code" / name).mkdir(parents=True)
    for arguments in (["init"], ["remote", "add", "origin", remote]):
        subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)
    return project


def readable_with(token, store):
    """All that its key opens in a folder, with what is readable with no key."""
    key, seen = sealing_key(parse_token(token).identity), b""
    for path in filter(os.path.isfile, store.rglob("*")):
        seen += path.read_bytes()
        with suppress(Unusable):
            seen += unseal(path.read_bytes(), key, path.parent.relative_to(store).as_posix())
    return seen
