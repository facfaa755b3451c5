import json
import os
import subprocess
from base64 import b64encode
from hashlib import sha256

import pytest

from memspace.client.node import NodeControl
from memspace.client.setup.shells import extras, script_path
from memspace.node.system.home import Home
from support.claude import Transcript
from support.cli import COMMAND, run
from support.managed import LOOPBACK, put, tree

QUICK = ("setup", "--yes", "--skip", "service")


@pytest.fixture
def lived_in(home, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/fish")
    Transcript(home).prompt("rotate the staging certificates").save()
    put(home / ".bashrc", "alias l=ls")
    put(home / "dotfiles/zshrc", "# mine\r\n\n").chmod(0o640)
    (home / ".zshrc").symlink_to(home / "dotfiles/zshrc")
    put(home / ".claude.json", '{\n\t"theme": "dark",\n\t"mcpServers": {}\n}')
    put(home / ".codex/config.toml", '# mine\nmodel = "o3"')


@pytest.mark.parametrize("flags", [(), ("--dry-run",), ("--dry-run", "--yes")])
def test_showing_the_plan_touches_nothing(lived_in, tmp_path, flags):
    before = tree(tmp_path)
    result = run("setup", *LOOPBACK, *flags, input=b"y\n" * 9)
    assert result.status == 0 and tree(tmp_path) == before
    for told in ("claude", "~/.bashrc", "conf.d/memspace.fish", "~/.claude.json", "127.0.0.1"):
        assert told in result.out


def test_setting_up_twice_is_once_and_undoing_restores_every_byte(lived_in, home):
    before = tree(home)
    result = run("setup", "--yes", *LOOPBACK)
    assert result.status == 0, result
    assert "memspace search staging certificates" in result.out and "memspace pair" in result.out
    assert "rotate the staging certificates" in result.out
    after, node = tree(home), NodeControl().status()
    assert node.state == "running" and node.service and not node.discovery
    assert run("doctor", "--json").json()["healthy"]

    assert run("setup", "--yes", *LOOPBACK).out.count("Already set up") == 7
    assert tree(home) == after and NodeControl().status().pid == node.pid
    assert run("setup", "--undo").status == 0 and tree(home) == after

    assert run("setup", "--undo", "--yes").status == 0
    assert tree(home) == before and NodeControl().status().state == "stopped"
    assert run("search", "staging", "--no-sync", "--json").json()["hits"]
    assert "nothing to undo" in run("setup", "--undo", "--yes").out


def test_undoing_keeps_later_edits(lived_in, home):
    run(*QUICK)
    fish = home / ".config/fish/conf.d/memspace.fish"
    for path in (home / ".bashrc", fish):
        path.write_text(f"{path.read_text()}echo later\n")
    put(home / ".claude.json", (home / ".claude.json").read_text().replace("dark", "light"))
    run("setup", "--undo", "--yes")
    assert (home / ".bashrc").read_text() == "alias l=ls\necho later\n"
    assert fish.read_text() == "echo later\n"
    settings = json.loads((home / ".claude.json").read_text())
    assert settings["theme"] == "light" and not settings.get("mcpServers")


def test_what_was_there_before_stays(lived_in, home):
    put(home / ".bashrc", 'eval "$(memspace init bash)"\n')
    own = put(home / ".claude.json", '{"mcpServers": {"memspace": {"command": "uvx"}}}').read_text()
    run("mcp", "install", "codex")
    run("node", "install", *LOOPBACK)
    before = tree(home)
    assert run("setup", "--yes", *LOOPBACK).status == 0
    assert tree(home)[".bashrc"] == before[".bashrc"] and (home / ".claude.json").read_text() == own
    assert (home / ".codex/hooks.json").exists()
    run("setup", "--undo", "--yes")
    assert tree(home) == before and NodeControl().status().state == "running"


def test_a_failing_step_stops_no_other(lived_in, home, manager):
    (manager / "broken").touch()
    (home / ".bashrc").chmod(0o444)
    put(home / ".claude.json", "{oops")
    result = run("setup", "--yes", *LOOPBACK)
    assert result.status == 1 and "staging certificates" in result.out
    for told in ("~/.bashrc: it is read-only", "Cannot edit ~/.claude.json", "memspace node start"):
        assert told in result.out
    assert "memspace" in (home / ".zshrc").read_text() and (home / ".codex/hooks.json").exists()
    assert ".bashrc" not in run("setup", "--undo").out


def test_a_machine_without_a_user_session_is_no_failure(manager):
    (manager / "broken").touch()
    result = run("setup", "--yes", *LOOPBACK)
    assert result.status == 0 and "no systemd user session" in result.out
    assert "Nothing to archive yet" in result.out


def test_at_a_terminal_each_step_is_asked_about(lived_in, home):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\ny\nn\n\n\nn\n\nn\nn\n")
    command = [*COMMAND, "setup", *LOOPBACK]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0 and done.stderr.count("[Y/n]") == 8
    assert "start with a space are left out. [y/N]" in done.stderr and extras(Home()) == {"keys"}
    changed = {name for name, (_, data) in tree(home).items() if b"memspace" in (data or b"")}
    assert {name.split("/")[0] for name in changed} == {".zshrc", "dotfiles", ".codex"}


def test_output_is_recorded_only_when_asked_for_and_can_be_taken_back(home):
    def script_after(*flags):
        assert run(*QUICK, *flags).status == 0
        script = script_path(Home(), "bash").read_text()
        return "_memspace_pick" in script, "memspace.client shell" in script

    put(home / ".bashrc", "")
    assert script_after() == (True, False)
    assert script_after("--output") == script_after() == (True, True)
    assert run("doctor", "--json").json()["healthy"]
    assert script_after("--no-output") == (True, False)
    assert script_after("--no-keys", "--output") == (False, True)
    assert "Stop recording output" in run("setup", "--undo", "--yes").out
    assert script_after("--skip", "keys") == (False, False)


@pytest.mark.parametrize(
    ("line", "tool"),
    [
        ('eval "$(fzf --bash)"', "fzf"),
        ("[ -f ~/.fzf.bash ] && source ~/.fzf.bash", "fzf"),
        (". /usr/share/doc/fzf/examples/key-bindings.bash", "fzf"),
        ('eval "$(atuin init bash)"', "atuin"),
        ('eval "$(atuin init bash --disable-ctrl-r)"', None),
        ('# eval "$(fzf --bash)"', None),
    ],
)
def test_another_tools_ctrl_r_is_left_alone_unless_told(home, monkeypatch, line, tool):
    monkeypatch.setenv("SHELL", "/bin/bash")
    put(home / ".bashrc", f"{line}\n")
    assert (f"It stays with {tool} in bash" in run(*QUICK).out) == bool(tool)
    assert extras(Home()) == (set() if tool else {"keys"})
    run(*QUICK, "--keys")
    assert extras(Home()) == {"keys", "take-keys"}


@pytest.mark.parametrize("exported", [True, False])
def test_zdotdir_is_followed(home, monkeypatch, exported):
    monkeypatch.setenv("SHELL", "/bin/zsh")
    if exported:
        monkeypatch.setenv("ZDOTDIR", str(home / "z sh"))
    else:
        put(home / ".zshenv", 'echo hello\nZDOTDIR="$HOME/z sh"\n')
    run(*QUICK)
    assert (home / "z sh/.zshrc").exists() and not (home / ".zshrc").exists()


def test_a_block_without_its_end_is_left_alone(home):
    text = "# >>> memspace >>>\nalias l=ls\n"
    put(home / ".bashrc", text)
    result = run(*QUICK)
    assert result.status == 1 and "is missing" in result.out
    assert (home / ".bashrc").read_text() == text


def test_an_unknown_step_is_misuse():
    assert run("setup", "--skip", "servise").status == 2


def test_undoing_empties_a_file_that_moved_to_the_users_dotfiles(lived_in, home):
    run(*QUICK)
    fish = home / ".config/fish/conf.d/memspace.fish"
    fish.symlink_to(fish.rename(home / "dotfiles/fish"))
    run("setup", "--undo", "--yes")
    assert fish.is_symlink() and fish.read_text() == ""


def test_the_first_releases_journal_and_receipts_are_undone(home):
    put(home / ".bashrc", "alias l=ls")
    claude = put(home / ".claude.json", '{"mcpServers": {}}')
    before = tree(home)
    block = "# >>> memspace >>>\n. /elsewhere/init\n# <<< memspace <<<\n"
    bash = put(home / ".bashrc", f"alias l=ls\n\n{block}")
    fish = put(home / ".config/fish/conf.d/memspace.fish", block)
    put(claude, '{"mcpServers": {"memspace": {"command": "/old/memspace"}}}')
    journal = {
        "shells": {
            "bash": [{"path": str(bash), "new_file": False, "gap": 2}],
            "fish": [{"path": str(fish), "new_file": True, "gap": 0}],
        },
        "agents": {"claude": [["server", str(claude)]]},
        "service": None,
        "folders": [str(folder) for folder in fish.parents[:3]],
    }
    splice = [1, 1, b64encode(b'"mcpServers": {}').decode()]
    receipt = {"cleaned": sha256(b"{}").hexdigest(), "splices": [splice]}
    put(Home().path / "setup.json", json.dumps(journal))
    put(Home().path / "hosts.json", json.dumps({"files": {str(claude): receipt}, "folders": []}))
    assert run("setup", "--undo", "--yes").status == 0
    assert tree(home) == before
