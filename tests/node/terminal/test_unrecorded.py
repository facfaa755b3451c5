"""What is not to be recorded stays out, whichever source tells of it. With real shells."""

import pytest

from support.shells import Shell, captured, init_line

SAVING = {"bash": "", "zsh": "HISTFILE=~/.zsh_history HISTSIZE=100 SAVEHIST=100", "fish": ""}
SWITCHES = {
    "bash": [
        ("unset HISTFILE", "HISTFILE=~/.bash_history"),
        ("HISTFILE=", "HISTFILE=~/.bash_history"),
        ("HISTFILE=/dev/null", "HISTFILE=~/other"),
        ("HISTFILESIZE=0", "HISTFILESIZE=100"),
        ("HISTSIZE=0", "HISTSIZE=100"),
        ("set +o history", "set -o history"),
        ("HISTIGNORE='*walrus*'", "HISTIGNORE="),
    ],
    "zsh": [
        ("HISTORY_IGNORE='(*walrus*|ls)'", "unset HISTORY_IGNORE"),
        ("zshaddhistory() { [[ $1 != *walrus* ]] }", "unfunction zshaddhistory"),
        ("no() { return 2 }; zshaddhistory_functions+=(no)", "unfunction no"),
        ("fc -p", "fc -P"),
        ("unset HISTFILE", "HISTFILE=~/.zsh_history"),
        ("HISTFILE=/dev/null", "HISTFILE=~/other"),
        ("SAVEHIST=0", "SAVEHIST=100"),
        ("HISTSIZE=0", "HISTSIZE=100"),
    ],
    "fish": [
        ("set fish_history ''", "set fish_history work"),
        ("set fish_private_mode 1", "set -e fish_private_mode"),
        (
            "function fish_should_add_to_history; not string match -q '*walrus*' $argv; end",
            "functions -e fish_should_add_to_history",
        ),
    ],
}
every_shell = pytest.mark.parametrize("name", SAVING)


def hooked(name, home, rc="", options=""):
    return Shell(name, home, f"{SAVING[name]}\n{init_line(name, options)}\n{rc}")


def is_on_disk(memory, word):
    files = (path for path in memory.home.path.rglob("*") if path.is_file())
    return any(word.encode() in path.read_bytes() for path in files)


@every_shell
def test_the_shells_own_switches_hold_for_the_hook_and_for_output(name, home, memory):
    with hooked(name, home, options="--output") as shell:
        for number, (off, on) in enumerate(SWITCHES[name]):
            shell.type(f" {off}")
            shell.type(f"echo walrus{number}")
            assert not is_on_disk(memory, f"walrus{number}"), off
            shell.type(f" {on}")
            shell.type(f"echo {number}")
    assert captured(memory) == [(f"echo {n}", 0, str(n)) for n in range(len(SWITCHES[name]))]


@pytest.mark.parametrize(
    ("name", "line"),
    [("bash", "unset HISTFILE"), ("zsh", "fc -p"), ("fish", "set fish_history ''")],
)
def test_a_switch_holds_for_its_own_line_but_not_for_an_explicit_run(name, line, home, memory):
    with hooked(name, home) as shell:
        shell.type(f"{line}; echo walrus")
        shell.type("memspace run -- echo asked")
    assert captured(memory) == [("echo asked", 0, "asked")]


def test_a_zsh_without_a_history_file_records_until_it_is_told_not_to(home, memory):
    hook = "zshaddhistory() { print -rn -- $1 >> ~/log }"
    with Shell("zsh", home, f"{init_line('zsh')}\n{hook}") as shell:
        for line in ("echo a", "fc -p", "echo b", "fc -P", "echo c"):
            shell.type(line)
    assert [command for command, *_ in captured(memory)] == ["echo a", "echo c"]
    assert (home / "log").read_text().count("echo a") == 1


def test_what_zsh_options_keep_from_its_file_stays_out(home, memory):
    rc = "setopt hist_ignore_space hist_no_store hist_no_functions; alias quiet=' echo'"
    with hooked("zsh", home, rc) as shell:
        for line in ("quiet a", "history", "f() { : }", "f"):
            shell.type(line)
    assert captured(memory) == [("f", 0, "")]
