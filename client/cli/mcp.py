"""`mcp`."""

import os
from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import dry_run_flag, json_flag
from memspace.client.cli.output import paint, print_json, say

if TYPE_CHECKING:
    from memspace.client.hosts.planning import Plan
    from memspace.client.mcp.server import Server

_hosts_argument = click.argument("hosts", nargs=-1, metavar="[HOST]...")


@click.group(epilog="Example: memspace mcp install --hook --skill")
def mcp() -> None:
    """Give coding agents this memory, over the Model Context Protocol."""


@mcp.command(epilog="Example: memspace mcp install claude codex --hook --dry-run")
@_hosts_argument
@click.option("--hook", is_flag=True, help="Also push memory at a start, prompt or error.")
@click.option("--skill", is_flag=True, help="Also teach the agent when to search and save.")
@dry_run_flag
@json_flag
def install(hosts: tuple[str, ...], hook: bool, skill: bool, dry_run: bool, as_json: bool) -> None:
    """Add memspace to agents' settings.

    HOST is claude, codex, gemini, cursor, vscode, opencode, qwen or copilot; by default, those
    found on this machine. The reading tools are allowed without a prompt. Other settings and
    comments are kept. If any file cannot be edited, none is.
    """
    from memspace.client.hosts.planning import plan

    _carry_out(plan(hosts, hook=hook, skill=skill), dry_run, as_json)


@mcp.command(epilog="Example: memspace mcp uninstall cursor")
@_hosts_argument
@dry_run_flag
@json_flag
def uninstall(hosts: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Take the server, its permission, the hooks and the skill out of agents' settings.

    By default, out of every HOST's.
    """
    from memspace.client.hosts.planning import plan_removal

    _carry_out(plan_removal(hosts), dry_run, as_json)


@mcp.command(epilog="Example: memspace mcp serve")
@click.option(
    "--roots", is_flag=True, help="If started in ~, use the folder that the editor has open."
)
def serve(roots: bool) -> None:
    """Speak MCP on standard input and output.

    The working directory is the agent's project.
    """
    from memspace.client.mcp import opening

    def load() -> "Server":
        from memspace.client.mcp.server import build_server
        from memspace.client.memory import Memory

        # Never closed: a sync may still be running, and ending the process in mid-sync is safe.
        return build_server(Memory(agent=True), roots)

    opening.serve(load)
    os._exit(0)  # an orderly exit could wait for ever for a lock that the sync's thread holds


def _carry_out(plan: "Plan", dry_run: bool, as_json: bool) -> None:
    if not dry_run:
        plan.apply()
    if as_json:
        print_json({"dry_run": dry_run, "changes": plan.changes, "advice": plan.advice})
        return
    for change in plan.changes:
        print(paint(change.describe(), dim=change.action == "keep"))
        if dry_run and change.command and change.action != "keep":
            print(paint(f"  {change.command}", dim=True))
    for line in plan.advice:
        say(line)
    if all(change.action == "keep" for change in plan.changes):
        say("There is nothing to change.")
    elif dry_run:
        say("This was a dry run: nothing was changed.")
    else:
        say("Done. An agent that is running needs a restart.")
