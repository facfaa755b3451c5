"""Every command that a message, a help text or a docstring names can be typed."""

import ast
import re
from pathlib import Path

import click
import pytest

from memspace.client.cli.main import cli
from support.cli import run

ROOT = Path(__file__).parents[2]
VALUE = "…"
"""Stands for whatever an f-string puts in."""


def strings(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(p.value if isinstance(p, ast.Constant) else VALUE for p in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


def hints():
    for folder in ("client", "node", "origin", "privacy"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            if "memspace " in (source := path.read_text("utf-8")):
                for text in strings(ast.parse(source)):
                    yield from re.findall(
                        r"(?:`|Example: )(?:[^`\n]*\| )?memspace ([^`|>)]*)", text
                    )


def fault_of(hint):
    """A hint may name a command without its arguments, but nothing in it may be unknown."""
    words = [word.strip("[]") for word in re.findall(r"""'[^']*'|"[^"]*"|\S+""", hint)]
    context = click.Context(cli, **cli.context_settings)
    while isinstance(group := context.command, click.Group) and words and words[0][0] != "-":
        name = words.pop(0)
        if VALUE in name or name.isupper():
            return None
        if not (member := group.get_command(context, name)):
            return f"no command {name}"
        context = click.Context(member, context, **member.context_settings)
    try:
        _, extra, _ = context.command.make_parser(context).parse_args(words)
    except click.BadOptionUsage:  # the option is named without its value
        return None
    except click.UsageError as error:
        return error.format_message()
    extra = [word for word in extra if VALUE not in word and not context.allow_extra_args]
    return f"too many arguments: {extra}" if extra else None


def test_every_hint_parses():
    found = set(hints())
    assert len(found) > 100
    assert {hint: fault for hint in found if (fault := fault_of(hint))} == {}


@pytest.mark.parametrize("hint", ["serve", "node begin", "sync --ful", "status now"])
def test_a_wrong_hint_would_be_caught(hint):
    assert fault_of(hint)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("version", "`memspace --version`"),
        ("list", "`memspace --help`"),
        ("sessions --since yesterday", "Try fewer filters."),
        ("sessions --source claud", "`--source claude`"),
        ("search --starred", "Nothing is starred yet."),
        ("restore gone.tar", "gone.tar: No such file or directory. Check the path"),
    ],
)
def test_a_dead_end_names_the_next_step(typed, said, home):
    result = run(*typed.split())
    assert said in result.out + result.err
