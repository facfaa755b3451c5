from datetime import UTC, datetime, timedelta

import pytest

from memspace.node.access.sharing import parse_end
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.query import Query, Selection
from memspace.origin.reach import ListRequest, Search
from support.claude import Transcript
from support.nodes import pair, soon


@pytest.fixture
def seen(desk, laptop):
    """What laptop is told by a real call, which must be what desk believes it shares."""
    Transcript(desk.folder, cwd=desk.folder).prompt("a question asked in ~").save()
    desk.sync()

    def seen():
        names = {w.name for w in laptop.mount("desk").ask(ListRequest(), soon()).workspaces}
        believed = {w.name for w in desk.devices.shares()[0].workspaces}
        assert names == believed - {"unplaced", "global"}
        return names

    return seen


def test_named_grants_add_up_and_are_taken_back(desk, seen):
    desk.devices.share("laptop", ["orders"])
    desk.devices.share("Laptop", ["Desk/Payroll"])
    assert seen() == {"orders", "payroll"}
    desk.devices.unshare("laptop", ["orders"])
    assert seen() == {"payroll"}
    desk.devices.unshare_all("laptop")
    assert seen() == set()


def test_all_covers_later_workspaces(desk, seen):
    desk.devices.share_all("laptop")
    desk.transcript("later").prompt("new").save()
    desk.sync()
    assert seen() == {"orders", "payroll", "home", "later"}


def test_an_exception_to_all_also_closes_the_mixed_workspaces(desk, seen):
    desk.devices.share("laptop", ["payroll"])
    desk.devices.share_all("laptop")
    assert {"home", "payroll"} <= set(desk.devices.unshare("laptop", ["payroll"]).withheld)
    assert seen() == {"orders"}
    desk.devices.share("laptop", ["home"])
    assert seen() == {"orders", "home"}
    desk.devices.share_all("laptop")
    assert seen() == {"orders"}
    desk.devices.share("laptop", ["payroll"])
    assert seen() == {"orders", "payroll", "home"}


def test_a_private_workspace_is_never_shared(desk, seen):
    desk.devices.share_all("laptop")
    desk.devices.share("laptop", ["payroll"])
    desk.history.sharing().refuse([desk.history.workspace("payroll")])
    assert seen() == {"orders"}
    with pytest.raises(MemspaceError, match="private"):
        desk.devices.share("laptop", ["payroll"])


def test_a_grant_expires(desk, seen):
    now = datetime.now(UTC)
    desk.devices.share("laptop", ["orders"], expires=now + timedelta(hours=1))
    desk.devices.share("laptop", ["payroll"], expires=now - timedelta(seconds=1))
    assert seen() == {"orders"}


def test_a_workspace_whose_grant_ran_out_does_not_fall_back_on_all(desk, seen):
    desk.devices.share_all("laptop", excepting=["payroll"])
    desk.devices.share("laptop", ["payroll"], expires="1h")
    assert "payroll" in seen()
    desk.devices.share("laptop", ["payroll"], expires=datetime.now(UTC) - timedelta(seconds=1))
    assert seen() == {"orders"}


def test_an_expiry_is_a_length_of_time_or_the_end_of_a_day():
    assert (parse_end("7d") - datetime.now(UTC) + timedelta(hours=1)).days == 7
    assert f"{parse_end('2999-05-01').astimezone():%F %R}" == "2999-05-01 23:59"
    for bad in ("", "soon", "0s", "2d ago", "2001-01-01", "2999-13-01", "7"):
        with pytest.raises(BadInput, match="not a time in the future"):
            parse_end(bad)


def test_a_mistake_grants_nothing(desk, seen):
    with pytest.raises(NotFound, match="nowhere"):
        desk.devices.share("laptop", ["orders", "nowhere"])
    with pytest.raises(BadInput, match="on its own device"):
        desk.devices.share("laptop", ["laptop/orders"])
    with pytest.raises(NotFound, match="Paired devices: laptop"):
        desk.devices.share_all("phone")
    assert seen() == set()


def test_a_grant_is_for_one_device_and_a_selection_cannot_widen_it(network, desk, laptop):
    phone = network.machine("phone")
    pair(desk, phone)
    desk.devices.share_all("laptop")
    desk.devices.share("phone", ["orders"])
    payroll = Selection(workspaces=(desk.history.workspace("payroll").id,))
    assert (
        laptop.mount("desk").ask(Search(Query(text="quokka"), selection=payroll), soon()).candidates
    )
    assert (
        not phone.mount("desk")
        .ask(Search(Query(text="quokka"), selection=payroll), soon())
        .candidates
    )
