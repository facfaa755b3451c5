import hashlib
from pathlib import Path

import pytest

from memspace.privacy import redactor as redactor_module
from memspace.privacy.matching import apply_rule
from memspace.privacy.redactor import RULES_VERSION, Redactor
from memspace.privacy.scanner import RULES
from memspace.privacy.vendor_rules import VENDOR_RULES
from support.fake_secrets import fill

REDACTOR = Redactor()
SEEDS = range(20)
CASES = [
    line.replace("⏎", "\n").replace("␛", "\x1b")
    for name in ("cases.txt", "look_alikes.txt")
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n")
    if line and not line.startswith("# ")
]
RULE_IDS = [f"{rule.kind}-{number}" for number, rule in enumerate(RULES)]


def leaks(template, seed):
    text, secrets = fill(template, seed)
    redacted = REDACTOR.redact(text)
    pieces = (secret[i : i + 8] for secret in secrets for i in range(max(len(secret) - 7, 1)))
    return any(piece in redacted for piece in pieces)


def assert_masked(template):
    # Now and then a random value reads as words, and is taken for an identifier.
    assert sum(leaks(template, seed) for seed in SEEDS) <= 2, template


def assert_untouched(template):
    for seed in SEEDS:
        text, _ = fill(template, seed)
        assert REDACTOR.redact(text) == text


@pytest.mark.parametrize("rule", RULES, ids=RULE_IDS)
def test_rule_masks_its_example_and_spares_its_counter_example(rule):
    examples = [fill(rule.example, seed)[0].encode() for seed in SEEDS]
    assert sum(any(apply_rule(rule, data, 0, len(data))) for data in examples) >= len(SEEDS) - 2
    assert_masked(rule.example)
    assert_untouched(rule.counter_example)


def test_vendor_tokens_are_named_after_their_vendor():
    assert len({rule.kind for rule in VENDOR_RULES}) >= 80
    for rule in VENDOR_RULES:
        assert REDACTOR.redact(f"({fill(rule.example, 1)[0]})") == f"([REDACTED:{rule.kind}])"


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_case(case):
    (assert_masked if fill(case)[1] else assert_untouched)(case)


def test_changed_rules_come_with_a_new_version():
    """If the change can alter what is masked, raise RULES_VERSION. Then pin the new digest."""
    digest = hashlib.sha256()
    for path in sorted(Path(redactor_module.__file__).parent.glob("*.py")):
        lines = [line.strip() for line in path.read_text(encoding="utf-8").splitlines()]
        digest.update("".join(line for line in lines if not line.startswith("#")).encode())
    assert (RULES_VERSION, digest.hexdigest()[:12]) == (8, "c4affa3faa22")
