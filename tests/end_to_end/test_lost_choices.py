"""Without choices.db, nothing is shown until the owner has said how to go on."""

import pytest

from memspace.client import Memory
from memspace.client.doctor import examine
from memspace.node.backup.backups import restore, save
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError
from support.cli import run
from support.codex import START, Rollout, id_at


@pytest.fixture
def lost(home, tmp_path):
    Rollout(home, id_at(START), "/w/payroll").prompt("quokka salaries").reply("ok").save()
    with Memory() as memory:
        memory.sync()
        memory.privacy.set_private("payroll")
    save(Home(), tmp_path / "backup")
    for path in Home().path.glob("choices*"):
        path.unlink()
    return Home()


def test_nothing_is_read_or_chosen_or_saved(lost, tmp_path):
    lines = ("search quokka", "search quokka --no-sync --as agent", "sync", "origin private home")
    for words in (*map(str.split, lines), ["backup", tmp_path / "later"]):
        shown = str(run(*words))
        assert "choices.db is missing" in shown and "salaries" not in shown, words
    (fault,) = [finding for finding in examine(fix=True) if finding.state == "fault"]
    assert fault.check == "choices" and "restore" in fault.remedy and "has-choices" in fault.remedy
    with pytest.raises(MemspaceError, match="is missing"), Memory() as memory:
        memory.sync()


def test_a_backup_brings_them_back(lost, tmp_path):
    restore(lost, tmp_path / "backup", replace=True)
    assert "salaries" in str(run("search", "quokka"))
    assert "salaries" not in str(run("search", "quokka", "--as", "agent"))


def test_the_owner_can_start_afresh(lost):
    (lost.path / "has-choices").unlink()
    assert "salaries" in str(run("search", "quokka", "--as", "agent"))
