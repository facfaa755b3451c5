"""What commands have in common: their flags, and opening the memory."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from memspace.client.cli.completions import device_names, origin_names, source_names
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.origin.ref import Ref

F = TypeVar("F", bound=Callable[..., Any])

LARGEST_INPUT = 64 * 2**20
_AGENT_VARIABLES = (
    "AI_AGENT",
    "CLAUDECODE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "OPENCODE",
    "QWEN_CODE",
)

viewer_option = click.option(
    "--as",
    "viewer",
    metavar="DEVICE",
    shell_complete=device_names,
    help="Show what this device, or `agent`, would get.",
)
raw_option = click.option(
    "--raw/--redacted",
    default=None,
    help="Whether this machine's records show their secrets. By default, only on a terminal.",
)
semantic_flag = click.option("--semantic", is_flag=True, help="Also match by meaning.")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
no_sync_flag = click.option("--no-sync", is_flag=True, help="Do not archive what is new first.")


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator."""

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


where_options = options(
    click.option(
        "--from",
        "origins",
        multiple=True,
        metavar="SELECTOR",
        shell_complete=origin_names,
        help="Only this DEVICE/WORKSPACE, DEVICE or WORKSPACE. Repeats.",
    ),
    click.option("--here", is_flag=True, help="Only this project, on every device."),
    click.option(
        "--source",
        "sources",
        multiple=True,
        metavar="SOURCE",
        shell_complete=source_names,
        help="Only this tool. Repeats.",
    ),
    click.option("--since", metavar="TIME", help="From this time: 2h, yesterday, 2026-05-01."),
    click.option("--until", metavar="TIME", help="Up to this time, or to the end of this day."),
)


def run_by_agent() -> bool:
    """Agents have shells, some with a terminal, and these variables are how they say so."""
    return any(os.environ.get(name) for name in _AGENT_VARIABLES)


def wants_raw(raw: bool | None) -> bool:
    return sys.stdout.isatty() and not run_by_agent() if raw is None else raw


def piped_bytes() -> bytes:
    data = sys.stdin.buffer.read(LARGEST_INPUT + 1)
    if len(data) > LARGEST_INPUT:
        raise BadInput(
            f"Standard input is over {LARGEST_INPUT >> 20} MB, so none of it was used. "
            "Give it in smaller pieces."
        )
    return data


def read_piped() -> str:
    from memspace.node.system.text import decode

    return decode(piped_bytes())


def given_refs(memory: "Memory", arguments: Sequence[str]) -> "list[Ref]":
    """Refs, numbers and sets; and for `-`, those on standard input."""
    from memspace.origin.ref import refs_on

    named: list[str | Ref] = []
    for argument in arguments:
        if argument == "-":
            named += (ref for line in read_piped().splitlines() for ref in refs_on(line))
        else:
            named.append(argument)
    return memory.sets.resolve_some(named)


def open_memory(sync: bool = False, viewer: str | None = None) -> "Memory":
    """The memory, closed when the command ends. With `sync`, it is brought up to date first."""
    from memspace.client.cli.progress import progress_bar
    from memspace.client.memory import Memory

    memory = click.get_current_context().with_resource(Memory(agent=run_by_agent()))
    memory.sets.keep_last_for_terminal()
    memory.context.watch_embedding = lambda: progress_bar("Embedding", in_bytes=False)
    if sync:
        with progress_bar() as progress:
            problem = memory.freshen(progress)
        if problem:
            click.echo(f"memspace: not synced first: {problem}", err=True)
    return memory.seen_by(viewer) if viewer else memory
