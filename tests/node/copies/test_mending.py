"""No search pays for cleaning a large archive or copy: it answers, and another process mends."""

import json
import random
import shutil
from contextlib import closing, contextmanager
from unittest import mock

import pytest

from memspace.node.archive import forgetting
from memspace.node.index import follower, index, segments
from memspace.node.index.index import Index
from memspace.node.local.history import LocalHistory
from memspace.node.local.reach import LocalReach
from memspace.node.system.locks import is_locked
from memspace.origin.query import Query
from memspace.origin.reach import Search
from support.copies import cached, files_holding, memory_of, shelf_of
from support.nodes import eventually


@pytest.fixture
def owner(desk):
    with desk.here(), memory_of(desk) as owner:
        yield owner


@contextmanager
def as_if_large():
    """This process may mend nothing."""
    with (
        mock.patch.object(index, "_QUICK_BYTES", 0),
        mock.patch.object(Index, "catch_up", side_effect=AssertionError),
        mock.patch.object(Index, "snapshot_in_memory", side_effect=AssertionError),
    ):
        yield


def indexed(history, word):
    last = history.index.last_commit()
    return last.searcher.doc_freq("reply", word) if last else None


def wait_for_mender(folder, is_done):
    eventually(lambda: is_done() and not is_locked(folder / "mending.lock"))


def test_a_peers_search_drops_the_record_and_leaves_the_cleaning(desk, laptop, memory, owner):
    memory.pull()
    owner.privacy.forget(owner.search("axolotl").hits[0].ref)
    shelf = shelf_of(laptop, desk)
    with as_if_large():
        assert not memory.search("axolotl").hits
        assert cached(memory, "quokka") == ["quokka salaries"]
        wait_for_mender(shelf.path, lambda: shelf.lease().settled)
    with closing(shelf.open()) as copy:
        assert (indexed(copy, "axolotl"), indexed(copy, "wombat")) == (0, 1)
    assert not files_holding(laptop, "axolotl")


def test_a_pull_cleans_if_no_other_process_could(desk, laptop, memory, owner):
    memory.pull()
    owner.privacy.forget(owner.search("axolotl").hits[0].ref)
    with as_if_large(), mock.patch("subprocess.Popen", side_effect=OSError):
        memory.search()
        assert not cached(memory, "axolotl")
    with closing(shelf_of(laptop, desk).open()) as copy:
        assert indexed(copy, "axolotl") == 1
        memory.pull()
        assert indexed(copy, "axolotl") == 0


def test_a_copy_without_an_index_gets_one_while_its_owner_is_away(desk, laptop, memory):
    memory.pull()
    shelf = shelf_of(laptop, desk)
    shutil.rmtree(shelf.path / "index")
    with as_if_large():
        assert not cached(memory, "quokka")
        wait_for_mender(shelf.path, lambda: len(cached(memory, "quokka")) == 2)


@pytest.mark.parametrize(
    "step",
    [(forgetting, "drop_records"), (segments.BuildWriter, "_merged"), (forgetting, "compact")],
)
def test_a_search_after_a_killed_forget_hides_it_and_has_it_finished(desk, owner, step):
    ref, history = owner.search("axolotl").hits[0].ref, owner.history
    desk.transcript("orders", "more").prompt("quokka again").save()
    owner.sync()
    with (
        mock.patch("memspace.client.api.privacy.sync"),
        mock.patch("memspace.node.local.history.compact", side_effect=SystemExit),
        mock.patch.object(*step, side_effect=SystemExit),
        pytest.raises(SystemExit),
    ):
        owner.privacy.forget(ref)
    with as_if_large():
        reach = LocalReach(history, "desk", owner.context.viewer())
        reply = reach.ask(Search(Query(text="axolotl quokka")), 0)
        assert len(reply.candidates) == 2
        assert [term.records for term in reply.statistics.terms] == [0, 2]
        wait_for_mender(
            history.folder, lambda: not history.db.value("SELECT unwashed FROM counters")
        )
    assert (indexed(history, "axolotl"), indexed(history, "wombat")) == (0, 1)
    assert not files_holding(desk, "axolotl")


@pytest.mark.parametrize("fault", ["missing", "of another format"])
def test_an_unusable_index_is_built_by_another_process(owner, fault):
    folder = owner.history.folder
    if fault == "missing":
        shutil.rmtree(folder / "index")
    else:
        (path,) = folder.glob("index/*/meta.json")
        meta = path.read_bytes()
        older = json.dumps(segments.position_in(meta)._replace(format=1))
        path.write_text(json.dumps(json.loads(meta) | {"payload": older}))
    with as_if_large():
        with owner.history.writing(wait=0), mock.patch.object(LocalHistory, "mend_later") as later:
            answer = owner.search("quokka")
        assert not answer.hits and "may be missing" in answer.devices[0].note and not later.called
        assert "index" in owner.freshen()
        wait_for_mender(folder, lambda: len(owner.search("quokka").hits) == 2)


def test_no_file_on_either_device_holds_a_forgotten_turn_after_many_revisions(
    desk, laptop, memory, owner, monkeypatch
):
    for module in (follower, segments):
        monkeypatch.setattr(module, "MOST_RECORDS", 20)
    chance = random.Random(1)
    sessions = {f"zq{n:03}x": desk.transcript("orders", f"s{n}") for n in range(60)}
    for word, session in sessions.items():
        session.title(word).prompt(f"{word} " * chance.randint(1, 9)).save()
    for round_ in range(4):
        for word, session in chance.sample(sorted(sessions.items()), 30):
            noise = chance.randbytes(chance.choice([20, 600, 9000])).hex(" ")
            session.edit(f"{word}/{round_}.py", word, noise).reply(word).save()
        owner.sync()
        memory.pull()
        words = chance.sample(sorted(sessions), 4)
        refs = [owner.search(word).hits[0].ref for word in words]
        sql = "SELECT body FROM bodies JOIN records ON id = record WHERE session = ?"
        ends = [
            body[-24:] for ref in refs for (body,) in owner.history.db.rows(sql, (ref.session,))
        ]
        owner.privacy.forget(*refs)
        memory.search()
        data = b"".join(p.read_bytes() for p in desk.home.path.rglob("*") if p.is_file())
        assert ends and not [end for end in ends if end in data]
        for word in words:
            del sessions[word]
            assert not files_holding(desk, word) and not files_holding(laptop, word)
            with closing(shelf_of(laptop, desk).open()) as copy:
                assert indexed(copy, word) == indexed(owner.history, word) == 0
    assert all(len(owner.search(word).hits) == len(cached(memory, word)) == 1 for word in sessions)
