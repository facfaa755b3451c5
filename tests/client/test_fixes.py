"""What `fix` shows, what a fixed turn is called, and what the packet says of the last session."""

from datetime import timedelta

import pytest

from memspace.client.mcp.replies import fix_reply
from memspace.node.terminal.spool import Entry, spool_of
from support.claude import START, Transcript
from support.cli import run

TSC = "src/soup.ts(4,9): error TS2304: Cannot find name 'ladle'."
PYTEST = (
    "tests/test_tide.py:9: in test_ebb\nE   KeyError: 'moon'\n"
    "FAILED tests/test_tide.py::test_ebb - KeyError: 'moon'\n1 failed in 0.3s"
)
JEST = "  ● cart › adds tax\n    TypeError: rate is undefined\nTests:       1 failed, 5 total"
JUNIT = "AssertionFailedError: the cart is empty\n2 tests, 1 failure\nBUILD FAILED in 3s"
RUST = "error[E0502]: cannot borrow `oars` as mutable\n --> src/lib.rs:4:5"
NO_TABLE = 'ERROR:  relation "boats" does not exist'
RUFF = "src/tide.py:1:8: F401 `os` imported but unused"
TERRAFORM = "╷\n│ Error: Unsupported argument\n│ \n│   on main.tf line 4, in resource:\n╵"


@pytest.fixture
def session(home, monkeypatch):
    (home / "atlas").mkdir()
    monkeypatch.chdir(home / "atlas")

    def start(name="one", days=0):
        return Transcript(home, name, home / "atlas", START + timedelta(days=days))

    return start


def fixes(error):
    return run("fix", "--json", "--", error).json()["fixes"]


def steps(error):
    return [[step["path"] or step["text"] for step in fix["steps"]] for fix in fixes(error)]


def packet():
    return {item["label"]: item["text"] for item in run("recall", "--json").json()["last_session"]}


@pytest.mark.parametrize(
    ("failed", "error", "mended"),
    [
        ("plot a.csv --colour red", "plot: unknown option '--colour'", "plot a.csv --color red"),
        ("python load.py", "zsh: command not found: python", "python3 load.py"),
        ("pytest", "ModuleNotFoundError: No module named 'tide'", "uv run pytest"),
        ("pip install tide", "error: externally-managed-environment", "uv pip install tide"),
        ("npm test", "npm error enoent Could not read package.json", "cd web && npm test"),
        ("npm run tests", 'npm error Missing script: "tests"', "npm run test"),
        ("git push", "fatal: The current branch has no upstream", "git push -u origin tide"),
        ("git checkout mian", "error: pathspec 'mian' did not match", "git checkout main"),
        ("docker-compose up -d", "bash: docker-compose: command not found", "docker compose up -d"),
        ("./deploy.sh", "bash: ./deploy.sh: Permission denied", "chmod +x deploy.sh; ./deploy.sh"),
        ("./deploy.sh", "bash: ./deploy.sh: Permission denied", "bash deploy.sh"),
        ("mvn verify", "bash: mvn: command not found", "./mvnw verify"),
        ("cargo run", "error: `cargo run` could not determine which binary", "cargo run --bin a"),
        ("npm install", "npm error ERESOLVE unable to resolve", "npm install --legacy-peer-deps"),
        ("kubectl get pod api", 'Error from server: "api" not found', "kubectl -n a get pod api"),
        ('psql -c "select id from boats"', NO_TABLE, 'psql -c "select id from boat"'),
        ('psql -c "selec id from boats"', "ERROR: syntax error", 'psql -c "select id from boats"'),
        ("apt install jq", "E: Could not open lock file: Permission denied", "sudo apt install jq"),
    ],
)
def test_a_changed_command_is_the_fix(session, failed, error, mended):
    work = session().prompt("go").command(failed, error, 2).command("ls", "a.csv")
    work.command(f"{failed.split()[0]} --help", "usage").command(mended, "done").save()
    assert steps(error) == [[mended]]


@pytest.mark.parametrize(
    ("failed", "error", "later"),
    [
        ("npm ci", "npm error network timeout", "npm ci"),
        ("git push", "error: permission denied for origin", "git push --help"),
        ("git push", "error: permission denied for origin", "git push --dry-run"),
        ("git push", "error: permission denied for origin", "git status"),
        ("make", "cc: error: no input files", "make clean"),
        ("rm a.lock", "rm: cannot remove 'a.lock': No such file", "rm b.txt"),
        ("python a.py", "KeyError: 'moon'", "python b.py"),
        ("python -c 'import tide'", "No module named 'tide'", "python -c 'import json'"),
        ("curl -f https://a.test/x", "curl: (6) Could not resolve host", "curl -f https://b.dev/"),
        ("pytest", PYTEST, "pytest tests/test_sun.py"),
        ("pytest", PYTEST, "pytest -k 'not test_ebb'"),
        ("pytest", PYTEST, "git stash && pytest; git stash pop"),
        ("npx tsc", TSC, "npx tsc --skipLibCheck | grep pot.ts"),
        ("git merge dev", "CONFLICT (content): Merge conflict in a.py", "git merge --abort"),
        ("pytest", PYTEST, "pytest --co"),
        ("pytest", PYTEST, "pytest -m 'not slow'"),
        ("npx jest", JEST, "npx jest --listTests"),
        ("mvn package", JUNIT, "mvn package -Dmaven.test.skip=true"),
        ("ruff check .", "a.py:1:8: F401 `os` is unused", "ruff check . --exit-zero"),
        ("terraform plan", TERRAFORM, "terraform plan -help"),
        ("terraform -chdir=envs/prod plan", TERRAFORM, "terraform -chdir=envs/dev plan"),
        ("tofu apply -var-file=prod.tfvars", "Error: locked", "tofu apply -var-file=dev.tfvars"),
        ("ssh ci@web1 uptime", "ssh: web1: Connection refused", "ssh ci@web2 uptime"),
        ("python load.py data/jan.csv", "ValueError: bad header", "python load.py data/feb.csv"),
        ("kubectl delete pod api", 'Error: pods "api" not found', "kubectl delete pod worker"),
        ("npm install oars", "npm error 'oars@*' is not in this registry", "npm install sails"),
        ('psql -c "select * from boats"', "ERROR: permission denied", 'psql -c "select now()"'),
        ('psql -c "select id from boats"', NO_TABLE, 'psql -c "select count(*) from harbours"'),
        (
            'psql -c "select id / n from boats"',
            "ERROR: division by zero",
            'psql -c "select id from boats"',
        ),
        ("npx eslint .", "a.js:1:8: error 'os' is unused", "npx eslint . --quiet"),
        ("npm run deploy", 'npm error Missing script: "deploy"', "npm run"),
        ("python manage.py migrate", "Error: a already exists", "python manage.py showmigrations"),
    ],
)
def test_what_merely_succeeded_later_is_no_fix(session, failed, error, later):
    session().prompt("go").command(failed, error, 1).command(later).save()
    assert fixes(error) == []


@pytest.mark.parametrize(
    ("failed", "error", "path", "later", "output", "is_fix"),
    [
        ("cargo build", RUST, "src/lib.rs", "cargo check", "", True),
        ("terraform plan", TERRAFORM, "main.tf", "terraform validate", "", True),
        ("./gradlew build", JUNIT, "Cart.java", "./gradlew test", "", True),
        ("npx tsc", TSC, "a.ts", "npx tsc | grep -c error", "0", True),
        ("pytest", PYTEST, "a.py", "pytest > a.log; tail a.log", "3 passed", True),
        ("cargo test", RUST, "src/lib.rs", "cargo check", "", False),
        ("./gradlew build", JUNIT, "Cart.java", "./gradlew assemble", "", False),
        ("npx tsc", TSC, "a.ts", "npx tsc | grep -c error", "12", False),
        ("pytest", PYTEST, "a.py", "pytest > /dev/null 2>&1 || true", "", False),
        ("pytest", PYTEST, "a.py", "pytest > a.log; echo done", "done", False),
        ("pytest", PYTEST, "a.py", "pytest | head -1", "test session starts", False),
        ("pytest", PYTEST, "a.py", "pytest", "Command running in background with ID: b1", False),
        ("npm start", "Error: listen EADDRINUSE", "a.js", "npm start &", "", False),
        ("npm ci", "npm error connect ETIMEDOUT", "a.js", "npm ci", "", False),
        ("ruff check .", RUFF, "docs/conf.py", "ruff check docs/", "", False),
        ("ruff check .", RUFF, "a.py", "ruff check . --select E", "", False),
        ("make lint", RUFF, "a.py", "make lint", RUFF, False),
        ("pytest", PYTEST, "a.py", "git stash && pytest", "1 passed", False),
        ("git push", "error: permission denied for origin", "a.py", "git push", "", False),
        ("make test", "Error: request timed out", "a.py", "make test", "", False),
        ("pytest", PYTEST, "README.md", "pytest", "", False),
    ],
)
def test_an_edit_is_a_fix_if_a_run_shows_it(session, failed, error, path, later, output, is_fix):
    work = session().prompt("go").command(failed, error, 1).edit(path, "a", "b")
    work.command(later, output).save()
    assert steps(error) == [[path]] * is_fix


@pytest.mark.parametrize(
    "between",
    [
        lambda work: work.reply("That test is flaky.").edit("sail.py", "a", "b"),
        lambda work: work.edit("sail.py", "a", "b").reply("The failure is pre-existing."),
        lambda work: work.edit("tests/test_tide.py", "", "@pytest.mark.skip"),
        lambda work: work.command("python scripts/plot.py"),
        lambda work: work.command("git stash"),
        lambda work: work.prompt("Paint").prompt("Red").prompt("Darker").edit("sail.py", "a", "b"),
        lambda work: work.prompt("Paint the sail red").edit("sail.py", "a", "b"),
        lambda work: work.edit("tests/test_tide.py", "", "print('DEBUG', moon)"),
    ],
    ids=["flaky", "old", "skipped", "errand", "put aside", "moved on", "next request", "traced"],
)
def test_a_pass_that_nothing_relevant_led_to_is_no_fix(session, between):
    between(session().prompt("go").command("pytest", PYTEST, 1)).command("pytest").save()
    assert fixes(PYTEST) == []


def test_a_conflict_that_was_given_up_has_no_fix(session):
    error = "CONFLICT (content): Merge conflict in a.py"
    work = session().prompt("go").command("git merge dev", f"Auto-merging\n{error}", 1)
    work.command("git merge --abort").edit("a.py", "a", "b").command("git commit -am b").save()
    assert fixes(error) == []


def test_a_command_behind_xargs_is_a_step(session):
    error, freed = "Error: listen EADDRINUSE", "lsof -ti:3000 | xargs kill"
    session().prompt("go").command("npm start", error, 1).command(freed).command("npm start").save()
    assert steps(error) == [[freed]]


def test_a_failure_behind_a_pipe_lasts_until_a_run_no_longer_prints_it(session):
    work = session().prompt("Check the types").command("npx tsc 2>&1 | tail -20", TSC)
    work.edit("src/pot.ts", "lid", "cover").command("npx tsc 2>&1 | tail -20", TSC)
    work.reply("Let me look.").reply("`ladle` is never imported, so tsc cannot see it.")
    work.edit("src/soup.ts", "// utensils", "import { ladle } from './pot'")
    work.command("npx tsc 2>&1 | tail -5").reply("Clean.").save()
    (fix,) = fixes("Cannot find name 'ladle'")
    assert [step["path"] for step in fix["steps"]] == ["src/soup.ts"]
    assert fix["passed"]["text"].endswith("tail -5")
    assert fix["explanation"] == "`ladle` is never imported, so tsc cannot see it."
    shown = run("fix").out
    assert "+import { ladle } from './pot'" in shown and "never imported" in shown


def test_a_variant_ends_it_and_a_later_session_does_not(session):
    output = "a.ts:9:7 lint/unused\n  × This variable oar is unused.\n  × Some errors were emitted."
    work = session().prompt("Tidy").command("npm run lint:fix", output, 1)
    work.edit("a.ts", "const oar = 1", "").command("npm run lint", "Checked 9 files.")
    work.command("make docs", "error: broken link", 2).save()
    later = session("two", 1).prompt("Paint").edit("sail.ts", "white", "red")
    later.command("npm run lint:fix").command("make docs").save()
    (fix,) = fixes("variable oar is unused")
    assert (fix["error"], fix["passed"]["text"]) == (
        "× This variable oar is unused.",
        "npm run lint",
    )
    assert steps("variable oar is unused") == [["a.ts"]] and not fixes("error: broken link")


def test_each_error_of_one_output_gets_its_own_few_steps(session, memory):
    other = "src/pan.ts(1,1): error TS2322: Type 'Lid' is not assignable."
    work = session().prompt("build").command("npx tsc", f"{TSC}\n{other}\nFound 2 errors.", 2)
    for name in ("README.md", "src/pan.ts", "src/a.ts", "src/b.ts", "src/soup.ts", "src/c.ts"):
        work.edit(name, "old", "ladle" if "soup" in name else "Lid" if "pan" in name else name)
    work.command("cat src/soup.ts").command("npx tsc").save()
    assert (steps(TSC), steps(other)) == ([["src/soup.ts"]], [["src/pan.ts"]])
    assert fixes(other)[0]["abridged"] and "TS2322" in fixes(other)[0]["error"]
    assert '"-old\\n+ladle"' in fix_reply(memory.lessons.fix(TSC))


def test_any_line_of_an_error_finds_it(session):
    work = session().prompt("test").command("pytest", PYTEST, 1).command("docker compose up -d db")
    work.prompt("again").command("uv run pytest tests/test_tide.py -q", "1 passed").save()
    for line in PYTEST.split("\n")[:3]:
        assert steps(line)[0][0] == "docker compose up -d db"


def test_an_error_that_is_gone_has_a_fix_though_others_remain(session):
    other = "src/pan.ts(1,1): error TS2322: Type 'Lid' is not assignable."
    work = session().prompt("build").command("npx tsc", f"{TSC}\n{other}", 2)
    work.edit("src/soup.ts", "a", "ladle").command("npx tsc", other, 2).save()
    assert (steps(TSC), steps(other)) == ([["src/soup.ts"]], [])
    assert "gone in" in run("fix", TSC).out


def test_a_subagents_edit_is_found_within_its_parents_turn(session):
    work = session().prompt("test").command("pytest", PYTEST, 1)
    work.subagent("a1", "Mend the tide test.").edit("tide.py", "sun", "moon").save()
    work.command("pytest").save()
    assert steps(PYTEST) == [["tide.py"]]


def typed(memory, folder, *commands, start=START):
    """Each is a command, its exit code and perhaps its output, a minute after the last."""
    for number, (command, *ending) in enumerate(commands):
        time = start.timestamp() + 60 * number
        entry = Entry(f"zsh-1-a-{time:.0f}", command.encode(), bytes(folder), time, 1, *ending)
        spool_of(memory.home).add(entry)


def test_a_persons_commands_are_followed_across_records(session, home, memory):
    slip = "git: 'psuh' is not a git command."
    typed(memory, home / "atlas", ("git psuh", 1, slip), ("git push", 0), ("make", 2))
    noise = [(f"ls {number}", 0) for number in range(70)]
    mended = [("vim Makefile", 0), ("git status", 0), ("make", 0)]
    typed(memory, home / "atlas", *noise, *mended, start=START + timedelta(1))
    assert (steps(slip), steps("")) == ([["git push"]], [["vim Makefile"]])


def test_a_persons_later_errand_is_no_correction(session, home, memory):
    typed(memory, home / "atlas", ("git push", 1, "fatal: no upstream branch"))
    typed(memory, home / "atlas", ("git push origin v2", 0), start=START + timedelta(1))
    assert not fixes("fatal: no upstream branch")


def test_what_the_person_mended_afterwards_is_not_left_open(session, home, memory):
    session().prompt("Test the tides").command("pytest", PYTEST, 1).reply("It fails.").save()
    assert packet()["left open"] == "pytest: KeyError: 'moon'"
    typed(memory, home / "atlas", ("pytest -q", 0), start=START + timedelta(1))
    assert "left open" not in packet()


def test_a_fixed_turn_is_called_so_and_keeps_its_status(session):
    work = session().prompt("quokka").command("pytest", PYTEST, 1).edit("tide.py", "a", "b")
    work.command("pytest").prompt("wombat").command("grep -r x .", "", 1).reply("None.")
    work.prompt("numbat").command("make", "error: no", 2).reply("Stuck.").save()
    for word, called in (("quokka", ["fixed"]), ("wombat", []), ("numbat", ["failed"])):
        (hit,) = run("search", word, "--json").json()["hits"]
        heading = run("show", hit["ref"].rpartition("/")[0]).out.split("\n")[2].split()
        assert [each for each in heading if each in ("fixed", "failed")] == called
        assert hit["status"] == "failure"


def test_only_what_still_fails_is_left_open(session):
    work = session().prompt("Get the atlas ready").command("grep -r FIXME maps", "", 1)
    work.tool("Bash", {"command": "git push"}, "The user doesn't want to proceed with this", True)
    work.command("make test", "FAIL test_scale", 2).edit("scale.py", "1000", "1024")
    work.command("make lint && make test", "12 passed")
    work.command("make docs", "docs/index.md:3: broken link", 2).reply("Docs fail.").save()
    assert packet() == {
        "asked": "Get the atlas ready",
        "left open": "make docs: docs/index.md:3: broken link",
        "edited": "scale.py",
        "failed, then passed": "make test",
    }


def test_what_may_have_been_mended_or_was_let_go_is_not_left_open(session):
    work = session().prompt("Check the tides").command("python -c 'import tide'", "error: no", 1)
    work.command("ruby check.rb", "fine").command("pytest", PYTEST, 1).edit("tide.py", "a", "b")
    work.prompt("ok").save()
    assert "left open" not in packet()


@pytest.mark.parametrize(
    ("command", "edited"),
    [
        ("git checkout -- maps/coast.py", "tide.py"),
        ("git restore ./maps/coast.py && git status", "tide.py"),
        ("git checkout HEAD -- maps", "tide.py"),
        ("git reset --hard", None),
        ("git commit -am coast && git reset --hard", "maps/coast.py, tide.py"),
        ("git restore --staged maps/coast.py", "maps/coast.py, tide.py"),
        ("rm -f maps/coast.py", "tide.py"),
        ("git rm -r maps", "tide.py"),
        ("mv maps/coast.py shore.py", "tide.py"),
        ("rm coast.py", "maps/coast.py, tide.py"),
        ("mv shore.py maps", "maps/coast.py, tide.py"),
        ("git checkout maps", "maps/coast.py, tide.py"),
    ],
)
def test_an_edit_that_was_thrown_away_is_not_recalled(session, command, edited):
    work = session().prompt("Draw the coast").edit("maps/coast.py", "a", "b")
    work.edit("tide.py", "a", "b").command(command).reply("Done.").save()
    assert packet().get("edited") == edited


def test_a_last_prompt_without_a_reply_is_left_open(session):
    session().prompt("Draw the coast").reply("Drawn.").prompt("Label the harbours").save()
    assert packet()["left open"] == "no reply to: Label the harbours"


@pytest.mark.parametrize(
    ("ending", "is_open"),
    [
        ("Which datum do the charts use?", True),
        ("Should I keep fathoms or convert to metres?", True),
        ("Which projection fits best?\n1. Mercator\n2. Lambert", True),
        ("Which approach suits you?", False),
        ("Anything else?", False),
        ("Want me to commit?", False),
        ("Shall I open a pull request?", False),
        ("Why was it slow? The cache was cold.", False),
    ],
)
def test_the_agents_last_question_is_left_open(session, ending, is_open):
    session().prompt("Draw the coast").reply(f"Drawn. {ending}").save()
    expected = f"no answer to the agent's: {ending.splitlines()[0]}"
    assert packet().get("left open") == (expected if is_open else None)


def test_the_packet_gives_the_last_request_and_counts_the_files_it_leaves_out(session):
    work = session().prompt("Draw the coast").reply("Drawn.").prompt("Add depths to every chart")
    for number in range(11):
        work.edit(f"chart{number}.svg", "a", "b")
    work.prompt("great, commit that with a short message").reply("Done.").save()
    found = packet()
    assert (found["asked"], found["asked last"]) == ("Draw the coast", "Add depths to every chart")
    assert found["edited"].endswith("chart10.svg, and 3 more")


def test_the_packet_has_only_sure_decisions_and_none_is_the_agents_own(session):
    echoed, unsure = "We should store the depths in metres.", "let's store it in the user table"
    work = session().prompt("Never round depths.").reply(f"Noted. **{echoed}**").prompt(echoed)
    work.reply("Well.").prompt(unsure).reply("Done.").save()
    listed = [each["text"] for each in run("decisions", "--json").json()["decisions"]]
    assert listed == [unsure, "Never round depths."]
    assert [each["text"] for each in run("recall", "--json").json()["decisions"]] == listed[1:]


def test_recent_prompts_say_something_and_a_plan_is_what_was_asked(session):
    work = session().prompt("Round the postage").reply("Done.").prompt("ok").reply("Good.")
    work.prompt("yes, commit and push please").reply("Pushed.").prompt("/review").reply("OK").save()
    plan = "Implement the following plan:\n\n# Cache the tide tables\n\nUse a dict."
    plan += "\n\nIf you need specific details from before exiting plan mode, read the transcript."
    session("two", 1).prompt(plan).reply("Cached.").save()
    found = run("recall", "--json").json()
    assert [item["text"] for item in found["prompts"]] == ["Round the postage"]
    assert packet() == {"asked": "Cache the tide tables"}


@pytest.mark.parametrize("nod", ["ja, mach das", "passt, danke", "好的，继续吧"])
def test_a_nod_in_another_language_is_no_recent_prompt(session, nod):
    session().prompt("Round the postage").reply("Done.").prompt(nod).reply("Good.").save()
    found = run("recall", "--json").json()
    assert [item["text"] for item in found["prompts"]] == ["Round the postage"]


def test_a_stock_assertion_of_another_test_is_not_the_same_error(session):
    output = "--- FAIL: Test{} (0.1s)\n    Error:  An error is expected but got nil.\nFAIL"
    work = session().prompt("test").command("go test", output.format("Ebb"), 1)
    work.edit("ebb.go", "a", "b").command("go test").save()
    assert (steps(output.format("Ebb")), steps(output.format("Flood"))) == ([["ebb.go"]], [])


def test_no_heading_stands_alone(session, memory):
    session().prompt("Draw " + "every coast " * 40).reply("Drawn.").save()
    memory.sync()
    small = memory.recall(budget=200)
    lines = small.text().split("\n")
    assert small.left_out and "Nothing is recorded" not in small.text()
    assert all(lines[n + 1].startswith("- ") for n, line in enumerate(lines) if line[:2] == "##")


def test_a_similar_error_of_the_same_turn_does_not_answer_for_one_that_stayed(session):
    other = RUFF.replace("tide", "sun")
    work = session().prompt("lint").command("ruff check src/sun.py", other, 1)
    work.edit("src/sun.py", "import os", "").command("ruff check src/sun.py")
    work.command("ruff check src/tide.py", RUFF, 1).save()
    assert (steps(other), steps(RUFF)) == ([["src/sun.py"]], [])


def test_a_bare_comparison_is_the_same_error_only_in_its_file(session):
    error = "{}_test.go:9: expected 2, got 1".format
    work = session().prompt("test").command("go test", error("ebb"), 1)
    work.edit("ebb.go", "a", "b").command("go test").save()
    assert (steps(error("ebb")), steps(error("flood"))) == ([["ebb.go"]], [])


def test_a_question_is_not_left_open_once_the_work_is_done(session, home, memory):
    question = "Should I keep fathoms or convert to metres?"
    session().prompt("Draw the coast").edit("coast.py", "a", "b").reply(question).save()
    assert "left open" not in packet()
    session("two", 1).prompt("Add depths").reply(question).save()
    assert "left open" in packet()
    typed(memory, home / "atlas", ("git commit -am depths", 0), start=START + timedelta(2))
    assert "left open" not in packet()


def test_a_check_that_passed_another_way_is_not_left_open(session):
    work = session().prompt("Test the tides").command("make test", PYTEST, 1)
    work.command("pytest tests/test_tide.py", "1 passed").reply("It passes.").save()
    assert "left open" not in packet()


def test_an_earlier_request_is_not_called_the_last(session):
    work = session().prompt("Draw the coast").reply("Drawn.").prompt("Add depths to every chart")
    work.reply("Added.").prompt("undo the depths").reply("Undone.").save()
    assert packet() == {"asked": "Draw the coast"}


@pytest.mark.parametrize(
    ("said", "later", "is_shown"),
    [
        ("Never run the browser tests.", "Draw the coast", True),
        ("Don't commit secrets.", "Draw the coast", True),
        ("We use redis for the queue.", "Remove the old redis keys", True),
        ("We use redis for the queue.", "Please replace redis with a table", False),
        ("We use redis for the queue.", "get rid of redis", False),
    ],
)
def test_the_packet_leaves_out_a_decision_that_was_undone(session, said, later, is_shown):
    session().prompt(said).reply("Noted.").save()
    session("two", 1).prompt(later).reply("Done.").save()
    assert said in [each["text"] for each in run("decisions", "--json").json()["decisions"]]
    shown = [each["text"] for each in run("recall", "--json").json()["decisions"]]
    assert (said in shown) == is_shown
