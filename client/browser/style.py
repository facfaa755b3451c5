"""Colours, and the one way by which anyone's text becomes a label."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from rich.theme import Theme as Styles
from textual.color import Color
from textual.content import Content
from textual.theme import Theme

from memspace.origin.answer import DeviceState
from memspace.origin.plain_text import one_line
from memspace.origin.times import describe_age

_COLOURS = {  # in the dark theme, and in the light
    "primary": ("#7aa2f7", "#1d5fd0"),
    "secondary": ("#7dcfff", "#0b7285"),
    "accent": ("#bb9af7", "#8250df"),
    "success": ("#9ece6a", "#1a7f37"),
    "warning": ("#e0af68", "#9a6700"),
    "error": ("#f7768e", "#cf222e"),
    "foreground": ("#d0d6ee", "#24292f"),
    "background": ("#16181f", "#fcfcfa"),
    "surface": ("#1f2230", "#eff1f3"),
    "panel": ("#3b4261", "#c4cad3"),
}
_DARK: dict[str, Any] = {name: pair[0] for name, pair in _COLOURS.items()}
_LIGHT: dict[str, Any] = {name: pair[1] for name, pair in _COLOURS.items()}
DARK = Theme("dark", variables={"quiet": "#8a91b0"}, **_DARK)
LIGHT = Theme("light", dark=False, variables={"quiet": "#656d76"}, **_LIGHT)

_WIDEST_LABEL = 300
_MARKS = {
    "live": ("●", "", "$success"),
    "cached": ("◐", "cached", "$warning"),
    "unreachable": ("○", "unreachable", "$error"),
    "refused": ("⊘", "refused", "$error"),
    "skipped": ("⊖", "not asked", "$warning"),
}
_NOT_ASKED = "{} was not asked, since this workspace is private. To ask it, choose it in Origins."


@cache
def styles_of(dark: bool) -> Styles:
    """A theme's colours as named styles, for the panes that draw their own lines."""
    colours = _DARK | DARK.variables if dark else _LIGHT | LIGHT.variables

    def tint(name: str, strength: float) -> str:
        return Color.parse(colours["background"]).blend(Color.parse(colours[name]), strength).hex

    styles = {
        "ground": "{foreground} on {background}",
        "selected": "{foreground} on " + tint("primary", 0.16),
        "found": "bold {warning}",
        "fold": "italic {quiet}",
        "prompt": "bold {primary}",
        "match": "bold underline {warning} on " + tint("warning", 0.15),
        "added": "{success} on " + tint("success", 0.12),
        "removed": "{error} on " + tint("error", 0.12),
        "markdown.code": "{secondary}",
        "markdown.block_quote": "{quiet}",
        "markdown.item.bullet": "{primary}",
        "markdown.item.number": "{primary}",
        "markdown.table.border": "{panel}",
        "markdown.table.header": "bold",
        **{f"markdown.h{level}": "bold {primary}" for level in range(1, 7)},
    }
    return Styles(colours | {name: style.format(**colours) for name, style in styles.items()})


def label(text: object, style: str = "") -> Content:
    """One line, never read as markup or control codes. Textual reads a bare `str` as markup."""
    return Content.styled(one_line(str(text), _WIDEST_LABEL), style)


def spaced(*labels: Content | None, gap: str = "  ") -> Content:
    return Content(gap).join(filter(None, labels))


def hint(key: str, does: str, style: str = "$quiet") -> Content:
    return spaced(label(key, "$primary"), label(does, style), gap=" ")


def hints(keys: str) -> Content:
    """From `enter read, / search`."""
    return spaced(*(hint(*pair.split(" ", 1)) for pair in keys.split(", ")))


def badge(device: DeviceState) -> Content:
    """The name and its mark, with words unless all is well."""
    mark, words, colour = _MARKS[device.state]
    if device.as_of:
        words += f" {describe_age(device.as_of)}"
    elif device.state == "live" and (device.note or not device.origins):
        words, colour = "partly" if device.note else "nothing in scope", "$warning"
    return spaced(label(mark, colour), label(device.name), label(words, colour), gap=" ")


def explanations(devices: Iterable[DeviceState]) -> Iterator[Content]:
    for device in devices:
        words = _NOT_ASKED.format(device.name) if device.state == "skipped" else device.describe()
        yield label(words, "$quiet" if device.state == "live" else "$warning")
