"""Whatever is wrong with a line or a file costs only itself, and is counted."""

import json
import os

import pytest

from memspace.client import Memory
from memspace.node.sources import claude
from memspace.node.sources.claude import parser
from support.claude import Transcript
from support.cli import run


def titles(memory):
    memory.sync()
    return sorted(record.title for record in memory.export())


def skipped(memory):
    return {source.name: source.skipped for source in memory.status().sources if source.skipped}


def test_half_an_emoji_becomes_a_replacement_character_everywhere(memory, home):
    session = Transcript(home, cwd="/w/cut\ud83d").prompt("go").command("cat", "cut \ud83d")
    session.edit("cut\ud83d.py", "a", "b").title("cut \ud83d").prompt("zebra").save()
    assert titles(memory) == ["go → edited cut\ufffd.py", "zebra"]
    record = next(memory.export())
    assert (record.cwd, record.session_title) == ("/w/cut\ufffd", "cut \ufffd")
    assert (record.parts[2].text, record.parts[3].path) == ("cut \ufffd", "cut\ufffd.py")


def test_damaged_lines_are_counted_and_half_a_line_is_read_once_whole(memory, home):
    session = Transcript(home).prompt("one").prompt("two").prompt("three")
    one, two, three = session.save().read_bytes().splitlines(keepends=True)
    start = one + b"\0" * 4096 + b"\n" + two[50:] + two
    session.path.write_bytes(start + three[:60])
    assert titles(memory) == ["one", "two"]
    assert skipped(memory) == {"claude": {"damaged line": 2}}
    session.path.write_bytes(start + three)
    assert titles(memory) == ["one", "three", "two"]
    assert skipped(memory) == {"claude": {"damaged line": 2}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_records(memory, home, tmp_path, encoding):
    session = Transcript(home, cwd="C:\\code\\shop").prompt("café")
    session.edit("C:\\code\\shop\\app\\db.py", "a", "b").prompt("more").save()
    memory.sync()
    text = "\n\n".join(json.dumps(line, ensure_ascii=False) for line in session.lines)
    session.path.write_text(text, encoding, newline="\r\n")
    with Memory(tmp_path / "other") as other:
        assert other.sync().skipped == 0
        records = list(other.export())
    assert records == list(memory.export())
    assert (records[0].ref.workspace, records[0].parts[1].path) == ("shop", "app/db.py")


def test_a_new_line_type_is_counted_until_a_later_parser_knows_it(memory, home, monkeypatch):
    session = Transcript(home).prompt("one")
    session.lines += [{"type": "hologram", "shape": "zebra"}] * 2
    session.save()
    memory.sync()
    assert skipped(memory) == {"claude": {"unknown line type": 2}}
    assert "unknown line type: 2" in run("status").out
    assert [part.kind for part in next(memory.export()).parts] == ["prompt", "unknown", "unknown"]

    monkeypatch.setattr(parser, "_BOOKKEEPING", {"hologram"})
    monkeypatch.setattr(claude, "SOURCE", claude.SOURCE._replace(version=claude.SOURCE.version + 1))
    assert memory.sync().updated == 1
    assert skipped(memory) == {}
    assert [part.kind for part in next(memory.export()).parts] == ["prompt"]


def test_files_that_cannot_be_read_are_counted_and_tried_again(memory, home, tmp_path):
    folder = Transcript(home, "z").prompt("good").save().parent
    (folder / "folder.jsonl").mkdir()
    (folder / "binary.jsonl").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(range(256)))
    (folder / "link.jsonl").symlink_to(tmp_path / "unmounted")
    os.mkfifo(folder / "pipe.jsonl")
    assert titles(memory) == ["good"]
    assert sum(skipped(memory)["claude"].values()) == 4
    (tmp_path / "unmounted").write_text(json.dumps(Transcript(home).prompt("back").lines[0]))
    assert titles(memory) == ["back", "good"]


def test_a_problem_is_no_longer_reported_once_its_file_is_gone(memory, home):
    junk = Transcript(home).prompt("good").save().with_name("junk.jsonl")
    junk.write_text("junk\n")
    assert memory.sync().skipped == 1
    junk.unlink()
    memory.sync()
    assert skipped(memory) == {}


def test_odd_names_and_values_never_stop_a_sync(memory, home, tmp_path):
    latin = os.fsdecode(b"caf\xe9")
    path = Transcript(home, "a").prompt("file name").save()
    path.rename(path.with_name(f"{latin}.jsonl"))
    (tmp_path / latin).mkdir()
    (tmp_path / "link").symlink_to(tmp_path / latin)
    Transcript(home, "b", tmp_path / "link").prompt("folder name").save()
    Transcript(home, "c", "/w/nul\0here").prompt("nul").edit("a\0b", "a", "b").save()
    Transcript(home, "d", "/w/" + "deep/" * 1000).prompt("long").save()
    numbers = Transcript(home, "e").prompt("numbers").reply("ok")
    numbers.lines[0]["timestamp"] = "0001-01-01T00:00:00Z"
    numbers.lines[1]["message"]["usage"]["input_tokens"] = 2**63
    numbers.save()
    assert titles(memory) == ["file name", "folder name", "long", "nul", "numbers"]
    for record in memory.export():
        assert record.title in run("show", record.ref, "--no-sync").out
