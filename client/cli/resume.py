"""`resume`: going on with a session, from any device and in any agent."""

import subprocess
import sys

import click

from memspace.client.cli import options
from memspace.client.cli.options import open_memory
from memspace.client.cli.output import paint, print_result, say, warn_of_missing, warn_of_silence
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.plain_text import plain
from memspace.origin.ref import Ref


def _agents(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from memspace.client.resuming.agents import TARGETS

    return [name for name in TARGETS if name.startswith(typed)]


@click.command(epilog='Example: eval "$(memspace resume --in codex)"')
@click.argument("refs", nargs=-1, metavar="[REF]...", shell_complete=options.set_names)
@click.option(
    "--in",
    "agent",
    metavar="AGENT",
    shell_complete=_agents,
    help="claude, codex, gemini and so on. By default, the session's own.",
)
@click.option("--patch", is_flag=True, help="Only print its edits that this checkout lacks.")
@options.reading_flags
def resume(
    refs: tuple[str, ...], agent: str | None, patch: bool, as_json: bool, no_sync: bool
) -> None:
    """Print the command that goes on with a session here.

    By default, this project's latest on any device. Unless the agent still has the session, a new
    one is written from the redacted record.
    """
    from memspace.client.resuming import resume as resuming
    from memspace.client.resuming import session

    memory = open_memory(sync=not no_sync)
    context = memory.context
    if not refs:
        latest, devices = session.latest(context)
        warn_of_silence(devices)
        refs = (str(latest),)
    opened, missing = memory.sets.read_each(refs, lambda ref: session.opened(context, ref))
    warn_of_missing(missing)
    distinct = {each.session.ref: each for each in opened.values()}
    if patch:
        if len(distinct) > 1:
            raise BadInput(f"--patch takes one session, and this names {len(distinct)}.")
        _print_patch(resuming.patch_for(context, next(iter(distinct.values()))), as_json)
        return
    found = {ref: resuming.resume(context, each, agent) for ref, each in distinct.items()}
    for ref, each in found.items():
        for line in (*each.differences, *each.warnings):
            say(line)
        if each.patch and each.root and not as_json:
            _offer(each.patch, each.root, ref, may_ask=len(found) == 1)
    lines = (r.command + f"  # on {r.device}" * (not r.here) for r in found.values())
    for_each_ref = [found[each.session.ref] for each in opened.values()]
    print_result(for_each_ref, as_json, paint("\n".join(lines)))


def _print_patch(patch: str, as_json: bool) -> None:
    if as_json:
        print_result({"patch": patch}, as_json, "")
    elif not patch:
        say("There is no edit to apply to this checkout.")
    elif sys.stdout.isatty():
        sys.stdout.write(plain(patch))
    else:  # byte for byte, line endings too
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))


def _offer(patch: str, folder: str, ref: Ref, may_ask: bool) -> None:
    """All on standard error, since `eval` takes the output."""
    say(f"`memspace resume {ref} --patch` prints the missing edits, for `git apply`.")
    if not (may_ask and sys.stdin.isatty() and sys.stderr.isatty()) or options.run_by_agent():
        return
    click.echo(f"Apply them to {plain(folder)} now? [y/N] ", nl=False, err=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        return
    try:
        data = patch.encode(errors="surrogateescape")
        done = subprocess.run(["git", "apply"], input=data, cwd=folder, capture_output=True)
    except OSError as error:
        raise MemspaceError(f"Cannot run git: {error.strerror}. No file was changed.") from None
    problem = done.stderr.decode(errors="replace").strip()
    say(f"{problem}\nNo file was changed." if done.returncode else "Applied.")
