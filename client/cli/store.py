"""`store` and `push`: exchanging history through a folder or a bucket."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import json_flag, open_memory
from memspace.client.cli.output import print_json, progress_bar, say
from memspace.client.text import count, listed
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.client.api.store import Pushed


@click.group(epilog="Example: memspace store set ~/Dropbox/memspace")
def store() -> None:
    """Let your devices exchange history without being awake together."""


@store.command("set", epilog="Example: memspace store set s3://my-bucket/memspace")
@click.argument("url")
def set_store(url: str) -> None:
    """Name the store: a folder, file:///PATH or s3://BUCKET/PREFIX.

    Do it on each of your devices. For S3, the AWS_* variables are saved in a private file. All that
    is put in the store is sealed to the device that it is for.
    """
    mine = open_memory().devices.store
    before, tokens = mine.url(), mine.tokens()
    print(f"The store is {(url := mine.set(url))}.")
    if before and before != url:
        _say_left_behind(tokens)
    say("Set it on your other devices too. A node uses it by itself; else run `memspace push`.")


@store.command(epilog="Example: memspace store show --json")
@json_flag
def show(as_json: bool) -> None:
    """Show the store, and when each of your devices last wrote to it."""
    from memspace.client.api.store import NO_STORE
    from memspace.client.api.token_host import given_token

    status = open_memory().devices.store.check()
    if as_json:
        print_json(status)
        return
    if status.url:
        print(
            status.url + f" (with {listed(status.variables)})" if status.variables else status.url
        )
    elif not status.problem:
        on_host = "`pull` and `push` use the store that MEMSPACE_TOKEN names. None need be set."
        say(on_host if given_token() else NO_STORE)
    for one in status.devices:
        print(f"{one.name}: {f'wrote {describe_age(one.as_of)}' if one.as_of else 'nothing yet'}")
    for problem in status.problems():
        say(problem)


@store.command(epilog="Example: memspace store off")
def off() -> None:
    """Stop using the store, and forget its keys.

    What it holds for your devices stays there. The tokens that were made here stop working.
    """
    mine = open_memory().devices.store
    tokens = mine.tokens() if mine.url() else []
    mine.turn_off()
    print("This device uses no store.")
    _say_left_behind(tokens)


def _say_left_behind(tokens: list[str]) -> None:
    if tokens:
        say(
            f"A token works only through the store that it was made for: {listed(tokens)}. "
            "Revoke each with `memspace device remove NAME`, or set that store again."
        )


@click.command(epilog="Example: memspace push --json")
@click.option("--older", is_flag=True, help="With a token: even if history here predates it.")
@json_flag
def push(older: bool, as_json: bool) -> None:
    """Archive what is new, and write it to the store for your other devices.

    A running node does this by itself. It fails if the store is down.
    """
    memory = open_memory()
    with progress_bar() as progress:
        memory.sync(progress)
    with progress_bar("Pushing", in_bytes=False) as progress:
        report = memory.push(progress, older=older)
    if as_json:
        print_json(report)
    else:
        for device in report.devices:
            print(f"{device.name}: {_describe(device)}")
        for problem in report.store.problems():
            say(problem)
        if report.note:
            say(report.note)
        if not report.devices:
            say("A store serves only your own devices. Add one with `memspace pair --mine`.")
    if any(device.problem for device in report.devices):
        raise click.exceptions.Exit(1)


def _describe(device: "Pushed") -> str:
    if device.problem:
        return f"nothing pushed, since {device.problem}"
    done = f"{count(device.records, 'record')} pushed" if device.records else "up to date"
    return f"{done}; mended in the store, where {device.mended}" if device.mended else done
