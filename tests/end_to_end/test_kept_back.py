"""What the owner kept from a peer stays kept: in subfolders, and through merges and restores."""

import os
from contextlib import closing, contextmanager

import pytest

from memspace.client import Memory, backups
from memspace.node.mesh.devices.certificates import accept, new_identity
from memspace.node.mesh.devices.state import MeshState
from memspace.origin.errors import MemspaceError
from support.claude import Transcript
from support.cli import run


@contextmanager
def owner():
    with Memory() as memory:
        memory.sync()
        yield memory


def work_in(home, *folders):
    for folder in folders:
        (home / "w" / folder).mkdir(parents=True, exist_ok=True)
        Transcript(home, folder.replace("/", "-"), cwd=home / "w" / folder).prompt(folder).save()


def read_by_laptop():
    with owner() as memory:
        return sorted(hit.title for hit in memory.seen_by("laptop").search().hits)


@pytest.fixture
def state(home):
    """A home that shares everything with laptop."""
    work_in(home, "api", "old")
    with owner() as memory:
        with closing(MeshState(memory.home)) as mesh:
            mesh.befriend(accept(new_identity()[1].encode()), "laptop")
        memory.devices.share_all("laptop")
        return memory.home.path


@pytest.fixture
def backup(state, tmp_path):
    backups.backup(tmp_path / "backup")
    return tmp_path / "backup"


def test_the_folders_in_a_private_one_are_private_until_each_is_freed(state, home):
    work_in(home, "diary", "diary/2025", "diary-tools")
    assert "Also private, in its folder or project: 2025." in run("origin", "private", "diary").out
    work_in(home, "diary/2026")
    assert read_by_laptop() == ["api", "diary-tools", "old"]
    assert "project: 2025, 2026." in run("origin", "private", "diary", "--off").out
    run("origin", "private", "2025", "--off")
    assert read_by_laptop() == ["api", "diary", "diary-tools", "diary/2025", "old"]


def test_an_exception_covers_the_folders_in_it_unless_they_are_named(state, home):
    run("share", "remove", "old", "--with", "laptop")
    work_in(home, "old/drafts", "old/public")
    assert read_by_laptop() == ["api"]
    run("share", "add", "public", "--with", "laptop")
    assert read_by_laptop() == ["api", "old/public"]


@pytest.mark.parametrize("terms", [{"docs": True}, {"copy": True}, {"expires": "never"}])
def test_a_merge_asks_before_it_widens_the_terms(state, terms):
    with owner() as memory:
        memory.devices.share("laptop", ["old"], expires="2h")
        memory.devices.share("laptop", ["api"], **{"expires": "1h"} | terms)
        with pytest.raises(MemspaceError, match="laptop may do more with api than with old"):
            memory.workspaces.merge("old", "api")
        memory.devices.share("laptop", ["api"], expires="1h")
        memory.workspaces.merge("old", "api")


def test_a_restore_keeps_back_workspaces_that_the_backup_never_knew(backup, home):
    work_in(home, "diary", "client", "open")
    run("origin", "private", "diary")
    run("share", "remove", "client", "--with", "laptop")
    backups.restore(backup, replace=True)
    assert read_by_laptop() == ["api", "old", "open"]


@pytest.mark.parametrize(
    "keep_back", [("origin", "private", "api"), ("share", "remove", "api", "--with", "laptop")]
)
def test_a_restore_keeps_back_both_halves_of_a_merge(backup, home, keep_back):
    work_in(home, "open")
    assert run("origin", "merge", "old", "api").status == run(*keep_back).status == 0
    backups.restore(backup, replace=True)
    assert read_by_laptop() == ["open"]


def test_a_restore_does_not_pair_a_removed_device_again(backup):
    run("device", "remove", "laptop")
    assert backups.restore(backup, replace=True).paired == []
    with owner() as memory:
        assert memory.devices.paired() == []


@pytest.mark.parametrize("restoring", [False, True])
def test_the_choices_outlive_the_archive(backup, state, home, restoring):
    work_in(home, "client", "regret")
    run("origin", "private", "old")
    run("share", "remove", "client", "--with", "laptop")
    run("forget", "regret", "--yes")
    (state / "archive.db").rename(state / "aside")
    assert not restoring or not backups.restore(backup).grants_withdrawn
    assert read_by_laptop() == ["api"]
    assert run("origin", "private", "old", "--off").status == 0
    assert read_by_laptop() == ["api", "old"]


def test_damaged_pairings_are_restored_with_the_grants_of_today(backup, state):
    run("share", "remove", "old", "--with", "laptop")
    (state / "mesh.db").write_bytes(b"not a database" * 1000)
    report = backups.restore(backup, replace=True)
    assert (report.paired, report.grants_withdrawn) == (["laptop"], False)
    assert "mesh.db" in os.listdir(report.set_aside) and read_by_laptop() == ["api"]


def test_with_damaged_choices_a_restore_shares_nothing(backup, state):
    (state / "choices.db").write_bytes(b"not a database" * 1000)
    report = backups.restore(backup, replace=True)
    assert report.grants_withdrawn and "choices.db" in os.listdir(report.set_aside)
    assert read_by_laptop() == []


def test_a_restore_does_not_bring_back_a_forgotten_workspaces_documents(home, tmp_path):
    (notes := home / "notes").mkdir()
    (notes / "a.md").write_text("the okapi plan")
    run("index", notes)
    backups.backup(tmp_path / "backup")
    (notes / "a.md").write_text("another plan")
    run("index", notes)
    assert run("forget", "notes", "--yes").status == 0
    assert backups.restore(tmp_path / "backup", replace=True).records == 0
    assert "notes" not in run("index", "--list").out


@pytest.mark.parametrize(
    "keep_back", [("origin", "private", "api"), ("share", "remove", "api", "--with", "laptop")]
)
def test_the_folders_in_both_halves_of_a_merge_are_kept_back(state, home, keep_back):
    work_in(home, "old/early", "open")
    assert run(*keep_back).status == run("origin", "merge", "old", "api").status == 0
    work_in(home, "old/late")
    assert read_by_laptop() == ["open"]


def test_a_restore_does_not_revive_the_grant_of_a_merged_workspace(backup):
    with owner() as memory:
        memory.devices.unshare_all("laptop")
        memory.devices.share("laptop", ["old", "api"])
        memory.workspaces.merge("old", "api")
        memory.devices.unshare("laptop", ["api"])
    backups.restore(backup, replace=True)
    assert read_by_laptop() == []


def test_a_repository_made_above_a_private_folder_does_not_take_its_notes(state, home):
    (diary := home / "notes/diary").mkdir(parents=True)
    with Memory(cwd=diary) as memory:
        memory.notes.save("first", "walrus")
        memory.privacy.set_private("diary")
        (home / "notes/.git").mkdir()
        assert memory.notes.save("second", "walrus").ref.workspace == "diary"


def test_merging_an_excepted_workspace_opens_nothing_in_its_folder(state, home):
    work_in(home, "old/app", "old/payroll")
    run("share", "remove", "old", "--with", "laptop")
    assert run("origin", "merge", "old", "app").status == 0
    assert read_by_laptop() == ["api"]


def test_a_subagent_sent_elsewhere_is_private_and_forgotten_with_its_parent(state, home):
    parent = Transcript(home, "parent", cwd=home / "w/diary").prompt("dear diary")
    parent.cd(home / "w/api")
    parent.subagent("a1", "the walrus plan").reply("done").save()
    parent.save()
    run("origin", "private", "diary")
    assert read_by_laptop() == ["api", "old"]
    run("forget", "diary", "--yes")
    assert run("search", "walrus", "--json").json()["hits"] == []


def test_after_a_restore_records_have_the_refs_and_masks_that_they_had(state, home, tmp_path):
    secret = "Zq7" + "vLp2XkT9mW4c"
    first = Transcript(home, "first", cwd=home / "w/api").prompt(f"log in with {secret}")
    second = Transcript(home, "second", cwd=home / "w/api")
    first.save()
    run("backup", tmp_path / "backup")
    for session in (first, second):
        session.prompt("heron").command(f"export DB_PASSWORD={secret}")
        session.prompt(f"again {secret}").prompt("last").save()
    with owner() as memory:
        memory.privacy.forget(*(hit.ref for hit in memory.search("heron").hits))
        before = {record.ref: record.title for record in memory.export()}
    backups.restore(tmp_path / "backup", replace=True)
    with owner() as memory:
        assert {record.ref: record.title for record in memory.export()} == before
    assert secret not in str(before) and len(before) == 7


def test_a_merge_leaves_a_freed_subfolder_free(state, home):
    work_in(home, "api/open")
    run("origin", "private", "api")
    run("origin", "private", "open", "--off")
    assert run("origin", "merge", "old", "api").status == 0
    assert read_by_laptop() == ["api/open"]
