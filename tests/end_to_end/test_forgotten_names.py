"""After `forget`, memspace's files do not say what it was called or where it was."""

import shutil
from datetime import timedelta

import pytest

from memspace.client import Memory, backups
from memspace.node.system.home import Home
from support.claude import Transcript
from support.codex import START, Rollout, id_at
from support.desk import Desk

SESSION, THREAD = "5f1c0de5-aaaa-4bbb-8ccc-0123456789ab", id_at(START)


@pytest.fixture
def desk(home):
    desk = Desk(home)
    desk.work(desk.folder("app"), "in app")
    folder = desk.folder("quokka", repository=True, remote="https://example.com/me/quokka")
    desk.transcript = (
        Transcript(home, SESSION, folder, START + timedelta(1)).prompt("hello").reply("ok")
    )
    desk.transcript.save()
    Rollout(home, THREAD, str(folder)).prompt("hello again").reply("ok").save()
    desk.do("search", "hello")
    return desk


def traces(*words):
    files = [path for path in Home().path.rglob("*") if path.is_file()]
    kept = {path.name: path.read_bytes() for path in files if path.parent.name != "audit"}
    return {(name, word) for name in kept for word in words if word.encode() in kept[name]}


def test_a_workspace_leaves_no_name_through_syncs_and_restores(desk, tmp_path):
    desk.do("backup", tmp_path / "backup")
    desk.do("forget", "quokka", "--yes")
    assert not traces("quokka", SESSION, THREAD)
    with Memory() as memory:
        assert memory.sync().files == 0
    desk.session("quokka", "earlier", day=-900).save()
    desk.do("sync", "--reparse")
    assert not traces("quokka", SESSION, THREAD)
    shutil.rmtree(backups.restore(tmp_path / "backup", replace=True).set_aside)
    assert desk.titles() == {"in app"}
    assert not traces("quokka", SESSION, THREAD)


def test_a_session_leaves_no_id(desk):
    with Memory() as memory:
        (ref,) = [hit.ref for hit in memory.search("hello").hits if hit.title == "hello"]
        memory.privacy.forget(ref.at(None))
    assert not traces(SESSION) and traces(THREAD)


def test_later_work_is_the_same_workspace_under_its_name(desk):
    desk.do("share", "remove", "--all", "--with", "laptop")
    desk.do("share", "add", "quokka", "--with", "laptop")
    desk.do("forget", "quokka", "--yes")
    desk.transcript.prompt("later").reply("ok").save()
    assert desk.titles("laptop") == {"later"}
    with Memory() as memory:
        (record,) = [record for record in memory.export() if record.session_id == SESSION]
    assert record.ref.workspace == "quokka"


def test_a_subfolder_of_a_repository_that_is_gone_stays_forgotten(desk):
    desk.do("forget", "quokka", "--yes")
    shutil.rmtree(desk.home / "quokka")
    desk.session("quokka/src", "earlier", day=-900).save()
    assert desk.titles() == {"in app"}


def test_it_can_be_made_private_afterwards(desk):
    desk.do("forget", "quokka", "--yes")
    desk.do("origin", "private", "quokka")
    desk.work("quokka", "later", day=300)
    assert desk.seen_outside() == {"in app"} and "later" in desk.titles()
