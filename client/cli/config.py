"""`config` and `completions`."""

import os
import sys

import click

from memspace.client.api.machine import Home, config_problem
from memspace.client.cli.options import json_flag
from memspace.client.cli.output import paint, print_result, say
from memspace.origin.errors import MemspaceError


@click.group(epilog="Example: memspace config edit")
def config() -> None:
    """Show or edit the settings. None is needed."""


@config.command(epilog="Example: memspace config show --json")
@json_flag
def show(as_json: bool) -> None:
    """Print the settings in effect, defaults included."""
    from memspace.client.setup.settings import as_toml, effective_settings

    for other in Home().misplaced_configs():
        say(f"{other} is not read. If it holds your settings, move them to {Home().config}.")
    settings = effective_settings()
    print_result(settings, as_json, paint(as_toml(settings)).removesuffix("\n"))


@config.command(epilog="Example: EDITOR=nano memspace config edit")
def edit() -> None:
    """Edit the settings in $VISUAL or $EDITOR.

    They are checked before they are saved. An edit with a mistake is kept, and opened next time.
    """
    from memspace.client.setup.settings import Draft

    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise MemspaceError(f"There is no terminal. Set EDITOR, or edit {Home().config} yourself.")
    draft = Draft()
    if draft.resumed:
        say(f"Resuming the edit that was not saved. To drop it, delete {draft.path}.")
    while True:
        try:
            click.edit(filename=str(draft.path))
        except click.ClickException as error:
            say(f"{error.message}. Check $VISUAL and $EDITOR.")
            break
        if (problem := config_problem(draft.path)) is None:
            print(paint(f"Saved {draft.target}." if draft.save() else "Nothing was changed."))
            return
        say(problem)
        if not (sys.stdin.isatty() and click.confirm("Edit it again?", default=True, err=True)):
            break
    raise MemspaceError("Nothing was saved. `memspace config edit` resumes your edit.")


@config.command(epilog="Example: memspace config path")
def path() -> None:
    """Print where the settings file is, or would be."""
    print(paint(Home().config))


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
