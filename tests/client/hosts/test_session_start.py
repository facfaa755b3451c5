"""The hook, run as a host runs it: the installed line, through a shell, with JSON as its input."""

import json
import os
import subprocess

import pytest

from memspace.client import Memory
from memspace.client.hosts.planning import plan
from support.claude import Transcript
from support.cli import COMMAND, run_process
from support.codex import Rollout
from support.fake_secrets import github_token
from support.sources.gemini import Writer

TOKEN = github_token()


@pytest.fixture
def project(home, monkeypatch):
    monkeypatch.setenv("MEMSPACE_HOME", str(home / "it's $state"))
    folder = home / "orders"
    folder.mkdir()
    Transcript(home, "earlier", folder).prompt(f"deploy with {TOKEN}").save()
    Transcript(home, "resumed", folder).prompt("my own words").save()
    Transcript(home, "other", home / "billing").prompt("another project").save()
    with Memory(cwd=folder) as memory:
        memory.sync()
        memory.notes.save("db", "Postgres, 不要 MySQL")
    return folder


@pytest.mark.parametrize(
    ("host", "names", "keys"),
    [
        ("claude", ("cwd", "session_id"), None),
        ("gemini", ("cwd", "session_id"), ("hookSpecificOutput", "additionalContext")),
        ("cursor", ("workspace_roots", "conversation_id"), ("additional_context",)),
        ("copilot", ("cwd", "sessionId"), ("additionalContext",)),
    ],
)
def test_the_installed_hook_prints_the_projects_packet(host, names, keys, project, home):
    folder = str(project) if names[0] == "cwd" else [str(project)]
    done = subprocess.run(
        plan(host, hook=True).changes[-1].command,
        shell=True,
        input=json.dumps({names[0]: folder, names[1]: "resumed"}).encode("utf-8-sig"),
        env={"HOME": str(home)},
        capture_output=True,
        check=True,
        timeout=60,
    )
    packet = json.loads(done.stdout) if keys else done.stdout.decode()
    for key in keys or ():
        packet = packet[key]
    assert packet.startswith("memspace recalls")
    assert "Postgres, 不要 MySQL" in packet
    assert "deploy with [REDACTED:" in packet
    assert not any(text in packet for text in (TOKEN, "my own words", "another project"))


def test_with_nothing_to_recall_or_a_broken_home_it_prints_nothing(home, monkeypatch):
    assert run_process("hook", "--recall", "--for", "gemini", input=b"\xff{") == (0, "", "")
    (home / "file").touch()
    monkeypatch.setenv("MEMSPACE_HOME", str(home / "file/state"))
    assert run_process("hook", "--recall", input=b"[]")[:2] == (0, "")


def test_it_waits_neither_for_its_input_to_close_nor_for_a_writer(project):
    reading, writing = os.pipe()
    with Memory() as memory, memory.history.writing(0), open(reading) as stdin, open(writing, "w"):
        command = [*COMMAND, "hook", "--recall"]
        assert b"Postgres" in subprocess.check_output(command, stdin=stdin, cwd=project, timeout=60)


def test_an_injected_packet_is_not_searchable_but_the_prompt_beside_it_is(home, memory):
    packet, cwd = 'memspace recalls this.\n- "quokka"', "/srv/orders"
    claude = Transcript(home, "a", cwd).prompt("wombat")
    claude.add("attachment", attachment={"type": "hook_success", "content": packet}).save()
    codex = Rollout(home, "019c0000-0000-7000-8000-000000000000", cwd)
    codex.message("developer", packet)
    codex.prompt("wombat").save()
    Writer(home, "c", cwd).prompt(f"<hook_context>{packet}</hook_context>\n\nwombat").save()
    memory.sync()
    assert memory.search("quokka").hits == []
    found = memory.search("wombat", kinds="prompt").hits
    assert {hit.source for hit in found} == {"claude", "codex", "gemini"}
    kinds = {p.kind for r in memory.export() for p in r.parts if "quokka" in p.text}
    assert kinds == {"context"}
