"""A command that a real node's worker runs gives what it gives by itself, whoever asked before."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from memspace.client.warm import front
from support.fake_secrets import github_token
from support.nodes import Network, eventually
from support.warm import ALONE, SERVED, on_terminal, piped, start, workers_of

TOKEN = github_token()
AGENT = {"CLAUDECODE": "1"}
COMMANDS = [
    "search quokka --save found",
    "search quokka --json",
    "search quokka --format timeline --since 2000-01-01",
    "search quokka --as agent",
    "search --bogus",
    "search --help",
    "filter @found build",
    "show @found",
    "show @absent",
    "sessions",
    "origins",
    "recall",
    "fix ImportError no module named wombat",
    "why app.py",
    "decisions",
    "usage",
    "history --agents pip",
    "digest",
    "digest --since 2000-01-01 --until 2026-12-01",
    "status --json --no-sync",
    "sources",
    "sync",
    "note list",
    "sets list",
    "star @found.1",
    "hook --recall --for claude",
]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Its home's path is too long for a socket's."""
    with Network(tmp_path_factory.mktemp("warm") / ("long" * 30)) as network:
        desk = network.machine("desk")
        orders = desk.transcript("orders").prompt(f"the quokka build fails, café, with {TOKEN}")
        orders.command("pytest", "ImportError: no module named wombat", 1)
        orders.command("pip install wombat", "ok").command("pytest", "1 passed")
        orders.reply("We decided to pin wombat, because " + "the build needs it " * 9).save()
        desk.transcript("payroll").prompt("quokka salaries").reply("Done.").save()
        desk.transcript("logs").prompt("walrus").command("cat log", "a line\n" * 40_000).save()
        desk.start()
        assert piped(desk, SERVED, "search", "quokka", "--save", "found").status == 0
        assert piped(desk, SERVED, "search", "walrus", "--save", "long").status == 0
        yield desk


def same(run, desk, *arguments, **options):
    served = run(desk, SERVED, *arguments, **options)
    assert served == run(desk, ALONE, *arguments, **options)
    return served


def test_every_served_command_is_compared():
    assert {command.split()[0] for command in COMMANDS} == {*front.SERVED}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_bytes_and_the_status_are_the_same_in_a_pipe_and_on_a_terminal(desk, command):
    options = {"cwd": desk.folder / "code" / "orders", "variables": {"TZ": "NPT-5:45"}}
    for run in (piped, on_terminal):
        outcome = same(run, desk, *command.split(), **options)
        assert outcome.out or outcome.err
        assert outcome.status == {"search --bogus": 2, "show @absent": 1}.get(command, 0)


def test_only_a_person_at_a_terminal_gets_raw_text_whoever_came_before(desk):
    show = "show", "@found"
    assert TOKEN.encode() in on_terminal(desk, SERVED, *show).out
    assert TOKEN.encode() not in same(on_terminal, desk, *show, variables=AGENT).out
    assert TOKEN.encode() in on_terminal(desk, SERVED, *show).out
    assert TOKEN.encode() not in piped(desk, SERVED, *show).out


def test_privacy_holds_at_once_and_only_agents_are_audited(desk):
    def found(**options):
        answer = piped(desk, SERVED, "search", "salaries", "--json", **options)
        return len(json.loads(answer.out)["hits"])

    def audited():
        return [entry.actor for entry in desk.history.audit.entries() if entry.action == "Search"]

    before = audited()
    assert found(variables=AGENT) == 1
    desk.run("origin", "private", "payroll")
    inside = desk.folder / "code" / "payroll"
    assert [found(variables=AGENT), found(), found(variables=AGENT, cwd=inside)] == [0, 1, 1]
    assert found(variables=AGENT) == 0
    assert audited() == before + ["(agent)"] * 4


def test_a_change_of_the_config_holds_at_once(desk):
    assert b"salaries" in piped(desk, SERVED, "search", "quokka").out
    desk.home.config.write_text("not toml")
    try:
        assert same(piped, desk, "search", "quokka").status != 0
    finally:
        desk.home.config.unlink()


def test_what_is_forgotten_is_gone_at_once_and_no_deleted_file_stays_mapped(desk):
    desk.transcript("orders").prompt("the numbat is a mistake").save()
    assert piped(desk, SERVED, "sync").status == 0
    ref = piped(desk, SERVED, "search", "numbat", "--format", "refs").out.decode().strip()
    desk.run("forget", ref.rpartition("/p")[0], "--yes")
    assert b"No hits" in piped(desk, SERVED, "search", "numbat").out

    def deleted():
        paths = [m.path for worker in workers_of(desk) for m in worker.memory_maps()]
        return [p for p in paths if p.startswith(str(desk.home.path)) and not Path(p).exists()]

    eventually(lambda: not deleted())


def test_the_callers_variables_find_history_and_do_not_stay(desk, tmp_path):
    moved = {"CODEX_HOME": str(tmp_path / "elsewhere")}
    assert b"elsewhere" in same(piped, desk, "sources", variables=moved).out
    assert b"elsewhere" not in piped(desk, SERVED, "sources").out


def test_colour_and_encoding_follow_the_caller(desk):
    variables = {"NO_COLOR": "1", "PYTHONIOENCODING": "latin-1", "COLUMNS": "30"}
    shown = same(on_terminal, desk, "search", "quokka", variables=variables).out
    assert b"\x1b" not in shown and b"caf\xe9" in shown
    assert b"\x1b" in on_terminal(desk, SERVED, "search", "quokka").out


def test_the_pager_runs_on_the_callers_terminal(desk):
    pager = {"PAGER": "sh -c 'echo paged > /dev/tty; cat'"}
    shown = same(on_terminal, desk, "search", "quokka", size=(4, 60), variables=pager).out
    assert shown.startswith(b"paged") and b"quokka" in shown


def test_standard_input_is_read_only_by_a_command_that_wants_it(desk):
    refs = piped(desk, SERVED, "search", "build", "--format", "refs").out
    assert b"quokka" in same(piped, desk, "show", "-", input=refs).out
    script = f"{shlex.join(SERVED)} sets list > /dev/null && cat"
    assert piped(desk, ["sh", "-c", script], input=b"left").out == b"left"


def test_each_terminal_has_its_own_last_result(desk):
    served, alone = shlex.join(SERVED), shlex.join(ALONE)
    show = "show 1 --json 2> /dev/null"
    script = f"{served} search build | cat > /dev/null; {alone} {show}; {served} {show}"
    first, second = on_terminal(desk, ["sh", "-c", script]).out.splitlines()
    assert first == second and b"quokka build" in first
    assert b"no last result" in same(on_terminal, desk, "show", "1").out


def test_a_closed_pipe_is_no_failure_and_leaves_nothing_for_the_next_caller(desk):
    for program in (SERVED, ALONE):
        with start(desk, program, "show", "@long") as process:
            process.stdout.read(1)
            process.stdout.close()
            assert (process.wait(), process.stderr.read()) == (0, b"")
    assert b"a line" not in same(piped, desk, "sets", "list").out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_cannot_be_written_is_a_failure(desk):
    with open("/dev/full", "wb") as full:
        assert same(piped, desk, "search", "quokka", stdout=full).status == 1


def test_a_deleted_folder_is_stood_in_just_the_same(desk, tmp_path):
    def from_deleted(program):
        script = f"mkdir gone; cd gone; rmdir ../gone; exec {shlex.join(program)} origins"
        return piped(desk, ["sh", "-c", script], cwd=tmp_path, stderr=subprocess.STDOUT)

    served, alone = ([*program[:1], "-P", *program[1:]] for program in (SERVED, ALONE))
    assert from_deleted(served) == from_deleted(alone)
