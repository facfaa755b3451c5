"""`memspace eval`: the packaged corpus holds its baseline, and each of its checks can fail."""

import json
from math import log2

import pytest

from memspace.client import evaluation
from memspace.client.api import recall
from memspace.client.api.notes import Notes
from memspace.client.evaluation import corpus
from memspace.client.evaluation.judging import Outcome, holds, measure
from memspace.origin import ranking
from memspace.origin.registry import Registry
from support.claude import Transcript
from support.cli import run


def test_the_corpus_holds_its_baseline_and_leaves_this_machine_alone(home, tmp_path):
    Transcript(home).prompt("deadlock detected").reply("Mine.").save()
    report = run("eval", "--json").json()
    assert report["failures"] == report["devices"] == []
    assert [part["name"] for part in report["parts"]] == ["coding", "conversation"]
    for part in report["parts"]:
        assert part["overall"]["queries"] >= 75
        assert part["overlap"] >= 0.98
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("part", corpus.PARTS)
def test_every_label_names_one_or_two_records(part):
    history = corpus.load_corpus(part)
    turns = [turn for script in history.sessions for turn, _ in script.turns()]
    for case in corpus.load_cases(part):
        for text in case.expect_text + case.must_not_surface_text:
            holders = sum(holds(turn, text) for turn in turns)
            assert 1 <= holders + sum(text in note.text for note in history.notes) <= 2, text


def test_every_safeguard_that_is_taken_away_is_caught(monkeypatch):
    guarded = [case for case in corpus.load_cases("coding") if case.forbidden]
    mount, gather = corpus._mount, Registry.gather

    def unbounded(registry, where, ask):
        return gather(registry, type(where)(), ask)

    monkeypatch.setattr(evaluation, "load_cases", lambda _: guarded)
    monkeypatch.setattr(corpus, "_mount", lambda asker, peer, _: mount(asker, peer, ()))
    monkeypatch.setattr(Registry, "gather", unbounded)
    monkeypatch.setattr(Notes, "without_superseded", lambda _, answer, *__: answer)
    monkeypatch.setattr(ranking, "ABANDONED_WEIGHT", 5.0)
    monkeypatch.setattr(recall, "_is_news", lambda hit: True)
    result = run("eval", "--part", "coding", "--json")
    caught = {
        (outcome["category"], surfaced["through"])
        for outcome in json.loads(result.out)["parts"][0]["outcomes"]
        for surfaced in outcome["surfaced"]
    }
    assert result.status == 1
    assert caught >= {
        (category, through)
        for category in ("bounded", "rewound", "note", "ungranted")
        for through in ("search", "recall")
    }
    assert "coding: mrr is 0." in result.err and "below the baseline" in result.err


def test_the_measures_are_the_usual_ones():
    def outcome(*ranks):
        return Outcome(text="", category="", ranks=[*ranks], right_session=1 in ranks, surfaced=[])

    found = measure([outcome(1), outcome(None), outcome(7, 2, None), outcome(1, 1)])
    third = (1 / log2(3) + 1 / 3) / (1 + 1 / log2(3) + 1 / 2)
    assert (found.recall_at_1, found.recall_at_5, found.recall_at_10) == (0.5, 0.583, 0.667)
    assert (found.mrr, found.session_at_1) == (0.625, 0.5)
    assert found.ndcg_at_10 == round((2 + third) / 4, 3)


@pytest.fixture
def queries(home):
    for project in ("orders", "billing"):
        (home / project).mkdir()
        transcript = Transcript(home, project, home / project)
        transcript.prompt("the deploy fails").reply(f"A firewall blocks {project}.")
        transcript.prompt("thanks").reply(f"The {project} port\nis open now.").save()
    return home / "queries.toml"


def test_a_person_runs_their_own_queries_by_ref_and_by_text(queries):
    (hit,) = run("search", "firewall", "--from", "orders", "--json").json()["hits"]
    text = f"""
        [[query]]
        text = "deploy"
        folder = "orders"
        expect = ["{hit["ref"]}"]
        must_not_surface_text = ["blocks billing"]

        [[query]]
        text = "firewall billing"
        category = "near"
        expect_text = ["BILLING port is open"]
    """
    queries.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (part,) = run("eval", queries, "--json").json()["parts"]
    judged = [(outcome["ranks"], outcome["right_session"]) for outcome in part["outcomes"]]
    assert judged == [([1], True), ([2], True)]
    lines = [line.split() for line in run("eval", queries, "--misses").out.splitlines()]
    assert ["overall", "2", "0.500", "1.000", "1.000", "0.750", "0.815", "1.000"] in lines
    assert lines[-1] == ["2", "firewall", "billing"]


def test_a_forbidden_hit_in_their_own_memory_is_named(queries):
    queries.write_text('query = [{ text = "deploy", must_not_surface_text = ["blocks billing"] }]')
    result = run("eval", queries)
    assert result.status == 1
    assert "'deploy' surfaced" in result.err and "/billing:claude/" in result.err


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "Cannot read"),
        (b"\xff\x00", "not valid TOML"),
        (b"", "holds no queries"),
        (b"[query]\ntext = 'a'", "holds no queries"),
        (b"text = ", "not valid TOML"),
        (b"[[queries]]", "unknown key 'queries'"),
        (b"query = [{ text = 'a' }]", "query 1: it checks nothing"),
        (b"query = [{ text = 'a', expect_text = [' '] }]", "is empty"),
        (b"query = [{ text = 'a', expected = ['b'] }]", "unknown field `expected`"),
        (b"query = [{ text = 'a', expect = 'b' }]", "Expected `array`"),
        (b"query = [{ text = 'a', expect = ['b c'] }]", "query 1: 'b c' is not a ref"),
        (b"query = [{ text = 'a', expect_text = ['b'], folder = 'c' }]", "there is no folder"),
    ],
)
def test_a_bad_file_is_explained(home, content, complaint):
    if content is not None:
        (home / "bad.toml").write_bytes(content)
    result = run("eval", home / "bad.toml")
    assert result.status == 2
    assert complaint in result.err and "bad.toml" in result.err


def test_an_unknown_part_is_explained():
    result = run("eval", "--part", "poetry")
    assert result.status == 2 and "coding or conversation" in result.err
