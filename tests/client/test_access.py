"""What is said before a change of privacy is what the change then does."""

import pytest

from memspace.client import Memory
from memspace.origin.errors import MemspaceError
from support.desk import Desk


@pytest.fixture
def desk(home):
    desk = Desk(home)
    for name in ("app", "diary", "diary/drafts"):
        desk.folder(name, repository=True)
        desk.work(name, f"work on {name}")
    desk.work("", "work at home")
    desk.do("sync")
    return desk


def read_by_laptop(memory):
    table = {w.name for w in memory.privacy.who_reads().workspaces if "laptop" in w.readers}
    assert table == {o.name.split("/")[1] for o in memory.seen_by("laptop").origins().origins}
    return table


def test_a_preview_changes_nothing_and_comes_true(desk, memory):
    privacy, everything = memory.privacy, read_by_laptop(memory)
    change = privacy.would_set_private("diary")
    assert sorted(change.changed) == ["diary", "drafts"] and not change.gained
    assert sorted(change.lost["laptop"]) == ["diary", "drafts", "home"]
    assert read_by_laptop(memory) == everything

    privacy.set_private("diary")
    assert read_by_laptop(memory) == everything - {*change.lost["laptop"]} == {"app"}
    assert not privacy.would_set_private("diary").changed

    change = privacy.would_set_private("diary", False)
    assert (change.changed, change.gained, change.lost) == (["diary"], {"laptop": ["diary"]}, {})
    assert read_by_laptop(memory) == {"app"}
    privacy.set_private("diary", False)
    assert read_by_laptop(memory) == {"app", "diary"}


def test_an_agent_is_told_nothing_of_a_private_workspace(desk, home):
    desk.do("origin", "private", "diary")
    with Memory(cwd=home / "app", agent=True) as agent:
        assert {w.name for w in agent.privacy.who_reads().workspaces} == {"app", "home"}
        with pytest.raises(MemspaceError, match="Ask the user"):
            agent.privacy.would_set_private("diary", False)


def test_an_agent_that_makes_a_folder_private_learns_no_name_within_it(desk, home):
    desk.do("origin", "private", "drafts")
    with Memory(cwd=home / "app", agent=True) as agent:
        assert agent.privacy.would_set_private("diary").changed == ["diary"]
        assert agent.privacy.set_private("diary") == []
