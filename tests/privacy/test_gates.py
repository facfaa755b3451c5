import pytest

from memspace.privacy.patterns import compiled, finder, gate_of
from memspace.privacy.scanner import RULES
from support.fake_secrets import fill


@pytest.mark.parametrize(
    ("trigger", "hits", "misses"),
    [
        ("(?:a|b)c|d", ["ac", "bc", "d"], ["a", "c"]),
        ("(?:a|b)?c", ["c"], ["a"]),
        ("(?:ab|c){2}", ["abc", "cc"], ["abb"]),
        (r"(?:(?:a|[|)])x|\()y", ["axy", "|xy", ")xy", "(y"], ["ax", "("]),
        (r"(?:\bab|cd)e", ["abe", r"\nabe", "xcde"], ["xabe"]),
        ("(?i:a|b)c", ["Ac", "Bc"], ["aC"]),
    ],
)
def test_a_gate_matches_what_its_trigger_does(trigger, hits, misses):
    gate = compiled(gate_of([trigger]))
    assert [text for text in hits + misses if gate.search(text.encode())] == hits


def test_regrouping_the_triggers_moves_no_match():
    triggers = [rule.trigger for rule in RULES]
    plain, regrouped = finder("|".join(triggers)), finder(gate_of(triggers))
    for rule in RULES:
        for template in (rule.example, rule.counter_example):
            data = fill(template)[0].encode()
            assert regrouped(data, 0) == plain(data, 0), template
