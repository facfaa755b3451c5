"""The hooks, in real shells."""

import os
import shutil
import stat
import time

import pytest

from support.cli import run
from support.shells import SHELLS, Shell, captured, init_line, terminal_records

every_shell = pytest.mark.parametrize("name", SHELLS)
HOOK = 'eval "$hook"'
THEME = 'theme() { echo "theme saw $?"; }'


def commands(memory):
    return [(command, code) for command, code, _ in captured(memory)]


def bash(home, rc):
    (home / "hook").write_text(run("init", "bash").out)
    return Shell("bash", home, f"hook=$(<~/hook)\n{rc}")


@every_shell
def test_commands_are_recorded_as_typed(name, home, memory):
    odd = "echo 'Zoë 然后' '%s\\n' \"a=b\" '$HOME'"
    with Shell(name, home, f"{init_line(name)}\n{init_line(name)}") as shell:
        for line in ("false", "false", "", " echo hidden", odd, "echo 'one\rtwo'", "cd /"):
            shell.type(line)
        assert "status 7" in shell.type("sh -c 'exit 7'") + shell.type(
            " echo status " + ("$status" if name == "fish" else "$?")
        )
        spool = memory.home.path / "spool"
        assert {stat.S_IMODE(p.stat().st_mode) for p in (spool, *spool.iterdir())} == {0o700, 0o600}
        assert not any(b"echo hidden" in path.read_bytes() for path in spool.iterdir())
        assert "022" in shell.type(" umask 022") + shell.type("true") + shell.type(" sh -c umask")
    expected = [("false", 1), ("false", 1), (odd, 0), ("echo 'one\ntwo'", 0), ("cd /", 0)]
    assert commands(memory) == [*expected, ("sh -c 'exit 7'", 7), ("true", 0)]
    assert not list(spool.iterdir())


@every_shell
def test_each_workspace_gets_a_session(name, home, memory):
    for project in ("api", "web"):
        (home / project / ".git").mkdir(parents=True)
        (home / project / "src").mkdir()
        (home / project / ".git/HEAD").write_text(f"ref: refs/heads/fix/{project}\n")
        os.utime(home / project / ".git/HEAD", (1, 1))
    before = time.time()
    with Shell(name, home) as shell:
        for line in ("cd api", "cd src", "cd ~/web", "cd ~/api", "sleep 0.1"):
            shell.type(line)
    records = {record.parts[0].text: record for record in terminal_records(memory)}
    assert {text: (r.cwd, r.ref.workspace, r.branch) for text, r in records.items()} == {
        "cd api": (str(home), "home", None),
        "cd src": (f"{home}/api", "api", "fix/api"),
        "cd ~/web": (f"{home}/api/src", "api", "fix/api"),
        "cd ~/api": (f"{home}/web", "web", "fix/web"),
        "sleep 0.1": (f"{home}/api", "api", "fix/api"),
    }
    assert len({record.session_id for record in records.values()}) == 3
    slept = records["sleep 0.1"]
    assert slept.parts[0].duration_ms >= 99
    assert before <= slept.time.timestamp() < slept.ended.timestamp() <= time.time()


@every_shell
def test_a_spool_that_cannot_be_written_is_met_with_silence(name, home, memory):
    with Shell(name, home) as shell:
        shutil.rmtree(memory.home.path / "spool")
        (memory.home.path / "spool").write_text("in the way")
        shown = shell.type("false")
        assert "/spool" not in shown and "memspace" not in shown
        (memory.home.path / "spool").unlink()
        (memory.home.path / "spool").mkdir()
        shell.type("true")
    assert commands(memory) == [("true", 0)]


@every_shell
def test_run_and_pipe_are_recorded_once_and_ignore_the_lock(name, home, memory):
    piped = "echo wal''rus | memspace pipe"
    with Shell(name, home) as shell, memory.history.writing(0):
        assert "otter" in shell.type("memspace run -- sh -c 'echo ot\"\"ter; exit 3' 2>&1")
        assert "walrus" in shell.type(piped)
        shell.type("false")
    assert set(captured(memory)) == {
        ("sh -c 'echo ot\"\"ter; exit 3'", 3, "otter"),
        (piped, None, "walrus"),
        ("false", 1, ""),
    }
    assert len({record.session_id for record in terminal_records(memory)}) == 1


@pytest.mark.parametrize(
    "rc",
    [
        f"PROMPT_COMMAND='theme;'; {HOOK}",
        f"PROMPT_COMMAND=(true theme); {HOOK}; {HOOK}",
        f'{HOOK}; PROMPT_COMMAND="theme;$PROMPT_COMMAND"',
        f"{HOOK}; PROMPT_COMMAND=theme",
        f"{HOOK}; PROMPT_COMMAND+=(theme)",
        f"set -u -o noclobber; export PROMPT_COMMAND='theme # mine'; {HOOK}",
        # As starship and VS Code do: take it over, and run the old one from within.
        f"""{HOOK}; old=$PROMPT_COMMAND; give() {{ return $1; }}; PROMPT_COMMAND=wrapper
            wrapper() {{ local s=$?; eval "$old"; give $s; theme; }}""",
    ],
)
def test_bash_lives_beside_a_theme(rc, home, memory):
    with bash(home, f"{THEME}\n{rc}") as shell:
        assert shell.type("false").count("theme saw 1") == 1
        assert shell.type("true").count("theme saw 0") == 1
    assert commands(memory) == [("false", 1), ("true", 0)]


def test_a_debug_trap_still_sees_the_command_first_and_a_theme_its_pipestatus(home, memory):
    rc = f"""trap '[[ -z $armed ]] || echo "first: $BASH_COMMAND"; armed=' DEBUG
             theme() {{ echo "statuses ${{PIPESTATUS[*]}}"; armed=1; }}
             PROMPT_COMMAND=theme; {HOOK}"""
    with bash(home, rc) as shell:
        shown = shell.type("false | true")
    assert "first: false" in shown and "statuses 1 0" in shown
    assert commands(memory) == [("false | true", 0)]


@pytest.mark.parametrize("shared", ["", "history -a; history -c; history -r"])
def test_bash_history_is_as_it_would_have_been(shared, home, memory):
    (home / ".bash_history").write_text("old\n")
    with bash(home, f"HISTCONTROL=ignoreboth; PROMPT_COMMAND='{shared}'; {HOOK}") as shell:
        for line in ("", "true", "true", " false", "# note", " false", "true", " history -a"):
            shell.type(line)
    assert (home / ".bash_history").read_text() == "old\ntrue\n# note\ntrue\n"
    assert [each for each in commands(memory) if each != ("# note", None)] == [("true", 0)] * 3


def test_a_child_of_bash_inherits_histcontrol_whole(home, memory):
    with bash(home, f"export HISTCONTROL=ignoreboth; {HOOK}") as shell:
        for _ in range(2):
            assert "ignoreboth" in shell.type("printenv HISTCONTROL")
    assert commands(memory) == [("printenv HISTCONTROL", 0)] * 2


@every_shell
def test_a_line_that_holds_more_than_a_run_is_recorded_too(name, home, memory):
    memory.home.config.write_text('[exclude]\ncommands = ["^echo vault"]')
    line = "echo built && memspace run -- echo x"
    with Shell(name, home) as shell:
        shell.type(line)
        shell.type("true && memspace run -- echo vault")
    assert commands(memory) == [(line, 0), ("echo x", 0)]


def test_bash_survives_having_its_hook_rearranged_at_the_first_prompt(home, memory):
    """As bash-preexec does, whose DEBUG trap must then see no command of ours as the user's."""
    rc = f"""{THEME}; arm() {{ armed=1; }}
        seen() {{ [[ -z $armed || $PROMPT_COMMAND == *"$BASH_COMMAND"* ]] || echo pre; armed=; }}
        install() {{ trap seen DEBUG; PROMPT_COMMAND=$'theme\\n'${{PROMPT_COMMAND/install/arm}}; }}
        PROMPT_COMMAND=install; {HOOK}"""
    with bash(home, rc) as shell:
        shell.type("")
        shown = [shell.type(line) for line in ("false", "", "false")]
    assert [text.count("pre") for text in shown] == [1, 0, 1]
    assert "theme saw 1" in shown[2] and commands(memory) == [("false", 1)] * 2


def test_lines_pasted_into_bash_are_one_command(home, memory):
    with bash(home, f"HISTCONTROL=ignorespace; {HOOK}") as shell:
        for lines in ("cd /\nfalse", "true\n false"):
            shell.send(f"\x1b[200~{lines}\x1b[201~\r")
            shell.expect(r"(?s)\?2004l.*ready>\d<")
    assert commands(memory) == [("cd /\nfalse", 1), ("true", None)]


def test_bash_without_ps0_or_a_fine_clock(home, memory):
    """As before bash 4.4."""
    version = "${hook/BASH_VERSINFO\\[0\\] \\* 100/400}"
    rc = f"""{THEME}; unset EPOCHREALTIME; HISTCONTROL=ignoreboth; PROMPT_COMMAND=theme
             hook={version}; {HOOK}; {HOOK}"""
    before = int(time.time())
    with bash(home, rc) as shell:
        assert "theme saw 1" in shell.type("false")
        for line in ("false", "", " true"):
            shell.type(line)
        assert "[4" in shell.type(' echo "[$_memspace_version$PS0]"')
    assert commands(memory) == [("false", 1)] * 2
    assert before <= terminal_records(memory)[0].time.timestamp() <= time.time()


def test_bash_3_has_its_history_list_left_alone(home, memory):
    """There, as on macOS, each entry that is deleted has an old line saved again."""
    version = "${hook/BASH_VERSINFO\\[0\\] \\* 100/300}"
    rc = f"HISTCONTROL=ignoredups; hook={version}; {HOOK}"
    with bash(home, rc) as shell:
        for line in ("false", "false", "true"):
            shell.type(line)
        assert "[ignoredups]" in shell.type(' echo "[$HISTCONTROL]"')
    assert commands(memory) == [("false", 1), ("true", 0)]


@pytest.mark.parametrize("reload", ["history -r", "history -c; history -r", "history -r ~/one"])
def test_bash_records_a_line_that_reads_history_in(reload, home, memory):
    (home / ".bash_history").write_text("old\nolder\n")
    (home / "one").write_text("other\n")
    with bash(home, HOOK) as shell:
        for line in ("true", f"{reload}; echo x", "false"):
            shell.type(line)
    assert commands(memory) == [("true", 0), (f"{reload}; echo x", 0), ("false", 1)]


def test_bash_records_what_fc_ran_and_nothing_that_left_its_list(home, memory):
    (home / "one").write_text("other\n")
    rc = f"HISTCONTROL=ignorespace; drop() {{ history -d $(history 1 | cut -c1-5); }}; {HOOK}"
    with bash(home, rc) as shell:
        for line in ("echo a", "fc -s a=b", "echo c; drop", " history -r one", "true"):
            shell.type(line)
    assert commands(memory) == [("echo a", 0), ("echo b", 0), ("true", 0)]


def test_bash_records_a_loop_whose_lines_are_entries_of_their_own(home, memory):
    loop = "for i in 1 2\ndo\n  echo $i\ndone"
    with bash(home, f"shopt -u cmdhist; {HOOK}") as shell:
        for lines in (loop, f" {loop}", "false"):
            shell.type(lines.replace("\n", "\r"))
    assert commands(memory) == [(loop, 0), ("false", 1)]


@every_shell
@pytest.mark.parametrize("line", ["echo x", "memspace run echo x", "echo x | memspace pipe"])
def test_a_worktree_that_is_gone_by_the_sync_belongs_to_its_repository(name, line, home, memory):
    (home / "payroll/.git/worktrees/fix").mkdir(parents=True)
    (home / "fix/src").mkdir(parents=True)
    link = "../payroll" if name == "zsh" else home / "payroll"
    (home / "fix/.git").write_text(f"gitdir: {link}/.git/worktrees/fix\n")
    with Shell(name, home) as shell:
        shell.type(" cd fix/src")
        shell.type(line)
    shutil.rmtree(home / "fix")
    assert [record.ref.workspace for record in terminal_records(memory)] == ["payroll"]


def test_bytes_that_are_not_utf8_are_kept_as_escapes(home, memory):
    with Shell("bash", home, command=["bash", "--noediting"]) as shell:
        shell.type("echo caf\udce9")
    assert commands(memory) == [("echo caf\\xe9", 0)]


def test_zsh_options_change_nothing(home, memory):
    rc = f"""setopt hist_reduce_blanks no_unset no_clobber sh_word_split ksh_arrays
             {THEME}; precmd_functions+=(theme); {init_line("zsh")}"""
    with Shell("zsh", home, rc) as shell:
        assert "theme saw 1" in shell.type("false now")
        shell.type(" echo hidden")
    assert commands(memory) == [("false now", 1)]
