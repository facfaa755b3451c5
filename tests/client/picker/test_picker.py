"""The picker between keys and replies, in the orders that a real run meets only by chance."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memspace.client.picker.drawing import Screen
from memspace.client.picker.state import Picker
from memspace.client.picker.terminal import Keyboard
from memspace.client.picker.text import cells
from support.cli import run


class Driven(Picker):
    def __init__(self, line=""):
        self.sent, self.keyboard = [], Keyboard()
        super().__init__(line, self.sent.append)

    def type(self, keys):
        self.press(self.keyboard.feed(keys.encode()))

    def reply(self, *texts, to=-1, pending=False):
        rows = [{"text": text, "count": 2, "ref": text, "cwd": text} for text in texts]
        self.hear({"id": self.sent[to]["id"], "commands": rows, "pending": pending})


def test_enter_takes_the_answer_to_what_was_typed_and_never_a_second_enter():
    picker = Driven()
    picker.type("ma\x1b[B\r -j\rls\r")
    picker.reply("stale", "staler", to=0)
    assert not picker.is_done and picker.sent[-1]["text"] == "ma"
    picker.reply("man", "make")
    assert picker.chosen == "make -j"


def test_enter_waits_for_live_devices_only_if_there_is_no_row_and_can_be_given_up():
    picker, impatient = Driven("x"), Driven("x")
    for each in (picker, impatient):
        each.type("\r")
        each.reply(pending=True)
        assert not each.is_done
    picker.reply("x far away")
    impatient.type("\x03")
    assert picker.chosen == "x far away" and impatient.is_done and impatient.chosen is None


def test_the_selection_survives_late_answers_and_scrolling_for_more():
    picker, texts = Driven(), [f"row {number}" for number in range(100)]
    picker.reply(*texts[1:3], pending=True)
    picker.type("\x12")
    picker.reply(*texts[:50])
    assert picker.row["text"] == "row 2"
    picker.type("\x1b[6~" * 4)
    assert picker.sent[-1]["limit"] == 100
    picker.reply(*texts[1:3], pending=True)
    assert picker.row["text"] == "row 42"
    picker.reply(*texts)
    assert picker.row["text"] == "row 42" and len(picker.rows) == 100


def test_only_a_typed_y_forgets_and_it_means_the_row_that_was_asked_about():
    picker = Driven()
    picker.reply("first", pending=True)
    picker.type("\x18\x1b[200~y\x1b[201~\x18\r\x18")
    assert len(picker.sent) == 1 and not picker.is_done
    picker.reply("newer", "first")
    picker.type("y")
    assert picker.sent[-1]["forget"] == "first"
    picker.hear({"id": picker.sent[-1]["id"], "forgotten": 2})
    assert [row["text"] for row in picker.rows] == ["newer"] and picker.notice == "Forgot 2 runs."


@pytest.mark.parametrize(
    ("keys", "query"),
    [
        ("\x17", "git "),
        ("\x01\x04\x1bf!\x0b", "it!"),
        ("\x1b[D\x1b[D\x7f\x15é", "éog"),
        ("\x1b[200~ a\rb\x1b[2J\r\x1b[201~", "git log a b\\x1b[2J"),
        ("\x1b[15~\x1b[I\x1a", "git log"),
    ],
)
def test_editing_however_the_bytes_are_split(keys, query):
    picker = Driven("git\nlog ")
    for byte in keys.encode():
        picker.press(picker.keyboard.feed(bytes([byte])))
    assert picker.query == query and not picker.is_done


@settings(max_examples=60, deadline=None)
@given(
    st.text("a \n\r\t\x00\x1b\x9b\u202e\u200b\u0301日🙂(\\", max_size=150),
    st.integers(1, 90),
    st.integers(1, 30),
    st.sampled_from(["", "\x0f", "\x18"]),
)
def test_any_text_stays_text_within_any_window(text, width, height, keys):
    picker = Driven(text[:9])
    picker.reply(text, text + "a")
    picker.outputs[text] = text
    picker.type(keys)
    lines = Screen().frame(picker, width, height).split("\x1b[2K")[1:]
    assert len(lines) == height
    for line in lines:
        shown = re.sub(r"\x1b\[(?:[\d;]*[mH]|\?25h)", "", line)
        assert shown.isprintable() and cells(shown) <= width
    picker.type("\r\r")
    assert re.sub("[\n\t]", "", picker.chosen).isprintable()


def test_pick_among_other_flags_is_misuse():
    assert run("history", "--agents", "--pick").status == 2
