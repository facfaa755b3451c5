"""What the real agents are told unasked, and what becomes of it in the archive."""

import json

import pytest
from agents.rig import PACKAGES

from memspace.origin.frame import CLOSING, LEAD
from support.fake_secrets import github_token
from support.nodes import pair

ERROR = "ModuleNotFoundError: No module named 'tidetable'"
FIX = "pip install tidetable"
TOKEN = github_token()
FAILURE = f"{LEAD}the failed command"


def program(machine, name, error):
    machine.programs.mkdir(exist_ok=True)
    (machine.programs / name).write_text(f'#!/bin/sh\necho "{error}" >&2\nexit 1\n')
    (machine.programs / name).chmod(0o755)


@pytest.mark.parametrize("host", PACKAGES)
def test_an_error_fixed_on_one_node_is_pushed_on_another_in_the_same_turn(network, agent, host):
    desk, laptop = network.machine("desk"), network.machine("laptop")
    session = desk.transcript("tides").prompt("run the tests").command("tox", ERROR, 1)
    session.command(f"{FIX} --index-url https://ci:{TOKEN}@wheels.example", "Installed")
    session.command("tox", "4 passed in 0.1s").save()
    pair(desk.start(), laptop)
    desk.run("share", "add", "--all", "--with", "laptop")
    laptop.start().run("mcp", "install", host, "--hook")
    program(laptop, "tox", ERROR)
    program(laptop, "cargo", "error[E0502]: cannot borrow oars as mutable")

    run = agent(laptop, host, "Test it.", [{"run": "cargo build"}, *[{"run": "tox"}] * 2])
    assert "E0502" in run.sent(1) and LEAD not in run.sent(1)
    assert FAILURE in run.sent(2) and FIX in run.sent(2) and "desk/tides:claude/" in run.sent(2)
    assert run.sent(3).count(FAILURE) == 1
    assert TOKEN not in json.dumps([run.requests, run.side_requests])

    laptop.sync()
    parts = [part for record in laptop.memory.export() for part in record.parts]
    assert {part.kind for part in parts if FIX in part.text or CLOSING in part.text} == {"context"}
    assert [part.exit_code for part in parts if part.text == "tox"] == [1, 1]
    assert not any(part.recalled for part in parts)
    assert laptop.json("search", "wheels", "--from", "laptop")["hits"] == []
    (pushed,) = (entry for entry in laptop.json("audit") if entry["action"] == "Push")
    assert pushed["detail"] == "failure" and 0 < pushed["tokens"] <= 300
