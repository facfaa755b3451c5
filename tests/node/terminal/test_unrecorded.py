"""What is not to be recorded stays out, whichever source tells of it. With real shells."""

import signal
import subprocess
import time
from contextlib import contextmanager, nullcontext, suppress

import pytest

from memspace.client import Memory
from memspace.node.sync.plan import plan
from memspace.node.terminal.spool import Entry, spool_of
from support.cli import run
from support.shell_histories import START, History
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


@contextmanager
def window(name, home, rc):
    """Closed by one signal, since a second may stop the shell while it saves its history."""
    with Shell(name, home, rc) as shell:
        yield shell
        shell.process.send_signal(signal.SIGHUP)
        with suppress(subprocess.TimeoutExpired):  # it may wait for its command
            shell.process.wait(1)


def hooked(name, home, rc="", options=""):
    return window(name, home, f"{SAVING[name]}\n{init_line(name, options)}\n{rc}")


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
    assert not is_on_disk(memory, "walrus")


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


def archived(memory):
    memory.sync()
    return list(memory.export(raw=True))


def texts(memory):
    return [(r.ref.workspace, r.parts[0].text) for r in archived(memory)]


def mentions(memory, word="walrus"):
    return [each for each in texts(memory) if word in each[1]]


def in_atuin(home, *commands, cwd=None):
    history = History(home, "atuin timed", str(cwd or home))
    history.save([(command, time.time() + n / 100) for n, command in enumerate(commands)])


def paste(shell, lines):
    shell.send(f"\x1b[200~{lines}\x1b[201~\r")
    shell.expect(r"(?s)\?2004l.*ready>\d+<")


@contextmanager
def archive_lost(memory):
    memory.close()
    for path in (*memory.home.path.glob("archive.db*"), *memory.home.path.glob("index.db*")):
        path.unlink()
    with Memory(memory.home.path) as anew:
        yield anew


@pytest.fixture
def places(home, memory):
    """`diary` is excluded, `payroll` is private, and `app` is neither."""
    memory.home.config.write_text('[exclude]\nfolders = ["~/diary"]\ncommands = ["^vault "]')
    for name in ("diary", "payroll", "app"):
        (home / name / ".git").mkdir(parents=True)
    entry = Entry("run-1-a-1", b"true", bytes(home / "payroll"), 1e9, 1, 0)
    spool_of(memory.home).add(entry)
    memory.sync()
    memory.privacy.set_private("payroll")


SHARING = {"bash": "", "zsh": "setopt share_history", "fish": ""}
RUNNING = "sh -c 'echo up$$; read x'; echo walrus"


@every_shell
@pytest.mark.parametrize("folder", ["diary", "payroll", "app"])
def test_a_command_while_it_runs_and_after_its_window_is_closed(name, folder, home, memory, places):
    expected = {"diary": [], "payroll": [("payroll", RUNNING)], "app": [("app", RUNNING)]}
    with hooked(name, home, SHARING[name]) as shell:
        shell.type(f" cd {folder}")
        shell.send(f"{RUNNING}\r")
        shell.expect(r"up\d")
        assert mentions(memory) == expected[folder]
    assert any(b"walrus" in path.read_bytes() for path in home.rglob("*_history"))
    assert mentions(memory) == expected[folder]
    with archive_lost(memory) as anew:
        assert mentions(anew) == ([("unplaced", RUNNING)] if folder == "app" else [])


@pytest.mark.parametrize("name", ["zsh", "fish"])
@pytest.mark.parametrize("folder", ["payroll", "app"])
def test_a_command_that_is_synced_while_it_runs_is_one_record(name, folder, home, memory, places):
    with hooked(name, home, SHARING[name]) as shell:
        shell.type(f" cd {folder}")
        shell.send(f"{RUNNING}\r")
        shell.expect(r"up\d")
        assert len(mentions(memory)) == 1
        shell.type("")
    assert mentions(memory) == [(folder, RUNNING)]
    assert captured(memory)[-1] == (RUNNING, 0, "")


def test_a_command_that_starts_during_a_sync(home, memory, places):
    history = History(home, "zsh timed").run("ls")
    jobs = plan(memory.history)
    entry = Entry("zsh-1-a-1", b"echo walrus", bytes(home / "diary"), history.clock + 10, 0)
    spool_of(memory.home).add(entry)
    history.run("echo walrus")
    assert memory.history.sync(1, only=jobs).added == 1


def test_what_a_history_file_told_first_is_erased(home, memory, places):
    history = History(home, "zsh timed").run("echo walrus")
    assert mentions(memory)
    spool_of(memory.home).add(
        Entry("zsh-1-a-1", b"echo walrus", bytes(home / "diary"), START + 10, 0)
    )
    assert not mentions(memory) and not is_on_disk(memory, "walrus")
    history.run("echo walrus")
    assert len(mentions(memory)) == 1


@pytest.mark.parametrize("rc", ["", "HISTTIMEFORMAT=%s", "HISTTIMEFORMAT=%s; shopt -u cmdhist"])
def test_nothing_that_bash_saves_of_an_excluded_folder_comes_in(rc, home, memory, places):
    with hooked("bash", home, rc) as shell:
        shell.type(" cd diary")
        for line in ("# walrus", "echo walrus )", "for i in walrus\rdo\r  echo $i\rdone"):
            shell.type(line)
        shell.type("memspace run -- echo walrus")
        paste(shell, "echo walrus a\n# walrus b\necho walrus c")
        shell.send("exit\r")
        shell.process.wait(30)
    assert "walrus c" in (home / ".bash_history").read_text()
    assert texts(memory) == [("payroll", "true")]


@pytest.mark.parametrize("rc", ["", "HISTTIMEFORMAT=%s"])
@pytest.mark.parametrize("lost", [False, True])
def test_a_forgotten_paste_stays_gone_until_it_is_run_again(rc, lost, home, memory):
    with hooked("bash", home, rc) as shell:
        paste(shell, "echo a\necho b")
        (record,) = archived(memory)
        memory.privacy.forget(record.ref)
    with archive_lost(memory) if lost else nullcontext(memory) as memory:
        assert texts(memory) == []
        with (home / ".bash_history").open("a") as file:
            file.write(f"#{int(time.time()) + 9}\necho b\n" if rc else "echo b\n")
        with hooked("bash", home, rc) as shell:
            shell.type("echo a")
        assert {*texts(memory)} == {("home", "echo a"), *[("unplaced", "echo b")] * bool(rc)}


@pytest.mark.parametrize(
    ("name", "rc", "lines"),
    [
        ("bash", "shopt -s histappend", ["history -w"]),
        ("bash", "", ["history -a", "history -r", "history -w"]),
        ("bash", "", ["!!:p", "!echo:s/echo/ls/:p", "true"]),
        ("bash", "", ["!echo:s/echo/ls/:p", "!!:s/ls/cat/:p"]),
        ("bash", "", ["trap true EXIT", "!echo:s/echo/ls/:p"]),
        ("bash", "tidy() { trap true EXIT; }", ["tidy", "!echo:s/echo/ls/:p"]),
        ("bash", "alias off='trap - 0'", ["off", "!echo:s/echo/ls/:p"]),
        ("zsh", "", ["fc -W"]),
        ("zsh", "setopt share_history", ["fc -R", "fc -W"]),
    ],
)
def test_an_excluded_line_that_is_saved_again(name, rc, lines, home, memory, places):
    with hooked(name, home, rc) as shell:
        for line in ("cd diary", "echo walrus", *lines):
            shell.type(line)
    assert b"walrus" in (home / f".{name}_history").read_bytes()
    assert not mentions(memory)


def test_the_owner_s_exit_trap_still_runs_and_sees_the_status(home):
    with hooked("bash", home, "trap 'echo \"ended with $?\"' EXIT") as shell:
        shell.send("exit 3\n")
        shell.expect("ended with 3")
        assert shell.process.wait(5) == 3


@pytest.mark.parametrize("folder", ["diary", "app"])
@pytest.mark.parametrize("line", ["echo walrus$((6*7)); read", "exec echo walrus$((6*7))"])
def test_a_command_that_is_cut_off_in_a_bash_without_ps0(folder, line, home, memory, places):
    as_old = "sed 's/^    _memspace_version=.*/_memspace_version=403/'"
    with window("bash", home, f'eval "$(memspace init bash | {as_old})"') as shell:
        for each in (f"cd {folder}", "echo gnu", "!!:s/gnu/yak/:p", "true"):
            shell.type(each)
        shell.send(f"{line}\n")
        shell.expect("walrus42")
    assert b"walrus" in (home / ".bash_history").read_bytes()
    assert mentions(memory) == [("app", line)] * (folder == "app")
    assert not mentions(memory, "yak")


def test_windows_that_rewrite_one_file_double_and_leak_nothing(home, memory, places):
    rc = "shopt -s histappend; PROMPT_COMMAND='history -n; history -w; history -c; history -r'"
    rc = f"{rc}\n{init_line('bash')}"
    with window("bash", home, rc) as one, window("bash", home, rc) as other:
        one.type(" cd diary")
        for n in range(3):
            one.type(f"echo walrus{n}")
            other.type(f"echo {n}")
    assert sorted(mentions(memory, "echo")) == [("home", f"echo {n}") for n in range(3)]


@pytest.mark.parametrize(
    "rc",
    [
        """zshaddhistory() { print -sr -- "${1%%$'\\n'}"; return 1 }""",
        """zshaddhistory() { LAST=${1%$'\\n'}; return 2 }
           precmd() { [[ $? != 0 || -z $LAST ]] || print -sr -- $LAST }""",
        """zshaddhistory() { LAST=${1%$'\\n'}; return 1 }
           late() { [[ -z $LAST ]] || print -sr -- $LAST }; precmd_functions+=(late)""",
    ],
    ids=["at once", "if it succeeds", "at the prompt"],
)
@pytest.mark.parametrize(
    ("saving", "options"),
    [("print", "setopt share_history hist_ignore_space"), ("builtin print", "")],
)
def test_a_zsh_hook_that_refuses_a_line_and_saves_it_itself(
    rc, saving, options, home, memory, places
):
    with hooked("zsh", home, f"{options}\n{rc.replace('print', saving)}") as shell:
        for line in (" cd diary", "echo walrus", " cd ../app", "echo walrus 2", "echo walrus 2"):
            shell.type(line)
    assert b"walrus\n" in (home / ".zsh_history").read_bytes()
    assert mentions(memory) == [("app", "echo walrus 2")] * 2


@pytest.mark.parametrize("synced", [False, True])
@pytest.mark.parametrize(
    ("line", "kept"),
    [("history -d 4", ["echo old", "echo a"]), (" history -c", ["echo old"])],
)
def test_a_line_that_bash_loses_before_it_is_saved_is_taken_back(synced, line, kept, home, memory):
    with hooked("bash", home) as shell:
        for each in ("echo old", " history -a", "echo a", "echo walrus"):
            shell.type(each)
        assert not synced or mentions(memory)
        shell.type(line)
    assert [text for _, text in mentions(memory, "echo")] == kept
    assert not is_on_disk(memory, "walrus")


def test_what_a_full_list_dropped_is_not_taken_back(home, memory):
    with hooked("bash", home, "HISTSIZE=2") as shell:
        for line in ("echo a", "true", "echo walrus", "history -c"):
            shell.type(line)
    assert [text for _, text in texts(memory)] == ["echo a", "true"]


def test_a_paste_is_one_record_after_bash_has_saved_its_lines(home, memory):
    with hooked("bash", home) as shell:
        paste(shell, "echo a\necho b\necho a")
    assert texts(memory) == [("home", "echo a\necho b\necho a")]


def test_a_line_whose_run_is_excluded_by_pattern(home, memory, places):
    with hooked("zsh", home, SHARING["zsh"]) as shell:
        shell.type("memspace run -- vault read walrus")
    assert not mentions(memory)


@every_shell
def test_atuin_is_held_to_the_shells_switches(name, home, memory):
    with hooked(name, home) as shell:
        shell.type(f" {SWITCHES[name][0][0]}")
        shell.type("echo walrus é ")
        in_atuin(home, "echo walrus é", "ls")
    assert texts(memory) == [("home", "ls")]
    with archive_lost(memory) as anew:
        assert texts(anew) == [("home", "ls")]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("bash", [" unset HISTFILE", "echo walrus", " HISTFILE=~/.bash_history"]),
        ("zsh", [" unset HISTFILE", "echo walrus", " HISTFILE=~/.zsh_history"]),
        ("zsh", ["setopt hist_reduce_blanks", " echo walrus"]),
        ("zsh", ["setopt share_history", "fc -p; echo walrus"]),
        ("fish", ["set fish_history ''; echo walrus"]),
    ],
)
def test_a_hidden_command_that_the_shell_saves_after_all(name, lines, home, memory):
    with hooked(name, home) as shell:
        for line in lines:
            shell.type(line)
    assert any(b"walrus" in path.read_bytes() for path in home.rglob("*_history"))
    assert not mentions(memory) and not is_on_disk(memory, "walrus")


def test_a_workspace_made_private_later_is_told_by_atuin_but_no_history_file(home, memory):
    (home / "payroll/.git").mkdir(parents=True)
    with hooked("bash", home) as shell:
        for line in (" cd payroll", "echo walrus", "echo walrus again"):
            shell.type(line)
        in_atuin(home, "echo walrus again", cwd=home / "payroll")
    memory.sync()
    memory.privacy.set_private("payroll")
    with archive_lost(memory) as anew:
        assert mentions(anew) == [("payroll", "echo walrus again")]


def test_an_older_backup_brings_back_no_poorer_record(home, memory, tmp_path):
    History(home, "zsh timed").run("echo walrus")
    memory.sync()
    assert run("backup", str(tmp_path / "backup")).status == 0
    spool_of(memory.home).add(Entry("zsh-1-a-1", b"echo walrus", bytes(home), START + 10, 0))
    memory.privacy.forget(archived(memory)[0].ref)
    memory.close()
    assert run("restore", str(tmp_path / "backup"), "--replace").status == 0
    with Memory(memory.home.path) as restored:
        assert not mentions(restored)
