"""`config`."""

import os
import sys

import click

from memspace.client.cli.options import json_flag
from memspace.client.cli.output import paint, print_json, say
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError


@click.group(epilog="Example: memspace config edit")
def config() -> None:
    """Show or edit the settings. None is needed."""


@config.command(epilog="Example: memspace config show --json")
@json_flag
def show(as_json: bool) -> None:
    """Print the settings in effect, defaults included."""
    from memspace.client.setup.settings import as_toml, effective_settings

    settings = effective_settings()
    if as_json:
        print_json(settings)
    else:
        print(paint(as_toml(settings)), end="")


@config.command(epilog="Example: EDITOR=nano memspace config edit")
def edit() -> None:
    """Edit the settings in $VISUAL or $EDITOR.

    They are checked before they are saved. An edit with a mistake is kept, and opened next time.
    """
    from memspace.client.setup.settings import Draft
    from memspace.node.system.config import ConfigError

    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise MemspaceError(f"There is no terminal. Set EDITOR, or edit {Home().config} yourself.")
    draft = Draft()
    if draft.resumed:
        say(f"Resuming the edit that was not saved. To drop it, delete {draft.path}.")
    while True:
        try:
            click.edit(filename=str(draft.path))
            print(paint(f"Saved {draft.target}." if draft.save() else "Nothing was changed."))
            return
        except click.ClickException as error:
            say(f"{error.message}. Check $VISUAL and $EDITOR.")
        except ConfigError as error:
            say(error.problem)
            if sys.stdin.isatty() and click.confirm("Edit it again?", default=True, err=True):
                continue
        raise MemspaceError("Nothing was saved. `memspace config edit` resumes your edit.")


@config.command(epilog="Example: memspace config path")
def path() -> None:
    """Print where the settings file is, or would be."""
    print(paint(Home().config))
