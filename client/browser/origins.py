"""The pane of devices and their workspaces, and how a device's state is drawn."""

from collections.abc import Iterable, Iterator

from textual.content import Content
from textual.widgets.option_list import Option

from memspace.client.browser.dialogs import Choices
from memspace.client.browser.look import label, spaced
from memspace.origin.answer import DeviceState
from memspace.origin.origin import Origin
from memspace.origin.times import describe_age

_MARKS = {
    "live": ("●", "$success"),
    "cached": ("◐", "$warning"),
    "unreachable": ("○", "$error"),
    "skipped": ("○", "$warning"),
    "refused": ("⊘", "$error"),
}


def badge(device: DeviceState) -> Content:
    """The name and its mark, with words unless all is well."""
    mark, colour = _MARKS[device.state]
    words: str = "" if device.state == "live" else device.state
    if device.as_of:
        words += f" {describe_age(device.as_of)}"
    elif device.state == "live" and (device.note or not device.origins):
        words, colour = "partly" if device.note else "nothing in scope", "$warning"
    return spaced(label(mark, colour), label(device.name), label(words, colour), gap=" ")


def explanations(devices: Iterable[DeviceState]) -> list[Content]:
    return [
        label(device.describe(), "$quiet" if device.state == "live" else "$warning")
        for device in devices
    ]


class OriginList(Choices):
    """Each option's id is its selector."""

    def __init__(self) -> None:
        super().__init__(id="origins", markup=False)
        self.border_title = "Origins"
        self.origins: list[Origin] = []
        self.devices: dict[str, DeviceState] = {}
        self._drawn: list[tuple[str, Content]] = []

    def show(self, chosen: str) -> None:
        rows = list(dict(self._rows(chosen)).items())
        if rows != self._drawn:
            self._drawn = rows
            held = self.highlighted_option.id if self.highlighted_option else chosen
            self.set_options(Option(content, selector) for selector, content in rows)
            self.highlighted = next((n for n, row in enumerate(rows) if row[0] == held), 0)

    def _rows(self, chosen: str) -> Iterator[tuple[str, Content]]:
        def row(selector: str, content: Content) -> tuple[str, Content]:
            return selector, content.stylize("bold $primary") if selector == chosen else content

        yield row("", label("Everywhere"))
        for name, device in self.devices.items():
            yield row(f"{name}/*", badge(device).stylize("bold"))
            for origin in self.origins:
                owner, _, workspace = origin.name.partition("/")
                if owner == name:
                    here = label("here", "$quiet") if origin.current else None
                    yield row(origin.name, Content("  ") + spaced(label(workspace), here))
