"""A path counts as a place though a variable or a script holds it."""

import time

import pytest

from memspace.client import Memory
from memspace.node.terminal.spool import Entry, spool_of
from support.desk import Desk


@pytest.fixture(params=["private", "excluded"])
def desk(home, request):
    desk = Desk(home)
    desk.folder("app")
    desk.work(desk.folder("diary"), "in diary")
    if request.param == "private":
        desk.do("sync")
        desk.do("origin", "private", "diary")
    else:
        desk.configure("[exclude]\nfolders = ['~/diary']")
    return desk


def test_a_variable_of_an_earlier_turn(desk):
    session = desk.session("app", "assign").command("export D=~/diary T=walrus")
    session.prompt("idle").reply("ok").prompt("wait").reply("ok").save()
    desk.do("sync")
    session.prompt("read").command('cat "$D/x"', "dear diary")
    session.prompt("reassign").command("D=~/app").prompt("read again").command("cat $D/x")
    session.save()
    assert desk.seen_outside() == {"idle", "wait", "reassign", "read again"}


def test_a_variable_of_a_shell_that_moves_between_syncs(desk):
    lines = [
        (1, "", "D=~/diary"),
        (1, "app", "ls"),
        (1, "app", "ls $D"),
        (2, "app", "du $D"),
    ]
    with Memory() as memory:
        for number, (shell, folder, command) in enumerate(lines):
            cwd = bytes(desk.home / folder)
            entry = Entry(f"bash-{shell}-7-{number}", command.encode(), cwd, time.time(), 0, 0)
            spool_of(memory.home).add(entry)
            memory.sync()
    assert desk.seen_outside() == {"ls", "du $D"}


def test_a_script_that_the_turn_wrote_and_ran(desk):
    script = str(desk.home / "app/look.sh"), "true", "cat $HOME/diary/x"
    desk.session("app", "run").edit(*script).command("bash look.sh", "dear diary").save()
    desk.session("app", "commit").edit(*script).command("git add look.sh").save()
    assert desk.seen_outside() == {"commit → edited look.sh"}


def in_background(session, command):
    return session.command(command, "Command running in background with ID: b7x2")


def test_output_that_a_later_turn_reads_from_the_background(desk):
    session = in_background(desk.session("app", "start"), "tail -f ~/diary/x")
    session.prompt("idle").reply("ok").save()
    desk.do("sync")
    session.prompt("read").tool("BashOutput", {"bash_id": "b7x2"}, "dear diary").save()
    assert desk.seen_outside() == {"idle"}


def test_an_excluded_command_in_the_background(home):
    desk = Desk(home)
    desk.configure("[exclude]\ncommands = ['^vault ']")
    session = in_background(desk.session("app", "start"), "vault read x")
    session.tool("BashOutput", {"bash_id": "b7x2"}, "quokka").prompt("idle").reply("ok").save()
    desk.do("sync")
    session.prompt("read").command("cat /tmp/tasks/b7x2.output", "quokka").command("ls", "a.py")
    session.save()
    desk.do("sync")
    exported = desk.do("export")
    assert "a.py" in exported and "quokka" not in exported
