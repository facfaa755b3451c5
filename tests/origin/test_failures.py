"""Which commands failed, and what a turn is called."""

import pytest

from memspace.origin.failures.endings import is_fixed, verdict
from memspace.origin.failures.marking import failed_unseen
from memspace.origin.record import Part
from support.claude import Transcript

TSC = "src/soup.ts(4,9): error TS2304: Cannot find name 'ladle'."
TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'moon'"
PYTEST = "FAILED tests/test_tide.py::test_ebb - assert 1 == 2\n=== 1 failed, 8 passed in 0.3s ==="


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("npx tsc 2>&1 | tail -20", TSC),
        ("uv run pytest -q | tail -3", PYTEST),
        ("pytest > out.log 2>&1; tail out.log", PYTEST),
        ("cd web && npm test 2>&1 | grep Tests", "Tests:       2 failed, 5 passed, 7 total"),
        ("cargo build 2>&1 | head", "\x1b[31merror[E0425]\x1b[0m: cannot find value `oar`"),
        ("./gradlew check | tail", "BUILD FAILED in 4s"),
        ("mvn -q verify || true", "[INFO] BUILD FAILURE"),
        ("ruff check . | head", "a.py:1:8: F401 `os` imported but unused\nFound 1 error."),
        ("terraform plan 2>&1 | tail", "╷\n│ Error: Unsupported argument"),
        ("python load.py; echo done", f"{TRACEBACK}\ndone"),
        ("python - <<'EOF' | tail\nprint('a | b')\nEOF", TRACEBACK),
        ('./migrate; echo "exit: $?"', "no such table\nexit: 3"),
        ("plot rain.csv | head", "bash: line 1: plot: command not found"),
        ("git push 2>&1 | tail -3", " ! [rejected]        main -> main (fetch first)"),
        ("node a.js 2>&1 | tail -3", "    at main (a.js:1:9)\n\nNode.js v20.1.0"),
        ("python b.py 2>&1 | tail", "python: can't open file 'b.py': [Errno 2] No such file"),
        ("curl -sS localhost:9 | jq .", "curl: (7) Failed to connect to localhost port 9"),
        ("bash -lc 'black --check . | tail'", "2 files would be reformatted."),
        ("mvn test | tail -4", "[ERROR] Failed to execute goal org.apache:surefire:test"),
        ("mvn -q compile | head", "[ERROR] COMPILATION ERROR : "),
        ("./gradlew build | head", "> Task :compileKotlin FAILED"),
        ("pyright | tail -1", "1 error, 0 warnings, 0 informations"),
        ("pnpm i | tail", " ERR_PNPM_FETCH_404  Not Found"),
        ("uv sync 2>&1 | tail", "  × No solution found when resolving dependencies:"),
        ("cargo nextest run | tail", "4 tests run: 3 passed, 1 failed\nerror: test run failed"),
        ("docker compose up -d | tail", "Error response from daemon: port is already allocated"),
        ("aws s3 cp a s3://b | tail", "An error occurred (AccessDenied) when calling PutObject"),
        ("git show v9:a.txt | head", "fatal: invalid object name 'v9'."),
    ],
)
def test_a_failure_is_known_behind_what_hid_its_status(command, output):
    assert failed_unseen(command, output)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat ci.log | tail", PYTEST),
        ("grep -rh error logs | head", TSC),
        ("git diff | head -50", f"+{TSC}\n {TRACEBACK}"),
        ("git stash; cat build.log", "make: *** [all] Error 2"),
        ("docker compose logs api | tail", TRACEBACK),
        ("kubectl -n shop logs api-1 | tail", TRACEBACK),
        ("gh run view 7 --log-failed | tail", PYTEST),
        ("ssh box 'tail app.log' | tail", TRACEBACK),
        ("curl -s localhost/logs | tail", TRACEBACK),
        ("pytest -s | tail", f"{TRACEBACK}\n=== 9 passed, 1 xfailed in 0.3s ==="),
        ("npm test 2>&1 | grep Error", "Error: a provoked timeout"),
        ("cargo test | tail", "test result: ok. 4 passed; 0 failed; 0 ignored"),
        ("npx eslint . | tail", "✖ 2 problems (0 errors, 2 warnings)"),
        ("cat notes.txt | head", "bash: plot: command not found"),
        ('git commit -m "a | b; c"', "error: only a hook's remark"),
        ('./migrate; echo "exit: $?"', "Error: retrying\nexit: 0"),
        ("pytest", PYTEST),
        ("bundle exec rspec | tail", "Error: provoked\n4 examples, 0 failures"),
        ("node --test | tail", "Error: provoked\n# pass 4\n# fail 0"),
        ("dotnet test | tail", "System.Exception: provoked\nPassed!  - Failed: 0"),
        ("zcat ci.log.gz | tail", PYTEST),
        ("tmux capture-pane -p | tail", PYTEST),
        ("adb logcat -d | tail", TRACEBACK),
        ("pm2 logs --nostream | tail", TRACEBACK),
        ("kubectl exec api -- cat /a.log | tail", TRACEBACK),
    ],
)
def test_output_that_only_shows_or_logs_errors_is_no_failure(command, output):
    assert not failed_unseen(command, output)


def test_a_hidden_failure_is_archived_as_one(home, memory):
    Transcript(home).prompt("check").command("npx tsc 2>&1 | tail -20", TSC).save()
    memory.sync()
    (record,) = memory.export()
    assert record.status == record.parts[1].status == "failure"
    assert not record.parts[1].exit_code


def test_a_very_long_line_is_read_at_its_ends():
    assert failed_unseen("true; " * 5000 + "npx tsc | tail", TSC)


def ran(command, output="", code=0):
    status = "failure" if code else "success"
    return [Part("command", command, status=status, exit_code=code), Part("output", output)]


EDIT = [Part("edit", "-a\n+b", path="tide.py", status="success")]
FAILS = ran("pytest", PYTEST, 1)
CONFLICT = ran("git merge dev", "CONFLICT (content): Merge conflict in tide.py", 1)
REFUSED = [Part("edit", "-a", path="tide.py", status="failure"), Part("tool_result", "no match")]


@pytest.mark.parametrize(
    ("steps", "called"),
    [
        ([FAILS, EDIT, ran("make lint && make test")], "fixed"),
        ([FAILS, EDIT, ran("python -m pytest tests/test_tide.py::test_ebb | tail")], "fixed"),
        ([ran("plot a --colour red", "unknown option", 2), ran("plot a --color red")], "fixed"),
        ([ran("python a.py", "python: not found", 127), ran("python3 a.py")], "fixed"),
        ([CONFLICT, EDIT, ran("git add -A && git commit --no-edit")], "fixed"),
        ([FAILS, EDIT], "failed"),
        ([FAILS, ran("make test")], "failed"),
        ([FAILS, EDIT, ran("pytest tests/test_moon.py")], "failed"),
        ([FAILS, EDIT, ran("pytest -k flood")], "failed"),
        ([FAILS, ran("pytest --deselect tests/test_tide.py::test_ebb")], "failed"),
        ([FAILS, EDIT, ran("cargo test"), ran("ruff check"), ran("pytest --help")], "failed"),
        ([FAILS, EDIT, ran("make test"), FAILS], "failed"),
        ([FAILS, EDIT, ran("pytest"), ran("make docs", "broken link", 2)], "failed"),
        ([ran("git push", "error: denied", 1), ran("git commit -m x")], "failed"),
        ([REFUSED], "failed"),
        ([REFUSED, EDIT], ""),
        ([ran("grep -r FIXME .", "", 1), ran("ls x", "ls: x: No such file", 2)], ""),
        ([ran("make | grep warning", "", 1), ran("serve", "^C", 130)], ""),
        ([[Part("tool_call", "a.txt", tool="Read", status="failure")]], ""),
        ([ran("make")], ""),
    ],
)
def test_what_a_turn_is_called(steps, called):
    parts = [Part("prompt", "go"), *(part for step in steps for part in step)]
    assert (verdict(parts), is_fixed(parts)) == (called, called == "fixed")
