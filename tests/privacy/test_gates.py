import pytest

from memspace.privacy.rule import compiled, gate_of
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
    plain, regrouped = compiled("|".join(triggers)), compiled(gate_of(triggers))
    for rule in RULES:
        for template in (rule.example, rule.counter_example):
            data = fill(template)[0].encode()
            starts = {(m := gate.search(data)) and m.start() for gate in (plain, regrouped)}
            assert len(starts) == 1, template
