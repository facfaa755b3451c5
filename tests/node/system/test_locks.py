import shutil

import pytest

from memspace.client import Memory
from memspace.node.system.locks import Busy, is_locked, locked
from support.claude import Transcript
from support.cli import run


def test_a_lock_has_one_holder_at_a_time(tmp_path):
    path = tmp_path / "lock"
    assert not is_locked(path)
    with locked(path):
        assert is_locked(path)
        with pytest.raises(Busy, match="Try again"), locked(path, wait=0.03):
            pass
    assert not is_locked(path)


def test_a_search_answers_while_a_writer_holds_everything(memory, home):
    session = Transcript(home).prompt("zebra one")
    session.save()
    memory.sync()
    session.prompt("zebra two").save()
    with memory.history.writing(wait=0), memory.history.db.transaction():
        result = run("search", "zebra", "--json")
        assert len(result.json()["hits"]) == 1
        assert "not synced first" in result.err
        shutil.rmtree(memory.home.path / "index")
        with Memory() as reader:
            assert len(reader.search("zebra").hits) == 1
    assert len(run("search", "zebra", "--json").json()["hits"]) == 2
