"""`init`, `run`, `pipe` and `shell`."""

import os
import sys

import click

from memspace.client.api import machine


@click.command(epilog='Example: eval "$(memspace init bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.option("--output", is_flag=True, help="Record output too, as `memspace shell` does.")
@click.option("--keys", is_flag=True, help="Bind Ctrl-R to search every device's commands.")
def init(shell: str, output: bool, keys: bool) -> None:
    """Print the hook that records a shell's commands.

    Load it at the end of ~/.bashrc or ~/.zshrc; in config.fish, write `memspace init fish |
    source`. A command that starts with a space is not recorded.
    """
    sys.stdout.buffer.write(os.fsencode(machine.shell_hook(shell, output, keys)))


@click.command(
    epilog="Example: memspace run -- make test",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...]) -> int:
    """Run a command, and record it with its output.

    Input, output, signals and the exit status are passed on.
    """
    return machine.record_command(command)


@click.command(epilog="Example: make test 2>&1 | memspace pipe")
@click.option("--command", metavar="TEXT", help="What wrote it. A hooked shell tells by itself.")
def pipe(command: str | None) -> None:
    """Pass standard input on, and record it as a command's output."""
    machine.record_pipe(command)


@click.command(epilog="Example: memspace shell zsh")
@click.argument("program", required=False, metavar="[SHELL]")
@click.option("--login", is_flag=True, help="Read the files that a login shell reads.")
def shell(program: str | None, login: bool) -> int:
    """Start a shell that records every command with its output.

    SHELL is bash, zsh or fish, or a path to one; by default $SHELL.
    """
    return machine.record_shell(program, login)
