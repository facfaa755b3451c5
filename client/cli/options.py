"""What commands have in common: flags, completions, standard input, and opening the memory."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import click

from memspace.client.cli.caller import Caller
from memspace.client.cli.output import progress_bar, say
from memspace.origin.errors import BadInput, MemspaceError

if TYPE_CHECKING:
    from memspace.client.memory import Memory

Completer = Callable[[click.Context, click.Parameter, str], list[str]]
F = TypeVar("F", bound=Callable[..., Any])
LARGEST_INPUT = 64 * 2**20
_SHELL_EXPANDS = os.name != "nt"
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


def one_of(*words: str) -> Completer:
    return lambda _context, _parameter, typed: [word for word in words if word.startswith(typed)]


def _offering(values: Callable[["Memory"], Iterable[str]]) -> Completer:
    """No device is called for them."""

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        from memspace.client.memory import Memory

        with suppress(MemspaceError, OSError), Memory(agent=run_by_agent()) as memory:
            return sorted({value for value in values(memory) if value.startswith(typed)})
        return []

    return complete


@_offering
def origin_names(memory: "Memory") -> Iterable[str]:
    for device, workspaces in memory.context.registry().known().items():
        yield device
        for workspace in workspaces:
            yield from (workspace.name, f"{device}/{workspace.name}")


def own_workspaces(memory: "Memory") -> list[str]:
    return [workspace.name for workspace in memory.context.local().known]


workspace_names = _offering(own_workspaces)
device_names = _offering(lambda memory: memory.devices.readable_names())
source_names = _offering(lambda memory: (s.name for s in memory.status().sources if s.records))
set_names = _offering(lambda memory: (f"@{name}" for name in ("last", *memory.sets.sizes())))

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
semantic_flag = click.option(
    "--semantic/--no-semantic",
    default=None,
    help="Also match by meaning. By default, once `memspace embed` has turned that on.",
)
all_flag = click.option(
    "--all", "all_projects", is_flag=True, help="From every project, not just this one."
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
dry_run_flag = click.option("--dry-run", is_flag=True, help="Only show what would change.")
no_sync_flag = click.option("--no-sync", is_flag=True, help="Do not archive what is new first.")


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator."""

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


reading_flags = together(json_flag, no_sync_flag)
refs_argument = click.argument(
    "refs", nargs=-1, required=True, metavar="REF...", shell_complete=set_names
)
where_options = together(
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


def wants_raw(raw: bool | None, screen: TextIO | None = None) -> bool:
    """`screen` is where a person would see the text, if that is not standard output."""
    return (screen or sys.stdout).isatty() and not run_by_agent() if raw is None else raw


def piped_bytes() -> bytes:
    data = sys.stdin.buffer.read(LARGEST_INPUT + 1)
    if len(data) > LARGEST_INPUT:
        raise BadInput(
            f"Standard input is over {LARGEST_INPUT >> 20} MB, so none of it was used. "
            "Give it in smaller pieces."
        )
    return data


def read_piped() -> str:
    from memspace.client.api.machine import decode

    return decode(piped_bytes())


def expand_paths(_context: click.Context, parameter: click.Parameter, given: Any) -> Any:
    """A callback that does for paths what the shell does on every system but Windows."""
    if _SHELL_EXPANDS or not given:
        return given
    from glob import glob

    paths: list[str] = []
    for path in map(os.path.expanduser, [given] if isinstance(given, str) else given):
        paths += [path] if os.path.lexists(path) else sorted(glob(path, recursive=True)) or [path]
    if isinstance(given, str) and len(paths) > 1:
        raise click.BadParameter(f"{given} matches {len(paths)} files. Name one.", param=parameter)
    return paths[0] if isinstance(given, str) else tuple(paths)


def warn_if_not_synced(problem: str | None) -> None:
    if problem:
        say(f"memspace: not synced first: {problem}")


def finish_import(memory: "Memory") -> None:
    """For a command that would mislead, or do harm, with only the newest history."""
    if memory.context.is_importing:
        say("Waiting for the first sync to finish…")
        with progress_bar() as progress:
            memory.sync(progress)


def warn_if_store_is_behind(memory: "Memory") -> None:
    """After something was erased or withdrawn."""
    if pending := memory.context.store_is_behind():
        say(pending)


def open_memory(sync: bool = False, viewer: str | None = None, whole: bool = False) -> "Memory":
    """The memory, closed when the command ends. With `sync`, it is brought up to date first.

    With `whole` too, that waits even for a long import.
    """
    command = click.get_current_context()
    caller = command.ensure_object(Caller)
    memory = command.with_resource(caller.memory(run_by_agent()))
    memory.sets.keep_last_for_terminal(caller.seat())
    memory.sets.read_piped = cache(read_piped)
    memory.context.watch_embedding = lambda: progress_bar("Embedding", in_bytes=False)
    if sys.stderr.isatty() and not memory.context.agent:
        for line in memory.home.take_news():
            say(line)
    if sync:
        if whole:
            finish_import(memory)
        with progress_bar() as progress:
            problem = memory.freshen(progress)
        warn_if_not_synced(problem)
    if "no_sync" in command.params:  # every command that reads history
        from memspace.client.api.results import FORGOTTEN, all_is_forgotten

        if all_is_forgotten(memory.context):
            say(FORGOTTEN)
    return memory.seen_by(viewer) if viewer else memory
