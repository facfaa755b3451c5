import os
import subprocess
import sys
from types import SimpleNamespace

import click
import pytest

from memspace.client.cli import options
from memspace.client.cli.output import print_folded, print_table
from support.claude import Transcript
from support.cli import COMMAND, run

WORDS = [f"walrus{number}" for number in range(12)]


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_has_its_lines_broken_between_words(terminal, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    print_folded("    " + " ".join(click.style(word, bold=True) for word in WORDS), 4)
    lines = click.unstyle(capsys.readouterr().out).splitlines()
    size = 3 if terminal else len(WORDS)
    assert lines == ["    " + " ".join(WORDS[at : at + size]) for at in range(0, len(WORDS), size)]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (33, ["time   what", "1 May  forget a-long/ref for good", "2 May  x"]),
        (24, ["time   what", "1 May  forget a-long/ref", "       for good", "2 May  x"]),
        (
            16,
            ["time  what", "1     forget", "May   a-long/ref", "      for good", "2     x", "May"],
        ),
    ],
)
def test_a_table_folds_its_cells_within_their_columns(columns, expected, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_table(["time", "what"], [("1 May", "forget a-long/ref for good"), ("2 May", "x")])
    assert click.unstyle(capsys.readouterr().out).splitlines() == expected


@pytest.mark.parametrize("command", ["audit", "origins"])
def test_a_listing_fits_a_terminal_and_is_whole_in_a_pipe(command, home, memory, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("orders", "the-billing-service-that-was-split-off-from-orders-last-year"):
        Transcript(home, name, f"/w/{name}").prompt("walrus").prompt("regretted").save()
    memory.sync()
    memory.privacy.forget(*(hit.ref for hit in memory.search("regretted").hits))
    memory.seen_by("agent").search("walrus")
    folded, whole = click.unstyle(run(command, terminal=True).out), run(command).out
    assert max(map(len, folded.splitlines())) <= 80 < max(map(len, whole.splitlines()))
    assert sorted("".join(folded.split())) == sorted("".join(whole.split()))


def test_a_search_of_an_empty_archive_says_what_to_do(home):
    result = run("search", "walrus")
    assert result.status == 0 and "`memspace sources`" in result.err


def test_a_misspelt_source_gets_a_suggestion(home):
    assert "`--source claude`" in run("search", "--source", "claud").err
    assert "Did you mean" not in run("search", "--source", "claude").err


def test_help_as_a_command_points_to_the_flag():
    result = run("help", "search")
    assert result.status == 2 and "`memspace --help`" in result.err


@pytest.mark.parametrize(("flags", "coloured"), [(None, True), ("-S", False)])
def test_less_gets_colour_only_when_it_will_show_it(flags, coloured, tmp_path):
    less = tmp_path / "less"
    less.write_text('#!/bin/sh\n{ echo "$LESS"; cat; } > "$0.out"\n')
    less.chmod(0o700)
    environment = {k: v for k, v in os.environ.items() if k not in ("LESS", "NO_COLOR")}
    environment |= {"PAGER": str(less), "TERM": "xterm", "LINES": "5"}
    environment |= {"LESS": flags} if flags else {}
    ours, theirs = os.openpty()
    with open(ours), open(theirs) as terminal:
        command = [*COMMAND, "sources"]
        subprocess.run(command, stdin=terminal, stdout=terminal, env=environment, timeout=60)
    seen, text = (tmp_path / "less.out").read_text().split("\n", 1)
    assert "claude" in text and ("R" in seen) == ("\x1b[" in text) == coloured


def test_the_core_commands_import_no_module_that_windows_lacks():
    script = """if True:
        import importlib, sys
        sys.modules.update(dict.fromkeys(["termios", "tty", "pty", "grp", "resource"]))
        for name in ("client.memory", "client.setup.planning", "node.sources.terminal"):
            importlib.import_module(f"memspace.{name}")
        from memspace.client.cli.main import main
        main()"""
    for arguments in (["--help"], ["search", "anything"]):
        subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)


def test_on_windows_only_paths_are_expanded(home, monkeypatch):
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr(click.core, "os", windows)
    monkeypatch.setattr(options, "_SHELL_EXPANDS", False)
    monkeypatch.setenv("K", "abc")
    monkeypatch.chdir(home)
    (home / "blog").mkdir()
    for name in ("a.md", "b.md", "[a].md"):
        (home / "blog" / name).write_text("walrus")
    assert run("note", "save", "n", "~", "$K", "%K%", "*").status == 0
    assert run("note", "list", "--json").json()["notes"][0]["text"] == "~ $K %K% *"
    assert run("index", "~/blog/[a].md").status == run("index", "~/blog/b*").status == 0
    roots = run("index", "--list", "--json").json()
    assert sorted(os.path.basename(root["path"]) for root in roots) == ["[a].md", "b.md"]
    assert run("backup", "~/kept.backup").status == 0 and (home / "kept.backup").exists()
    assert "matches 3 files" in run("parse", "blog/*.md").err
