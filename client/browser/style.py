"""Colours, layout, and the one way by which anyone's text becomes a label."""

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

CSS = """
Screen { background: $background; }
* {
    scrollbar-size-vertical: 1;
    scrollbar-color: $panel;
    scrollbar-background: $background;
}
Input, OptionList, ResultList, Transcript, .box {
    background: $background;
    border: round $panel;
    border-title-color: $quiet;
    border-subtitle-color: $quiet;
    padding: 0 1;
}
Input:focus, OptionList:focus, ResultList:focus, Transcript:focus, .dialog {
    background-tint: transparent;
    border: round $primary;
    border-title-color: $primary;
    border-title-style: bold;
}
Input > .input--placeholder { color: $quiet; }
OptionList { height: 1fr; max-height: 100%; padding: 0; }
OptionList, .line { text-wrap: nowrap; text-overflow: ellipsis; }
OptionList > .option-list--option { padding: 0 1; }
OptionList > .option-list--option-highlighted,
OptionList:focus > .option-list--option-highlighted {
    color: $foreground;
    background: $primary 14%;
    text-style: none;
}
OptionList:focus > .option-list--option-highlighted { background: $primary 24%; }
.line { height: 1; padding: 0 2; }

#panes { height: 1fr; }
OriginList { width: 26; }
ResultList, #empty { width: 2fr; height: 1fr; padding: 0; }
#empty { padding: 1 2; }
Transcript { width: 3fr; height: 1fr; padding: 0 1 0 0; }

ModalScreen { align: center middle; background: $background 60%; }
.dialog { width: 78; max-width: 100%; height: auto; max-height: 100%; padding: 0 2; }
Picker OptionList { width: 36; height: auto; }
PublishDialog VerticalScroll { height: auto; max-height: 60vh; margin: 1 0; }
UsageScreen .box { height: auto; }
UsageScreen Sparkline { height: 6; }
UsageScreen Sparkline > .sparkline--max-color { color: $primary; }
UsageScreen Sparkline > .sparkline--min-color { color: $primary 45%; }
UsageScreen Grid { grid-size: 1; grid-rows: auto; height: auto; }
UsageScreen.wide Grid { grid-size: 2; }
Toast { width: auto; max-width: 70; padding: 0 1; background: $surface; }
"""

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
