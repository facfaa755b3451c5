import os
import time

import pytest

from memspace.client.setup.shells import startup_file
from support.cli import run
from support.managed import install_program
from support.shells import SHELLS, Shell, captured


@pytest.fixture(params=SHELLS)
def shell(request, home, monkeypatch):
    monkeypatch.setenv("SHELL", f"/bin/{request.param}")
    monkeypatch.setenv("MEMSPACE_HOME", str(home / "it's $tate"))
    return request.param


@pytest.fixture
def program(tmp_path, monkeypatch):
    return install_program(tmp_path / "bin", monkeypatch)


def set_up(shell):
    """Returns the block, since `Shell` writes its own start-up file. fish finds conf.d itself."""
    assert run("setup", "--yes", "--skip", "service").status == 0
    return "" if shell == "fish" else startup_file(shell).read_text()


def test_the_hook_records_without_starting_python(shell, program, home, memory):
    with Shell(shell, home, set_up(shell)) as terminal:
        terminal.type("false")
    assert ("false", 1, "") in captured(memory)
    assert not program.with_name("runs").exists()


def test_tab_completes(shell, home):
    start = "autoload -U compinit; compinit -u -D\n" if shell == "zsh" else ""
    with Shell(shell, home, start + set_up(shell)) as terminal:
        terminal.send("memspace doc\t")
        assert terminal.expect("tor")


def test_an_upgrade_is_taken_up_by_the_next_shell(shell, program, home, memory):
    block = set_up(shell)
    script = memory.home.path / "shell" / f"init.{shell}"
    script.write_text(script.read_text().replace("_memspace_spool", "_older_spool"))
    os.utime(script, (1, 1))
    for command in ("echo first", "echo second"):
        with Shell(shell, home, block) as terminal:
            terminal.type(command)
        assert (command, 0, "") in captured(memory)
    assert program.with_name("runs").read_text() == "\n"


def test_excluding_the_terminal_stops_the_hook(shell, home, memory):
    block = set_up(shell)
    memory.home.config.write_text('exclude.sources = ["terminal"]')
    os.utime(memory.home.config, (time.time() + 2,) * 2)  # file times may be coarse
    with Shell(shell, home, block) as terminal:
        terminal.type("echo private")
    assert not os.listdir(memory.home.path / "spool")


def test_without_memspace_the_block_is_silent_and_records_nothing(shell, program, home, memory):
    block = set_up(shell)
    program.unlink()
    with Shell(shell, home, block) as terminal:
        assert "memspace" not in terminal.greeting + terminal.type("echo unseen")
    assert not os.listdir(memory.home.path / "spool")
