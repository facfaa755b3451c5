"""Worktrees that were gone before any sync saw them."""

from datetime import timedelta
from itertools import count

import pytest

from memspace.node.access.sharing import Terms
from memspace.node.access.viewer import Peer
from support.claude import Transcript
from support.codex import START, Rollout, id_at

REMOTE = "git@example.com:pottery/app.git"


@pytest.fixture
def work(memory, home):
    """Archives a session in each folder, and tells where all sessions so far are."""
    numbers, ids = count(), []

    def work(*folders, remote=None):
        for folder in folders:
            start = START + timedelta(minutes=next(numbers))
            ids.append(id_at(start))
            if remote:
                git = {"repository_url": remote}
                Rollout(home, ids[-1], str(folder), start=start, git=git).prompt("fire it").save()
            else:
                Transcript(home, ids[-1], folder).prompt("cool it").save()
        memory.sync()
        placed = {record.session_id: record.ref.workspace for record in memory.export()}
        return [placed[each] for each in ids]

    return work


def share(memory, name):
    memory.history.sharing().put_share("peer", memory.history.workspace(name).id, Terms())


def seen_by_peer(memory):
    reader = memory.history.reader("desk", memory.history.viewer(Peer("peer")))
    return [record.cwd for record in reader.everything()]


@pytest.mark.parametrize("tree", ["/.worktrees/2", "/.claude/worktrees/a/src", ".worktrees/fix"])
def test_one_in_its_projects_folder_is_part_of_it(work, tree):
    assert work(f"/w/app{tree}", "/w/app") == ["app", "app"]


@pytest.mark.parametrize("main_first", [True, False])
def test_one_with_the_same_remote_is_part_of_it_and_another_remote_is_not(work, home, main_first):
    folders = ["/w/app", home / ".codex/worktrees/0a/app", home / ".codex/worktrees/1b/app"]
    assert work(*folders[:: 1 if main_first else -1], remote=REMOTE) == ["app"] * 3
    other = "git@example.com:bakery/app.git"
    *_, apart, inside = work(home / ".codex/worktrees/2c/app", "/w/app/.worktrees/x", remote=other)
    assert "app" not in (apart, inside)


def test_one_that_an_agent_made_under_the_projects_name_is_part_of_it(work, home):
    chat = Transcript(home, "maker", "/w/app").prompt("branch off")
    chat.command("git worktree add ../app-fix").command("git worktree add /w/scratch").save()
    assert work("/w/app-fix", "/w/scratch") == ["app", "scratch"]


def test_one_beside_an_excluded_project_is_excluded(memory, home):
    memory.home.config.write_text('[exclude]\nfolders = ["/w/app"]\n')
    Transcript(home, cwd="/w/app.worktrees/fix").prompt("cool it").save()
    assert memory.sync().added == 0


def test_one_in_a_folder_of_projects_stays_apart(work, tmp_path):
    (tmp_path / "code/diary/.git").mkdir(parents=True)
    assert work(tmp_path / "code", tmp_path / "code/.worktrees/fix") == ["code", "fix"]


def test_one_that_may_be_of_two_clones_stays_apart(work, home):
    work("/w/app", "/secret/app", remote=REMOTE)
    assert work(home / ".codex/worktrees/0a/app", remote=REMOTE) == ["app", "app-2", "app-3"]


def test_a_doubtful_one_never_joins_a_project_that_is_shared(work, memory):
    work("/w/app", remote=REMOTE)
    share(memory, "app")
    assert work("/w/worktrees/fix", remote=REMOTE) == ["app", "fix"]
    assert seen_by_peer(memory) == ["/w/app"]


def test_one_that_was_shared_alone_does_not_open_its_project(work, memory, home):
    tree = home / ".codex/worktrees/0a/app"
    work(tree, remote=REMOTE)
    share(memory, "app")
    assert work("/w/app", remote=REMOTE) == ["app", "app-2"]
    assert seen_by_peer(memory) == [str(tree).replace(str(home), "~")]
