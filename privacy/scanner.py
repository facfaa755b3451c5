"""Runs the built-in rules at the speed of two automata.

A family's gate skips ordinary text. Only where it stops are the triggers told apart, and only
the rules that they name are compiled and run.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, repeat
from operator import add
from typing import Any, NamedTuple

from memspace.privacy.block_rules import BLOCK_RULES
from memspace.privacy.command_rules import COMMAND_RULES
from memspace.privacy.name_rules import NAME_GATE, NAME_RULES
from memspace.privacy.rule import Rule, compiled, compiled_set, gate_of
from memspace.privacy.spans import Span, encode
from memspace.privacy.vendor_rules import UNKNOWN_VENDOR_RULE, VENDOR_RULES
from memspace.privacy.web_rules import WEB_RULES


class Family(NamedTuple):
    """Rules, and one pattern that matches wherever one of them could."""

    gate: str
    rules: tuple[Rule, ...]
    per_set: int  # how many triggers share an automaton: the states of loose ones multiply


_SHAPE_RULES = (*VENDOR_RULES, *BLOCK_RULES, *WEB_RULES, *COMMAND_RULES)
_SHAPE_TRIGGERS = [rule.trigger for rule in _SHAPE_RULES]
_HIDDEN = r"[\x00\x08]"  # with the escape character, what gives a text a visible form
_LOOSE_RULES = (*NAME_RULES, UNKNOWN_VENDOR_RULE)

# One gate for both would need the product of their states, which is more than RE2 can cache.
FAMILIES = (
    Family(gate_of([*_SHAPE_TRIGGERS, _HIDDEN]), _SHAPE_RULES, per_set=len(_SHAPE_RULES)),
    Family(gate_of([NAME_GATE, UNKNOWN_VENDOR_RULE.trigger]), _LOOSE_RULES, per_set=9),
)
RULES = tuple(rule for family in FAMILIES for rule in family.rules)


Leads = dict[int, int]  # a family's number -> the byte offset at which its gate first stopped

_GATES = [compiled(family.gate).search for family in FAMILIES]
_LOOK_AHEAD = 120  # how far past its first line a trigger may reach
_SEPARATOR = "\r\n"  # after a lone \n, a text's last backslash would continue its line


def find_leads(texts: Sequence[str]) -> dict[int, Leads]:
    """By index, the texts that may hold a secret. One search covers them all."""
    joined = _SEPARATOR.join(texts).encode("utf-8", "surrogatepass")
    found: dict[int, Leads] = {}
    starts: list[int] = []
    for family, gate in enumerate(_GATES):
        stop = gate(joined)
        while stop:
            place = stop.start()
            starts = starts or _starts(texts, is_ascii=joined.isascii())
            index = bisect_right(starts, place) - 1
            found.setdefault(index, {})[family] = place - starts[index]
            stop = index + 1 < len(texts) and gate(joined, starts[index + 1])
    return found


def scan(data: bytes, leads: Leads) -> list[Span]:
    """Byte spans, which may overlap, in the order of their rules."""
    runs = sorted(run for family, lead in leads.items() for run in _runs(data, family, lead))
    if not runs:
        return []
    from memspace.privacy.matching import apply_rule  # clean text never pays for this import

    return [
        span
        for family, index, start, end in runs
        for span in apply_rule(FAMILIES[family].rules[index], data, start, end)
    ]


def _starts(texts: Sequence[str], *, is_ascii: bool) -> list[int]:
    lengths = map(len, texts) if is_ascii else map(len, map(encode, texts))
    return list(accumulate(map(add, lengths, repeat(len(_SEPARATOR))), initial=0))


@cache
def _trigger_sets(family: int) -> list[tuple[int, Any]]:
    """Each with the index of its first rule."""
    _, rules, size = FAMILIES[family]
    return [
        (first, compiled_set(rule.trigger for rule in rules[first : first + size]))
        for first in range(0, len(rules), size)
    ]


def _runs(data: bytes, family: int, lead: int) -> Iterator[tuple[int, int, int, int]]:
    """Which of the family's rules to run on which stretch of the text."""
    started = set()
    end = data.rfind(b"\n", 0, lead) + 1
    while end < len(data) and (stop := _GATES[family](data, end)):
        place = stop.start() + 1
        start = data.rfind(b"\n", 0, place) + 1
        end = data.find(b"\n", place) + 1 or len(data)
        line, sets = data[start : end + _LOOK_AHEAD], _trigger_sets(family)
        for index in [first + hit for first, each in sets for hit in each.Match(line) or ()]:
            if not FAMILIES[family].rules[index].multiline:
                yield family, index, start, end
            elif index not in started:
                started.add(index)
                yield family, index, 0, len(data)
