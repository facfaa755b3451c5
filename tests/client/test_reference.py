from pathlib import Path

from memspace.client.cli.main import cli
from support.reference import reference, walk

DOCS = Path(__file__).parents[2] / "docs"


def test_the_command_reference_is_current():
    assert (DOCS / "cli.md").read_text("utf-8") == reference(), "Run `make reference`."


def test_every_command_has_an_example():
    commands = [context for context in walk(cli) if context.parent]
    assert [c.command_path for c in commands if "memspace " not in (c.command.epilog or "")] == []
