"""Each format's own traps, and where the files are found."""

import os
import shutil
import subprocess

import pytest

from memspace.node.sources.shells import bash, entries, formats, text_files
from memspace.privacy.redactor import Redactor
from support.archiving import archive, archived
from support.shell_histories import FORMATS, START, TEXT_FORMATS, History, commands


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["#1780000000", "ls", "pwd", "#1780000001", "date"], ["ls", "pwd", "date"]),
        (
            ["#1780000000", "cat <<'E'", "it's", "", "#1700000000", "E", "", "#1780000001", "ls"],
            ["cat <<'E'\nit's\n\n#1700000000\nE", "ls"],
        ),
        (["#1780000000", "cat <<E", "#1780000001", "ls", "E"], ["cat <<E", "ls", "E"]),
        (["git commit -m 'a", "", "b'", "ls"], ["git commit -m 'a\n\nb'", "ls"]),
        (["echo it's", "ls", "echo 'a'"], ["echo it's", "ls", "echo 'a'"]),
        (
            ["if a; then", " for x in y; do z; done", "fi"],
            ["if a; then\n for x in y; do z; done\nfi"],
        ),
        (
            ["echo if $((1<<n)) # it's", "#1 note", "fi'"],
            ["echo if $((1<<n)) # it's", "#1 note", "fi'"],
        ),
    ],
)
def test_bash_ends_a_command_where_its_syntax_does(lines, expected):
    assert [entry.text for entry in bash.parse("\n".join(lines).encode())] == expected


def test_zsh_escapes():
    data = b": 1780000000:2;a \\\\\n: 1780000001:0;b\n\\: noop\necho \\ \n" + "echo ă\n".encode()
    first, *rest = formats.parse_zsh(data)
    assert (first.text, first.duration_ms) == ("a \\\n: 1780000001:0;b", 2000)
    assert [entry.text for entry in rest] == [": noop", "echo \\", "echo ă"]


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("bash", 'HISTTIMEFORMAT=x; for c; do history -s "$c"; done; history -w ~/.bash_history'),
        ("bash", 'for c; do history -s "$c"; done; history -w ~/.bash_history'),
        (
            "zsh",
            'SAVEHIST=9; setopt extendedhistory; for c; print -rs -- "$c"; fc -W ~/.zsh_history',
        ),
        ("zsh", 'SAVEHIST=9; for c; print -rs -- "$c"; fc -W ~/.zsh_history'),
    ],
)
def test_what_the_shell_itself_writes(shell, script, memory):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    typed = ["echo '部署 🚀 ă'", "cat <<E\na\n\nE", ": colon", "echo a\\\\", "ls"]
    flags = "-fic" if shell == "zsh" else "-c"
    subprocess.run([shell, flags, script, shell, *typed], check=True, start_new_session=True)
    assert [record.parts[0].text for record in archived(memory)] == typed


@pytest.mark.parametrize("forms", [("bash", "bash timed"), ("zsh timed", "zsh")])
def test_a_rewrite_that_adds_or_drops_the_times(forms, home, memory):
    History(home, forms[0]).run("ls", "make", "ls")
    archive(memory)
    History(home, forms[1]).run("ls", "make", "ls", "ls")
    assert commands(memory) == commands(memory, reparse=True) == ["ls", "ls", "ls", "make"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_command_that_starts_with_a_space_is_left_out(form, home, memory):
    loop = "for x in y; do\n  echo indented\ndone"
    history = History(home, form).run(" first", "ls", " cat <<E\nunindented\nE", loop, "  last")
    assert commands(memory) == [loop, "ls"]
    history.run("ls", " ls")
    assert commands(memory) == commands(memory, reparse=True) == [loop, "ls", "ls"]


@pytest.mark.parametrize("form", TEXT_FORMATS)
def test_a_leading_space_counts_after_a_bom_and_with_crlf(form, home, memory):
    path = History(home, form).run(" first", "ls", " echo 'a\nb'").path
    lines = path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    path.write_bytes(b"\xef\xbb\xbf" + lines)
    assert commands(memory) == ["ls"]


def test_a_half_written_command_with_a_leading_space_gives_no_line_away(home, memory):
    (home / ".bash_history").write_text("ls\n cat <<E\nprivate\n")
    assert commands(memory) == ["ls"]


def test_a_command_run_twice_in_one_second(home, memory):
    history = History(home, "zsh timed").run("ls")
    archive(memory)
    history.save(history.entries * 2)
    assert commands(memory) == commands(memory, reparse=True) == ["ls", "ls"]


def test_a_last_line_without_an_ending_counts_once_the_file_is_at_rest(home, memory):
    (home / ".bash_history").write_text("ls\npwd")
    assert commands(memory) == ["ls"]
    os.utime(home / ".bash_history", (START, START))
    assert commands(memory) == ["ls", "pwd"]


def test_new_built_in_rules_bring_nothing_back(home, memory, monkeypatch):
    history = History(home, "bash").run("ls", "open sesame", "pwd", "date")
    memory.privacy.forget(archived(memory)[1].ref)
    monkeypatch.setattr(entries, "_REDACTOR", Redactor({"word": "sesame"}))
    monkeypatch.setattr(text_files, "RULES", "newer")
    history.run("ls")
    assert commands(memory) == ["date", "ls", "ls", "pwd"]


@pytest.mark.parametrize(
    ("form", "name", "login"),
    [
        ("zsh timed", "h", "bash"),
        ("bash timed", "h", "zsh"),
        ("zsh timed", ".bash_history", "bash"),
        ("zsh", ".zsh_history", "bash"),
        ("zsh", "h", "zsh"),
        ("bash", "h", "fish"),
    ],
)
def test_histfile_is_one_shells(form, name, login, home, memory, monkeypatch):
    history = History(home, form).run("ls")
    monkeypatch.setenv("HISTFILE", str(history.path.rename(home / name)))
    monkeypatch.setenv("SHELL", f"/bin/{login}")
    assert [record.source for record in archived(memory)] == [history.source]


@pytest.mark.parametrize(
    ("form", "variable", "folder"),
    [("zsh", "ZDOTDIR", "")]
    + [(form, "XDG_DATA_HOME", ".local/share") for form in ("fish timed", "atuin timed")],
)
def test_overrides(form, variable, folder, memory, tmp_path, monkeypatch):
    History(tmp_path / "elsewhere", form).run("ls")
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere" / folder))
    assert commands(memory) == ["ls"]


def test_atuin_is_found_by_its_config(home, memory):
    History(home, "atuin timed").run("ls").path.rename(home / "moved.db")
    (home / ".config/atuin").mkdir(parents=True)
    (home / ".config/atuin/config.toml").write_text('db_path = "~/moved.db"')
    assert commands(memory) == ["ls"]


def test_atuin_rows_that_are_deleted_bad_imported_or_elsewhere(home, memory):
    history = History(home, "atuin timed").run("deleted", "bad", "imported", "here", "there")
    history.sql("UPDATE history SET deleted_at = 1 WHERE command = 'deleted'")
    history.sql("UPDATE history SET command = NULL WHERE command = 'bad'")
    history.sql("UPDATE history SET cwd = 'unknown', exit = -1 WHERE command = 'imported'")
    history.sql("UPDATE history SET cwd = '/home/dev/billing' WHERE command = 'there'")
    assert memory.sync().skipped == 1
    assert {r.title: (r.ref.workspace, r.status) for r in archived(memory)} == {
        "imported": ("unplaced", "unknown"),
        "here": ("orders", "success"),
        "there": ("billing", "success"),
    }


@pytest.mark.parametrize(
    ("form", "column", "unknown"),
    [("atuin timed", "exit", "-1"), ("nushell table timed", "exit_status", "NULL")],
)
def test_a_row_is_completed_when_its_command_ends(form, column, unknown, home, memory):
    history = History(home, form).run("make")
    history.sql(f"UPDATE history SET {column} = {unknown}")
    (running,) = archived(memory)
    history.sql(f"UPDATE history SET {column} = 2")
    os.utime(history.path, (START, START))
    (ended,) = archived(memory)
    assert (running.status, ended.status, ended.ref) == ("unknown", "failure", running.ref)
    assert (ended.parts[0].exit_code, ended.parts[0].duration_ms) == (2, 5)
