import json
import logging
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import psutil
import pytest

from memspace.client import Memory
from memspace.node.service import control as control_module
from memspace.node.service import process
from memspace.node.service.launch import node_variables
from memspace.node.system.home import Home
from memspace.node.system.locks import locked
from memspace.node.system.running import RunningNode
from memspace.origin.errors import MemspaceError
from support.claude import Transcript
from support.cli import run, run_process
from support.nodes import eventually

PRIVATE = ("--listen", "127.0.0.1:0", "--no-discovery")


def test_a_started_node_outlives_the_command_and_stops_cleanly(control, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "elsewhere/.claude")  # relative to the command
    Transcript(home / "elsewhere").prompt("the quokka build fails").reply("Fixed.").save()
    (home / "memspace.py").write_text("raise SystemExit('not the real one')")
    monkeypatch.chdir(home)
    assert run("node", "status").status == 0 and run("node", "status", "--check").status == 1

    started = run("node", "start", *PRIVATE, "--json").json()
    assert started["state"] == "running" and os.getsid(started["pid"]) != os.getsid(0)
    assert run_process("node", "start", "--json", cwd="/").json()["pid"] == started["pid"]
    assert "other settings" in run("node", "start", "--listen", "127.0.0.2:0").err
    eventually(lambda: control.status().synced)
    assert run("node", "status", "--check").status == 0
    with Memory() as memory:
        assert memory.search("quokka").hits

    assert str(started["pid"]) in run("node", "stop").out
    assert run("node", "status", "--json").json()["state"] == "stopped"
    lines = run("node", "logs").out.splitlines()
    assert started["address"] in lines[0] and lines[1].endswith("Stopping.") and len(lines) == 2
    assert run("node", "stop") == (0, "No node was running.\n", "")


def test_a_node_that_was_kept_off_the_network_starts_again_that_way(control, monkeypatch):
    run("node", "start", *PRIVATE)
    eventually(lambda: control.status().synced)
    control.stop()

    def pretend(home, listen, discovery):  # a wrong start would listen on every interface
        return RunningNode(0, listen.host, listen.port, discovery)

    monkeypatch.setattr(control_module, "_start_detached", pretend)
    again = control.start()
    assert (again.host, again.discovery) == ("127.0.0.1", False)


def test_a_node_that_cannot_start_says_why(control):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        result = run("node", "start", "--listen", listen, "--no-discovery")
    assert result.status == 1 and result.err.count("\n") == 1 and "in use" in result.err
    assert "in use" in run("node", "logs").out
    assert run("node", "start", "--listen", "no such:thing").status == 2


def test_starts_at_once_make_one_node_and_a_frozen_one_is_found_out_and_ended(control, monkeypatch):
    with ThreadPoolExecutor() as pool:
        (pid,) = set(pool.map(lambda _: control.start("127.0.0.1:0", False).pid, range(2)))
    eventually(lambda: control.status().synced)
    monkeypatch.setattr(control_module, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(control_module, "STOP_SECONDS", 1)
    os.kill(pid, signal.SIGSTOP)
    checked = run("node", "status", "--check", "--json")
    assert checked.status == 1 and json.loads(checked.out)["state"] == "unresponsive"
    assert control.stop() == pid
    eventually(lambda: not psutil.pid_exists(pid))
    assert control.status().state == "stopped"


def test_a_process_that_a_stale_file_names_is_left_alone(control):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        card = {"pid": bystander.pid, "host": "127.0.0.1", "port": 1}
        (control.home.create() / "node.json").write_text(json.dumps(card))
        assert control.stop() is None
        with locked(control.home.path / "node.lock"):
            assert control.stop() is None
    assert bystander.returncode == 0


def test_a_node_in_this_process_is_not_signalled(home):
    from memspace.node.system.running import claim

    with claim(Home()), pytest.raises(MemspaceError, match="this very process"):
        control_module.stop_node(Home())


def test_the_usual_home_is_not_named_since_that_would_move_its_config(monkeypatch, home):
    monkeypatch.delenv("MEMSPACE_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    assert ("MEMSPACE_HOME" in node_variables(Home())) == (sys.platform != "linux")
    assert node_variables(Home())["XDG_DATA_HOME"] == str(home / "data")
    assert node_variables(Home(home / "other"))["MEMSPACE_HOME"] == str(home / "other")


def test_the_log_is_bounded_private_and_followed_across_files(control, monkeypatch):
    monkeypatch.setattr(process, "LARGEST_FILE", 200)
    monkeypatch.setattr(process, "_POLL_SECONDS", 0)
    lines = [f"line {number:03}" for number in range(200)]
    with closing(process.log_handler(control.home)) as handler:

        def write(some):
            for line in some:
                handler.emit(logging.makeLogRecord({"msg": line}))

        write(lines[:5])
        following = control.logs(2, follow=True)
        assert list(islice(following, 2)) == lines[3:5]
        for start in range(5, 200, 15):
            write(lines[start : start + 15])
            assert list(islice(following, 15)) == lines[start : start + 15]
        assert list(control.logs(20)) == lines[-20:] and not list(control.logs(0))
        write(["\x1b[2Jcleared"])
    files = [path.stat() for path in control.home.path.glob("node.log*")]
    assert sum(f.st_size for f in files) <= 400 and {f.st_mode & 0o777 for f in files} == {0o600}
    assert "\x1b" not in run("node", "logs").out
