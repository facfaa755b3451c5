"""The docs' links, paths and commands lead to things that exist."""

import re
import shlex
from pathlib import Path

import click
import pytest

from memspace.client.cli.main import cli

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FOLDERS = "benchmarks|client|node|origin|privacy|proto|tests|typings"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def unknown_words(line):
    """The subcommands and options of a command line that memspace does not have."""
    command, words = cli, shlex.split(line, comments=True)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name = words.pop(0)
        command = command.get_command(click.Context(command), name)
        if command is None:
            return [name]
    options = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    own = words[: words.index("--")] if "--" in words else words
    return [word for word in own if re.fullmatch(r"--?[a-z][\w-]*", word) and word not in options]


@each_page
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


@each_page
def test_every_path_in_the_source_exists(page):
    paths = re.findall(rf"`((?:{FOLDERS})/[\w./]*)`", prose(page))
    assert [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


@each_page
def test_every_example_has_real_commands_and_options(page):
    blocks = FENCED.findall(page.read_text("utf-8"))
    typed = "".join(text for language, text in blocks if language in ("sh", "console"))
    lines = re.findall(r"(?:^|[$|] |\()memspace ([^|)\n]*)", typed, re.MULTILINE)
    assert {line: words for line in lines if (words := unknown_words(line))} == {}


def test_the_readme_lists_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert pages - set(links(ROOT / "README.md")) == set()


def test_the_tables_of_layers_name_what_is_there():
    text = prose(ROOT / "docs/architecture.md")
    tables = dict(re.findall(r"^\| In `(.+?)` \|.*\n((?:\|.*\n)+)", text, re.MULTILINE))
    assert list(tables) == ["client/", "node/", "node/mesh/"]
    for folder, rows in tables.items():
        cells = "".join(row.split("|")[1] for row in rows.splitlines())
        modules = [*(ROOT / folder).glob("[!_]*.py")]
        packages = [path.parent for path in (ROOT / folder).glob("*/__init__.py")]
        assert set(re.findall(r"`([\w.]+)/?`", cells)) == {p.name for p in modules + packages}
