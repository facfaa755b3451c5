from datetime import UTC, datetime

import pytest

from memspace.origin.times import Period, mentioned_periods
from support.claude import Transcript


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("what broke in October", [(None, 10, None)]),
        ("on the 7th of May, 2025", [(2025, 5, 7)]),
        ("june 30 or 2026-02-01", [(2026, 2, 1), (None, 6, 30)]),
        ("May I see what may march on", []),
    ],
)
def test_dates_are_read_but_verbs_are_not(text, periods):
    assert mentioned_periods(text) == periods


def test_an_impossible_day_still_names_its_month():
    assert Period(2026, 2, 31).closeness(datetime(2026, 2, 3, tzinfo=UTC)) == 1


def test_a_mentioned_month_and_a_session_on_the_subject_lift_a_record(home, memory):
    for name, month in (("spring", 4), ("autumn", 10)):
        session = Transcript(home, name, start=datetime(2026, month, 9, tzinfo=UTC))
        session.prompt("raise the timeout").reply("done")
        session.prompt("now the gateway" if name == "spring" else "now the mailer").save()
    memory.sync()

    def top(query):
        return next(h.session_id for h in memory.search(query).hits if "timeout" in h.title)

    assert top("timeout") == "autumn"
    assert top("timeout in April") == top("gateway timeout") == "spring"
