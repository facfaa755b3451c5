from urllib.parse import quote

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
    assert repeatable(value, [Span(0, len(value), "password")])[value] == "password"


@pytest.mark.parametrize("line_break", ["\n", "\\n", "\r\n  ", "\n+"])
def test_a_private_key_is_repeated_by_its_rows(line_break):
    rows = [random_text(64, seed) for seed in range(3)]
    text = line_break.join(["-----BEGIN PRIVATE " + "KEY-----", *rows])
    assert learned_from(text) == dict.fromkeys(rows, "private-key")


def test_a_mask_is_not_masked_again():
    assert find_repeats("[REDACTED:github-token]", {"github-token": "password"}) == []


HUMAN = [
    "Acme@" + "2024",
    "hunter" + "22",
    "sunshine" + "1",
    "correct-" + "horse-9",
    "Monkey" + "#1x",
    "sunshine" + "!",
]


@pytest.mark.parametrize("value", HUMAN)
@pytest.mark.parametrize("place", ["DB_PASSWORD={}", "postgres://u:{}@h/db", "JWT_SECRET={}"])
def test_a_password_that_a_person_chose_is_repeated(place, value):
    assert value in learned_from(place.format(value if "=" in place else quote(value)))


@pytest.mark.parametrize("place", ["passwd {}", "machine ftp.test login ana password {}"])
def test_a_word_and_its_mark_are_repeated_where_no_sentence_could_end(place):
    assert HUMAN[-1] in learned_from(place.format(HUMAN[-1]))


def test_a_short_password_is_repeated_only_as_a_word():
    text = r"{0}, a\n{0} -p{0} %3D{0} head{0} {0}0".format(HUMAN[1])
    masked = mask(text, find_repeats(text, {HUMAN[1]: "x"}))
    assert masked == r"{0}, a\n{0} -p{0} %3D{0} head{1} {1}0".format("[REDACTED:x]", HUMAN[1])


@pytest.mark.parametrize("found", range(4))
def test_a_password_is_known_in_each_spelling(found):
    spellings = [password().join(marks) for marks in (("a$", '"b'), ("a%24", "%22b"))]
    spellings += [password().join(marks) for marks in (("a$", r"\"b"), (r"a\$", r"\"b"))]
    value = spellings[found]
    assert set(spellings) <= set(repeatable(value, [Span(0, len(value), "password")]))


@pytest.mark.parametrize(
    "text",
    [
        "secret: kube-prometheus-stack-grafana",
        "client_secret: AZURE_CLIENT_SECRET_V2",
        "DB_PASSWORD=VAULT_ORDERS_DB_V2",
        "DB_PASSWORD=orders-db-password-v2",
        "DB_PASSWORD=" + "sunshine",
        "# log in as user anonymous, passwd " + "anonymous@",
        *(f"OLDPWD={path}" for path in ("/srv/k8s/v2x9", "/tmp/tmp.Xk3fQ9a2bZ", "/c/Users/JS/w3")),
    ],
)
def test_names_paths_and_plain_words_are_not_repeated(text):
    assert learned_from(text) == {}
