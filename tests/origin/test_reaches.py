"""What every Reach promises, held to the local archive and to a mount of it."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from memspace.node.access.viewer import Viewer
from memspace.node.local.reach import LocalReach
from memspace.origin import ranking
from memspace.origin.query import EVERYTHING, Query, Selection
from memspace.origin.reach import Fetch, ListRequest, ListSessions, Search
from memspace.origin.ref import Ref, session_key
from support.fake_secrets import github_token
from support.nodes import Network, pair, soon

MARCH, APRIL = datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 4, 1, tzinfo=UTC)
ORDERS = Ref("desk", "orders", "claude", session_key("claude", "one"))
PAYROLL = Ref("desk", "payroll", "claude", session_key("claude", "three"))


@pytest.fixture(scope="module")
def reaches(tmp_path_factory):
    """Both may read `orders` and `billing`, but not `payroll`."""
    with Network(tmp_path_factory.mktemp("reaches")) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        orders = desk.transcript("orders", "one", start=MARCH).title("Checkout")
        orders.prompt("why does the quokka test fail?").command("pytest -x", "refused", 1)
        orders.prompt("fix it").edit("db.py", "port = 1", "port = 2").reply("请重启数据库")
        orders.prompt(f"deploy with {github_token()}").command("make deploy", "ok").save()
        desk.transcript("billing", "two", start=APRIL).prompt("quokka quokka").reply("Hi").save()
        desk.transcript("payroll", "three").prompt("quokka salaries").save()
        pair(desk.serve(), laptop)
        desk.devices.share("laptop", ["orders", "billing"])
        ids = frozenset(desk.history.workspace(name).id for name in ("orders", "billing"))
        yield {
            "local": LocalReach(desk.history, "desk", Viewer(ids, ids, text="masked")),
            "remote": laptop.mount("desk"),
        }


@pytest.fixture(params=["local", "remote"])
def reach(reaches, request):
    assert reaches[request.param].kind == request.param
    return reaches[request.param]


def found(reach, selection=EVERYTHING, **query):
    search_reply = reach.ask(Search(Query(**query), selection=selection), soon())
    assert ranking.is_coherent(search_reply) and search_reply.as_of is None
    hits = ranking.merge([search_reply], Query(), []).hits
    return [f"{hit.origin}/{hit.ref.number}" for hit in hits]


def test_it_lists_the_workspaces_in_scope_and_remembers_them(reach):
    listing = reach.ask(ListRequest(), soon())
    assert {w.name: w.records for w in listing.workspaces} == {"orders": 3, "billing": 1}
    assert (reach.device, listing.origins, reach.known) == ("desk", 2, listing.workspaces)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"text": "quokka"}, ["billing/1", "orders/1"]),
        ({"text": "salaries"}, []),
        ({"text": "数据库"}, ["orders/2"]),
        ({"text": '"test fail"'}, ["orders/1"]),
        ({"limit": 2}, ["billing/1", "orders/3"]),
        ({"status": "failure"}, ["orders/1"]),
        ({"text": "quokka", "since": APRIL}, ["billing/1"]),
        ({"text": "quokka", "until": APRIL.replace(month=3, day=9)}, ["orders/1"]),
        ({"text": "quokka", "kinds": ("reply",)}, []),
        ({"text": "quokka", "sources": ("codex",)}, []),
        ({"regex": r"port = \d"}, ["orders/2"]),
        ({"regex": github_token()[:10]}, []),
    ],
)
def test_search(reach, query, expected):
    assert found(reach, **query) == [f"desk/{place}" for place in expected]


def test_a_selection_narrows(reach):
    orders = next(w.id for w in reach.ask(ListRequest(), soon()).workspaces if w.name == "orders")
    without = Selection(everything=True, without=(orders,))
    assert found(reach, Selection(workspaces=(orders,)), text="quokka") == ["desk/orders/1"]
    assert found(reach, without, text="quokka") == ["desk/billing/1"]
    assert found(reach, Selection(), text="quokka") == []


def test_sessions_come_latest_first(reach):
    billing, orders = reach.ask(ListSessions(Query()), soon()).sessions
    assert (billing.session_id, billing.started) == ("two", APRIL)
    assert (orders.ref, orders.title, orders.records, orders.failures) == (ORDERS, "Checkout", 3, 1)


@pytest.mark.parametrize(
    ("request_", "numbers"),
    [
        (Fetch(ref=ORDERS), [1, 2, 3]),
        (Fetch(ref=ORDERS, skip=1, limit=1), [2]),
        (Fetch(ref=ORDERS.at(3)), [3]),
        (Fetch(ref=ORDERS.at(1).on("renamed"), context=1), [1, 2]),
    ],
)
def test_fetch(reach, request_, numbers):
    page = reach.ask(request_, soon())
    assert page.session.ref == ORDERS
    assert [record.ref for record in page.records] == [ORDERS.at(n) for n in numbers]
    assert github_token() not in repr(page)


def test_out_of_scope_looks_like_missing(reach):
    hidden, missing = (reach.ask(Fetch(ref=ref), soon()) for ref in (PAYROLL, ORDERS.at(99)))
    assert hidden == missing and hidden.session is None


def test_nothing_is_lost_on_the_wire(reaches):
    def everything(reach):
        records = reach.ask(Fetch(ref=ORDERS), soon()).records
        return (
            reach.ask(Search(Query(text="quokka deploy port")), soon()),
            reach.ask(ListSessions(Query()), soon()),
            [replace(record, cwd=None) for record in records],
        )

    assert everything(reaches["remote"]) == everything(reaches["local"])
