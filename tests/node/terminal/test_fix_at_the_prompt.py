"""`memspace fix` with no argument, typed at real shells."""

import re

import click
import pytest

from support.nodes import Network
from support.shells import SHELLS, Shell, captured, init_line


@pytest.fixture(autouse=True)
def programs(home):
    for name in ("old", "build", "other"):
        (home / name).write_text(f"#!/bin/sh\necho 'error: {name} lacks a walrus' >&2; exit 2\n")
        (home / name).chmod(0o700)


def asked(shell, line):
    shown = click.unstyle(shell.type(line))
    found = re.search(r"Looking for (.*?)(?:  \(|\r)", shown)
    return found[1] if found else shown


@pytest.mark.parametrize("option", ["", "--output"])
@pytest.mark.parametrize("name", SHELLS)
def test_fix_means_the_command_before_it(name, option, home, memory):
    meant = "./build" + " / error: build lacks a walrus" * bool(option)
    rc = init_line(name, option)
    with Shell(name, home, rc) as shell, Shell(name, home, rc) as another:
        another.type("./other")
        assert "No command has failed in this shell" in asked(shell, "memspace fix")
        shell.type("./old")
        assert asked(shell, "./build || memspace fix") == meant
        assert asked(shell, "memspace fix") == meant
        shell.type("./old")
        shell.type("./build")
        another.type("./other")
        assert asked(shell, "memspace fix -n 1") == meant
        assert "not recorded" in asked(shell, " ./old || memspace fix")
        ran = asked(shell, "memspace run -- ./old || memspace fix")
        assert ran == "./old / error: old lacks a walrus"
    assert not [*(memory.home.path / "spool").glob("*.show*")]
    if option:
        outputs = {command: output for command, _, output in captured(memory)}
        assert outputs["./build || memspace fix"].startswith("error: build lacks a walrus\nLooking")


@pytest.mark.parametrize("name", SHELLS)
def test_without_output_it_gives_a_line_that_gets_it(name, home):
    with Shell(name, home) as shell:
        shown = click.unstyle(shell.type("true && ./build || memspace fix"))
        offered = re.search(r"run: (.*? fix -)", shown)[1]
        assert asked(shell, offered) == "error: build lacks a walrus"
        assert asked(shell, "./old 2>&1 | memspace fix") == "error: old lacks a walrus"


@pytest.mark.parametrize(("name", "option"), [("bash", "--output"), ("zsh", ""), ("fish", "")])
def test_what_failed_before_fix_is_found_the_next_time(name, option, home, memory):
    (app := home / "app").mkdir()
    (app / "build").write_text("#!/bin/sh\nls walrus.h\n")
    (app / "build").chmod(0o700)
    line = "./build || memspace fix"
    with Shell(name, home, init_line(name, option)) as shell:
        for typed in ("cd app", line, "touch walrus.h", line, "rm walrus.h"):
            shell.type(typed)
        assert "touch walrus.h" in shell.type(line)
    memory.sync()
    assert [(c.text, c.count) for c in memory.commands.find("build").commands] == [(line, 3)]
    shared = [p.text for r in memory.export() for p in r.parts if not p.recalled]
    assert shared.count("./build") == 3 and not any("Looking for" in text for text in shared)


def test_in_a_script_it_means_what_the_script_ran(home):
    (home / "ci.sh").write_text("memspace run -- ./build\nmemspace fix\n")
    with Shell("bash", home) as shell:
        shell.type("./old")
        assert asked(shell, "sh ci.sh") == "./build / error: build lacks a walrus"


@pytest.mark.parametrize("name", SHELLS)
def test_a_node_that_has_yet_to_sync_changes_nothing(name, home, tmp_path):
    with Network(tmp_path) as network:
        desk = network.machine("desk")
        desk.start()
        rc = init_line(name, "--output")
        with Shell(name, home, rc, environment=desk.environment) as shell:
            for program in ("old", "build", "other"):
                meant = f"./{program} / error: {program} lacks a walrus"
                assert asked(shell, f"./{program} || memspace fix") == meant
            shell.type("./old")
            assert asked(shell, "memspace fix").startswith("./old / error")
