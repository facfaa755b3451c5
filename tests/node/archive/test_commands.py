"""One run of a command is stored once, whoever saw it."""

import time
from datetime import UTC, datetime
from itertools import permutations
from unittest import mock

import pytest

from memspace.node.access.choices import Forgotten
from memspace.node.archive.commands import Commands
from memspace.node.archive.preparing import prepare
from memspace.node.archive.writer import Writer
from memspace.node.sources.events import HistoryFile, Turn
from memspace.origin.record import Part
from support.shell_histories import START, History, archived, commands


def capture(memory, command, seconds=START + 10.4):
    turn = Turn(
        session_id="tab",
        key=f"{command}:{seconds}",
        parts=[Part("command", command), Part("output", "captured")],
        time=datetime.fromtimestamp(seconds, UTC),
        cwd="/home/dev/orders",
    )
    writer = Writer(memory.history)
    with writer.batch():
        writer.store("terminal", prepare("terminal", turn, memory.history.redactor))


def witness(name, home, memory):
    if name == "terminal":
        capture(memory, "make walrus")
    else:
        History(home, name).run("make walrus")
    return archived(memory)


ORDERS = [
    order
    for plain in ("bash", "zsh timed")
    for order in permutations(["terminal", "atuin timed", plain])
] + [("nushell table timed", "atuin timed", "terminal")]


@pytest.mark.parametrize("order", ORDERS, ids=", ".join)
def test_the_richest_is_kept_and_every_ref_leads_to_it(order, home, memory):
    refs = [record.ref for name in order for record in witness(name, home, memory)]
    (record,) = archived(memory, reparse=True)
    assert len(refs) == 3 and (record.source, len(record.parts)) == ("terminal", 2)
    assert [memory.show(ref).records[0].ref for ref in refs] == [record.ref] * 3
    assert [hit.source for hit in memory.search("walrus").hits] == ["terminal"]


@pytest.mark.parametrize("order", ORDERS, ids=", ".join)
def test_no_other_witness_brings_back_what_was_forgotten(order, home, memory):
    memory.privacy.forget(witness(order[0], home, memory)[0].ref)
    assert [witness(name, home, memory) for name in order[1:]] == [[], []]
    assert archived(memory, reparse=True) == []


def test_another_time_or_another_shell_is_another_run(home, memory):
    capture(memory, "ls", START + 60)
    History(home, "zsh timed").run("ls")
    History(home, "fish timed").run("ls")
    assert sorted(record.source for record in archived(memory)) == ["fish", "terminal", "zsh"]


def test_untimed_entries_are_covered_one_for_one(home, memory):
    history = History(home, "bash").run("ls", "ls")
    memory.sync()
    capture(memory, "ls", time.time() + 60)
    assert commands(memory) == ["ls"] * 3
    capture(memory, "pwd", START)
    capture(memory, "pwd", START + 1)
    history.run("pwd", "pwd", "pwd", "who")
    expected = ["ls"] * 3 + ["pwd"] * 3 + ["who"]
    assert commands(memory) == commands(memory, reparse=True) == expected


@pytest.mark.parametrize("form", ["bash", "zsh timed"])
def test_what_a_hooked_shell_saves_twice_is_stored_once(form, home, memory):
    capture(memory, "make")
    history = History(home, form).run("make")
    history.save(history.entries * 2)
    assert commands(memory) == ["make"]


def test_a_forgotten_entry_that_is_saved_again_with_its_time_needs_no_hook(home, memory):
    history = History(home, "zsh timed").run("make")
    memory.privacy.forget(archived(memory)[0].ref)
    history.save(history.entries * 2)
    assert commands(memory) == []


def test_a_command_in_an_excluded_folder_is_kept_out_of_the_plain_history_too(home, memory):
    memory.home.config.write_text('[exclude]\nfolders = ["/home/dev/orders"]')
    History(home, "atuin timed").run("make walrus")
    History(home, "zsh timed").run("make walrus", "ls")
    assert commands(memory) == ["ls"]


def test_a_long_history_takes_no_more_queries_than_a_short_one(memory):
    capture(memory, "make walrus")

    def queries(source, size):
        db, places = mock.Mock(wraps=memory.history.db), list(range(size))
        with memory.history.db.transaction():
            listing = HistoryFile("history", 0, "rules", places, [0] * size, places)
            archive = mock.Mock(db=db, choices=memory.history.choices)
            assert (
                len(Commands(archive, Forgotten(archive.choices)).settle(source, listing)) == size
            )
        return len(db.method_calls)

    assert queries("bash", 2000) == queries("zsh", 2)
