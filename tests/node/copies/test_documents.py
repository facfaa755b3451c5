"""What leaves a document leaves the files of its copies."""

import pytest

from support.copies import cached, files_holding, memory_of


@pytest.fixture
def owner(desk, memory):
    desk.put("code/orders/a.md", "xylophones")
    desk.put("code/orders/b.md", "marimbas")
    desk.devices.share("laptop", ["orders"], copy=True, docs=True)
    with desk.here(), memory_of(desk) as owner:
        owner.documents.index("code/orders")
        memory.pull()
        yield owner


def test_an_edit_leaves_no_trace_of_the_old_text(desk, laptop, memory, owner):
    desk.put("code/orders/a.md", "bassoons")
    owner.documents.index("code/orders")
    assert memory.pull().devices[0].received == 1
    assert cached(memory, "bassoons") == ["a.md"] and not files_holding(laptop, "xylophon")


@pytest.mark.parametrize("contact", ["pull", "search"])
def test_a_forgotten_chunk_leaves_the_files_at_the_next_contact(
    desk, laptop, memory, owner, contact
):
    assert files_holding(laptop, "xylophon")
    owner.privacy.forget(owner.search("xylophones").hits[0].ref)
    getattr(memory, contact)()
    assert not files_holding(laptop, "xylophon")
    assert cached(memory, "marimbas") == ["b.md"]
    assert memory.pull().devices[0].received == 0
