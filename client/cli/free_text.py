"""Tells a command's options from its text, where that text is often a command line itself."""

import re

import click

_ARGUMENTS = ("query", "text", "error")
"""The names of the arguments that take any words."""
_OPTION = re.compile(r"--?[A-Za-z][\w-]*(?:=.*)?", re.DOTALL)
_SHORTEST_MISTYPED = len("--here")


def takes_free_text(command: click.Command) -> bool:
    return any(isinstance(p, click.Argument) and p.name in _ARGUMENTS for p in command.params)


def with_text_last(command: click.Command, context: click.Context, given: list[str]) -> list[str]:
    """The same arguments, with all that is text after a `--`.

    A near miss of an option is left among the options, for click to correct.
    """
    if isinstance(command, click.Group) and given:
        member = command.get_command(context, given[0])
        return [given[0], *with_text_last(member, context, given[1:])] if member else given
    if not takes_free_text(command):
        return given
    known = {
        name: option
        for option in command.get_params(click.Context(command, context))
        if isinstance(option, click.Option)
        for name in (*option.opts, *option.secondary_opts)
    }
    options: list[str] = []
    text: list[str] = []
    rest = list(given)
    while rest and rest[0] != "--":
        length = _option_length(rest, known, bool(text))
        if length > len(rest):  # its value is missing, and `--` must not become that
            return [*options, *rest]
        (options if length else text).extend(rest[: length or 1])
        del rest[: length or 1]
    if text and not rest and all(map(_OPTION.fullmatch, text)):
        return given  # no word says that they are text
    return [*options, "--", *text, *rest[1:]]


def _option_length(words: list[str], known: dict[str, click.Option], follows_text: bool) -> int:
    """How many of the first words are an option and its value. None are, if they start as text."""
    if not _OPTION.fullmatch(words[0]):
        return 0
    is_long = words[0].startswith("--")
    name = words[0].partition("=")[0] if is_long else words[0][:2]
    attached = words[0][len(name) :]
    near = (option for real, option in known.items() if _is_one_slip(name, real))
    if not (option := known.get(name) or next(near, None)):
        return 0
    if option.is_flag:
        return int(is_long or not attached)  # `ls -hl` asks for no help
    value = [attached.removeprefix("=")] if attached else words[1:2]
    is_sure = name in known and (is_long or not (follows_text or attached))
    return (1 if attached else 2) if is_sure or (value and _accepts(option, value[0])) else 0


def _accepts(option: click.Option, value: str) -> bool:
    """`get pods -n prod` sets no limit, and `status --short` no order."""
    try:
        option.type.convert(value, option, None)
    except click.BadParameter:
        return False
    return not value.startswith("-")


def _is_one_slip(typed: str, real: str) -> bool:
    """One letter more, fewer or other, or two that changed places."""
    if len(real) < _SHORTEST_MISTYPED:
        return False
    pairs = enumerate(zip(typed, real, strict=False))
    same = next((n for n, (a, b) in pairs if a != b), min(len(typed), len(real)))
    a, b = typed[same:], real[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]
