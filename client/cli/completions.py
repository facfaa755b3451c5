"""`completions`, and the values that the shell is offered. No device is called for them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.client.memory import Memory

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


@click.command(epilog='Example: eval "$(memspace completions bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completions(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands and origins.

    \b
    In zsh, first: autoload -Uz compinit && compinit
    In fish: memspace completions fish | source
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    print(completer(context.find_root().command, {}, "memspace", "_MEMSPACE_COMPLETE").source())


def one_of(*words: str) -> Completer:
    return lambda _context, _parameter, typed: [word for word in words if word.startswith(typed)]


def _offering(values: Callable[["Memory"], Iterable[str]]) -> Completer:
    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        from memspace.client.memory import Memory

        with suppress(MemspaceError, OSError), Memory() as memory:
            return sorted({value for value in values(memory) if value.startswith(typed)})
        return []

    return complete


@_offering
def origin_names(memory: "Memory") -> Iterable[str]:
    for device, workspaces in memory.context.registry().known().items():
        yield device
        for workspace in workspaces:
            yield from (workspace.name, f"{device}/{workspace.name}")


@_offering
def workspace_names(memory: "Memory") -> Iterable[str]:
    return (workspace.name for workspace in memory.history.workspaces())


@_offering
def device_names(memory: "Memory") -> Iterable[str]:
    return (device.name for device in memory.devices.paired())


@_offering
def source_names(memory: "Memory") -> Iterable[str]:
    return (source.name for source in memory.status().sources if source.records)


@_offering
def set_names(memory: "Memory") -> Iterable[str]:
    return (f"@{name}" for name in ("last", *memory.sets.sizes()))
