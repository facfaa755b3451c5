"""Compiles patterns with RE2, whose time is linear in the text whatever the pattern.

RE2 builds its automaton as it reads, and each new state costs a step for every alternative that
could start there. It merges alternatives that start alike, but only if they are neighbours.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import re2


def _options(encoding: Any) -> Any:
    options = re2.Options()
    options.encoding = encoding
    options.max_mem = 64 << 20
    options.log_errors = False
    return options


# The built-in rules read bytes, which keeps their automata small.
_BYTES = _options(re2.Options.Encoding.LATIN1)
_CHARACTERS = _options(re2.Options.Encoding.UTF8)


@cache
def compiled(pattern: str) -> Any:
    return re2.compile(f"(?m){pattern}".encode(), _BYTES)


def finder(pattern: str) -> Callable[[bytes, int], int]:
    """A function that gives the start of the first match from an offset on, or -1."""
    search = re2.compile(f"(?m){pattern}".encode(), _BYTES).search
    return lambda data, start: found.start() if (found := search(data, start)) else -1


def compiled_set(patterns: Iterable[str]) -> Any:
    """Its `Match` gives the indexes of all the patterns that occur in a text, in one pass."""
    together = re2.Set.SearchSet(_BYTES)
    for pattern in patterns:
        together.Add(f"(?m){pattern}".encode())
    together.Compile()
    return together


@cache
def users_pattern(pattern: str) -> Any:
    """Raises ValueError with the fault."""
    try:
        return re2.compile(pattern.encode(), _CHARACTERS)
    except re2.error as error:
        fault = error.args[0]
        message = fault.decode(errors="replace") if isinstance(fault, bytes) else fault
        raise ValueError(message) from None


_SYNTAX = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|[()|]")
# A gate also reads raw text, where colour may split a token or an escape be glued to it.
_ESCAPES = r"\x1b|\\u001[bB]|\\u0026"
_BOUNDARY = r"(?:\b|\\[nrt])"


def gate_of(triggers: Iterable[str]) -> str:
    """A pattern that matches wherever one of the triggers does."""
    choices = sorted({choice for trigger in triggers for choice in _choices(trigger)})
    words = [choice[2:] for choice in choices if choice.startswith(r"\b")]
    others = [choice for choice in choices if not choice.startswith(r"\b")]
    if words:
        others.append(rf"\b(?:{'|'.join(words)})")
    return "|".join([*others, _ESCAPES]).replace(r"\b", _BOUNDARY)


def _choices(pattern: str) -> Iterator[str]:
    """Its alternatives, with a leading group multiplied out: (?:a|b)c|d gives ac, bc and d."""
    for choice in _split(pattern)[0]:
        if choice.startswith("(?:"):
            heads, tail = _split(choice[3:])
            if not tail.startswith(("?", "*", "+", "{")):
                yield from (each for head in heads for each in _choices(head + tail))
                continue
        yield choice


def _split(pattern: str) -> tuple[list[str], str]:
    """The alternatives up to a bracket that closes nothing, and what follows that bracket."""
    choices: list[str] = []
    depth = start = 0
    for mark in _SYNTAX.finditer(pattern):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth < 0:
            return [*choices, pattern[start : mark.start()]], pattern[mark.end() :]
        if mark[0] == "|" and not depth:
            choices.append(pattern[start : mark.start()])
            start = mark.end()
    return [*choices, pattern[start:]], ""
