import pytest

from memspace.privacy.redactor import Redactor
from memspace.privacy.repeats import find_repeats, repeatable
from memspace.privacy.spans import Span, mask
from support.fake_secrets import password, random_text


def learned_from(text):
    return repeatable(text, Redactor().find(text))


def test_a_value_seen_once_is_found_bare_even_through_colour():
    secret = password()
    values = learned_from(f"PASSWORD={secret[:4]}\x1b[1m{secret[4:]}")
    assert values == {secret: "password"}
    text = f"try {secret}, \x1b[31m{secret[:9]}\x1b[0m{secret[9:]}!"
    assert mask(text, find_repeats(text, values)) == (
        "try [REDACTED:password], \x1b[31m[REDACTED:password]!"
    )


@pytest.mark.parametrize(
    "value",
    [
        *("postgres", "password1", "Password123!", "localhost", "12345678", "x7Qz", "dev-server"),
        *("handling**", "form.Value()"),
    ],
)
def test_short_and_common_values_are_not_repeated(value):
    assert repeatable(value, [Span(0, len(value), "password")]) == {}


@pytest.mark.parametrize("value", ["Walrus2031!", "correct-horse-battery-staple", "x7Qz9kVw"])
def test_distinctive_values_are_repeated(value):
    assert repeatable(value, [Span(0, len(value), "password")]) == {value: "password"}


@pytest.mark.parametrize("line_break", ["\n", "\\n", "\r\n  ", "\n+"])
def test_a_private_key_is_repeated_by_its_rows(line_break):
    rows = [random_text(64, seed) for seed in range(3)]
    text = line_break.join(["-----BEGIN PRIVATE " + "KEY-----", *rows])
    assert learned_from(text) == dict.fromkeys(rows, "private-key")


def test_a_mask_is_not_masked_again():
    assert find_repeats("[REDACTED:github-token]", {"github-token": "password"}) == []
