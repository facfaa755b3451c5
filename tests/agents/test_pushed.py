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


def solve(machine):
    session = machine.transcript("tides").prompt("run the tests").command("tox", ERROR, 1)
    session.command(f"{FIX} --index-url https://ci:{TOKEN}@wheels.example", "Installed")
    session.command("tox", "4 passed in 0.1s").save()


def program(machine, name, error):
    """In the project, since Codex's login shell sets its own PATH."""
    machine.put(f"code/orders/{name}", f'#!/bin/sh\necho "{error}" >&2\nexit 1\n')
    (machine.folder / "code/orders" / name).chmod(0o755)


@pytest.mark.parametrize("host", PACKAGES)
def test_an_error_fixed_on_one_node_is_pushed_on_another_in_the_same_turn(network, agent, host):
    desk, laptop = network.machine("desk"), network.machine("laptop")
    solve(desk)
    pair(desk.start(), laptop)
    desk.run("share", "add", "--all", "--with", "laptop")
    laptop.start().run("mcp", "install", host, "--hook")
    program(laptop, "tox", ERROR)
    program(laptop, "cargo", "error[E0502]: cannot borrow oars as mutable")

    run = agent(laptop, host, "Test it.", [{"run": "./cargo build"}, *[{"run": "./tox"}] * 2])
    assert "E0502" in run.sent(1) and LEAD not in run.sent(1)
    assert FAILURE in run.sent(2) and FIX in run.sent(2) and "desk/tides:claude/" in run.sent(2)
    assert run.sent(3).count(FAILURE) == 1
    assert TOKEN not in json.dumps([run.requests, run.side_requests])

    laptop.sync()
    parts = [part for record in laptop.memory.export() for part in record.parts]
    assert {part.kind for part in parts if FIX in part.text or CLOSING in part.text} == {"context"}
    assert [part.exit_code for part in parts if part.text == "./tox"] == [1, 1]
    assert not any(part.recalled for part in parts)
    assert laptop.json("search", "wheels", "--from", "laptop")["hits"] == []
    (pushed,) = (entry for entry in laptop.json("audit") if entry["action"] == "Push")
    assert pushed["detail"] == "failure" and 0 < pushed["tokens"] <= 300


@pytest.mark.parametrize("host", PACKAGES)
def test_a_prompt_gets_its_fix_and_stays_the_persons_own(network, agent, host):
    laptop = network.machine("laptop")
    solve(laptop)
    laptop.run("note", "save", "editor", "I use helix", "--global")
    laptop.run("mcp", "install", host, "--hook")
    prompt = f"tox says:\n{ERROR}"
    run = agent(laptop, host, prompt, project="billing")
    assert f"{LEAD}the prompt" in run.sent(0) and FIX in run.sent(0)
    assert run.sent(0).count("I use helix") == 1 and TOKEN not in run.sent(0)

    laptop.sync()
    (record,) = (each for each in laptop.memory.export() if each.ref.workspace == "billing")
    said = [part.text for part in record.parts if part.kind != "context"]
    assert said == [prompt, "Done."]


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_resumed_session_gets_only_what_is_new(network, agent, host):
    laptop = network.machine("laptop")
    laptop.run("note", "save", "editor", "I use helix", "--global")
    laptop.run("mcp", "install", host, "--hook")
    agent(laptop, host, "Hello.")
    laptop.run("note", "save", "shell", "I use fish", "--global")
    again = ["--continue"] if host == "claude" else ["resume", "--last"]
    sent = agent(laptop, host, "Go on.", args=again).sent(0)
    assert (sent.count("I use helix"), sent.count("I use fish")) == (1, 1)


def test_compaction_and_subagents_get_the_instructions(network, agent):
    laptop = network.machine("laptop")
    laptop.run("note", "save", "db", "Never drop a table", "--global", "--kind", "instruction")
    laptop.run("mcp", "install", "claude", "--hook")
    task = {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"}
    run = agent(laptop, "claude", "Chart the tides of Fundy.", [{"tool": "Agent", "args": task}])
    told = [run.sent(n) for n in range(len(run.requests)) if f"{LEAD}a subagent" in run.sent(n)]
    assert told and told[0].count("Never drop a table") == 1

    agent(laptop, "claude", "/compact", args=["--continue"])
    sent = agent(laptop, "claude", "Go on.", args=["--continue"]).sent(0)
    kept = sent.partition(f"{LEAD}the compacted session")[2].partition(CLOSING)[0]
    assert "Never drop a table" in kept and "Chart the tides of Fundy." in kept
