"""Documents reach a peer only where its grant says so."""

import pytest

from memspace.origin.errors import NotFound
from memspace.origin.query import Query, Selection
from memspace.origin.reach import ListRequest, Search
from support.copies import cached, files_holding, memory_of
from support.nodes import Network, pair, soon


@pytest.fixture
def two(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        desk.transcript("orders").prompt("feed the quokka").reply("Fed it.").save()
        desk.put("code/orders/a.md", "# One\nquokka quokka\n# Two\nxylophones\n")
        desk.put("code/orders/b.md", "a second quokka")
        desk.put("code/wiki/c.md", "a third quokka")
        pair(desk.serve(), laptop)
        with desk.here(), memory_of(desk) as there, memory_of(laptop) as here:
            yield desk, laptop, there, here


def test_undisclosed_documents_change_nothing_that_a_peer_gets(two):
    desk, laptop, there, here = two
    there.documents.index("code/wiki")
    desk.devices.share_all("laptop", copy=True)

    def seen():
        ballot = laptop.mount("desk").ask(
            Search(Query(text="quokka"), selection=Selection()), soon()
        )
        listed = here.sessions(sources="doc"), laptop.mount("desk").ask(ListRequest(), soon())
        return ballot, here.search("quokka"), here.search(), listed

    before = seen()
    assert len(before[1].hits) == 1 and before[0].terms
    assert [workspace.name for workspace in before[3][1].workspaces] == ["orders"]
    there.documents.index("code/orders")
    assert len(there.search("quokka").hits) == 4 and seen() == before
    here.pull()
    assert cached(here, "quokka") == ["feed the quokka"]
    (desk.folder / "code/orders/b.md").unlink()
    there.documents.index("code/orders")
    assert seen() == before
    ref = there.search("xylophones").hits[0].ref
    for hidden in (ref, ref.at()):
        with pytest.raises(NotFound):
            here.show(hidden)


def test_a_grant_of_documents_reaches_the_copy_and_so_does_its_end(two):
    desk, laptop, there, here = two
    there.documents.index("code/orders")
    there.documents.index("code/wiki")
    desk.devices.share_all("laptop", copy=True)
    here.pull()
    desk.run("share", "add", "orders", "--with", "laptop", "--copy", "--docs")
    assert "orders (with documents, may copy)" in desk.run("share", "list").stdout
    here.pull()
    assert cached(here, "quokka") == ["a.md", "b.md", "feed the quokka"]
    assert files_holding(laptop, "xylophones")

    (desk.folder / "code/orders/b.md").unlink()
    (hit,) = here.search("second").hits
    assert (hit.path, hit.first_line, hit.outdated) == ("b.md", 1, True)
    assert here.show(hit.ref).records[0].parts[0].text == "a second quokka"
    there.documents.index("code/orders")
    here.pull()
    assert cached(here, "quokka") == ["a.md", "feed the quokka"]

    desk.devices.share("laptop", ["orders"], copy=True)
    assert not here.search("xylophones").hits
    assert not files_holding(laptop, "xylophones")
    here.pull()
    assert cached(here, "quokka") == ["feed the quokka"]
