"""Striking a decision out and recording one, on one device and across two."""

import shutil
from datetime import timedelta

import pytest

from memspace.client import Memory
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from support.claude import START, Transcript
from support.cli import run
from support.nodes import Network, pair

PRICES, QUERIES, OLDER = "Never round prices.", "Never log queries.", "Always pin versions."


@pytest.fixture
def orders(home, monkeypatch):
    folder = home / "orders"
    folder.mkdir()
    monkeypatch.chdir(folder)
    work = Transcript(home, "one", folder).prompt(OLDER).reply("Yes.")
    work.prompt(f"{PRICES} {QUERIES}").edit("db.py", "a", "b").save()
    with Memory() as memory:
        memory.sync()
        yield memory


@pytest.fixture
def agent(orders):
    with Memory(agent=True) as memory:
        yield memory


def texts(memory, *query, **filters):
    return [each.text for each in memory.lessons.decisions(*query, **filters).decisions]


def latest(memory):
    return memory.lessons.decisions().decisions[0].ref


def standing(memory):
    packet = memory.recall()
    assert not packet.facts
    return [item.text for item in packet.decisions]


def test_a_struck_message_leaves_every_answer_until_it_is_restored(orders):
    ref = latest(orders)
    assert PRICES in run("decisions", "--strike", ref).out
    assert texts(orders, limit=1) == [OLDER]
    assert [d.text for d in orders.lessons.why("db.py").changes[0].decisions] == [OLDER]
    assert [item.text for item in orders.recall().decisions] == [OLDER]
    assert PRICES in run("show", ref).out and "prices" not in run("note", "list").out
    assert run("decisions", "--restore", ref, "--json").json() == {"restored": [str(ref.on(""))]}
    assert texts(orders) == [PRICES, QUERIES, OLDER] and not orders.notes.list().notes


def test_words_pick_among_the_decisions_of_a_message(orders):
    ref = latest(orders)
    assert [each.text for each in orders.lessons.strike(ref, "prices")] == [PRICES]
    assert texts(orders) == [QUERIES, OLDER]
    orders.lessons.strike(ref.at(ref.number), "queries")
    assert texts(orders) == [OLDER]
    orders.lessons.restore(ref.at(ref.number))
    assert len(texts(orders)) == 3


def test_a_strike_outlasts_a_new_mask_a_new_index_and_a_backup(orders, tmp_path, monkeypatch):
    orders.lessons.strike(latest(orders))
    orders.home.config.write_text("[redaction.patterns]\nword = 'round (prices)'\n")
    assert run("backup", tmp_path / "saved").status == 0
    shutil.rmtree(orders.home.path / "index")
    assert [d["text"] for d in run("decisions", "--json").json()["decisions"]] == [OLDER]
    monkeypatch.setenv("MEMSPACE_HOME", str(tmp_path / "new"))
    assert run("restore", tmp_path / "saved").status == 0
    assert [d["text"] for d in run("decisions", "--json").json()["decisions"]] == [OLDER]


def test_a_strike_is_kept_in_the_decisions_workspace(orders, tmp_path):
    with Memory(cwd=tmp_path) as elsewhere:
        elsewhere.lessons.strike(latest(orders))
    assert [note.ref.workspace for note in orders.notes.list(all_projects=True).notes] == ["orders"]


def test_bad_refs_change_nothing(orders):
    ref = latest(orders)
    for arguments, said in (
        (["--strike", ref.at()], "whole session"),
        (["--strike", ref.at(9)], "No decision is listed"),
        (["--strike", ref, "walrus"], "with those words"),
        (["--strike", "nonsense"], "not a ref"),
        (["--restore", ref], "Nothing is struck"),
        (["--restore", ref, "--strike", ref], "only a ref"),
    ):
        result = run("decisions", *arguments)
        assert result.status and said in result.err
    assert len(texts(orders)) == 3


def test_an_agent_can_neither_strike_nor_restore(orders, agent):
    ref = latest(orders)
    with pytest.raises(MemspaceError, match="An agent may not"):
        agent.lessons.strike(ref)
    orders.lessons.strike(ref)
    (note,) = orders.notes.list().notes
    with pytest.raises(MemspaceError, match="An agent may not"):
        agent.lessons.restore(ref)
    with pytest.raises(BadInput, match="a strike's"):
        agent.notes.save(note.key, note.text)
    agent.notes.forget(note.key)
    assert texts(agent) == [OLDER]


def test_an_agent_records_a_decision_which_is_marked_and_can_be_struck(orders, agent):
    agent.notes.save("queue", "Use SQS instead of Kafka.", kind="decision")
    made = orders.lessons.decisions().decisions[0]
    assert (made.by_agent, made.chosen, made.rejected) == (True, "SQS", "Kafka")
    assert "recorded by an agent" in run("decisions", "queue").out
    assert not texts(orders, "walrus") and not texts(orders, "sqs", sources="claude")
    assert not texts(orders, "sqs", until="1h")
    agent.notes.save("queue", "One queue for each tenant.")
    assert texts(orders, "queue") == ["One queue for each tenant."]
    assert len(agent.notes.history("queue").revisions) == 2
    orders.lessons.strike(latest(orders))
    agent.notes.save("queue", "One queue for each tenant.")
    assert not texts(orders, "queue")
    agent.notes.save("queue", "One queue in all.")
    assert texts(orders, "queue") and agent.notes.forget("queue").forgotten
    assert not texts(orders, "queue")
    with pytest.raises(BadInput, match="belongs to a project"):
        agent.notes.save("queue", "None.", kind="decision", everywhere=True)


def test_only_a_person_replaces_a_persons_decision(orders, agent):
    agent.notes.save("versions", "Never pin versions.", kind="decision")
    assert standing(orders) == ["Never pin versions.", PRICES, QUERIES, OLDER]
    assert orders.recall().decisions[0].remark == "a ban, by an agent"
    orders.notes.save("versions", "Do not pin versions.", kind="decision")
    assert standing(orders) == ["Do not pin versions.", PRICES, QUERIES]
    assert not orders.lessons.decisions().decisions[0].by_agent


def test_a_strike_holds_on_the_device_that_has_the_transcript(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        for days, text in enumerate([OLDER, PRICES]):
            start = START + timedelta(days=days)
            Transcript(desk.folder, f"s{days}", "/srv/orders", start).prompt(text).reply(
                "Yes."
            ).save()
        desk.history.sync()
        pair(desk.serve(), laptop)
        desk.devices.add_address("laptop", str(laptop.serve().address))
        desk.devices.share_all("laptop")
        laptop.devices.share_all("desk")
        with (
            Memory(desk.home.path, cwd="/srv/orders") as there,
            Memory(laptop.home.path, cwd="/w/orders") as here,
        ):
            ref = latest(here)
            here.lessons.strike(ref)
            for memory in (here, there):
                assert texts(memory, limit=1) == texts(memory, origins="desk") == [OLDER]
                assert standing(memory) == [OLDER]
            with pytest.raises(MemspaceError, match="still struck on laptop"):
                there.lessons.restore(ref)
            here.lessons.restore(ref)
            assert texts(there) == [PRICES, OLDER]
            with pytest.raises(NotFound):
                here.lessons.restore(ref)
            there.notes.save("queue", "One queue in all.", kind="decision")
            with Memory(laptop.home.path, cwd="/w/orders", agent=True) as agent:
                agent.notes.forget("queue")
                assert texts(agent, "queue") == ["One queue in all."]


def test_a_struck_message_is_no_recent_prompt(orders):
    assert len(orders.recall().prompts) == 2
    orders.lessons.strike(latest(orders))
    assert [item.text for item in orders.recall().prompts] == [OLDER]


@pytest.mark.parametrize("words", ["", "log"])
def test_a_strikes_note_is_the_same_whatever_was_said(home, tmp_path, words):
    notes = set()
    for thing in ("salaries", "layoffs"):
        Transcript(home, "one", home / "hr").prompt(f"Never log {thing}. {OLDER}").save()
        with Memory(tmp_path / thing, cwd=home / "hr") as memory:
            memory.sync()
            memory.lessons.strike(latest(memory), words)
            notes |= {(note.key, note.text) for note in memory.notes.list().notes}
    assert len(notes) == 1
