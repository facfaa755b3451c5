import time
from datetime import UTC, datetime, timedelta

import pytest

from memspace.origin.errors import BadInput
from memspace.origin.times import describe_age, parse_time

NOW = datetime(2026, 5, 6, 2, 0, tzinfo=UTC)
"""Tuesday 5 May, 21:00, in the zone of these tests."""


@pytest.fixture(autouse=True)
def five_hours_behind_utc(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("now", "2026-05-06T02:00"),
        ("2h", "2026-05-06T00:00"),
        ("1h30m", "2026-05-06T00:30"),
        (" 2 Days ago", "2026-05-04T02:00"),
        ("1.5d", "2026-05-04T14:00"),
        ("1w", "2026-04-29T02:00"),
        ("last week", "2026-04-29T02:00"),
        ("Last Month", "2026-04-06T02:00"),
        ("last year", "2025-05-06T02:00"),
        ("today", "2026-05-05T05:00"),
        ("yesterday", "2026-05-04T05:00"),
        ("Wednesday", "2026-04-29T05:00"),
        ("2026-05-01", "2026-05-01T05:00"),
        *((day, "2026-05-01T05:00") for day in ("2026/05/01", "2026.5.1", "2026-05", "may 2026")),
        *((day, "2026-05-01T05:00") for day in ("1 May 2026", "May 1st, 2026", "1-may-2026")),
        ("3 Dec", "2025-12-03T05:00"),
        ("last monday", "2026-05-04T05:00"),
        ("last tue", "2026-04-28T05:00"),
        ("3mo", "2026-02-05T02:00"),
        ("1H30M", "2026-05-06T00:30"),
        ("2026/05/01 14:00", "2026-05-01T19:00"),
        ("2026-05-01 14:00", "2026-05-01T19:00"),
        ("2026-05-01T14:00:00Z", "2026-05-01T14:00"),
        ("2026-05-01T14:00+02:00", "2026-05-01T12:00"),
    ],
)
def test_times_are_read_as_people_write_them_in_their_own_zone(words, moment):
    assert parse_time(words, now=NOW) == datetime.fromisoformat(f"{moment}Z")


def test_until_a_day_means_until_its_end():
    end = parse_time("yesterday", end=True, now=NOW)
    assert end + timedelta(microseconds=1) == parse_time("today", now=NOW)


def test_until_a_month_means_until_its_end():
    end = parse_time("2024-02", end=True)
    assert end + timedelta(microseconds=1) == parse_time("1 March 2024")


@pytest.mark.parametrize("words", ["3M", "3 M ago", "1y2M"])
def test_a_capital_m_is_not_guessed_at(words):
    with pytest.raises(BadInput, match="months or minutes"):
        parse_time(words)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "soon",
        "01/05/2026",
        "1 May 26",
        "2026-13",
        "ju 1",
        "2",
        "-2h",
        "2026-02-30",
        "99999y",
        "0001-01-01",
    ],
)
def test_a_bad_time_gets_examples(words):
    with pytest.raises(BadInput, match="2h, 3d, yesterday"):
        parse_time(words, now=NOW)


def test_an_age_is_told_in_its_largest_unit():
    ages = [describe_age(NOW - timedelta(seconds=s), NOW) for s in (5, 90, 7200, 40 * 86400)]
    assert ages == ["just now", "1m ago", "2h ago", "1mo ago"]
