"""`memspace eval --home`: labelled history under another home folder."""

import json
from pathlib import Path

import pytest

from memspace.client.evaluation.cases import read_cases
from memspace.client.evaluation.labels import digest
from support.claude import Transcript
from support.cli import run

ERROR = "ModuleNotFoundError: No module named 'glaze'"
RULE, ORDER = "Never commit generated files.", "run the tests"


@pytest.fixture
def elsewhere(tmp_path):
    chat = Transcript(tmp_path / "elsewhere", session_id="kiln").prompt(RULE).reply("Noted.")
    chat.prompt(ORDER).command("pytest", ERROR, 1).command("pip install glaze", "Installed")
    chat.command("pytest", "3 passed").command("make docs", "docs: broken link to clay", 2).save()
    return tmp_path / "elsewhere"


def scores(folder, typed, decisions, fixed_by, session="kiln"):
    def digests(lines):
        return json.dumps([digest(line) for line in lines])

    (labels := folder / "labels.toml").write_text(f"""
        [[query]]
        text = "generated files"
        expect_session = ["{session}"]
        [[session]]
        id = "kiln"
        typed = {digests(typed)}
        decisions = {digests(decisions)}
        [[error]]
        session = "kiln"
        command = "{digest("pytest")}"
        line = "{digest(ERROR)}"
        fixed_by = {digests(fixed_by)}
    """)
    report = run("eval", str(labels), "--home", str(folder), "--json").json()
    shares = [score["right"] / score["cases"] for score in report["labels"]]
    return [report["parts"][0]["overall"]["session_at_1"], *shares]


def test_right_answers_score_one_and_this_machine_is_left_alone(elsewhere, home, tmp_path):
    Transcript(home).prompt("generated files").reply("generated files").save()
    assert scores(elsewhere, [RULE, ORDER], [RULE], ["pip install glaze"]) == [1] * 7
    assert not (tmp_path / "state").exists()


def test_each_measure_can_fail(elsewhere):
    wrong = scores(elsewhere, [RULE, "never typed"], [ORDER], ["make docs"], session="other")
    assert wrong == [0, 0.5, 0.5, 0, 0, 0, 1]
    assert scores(elsewhere, [RULE, ORDER], [RULE], [])[5] == 0


def test_labels_of_a_session_that_is_not_there_are_refused(elsewhere):
    (labels := elsewhere / "labels.toml").write_text('[[session]]\nid = "gone"\ntyped = []')
    refused = run("eval", str(labels), "--home", str(elsewhere))
    assert refused.status == 2 and "'gone'" in refused.err and "--home" in refused.err


def test_no_session_is_both_tuned_on_and_set_aside():
    folder = Path(__file__).parents[2] / "benchmarks/labels"
    tuned, aside = (read_cases(folder / f"{name}.toml") for name in ("development", "set_aside"))
    assert tuned.sessions and aside.sessions
    assert {each.id for each in tuned.sessions}.isdisjoint(each.id for each in aside.sessions)
