"""A home with real folders, which shares all with `laptop`."""

import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

from memspace.client import Memory
from memspace.node.mesh.devices.certificates import accept, new_identity
from memspace.node.mesh.devices.state import MeshState
from support.claude import Transcript
from support.cli import run

GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]


class Desk:
    def __init__(self, home):
        self.home = home
        self._sessions = count(1)
        with Memory() as memory, closing(MeshState(memory.home)) as mesh:
            mesh.befriend(accept(new_identity()[1].encode()), "laptop")
        self.do("share", "add", "--all", "--with", "laptop")

    def do(self, *arguments):
        result = run(*arguments)
        assert result.status == 0, result.err
        return result.out

    def git(self, folder, *arguments):
        command = [*GIT, *map(str, arguments)]
        subprocess.run(command, cwd=self.home / folder, check=True, capture_output=True)

    def folder(self, name, repository=False, remote=None):
        (self.home / name).mkdir(parents=True, exist_ok=True)
        if repository:
            self.git(name, "init")
            self.git(name, "commit", "--allow-empty", "-m", name)
        if remote:
            self.git(name, "remote", "add", "origin", remote)
        return self.home / name

    def session(self, folder, prompt, day=None):
        """Unsaved. Each starts an hour after the one before, unless a `day` of 2026 is given."""
        number = next(self._sessions)
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day or 100, hours=number)
        return Transcript(self.home, f"s{number}", self.home / folder, start).prompt(prompt)

    def work(self, folder, prompt, day=None):
        self.session(folder, prompt, day).save()

    def configure(self, text):
        with Memory() as memory:
            memory.home.config.write_text(text, "utf-8")

    def titles(self, viewer=None, folder="app"):
        with Memory(cwd=self.home / folder) as memory:
            memory.sync()
            view = memory.seen_by(viewer) if viewer else memory
            return {hit.title for hit in view.search(limit=100).hits}

    def seen_outside(self):
        """What reaches the laptop, or an agent in `app`."""
        return self.titles("laptop") | self.titles("agent")
