import re
from pathlib import Path

import pytest

from memspace.node.access.viewer import Viewer
from support.claude import Transcript

ROOT = Path(__file__).parents[3]


def files_with(pattern, *folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    found = (path for path in paths if re.search(pattern, path.read_text("utf-8")))
    return sorted({path.parent.relative_to(ROOT).as_posix() for path in found})


@pytest.mark.parametrize(
    "pattern", [r"\bViewer\(", r"(?<!click\.)\bChoice\(", r"choices\.(select|add|remove)\("]
)
def test_only_access_makes_a_viewer_or_handles_a_choice(pattern):
    assert files_with(pattern, "client", "node", "origin") == ["node/access"]


def test_the_client_holds_no_sql():
    sql = r"\b(SELECT|INSERT|UPDATE|DELETE FROM|PRAGMA) |\.db\.(rows?|value|run)\("
    assert files_with(sql, "client") == [] and files_with(sql, "node")


def test_the_default_viewer_sees_nothing(home, memory):
    Transcript(home).prompt("hello").save()
    memory.sync()
    assert list(memory.export()) and not list(memory.history.reader("", Viewer()).everything())
