"""docs/python.md runs as written."""

import re
from pathlib import Path

import pytest

import memspace.client
from support.claude import Transcript

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
*SCRIPTS, PLUG_IN = EXAMPLES
PRINTED = (
    "db-2: connection refused",
    "('make deploy', 1)",
    "port 6432",
    "is not a time",
    "html deploy",
    "claude ok",
    "installed",
)


@pytest.mark.parametrize(("example", "printed"), [*zip(SCRIPTS, PRINTED, strict=True)], ids=PRINTED)
def test_an_example_runs(example, printed, home, memory, capsys, monkeypatch):
    Transcript(home).prompt("deploy").command("make deploy", "db-2: connection refused", 2).save()
    memory.sync()
    monkeypatch.chdir(home)
    exec(example, {})
    assert printed in capsys.readouterr().out


def test_the_plug_in_reads_its_files(home):
    (home / "jots").mkdir()
    (home / "jots/monday.txt").write_text("feed the quokka")
    module = {"__name__": "jotter"}
    exec(PLUG_IN, module)
    (root,) = module["ENTRY"].roots(home)
    (file,) = module["SOURCE"].find(root)
    (turn,) = module["SOURCE"].read(file, None)
    assert [part.text for part in turn.parts] == ["feed the quokka"]


def test_every_exported_name_is_there():
    names = memspace.client.__all__
    assert [getattr(memspace.client, name).__name__ for name in names] == names
