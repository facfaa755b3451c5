import click
import pytest

from memspace.client.cli.free_text import with_text_last
from memspace.client.cli.main import cli
from support.cli import run
from support.reference import walk


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("search docker run --rm", "search -- docker run --rm"),
        ("search docker run --rm -it -n 3 --json", "search -n 3 --json -- docker run --rm -it"),
        ("search kubectl get pods -n prod", "search -- kubectl get pods -n prod"),
        ("search find . -name x -n5", "search -n5 -- find . -name x"),
        ("search ls -lh -hl", "search -- ls -lh -hl"),
        ("search grep -n", "search -- grep -n"),
        ("search git status --short", "search -- git status --short"),
        ("search push --force --since=2d", "search --since=2d -- push --force"),
        ("search --exclude --rm docker", "search --exclude --rm -- docker"),
        ("search --rm -- --json", "search -- --rm --json"),
        ("filter @last rm -rf", "filter -- @last rm -rf"),
        ("fix -n 3", "fix -n 3 --"),
        ("fix - --json", "fix --json -- -"),
        ("fix exit -1", "fix -- exit -1"),
        ("note save push never --force", "note save -- push never --force"),
        ("history docker run --rm", "history -- docker run --rm"),
        ("sessions --rm", "sessions --rm"),
    ],
)
def test_an_unknown_option_among_words_is_text(typed, read):
    context = click.Context(cli, **cli.context_settings)
    assert with_text_last(cli, context, typed.split()) == read.split()


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("search walrus --jsno", "--json"),
        ("fix refused --lmit 3", "--limit"),
        ("search walrus --sinse 2d", "--since"),
        ("search walrus --limit", "requires an argument"),
        ("search walrus --limit many", "not a valid integer"),
        ("search --no-verify", "put `--` before the text"),
    ],
)
def test_a_mistake_in_an_option_gets_help(typed, said):
    result = run(*typed.split())
    assert result.status == 2 and said in result.err


def test_n_is_the_limit_wherever_there_is_one():
    limits = [p.opts for c in walk(cli) for p in c.command.params if "--limit" in p.opts]
    assert limits and all("-n" in names for names in limits)


def test_help_fits_one_screen_and_names_every_command(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = run("--help").out
    assert len(text.splitlines()) < 24 and max(map(len, text.splitlines())) <= 80
    assert set(cli.list_commands(click.Context(cli))) <= set(text.split()) and "..\n  " not in text
