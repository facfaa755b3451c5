"""Erased words leave the index's files by way of the segments that held them, and no others."""

import json
import os
import random
from unittest import mock

import pytest

from memspace.node.index import follower, segments
from memspace.origin.ranking import FIELDS
from support.claude import Transcript


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    for module in (follower, segments):
        monkeypatch.setattr(module, "MOST_RECORDS", 10)


def listed(memory):
    """The segments of the one build, in whose folder no other segment has a file."""
    (meta,) = memory.history.folder.glob("index/**/meta.json")
    held = {
        each["segment_id"].replace("-", ""): each
        for each in json.loads(meta.read_text())["segments"]
    }
    assert {path.name[:32] for path in meta.parent.glob("[0-9a-f]*")} == held.keys()
    return held


def words_in_dictionaries(memory):
    """Deleted records' too."""
    searcher = memory.history.index.last_commit().searcher
    return {word for field in FIELDS for word, _ in searcher.terms_with_prefix(field, "zq")}


def word(number):
    return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in f"{number:04}")


def archive_forty(home, memory):
    session = Transcript(home)
    for number in range(40):
        session.prompt(f"try {word(number)}").reply("done")
    session.save()
    memory.sync()
    return listed(memory)


@pytest.mark.parametrize("link", [os.link, mock.Mock(side_effect=PermissionError)])
def test_forgetting_rewrites_one_segment_and_indexes_nothing(home, memory, monkeypatch, link):
    monkeypatch.setattr(os, "link", link)
    before = archive_forty(home, memory)
    with mock.patch.object(follower, "as_document", side_effect=AssertionError):
        memory.privacy.forget(memory.search(word(15)).hits[0].ref)
    after = listed(memory)
    assert (len(before), len(after), len(before.keys() & after.keys())) == (4, 4, 3)
    assert words_in_dictionaries(memory) == {word(n) for n in range(40) if n != 15}
    assert len(memory.search(f'"try {word(16)}"').hits) == 1


@pytest.mark.parametrize("seed", range(3))
def test_no_revision_of_a_forgotten_turn_stays_and_nothing_else_goes(home, memory, seed):
    chance, numbers = random.Random(seed), iter(range(10_000))
    sessions = [Transcript(home, f"s{number}") for number in range(14)]
    turns = {session: [] for session in sessions}
    kept, forgotten = {}, set()
    for step in range(24):
        for session in chance.sample(sessions, 14 if step % 8 == 0 else 2):
            new = word(next(numbers))
            if turns[session] and turns[session][-1] in kept and chance.random() < 0.6:
                session.reply(new).save()
                kept[turns[session][-1]].add(new)
            else:
                session.prompt(f"please try {new} in the parser").save()
                turns[session].append(new)
                kept[new] = {new}
        memory.sync()
        assert sum(bool(each["deletes"]) for each in listed(memory).values()) <= 2
        if step % 3 == 2:
            target = chance.choice(sorted(kept))
            memory.privacy.forget(memory.search(target).hits[0].ref)
            forgotten |= kept.pop(target)
            assert words_in_dictionaries(memory) == set().union(*kept.values())
        assert memory.history.index.last_commit().searcher.num_docs == len(kept)
    held = listed(memory).values()
    assert len(held) < 8 + len(kept) / 5 and max(each["max_doc"] for each in held) <= 10
    assert all(len(memory.search(each).hits) == 1 for words in kept.values() for each in words)
    assert not any(memory.search(f'"{each}"').hits for each in forgotten)
