"""The `memspace` command. Each subcommand's module is imported only when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

import click

from memspace.client.cli.caller import Caller
from memspace.client.cli.free_text import takes_free_text, with_text_last
from memspace.origin.errors import BadInput, MemspaceError, explained

INTERRUPTED = 130
_NO_SUCH_COMMAND = "`memspace --help` lists them. To look for it, use `memspace search`."
_EVERYDAY = ("search", "history", "fix", "why", "digest", "resume", "show", "setup")
"""`--help` describes these, and only names the others, so that it fits one screen."""
SECTIONS = {
    "Get started": ("setup", "doctor", "config", "completions", "demo"),
    "Find and read": (
        *("browse", "web", "search", "show", "sessions", "origins", "digest", "usage", "export"),
    ),
    "Results": ("filter", "copy", "resume", "star", "sets"),
    "This machine": (
        *("sync", "status", "sources", "index", "embed", "import", "parse", "backup", "restore"),
    ),
    "Terminal": ("history", "init", "run", "pipe", "shell"),
    "Devices": (
        "pair",
        "share",
        "device",
        "origin",
        "node",
        "hub",
        "store",
        "push",
        "pull",
        "token",
    ),
    "Privacy": ("secrets", "audit", "forget", "redact", "publish"),
    "Agents": ("recall", "note", "decisions", "why", "fix", "mcp", "hook", "eval"),
}
_FAMILIES = {
    "backup": ("restore",),
    "config": ("completions",),
    "device": ("pull",),
    "lessons": ("decisions", "why"),
    "notes": ("recall", "note"),
    "privacy": ("secrets", "audit", "forget", "redact"),
    "results": ("copy", "star", "sets"),
    "search": ("filter", "sessions", "origins", "browse"),
    "setup": ("doctor",),
    "share": ("origin",),
    "show": ("export", "publish"),
    "store": ("push",),
    "sync": ("status", "sources", "index", "embed", "import", "parse"),
    "terminal": ("init", "run", "pipe", "shell"),
}
"""By module of this package, the commands in it besides the one of its own name."""

_MODULES = {name: name for names in SECTIONS.values() for name in names}
_MODULES |= {name: module for module, names in _FAMILIES.items() for name in names}
_PAGED = (
    "audit",
    "decisions",
    "filter",
    "fix",
    "history",
    "search",
    "sessions",
    "show",
    "sources",
    "why",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"memspace.client.cli.{_MODULES[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if word not in _MODULES and not word.startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            close = " or ".join(
                f"`memspace {name}`" for name in get_close_matches(word, _MODULES, 2, 0.7)
            )
            advice = f"Did you mean {close}?" if close else _NO_SUCH_COMMAND
            if word == "help":
                advice = "Use `memspace --help`, or `memspace COMMAND --help`."
            elif word == "version":
                advice = "Use `memspace --version`."
            raise BadInput(f"There is no command {word[:40]!r}. {advice}")
        if not ctx.resilient_parsing:
            args = with_text_last(self, ctx, args)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # left to click, `memspace export | head` would be a failure
            _discard_output()
            return 0
        except click.NoSuchOption as error:
            if error.ctx and takes_free_text(error.ctx.command):
                hint = "If it is part of the text, put `--` before the text, after any options."
                raise click.UsageError(f"{error.format_message()}\n{hint}", error.ctx) from None
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = filter(None, (self.get_command(ctx, name) for name in _EVERYDAY))
        everyday = [(str(command.name), command.get_short_help_str(67)) for command in commands]
        others = [
            (title, " ".join(name for name in names if name not in _EVERYDAY))
            for title, names in SECTIONS.items()
        ]
        for rows in (everyday, others):
            formatter.write_paragraph()
            with formatter.indentation():
                formatter.write_dl(rows)


@click.group(
    "memspace",
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    options_metavar="[--version]",
    epilog="`memspace COMMAND --help` has an example. With no command, it browses.",
)
@click.version_option(package_name="memspace")
@click.pass_context
def cli(context: click.Context) -> None:
    """One memory for you and your coding agents, across all your machines."""
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if context.invoked_subcommand in _PAGED and on_terminal:
        from memspace.client.cli.output import paged

        context.with_resource(paged(context.ensure_object(Caller)))
    elif context.invoked_subcommand is None:
        if on_terminal:
            from memspace.client.cli.search import browse

            context.invoke(browse)
        else:
            print(context.get_help())


def _discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> NoReturn:
    """Runs the command in this process."""
    gc.set_threshold(50_000)  # importing and parsing make many objects, and next to no cycles
    atexit.register(gc.freeze)  # or Python looks through them all once more on its way out
    caller = Caller()
    status = run(sys.argv[1:], caller)
    finish(status, caller.to_page)


def run(arguments: list[str], caller: Caller) -> int:
    """Returns the exit status."""
    # On Windows, click would expand `%NAME%`, `~` and `*` in queries and notes too.
    return _status_of(
        lambda: cli.main(
            arguments, "memspace", standalone_mode=False, windows_expand_args=False, obj=caller
        )
    )


def finish(status: int, to_page: str) -> NoReturn:
    sys.exit((_status_of(lambda: _page(to_page)) if to_page else 0) or status)


def _page(text: str) -> None:
    os.environ.setdefault("LESS", "-FRX")  # in colour, and the numbered hits stay on screen
    click.echo_via_pager(text.removesuffix("\n"))  # a pager that lacks colour gets none


def _status_of(action: Callable[[], object]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    try:
        status = action()
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        status = 0
    except (MemspaceError, OSError) as error:
        from memspace.origin.plain_text import plain

        print(f"memspace: {plain(explained(error))}", file=sys.stderr)
        status = 2 if isinstance(error, BadInput) else 1
    try:
        sys.stdout.flush()  # what was printed before a failure
    except OSError:
        _discard_output()
    return status if isinstance(status, int) else 0
