"""Keeps a transcript's or a peer's text from being read as commands by a terminal."""

import re

from memspace.privacy.spans import INVISIBLE

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ORDINARY = bytes([9, 10, *range(32, 127)])
_SURROGATE = re.compile("[\ud800-\udfff]")


def unusual_characters(text: str) -> str:
    """All but printable ASCII, tabs and newlines: in most text, few or none."""
    rest = text.encode(errors="surrogatepass").translate(None, _ORDINARY)
    return rest.decode(errors="surrogatepass")


def plain(text: str) -> str:
    """Without escape sequences, control characters (tab and newline aside) or bidi overrides."""
    rest = unusual_characters(text)
    if not rest or not (_CONTROL.search(rest) or INVISIBLE.search(rest)):
        return text  # ten times faster than the patterns, and nearly always the case
    # Only what the redactor sees through may vanish, or removing it could piece a secret together.
    visible = INVISIBLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub(" ", visible)


def one_line(text: str, width: int) -> str:
    """The start of the text, for a title. Redact first: a cut could leave half a secret."""
    line = text[: width + 1]
    if not line.isprintable() or "  " in line or line != line.strip():
        line = " ".join(plain(text.lstrip()[: width * 8]).split())
    return line if len(line) <= width else f"{line[: width - 1].rstrip()}…"


def whole_characters(text: str) -> str:
    """With a replacement for each lone surrogate, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)
