"""`pull`."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import json_flag, open_memory
from memspace.client.cli.output import print_json, say
from memspace.client.text import count

if TYPE_CHECKING:
    from memspace.client.api.copies import Pulled


@click.command(epilog="Example: memspace pull --json")
@json_flag
def pull(as_json: bool) -> None:
    """Bring offline copies up to date now.

    A running node does this by itself. A device that does not answer is named, and is no error.
    """
    report = open_memory().pull()
    if as_json:
        print_json(report)
        return
    for device in report.devices:
        print(f"{device.name}: {_describe(device)}")
    if not report.devices:
        say("No device is paired. Pair one with `memspace pair`.")
    elif any(device.state == "live" and not device.origins for device in report.devices):
        say("A device allows a copy with `memspace share add WORKSPACE --with DEVICE --copy`.")


def _describe(device: "Pulled") -> str:
    facts = [] if device.state == "live" else [f"{device.state} ({device.note})"]
    if device.received:
        facts.append(f"{count(device.received, 'record')} received")
    if device.dropped:
        facts.append(f"{count(device.dropped, 'record')} dropped")
    if device.as_of is None:
        return ", ".join([*facts, "no copy"])
    facts.append(
        f"{'copy' if device.finished else 'unfinished copy'} of {count(device.origins, 'origin')}"
    )
    age = f"as of {device.as_of.astimezone():%Y-%m-%d %H:%M}"
    return ", ".join([*facts, "up to date" if device.state == "live" else age])
