"""`run` and `pipe` without a terminal, and the way from the spool to the archive."""

import os
import signal
import subprocess
import threading
import time
from pathlib import Path
from unittest import mock

import pytest

from memspace.node.terminal.spool import Entry, spool_of
from support.cli import COMMAND, run, run_process
from support.shells import Shell, captured, terminal_records


def entry(number, command, cwd="/srv/api", output=""):
    return Entry(f"bash-1-a-{number}", command.encode(), cwd.encode(), 1e9 + number, 1, 0, output)


def started(*command):
    options = {"stdout": subprocess.PIPE, "start_new_session": True}
    return subprocess.Popen([*COMMAND, "run", "--", *command], **options)


def test_run_passes_on_input_both_streams_and_the_status(memory):
    result = run_process("run", "sh", "-c", "cat; echo oh >&2; exit 3", input=b"\x1b[1m\xff\n")
    assert result == (3, "\x1b[1m\udcff\n", "oh\n")
    ((command, code, output),) = captured(memory)
    assert (command, code) == ("sh -c 'cat; echo oh >&2; exit 3'", 3)
    assert set(output.split()) == {"\ufffd", "oh"}


def test_a_missing_program_is_127(memory):
    message = "memspace: no-such-program: command not found"
    assert run_process("run", "--", "no-such-program") == (127, "", f"{message}\n")
    assert captured(memory) == [("no-such-program", 127, message)]


def test_output_is_live_and_a_signal_reaches_the_command(memory):
    with started("sh", "-c", "echo up; exec sleep 60") as process:
        assert process.stdout.readline() == b"up\n"
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and captured(memory)[0][1:] == (130, "up")


def test_a_reader_that_leaves_ends_the_command():
    with started("yes") as process:
        process.stdout.readline()
    assert process.returncode == 128 + signal.SIGPIPE


def test_a_process_left_behind_neither_holds_run_up_nor_loses_its_output(tmp_path):
    os.mkfifo(tmp_path / "go")
    with started("sh", "-c", f"cat {tmp_path}/go &") as process:
        assert process.wait(30) == 0
        (tmp_path / "go").write_text("late")
        assert process.stdout.read() == b"late"


def test_an_unusable_home_fails_no_command(tmp_path):
    (tmp_path / "state").write_text("in the way")
    result = run_process("run", "echo", "hi")
    assert result[:2] == (0, "hi\n") and "not recorded" in result.err
    assert run("init", "bash").status == 0


def test_pipe(memory):
    assert run_process("pipe", "--command", "make", input=b"1%\rdone\n") == (0, "1%\rdone\n", "")
    assert captured(memory) == [("make", None, "done")]


def test_a_torn_entry_costs_only_itself(memory):
    first, torn, last = (entry(number, f"step {number}").encode() for number in range(3))
    (spool_of(memory.home).folder / "a.spool").write_bytes(first + torn[:-20] + last)
    assert memory.sync().skipped == 1
    assert [command for command, *_ in captured(memory)] == ["step 0", "step 2"]


@pytest.mark.parametrize("step", ["os.unlink", "memspace.node.archive.writer.Writer.store"])
def test_a_sync_that_dies_neither_loses_nor_doubles(step, memory):
    spool = spool_of(memory.home)
    spool.add(entry(1, "make"))
    for _ in range(2):
        with mock.patch(step, side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            memory.sync()
    assert captured(memory) == [("make", 0, "")]
    assert not os.listdir(spool.folder) and memory.sync().files == 0


def test_what_a_dead_proxy_held_is_archived_and_takes_no_output_away(memory):
    spool = spool_of(memory.home)
    spool.add(entry(1, "make", output="built"))
    for number, command in ((1, "make"), (2, "ls")):
        (spool.folder / f"{number}.held").write_bytes(entry(number, command).encode())
    assert captured(memory) == [("make", 0, "built")]
    for path in spool.folder.iterdir():
        os.utime(path, (time.time() - 60,) * 2)
    assert captured(memory) == [("make", 0, "built"), ("ls", 0, "")]


@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_no_append_is_lost_to_a_sync(name, home, memory):
    spool, taken, done = spool_of(memory.home), [], threading.Event()

    def snatch():
        while not done.is_set():
            for path in map(Path, spool.take()):
                taken.append(path.read_bytes())
                path.unlink()
            time.sleep(0.0002)

    thief = threading.Thread(target=snatch)
    with Shell(name, home) as shell:
        thief.start()
        try:
            for number in range(60):
                shell.type(f"true {number}")
        finally:
            done.set()
            thief.join()
    (spool.folder / "all.spool").write_bytes(b"".join(taken))
    assert sorted(c for c, *_ in captured(memory)) == sorted(f"true {n}" for n in range(60))


def test_what_is_excluded_or_forgotten_leaves_no_trace(memory):
    memory.home.config.write_text("[exclude]\nfolders = ['/srv/hr']\ncommands = ['^pass ']\n")
    spool = spool_of(memory.home)
    spool.add(entry(1, "pass show", output="aardvark"))
    spool.add(entry(2, "echo aardvark", cwd="/srv/hr/pay"))
    spool.add(entry(3, "cat notes", output="aardvark"))
    (record,) = terminal_records(memory)
    memory.privacy.forget(record.ref)
    files = [path for path in memory.home.path.rglob("*") if path.is_file()]
    assert files and not any(b"aardvark" in path.read_bytes() for path in files)


def test_nothing_is_spooled_while_the_source_is_excluded(memory):
    memory.home.config.write_text("[exclude]\nsources = ['terminal']\n")
    assert run("init", "zsh") == (0, "", "")
    assert run_process("run", "echo", "hi") == (0, "hi\n", "")
    assert not (memory.home.path / "spool").exists()
