"""Anyone's text as cells of a terminal."""

from unicodedata import category, east_asian_width

_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")
_HARMLESS = "\t\n\u200c\u200d"
"""The joiners are part of emoji, and of words in some scripts."""


def spelt_out(text: str) -> str:
    """With `\\x1b` and the like for what a terminal would obey or hide.

    Unlike `plain` it drops nothing, so that what is run is what was seen.
    """
    if text.isprintable():
        return text
    unseen = (each for each in set(text) if category(each) in _UNSEEN and each not in _HARMLESS)
    return text.translate({ord(each): ascii(each)[1:-1] for each in unseen})


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (each for each in text if category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(each) in "WF" else 1 for each in shown)


def start_of(text: str, width: int) -> str:
    """As much as fits."""
    if text.isascii():
        return text[: max(width, 0)]
    for length, each in enumerate(text):
        if (width := width - cells(each)) < 0:
            return text[:length]
    return text


def cut(text: str, width: int) -> str:
    start = start_of(text, width)
    return text if start == text else start_of(start, width - 1) + "…" * (width > 0)


def one_line(text: str) -> str:
    return spelt_out(text).replace("\n", " ↵ ").replace("\t", " ")


def wrapped(text: str, width: int, most: int) -> list[str]:
    """No more than one line over `most`."""
    lines: list[str] = []
    for line in spelt_out(text[: 4 * width * (most + 1)]).expandtabs(4).split("\n"):
        while len(lines) <= most:
            lines.append(start_of(line, width) or line[:1])
            if not (line := line[len(lines[-1]) :]):
                break
    return lines
