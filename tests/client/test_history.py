"""`memspace history`, and the server behind Ctrl-R."""

import json
import os
import sys
import time
from itertools import count
from unittest import mock

import pytest

from memspace.client import Memory, MemspaceError
from memspace.client.cli.main import main
from memspace.node.local import command_runs, commands
from memspace.node.mesh.transports.direct import Channel
from memspace.node.terminal.spool import Entry, Spool
from support.claude import Transcript
from support.cli import _Stream, run
from support.copies import cut_off, files_holding
from support.fake_secrets import github_token

_numbers = count(1)


def type_in(memory, folder, *commands, ago=0, exit_code=0, output=""):
    folder.mkdir(parents=True, exist_ok=True)
    (spool := memory.home.path / "spool").mkdir(exist_ok=True)
    for command in commands:
        number = next(_numbers)
        start, line = time.time() - 5000 - ago + number, f"run-1-a-{number}"
        entry = Entry(line, command.encode(), os.fsencode(folder), start, 1, exit_code, output)
        Spool(spool).add(entry)
    memory.sync()


def type_on(machine, workspace, *commands, **options):
    with machine.here():
        type_in(machine.memory, machine.folder / workspace, *commands, **options)


def texts(memory, *arguments, **options):
    return [command.text for command in memory.commands.find(*arguments, **options).commands]


def serve(*requests, terminal=False):
    lines = "".join(f"{json.dumps(request)}\n" for request in requests).encode()
    out, argv = _Stream(), ["memspace", "history", "--serve"]
    streams = {"stdin": _Stream(lines), "stdout": out, "stderr": _Stream(terminal=terminal)}
    with mock.patch.multiple(sys, argv=argv, **streams), pytest.raises(SystemExit):
        main()
    return [json.loads(line) for line in out.buffer.getvalue().splitlines()]


def test_each_command_comes_once_with_its_last_run(memory, home):
    type_in(memory, home / "app", "make", "for x in 1 2\ndo echo $x\ndone")
    type_in(memory, home / "web", "make", exit_code=2)
    first, second = run("history", "--json").json()["commands"]
    assert (first["text"], first["count"], first["exit_code"]) == ("make", 2, 2)
    assert (first["workspace"], first["cwd"]) == ("web", str(home / "web"))
    assert second["text"] == "for x in 1 2\ndo echo $x\ndone"
    assert [c.count for c in memory.commands.find("make", status="success").commands] == [1]
    assert texts(memory, exit_code=2) == texts(memory, regex="^m") == ["make"]
    assert texts(memory, exclude="ECHO") == ["make"] and texts(memory, since="1m") == []


def test_fragments_match_in_any_order_and_rank(memory, home):
    type_in(memory, home / "app", "docker system prune", "ls", "cat unpruned-paddock")
    assert texts(memory, "PRU dock") == ["docker system prune", "cat unpruned-paddock"]
    type_in(memory, home / "app", *["git push"] * 9, "git pull")
    type_in(memory, home / "app", *["git prod"] * 9, ago=400 * 86400)
    assert texts(memory, "git p") == ["git push", "git pull", "git prod"]


def test_this_project_ranks_higher_and_scopes_narrow(memory, home):
    type_in(memory, home / "app", "make one")
    type_in(memory, home / "web", "make two")
    view = memory.varied(cwd=str(home / "app"))
    assert texts(view, "make") == texts(view, "make", scope="device") == ["make one", "make two"]
    assert texts(view, scope="project") == texts(view, scope="folder") == ["make one"]
    assert run("history", "--here", "--folder").status == 2


def test_an_old_habit_is_found_among_many_newer_matches(memory, home, monkeypatch):
    monkeypatch.setitem(command_runs._BATCH, True, 50)
    lines = ["git status"] * 90 + [f"git show {number}" for number in range(700)]
    start = int(time.time()) - 9000
    entries = (f": {start + 3 * n}:0;{line}\n" for n, line in enumerate(lines))
    (home / ".zsh_history").write_text("".join(entries))
    memory.sync()
    found = memory.commands.find("git")
    assert (found.commands[0].text, found.commands[0].count, found.more) == ("git status", 90, True)
    type_in(memory, home / "app", "git show 3")
    newest = memory.commands.find(limit=1000)
    assert (newest.commands[0].text, newest.commands[0].count) == ("git show 3", 2)
    assert (newest.total, len(newest.commands), newest.more) == (701, 701, False)


def test_a_whole_command_is_listed_however_old(memory, home, monkeypatch):
    monkeypatch.setattr(commands, "_NEWEST", 3)
    monkeypatch.setattr(commands, "_MOST_USED", 2)
    type_in(memory, home / "app", "make", ago=400 * 86400)
    type_in(memory, home / "app", *[f"make {letter}" for letter in "abcdef" * 2])
    assert texts(memory, "make", limit=3) == ["make f", "make e", "make"]
    assert texts(memory, "make", limit=1) == ["make f"]
    assert "make" not in texts(memory, "make", limit=3, since="1d")
    assert "make" not in texts(memory, "make", limit=3, regex=" ")


def test_a_space_at_the_end_makes_no_other_command(memory, home):
    type_in(memory, home / "app", "make ", "make", "make  ", "touch a\\ ")
    found = memory.commands.find().commands
    assert [(c.text, c.count) for c in found] == [("touch a\\ ", 1), ("make", 3)]


def test_only_an_empty_history_is_sent_to_setup(memory, home):
    assert "memspace setup" in run("history").err
    type_in(memory, home / "app", "make", exit_code=2)
    for flags in (("--status", "success"), ("--exit-code", 0), ("--folder",), ("x", "--agents")):
        assert "No command matches" in run("history", *flags).err


def test_a_command_that_ends_later_is_counted_once(memory, home):
    type_in(memory, home, "ls")
    begun = Entry("bash-1-a-1", b"sleep 9", os.fsencode(home), time.time(), 0, state="begun")
    ended = begun._replace(seconds=9, exit_code=3, state="")
    for entry, failed in ((begun, []), (ended, ["sleep 9"])):
        Spool(memory.home.path / "spool").add(entry)
        memory.sync()
        (command,) = memory.commands.find("sleep").commands
        assert (command.count, command.exit_code) == (1, entry.exit_code)
        assert texts(memory, status="failure") == texts(memory, min_duration="5s") == failed


def test_each_key_gets_what_it_would_by_itself(memory, home):
    type_in(memory, home, "git pull", "git push", "pull it")
    typed = ("g", "gi pu", "gi pus", "gi pu", "pul", "pul ", "pul g", "")
    assert [memory.commands.find(text).total for text in typed] == [2, 2, 1, 2, 2, 2, 1, 3]


def test_agents_commands_come_when_asked_for(memory, home):
    Transcript(home, "s", home / "app").prompt("go").command("pytest -x", "1 passed").save()
    type_in(memory, home / "app", "ls")
    assert texts(memory) == ["ls"] and texts(memory, agents=True) == ["ls", "pytest -x"]
    (command,) = memory.commands.find(sources="claude").commands
    assert memory.commands.output(command.ref) == "1 passed"
    with pytest.raises(MemspaceError, match="whole turn"):
        memory.commands.forget(command.ref)


def test_only_a_person_at_a_terminal_gets_or_matches_a_secret(memory, home, monkeypatch):
    secret = github_token()
    type_in(memory, home / "app", f"deploy --token {secret}", output=f"used {secret}")
    (command,) = run("history", "--json").json()["commands"]
    assert command["masked"] and secret not in command["text"]
    requests = {"id": 1}, {"id": 2, "text": secret[9:20]}, {"id": 3, "output": command["ref"]}

    def is_told(terminal):
        listed, guessed, output = serve(*requests, terminal=terminal)
        listing = run("history", terminal=terminal).out
        told = {secret in str(each) for each in (listed, output, listing)}
        (answer,) = {*told, bool(guessed["total"]), not listed["commands"][0]["masked"]}
        return answer

    assert is_told(terminal=True) and not is_told(terminal=False)
    assert "[REDACTED" in run("history", "--as", "agent", terminal=True).out
    monkeypatch.setenv("CLAUDECODE", "1")
    assert not is_told(terminal=True)


def test_a_secret_that_is_learned_later_stops_matching(memory, home):
    value = github_token()[4:]
    type_in(memory, home / "app", f"login {value}")
    assert texts(memory, value[5:20]) == [f"login {value}"]
    type_in(memory, home / "app", f"export API_TOKEN={value}")
    assert memory.commands.find(value[5:20]).total == 0


def test_a_listing_holds_no_control_character(memory, home):
    type_in(memory, home / "app", "echo \x1b]0;owned\x07 \x1b[2J \x9b done")
    for flags in ((), ("--json",)):
        out = run("history", *flags).out
        assert "done" in out and not {"\x1b", "\x07", "\x9b"} & set(out)
    assert r"echo \x1b]0;owned\x07 \x1b[2J \x9b done" in run("history").out


def test_forgetting_takes_every_run_at_once(desk):
    type_on(desk, "app", "echo walrus", "ls", "echo walrus")
    type_on(desk, "web", "echo walrus")
    ref = str(desk.memory.commands.find("walrus").commands[0].ref)
    with desk.here():
        replies = serve({"id": 1, "forget": ref}, {"id": 2}, {"id": 3, "forget": ref}, "nonsense")
    assert replies[0] == {"id": 1, "forgotten": 3}
    assert [(c["text"], c["count"]) for c in replies[1]["commands"]] == [("ls", 1)]
    assert "error" in replies[2] and "not a request" in replies[3]["error"]
    assert not files_holding(desk, "walrus")


def test_a_private_workspace_leaves_an_agents_counts_at_once(memory, home):
    type_in(memory, home / "app", "make")
    type_in(memory, home / "diary", "make", "vim walrus")
    with Memory(cwd=home / "app", agent=True) as agent:
        assert texts(agent) == ["vim walrus", "make"]
        memory.privacy.set_private("diary", True)
        found = agent.commands.find()
    assert [(c.text, c.count, c.workspace) for c in found.commands] == [("make", 1, "app")]
    assert found.total == 1 and "ListCommands" in run("audit").out


def test_another_device_answers_live_and_from_its_copy(desk, laptop):
    secret = github_token()
    type_on(desk, "shop", "make", f"deploy --token {secret}", "memspace history walrus")
    type_on(desk, "diary", "make", "vim walrus")
    type_on(laptop, "blog", "make")
    desk.devices.share("laptop", ["shop"], copy=True)
    history = laptop.memory.commands

    def found(**options):
        listed = history.find(raw=True, **options).commands
        return [(c.text.split()[0], c.count, c.device, c.masked) for c in listed]

    expected = [("make", 2, "laptop", False), ("deploy", 1, "desk", True)]
    assert found() == expected and found(wait=False) == [("make", 1, "laptop", False)]
    for hidden in (secret[9:20], "walrus"):
        assert history.find(hidden, raw=True).total == 0
    with pytest.raises(MemspaceError, match="is from desk"):
        history.forget(history.find("deploy").commands[0].ref)
    laptop.memory.pull()
    with mock.patch.object(Channel, "call", side_effect=AssertionError):
        assert found(wait=False) == expected
    with cut_off():
        assert found() == expected
    desk.devices.unshare("laptop", ["shop"])
    assert found() == found(wait=False) == [("make", 1, "laptop", False)]


def test_a_peer_learns_what_failed_before_fix_but_not_its_answer(desk, laptop):
    line, error = "make || memspace fix", "error: walrus.h is missing"
    spool, folder = Spool(desk.memory.home.path / "spool"), desk.folder / "shop"
    type_on(desk, "shop", "ls")
    for number, output in enumerate(("otter", f"{error}\nLooking for make\notter"), 1):
        spool.note_fix(name := f"bash-1-a-{number}")
        start = time.time() - 5100 + number
        spool.add(Entry(name, line.encode(), os.fsencode(folder), start, 1, 0, output))
    type_on(desk, "shop", "touch walrus.h", line)
    desk.devices.share("laptop", ["shop"])
    (fix,) = laptop.memory.lessons.fix(error).fixes
    assert (fix.failed.text, fix.steps[0].text) == ("make", "touch walrus.h")
    shared = [p.text for r in desk.memory.seen_by("laptop").export() for p in r.parts]
    assert error in shared and "otter" not in "".join(shared)


def test_fragments_do_not_leave_a_private_workspace(desk, laptop):
    type_on(desk, "shop", "make")
    type_on(laptop, "diary", "ls")
    desk.devices.share("laptop", ["shop"])
    laptop.memory.privacy.set_private("diary", True)
    assert texts(laptop.memory, "make") == ["make"]
    found = laptop.memory.varied(cwd=str(laptop.folder / "diary")).commands.find("make")
    assert not found.commands and found.devices[1].state == "skipped"


def test_a_live_devices_answer_follows_the_first(desk, laptop):
    type_on(desk, "shop", "make")
    desk.devices.share("laptop", ["shop"])
    server = laptop.spawn("history", "--serve", stdin=-1)
    print(json.dumps({"id": 7, "text": "ma"}), file=server.stdin, flush=True)
    first, second = (json.loads(server.stdout.readline()) for _ in range(2))
    assert (first["id"], first["pending"], first["commands"]) == (7, True, [])
    assert (second["id"], second["pending"], second["commands"][0]["device"]) == (7, False, "desk")
    assert server.communicate(timeout=30) == ("", "") and server.returncode == 0
