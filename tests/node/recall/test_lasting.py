"""Which decisions an agent is told unasked."""

import pytest

from memspace.node.recall.lasting import still_guides
from memspace.origin.recall import Decision
from memspace.origin.ref import Ref

REF = Ref.parse("desk/atlas:claude/k3f9a2xq7m/1/p1")


@pytest.mark.parametrize(
    ("question", "text", "guides"),
    [
        (None, "Don't run the browser tests, they take ages.", False),
        (None, "Never run the browser tests.", True),
        (None, "Don't push to main.", True),
        (None, "We should rename the harbour module.", False),
        (None, "We should store depths in metres.", True),
        (None, "yep, a label under each buoy", False),
        (None, "yes, let's use pnpm", True),
        ("How should I proceed?", "Rebase on the release branch", False),
        ("Which database holds the tides?", "SQLite", True),
    ],
)
def test_one_errand_is_no_guide_unless_it_was_recorded(question, text, guides):
    said = {"ref": REF, "time": None, "text": text, "question": question}
    assert still_guides(Decision(marker="classifier", **said)) == guides
    assert still_guides(Decision(marker="recorded", **said))
