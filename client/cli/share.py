"""`share` and `origin`: who may read each workspace, and changes to one."""

from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options
from memspace.client.cli.options import open_memory, own_workspaces
from memspace.client.cli.output import paint, print_result
from memspace.client.text import listed
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.client.api.shares import Share, SharedWorkspace
    from memspace.client.memory import Memory

_what_and_whom = options.together(
    click.argument(
        "workspaces", nargs=-1, metavar="[WORKSPACE]...", shell_complete=options.workspace_names
    ),
    click.option("--all", "everything", is_flag=True, help="Every workspace."),
    click.option(
        "--with",
        "device",
        required=True,
        metavar="DEVICE",
        shell_complete=options.device_names,
        help="A paired device.",
    ),
    options.json_flag,
)


@click.group(epilog="Example: memspace share add --all --with laptop --copy")
def share() -> None:
    """Choose what your other devices may read."""


@share.command(epilog="Example: memspace share add --all --except payroll --with laptop --copy")
@_what_and_whom
@click.option(
    "--except", "excepting", multiple=True, metavar="WORKSPACE", help="With --all. Repeats."
)
@click.option("--copy", is_flag=True, help="Allow it to keep an offline copy.")
@click.option("--keep", is_flag=True, help="With --copy: let it stay beyond 90 silent days.")
@click.option("--docs", is_flag=True, help="Let it read the indexed documents too.")
@click.option("--expires", metavar="TIME", help="End the grant then: 12h, 7d, 2026-05-01, never.")
@options.no_sync_flag
def add(
    workspaces: tuple[str, ...],
    everything: bool,
    device: str,
    as_json: bool,
    excepting: tuple[str, ...],
    no_sync: bool,
    **terms: Any,
) -> None:
    """Let a device read these workspaces, redacted.

    --all covers later workspaces too. It never covers a private one, and covers `home` and
    `unplaced`, which mix all projects, only while nothing is held back. Sharing again sets --copy,
    --keep and --docs anew. An exception stays until you share that workspace by name, and an end
    until --expires gives another.
    """
    if excepting and (workspaces or not everything):
        raise BadInput("--except goes with --all, once for each workspace to leave out.")
    _require_one(workspaces, everything)
    memory = open_memory(sync=not no_sync)
    if not no_sync and not set(own_workspaces(memory)).issuperset(workspaces + excepting):
        memory.sync()  # a running node may be a moment behind a workspace that is brand new
    if everything:
        granted = memory.devices.share_all(device, excepting=excepting, **terms)
    else:
        granted = memory.devices.share(device, workspaces, **terms)
    print_result(granted, as_json, describe_share(granted))
    options.warn_if_store_is_behind(memory)


@share.command(epilog="Example: memspace share remove payroll --with laptop")
@_what_and_whom
def remove(workspaces: tuple[str, ...], everything: bool, device: str, as_json: bool) -> None:
    """Take a grant back, from the device's next call on.

    Where everything was shared, the workspaces named become exceptions.
    """
    _require_one(workspaces, everything)
    memory = open_memory() if everything else _memory_with(*workspaces)
    devices = memory.devices
    left = devices.unshare_all(device) if everything else devices.unshare(device, workspaces)
    print_result(left, as_json, describe_share(left))
    options.warn_if_store_is_behind(memory)


@share.command("list", epilog="Example: memspace share list --json")
@options.reading_flags
def list_shares(as_json: bool, no_sync: bool) -> None:
    """Show what each paired device may read."""
    shares = open_memory(sync=not no_sync).devices.shares()
    text = "\n".join(map(describe_share, shares))
    print_result(shares, as_json, text or "No device is paired. Run `memspace pair`.")


def _memory_with(*workspaces: str) -> "Memory":
    """An import may not have reached them yet. One that it has is kept back without waiting."""
    memory = open_memory(sync=True)
    names = {name.strip().lower().rpartition("/")[2] for name in workspaces}
    if not names.issubset(own_workspaces(memory)):
        options.finish_import(memory)
    return memory


def _require_one(workspaces: tuple[str, ...], everything: bool) -> None:
    if bool(workspaces) == everything:
        raise BadInput("Either name workspaces or give --all. `memspace origins` lists them.")


def describe_share(result: "Share") -> str:
    """Names on the same terms stand together. Those that depart from `--all` get a line each."""
    groups: dict[str, list[str]] = {}
    for workspace in result.workspaces:
        groups.setdefault(_terms(workspace, result), []).append(workspace.name)
    if result.all:
        usual = _terms(result, result)
        text = listed([*groups.pop(usual, []), "any later workspace"]) + usual
        text += f", but not {', '.join(result.withheld)}" if result.withheld else ""
        others = [f"  On other terms: {listed(names)}{terms}." for terms, names in groups.items()]
    else:
        text, others = "; ".join(listed(names) + terms for terms, names in groups.items()), []
    first = f"{paint(result.device, bold=True)} can read {text or 'nothing'}."
    return "\n".join(filter(None, [first, *others, result.advice()]))


def _terms(grant: "Share | SharedWorkspace", usual: "Share") -> str:
    """What it has, and what it lacks of the terms of `--all`."""
    end = grant.expires and f"until {grant.expires.astimezone():%Y-%m-%d %H:%M}"
    terms = [
        "with documents" if grant.docs else "no documents" * usual.docs,
        "may copy" if grant.copy else "no copy" * usual.copy,
        "for good" if grant.keep else "for 90 silent days" * (usual.keep and grant.copy),
        end or "no end" * bool(usual.expires),
    ]
    return f" ({', '.join(filter(None, terms))})" if any(terms) else ""


@click.group(epilog="Example: memspace origin private diary")
def origin() -> None:
    """Change one origin."""


@origin.command(epilog="Example: memspace origin private diary")
@click.argument("workspace", shell_complete=options.workspace_names)
@click.option("--off", is_flag=True, help="Make it an ordinary workspace again.")
def private(workspace: str, off: bool) -> None:
    """Keep a local workspace to itself.

    It is never shared, not even by `share add --all`, and agents in other projects never see it.
    That holds for what lies in its folder, and wherever the project is moved or cloned, on your
    other devices too.
    """
    memory = _memory_with(workspace)
    inside = memory.privacy.set_private(workspace, not off)
    print(f"{workspace} is {'no longer ' * off}private.")
    for line in memory.privacy.after_private(not off, inside):
        print(line)
    options.warn_if_store_is_behind(memory)


@origin.command(epilog="Example: memspace origin rename api-2 billing-api")
@click.argument("workspace", shell_complete=options.workspace_names)
@click.argument("name")
def rename(workspace: str, name: str) -> None:
    """Rename a local workspace. Its grants and refs go on working."""
    print(f"{workspace} is now {_memory_with(workspace).workspaces.rename(workspace, name)}.")


@origin.command(epilog="Example: memspace origin merge orders-2 orders")
@click.argument("workspace", shell_complete=options.workspace_names)
@click.argument("into")
@click.option("--yes", "-y", is_flag=True, help="Even if a device could then read more.")
def merge(workspace: str, into: str, yes: bool) -> None:
    """Fold one local workspace into another, after a project has moved.

    The result keeps the name and the grants of INTO, and is kept back from whoever either was
    kept back from. This cannot be undone.
    """
    memory = _memory_with(workspace, into)
    memory.workspaces.merge(workspace, into, widen=yes)
    print(f"{workspace} is now part of {into}.")
    options.warn_if_store_is_behind(memory)


@origin.command(epilog="Example: memspace origin unmount desk/experiments")
@click.argument("name", metavar="DEVICE/WORKSPACE")
def unmount(name: str) -> None:
    """Leave another device's origin out of searches and listings here."""
    open_memory().workspaces.unmount(name)
    print(f"{name} is unmounted.")


@origin.command(epilog="Example: memspace origin mount desk/experiments")
@click.argument("name", metavar="[DEVICE/WORKSPACE]", required=False)
def mount(name: str | None) -> None:
    """Bring an unmounted origin back, or list the unmounted ones."""
    workspaces = open_memory().workspaces
    if name is None:
        print("\n".join(workspaces.unmounted()) or "Nothing is unmounted.")
        return
    workspaces.mount(name)
    print(f"{name} is mounted.")
