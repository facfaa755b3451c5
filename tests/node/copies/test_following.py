"""A copy follows its owner, and answers as the owner would."""

import pytest
from msgspec.structs import replace

from memspace.node.access.viewer import Owner
from memspace.node.mesh.server import paging
from memspace.node.mesh.wire.requests import ChangesRequest, Place
from memspace.origin.errors import NotFound
from support.copies import cached, cut_off, files_holding, memory_of, rows_in_copy, shelf_of
from support.fake_secrets import github_token, password
from support.nodes import pair, soon

BOTH = ["quokka build", "quokka salaries"]


def pulled(memory):
    (device,) = memory.pull().devices
    return device


def test_a_copy_ranks_filters_lists_and_fetches_as_its_owner_does(desk, memory, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_CHARACTERS", 1500)
    work = desk.transcript("orders").title("Retry budget")
    for turn in range(12):
        work.prompt(f"retry {'timeout ' * turn}number {turn}").thinking("perhaps the quokka")
        work.command(f"pytest -k retry{turn}", "connection refused\n" * 9 * turn, turn % 3)
    work.prompt("move it").edit("app/db.py", "a", "b")
    work.edit(desk.folder / "code/payroll/pay.py", "c", "d").save()
    work.prompt("a dead end").rewind().prompt("the way on").save()
    work.subagent("a1", "look for the timeout").reply("found").save()
    work.save()
    desk.sync()
    assert pulled(memory).received == len(list(desk.history.reader("", whole(desk)).everything()))

    def everything():
        answers = [
            memory.search(text, **options).hits
            for text in ("", "retry timeout", '"connection refused"', "quokka", "budget", "dead")
            for options in ({}, {"status": "failure"}, {"kinds": "prompt"}, {"origins": "orders"})
        ]
        sessions = memory.sessions().sessions
        shown = [memory.show(session.ref) for session in sessions]
        hit = memory.search("number 7", regex="retry7").hits[0]
        near = memory.show(hit.ref, context=1).records
        return answers, sessions, [(s.session, s.records) for s in shown], near, origins()

    def origins():
        return memory.origins().origins

    live = everything()
    with cut_off():
        assert everything() == live
        device = memory.search("retry").devices[1]
    assert (device.state, device.origins, device.note) == ("cached", 2, "cut off") and device.as_of
    assert any(record.also_in == ["payroll"] for _, records in live[2] for record in records)
    assert list(memory.export()) == []


def whole(machine):
    return machine.history.viewer(Owner())


def test_token_counts_and_old_refs_are_copied_too(desk, laptop, memory):
    parent = desk.transcript("orders").prompt("the first turn").reply("Yes.")
    fork = parent.fork("22222222-2222-4222-8222-222222222222")
    for line in fork.lines:
        line["requestSessionId"] = "a-session-that-is-gone"
    fork.prompt("the fork").save()
    desk.sync()
    old = memory.search('"first turn"').hits[0].ref
    memory.pull()
    parent.save()
    desk.sync()
    memory.pull()
    with cut_off():
        (record,) = memory.show(old).records
    assert record.ref.session != old.session and [record] == memory.show(old).records
    sums = "SELECT model, count(*), sum(input), sum(output), max(time) FROM usage"
    assert rows_in_copy(laptop, desk, sums) == desk.history.db.rows(sums)


def test_only_what_is_new_travels_and_a_new_grant_fills_only_itself(desk, memory):
    desk.devices.share_all("laptop", excepting=["payroll"], copy=True)
    assert (pulled(memory).received, pulled(memory).received) == (1, 0)
    desk.devices.share("laptop", ["payroll"], copy=True)
    assert pulled(memory).received == 1 and cached(memory) == BOTH
    growing = desk.transcript("orders").prompt("slow turn")
    for word in ("alpha", "beta"):
        growing.reply(word).save()
        desk.sync()
        assert (pulled(memory).received, cached(memory, word)) == (1, ["slow turn"])


def test_a_grant_without_copy_is_not_copied_nor_is_what_touched_it(desk, laptop, memory):
    both = desk.transcript("orders").prompt("crossing")
    both.edit(desk.folder / "code/payroll/pay.py", "narwhal", "b").save()
    desk.sync()
    desk.devices.share("laptop", ["payroll"])
    assert len(memory.origins().origins) == 2
    memory.pull()
    assert cached(memory) == ["quokka build"] and not files_holding(laptop, "narwhal")
    with cut_off():
        answer = memory.search(origins="desk/payroll")
    assert not answer.hits and "leaves out 1 of its origins" in answer.devices[0].note

    desk.devices.share("laptop", ["payroll"], copy=True)
    memory.pull()
    assert cached(memory) == ["crossing", *BOTH] and files_holding(laptop, "narwhal")
    desk.devices.share("laptop", ["payroll"])
    memory.pull()
    assert cached(memory) == ["quokka build"] and not files_holding(laptop, "narwhal")


def test_a_rename_costs_no_transfer(desk, memory):
    memory.pull()
    desk.history.db.run("UPDATE workspaces SET name = 'shop' WHERE name = 'orders'")
    assert pulled(memory).received == 0
    assert cached(memory, origins="desk/shop") == ["quokka build"]


@pytest.mark.parametrize("contact", ["pull", "search", "origins"])
@pytest.mark.parametrize("change", ["forget", "unshare", "private", "rule"])
def test_what_is_taken_back_leaves_the_files_at_the_next_contact(
    desk, laptop, memory, change, contact
):
    desk.transcript("payroll").prompt("quokka pensions").save()
    desk.sync()
    memory.pull()
    assert files_holding(laptop, "wombat")
    with desk.here(), memory_of(desk) as owner:
        if change == "forget":
            owner.privacy.forget(owner.search("wombat").hits[0].ref)
        elif change == "unshare":
            owner.devices.unshare("laptop", ["payroll"])
        elif change == "private":
            owner.privacy.set_private("payroll")
        else:
            desk.home.config.write_text('[redaction.patterns]\nanimal = "wombat"\n')
    getattr(memory, contact)()
    assert not cached(memory, "wombat") and not files_holding(laptop, "wombat")
    if change != "rule" or contact == "pull":
        assert cached(memory, "axolotl") == ["quokka build"]


def test_a_copy_is_not_used_until_it_has_heard_what_was_taken_back(desk, laptop, memory):
    memory.pull()
    desk.devices.unshare("laptop", ["payroll"])
    with shelf_of(laptop, desk).locked(wait=0):
        memory.search()
    with cut_off():
        answer = memory.search()
    assert not answer.hits and "out of date" in answer.devices[1].note
    memory.search()
    assert cached(memory) == ["quokka build"]


def test_no_secret_reaches_the_disk_and_one_found_later_leaves_it(desk, laptop, memory):
    word = password().lower()
    work = desk.transcript("orders").prompt(f"use {github_token()}").reply(f"try {word} next")
    work.save()
    desk.sync()
    memory.pull()
    assert files_holding(laptop, word)
    work.prompt("export it").command(f"export DB_PASSWORD={word}").save()
    desk.sync()
    memory.pull()
    assert "export it" in cached(memory)
    for text in (word, github_token()[4:], github_token()[4:].lower()):
        assert not files_holding(laptop, text)


def test_a_third_device_cannot_read_the_first_through_the_second(network, desk, laptop, memory):
    laptop.transcript("notes").prompt("quokka notes").command("memspace search x", "wombat").save()
    memory.pull()
    ref = memory.search("axolotl").hits[0].ref
    third = network.machine("third")
    pair(laptop.serve(), third)
    laptop.devices.share_all("third", copy=True)
    desk.stop()
    with memory_of(third) as theirs:
        assert pulled(theirs).received == 1
        assert [hit.title for hit in theirs.search("quokka").hits] == ["quokka notes"]
        with pytest.raises(NotFound):
            theirs.show(ref)
    assert not files_holding(third, "axolotl") and not files_holding(third, "wombat")


def test_work_in_other_workspaces_does_not_show_in_the_stream(desk, laptop, memory):
    desk.devices.unshare("laptop", ["payroll"])
    memory.pull()
    mount = laptop.devices._open()[1].live()[0]
    lease = shelf_of(laptop, desk).lease()

    def poll():
        places = [Place(each.workspace, each.cursor) for each in lease.workspaces]
        return mount.peek(soon()), *mount.changes(ChangesRequest(places=places), soon())

    before = poll()
    desk.transcript("payroll").prompt("a raise").save()
    desk.sync()
    with desk.here(), memory_of(desk) as owner:
        owner.privacy.forget(owner.search("wombat").hits[0].ref)
    assert poll() == before and len(before) == 2
    assert [e.records for e in desk.history.audit.entries() if e.action in ("Changes", "Peek")] == [
        1
    ]


def test_an_owner_restored_from_a_backup_starts_the_copy_over(desk, memory):
    memory.pull()
    desk.history.db.run("UPDATE counters SET epoch = 'another'")
    device = pulled(memory)
    assert replace(device, as_of=None) == type(device)(
        name="desk", origins=2, received=2, dropped=2
    )


def test_a_damaged_copy_is_no_answer_and_is_fetched_again(desk, laptop, memory):
    memory.pull()
    (shelf_of(laptop, desk).path / "archive.db").write_bytes(b"not a database" * 999)
    with cut_off():
        assert "cannot be read" in memory.search().devices[1].note
    memory.pull()
    assert cached(memory) == BOTH
