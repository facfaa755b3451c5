"""Editing a document does not make a copy rewrite its files. Forgetting one does."""

import pytest

from memspace.node.copies import copy
from support.copies import cached, files_holding, memory_of, rows_in_copy


@pytest.fixture
def owner(desk, memory):
    desk.put("code/orders/a.md", "xylophones")
    desk.put("code/orders/b.md", "marimbas")
    desk.devices.share("laptop", ["orders"], copy=True, docs=True)
    with desk.here(), memory_of(desk) as owner:
        owner.documents.index("code/orders")
        memory.pull()
        yield owner


def cleanings(reader, owner):
    return rows_in_copy(reader, owner, "SELECT scrubs FROM counters")[0][0]


def test_edits_are_cleaned_up_after_only_when_that_is_due(desk, laptop, memory, owner, monkeypatch):
    def cleanings_after_edit(text):
        desk.put("code/orders/a.md", text)
        owner.documents.index("code/orders")
        memory.search()
        memory.pull()
        assert cached(memory, text) == ["a.md"] and not cached(memory, "xylophones")
        return cleanings(laptop, desk)

    assert cleanings_after_edit("bassoons") == cleanings_after_edit("oboes") == 0
    with monkeypatch.context() as later:
        later.setattr(copy, "TRACES_SECONDS", 0)
        assert cleanings_after_edit("tubas") == 1
    assert not files_holding(laptop, "xylophon")
    assert cleanings_after_edit("cellos") == 1


@pytest.mark.parametrize("contact", ["pull", "search"])
def test_a_forgotten_chunk_leaves_the_files_at_the_next_contact(
    desk, laptop, memory, owner, contact
):
    assert files_holding(laptop, "xylophon")
    owner.privacy.forget(owner.search("xylophones").hits[0].ref)
    getattr(memory, contact)()
    assert cleanings(laptop, desk) == 1
    assert not files_holding(laptop, "xylophon")
    memory.pull()
    assert cached(memory, "marimbas") == ["b.md"]
    assert memory.pull().devices[0].received == 0
