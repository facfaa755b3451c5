import pytest
from hypothesis import given
from hypothesis import strategies as st

from memspace.node.terminal.screen import KEPT, Screen

CASES = {
    "colours": ("\x1b[1;31mno\x1b[m\x1b(B\r\nZoë\t然后", "no\nZoë\t然后"),
    "progress": ("1%\r50%\r\x1b[Kok\r\n", "ok"),
    "shorter frame": ("hello\rJ", "Jello"),
    "spinner": ("wait |\b/\b-\bok", "wait ok"),
    "layers": ("top\na 1%\nb 1%\n\x1b[2A\x1b[2Ka ok\n\x1b[2Kb ok\n", "top\na ok\nb ok"),
    "wrapped line": ("0123456789abcdef\r\nz", "0123456789abcdef\nz"),
    "wrapped frame": ("top\n0123456789abc\n\x1b[2A\x1b[Jdone", "top\ndone"),
    "full row": ("0123456789\rab", "ab23456789"),
    "link": ("\x1b]8;;file:///x\x1b\\name\x1b]8;;\x07", "name"),
    "full screen": ("a\n\x1b[?1049h\x1b[2Jvim\n\x1b[?1049lb", "a\nb"),
    "watcher": ("go\n\x1b[H\x1b[2Jfirst\nx\n\x1b[H\x1b[2Jlast", "go\nlast"),
    "status bar": ("a\n\x1b7\x1b[24;0f[50%]\x1b8b", "a\nb"),
    "editing": ("abd\b\x1b[@c\x1b[1G\x1b[P", "bcd"),
}


def shown(data, size, width=10):
    screen = Screen(width)
    for start in range(0, len(data), size):
        screen.feed(data[start : start + size])
    return screen.text()


@pytest.mark.parametrize("case", CASES)
def test_the_text_is_what_was_finally_shown_however_it_arrives(case):
    written, expected = CASES[case]
    assert {shown(written.encode(), size) for size in (1, 2, 3, 1000)} == {expected}


def test_long_output_keeps_its_ends_and_whole_lines():
    lines = [f"line {number}" for number in range(200_000)]
    text = shown("\r\n".join(lines).encode(), 4096, 80)
    kept = text.split("\n")
    (marker,) = set(kept) - set(lines)
    assert (kept[0], kept[-1]) == (lines[0], lines[-1]) and len(text) < 2 * KEPT + 50
    left_out = len("\n".join(lines)) - len(text) + len(marker) + 2
    assert marker == f"[{left_out:,} characters left out]"


@pytest.mark.parametrize("width", [0, 80])
def test_a_line_may_have_any_length(width):
    assert shown(b"word " * 40_000, 4096, width) == ("word " * 40_000).rstrip()
    text = shown(b"first " + b"word " * 1_000_000 + b"last", 65536, width)
    assert text.startswith("first word") and text.endswith("word last")
    assert set(text.split("\n")[0].split() + text.split("\n")[2].split()) == {
        "first",
        "word",
        "last",
    }


PIECES = [b"\x1b", b"[", b"]", b"9999", b";", b"\r", b"\n", b"\b", b"\xff", b"\0", b"text", b"7"]


@given(st.lists(st.sampled_from(PIECES + [b"\x1b[%c" % c for c in b"ABCGHJKPX@su"])))
def test_no_stream_leaves_a_control_character(pieces):
    assert shown(b"".join(pieces), 3).replace("\n", "").isprintable()


def test_a_prompt_that_was_answered_mutes_no_later_line():
    screen = Screen()
    for data in (b"Password: ", b"swordfish\r\n", b"welcome\r\n"):
        screen.feed(data)
        screen.typing()
    assert screen.text() == "Password:\nwelcome"
