import shutil
import subprocess
from itertools import count

import pytest

from memspace.client import Memory
from memspace.node.access.viewer import Viewer
from memspace.node.local.reach import LocalReach
from memspace.node.system.git import normalise_remote
from memspace.origin.query import Query
from memspace.origin.reach import Fetch, Search
from support.claude import Transcript
from support.fake_secrets import github_token, password


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True, capture_output=True)


def repository(folder, remote=None):
    (folder / "src").mkdir(parents=True)
    git(folder, "init", "--template=")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


@pytest.fixture
def workspaces_of(memory, home):
    """Archives a new session in each folder, and tells where each went."""
    numbers = count()

    def archive(*folders):
        ids = [f"s{next(numbers)}" for _ in folders]
        for session_id, folder in zip(ids, folders, strict=True):
            Transcript(home, session_id, folder).prompt("work").save()
        memory.sync()
        placed = {record.session_id: record.ref.workspace for record in memory.export()}
        return [placed[session_id] for session_id in ids]

    return archive


def granted(memory, *names):
    ids = frozenset(memory.history.workspace(name).id for name in names)
    return LocalReach(memory.history, "desk", Viewer(ids))


def found(reach, text=""):
    ballot = reach.ask(Search(Query(text=text)), float("inf"))
    return sorted(candidate.hit.title for candidate in ballot.candidates)


def test_folders_that_a_tool_names_alike_are_separate_workspaces(memory, home):
    Transcript(home, "one", "/w/a-b").prompt("dash").save()
    Transcript(home, "two", "/w/a/b").prompt("slash").save()
    memory.sync()
    assert found(granted(memory, "a-b")) == ["dash"]
    assert found(granted(memory, "b"), "dash slash") == ["slash"]
    assert found(granted(memory), "dash slash") == []


def test_a_vanished_worktree_stays_in_its_main_repository(memory, workspaces_of, tmp_path):
    main, tree = repository(tmp_path / "orders"), tmp_path / "hotfix"
    git(main, "commit", "--allow-empty", "-m", "start")
    git(main, "worktree", "add", tree)
    assert workspaces_of(tree, main / "src") == ["orders", "orders"]
    git(main, "worktree", "remove", tree)
    shutil.rmtree(memory.home.path / "index")
    assert workspaces_of(tree / "src") == ["orders"]
    assert [hit.ref.workspace for hit in memory.search("work").hits] == ["orders"] * 3


def test_a_folder_reached_through_a_link_is_the_same_workspace(workspaces_of, tmp_path):
    main = repository(tmp_path / "orders")
    (tmp_path / "link").symlink_to(main)
    (tmp_path / "deep").symlink_to(main / "src")
    assert workspaces_of(main, tmp_path / "link/src", tmp_path / "deep") == ["orders"] * 3


def test_home_is_never_a_repository_and_no_folder_is_unplaced(workspaces_of, home):
    repository(home)
    assert workspaces_of(home, home / "src", "", "relative") == ["home", "src", *["unplaced"] * 2]


def test_names_are_plain_unique_and_free_of_secrets(workspaces_of):
    folders = ["/a/Billing API", "/a/api", "/b/api", "/a/global", "/", "C:\\Users\\dev\\Shop"]
    assert workspaces_of(*folders) == ["billing-api", "api", "api-2", "global-2", "root", "shop"]
    assert github_token()[4:12].lower() not in workspaces_of(f"/a/{github_token()}")[0]


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Team/api.git",
        "https://example.com/team/api/",
        f"https://ann:{password()}@example.com/team/api.git",
        "ssh://git@example.com:2222/team/api",
    ],
    ids=["scp", "https", "credentials", "port"],
)
def test_a_remote_is_the_same_however_it_is_written(url):
    assert normalise_remote(url) == "example.com/team/api"


def test_two_clones_of_one_remote_are_one_project(workspaces_of, tmp_path):
    first = repository(tmp_path / "api", "git@example.com:team/api.git")
    second = repository(tmp_path / "checkout", "https://example.com/team/api")
    workspaces_of(first, second, repository(tmp_path / "other"))
    with Memory(cwd=second / "src") as memory:
        assert memory.project == "example.com/team/api"
        assert {hit.ref.workspace for hit in memory.search(here=True).hits} == {"api", "checkout"}
        assert [origin.current for origin in memory.origins().origins] == [True, True, False]


def test_edit_paths_are_relative_to_the_workspace_they_lie_in(memory, home, tmp_path):
    main = repository(tmp_path / "orders")
    session = Transcript(home, cwd=main / "src").prompt("edit").edit("db.py", "a", "b")
    session.edit("/etc/motd", "a", "b").save()
    memory.sync()
    parts = next(memory.export()).parts
    assert [part.path for part in parts if part.kind == "edit"] == ["src/db.py", "/etc/motd"]


@pytest.mark.parametrize("other", ["a repository", "known before", "known later"])
def test_a_turn_that_touched_another_workspace_needs_both_granted(memory, home, tmp_path, other):
    billing = tmp_path / "billing"
    elsewhere = Transcript(home, "billing", billing).prompt("unrelated")
    if other == "a repository":
        repository(billing)
    elif other == "known before":
        elsewhere.save()
        memory.sync()
    session = Transcript(home, "orders", "/w/orders").prompt("zebra stays")
    session.prompt("zebra strays").edit(billing / "rates.py", "1", "2").save()
    memory.sync()
    if other == "known later":
        assert len(found(granted(memory, "orders"), "zebra")) == 2
        elsewhere.save()
        memory.sync()

    strayed = next(record for record in memory.export() if record.title == "zebra strays")
    assert strayed.also_in == ["billing"]
    narrow = granted(memory, "orders")
    assert found(narrow, "zebra") == ["zebra stays"]
    assert narrow.ask(Search(Query(text="strays")), 0).statistics.terms[0].records == 0
    assert narrow.ask(Fetch(ref=strayed.ref), 0) == narrow.ask(Fetch(ref=strayed.ref.at(9)), 0)
    assert len(found(granted(memory, "orders", "billing"), "zebra")) == 2
