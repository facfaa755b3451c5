"""Whatever was private, shared or forgotten under a release is so under every later one."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pytest
import zstandard
from compatibility.choices import HOME, IN_A_NAMESPACE, PEERS, key_of, unpack, view, views, words_in
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from memspace.client import Memory, as_json, backups
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError
from support.copies import cut_off, files_holding
from support.releases import RELEASES

FROZEN = RELEASES / "v1/choices"
LEAKS = {"xPayrollClone", "xPeek"}
"""A second clone of a private project, and a turn that read a file of that project."""
PUSHED = "xPushed"
"""Another device's note, which a hook put into a prompt. No peer may read it."""


@cache
def seen():
    return json.loads(zstandard.decompress((FROZEN / "seen.json.zst").read_bytes()))


def without_leaks(then, who):
    if who == "owner":
        return then
    leaked = [ref for ref, words in then["records"].items() if LEAKS.intersection(words)]
    return then | {
        "records": {
            ref: [word for word in words if word != PUSHED or who == "agent"]
            for ref, words in then["records"].items()
            if ref not in leaked
        },
        "sessions": [s for s in then["sessions"] if not any(ref.startswith(s) for ref in leaked)],
        "input": then["input"] - 10 * len(leaked),
    }


def expected_views():
    return {who: without_leaks(then, who) for who, then in seen()["views"].items()}


def assert_whole(memory):
    assert views(memory) == expected_views()
    assert words_in(memory.show(seen()["alias"]).records) == ["xOrders"]
    assert [device.name for device in memory.devices.paired()] == sorted(PEERS)
    records = json.loads(as_json(list(memory.export(raw=True))))
    for now, then in zip(records, seen()["records"], strict=True):
        assert words_in(now) == words_in(then)
        changed = {key for key in then if now[key] != then[key]}
        assert changed <= ({"parts", "title"} if PUSHED in words_in(then) else {"also_in"})
    for now, then in zip(
        json.loads(as_json(memory.devices.shares())), seen()["shares"], strict=True
    ):
        held = [w for w in then["workspaces"] if w["name"] != "payroll-clone"]
        then = then | {"workspaces": held}
        for workspace in now["workspaces"]:
            if workspace["name"].startswith("forgotten-"):
                workspace["name"] = "dropped"
        now["workspaces"].sort(key=lambda w: w["name"])
        assert all(now[key] == then[key] for key in then.keys() - {"withheld"})


def install(device, state):
    unpack(FROZEN / f"{device}.zst", state)
    key = key_of(device).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (state / "identity.pem").write_text(key.decode() + seen()["certificates"][device])
    return state


@pytest.fixture
def state(tmp_path, home, monkeypatch):
    monkeypatch.chdir(home)
    return install("desk", tmp_path / "state")


@pytest.fixture
def backup(tmp_path, home, monkeypatch):
    monkeypatch.chdir(home)
    path = tmp_path / "backup"
    path.write_bytes(zstandard.decompress((FROZEN / "backup.zst").read_bytes()))
    with tarfile.open(path, "a") as tar:
        tar.add(install("desk", tmp_path / "key") / "identity.pem", "identity.pem")
    return path


@pytest.mark.parametrize("mesh_first", [False, True])
def test_everyone_sees_what_they_saw_but_for_the_leaks(state, mesh_first):
    if mesh_first:
        MeshState(Home(state)).close()
    with Memory() as memory:
        memory.sync()
        assert_whole(memory)


@pytest.mark.parametrize("over_its_home", [False, True])
def test_its_backup_is_restored_with_its_choices(backup, tmp_path, over_its_home):
    if over_its_home:
        install("desk", tmp_path / "state")
    backups.restore(backup, replace=over_its_home)
    with Memory() as memory:
        memory.sync()
        assert_whole(memory)


@pytest.mark.parametrize("archive_lost", [False, True])
def test_what_was_forgotten_stays_out_of_a_reparse(state, home, archive_lost):
    unpack(FROZEN / "home.zst", home)
    Memory().close()
    if archive_lost:
        (state / "archive.db").unlink()
    with Memory() as memory:
        assert memory.sync(reparse=True).files
        words = words_in(list(memory.export(raw=True)))
        assert "xOrders" in words and not [word for word in words if "Gone" in word]
        assert not [word for word in words_in(memory.sessions(limit=200)) if "GoneTitle" in word]


def test_read_again_where_it_was_written_it_is_the_same(state):
    """Documents and shell history are known by their paths, and projects by their folders."""
    if not shutil.which("unshare") or subprocess.call([*IN_A_NAMESPACE, "true"]):
        pytest.skip("it needs a mount namespace")
    script = f"""
import json, os, pathlib
from compatibility.choices import HOME, Memory, unpack, views
unpack(pathlib.Path({str(FROZEN / "home.zst")!r}), HOME)
os.environ["HOME"] = str(HOME)
with Memory(cwd=HOME.parent) as memory:
    memory.sync(reparse=True)
    with (HOME / "code/orders/docs/gone.md").open("a") as document:
        document.write("An edit does not bring it back.")
    memory.documents.index({str(HOME / "code/orders/docs")!r})
    print(json.dumps(views(memory)))"""
    command = [*IN_A_NAMESPACE, sys.executable, "-c", script]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    assert json.loads(printed) == expected_views()


@pytest.mark.parametrize("mesh_first", [False, True])
def test_an_upgrade_that_is_killed_is_repeated(state, tmp_path, monkeypatch, mesh_first):
    """A kill leaves the files as they are at that moment, so they are copied before each commit."""
    killed, connect = [], sqlite3.connect

    def copy_files(statement):
        if statement.startswith(("COMMIT", "RELEASE", "PRAGMA journal_mode")):
            killed.append(shutil.copytree(state, tmp_path / f"killed-{len(killed)}"))

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(copy_files)
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", watched)
        patch.setattr(sqlite3.dbapi2, "connect", watched)
        if mesh_first:
            MeshState(Home(state)).close()
        with Memory() as memory:
            memory.devices.paired()

    def outcome(folder):
        with Memory(folder) as memory:
            readers = [memory, *map(memory.seen_by, ("agent", *PEERS))]
            read = [[str(record.ref) for record in reader.export()] for reader in readers]
            return read, memory.devices.shares(), words_in(memory.seen_by("phone").sessions())

    assert len(killed) >= 8
    unbroken = outcome(state)
    for folder in killed:
        assert outcome(folder) == unbroken, folder.name


@pytest.mark.parametrize("harm", ["lost", "garbled", "cut short"])
@pytest.mark.parametrize("mesh_first", [False, True])
def test_without_its_archive_nothing_is_shared(state, home, harm, mesh_first):
    """Only the archive said what was private."""
    archive = state / "archive.db"
    data = archive.read_bytes()
    archive.write_bytes(data[: len(data) // 8] if harm == "cut short" else data[::-1])
    if harm == "lost":
        archive.unlink()
    if mesh_first:
        MeshState(Home(state)).close()
    if harm != "lost":
        with pytest.raises(MemspaceError, match="damaged"):
            Memory()
        archive.rename(state / "aside")
    unpack(FROZEN / "home.zst", home)
    with Memory() as memory:
        memory.sync()
        assert "xPayroll" in words_in(list(memory.export()))
        assert not any(memory.seen_by(peer).search().hits for peer in PEERS)


@pytest.fixture
def follower(network):
    """The release's laptop, which has just heard from desk."""
    laptop = network.machine("laptop")
    laptop.close()
    shutil.rmtree(laptop.home.path)
    (lease,) = install("laptop", laptop.home.path).glob("copies/*/lease.json")
    now = datetime.now(UTC).isoformat()
    lease.write_text(json.dumps(json.loads(lease.read_text()) | {"contact": now}))
    return laptop


def test_its_offline_copy_answers(follower):
    with Memory(follower.home.path, cwd=follower.folder) as memory, cut_off():
        assert view(memory) == seen()["copy"]
        assert words_in(memory.show(seen()["alias"]).records) == ["xOrders"]


def test_its_offline_copy_is_pulled_again_and_gives_up_the_leaks(follower, network):
    desk = network.machine("desk")
    desk.close()
    shutil.rmtree(desk.home.path)
    install("desk", desk.home.path)
    with closing(desk.serve()), Memory(follower.home.path, cwd=follower.folder) as memory:
        for known in memory.devices.addresses("desk"):
            memory.devices.remove_address("desk", known.address)
        memory.devices.add_address("desk", str(desk.address))
        assert [device.state for device in memory.pull().devices] == ["live"]
        with cut_off():
            assert view(memory) == expected_views()["laptop"]
    assert not [word for word in (*LEAKS, PUSHED) if files_holding(follower, word)]
