"""Replies in chunks: what is joined equals what was cut, and nonsense is refused."""

import random
import struct

import pytest
import zstandard

from memspace.node.mesh.wire import chunks
from memspace.node.mesh.wire.chunks import Joiner, cut
from memspace.node.mesh.wire.protocol import METHODS, Malformed
from memspace.node.system.protobuf_size import whole_fields
from memspace.proto import memspace_pb2 as wire

FETCH, SEARCH = METHODS["Fetch"], METHODS["Search"]
REPLIES = [random.Random(size).randbytes(size) for size in (0, 1, 70_000, 16_375, 16_384, 40_000)]


def joined(joiner, messages):
    return [reply for reply in map(joiner.add, messages) if reply is not None]


def test_after_a_break_anywhere_only_the_rest_is_sent():
    every = list(cut(FETCH, REPLIES, "none"))
    for count in range(len(every) + 1):
        first = Joiner()
        begun = joined(first, every[:count])
        assert begun == REPLIES[: len(begun)]
        second = Joiner(first)
        rest = list(cut(FETCH, REPLIES, second.held))
        assert joined(second, rest) == REPLIES
        again = sum(map(len, [*every[:count], *rest])) - sum(map(len, every))
        assert again < chunks.STREAM_CHUNK + 500


def test_a_stream_too_long_to_keep_does_not_claim_to_advance(monkeypatch):
    for most, advanced in ((9, True), (1, False)):
        monkeypatch.setattr(chunks, "MOST_KEPT", most)
        joined(joiner := Joiner(), cut(FETCH, REPLIES, "none"))
        assert joiner.broken_off("").advanced == advanced


def test_an_answer_is_not_compressed_and_any_beginning_with_a_hit_has_its_terms():
    reply = wire.SearchReply(origins=1, terms="t1", candidates=[{"identity": "a" * 30}] * 400)
    data = reply.SerializeToString()
    messages = list(cut(SEARCH, [data], "none"))
    assert sum(map(len, messages)) > len(data)
    assert wire.SearchReply.FromString(*joined(Joiner(), messages)) == reply
    joined(joiner := Joiner(), messages[:1])
    fields = whole_fields(joiner.broken_off("").beginning)
    part = wire.SearchReply.FromString(b"".join(raw for _, raw in fields))
    assert part.terms == "t1" and 0 < len(part.candidates) < 400


def header(size, start=0, compressed=False):
    return struct.pack(">?12sII", compressed, b"digest", size, start)


BOMB = zstandard.compress(bytes(2000))


@pytest.mark.parametrize(
    "messages",
    [
        [b"short"],
        [header(2) + b"abc"],
        [header(5) + b"ab"],
        [header(5) + b"ab", b""],
        [header(5, start=2) + b"abc"],
        [header(1001)],
        [header(3, compressed=True) + b"abc"],
        [header(len(BOMB), compressed=True) + BOMB],
    ],
)
def test_nonsense_is_refused(messages, monkeypatch):
    monkeypatch.setattr(chunks, "LARGEST_REPLY", 1000)
    with pytest.raises(Malformed):
        joined(joiner := Joiner(), messages)
        joiner.end()
