"""What `search` puts first, and what it says of its hits."""

import uuid
from datetime import timedelta

import pytest

from memspace.node.archive.reader import Reader
from support.claude import START, Transcript
from support.cli import run


def hits(*query):
    return run("search", "--json", *query).json()["hits"]


def test_notes_and_documents_are_known_sources():
    for source in ("note", "doc"):
        assert "No source here" not in run("search", "zzz", "--source", source).err
    assert "`--source note`" in run("search", "zzz", "--source", "notes").err


@pytest.mark.parametrize(
    "pasted",
    [
        "no such key in table",
        "load: no such key in table",
        "Traceback at 09:14 of run 77\nload: no such key in table\n",
    ],
)
def test_a_pasted_error_finds_its_occurrence_first(home, pasted):
    failed = Transcript(home, session_id="failed").prompt("Load the rows")
    for part in range(20):
        failed.command(f"cat part{part}.csv", "".join(f"{n},row,{n * part}\n" for n in range(200)))
    failed.command("./load", "load: no such key in table", 1).reply("It stopped.").save()
    source = Transcript(home, session_id="source").prompt("Read the loader")
    source.command("cat load.c", 'die("load: no such key in table");').reply("Read.").save()
    talk = Transcript(home, session_id="talk").prompt("Such a table needs a key to load.")
    talk.reply("The table key is `id`: no other key in such a table sorts it.").save()
    found = hits(pasted)
    assert [hit["session_id"] for hit in found] == ["failed", "source", "talk"]
    assert found[0]["kind"] == "output"


def test_a_pasted_error_is_found_behind_many_better_keyword_matches(home):
    talk = Transcript(home, session_id="talk")
    for number in range(250):
        talk.prompt(f"table key {number}").reply("Such a key, such a table.")
    talk.save()
    noise = "".join(f"{n},row\n" for n in range(3000))
    failed = Transcript(home, session_id="failed").prompt("Load the rows")
    failed.command("./load", f"{noise}no such key in table", 1).save()
    assert hits("no such key in table")[0]["session_id"] == "failed"


@pytest.mark.parametrize(
    "asked", ["why is the kiln cooling so slowly", "Is the kiln cooling slowly?"]
)
def test_an_answer_outranks_a_repetition_of_the_question(home, asked):
    Transcript(home, session_id="asks").prompt(asked).reply("I cannot tell yet.").save()
    answers = Transcript(home, session_id="answers").prompt("Look at the damper")
    answers.reply("The kiln is cooling slowly because the damper sticks shut.").save()
    assert [hit["session_id"] for hit in hits(asked)] == ["answers", "asks"]


def test_what_was_said_outranks_a_file_that_was_read(home):
    for number in range(4):
        reading = Transcript(home, session_id=f"read{number}").prompt("Tidy the imports")
        reading.tool("Read", {"file_path": "glaze.py"}, "glaze recipe\n" * 30).save()
    said = Transcript(home, session_id="said").prompt("Halve the cobalt in the glaze recipe")
    said.reply("Halved.").save()
    assert hits("recipe for glaze")[0]["session_id"] == "said"


def test_a_hit_that_holds_little_of_the_query_is_marked_weak(home):
    Transcript(home).prompt("Order more clay").reply("The wholesaler has stoneware.").save()
    assert [hit["weak"] for hit in hits("stoneware wholesaler")] == [False]
    assert [hit["weak"] for hit in hits("stoneware shrinkage during bisque firing")] == [True]
    assert "weak match" in run("search", "stoneware shrinkage during bisque firing").out
    assert "weak match" not in run("search", "stoneware").out


@pytest.mark.parametrize("form", ["text", "md"])
def test_a_hit_does_not_print_one_text_twice(home, form):
    prompt = "Please go through the whole of the shelf list and then mark each of the porcelain "
    Transcript(home).prompt(prompt + "pieces that " + "were fired twice " * 20).reply(
        "Done."
    ).save()
    assert run("search", "porcelain", "--format", form).out.count("porcelain") == 1
    assert "shelf list" in run("search", "done", "--format", form).out


def test_a_turn_is_told_as_fixed_or_failed_and_keeps_its_status(home):
    error = "FAILED test_kiln.py::test_ramp - AssertionError: too hot"
    mended = Transcript(home, session_id="mended").prompt("ramp").command("pytest", error, 1)
    mended.edit("kiln.py", "1300", "1200").command("pytest", "1 passed").save()
    Transcript(home, session_id="broken").prompt("soak").command("pytest", error, 1).save()
    Transcript(home, session_id="probed").prompt("vent").command("grep -r TODO .", "", 1).save()
    for query, word in (("ramp", "fixed"), ("soak", "failed"), ("vent", None)):
        (hit,) = hits(query, "--kind", "prompt")
        heading = run("search", query, "--kind", "prompt").out.splitlines()[0].split()
        assert hit["status"] == "failure"
        assert {"fixed", "failed"} & {*heading} == {word} - {None}


def test_one_agent_session_does_not_fill_the_list(home):
    long = Transcript(home, session_id="long")
    for _ in range(8):
        long.prompt("wedge the clay again").command("wedge", "ok").reply("The clay is wedged.")
    long.save()
    other = Transcript(home, session_id="other").prompt("Before throwing, should I wedge this clay")
    other.command("weigh", "2 kg").reply("Yes, twice.").save()
    assert "other" in [hit["session_id"] for hit in hits("wedge clay", "--limit", "4")]


def test_a_name_with_symbols_is_looked_up_without_reading_every_c(home, memory, monkeypatch):
    chat = Transcript(home)
    for number in range(30):
        chat.prompt(f"compile part{number}.c")
    chat.prompt("port it to C++").save()
    memory.sync()
    read, view = [], Reader.view
    monkeypatch.setattr(Reader, "view", lambda *given: read.append(given) or view(*given))
    assert memory.search("C#").hits == [] and not read
    assert [hit.title for hit in memory.search("c++").hits] == ["port it to C++"]
    assert len(read) == 1


def test_words_that_lie_far_apart_in_a_long_turn_are_a_weak_match(home):
    text = "connection\n" + "filler line\n" * 2000 + "refused"
    Transcript(home).prompt("Read it").tool("Read", {"file_path": "a.c"}, text).save()
    assert [hit["weak"] for hit in hits("connection refused")] == [True]
    assert [hit["weak"] for hit in hits("refused")] == [False]


def test_the_newest_of_equal_hits_is_first_though_it_was_archived_first(home, memory):
    for numbers in ([40], range(10, 40)):
        for number in numbers:
            start = START + timedelta(minutes=number)
            Transcript(home, str(uuid.UUID(int=number)), start=start).prompt(f"job {number}").save()
        memory.sync()
    assert [hit.title for hit in memory.search("job", limit=1).hits] == ["job 40"]
