"""Past a limit, an input costs only itself and is accounted for. The limits are scaled down."""

import json
import os
import re
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from memspace.client.api import notes
from memspace.client.cli import options
from memspace.node.archive import preparing
from memspace.node.documents import freshness
from memspace.node.index import follower, words
from memspace.node.mesh.wire import protocol
from memspace.node.mesh.wire.protocol import Malformed
from memspace.node.service import otlp
from memspace.node.sources.kit import json_lines, lines, turn_builder, values
from memspace.node.sources.shells import text_files
from memspace.node.system import protobuf_size
from memspace.node.terminal import screen
from memspace.origin import query
from memspace.proto import memspace_pb2 as wire
from support.claude import Transcript
from support.cli import run
from support.codex import Rollout
from support.fake_secrets import github_token

M = 2**20
SESSION = "11111111-1111-4111-8111-111111111111"
IN_THE_CODE = {
    "A transcript's line": [lines.LONGEST_LINE / M],
    "A transcript that is one JSON document": [lines.LARGEST_DOCUMENT / M],
    "Keys and values in either": [values.MOST_VALUES],
    "Nesting of JSON": [],
    "A compressed transcript": [
        lines.LARGEST_EXPANSION,
        lines._ALWAYS_EXPANDED / M,
        lines._ALWAYS_READ_LINES,
    ],
    "A part": [preparing.LONGEST_PART / M],
    "A turn of Claude Code or Codex": [turn_builder.FULL_PARTS, turn_builder.FULL_CHARACTERS / M],
    "A record": [preparing.MOST_PARTS, preparing.LONGEST_RECORD / M],
    "A shell's history file": [text_files.LARGEST_HISTORY / M, text_files.MOST_HISTORY_LINES],
    "A line of it": [text_files.LONGEST_HISTORY_LINE / M],
    "Output kept by `run`, `pipe` and `shell`": [screen.KEPT],
    "A document for `index`": [freshness.LARGEST_FILE / M],
    "An OpenTelemetry request": [otlp.LARGEST_BODY / M, otlp.MOST_MESSAGES],
    "Standard input of `redact`, `fix`, `note save` and the like": [options.LARGEST_INPUT / M],
    "A query": [query.LONGEST_QUERY],
    "Its words": [words.MOST_TERMS],
    "A regex": [query.LONGEST_REGEX],
    "Hits in one call": [query.MOST_HITS],
    "Refs of a set that is searched within": [query.MOST_NAMED],
    "A note": [notes.LONGEST_NOTE, notes.LONGEST_KEY],
}


def test_the_documented_numbers_are_those_of_the_code():
    manual = (Path(__file__).parents[1] / "docs/configuration.md").read_text("utf-8")
    text = manual.split("\n## Limits\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| (.+?) \|", text, re.MULTILINE)[1:]
    documented = {
        what: [int(number) for number in re.findall(r"\d+", limit.replace(",", ""))]
        for what, limit in rows
    }
    assert documented == IN_THE_CODE


def synced(memory):
    """The texts of each record, and what was left out."""
    memory.sync()
    texts = [[part.text for part in record.parts] for record in memory.export()]
    return texts, {why: n for s in memory.status().sources for why, n in s.skipped.items()}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'"%s"' % (b"x" * 3 * M), "line over 2 MB"),
        (b'{"a":' * 100_000, "damaged line"),
        (b'{"a":[%s{}]}' % (b"{}," * 200_000), "line that holds over 300,000 JSON values"),
    ],
    ids=["long", "deep", "dense"],
)
def test_a_monstrous_line_costs_only_itself(memory, home, monkeypatch, line, reason):
    for module in (lines, json_lines):
        monkeypatch.setattr(module, "LONGEST_LINE", 2 * M)
    monkeypatch.setattr(values, "MOST_VALUES", 300_000)
    path = Transcript(home).prompt("one").prompt("two").save()
    path.write_bytes(path.read_bytes().replace(b"\n", b"\n%s\n" % line, 1))
    assert synced(memory) == ([["one"], ["two"]], {reason: 1})


def test_so_does_a_line_that_exhausts_the_memory(memory, home, monkeypatch):
    def decode(line):
        if b"huge" in line:
            raise MemoryError
        return values.decode_json(line)

    monkeypatch.setattr(json_lines, "decode_json", decode)
    Transcript(home).prompt("one").reply("huge").prompt("two").save()
    assert synced(memory) == ([["one"], ["two"]], {"line too large for the memory available": 1})


@given(st.lists(st.text('"\\,:[{a'), min_size=1), st.integers(1, 9))
def test_punctuation_in_strings_is_not_counted_as_values(monkeypatch, texts, stretch):
    monkeypatch.setattr(values, "_STRETCH", stretch)
    monkeypatch.setattr(values, "MOST_VALUES", len(texts))
    assert values.decode_json(json.dumps(texts)) == texts
    with pytest.raises(lines.TooLarge):
        values.decode_json(json.dumps([*texts, ""]))


@pytest.mark.parametrize(
    ("filler", "reason"),
    [(b"\n", "expands to more lines than it has bytes"), (b" ", "expands more than 1000 times")],
)
def test_a_decompression_bomb_is_given_up(memory, home, monkeypatch, filler, reason):
    monkeypatch.setattr(lines, "_ALWAYS_EXPANDED", M)
    Transcript(home).prompt("one").save()
    path = Rollout(home, SESSION, "/code").save().path
    path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(filler * 8 * M))
    path.unlink()
    assert synced(memory) == ([["one"]], {f"file that {reason}": 1})


def test_a_cut_part_has_a_marker_and_no_half_of_a_secret(memory, home, monkeypatch):
    monkeypatch.setattr(preparing, "LONGEST_PART", 200)
    monkeypatch.setattr(preparing, "_MARGIN", 50)
    session, outputs = Transcript(home), range(55, 105)
    for n in outputs:
        text = f"{'.' * n} {github_token(n)} {'.' * 300} {github_token(-n)} {'.' * n}"
        session.prompt("go").command("cat", text)
    session.save()
    records, left_out = synced(memory)
    assert left_out == {"turn stored without its middle": len(outputs)}
    for *_, output in records:
        bare = re.sub(r"\[REDACTED:[\w-]+\]|[. ]", "", output)
        assert re.fullmatch(r"\n\[\d+charactersleftout\]\n", bare)
    session.prompt("later").save()
    assert synced(memory)[1] == left_out


@pytest.mark.parametrize(("limit", "value"), [("MOST_PARTS", 4), ("LONGEST_RECORD", 24)])
def test_a_cut_record_keeps_its_ends_and_its_status(memory, home, monkeypatch, limit, value):
    monkeypatch.setattr(preparing, "LONGEST_PART", 20)
    monkeypatch.setattr(preparing, limit, value)
    session = Transcript(home).prompt("asked").reply("first").command("false", "oh no", 1)
    session.reply("again").reply("fixed").reply("ended").save()
    assert synced(memory) == (
        [["asked", "first", "[3 parts left out]", "fixed", "ended"]],
        {"turn stored without its middle": 1},
    )
    assert next(memory.export()).status == "failure"


@pytest.mark.parametrize("tool", [Transcript, Rollout])
@pytest.mark.parametrize(("limit", "value"), [("FULL_PARTS", 4), ("FULL_CHARACTERS", 20)])
def test_an_endless_turn_goes_on_in_new_records(memory, home, monkeypatch, tool, limit, value):
    monkeypatch.setattr(turn_builder, limit, value)
    session = tool(home, SESSION, "/code").prompt("go")
    for n in range(5):
        session.command(f"make {n}", f"done {n}").save()
        records, left_out = synced(memory)
    assert (records, left_out) == (
        [
            ["go", "make 0", "done 0", "make 1", "done 1"],
            ["make 2", "done 2", "make 3", "done 3"],
            ["make 4", "done 4"],
        ],
        {},
    )


def test_large_records_are_indexed_in_stages_that_outlast_a_stop(memory, home, monkeypatch):
    def stop_at_the_last(id_, record, *rest, as_document=follower.as_document):
        if record.parts[0].text == "quokka 3":
            raise KeyboardInterrupt
        return as_document(id_, record, *rest)

    monkeypatch.setattr(follower, "MOST_CHARACTERS", 0)
    monkeypatch.setattr(follower, "_RUN_CHARACTERS", 0)
    memory.sync()
    Transcript(home).prompt("quokka 1").prompt("quokka 2").prompt("quokka 3").save()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(follower, "as_document", stop_at_the_last)
        memory.sync()
    documents_at_the_stop = memory.history.index.last_commit().searcher.num_docs
    memory.sync()
    assert memory.history.index.last_commit().searcher.num_docs == documents_at_the_stop + 1
    assert len(memory.search("quokka").hits) == 3


@pytest.mark.parametrize(
    ("middle", "kept", "reason"),
    [
        ("x" * 3 * M, [["one"], ["two"]], "line over 1 MB"),
        ("ls\n" * 100, [], "file that holds over 100 lines of history"),
    ],
    ids=["long", "many"],
)
def test_a_monstrous_shell_history(memory, home, monkeypatch, middle, kept, reason):
    monkeypatch.setattr(text_files, "MOST_HISTORY_LINES", 100)
    (home / ".bash_history").write_text(f"one\n{middle}\ntwo\n")
    os.utime(home / ".bash_history", (1e9, 1e9))
    assert synced(memory) == (kept, {reason: 1})


@pytest.mark.parametrize("command", ["redact", "note save key -", "fix -", "secrets locate"])
def test_too_much_standard_input_is_refused_whole(monkeypatch, command):
    monkeypatch.setattr(options, "LARGEST_INPUT", M)
    result = run(*command.split(), input=b"x" * (M + 1))
    assert (result.status, result.out) == (2, "")
    assert "over 1 MB, so none of it was used" in result.err


def test_a_flood_of_empty_messages_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(protobuf_size, "_SURELY_SMALL", 0)
    monkeypatch.setattr(protobuf_size, "MOST_FIELDS", 100)
    monkeypatch.setattr(protocol, "MOST_MESSAGES", 10)
    monkeypatch.setattr(otlp, "MOST_MESSAGES", 10)
    fitting = wire.SearchReply(
        origins=-1, candidates=[{"similarity": 0.5, "lengths": [1] * 200}] * 10
    )
    assert protocol.parse(fitting.SerializeToString(), wire.SearchReply) == fitting
    for record in ({"parts": [{}] * 10}, {"also_in": [""] * 100}):
        with pytest.raises(Malformed):
            protocol.parse(wire.Page(records=[record]).SerializeToString(), wire.Page)
    with pytest.raises(otlp.Rejected, match="too many values"):
        otlp.as_json("/v1/traces", b"\n\0" * 11, otlp.PROTOBUF, "")
