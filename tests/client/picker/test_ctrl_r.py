"""Ctrl-R in real shells, under tmux."""

import os
import shutil
import signal

import pytest

from memspace.client.setup.shells import startup_file
from support import fake_secrets
from support.nodes import Network, pair
from support.shells import SHELLS, captured, init_line
from support.tmux import Tmux

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
each_shell = pytest.mark.parametrize("shell", SHELLS)

_SAVE_LINE = {
    "bash": r"""save() { printf '%s|' "$READLINE_LINE" >~/line; READLINE_LINE=; }
for map in emacs vi-insert vi-command; do bind -m $map -x '"\C-y": save'; done""",
    "zsh": """save() { printf '%s|' "$BUFFER" >~/line; BUFFER= }; zle -N save
for map in emacs viins vicmd; do bindkey -M $map '^Y' save; done""",
    "fish": r"""function save; commandline | read -lz text; commandline ''
printf '%s|' (string split -rm1 -f1 \n -- $text) >~/line; end
bind \cy save; bind -M insert \cy save""",
}
_VI = {"bash": "set -o vi", "zsh": "bindkey -v", "fish": "fish_vi_key_bindings"}


@pytest.fixture
def network(tmp_path):
    with Network(tmp_path) as network:
        yield network


@pytest.fixture
def laptop(network):
    return network.machine("laptop")


def typed_on(machine, *commands):
    escaped = (text.replace("\\", "\\\\").replace("\n", "\\n") for text in commands)
    entries = (f"- cmd: {text}\n  when: {1700000000 + n}\n" for n, text in enumerate(escaped))
    machine.put(".local/share/fish/fish_history", "".join(entries))
    machine.sync()


def terminal(shell, machine, before="", options="--keys"):
    return Tmux(shell, machine, f"{before}\n{init_line(shell, options)}\n{_SAVE_LINE[shell]}")


def take_line(tmux, machine):
    """What the shell itself holds to be its line, which is then cleared."""
    saved = machine.folder / "line"
    tmux.expect(picking=False)
    tmux.press("C-y")
    tmux.until(lambda: saved.exists() and saved.read_bytes().endswith(b"|"))
    line = saved.read_bytes().decode()[:-1]
    saved.unlink()
    return line


def pick(tmux, machine, query, shown):
    tmux.press("C-r", query)
    tmux.expect(f"> {query}", shown)
    tmux.press("Enter")
    return take_line(tmux, machine)


@each_shell
def test_another_devices_command_is_left_on_the_line_live_and_off(shell, network, laptop):
    desk, command = network.machine("desk"), "touch ~/ran && echo dock prune"
    typed_on(desk, command, "echo dock list")
    pair(desk.serve(), laptop)
    desk.run("share", "add", "unplaced", "--with", "laptop")
    with terminal(shell, laptop) as tmux:
        assert pick(tmux, laptop, "pru dock", "desk: live") == command
        desk.run("share", "add", "unplaced", "--with", "laptop", "--copy")
        laptop.run("pull")
        desk.stop()
        tmux.press("pru dock", "C-r")
        assert "echo dock list" not in tmux.expect("> pru dock", command, "desk: as of")
        tmux.press("Enter")
        tmux.expect(f"ready>1<{command}", picking=False)
        assert take_line(tmux, laptop) == command
    assert not (laptop.folder / "ran").exists()


@each_shell
def test_hostile_and_multi_line_text_stays_text(shell, laptop):
    kept = [
        "for a1 in 1 2\ndo\n\ttouch ~/ran\n\ndone",
        "echo a2 $(touch ~/ran) `touch ~/ran` '\"; touch ~/ran; %s %F{red} !! *",
        "-n a3 --help\\",
        "echo a4 日本語 é 🙂 0",
    ]
    escapes = "echo a5 \x1b]2;owned\x07\x1b[201~\x1b[?1049l\rtouch ~/ran\r\u202egnp.x"
    typed_on(laptop, *kept, escapes)
    with terminal(shell, laptop) as tmux:
        for number, text in enumerate(kept, 1):
            assert pick(tmux, laptop, f"a{number}", "1/1") == text
        line = pick(tmux, laptop, "a5", "gnp.x")
        assert line.startswith("echo a5") and line.replace("\n", "").isprintable()
        assert "owned" not in tmux.run("display-message", "-p", "#{pane_title}")
        assert "ready>2" not in tmux.screen()
    assert not (laptop.folder / "ran").exists()


@each_shell
def test_leaving_keeps_the_line_and_the_terminal_as_they_were(shell, laptop):
    typed_on(laptop, "make test")
    with terminal(shell, laptop) as tmux:
        tmux.type("stty -g >before")
        for key in ("Escape", "C-c"):
            tmux.press("mak ", "C-r")
            tmux.expect("make test")
            tmux.press("xyz", key)
            assert take_line(tmux, laptop) == "mak "
        tmux.paste("touch ran\ntrue\n")
        tmux.expect("touch ran", picking=False)
        assert take_line(tmux, laptop).startswith("touch ran\ntrue")
        tmux.type("stty -g >after")
    assert (laptop.folder / "before").read_text() == (laptop.folder / "after").read_text()
    assert not (laptop.folder / "ran").exists()


@each_shell
def test_keys_typed_ahead_find_the_command_of_a_moment_ago_in_vi_mode(shell, laptop):
    laptop.start()
    with terminal(shell, laptop, before=_VI[shell]) as tmux:
        tmux.type("echo first")
        tmux.type("echo second >>runs")
        tmux.type("echo third")
        tmux.press("C-r", "runs sec", "Enter", "Enter")
        tmux.expect("ready>4<echo second >>runs", picking=False)
        assert take_line(tmux, laptop) == "echo second >>runs"
    assert (laptop.folder / "runs").read_text() == "second\n"


@each_shell
def test_a_failure_keeps_the_line_and_says_why(shell, laptop):
    with terminal(shell, laptop) as tmux:
        laptop.home.config.write_text("[oops")
        tmux.press("half a line", "C-r")
        tmux.expect("config.toml", "Ctrl-R failed", picking=False)
        assert take_line(tmux, laptop) == "half a line"
        assert "config.toml" in tmux.screen()


@each_shell
def test_without_memspace_the_line_is_kept(shell, laptop):
    uninstalled = init_line(shell, "--keys | sed s,/bin/python,/gone/python,")
    with Tmux(shell, laptop, f"{uninstalled}\n{_SAVE_LINE[shell]}") as tmux:
        tmux.press("half a line", "C-r")
        tmux.expect("gone/python", "status 127", picking=False)
        assert take_line(tmux, laptop) == "half a line"


def test_being_killed_restores_the_terminal(laptop):
    with terminal("bash", laptop) as tmux:
        tmux.type("stty -g >before")
        tmux.press("sh -c 'echo $$ >pid; exec memspace history --pick'; stty -g >after", "Enter")
        tmux.expect("everywhere")
        os.kill(int((laptop.folder / "pid").read_text()), signal.SIGTERM)
        tmux.prompt()
    assert (laptop.folder / "before").read_text() == (laptop.folder / "after").read_text()


@each_shell
def test_in_a_recording_shell_it_shows_output_and_is_not_recorded(shell, laptop):
    with terminal(shell, laptop, options="--keys --output") as tmux:
        tmux.type("sh -c 'echo printed | tr a-z A-Z; exit 3'")
        tmux.press("C-r")
        tmux.expect("✗ 3", "just now")
        tmux.press("C-o")
        tmux.expect("PRINTED")
        tmux.press("Enter")
        tmux.expect("ready>2<sh -c", picking=False)
        tmux.type()
    with laptop.here():
        assert [output.strip() for *_, output in captured(laptop.memory)] == ["PRINTED"] * 2


def test_scopes_agents_pasting_resizing_and_forgetting(laptop):
    typed_on(laptop, "make elsewhere")
    laptop.transcript("orders").prompt("build").command("make agentic", "ok").save()
    with terminal("bash", laptop) as tmux:
        tmux.type("true make here")
        tmux.press("C-r")
        tmux.expect("1/2")
        tmux.paste("make\r")
        tmux.press("C-t")
        tmux.expect("> make", "make agentic", "1/3")
        tmux.press("C-t", "Tab")
        assert "elsewhere" not in tmux.expect("1/1", "make here")
        for size in ((3, 1), (20, 4)):
            tmux.run("resize-window", "-x", size[0], "-y", size[1])
        tmux.expect("true make here")
        tmux.run("resize-window", "-x", 100, "-y", 24)
        tmux.press("BTab", " else", "C-x")
        tmux.expect("Forget for good? [y/N] make elsewhere")
        tmux.press("Enter", "C-x", "y")
        tmux.expect("Forgot 1 run.", "No command matches")
    assert [each["text"] for each in laptop.json("history")["commands"]] == ["true make here"]


def test_only_another_devices_secret_is_masked_and_that_is_pointed_out(network, laptop):
    desk, own, theirs = network.machine("desk"), *(fake_secrets.github_token(n) for n in (1, 2))
    typed_on(desk, f"deploy theirs {theirs}")
    typed_on(laptop, f"deploy mine {own}")
    pair(desk.serve(), laptop)
    desk.run("share", "add", "unplaced", "--with", "laptop")
    with terminal("bash", laptop) as tmux:
        assert pick(tmux, laptop, "mine", own) == f"deploy mine {own}"
        assert "[REDACTED:" in pick(tmux, laptop, "theirs", "before you run it")
    (command,) = laptop.json("history", "theirs")["commands"]
    assert "It holds 1 mask" in laptop.run("copy", "--print", command["ref"]).stderr


@each_shell
def test_setups_binding_yields_to_any_other_unless_told(shell, laptop):
    other = {
        "bash": r"""bind -x '"\C-r": READLINE_LINE=other'""",
        "zsh": "other() { BUFFER=other }; zle -N other; bindkey '^R' other",
        "fish": r"bind \cr 'commandline other'",
    }[shell]

    def set_up(*flags):
        laptop.put(f".{shell}rc", "")
        (laptop.folder / ".config/fish").mkdir(parents=True, exist_ok=True)
        laptop.run(
            "setup",
            "--yes",
            "--skip",
            "service",
            "--listen",
            "127.0.0.1:0",
            "--no-discovery",
            *flags,
        )
        with laptop.here():
            return "" if shell == "fish" else startup_file(shell).read_text()

    with Tmux(shell, laptop, set_up()) as tmux:
        tmux.press("C-r")
        tmux.expect("everywhere")
    with Tmux(shell, laptop, f"{other}\n{set_up()}") as tmux:
        tmux.press("C-r")
        tmux.expect("<other", picking=False)
    with Tmux(shell, laptop, f"{other}\n{set_up('--keys', '--output')}") as tmux:
        tmux.type("echo heard")
        tmux.press("C-r", "C-o")
        tmux.expect("output on", "\n  heard")
