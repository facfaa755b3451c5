"""The registry over two real archives, one of them standing in for a paired device."""

import pytest

from memspace.client import Memory
from memspace.node.local.reach import LocalReach
from memspace.origin.errors import BadInput, NotFound, Refused, Unreachable
from memspace.origin.origin import Where
from memspace.origin.query import Query
from memspace.origin.reach import Fetch
from memspace.origin.registry import Registry
from support.claude import Transcript


class Silent:
    kind = "remote"
    known = ()

    def __init__(self, device, error):
        self.device, self._error = device, error

    def ask(self, *_):
        raise self._error


@pytest.fixture
def reaches(memory, home, tmp_path):
    """`laptop` has orders and shared. `desk` has orders, laptop and a copy of shared."""
    shared = Transcript(home, "shared", "/w/shared").prompt("deploy the copy").save()
    own = Transcript(home, "here", "/w/orders").prompt("deploy from here").save()
    memory.sync()
    own.unlink()
    Transcript(home, "there", "/srv/orders").prompt("deploy from there").save()
    Transcript(home, "namesake", "/srv/laptop").prompt("deploy a namesake").save()
    with Memory(tmp_path / "desk") as desk:
        desk.sync()
        shared.unlink()
        remote = LocalReach(desk.history, "desk", desk.context.viewer())
        remote.kind = "remote"
        yield [LocalReach(memory.history, "laptop", memory.context.viewer()), remote]


def origins_hit(reaches, *selectors, project=None):
    answer = Registry(reaches).search(
        Query(text="deploy"), Where(selectors, [project] if project else [])
    )
    return " ".join(sorted(hit.origin for hit in answer.hits))


def test_selectors_name_an_origin_a_device_or_a_workspace(reaches):
    assert origins_hit(reaches, "desk/orders") == "desk/orders"
    assert origins_hit(reaches, "Desk") == "desk/laptop desk/orders desk/shared"
    assert origins_hit(reaches, "orders") == "desk/orders laptop/orders"
    assert origins_hit(reaches, "laptop/*") == "laptop/orders laptop/shared"
    assert origins_hit(reaches, "*/laptop", "laptop/orders") == "desk/laptop laptop/orders"
    assert origins_hit(reaches, project="orders") == "desk/orders laptop/orders"
    assert origins_hit(reaches, project="elsewhere") == ""


def test_a_selector_that_names_two_things_or_nothing_is_an_error(reaches):
    with pytest.raises(BadInput, match=r"'laptop/\*' or '\*/laptop'"):
        origins_hit(reaches, "laptop")
    for selector in ("billing", "desk/billing", "tower/orders", "tower/*"):
        with pytest.raises(NotFound, match="memspace origins"):
            origins_hit(reaches, "orders", selector)


def test_a_record_on_two_devices_is_one_hit_and_its_ref_outlives_a_rename(reaches):
    registry = Registry(reaches)
    (copy,) = registry.search(Query(text="copy"), Where()).hits
    assert copy.origin == "laptop/shared"
    assert len(registry.sessions(Query(), Where()).sessions) == 4
    (there,) = registry.search(Query(text="there"), Where()).hits
    (record,) = registry.fetch(Fetch(ref=there.ref.on("old-name"))).records
    assert (record.ref.origin, record.title) == ("desk/orders", "deploy from there")


def test_every_device_is_accounted_for_and_a_fault_never_looks_like_no_hits(reaches):
    silent = [Silent("attic", Unreachable("no answer")), Silent("former", Refused("unpaired"))]
    registry = Registry([*reaches, *silent])
    answer = registry.search(Query(text="deploy"), Where())
    assert len(answer.hits) == 4
    assert [(device.name, device.state, device.origins) for device in answer.devices] == [
        ("laptop", "live", 2),
        ("desk", "live", 3),
        ("attic", "unreachable", 0),
        ("former", "refused", 0),
    ]
    assert [d.name for d in registry.search(Query(), Where(["attic/x"])).devices] == ["attic"]
    with pytest.raises(NotFound, match="attic: unreachable"):
        registry.fetch(Fetch(ref=answer.hits[0].ref.at(99)))
    with pytest.raises(ZeroDivisionError):
        origins_hit([*reaches, Silent("buggy", ZeroDivisionError())])
