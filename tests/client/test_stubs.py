"""What lists and pages put first, and what they keep out of the way."""

import pytest

from support.claude import Transcript
from support.cli import run


def typed(home, *commands):
    lines = (f": {1772442000 + n}:0;{command}\n" for n, command in enumerate(commands))
    (home / ".zsh_history").write_text("".join(lines))


def titles(*options):
    return [session["title"] for session in run("sessions", "--json", *options).json()["sessions"]]


@pytest.mark.parametrize(
    ("commands", "title"),
    [
        (["ls", "cd app", "vim a.c", "make", "git status", "make"], "make · vim a.c"),
        (["ls", "make", "make", "git commit -m 'Round it'"], "git commit -m 'Round it' · make"),
        (["cd app", "cat notes.txt"], "cat notes.txt"),
        (["clear; memspace sessions | less", "cd app && make"], "make"),
    ],
)
def test_a_shell_is_titled_by_what_happened_in_it(commands, title, home):
    typed(home, *commands)
    assert titles() == [title]


def test_stubs_are_listed_only_when_asked_for(home):
    typed(home, "ls", "cd app")
    Transcript(home, "stub").prompt("/clear").save()
    work = Transcript(home, "work").prompt("/clear").prompt("Price the parcels by weight")
    work.reply("They are priced.").save()
    assert titles("-n", "1") == titles() == ["Price the parcels by weight"]
    assert "/clear" in titles("--source", "claude") and titles("--source", "zsh") == ["ls"]
    assert "/clear" not in run("search").out and "/clear" in run("search", "clear").out


def test_show_folds_injected_context_and_says_how_to_read_it(home):
    injected = f"<system-reminder>{'Mind the walrus. ' * 20}</system-reminder>"
    Transcript(home).prompt("Price the parcels").user(injected, isMeta=True).reply("Done.").save()
    run("sessions")
    page = run("show", "1").out
    assert "Price the parcels" in page and "walrus" not in page
    assert "walrus" in run(*page.split("`")[1].split()[1:]).out
