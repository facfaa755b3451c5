"""Workers that are busy, frozen, killed or out of date, and commands that are cut short."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import memspace.client
from memspace.client.warm import front
from memspace.node.system import handover
from memspace.node.system.running import listening_node
from support.nodes import PATIENCE, Network, eventually, pair
from support.warm import ALONE, SERVED, USUAL, piped, start, wait_for_worker, workers_of


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("workers")) as network:
        desk = network.machine("desk")
        desk.transcript("orders").prompt("the quokka build fails").reply("Fixed.").save()
        yield desk.start()


def waiting_for_input(desk, *arguments, **options):
    """A command that is under way in a worker, and that worker."""
    wait_for_worker(desk)
    process = start(desk, SERVED, *arguments, **options)
    pipe = os.fstat(process.stdin.fileno())

    def reader():
        inputs = {worker: os.stat(f"/proc/{worker.pid}/fd/0") for worker in workers_of(desk)}
        return next((w for w, status in inputs.items() if os.path.samestat(status, pipe)), None)

    def is_following():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("SigCgt:")[2].split()[0], 16) >> signal.SIGTSTP - 1 & 1

    eventually(is_following)
    return process, eventually(reader)


def notes(desk):
    return [note["key"] for note in desk.json("note", "list")["notes"]]


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at workers through /proc")


def test_the_front_imports_next_to_nothing():
    script = """if True:
        import sys
        before = set(sys.modules)
        import memspace.client.__main__
        print(*(name for name in sys.modules.keys() - before if not name.startswith("memspace")))"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {*imported} <= {"_socket", "importlib._abc", "importlib.util"}


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "/data"}, {"MEMSPACE_HOME": "~/m"}])
def test_the_front_finds_the_home(variables, monkeypatch):
    from memspace.node.system.home import Home

    monkeypatch.delenv("MEMSPACE_HOME")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert front._home() == str(Home().path)


def test_the_socket_is_this_users_alone(desk, monkeypatch):
    wait_for_worker(desk)
    assert (desk.home.path / handover.SOCKETS[0]).stat().st_mode & 0o077 == 0
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert handover.is_own(ours)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert not handover.is_own(ours)


def test_no_command_waits_for_a_slow_one_and_a_spare_takes_over(desk):
    slow, _ = waiting_for_input(desk, "note", "save", "slow", "-")
    with slow:
        assert b"quokka" in piped(desk, USUAL, "search", "quokka").out
        wait_for_worker(desk, 1)
        assert b"quokka" in piped(desk, SERVED, "search", "quokka").out
        assert b"Saved slow" in slow.communicate(b"at last", PATIENCE)[0]


def test_ctrl_c_ends_the_command_as_it_would_by_itself(desk):
    process, _ = waiting_for_input(desk, "note", "save", "interrupted", "-")
    with process:
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        assert (process.stdout.read(), process.stderr.read().strip()) == (b"", b"")
    assert "interrupted" not in notes(desk)


def test_ctrl_z_pauses_the_command_itself(desk):
    process, _ = waiting_for_input(desk, "note", "save", "paused", "-", process_group=0)
    with process:
        process.send_signal(signal.SIGTSTP)
        eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        assert "paused" not in notes(desk)
        process.stdin.write(b"later")
        process.stdin.close()
        assert "paused" not in notes(desk)
        process.send_signal(signal.SIGCONT)
        assert process.wait(PATIENCE) == 0
    assert "paused" in notes(desk)


def test_a_killed_front_takes_its_command_with_it(desk):
    process, worker = waiting_for_input(desk, "note", "save", "killed", "-")
    with process:
        process.kill()
        assert process.stdout.read() == b""
        eventually(lambda: not worker.is_running())
    assert "killed" not in notes(desk)


def test_a_command_whose_worker_is_killed_says_so_and_does_not_run_again(desk):
    process, worker = waiting_for_input(desk, "note", "save", "lost", "-")
    with process:
        worker.kill()
        assert process.wait(PATIENCE) == 1 and b"run the command again" in process.stderr.read()
    assert "lost" not in notes(desk)


def test_with_frozen_workers_a_command_runs_by_itself_and_only_once(desk):
    wait_for_worker(desk)
    frozen = [psutil.Process(desk.process.pid), *workers_of(desk)]
    for each in frozen:
        each.suspend()
    try:
        for text in ("one", "two"):
            assert piped(desk, USUAL, "note", "save", "frozen", text).status == 0
    finally:
        for each in frozen:
            each.resume()
    assert len(desk.json("note", "history", "frozen")["revisions"]) == 2


@pytest.mark.parametrize("variable", ["HOME", "PYTHONPATH"])
def test_a_caller_in_another_setting_runs_by_itself(desk, tmp_path, variable):
    other = {variable: str(tmp_path)}
    assert b"no worker took" in piped(desk, SERVED, "origins", variables=other).err
    assert piped(desk, USUAL, "origins", variables=other).status == 0


def test_a_peers_grant_and_its_end_hold_at_once(desk, network):
    laptop = network.machine("laptop")
    laptop.transcript("trips").prompt("pack the numbat").save()
    pair(laptop.serve(), desk)

    def hits():
        return json.loads(piped(desk, SERVED, "search", "numbat", "--json").out)["hits"]

    assert not hits()
    laptop.run("share", "add", "trips", "--with", "desk")
    eventually(hits)
    desk.run("device", "remove", "laptop")
    assert not hits()


def test_an_endpoints_key_is_never_an_earlier_callers(network, endpoint):
    desk = network.machine("desk")
    desk.transcript("orders").prompt("the quokka build fails").save()
    desk.home.config.write_text(
        f'[semantic]\nendpoint = "{endpoint.url}"\nmodel = "m"\napi_key_variable = "THE_KEY"\n'
    )
    keyed = {"THE_KEY": "anything"}
    assert piped(desk, ALONE, "embed", variables=keyed).status == 0
    desk.start()
    assert b"holds no key" not in piped(desk, SERVED, "search", "quokka", variables=keyed).out
    assert b"holds no key" in piped(desk, SERVED, "search", "quokka").out


def test_workers_end_with_a_node_that_is_killed(network):
    desk = network.machine("desk").start()
    wait_for_worker(desk)
    (worker,) = workers_of(desk)
    desk.process.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert piped(desk, USUAL, "sync").status == 0


def test_after_an_upgrade_the_node_restarts_once_the_new_code_is_whole(network, tmp_path):
    installed = tmp_path / "installed" / "memspace"
    for name in ("client", "node", "origin", "privacy", "proto"):
        shutil.copytree(Path(memspace.client.__file__).parents[1] / name, installed / name)
    (installed / "__init__.py").touch()
    upgrade = installed / "node" / "service" / "upgrade.py"
    upgrade.write_text(upgrade.read_text() + "_LOOK_SECONDS = _SETTLE_SECONDS = 0.1\n")
    desk, there = network.machine("desk"), {"PYTHONPATH": str(installed.parent)}
    desk.transcript("orders").prompt("something to watch").save()
    desk.sync()
    listen = "--listen", "127.0.0.1:0", "--no-discovery"
    assert piped(desk, USUAL, "node", "start", *listen, variables=there).status == 0
    before, log = listening_node(desk.home), desk.home.path / "node.log"
    assert piped(desk, SERVED, "sync", variables=there).out == b"Nothing new.\n"

    (installed / "node" / "service" / "watcher.py").rename(tmp_path / "watcher.py")
    command = installed / "client" / "cli" / "sync.py"
    command.write_text(command.read_text().replace("Nothing new.", "All as it was."))
    assert piped(desk, USUAL, "sync", variables=there).out == b"All as it was.\n"
    eventually(lambda: "cannot start" in log.read_text())

    (tmp_path / "watcher.py").rename(installed / "node" / "service" / "watcher.py")
    assert piped(desk, SERVED, "sync", variables=there).out == b"All as it was.\n"
    assert listening_node(desk.home) == before and log.read_text().count("Restarting") == 1
