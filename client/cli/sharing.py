"""`memspace share`: which workspaces each paired device may read."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.completions import device_names, workspace_names
from memspace.client.cli.options import json_flag, no_sync_flag, open_memory, options
from memspace.client.cli.output import paint, print_json
from memspace.origin.errors import BadInput

if TYPE_CHECKING:
    from memspace.client.api.devices import Share, SharedWorkspace

_what_and_whom = options(
    click.argument(
        "workspaces", nargs=-1, metavar="[WORKSPACE]...", shell_complete=workspace_names
    ),
    click.option("--all", "everything", is_flag=True, help="Every workspace."),
    click.option(
        "--with",
        "device",
        required=True,
        metavar="DEVICE",
        shell_complete=device_names,
        help="A paired device.",
    ),
    json_flag,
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
@click.option("--docs", is_flag=True, help="Let it read the indexed documents too.")
@click.option("--expires", metavar="TIME", help="End the grant then: 12h, 7d, 2026-05-01, never.")
@no_sync_flag
def add(
    workspaces: tuple[str, ...],
    everything: bool,
    device: str,
    as_json: bool,
    excepting: tuple[str, ...],
    copy: bool,
    docs: bool,
    expires: str | None,
    no_sync: bool,
) -> None:
    """Let a device read these workspaces, redacted.

    --all covers later workspaces too. It never covers a private one, and covers `home` and
    `unplaced`, which mix all projects, only while nothing is held back. Sharing again sets --copy
    and --docs anew. An exception stays until you share that workspace by name, and an end until
    --expires gives another.
    """
    if excepting and (workspaces or not everything):
        raise BadInput("--except goes with --all, once for each workspace to leave out.")
    _require_one(workspaces, everything)
    memory = open_memory(sync=not no_sync)
    known = {workspace.name for workspace in memory.history.workspaces()}
    if not no_sync and not known.issuperset(workspaces + excepting):
        memory.sync()  # a running node may be a moment behind a workspace that is brand new
    if everything:
        granted = memory.devices.share_all(
            device, excepting=excepting, copy=copy, docs=docs, expires=expires
        )
    else:
        granted = memory.devices.share(device, workspaces, copy=copy, docs=docs, expires=expires)
    _report(granted, as_json)


@share.command(epilog="Example: memspace share remove payroll --with laptop")
@_what_and_whom
def remove(workspaces: tuple[str, ...], everything: bool, device: str, as_json: bool) -> None:
    """Take a grant back, from the device's next call on.

    Where everything was shared, the workspaces named become exceptions.
    """
    _require_one(workspaces, everything)
    devices = open_memory(sync=not everything).devices
    left = devices.unshare_all(device) if everything else devices.unshare(device, workspaces)
    _report(left, as_json)


@share.command("list", epilog="Example: memspace share list --json")
@json_flag
@no_sync_flag
def list_shares(as_json: bool, no_sync: bool) -> None:
    """Show what each paired device may read."""
    shares = open_memory(sync=not no_sync).devices.shares()
    if as_json:
        print_json(shares)
    else:
        lines = [describe_share(one) for one in shares]
        print("\n".join(lines) or "No device is paired. Run `memspace pair`.")


def _require_one(workspaces: tuple[str, ...], everything: bool) -> None:
    if bool(workspaces) == everything:
        raise BadInput("Either name workspaces or give --all. `memspace origins` lists them.")


def _report(result: "Share", as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(describe_share(result))


def describe_share(result: "Share") -> str:
    """Names that are shared on the same terms stand together."""
    by_terms: dict[str, list[str]] = {}
    for workspace in result.workspaces:
        by_terms.setdefault(_terms(workspace), []).append(workspace.name)
    if result.all:
        by_terms.setdefault(_terms(result), []).append("any later workspace")
    text = "; ".join(_joined(names) + terms for terms, names in by_terms.items())
    if result.withheld:
        text += f", but not {', '.join(result.withheld)}"
    text = f"{paint(result.device, bold=True)} can read {text or 'nothing'}."
    return "\n".join(filter(None, [text, result.advice()]))


def _terms(grant: "Share | SharedWorkspace") -> str:
    terms = ["with documents"] * grant.docs + ["may copy"] * grant.copy
    if grant.expires:
        terms.append(f"until {grant.expires.astimezone():%Y-%m-%d %H:%M}")
    return f" ({', '.join(terms)})" if terms else ""


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
