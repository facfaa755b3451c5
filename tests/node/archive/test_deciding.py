import pytest

from memspace.node.archive.deciding import Add, Facts, Move, Revise, Skip, StoredTurn, decide
from memspace.node.archive.preparing import prepare
from memspace.node.sources.events import ModelCall, Turn
from memspace.origin.record import Part
from memspace.privacy.redactor import Redactor
from support.claude import START

HERE = Facts("here", "w")


def told(text="the whole answer", copied=False, calls=(), key="k"):
    calls = [ModelCall(id=call, output=1) for call in calls]
    parts = [Part("reply", text)]
    turn = Turn(session_id="s", key=key, parts=parts, time=START, copied=copied, calls=calls)
    return prepare("claude", turn, Redactor())


def stored(session="here", later_by=0, workspace="w", **turn):
    turn = told(**turn)
    ended = turn.ended + later_by
    return StoredTurn(1, turn.identity, session, 1, workspace, turn.copied, ended, turn.body)


CASES = {
    "new": (told(), None, HERE, Add()),
    "seen by a richer source": (told(), None, HERE._replace(covered=True), Skip("covered")),
    "forgotten": (told(), None, HERE._replace(forgotten=True), Skip("forgotten")),
    "older than what was forgotten": (
        *(told(), None, HERE._replace(before_forgetting=True)),
        Skip("forgotten"),
    ),
    "as old, but merged in": (
        *(told(), stored(), HERE._replace(before_forgetting=True)),
        Revise(copied=False),
    ),
    "told again": (told(), stored(text="the"), HERE, Revise(copied=False)),
    "from a file that lost parts": (
        *(told(), stored(), HERE._replace(partial=True)),
        Revise(copied=False, may_lack_parts=True),
    ),
    "from a backup of its file": (
        *(told(), stored(later_by=1), HERE),
        Revise(copied=False, may_lack_parts=True, keeps_end=True),
    ),
    "richer than another source's record": (
        *(told(), stored("history", key="poorer"), HERE),
        Move(Revise(copied=False)),
    ),
    "a fork's copy": (told(copied=True), stored(), HERE, Skip("a fork's copy")),
    "an unmarked copy": (told(), stored("parent"), HERE, Skip("a fork's copy")),
    "the original of a stored copy": (
        *(told(), stored("fork", copied=True), HERE),
        Move(Revise(copied=False)),
    ),
    "a shorter original": (
        *(told("the"), stored("fork", copied=True), HERE),
        Move(Revise(copied=False, may_lack_parts=True)),
    ),
    "the original of what a fork holds": (
        *(told(), stored("fork"), HERE._replace(stored_in_fork=True)),
        Move(Revise(copied=False)),
    ),
    "finished by a fork": (
        *(told(calls="ab"), stored("parent"), HERE._replace(billed=frozenset("a"))),
        Revise(copied=False, may_lack_parts=True),
    ),
    "finished by a fork in another workspace": (
        *(told(calls="ab"), stored("parent", workspace="x"), HERE._replace(billed=frozenset("a"))),
        Skip("a fork's copy"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_becomes_of_a_turn(case):
    *given, expected = CASES[case]
    decision = decide(*given)
    assert (type(decision), decision) == (type(expected), expected)
