"""`origin`: changes to one origin."""

import click

from memspace.client.cli.completions import workspace_names
from memspace.client.cli.options import open_memory


@click.group(epilog="Example: memspace origin private diary")
def origin() -> None:
    """Change one origin."""


@origin.command(epilog="Example: memspace origin private diary")
@click.argument("workspace", shell_complete=workspace_names)
@click.option("--off", is_flag=True, help="Make it an ordinary workspace again.")
def private(workspace: str, off: bool) -> None:
    """Keep a local workspace to itself.

    It is never shared, not even by `share add --all`, and agents in other projects never see it.
    That holds for what lies in its folder, and wherever the project is moved or cloned.
    """
    inside = open_memory(sync=True).privacy.set_private(workspace, not off)
    print(f"{workspace} is {'no longer ' * off}private.")
    if inside:
        print(
            f"{'Still' if off else 'Also'} private, in its folder or project: {', '.join(inside)}."
        )


@origin.command(epilog="Example: memspace origin rename api-2 billing-api")
@click.argument("workspace", shell_complete=workspace_names)
@click.argument("name")
def rename(workspace: str, name: str) -> None:
    """Rename a local workspace. Its grants and refs go on working."""
    print(f"{workspace} is now {open_memory(sync=True).workspaces.rename(workspace, name)}.")


@origin.command(epilog="Example: memspace origin merge orders-2 orders")
@click.argument("workspace", shell_complete=workspace_names)
@click.argument("into")
@click.option("--yes", "-y", is_flag=True, help="Even if a device could then read more.")
def merge(workspace: str, into: str, yes: bool) -> None:
    """Fold one local workspace into another, after a project has moved.

    The result keeps the name and the grants of INTO, and is kept back from whoever either was
    kept back from. This cannot be undone.
    """
    open_memory(sync=True).workspaces.merge(workspace, into, widen=yes)
    print(f"{workspace} is now part of {into}.")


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
