import json
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from memspace.origin.answer import as_json
from memspace.origin.plain_text import one_line, plain

TERMINAL_TEXT = st.text("ab [];0m\n\r\t\x00\x07\x1b\x7f\x9b\u202eé")


def controls_in(text):
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cf")}


def test_escape_sequences_go_whole_and_the_text_stays():
    assert plain("\x1b[31mred\x1b[0m \x1b]0;title\x07done\r\nnext\tcell") == "red done\nnext\tcell"


@given(TERMINAL_TEXT)
def test_nothing_that_a_terminal_obeys_is_left(text):
    assert controls_in(plain(text)) <= {"\n", "\t"}


@given(TERMINAL_TEXT)
def test_json_keeps_control_codes_but_only_as_escapes(text):
    printed = as_json({"text": text})
    assert json.loads(printed) == {"text": text}
    assert not controls_in(printed)


def test_a_title_is_one_line_of_bounded_width():
    assert one_line("\n  fix\n the   build ", 20) == "fix the build"
    assert one_line("word " * 100, 10) == "word word…"
