"""Two runs of one error are alike, and no two errors are."""

from itertools import permutations
from pathlib import Path

import pytest

from memspace.origin.failures.lines import error_lines, shows
from support.claude import Transcript

SAME = [
    (
        'E   psycopg2.OperationalError: server at "db" (127.0.0.1), port 5432 failed: refused',
        'OperationalError: server at "db" (::1), port 6543 failed: refused',
    ),
    tuple(f"fatal: cannot lock /{folder} " + "because reasons " * 40 for folder in ("a", "bcde/f")),
    ("build-error: no rule for target",) * 2,
    (
        'Traceback (most recent call last):\n  File "/a/app.py", line 3\n'
        "ModuleNotFoundError: No module named 'psycopg2'",
        "\x1b[31mE   ModuleNotFoundError: No module named 'psycopg2'\x1b[0m\r\n1 error in 0.2s",
    ),
    (
        "ModuleNotFoundError: No module named 'yaml'",
        "x\nModuleNotFoundError: No module named 'yaml'",
    ),
    (
        "2026-03-02T09:00:01Z ERROR connect to 10.0.0.5:5432 refused after 30ms (req 9f8e7d6c5b)",
        "Mar  9 11:22:33 ERROR connect to 127.0.0.1:6543 refused after 1.5s (req 00ab12cd34)",
    ),
    (
        "error[E0308]: mismatched types\n --> src/a.rs:4:5\nerror: could not compile `a`",
        "warning: unused\nerror[E0308]: mismatched types\n --> lib/b.rs:90:1",
    ),
    ("error[E0277]: mismatched types", "   Compiling b\nerror[E0277]: mismatched types"),
    (
        "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/tmpab_x1/a.csv'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'C:\\Users\\me\\b.csv'",
    ),
    ("bash: line 1: jq: command not found", "bash: jq: command not found"),
    ("bash: rg: command not found", "sh: 1: rg: command not found"),
    (
        "a.c:3:1: error: expected ';' before 'return'\nmake: *** [Makefile:2: all] Error 1",
        "src/b.c:77:9: error: expected ';' before 'return'\nmake[1]: *** [b.o] Error 2",
    ),
    (
        ">   assert total(cart) == 3\nE   assert 4 == 3\ntests/a.py:3: AssertionError",
        ">   assert total(cart) == 30\nE   assert 41 == 30\n1 failed in 2s",
    ),
    (">   assert tax(cart) == 3\nE   assert 4 == 3", ">  assert tax(cart) == 1\nE   assert 2 == 1"),
    ("curl: (22) The requested URL returned error: 404",) * 2,
    ("curl: (22) The requested URL returned error: 503",) * 2,
    ("错误：无法连接数据库 10.0.0.1", "错误：无法连接数据库 10.9.9.9"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_an_error_is_known_again(one, other):
    assert shows(other, error_lines(one)) and shows(one, error_lines(other))


def test_different_errors_are_told_apart():
    for (one, _), (_, other) in permutations(SAME, 2):
        assert not shows(other, error_lines(one)), (one, other)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (
            "src/boat.ts:9:7 lint/correctness/noUnusedVariables\n\n  × This variable oar is unused."
            '\n\n  × Some errors were emitted.\n\nerror: script "lint" exited with code 1',
            "× This variable oar is unused.",
        ),
        (
            "/srv/boat.js\n  2:1  warning  Unexpected console\n  9:7  error  'oar' is never used"
            "\n\n✖ 2 problems (1 error, 1 warning)\n ELIFECYCLE  Command failed.",
            "9:7  error  'oar' is never used",
        ),
        ("F401 [*] `os` imported but unused\n --> a.py:1:8\nFound 1 error.", "F401 [*] `os`"),
        ("[vet] ERROR task failed\n[vet] boat.go:4:2: undefined: oar", "boat.go:4:2: undefined"),
        ("web:build: a.ts(1,2): error TS2304: Cannot find name 'oar'.", "error TS2304"),
        ("FAIL a.test.js\n  ● boat › floats\n\n    expect(received).toBe(expected)", "● boat"),
        (
            "error: could not apply 12ab34c... Oars\nCONFLICT (content): Merge conflict in a.rb",
            "CONFLICT (content)",
        ),
        (
            "Error: provoked\n=== RUN   TestOar\n    oar_test.go:5: row\n    oar_test.go:6: rowed"
            "\n    oar_test.go:9: expected two oars\n--- FAIL: TestOar (0.1s)\nFAIL",
            "oar_test.go:9: expected two oars",
        ),
    ],
)
def test_the_line_that_names_the_cause_is_picked(output, cause):
    assert error_lines(output)[0].startswith(cause)


def test_a_fragment_is_enough_but_numbers_are_not():
    assert shows(SAME[3][0], error_lines("no module named psycopg2"))
    assert error_lines("/a/b.py:12 0x7f 10:00:01") == () and not shows("anything", ())


_, *_SAMPLES = Path(__file__).with_name("failures.txt").read_text("utf-8").split("%% ")
FAILURES = dict(sample.split("\n", 1) for sample in _SAMPLES)


@pytest.mark.parametrize("name", FAILURES)
def test_a_tools_failure_is_like_its_own_next_run_and_no_other(name):
    error = error_lines(FAILURES[name].format(n=12, dir="/srv/a", hex="9f8e7d6c5b"))
    later = {"n": 31, "dir": "/home/dev/code/some/where/else", "hex": "00ab12cd34" * 6}
    alike = [other for other, output in FAILURES.items() if shows(output.format(**later), error)]
    assert alike == [name], error


def test_the_index_offers_each_of_them(home, memory):
    session = Transcript(home).prompt("go")
    for name, output in FAILURES.items():
        session.command(name, output.format(n=12, dir="/srv/a", hex="9f8e7d6c5b"), 1)
        session.edit("a.txt", "a", f"{name}: example.com").command(name)
    session.save()
    memory.sync()
    for name, output in FAILURES.items():
        found = memory.lessons.fix(output.format(n=31, dir="/opt/b/c", hex="00ab12cd34"))
        assert [fix.failed.text for fix in found.fixes] == [name]
