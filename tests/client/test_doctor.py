import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from memspace.client import Memory
from memspace.client.doctor import agents
from memspace.node.system.home import Home
from memspace.origin.errors import Unreachable
from support.claude import Transcript
from support.cli import run
from support.managed import LOOPBACK, install_program, prepare, put, tree
from support.nodes import Network, pair


@pytest.fixture(autouse=True)
def manager(home, monkeypatch):
    return prepare(home, monkeypatch)


@pytest.fixture
def state(home):
    """Of a machine that was set up."""
    Transcript(home).prompt("rotate the staging certificates").save()
    put(home / ".bashrc", "")
    assert run("setup", "--yes", "--skip", "service").status == 0
    assert not in_state("fault") and not in_state("warning")
    return Home().path


def in_state(state, *flags):
    """The findings in this state, by subject. The exit status must agree with the report."""
    result = run("doctor", "--json", *flags)
    findings = json.loads(result.out)["findings"]
    faults = [finding for finding in findings if finding["state"] == "fault"]
    assert result.status == bool(faults) and all(fault["remedy"] for fault in faults)
    return {finding["subject"]: finding for finding in findings if finding["state"] == state}


def test_a_machine_that_is_not_set_up_has_no_fault_and_is_left_so(tmp_path):
    before = tree(tmp_path)
    assert "archive" in in_state("off", "--fix")
    assert "memspace setup" in run("doctor").out and tree(tmp_path) == before


def flip_a_byte(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0xFF
    path.write_bytes(data)


def largest(paths):
    return max(paths, key=lambda path: path.stat().st_size)


@pytest.mark.parametrize(
    ("subject", "harm"),
    [
        ("permissions", lambda state: state.chmod(0o755)),
        ("permissions", lambda state: (state / "archive.db").chmod(0o644)),
        ("index", lambda state: largest(state.glob("index/*/*.term")).write_bytes(b"")),
        ("index", lambda state: flip_a_byte(largest(state.glob("index/*/*.pos")), 1)),
        ("bash", lambda state: shutil.rmtree(state / "shell")),
        ("bash", lambda state: shutil.rmtree(state / "spool")),
    ],
)
def test_what_is_safe_to_mend_is_mended_only_when_asked(state, subject, harm):
    harm(state)
    for _ in range(2):
        assert list(in_state("fault")) == [subject]
    assert list(in_state("fixed", "--fix")) == [subject] and not in_state("fault")
    assert run("search", "staging", "--json").json()["hits"]


def test_entries_of_a_program_that_moved_are_mended(home, tmp_path, monkeypatch):
    put(home / ".bashrc", "")
    put(home / ".claude.json", "{}")
    before = tree(home)
    old = install_program(tmp_path / "old", monkeypatch)
    run("setup", "--yes", "--skip", "service")
    old.unlink()
    install_program(tmp_path / "new", monkeypatch)
    assert str(old) in in_state("fault")["claude"]["message"]
    assert set(in_state("fixed", "--fix")) == {"bash", "claude"}
    run("setup", "--undo", "--yes")
    assert tree(home) == before


@pytest.mark.parametrize("form", ["~/bin/banner.sh; {}", "/bin/true;{}", "{} | head", "A=1 {}"])
def test_a_hook_that_the_user_edited_is_left_alone(state, home, form):
    path = home / ".claude/settings.json"
    settings = json.loads(path.read_text())
    hook = settings["hooks"]["SessionStart"][0]["hooks"][0]
    hook["command"] = form.format(hook["command"])
    put(path, json.dumps(settings))
    assert "your own" in in_state("warning", "--fix")["claude"]["message"]
    assert "your own" in run("mcp", "install", "claude", "--hook").err
    assert "your own" in run("setup", "--undo", "--yes").out
    assert "your own" in run("mcp", "uninstall").err
    assert json.loads(path.read_text()) == {"hooks": {"SessionStart": [{"hooks": [hook]}]}}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda settings: settings.pop("permissions"), "denies that when headless"),
        (lambda settings: settings["permissions"]["allow"].pop(), "denies that when headless"),
        (lambda settings: settings["permissions"].update(deny=["mcp__memspace"]), "deny"),
        (lambda settings: settings.update(disableAllHooks=True), "disableAllHooks"),
    ],
)
def test_what_keeps_an_agent_from_memspace_is_named_and_left_to_the_user(home, change, said):
    run("mcp", "install", "claude", "--hook")
    settings = json.loads((path := home / ".claude/settings.json").read_text())
    change(settings)
    put(path, json.dumps(settings))
    assert said in in_state("warning", "--fix")["claude"]["message"]
    assert json.loads(path.read_text()) == settings


@pytest.mark.parametrize("script", ["exit 1", "echo nonsense; exec sleep 60"])
def test_a_server_that_does_not_answer_is_a_fault(script, tmp_path, monkeypatch):
    program = install_program(tmp_path / "broken", monkeypatch)
    program.unlink()
    program.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(agents, "_ANSWER_SECONDS", 0.2)
    run("mcp", "install", "cursor")
    assert "does not answer" in in_state("fault")["cursor"]["message"]


def test_a_server_command_with_a_variable_is_not_called_gone(state, home):
    run("mcp", "install", "cursor")
    path = home / ".cursor/mcp.json"
    settings = json.loads(path.read_text())
    settings["mcpServers"]["memspace"]["command"] = "${userHome}/ms"
    put(path, json.dumps(settings))
    assert "another command" in in_state("warning", "--fix")["cursor"]["message"]
    assert json.loads(path.read_text()) == settings


def test_what_serves_another_home_is_not_taken_over(state, home, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMSPACE_HOME", str(tmp_path / "other"))
    before = tree(home)
    assert set(in_state("warning", "--fix")) == {"bash", "claude"} and tree(home) == before


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"",
        lambda data: b"not a database" * 99,
        lambda data: data.replace(b"shown_title TEXT", b"shown_tytle TEXT"),
        lambda data: data[: len(data) // 2],
        lambda data: data[:-4096] + b"\xff" * 4096,
    ],
)
def test_a_damaged_archive_is_reported_and_never_touched(state, harm):
    archive = state / "archive.db"
    archive.write_bytes(damaged := harm(archive.read_bytes()))
    assert list(in_state("fault", "--fix")) == ["archive"] and archive.read_bytes() == damaged
    assert "bash" in in_state("ok") and "index" in in_state("unchecked")


def test_broken_settings_are_named_and_the_rest_is_checked(state, home):
    put(Home().config, '[exclude]\ncommands = ["("]')
    put(home / ".claude.json", "{oops")
    faults = in_state("fault", "--fix")
    assert set(faults) == {"config", "claude"} and "archive" in in_state("ok")
    assert "line 2, exclude.commands" in faults["config"]["message"]


def test_skipped_lines_are_a_warning(state, home):
    with next(home.glob(".claude/projects/*/*.jsonl")).open("a") as transcript:
        transcript.write("not json\n")
    run("sync")
    assert "×1" in in_state("warning")["claude"]["message"]


def test_a_service_whose_node_is_down_is_a_fault(state, manager):
    try:
        run("node", "install", *LOOPBACK)
        assert "node" in in_state("ok") and "linger" in in_state("warning")["service"]["remedy"]
    finally:
        run("node", "stop")
    (manager / "registered").unlink()
    assert set(in_state("fault", "--fix")) == {"node", "service"}


@pytest.mark.parametrize(
    ("event", "verdict"), [("sleeps", "off"), ("unpairs", "fault"), ("is reinstalled", "fault")]
)
def test_a_device_fails_for_the_same_reason_as_a_search(tmp_path, monkeypatch, event, verdict):
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk").serve(), network.machine("laptop")
        pair(desk, laptop)
        monkeypatch.setenv("MEMSPACE_HOME", str(laptop.home.path))
        assert "desk" in in_state("ok")
        port = desk.address.port
        if event == "unpairs":
            desk.devices.remove("laptop")
        else:
            desk.stop()
        if event == "is reinstalled":
            network.machine("desk").serve(port)
        finding = in_state(verdict)["desk"]
        with Memory() as memory:
            assert memory.search("anything").devices[1].note in finding["message"]


@pytest.mark.parametrize("copied", [False, True])
def test_a_sleeping_device_is_known_whatever_the_words(desk, laptop, monkeypatch, copied):
    monkeypatch.setenv("MEMSPACE_HOME", str(laptop.home.path))
    desk.devices.share_all("laptop", copy=copied)
    run("pull")
    desk.stop()
    monkeypatch.setattr(Unreachable, "__str__", lambda _: "reworded")
    message = in_state("off")["desk"]["message"]
    assert "reworded" in message and ("Its copy" in message) == copied


@pytest.mark.parametrize(
    "place",
    [
        "../state/config.toml.txt",
        "../state/config.toml.toml",
        "../state/Config.toml",
        "../state/config.yaml",
        ".config/memspace/config.toml",
        ".memspace/config.toml",
    ],
)
def test_settings_under_another_name_or_in_another_folder_are_pointed_at(home, memory, place):
    stray = put((home / place).resolve(), "[exclude]\nfolders = ['~/diary']")
    if memory.home.config.exists():
        pytest.skip("this disk ignores case, so the file is read")
    assert str(stray) in in_state("warning")["config"]["message"]
    assert f"{stray} is not read" in run("config", "show").err
    stray.rename(memory.home.config)
    put(memory.home.path / "config.toml.bak", "")
    assert "config" not in in_state("warning") and not run("config", "show").err


def test_settings_in_the_data_folder_are_pointed_at(monkeypatch):
    monkeypatch.delenv("MEMSPACE_HOME")
    stray = put(Home().create() / "config.toml", "")
    assert (f"{stray} is not read" in run("config", "show").err) == (stray != Home().config)


@pytest.mark.parametrize("page", [0, 1, 2])
def test_damaged_choices_are_a_fault_and_are_left_alone(state, page):
    assert run("origin", "private", "orders").status == 0
    assert "choices" in in_state("ok")
    page_size = int.from_bytes((state / "choices.db").read_bytes()[16:18])
    flip_a_byte(state / "choices.db", page * page_size)
    damaged = (state / "choices.db").read_bytes()
    assert "choices.db is damaged" in in_state("fault", "--fix")["choices"]["message"]
    assert (state / "choices.db").read_bytes() == damaged


def test_a_workspace_that_all_skips_is_named_with_the_command_that_shares_it(desk, laptop):
    desk.devices.share_all("laptop")
    Transcript(desk.folder, "gone", desk.folder / "code/scratch").prompt("try it").save()
    with desk.here():
        assert run("origin", "private", "payroll").status == 0
        warning = in_state("warning")["laptop"]
        assert "scratch" in warning["message"]
        assert run(*warning["remedy"].partition("memspace ")[2].split()).status == 0
        assert "laptop" not in in_state("warning")


def test_a_session_dated_in_the_future_is_named(state, home):
    Transcript(home, "odd", start=datetime.now(UTC) + timedelta(1500)).prompt("walrus").save()
    [hit] = run("search", "walrus", "--json").json()["hits"]
    [named] = in_state("warning")["clock"]["message"].rstrip(".").split(": ")[1].split()
    assert run("show", named, "--json").json()["records"][0]["session_id"] == hit["session_id"]
