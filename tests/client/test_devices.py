"""The commands `pair`, `device` and `share`, between nodes on loopback."""

import os
import pty
import select

import pytest

from memspace.client import Memory
from memspace.node.system.running import listening_node
from memspace.origin.reach import ListRequest
from support.cli import run
from support.nodes import PATIENCE, pair, soon


@pytest.fixture
def desk(network):
    desk = network.machine("desk")
    for workspace in ("blog", "orders", "payroll"):
        desk.transcript(workspace).prompt("the quokka build fails").save()
    return desk.serve()


def on(machine, *arguments, **options):
    with machine.here():
        return run(*arguments, **options)


def converse(machine, arguments, *exchanges, ending="To change that"):
    """Runs a command at a terminal, giving each answer once its question has been asked."""
    assert machine.state.listen_address.is_loopback, "it would start a node on all interfaces"
    ours, theirs = pty.openpty()
    process = machine.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs)
    screen = ""
    for question, answer in [*exchanges, (ending, "")]:
        start = len(screen)
        while question not in screen[start:]:
            assert select.select([ours], [], [], PATIENCE / 4)[0], screen
            screen += os.read(ours, 4096).decode()
        os.write(ours, f"{answer}\n".encode())
    assert process.wait(PATIENCE) == 0, screen
    os.close(ours)
    os.close(theirs)
    return screen


def test_list_makes_real_calls(network, desk, laptop):
    asleep, estranged = network.machine("asleep").serve(), network.machine("estranged").serve()
    pair(asleep, laptop)
    pair(estranged, laptop)
    asleep.stop()
    estranged.devices.remove("laptop")
    desk.devices.share("laptop", ["orders"])
    listed = on(laptop, "device", "list", "--json").json()
    assert [(d["name"], d["state"], d["origins"], bool(d["latency_ms"])) for d in listed] == [
        ("asleep", "unreachable", 0, False),
        ("desk", "live", 1, True),
        ("estranged", "refused", 0, False),
    ]
    table = on(laptop, "device", "list")
    assert " ms  " in table.out and "just now" in table.out and "pair again" in table.err


def test_a_renamed_device_keeps_its_grants_and_refs(desk, laptop):
    desk.devices.share("laptop", ["orders"])
    ref = on(laptop, "search", "quokka", "--json").json()["hits"][0]["ref"]
    assert on(desk, "device", "rename", "laptop", "Work Laptop").out == "Renamed to work-laptop.\n"
    assert on(laptop, "device", "rename", "desk", "tower").status == 0
    assert on(laptop, "show", ref, "--json").json()["records"][0]["ref"].startswith("tower/orders")
    for bad in ("laptop", "???"):
        assert on(laptop, "device", "rename", "tower", bad).status == 2


def test_addresses_are_added_and_removed(network, desk, laptop):
    def addresses(*arguments):
        listed = on(laptop, "device", "address", *arguments, "--json").json()
        return [one["address"] for one in listed]

    working, wrong = str(desk.address), str(network.machine("other").serve().address)
    assert addresses("add", "desk", wrong) == [wrong, working]
    assert laptop.devices.check()[0].state == "live"
    assert addresses("remove", "desk", working) == addresses("list") == [wrong]
    assert laptop.devices.check()[0].state == "unreachable"
    assert wrong in on(laptop, "device", "address", "remove", "desk", working).err
    assert on(laptop, "device", "address", "add", "desk", "http://desk").status == 2


def test_removing_a_device_leaves_nothing_of_it(desk, laptop):
    desk.devices.share_all("laptop")
    assert on(laptop, "origin", "unmount", "desk/blog").status == 0
    copy = laptop.home.path / "copies" / desk.devices.fingerprint
    copy.mkdir(parents=True)
    desk.stop()
    laptop.devices.check()
    assert on(laptop, "device", "remove", "desk").status == 0
    assert not copy.exists()
    for table in ("addresses", "unmounted", "silences"):
        assert laptop.state.database.rows(f"SELECT * FROM {table}") == []


def test_share_list_shows_exceptions_copies_and_expiry(desk, laptop):
    add = "share", "add", "--with", "laptop", "--no-sync"
    on(desk, *add, "--all", "--except", "payroll", "--copy", "--expires", "2999-05-01")
    on(desk, *add, "blog")
    assert on(desk, "share", "list").out == (
        "laptop can read global, orders and any later workspace "
        "(may copy, until 2999-05-01 23:59), but not home, payroll, unplaced.\n"
        "  On other terms: blog (no copy, until 2999-05-01 23:59).\n"
    )
    for misuse in (["--except", "blog"], ["--all", "--expires", "yesterday"]):
        assert on(desk, *add, *misuse).status == 2
    assert on(desk, *add, "--all", "--except", "payrol").status == 1
    (share,) = on(desk, "share", "list", "--json").json()
    assert share["all"] and share["copy"] and share["expires"] and "payroll" in share["withheld"]


def test_share_list_says_how_each_single_grant_departs_from_all(desk, laptop):
    add = "share", "add", "--with", "laptop", "--no-sync"
    on(desk, *add, "--all", "--docs", "--expires", "2999-05-01")
    on(desk, *add, "blog", "--expires", "never")
    on(desk, *add, "orders", "payroll", "--docs", "--copy")
    assert on(desk, "share", "list").out.splitlines()[1:] == [
        "  On other terms: blog (no documents, no end).",
        "  On other terms: orders and payroll (with documents, may copy, until 2999-05-01 23:59).",
    ]


def test_origins_marks_what_is_kept_back_and_from_whom(network, desk, laptop):
    pair(desk, network.machine("server"))
    for device in ("laptop", "server"):
        on(desk, "share", "add", "--all", "--except", "payroll", "--with", device, "--no-sync")
    on(desk, "share", "remove", "orders", "blog", "--with", "server")
    on(desk, "origin", "private", "blog")
    details = {each["name"]: each["detail"] for each in on(desk, "origins", "--json").json()}
    assert details["desk/payroll"].endswith(", excepted for laptop and server")
    assert details["desk/orders"].endswith(", excepted for server")
    assert details["desk/blog"].endswith(", private")
    with desk.here(), Memory() as memory:
        seen = {each.name: each.detail for each in memory.seen_by("laptop").origins().origins}
    assert "excepted" not in seen["desk/orders"]


def test_a_script_is_asked_nothing_and_left_no_node(network, desk):
    joiner = network.machine("joiner")
    with desk.devices.pairing(invite=True) as pairing:
        assert on(joiner, "pair", pairing.code[:-1]).status == 2
        wrapped = f"{pairing.code[:40]}\r\n{pairing.code[40:]}\r\n".encode()
        joined = on(joiner, "pair", "-", input=wrapped)
    assert joined.out == f"Paired with desk (key {desk.devices.fingerprint[:16]}).\n"
    assert listening_node(joiner.home) is None


def test_the_conversation_starts_the_node_as_it_last_ran_and_shares_what_is_picked(network, desk):
    desk.stop()
    host = network.machine("host").serve()
    with host.devices.pairing() as pairing:
        screen = converse(
            desk,
            ["pair", pairing.code, "--at", host.address],
            ("your own?", "no"),
            ("(all, some, none)", "maybe"),
            ("(all, some, none)", "S"),
            ("Names or numbers", "1, 99"),
            ("Names or numbers", "1, Orders"),
            ("offline copy", "y"),
        )
    assert host.devices.fingerprint[:16] in screen and "'99' is not in the list" in screen
    assert "can read blog and orders (may copy)." in screen
    node = listening_node(desk.home)
    assert (node.host, node.discovery) == ("127.0.0.1", False)


def test_one_question_adds_my_device_after_keeping_a_workspace_back(network, desk):
    host = network.machine("host").serve()
    with host.devices.pairing(invite=True, mine=True) as pairing:
        answers = ("your own?", "private"), ("Names or numbers", "payroll"), ("your own?", "y")
        screen = converse(desk, ["pair", pairing.code], *answers, ending="Your devices are")
    before, after, _ = screen.split("your own?")
    assert "payroll" in before and "your whole shell history" in before
    assert "payroll" not in after.partition("would get")[2] and "no shell history" in after
    listed = host.mount("desk").ask(ListRequest(), soon()).workspaces
    assert [each.name for each in listed] == ["blog", "orders"]


@pytest.mark.parametrize(("answers", "origins"), [(["", ""], 0), (["", "all", ""], 3)])
def test_enter_alone_is_the_careful_answer(network, desk, answers, origins):
    host = network.machine("host").serve()
    with host.devices.pairing(invite=True) as pairing:
        questions = ("your own?", "(all, some, none)", "offline copy")
        converse(desk, ["pair", pairing.code], *zip(questions, answers, strict=False))
    assert host.mount("desk").ask(ListRequest(), soon()).origins == origins
    assert not desk.devices.shares()[0].copy


@pytest.mark.parametrize("private", [False, True])
def test_the_question_says_whether_all_holds_the_shell_history(network, desk, private):
    desk.put(".bash_history", "make walrus\n")
    os.utime(desk.folder / ".bash_history", (1e9, 1e9))
    with desk.here():
        assert run(*["origin", "private", "payroll"] if private else ["sync"]).status == 0
    host = network.machine("host").serve()
    with host.devices.pairing(invite=True) as pairing:
        answers = ("your own?", "n"), ("(all, some, none)", "all"), ("offline copy", "")
        screen = converse(desk, ["pair", pairing.code], *answers)
    question = screen.partition("(all, some, none)")[0].partition("your own?")[2]
    assert ("includes your whole shell history" in question) != private
    assert ("leaves out the shell history" in question) == private
    with host.here():
        assert bool(run("search", "walrus", "--json").json()["hits"]) != private
