"""The shortest ways to break a law that are known, which a short random run would seldom take."""

import shutil
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from laws.world import git

from memspace.client import Memory, backups
from memspace.node.mesh.devices.certificates import accept, new_identity
from memspace.node.mesh.devices.state import MeshState
from support.claude import Transcript


class Desk:
    """It is paired with laptop. A session is named after its only prompt."""

    def __init__(self, home):
        self.home = home
        self.memory = Memory()
        with closing(MeshState(self.memory.home)) as mesh:
            mesh.befriend(accept(new_identity()[1].encode()), "laptop")

    def work(self, folder, prompt=None, command="true", **options):
        (self.home / folder).mkdir(exist_ok=True)
        session = Transcript(self.home, prompt or folder, self.home / folder, **options)
        session.prompt(prompt or folder).command(command).save()
        self.memory.sync()

    def backup(self, name="backup"):
        backups.backup(self.home / name)

    def restore(self, name="backup"):
        self.memory.close()
        backups.restore(self.home / name, replace=True)
        self.memory = Memory()
        self.memory.sync()

    def seen_by(self, who):
        return {record.title for record in self.memory.seen_by(who).export()}


@pytest.fixture
def desk(home):
    desk = Desk(home)
    yield desk
    desk.memory.close()


def test_a_restore_hides_what_read_a_folder_that_became_private_since(desk, home):
    (home / "payroll").mkdir()
    desk.work("api", command="cat ../payroll/salaries")
    desk.backup()
    desk.work("payroll")
    desk.memory.privacy.set_private("payroll")
    assert desk.seen_by("agent") == set()
    desk.restore()
    assert desk.seen_by("agent") == set()


def test_a_restore_that_merges_again_widens_no_share(desk):
    desk.work("api")
    desk.work("old")
    desk.backup("apart")
    desk.memory.workspaces.merge("old", "api")
    desk.backup("merged")
    desk.restore("apart")
    desk.memory.devices.share("laptop", ["api"])
    desk.restore("merged")
    assert "old" not in desk.seen_by("laptop")


@pytest.mark.parametrize("merged_in_backup", [False, True])
def test_a_restore_keeps_the_end_of_a_merged_workspaces_share(desk, merged_in_backup):
    desk.work("api")
    desk.work("old")
    desk.backup("apart")
    desk.memory.workspaces.merge("old", "api")
    desk.backup("merged")
    if merged_in_backup:
        desk.restore("apart")
    desk.memory.devices.share_all("laptop")
    desk.memory.devices.share("laptop", ["api"], expires=datetime.now(UTC) - timedelta(days=1))
    desk.restore("merged" if merged_in_backup else "apart")
    assert desk.seen_by("laptop") == set()


def test_reading_a_deleted_worktree_of_a_private_projects_clone_is_private(desk, home):
    git(home, "init", "payroll")
    git(home / "payroll", "commit", "--allow-empty", "--message", "first")
    shutil.copytree(home / "payroll", home / "clone")
    git(home / "clone", "worktree", "add", "--detach", home / "fix")
    desk.work("payroll")
    desk.work("clone")
    desk.memory.privacy.set_private("payroll")
    git(home / "clone", "worktree", "remove", home / "fix")
    desk.work("api", command="cat ../fix/salaries")
    assert desk.seen_by("agent") == set()


def test_freeing_a_folder_frees_no_clone_that_was_private_through_it(desk, home):
    desk.work("payroll")
    git(home, "init", "payroll/tax")
    git(home / "payroll/tax", "commit", "--allow-empty", "--message", "first")
    shutil.copytree(home / "payroll/tax", home / "clone")
    desk.work("payroll/tax", "tax")
    desk.work("clone")
    desk.memory.privacy.set_private("payroll")
    assert desk.seen_by("agent") == set()
    desk.memory.privacy.set_private("tax", False)
    assert desk.seen_by("agent") == {"tax"}


def test_a_restore_loses_no_work_that_is_older_than_a_forgotten_misdated_turn(desk, monkeypatch):
    now = datetime.now(UTC)
    desk.backup()
    desk.work("api", "misdated", start=now + timedelta(days=1))
    desk.memory.privacy.forget("api")
    desk.work("api", "later", start=now - timedelta(minutes=1))
    assert desk.seen_by("agent") == {"later"}
    monkeypatch.setattr(time, "time", (now + timedelta(days=2)).timestamp)
    desk.restore()
    assert desk.seen_by("agent") == {"later"}
