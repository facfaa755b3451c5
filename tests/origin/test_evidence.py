"""What a later run must show before an error counts as ended."""

import pytest

from memspace.origin.failures.evidence import proven_ending
from memspace.origin.failures.lines import error_lines
from memspace.origin.record import Part

PYTEST = (
    "____ test_ebb ____\nE   KeyError: 'moon'\n____ test_flood ____\nE   OSError: no gauge\n"
    "FAILED tests/test_tide.py::test_ebb\nFAILED tests/test_tide.py::test_flood\n2 failed in 1s"
)
EBB = "KeyError: 'moon'"
JEST = "PASS src/pot.test.ts\nFAIL src/cart.test.ts\n  ● cart › adds tax\n    TypeError: no rate"
CARGO = "---- oars::pull stdout ----\nError: the oar broke\ntest result: FAILED. 1 failed"
GO = "--- FAIL: TestEbb (0.1s)\n    ebb_test.go:9: wanted a moon\nFAIL\tsea/tide\t1s\nok  \tsea/sun"
RUFF = "src/tide.py:1:8: F401 `os` imported but unused"
TSC = "src/soup.ts(4,9): error TS2304: Cannot find name 'ladle'."
PAN = "src/pan.ts(1,1): error TS2322: Type 'Lid' is not assignable."
EDIT = [Part("edit", "-a\n+b", path="tide.py", status="success")]


def ran(command, output="", code=0):
    status = "failure" if code else "success"
    return [Part("command", command, status=status, exit_code=code), Part("output", output)]


def end_of(parts, line=None):
    ending = proven_ending(parts, 0, [line] if line else error_lines(parts[1].text))
    return ending.passed or ending.gone


@pytest.mark.parametrize(
    ("failed", "error", "proof", "no_proof"),
    [
        ("pytest", PYTEST, ("pytest -k test_ebb",), ("pytest -k test_flood",)),
        ("npx jest", JEST, ("npx jest src/cart.test.ts",), ("npx jest src/pot.test.ts",)),
        ("cargo test --features net", CARGO, ("cargo test --features=net",), ("cargo test",)),
        ("make test-integration", PYTEST, ("make test-all",), ("make test",)),
        ("npm run test:ci", GO, ("npm test", "ok  \tsea/tide"), ("npm test", "ok  \tsea/sun")),
        ("pytest", PYTEST, ("pytest", "2 passed"), ("pytest", "2 skipped in 1s")),
        ("go test", GO, ("go test", "ok  \tsea/tide"), ("go test", "--- SKIP: TestEbb (0s)\nPASS")),
        ("pytest", PYTEST, ("pytest | tail", "2 passed"), ("pytest -s | grep moon", "moon: 3")),
        (
            "go test ./...",
            GO,
            ("go test ./... | head -3", "ok  \tsea/tide"),
            ("go test ./... | head -3", "ok  \tsea/a\nok  \tsea/b\nok  \tsea/c"),
        ),
        ("ruff check . && pytest", RUFF, ("ruff check . && pytest",), ("pytest",)),
        (
            "ruff check .; pytest",
            f"{RUFF}\n1 failed in 1s",
            ("ruff check . && pytest",),
            ("pytest",),
        ),
        ("npx tsc", TSC, ("npx tsc | tail",), ("npx tsc 2>/dev/null | tail",)),
        ("./dump | ./load", "load: bad header", ("./dump | ./load",), ("./dump | wc",)),
        ("pytest", PYTEST, ("git checkout -b x && pytest",), ("git checkout main && pytest",)),
        ("npx tsc", f"{TSC}\n{PAN}", ("npx tsc", PAN, 2), ("npx tsc | tail -1", PAN, 2)),
        ("pytest", PYTEST, ("pytest",), ("pytest", "SyntaxError: invalid syntax", 2)),
    ],
)
def test_a_run_must_cover_what_failed_and_show_the_outcome(failed, error, proof, no_proof):
    before = [*ran(failed, error, 1), *EDIT]
    line = EBB if error == PYTEST else None
    assert end_of([*before, *ran(*proof)], line) == 3
    assert end_of([*before, *ran(*no_proof)], line) is None


def test_an_error_that_comes_back_has_not_ended_until_it_stays_away():
    fails, passes = ran("pytest", PYTEST, 1), [*EDIT, *ran("pytest", "2 passed")]
    parts = [*fails, *passes, Part("prompt", "Check once more"), *fails]
    assert end_of(parts) is None
    assert end_of([*parts, *passes]) == len(parts) + 1


def test_a_slip_that_is_made_again_keeps_its_correction():
    slip = ran("python a.py", "zsh: command not found: python", 127)
    assert end_of([*slip, *ran("python3 a.py"), *slip]) == 2


def test_what_passed_with_nothing_changed_is_not_ended_by_a_later_edit():
    unproven = ran("pytest -s | grep moon", "moon: 3")
    assert end_of([*ran("pytest", PYTEST, 1), *unproven, *EDIT, *ran("pytest")]) is None
