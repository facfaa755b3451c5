import os
import subprocess

import pytest

from memspace.client.setup.planning import plan_setup
from memspace.node.semantic import embedders
from memspace.node.system.home import Home
from support.claude import Transcript
from support.cli import COMMAND, run
from support.managed import LOOPBACK, put
from support.nodes import eventually

ALONE = ("setup", "--skip", "service", "--skip", "shells", "--skip", "agents")


@pytest.fixture(autouse=True)
def history(home):
    Transcript(home).prompt("wash the car").save()


def status():
    return run("status", "--json").json()["semantic"]


def test_the_plan_says_what_is_fetched_and_where_text_goes(endpoint):
    plan = run(*ALONE, "--dry-run").out
    assert "downloads a small model (24 MB)" in plan and "no text leaves this machine" in plan
    endpoint.configure(Home())
    plan = run(*ALONE, "--dry-run", "--yes", "--semantic").out
    assert f"queries to {endpoint.url}" in plan and "no text leaves" not in plan
    assert not endpoint.texts


def test_it_stays_off_unless_it_is_asked_for(endpoint):
    endpoint.configure(Home())
    assert "--semantic" in run(*ALONE, "--yes").out
    run(*ALONE, "--semantic")
    run(*ALONE, "--yes", "--semantic", "--skip", "semantic")
    for step in plan_setup(skip=["service", "shells", "agents"]):
        step.run()
    assert not endpoint.texts and not status()["enabled"]


@pytest.mark.parametrize("agrees", [True, False])
def test_a_terminal_is_asked_once(endpoint, agrees):
    endpoint.configure(Home())
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n" if agrees else b"n\n")
    done = subprocess.run(
        [*COMMAND, *ALONE], stdin=terminal, capture_output=True, text=True, timeout=60
    )
    os.close(keyboard)
    os.close(terminal)
    assert done.stderr.count("[Y/n]") == 1 and endpoint.url in done.stderr
    assert status()["enabled"] == bool(endpoint.texts) == agrees


def test_without_a_node_it_embeds_and_undoing_turns_it_off(endpoint):
    endpoint.configure(Home())
    assert run(*ALONE, "--yes", "--semantic").status == 0 and status()["records"] == 1
    assert "Already set up" in run(*ALONE, "--yes").out
    assert "delete its vectors" in run("setup", "--undo", "--dry-run").out and status()["enabled"]
    assert run("setup", "--undo", "--yes").status == 0 and not status()["enabled"]
    assert "nothing to undo" in run("setup", "--undo", "--yes").out


def test_what_the_user_turned_on_is_not_undone(endpoint):
    endpoint.configure(Home())
    run("embed")
    run(*ALONE, "--yes", "--semantic")
    assert "nothing to undo" in run("setup", "--undo", "--yes").out and status()["enabled"]


def test_the_embedding_is_left_to_a_node(endpoint):
    endpoint.configure(Home())
    result = run("setup", "--yes", "--semantic", *LOOPBACK)
    assert result.status == 0 and "in the background" in result.out
    eventually(lambda: status()["records"] == 1)


def test_a_failed_download_fails_only_that_step(home, monkeypatch):
    def refuse(model, cached):
        raise ConnectionError

    monkeypatch.setattr(embedders, "_download", refuse)
    put(home / ".bashrc", "")
    result = run("setup", "--yes", "--semantic", "--skip", "service")
    assert result.status == 1 and "Cannot fetch" in result.out and "wash the car" in result.out
    assert "memspace" in (home / ".bashrc").read_text() and not status()["enabled"]
    assert "Semantic" not in run("setup", "--undo").out


@pytest.mark.parametrize(("flags", "exit_status"), [((), 0), (("--semantic",), 1)])
def test_without_the_extra_it_says_how_to_get_it(monkeypatch, flags, exit_status):
    monkeypatch.setattr(embedders, "find_spec", lambda module: None)
    result = run(*ALONE, "--yes", *flags)
    assert result.status == exit_status and "memspace[semantic]" in result.out
