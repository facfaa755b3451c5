import re
import shlex
import sys
import tomllib

import msgspec
import pytest

from memspace.client.setup.settings import TEMPLATE
from memspace.node.local.settings import load_settings
from memspace.node.system.config import Config
from memspace.node.system.home import Home
from support.cli import run
from support.managed import put


@pytest.fixture
def edit(monkeypatch):
    """Runs `config edit` with an editor that replaces one text by another."""

    def replacing(old, new, then="pass"):
        script = (
            "import pathlib, sys; path = pathlib.Path(sys.argv[1]);"
            f"path.write_text(path.read_text().replace({old!r}, {new!r})); {then}"
        )
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))
        return run("config", "edit")

    return replacing


def test_the_template_has_a_valid_example_of_every_setting(tmp_path):
    assert load_settings(put(tmp_path / "as-is", TEMPLATE))[0] == Config()
    examples = re.sub(r"^# (?=\[|\w+ = )", "", TEMPLATE, flags=re.MULTILINE)
    settings = msgspec.to_builtins(load_settings(put(tmp_path / "used", examples))[0])
    for name, defaults in msgspec.to_builtins(Config()).items():
        assert [key for key in defaults if settings[name][key] == defaults[key]] == []


def test_show_prints_the_file_over_the_defaults():
    put(Home().config, 'exclude.folders = ["~/diary"]')
    assert run("config", "path").out == f"{Home().config}\n"
    for settings in (
        run("config", "show", "--json").json(),
        tomllib.loads(run("config", "show").out),
    ):
        assert settings["exclude"] == {"folders": ["~/diary"], "sources": [], "commands": []}
        assert settings["semantic"]["model"]


def test_an_edit_with_a_mistake_is_neither_saved_nor_lost(edit):
    assert "Nothing was changed" in edit("", "").out and not Home().config.exists()
    result = edit('# sources = ["codex"]', 'sources = ["codecs"] # mine')
    assert result.status == 1 and "line 7, exclude.sources" in result.err
    assert not Home().config.exists()
    assert edit("codecs", "codex").status == 0
    assert 'sources = ["codex"] # mine' in Home().config.read_text()
    assert [path.name for path in Home().path.iterdir()] == ["config.toml"]


def test_a_failing_editor_or_a_change_meanwhile_saves_nothing(edit):
    config = put(Home().config, "# one")
    assert edit("one", "two", then="sys.exit(1)").status == 1 and config.read_text() == "# one"
    result = edit("two", "three", then=f"open({str(config)!r}, 'w').write('# other')")
    assert result.status == 1 and config.read_text() == "# other"
    assert [path.read_text() for path in config.parent.glob("*draft*")] == ["# three"]
