import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from memspace.node.sources.kit.values import describe_arguments
from memspace.privacy.redactor import BadPattern, Redactor
from memspace.privacy.scanner import RULES
from memspace.privacy.spans import Span, mask, merge
from support.fake_secrets import fill, github_token, password, random_text

REDACTOR = Redactor()
TOKEN, PASSWORD = github_token(), password()
EXAMPLES = [fill(text)[0] for rule in RULES for text in (rule.example, rule.counter_example)]
GLUE = [
    "",
    " ",
    "\n",
    "\r\n",
    "\\n",
    "\\",
    '"',
    "=",
    ":",
    "é密😀",
    "\udcff",
    "\x1b[0m",
    "[REDACTED:x]",
]


def jumbles(count):
    """Pieces of the rules' examples, cut anywhere and glued with awkward characters."""
    chance = random.Random(count)
    for _ in range(count):
        pieces = []
        for example in chance.choices(EXAMPLES[-200:] + EXAMPLES[:10], k=4):
            start, end = sorted(chance.choices(range(len(example) + 1), k=2))
            pieces += [
                chance.choice([example, example[start:], example[:end]]),
                chance.choice(GLUE),
            ]
        yield "".join(pieces)


@pytest.mark.parametrize(
    ("template", "kind"),
    [
        ("DB_PASSWORD={} ./run", "password"),
        ('{{"password": "{}", "port": 1}}', "password"),
        ('{{\\"password\\": \\"{}\\"}}', "password"),
        ("connect(password='{}')", "password"),
        ("Server=db;Password={};Encrypt=true", "password"),
        ("https://a.test/?user=ana&password={}&next=1", "password"),
        ("postgres://ana:{}@db.test/shop", "url-password"),
        ("https://oauth2:{}@git.test/a.git", "url-password"),
        ("host=db password={} sslmode=require", "password"),
        ("The password is {}.", "password"),
        ("helm install --set auth.password={},auth.database=shop", "password"),
        ("jdbc:sqlserver://db:1433;password={};user=ana@corp", "password"),
        ("\ufeffPASSWORD={}\r\nHOST=db\r\n", "password"),
        ("é密😀\udcff password: {} \udc80", "password"),
        ("\x1b[1mpassword\x1b[0m=\x1b[31m{}\x1b[0m", "password"),
    ],
)
def test_only_the_value_is_masked(template, kind):
    assert REDACTOR.redact(template.format(PASSWORD)) == template.format(f"[REDACTED:{kind}]")


def test_a_token_is_found_through_colour_and_after_an_escape():
    assert REDACTOR.redact(f"{TOKEN[:2]}\x1b[1m{TOKEN[2:]}") == "[REDACTED:github-token]"
    key = "sk-" + random_text(48)
    assert REDACTOR.redact(json.dumps(f"a\n{key}\nb")) == '"a\\n[REDACTED:openai-key]\\nb"'


def test_a_long_value_is_masked_to_its_end():
    value = random_text(5000)
    for template in ("secret={} x", 'secret: "{}" x', 'secret: "{} x'):
        assert REDACTOR.redact(template.format(value)) == template.format("[REDACTED:secret]")


def test_a_private_key_without_an_end_spares_what_follows():
    header = "-----BEGIN PRIVATE " + "KEY-----"
    text = f"{header}\n{random_text(64, 1)}\n{random_text(64, 2)}\n$ git status"
    assert REDACTOR.redact(text) == f"{header}\n[REDACTED:private-key]\n$ git status"


def test_structured_input_is_read_with_its_keys():
    arguments = {
        "env": {"DB_PASSWORD": password(1)},
        "headers": [{"name": "X-Api-Key", "value": password(2)}],
        "argv": ["login", "--password", password(3)],
        "script": f"cd app\nexport SECRET={password(4)}\n",
    }
    redacted = REDACTOR.redact(describe_arguments(arguments))
    assert redacted.count("[REDACTED:") == 4
    assert not any(password(seed) in redacted for seed in range(1, 5))


@pytest.mark.parametrize("redactor", [REDACTOR, Redactor({"caps": r"\b[A-Z]{8}", "n": r"(\d)\W"})])
def test_redaction_is_idempotent_and_spans_are_orderly(redactor):
    for text in jumbles(1500):
        spans = redactor.find(text)
        assert all(0 <= start < end <= len(text) for start, end, _ in spans)
        assert all(first.end <= second.start for first, second in pairwise(spans))
        assert redactor.find(mask(text, spans)) == []


def test_find_each_is_find_for_each():
    texts = [piece for text in jumbles(1000) for piece in (text, "", "plain", "password:")]
    assert REDACTOR.find_each(texts) == [REDACTOR.find(text) for text in texts]
    assert REDACTOR.find_each([]) == []


@pytest.mark.parametrize("hidden", ["\0", "\b", "\x1b(B"])
def test_one_text_of_many_is_read_in_its_visible_form(hidden):
    wide = hidden.join(TOKEN)
    assert REDACTOR.find_each(["plain", wide]) == [[], [Span(0, len(wide), "github-token")]]


def test_a_snippet_cut_through_a_mask_is_left_alone():
    text = REDACTOR.redact(
        f"DB_PASSWORD={PASSWORD} mysql -p{PASSWORD} shop\n"
        f'token: "{TOKEN}" redis://:{PASSWORD}@cache password is {PASSWORD}'
    )
    assert text.count("[REDACTED:") == 5
    for start in range(len(text)):
        for end in range(start, len(text) + 1, 1 + start % 3):
            assert REDACTOR.find(text[start:end]) == REDACTOR.find(f"…{text[start:end]}…") == []


def test_a_mask_does_not_shield_its_neighbour():
    assert TOKEN not in REDACTOR.redact(f"password=[REDACTED:password]{TOKEN}")


def test_users_patterns_and_allowances():
    redactor = Redactor({"badge": r"badge №(\d+)", "ticket": r"T-\d+"}, allow=["T-0+", TOKEN])
    assert redactor.redact(f"badge №12, T-34, T-00 {TOKEN}") == (
        f"badge №[REDACTED:badge], [REDACTED:ticket], T-00 {TOKEN}"
    )
    assert redactor.find_each(["a", "T-1"]) == [[], [Span(0, 3, "ticket")]]
    assert redactor.allows("T-00")
    assert not redactor.allows("T-001")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"patterns": {"badge": "(a"}}, r"badge = '\(a'.*missing \)"),
        ({"patterns": {"badge": "a*"}}, "badge.*empty"),
        ({"patterns": {"My Badge": "a"}}, "My Badge"),
        ({"allow": ["(?<=a)b"]}, "allow pattern.*<=a"),
    ],
)
def test_a_bad_pattern_is_named(settings, message, capfd):
    with pytest.raises(BadPattern, match=message):
        Redactor(**settings)
    assert capfd.readouterr().err == ""


def test_the_version_follows_the_settings_but_not_their_order():
    redactors = [Redactor(), Redactor({"a": "x"}), Redactor({"b": "x"}), Redactor(allow=["x"])]
    assert len({redactor.version for redactor in redactors}) == 4
    assert Redactor(allow=["x", "y"]).version == Redactor(allow=["y", "x"]).version


def test_it_can_be_pickled_and_shared_by_threads():
    redactor = Redactor({"ticket": r"T-\d+"})
    texts = ["T-1", *jumbles(200)]
    expected = [redactor.redact(text) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pickle.loads(pickle.dumps(redactor)).redact, texts)) == expected


def test_nothing_heavy_loads_before_the_first_scan():
    script = (
        "import sys, memspace.privacy.repeats, memspace.privacy.redactor as module;"
        "module.Redactor().version;"
        "sys.exit('re2' in sys.modules or 'memspace.privacy.scanner' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_overlapping_spans_are_joined_under_the_first_kind():
    spans = [Span(4, 6, "c"), Span(1, 4, "b"), Span(0, 2, "a")]
    assert merge(spans) == [Span(0, 4, "a"), Span(4, 6, "c")]
    assert mask("0123456", spans) == "[REDACTED:a][REDACTED:c]6"
