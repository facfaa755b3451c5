from datetime import UTC, datetime

import pytest

from memspace.node.sources.kit.values import (
    Fields,
    as_count,
    as_exit_code,
    as_time,
    decode_json,
    describe_arguments,
)

MOMENT = datetime(2026, 5, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (rb'{"k\ud83d": "cut \ud83d"}', {"k\ufffd": "cut \ufffd"}),
        (rb'"\ud83d\ude00"', "😀"),
        (b'"stray \xff"', "stray \ufffd"),
        (b'\xef\xbb\xbf["marked"]\r\n', ["marked"]),
        (b'"raw\ttab"', "raw\ttab"),
    ],
)
def test_json_that_is_slightly_broken_is_still_read(data, value):
    assert decode_json(data) == value


@pytest.mark.parametrize("data", [b"", b'{"half', b"[" * 100_000], ids=["empty", "half", "deep"])
def test_what_is_not_json_is_a_value_error(data):
    with pytest.raises(ValueError):
        decode_json(data)


def test_a_time_may_be_iso_or_a_count_in_any_unit():
    seconds = int(MOMENT.timestamp())
    spellings = ["2026-05-01T10:00:00Z", "2026-05-01T12:00:00+02:00", "2026-05-01 10:00"]
    spellings += [seconds * 1000**power for power in range(4)]
    assert {as_time(value) for value in spellings} == {MOMENT}


@pytest.mark.parametrize(
    "value",
    [None, "", "soon", 0, -5, True, float("nan"), [], "0001-01-01T00:00:00Z", "9999-12-31T23:59Z"],
)
def test_a_placeholder_is_no_time(value):
    assert as_time(value) is None


def test_numbers_that_cannot_be_true_are_dropped():
    counts = [as_count(value) for value in (7, 7.0, -1, 2**70, float("inf"), "nan", None)]
    assert counts == [7, 7, 0, 0, 0, 0, 0]
    codes = [as_exit_code(value) for value in (0, -9, True, "one", "", 2**70, "9" * 5000)]
    assert codes == [0, -9, None, None, None, None, None]


@pytest.mark.parametrize("two", [2, 2.0, "2", "2.0"])
def test_a_number_may_be_spelled_in_any_way(two):
    assert repr((as_count(two), as_exit_code(two))) == "(2, 2)"


def test_arguments_keep_each_value_beside_its_key_and_their_line_breaks():
    arguments = {"db": {"user": "ann"}, "sql": "select 1\nfrom t\n", "rows": [{"id": 1}]}
    assert describe_arguments(arguments).splitlines() == [
        *("db:", '  user: "ann"'),
        *("sql: |", "  select 1", "  from t"),
        *("rows:", "  -", "    id: 1"),
    ]


def test_fields_are_read_by_type():
    fields = Fields(blank="", name="a", n="2", at="2026-05-01T10:00:00Z", items=[{"n": -1}, "x"])
    assert fields.text("missing", "blank", "items", "name") == "a"
    assert (fields.count("n"), fields.time("at")) == (2, MOMENT)
    assert [item.exit_code("n") for item in fields.children("items")] == [-1]
    assert Fields.of({"inner": fields}).child("inner").text("name") == "a"


@pytest.mark.parametrize("value", [None, True, [[]], float("nan")])
def test_a_field_of_another_type_reads_as_empty(value):
    fields = Fields(it=value)
    assert (fields.text("it"), fields.child("it"), fields.children("it")) == ("", {}, [])
    assert (fields.count("it"), fields.time("it"), fields.exit_code("it")) == (0, None, None)
