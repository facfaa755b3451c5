"""What an agent is told unasked, and when it is told nothing."""

from datetime import timedelta

import pytest

from memspace.client import Memory
from memspace.client.api import pushed
from memspace.client.api.recall import count_tokens
from memspace.node.mesh.calls.mount import Mount
from support.claude import START, Transcript
from support.cli import run
from support.nodes import pair

MAKE = "cc -o tide tide.c\n{}\nmake: *** [Makefile:2: all] Error 1"
LINKER = MAKE.format("ld: cannot find -lharbour")
NILERR = "{}:7:3: error is not nil (line 5) but it returns nil (nilerr)\n\t\treturn nil, nil\n\t\t^"
SUMMARY = "The work so far, retold at some length. " * 8


@pytest.fixture
def session(home):
    (home / "atlas").mkdir()

    def start(name="one", days=0):
        return Transcript(home, name, home / "atlas", START + timedelta(days=days))

    return start


@pytest.fixture
def ask(home, monkeypatch, session):
    monkeypatch.chdir(home / "atlas")

    def told(choose, *arguments, own=None):
        with Memory(agent=True) as memory:
            memory.sync()
            keys = {f"claude/{r.ref.session}" for r in memory.export() if r.session_id == own}
            items = choose(memory.context, *arguments, [*keys])
        assert sum(count_tokens(each.line()) for each in items) <= pushed.BUDGET
        return "\n".join(f"{each.label}: {each.text}" for each in items)

    return told


def mended(work, command, output, step="sudo apt install libharbour-dev"):
    return work.prompt("build it").command(command, output, 2).command(step).command(command, "ok")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("make", LINKER),
        ("make", MAKE.format("tidegen: checksum of the zeta table differs")),
        ("make", MAKE.format("tide.c:3:10: fatal error: harbour.h: No such file or directory")),
        ("make 2>&1 | tail -20", MAKE.format("tidegen: checksum of the zeta table differs")),
        ("yarn", 'error: The engine "node" is incompatible. Expected version 20. Got 16'),
        ("make", MAKE.format("错误：无法连接潮汐数据库")),
        ("pytest", "E   ModuleNotFoundError: No module named 'harbour'\n1 error in 0.2s"),
        ("npm run build", "Error: Cannot find module 'harbour'\n    at load (node:internal:1:2)"),
        ("cargo build", "error: linker `cc` not found"),
    ],
)
def test_a_distinctive_error_gets_its_fix(session, ask, command, output):
    mended(session(), command, output).save()
    assert "ran: sudo apt install libharbour-dev" in ask(pushed.for_failure, command, output, 2)


def test_a_failure_is_known_behind_a_pipe_and_with_no_status(session, ask):
    mended(session(), "make", LINKER).save()
    assert ask(pushed.for_failure, "make 2>&1 | tail", LINKER, 0)
    assert ask(pushed.for_failure, "make", LINKER, None)
    assert not ask(pushed.for_failure, "make", LINKER, 0)
    assert not ask(pushed.for_failure, "cat build.log", LINKER, None)
    assert not ask(pushed.for_failure, "make", MAKE.format("ld: cannot find -lquay"), 2)


@pytest.mark.parametrize(
    ("earlier", "now"),
    [
        *(
            (same, same)
            for same in (
                "E   AssertionError: the cart should be empty",
                "Error: total: expected the cart to be empty\nTests:       1 failed, 5 total",
                "SyntaxError: invalid decimal literal",
                "tide.go:4:2: declared and not used: moon",
                "TypeError: Cannot read properties of undefined (reading 'id')",
                "error[E0308]: mismatched types",
                "CONFLICT (content): Merge conflict in tide.c",
            )
        ),
        ("Error: ENOENT: no such file 'etc/a.toml'", "Error: ENOENT: no such file 'etc/b.toml'"),
        (
            "Error: connect ECONNREFUSED 127.0.0.1:5432",
            "Error: connect ECONNREFUSED 127.0.0.1:6379",
        ),
        ("error: cannot open the quay ledger twice", "error: cannot open the quay"),
    ],
)
def test_a_fix_that_was_particular_to_its_moment_is_not_told(session, ask, earlier, now):
    work = session().prompt("go").command("make", earlier, 2)
    work.edit("tide.c", "a = 1", "a = 2").command("make", "ok").save()
    assert run("fix", "--json", "--", now).json()["fixes"] or "CONFLICT" in now
    assert not ask(pushed.for_failure, "make", now, 2)


def test_of_several_edits_the_one_at_the_error_is_told(session, ask):
    work = session().prompt("go").command("make lint", NILERR.format("tide.go"), 1)
    work.edit("tide.go", "moon := 1", "moon := 2")
    work.reply("The nilerr finding is wrong here, because a missing file is no error.")
    work.edit("tide.go", "\t\treturn nil, nil", "\t\treturn nil, nil //nolint:nilerr")
    work.command("make lint", "0 issues.").save()
    output = f"a.go:1:1: Open returns interface (ireturn)\n{NILERR.format('quay.go')}"
    told = ask(pushed.for_failure, "make lint", output, 1)
    assert "+ return nil, nil //nolint:nilerr" in told and "because a missing file" in told
    assert "moon" not in told


def test_a_changed_command_is_told_only_to_one_who_runs_that_program(session, ask):
    error = "error: externally-managed-environment"
    session().prompt("go").command("pip install a", error, 1).command("uv pip install a").save()
    assert "ran instead: uv pip install a" in ask(pushed.for_failure, "pip install b", error, 1)
    assert not ask(pushed.for_failure, "conda install b", error, 1)


def test_a_sessions_own_fix_is_news_only_after_a_compaction(session, ask):
    work = mended(session(), "make", LINKER)
    work.save()
    assert not ask(pushed.for_failure, "make", LINKER, 2, own="one")
    work.compact(SUMMARY).prompt("go on").save()
    assert ask(pushed.for_failure, "make", LINKER, 2, own="one")


def test_a_prompt_gets_only_what_clearly_bears_on_it(session, ask):
    error = "ModuleNotFoundError: No module named 'harbour'"
    work = mended(session(), "pytest", error)
    work.prompt("Use pnpm instead of npm.").reply("Noted.")
    work.prompt("How are tide tables cached?").reply("Tide tables are cached in Redis for a day.")
    work.prompt("Where is the ferry timetable parsed?").save()
    run("note", "save", "migrations", "never run them on start-up", "--kind", "instruction")
    run("note", "save", "db", "The staging database listens on port 5433.")
    run("note", "save", "n1", "The webhook must be idempotent, since Stripe retries for days.")
    run("note", "save", "n2", "Store amounts as integer cents, never floats.")
    later = session("two", 1).prompt("Use Postgres instead of MongoDB.").reply("Noted.")
    later.prompt("We decided to keep the job queue in SQLite.").reply("Noted.").save()
    for prompt, wanted in {
        "handle the Stripe webhook for refunds": "idempotent",
        "add a price field and store the amount": "cents",
        "set up mongodb": "Postgres",
        "implement the job queue": "SQLite",
        "write a worker with retries, logging, timeouts, metrics, a health probe and a readme, "
        "which counts boats, ferries and barges in the staging database": "5433",
        "add a migration for the boats table": "never run them",
        "connect to the staging database and count the boats": "5433",
        "install left-pad with npm": "pnpm",
        "how are the tide tables cached": "Redis",
        f"why do I get this?\n{error}": "libharbour-dev",
    }.items():
        told = ask(pushed.for_prompt, prompt)
        assert wanted in told and told.count("\n") <= 1, prompt
    for prompt in (
        "commit and push",
        "draw a Stripe logo",
        "store the result in a local variable",
        "queue a job for the printer",
        "run the tests on start",
        "rename the database module",
        "Where is the ferry timetable parsed?",
        "how are ferry tables cached?",
    ):
        assert not ask(pushed.for_prompt, prompt), prompt


@pytest.mark.parametrize(
    ("prompt", "is_told"),
    [
        ("write the code that stores invoices", True),
        ("we decided to store invoices in Glacier", False),
        ("review src/store/invoices/total.py", False),
    ],
)
def test_a_decision_must_add_news_and_share_more_than_folders(session, ask, prompt, is_told):
    session().prompt("We decided to store invoices in Glacier.").reply("Noted.").save()
    assert bool(ask(pushed.for_prompt, prompt)) == is_told


def test_a_decision_that_was_told_before_is_not_told_once_forgotten(session, ask):
    session().prompt("Use redis instead of memcached.").reply("Done.").save()
    assert ask(pushed.for_prompt, "set up memcached") == ask(pushed.for_prompt, "set up memcached")
    assert "redis" in ask(pushed.for_prompt, "set up memcached")
    assert run("forget", "atlas", "--yes").status == 0
    assert not ask(pushed.for_prompt, "set up memcached")


def test_a_replaced_or_struck_decision_is_not_told(session, ask):
    session().prompt("Use redis instead of memcached.").reply("Done.").save()
    assert "redis" in ask(pushed.for_prompt, "put memcached in the compose file")
    session("two", 1).prompt("Use valkey instead of redis.").reply("Done.").save()
    assert not ask(pushed.for_prompt, "put memcached in the compose file")
    assert "valkey" in ask(pushed.for_prompt, "put redis in the compose file")
    run("decisions", "--strike", run("decisions", "--json").json()["decisions"][0]["ref"])
    assert "valkey" not in ask(pushed.for_prompt, "put redis in the compose file")


def test_after_a_compaction_the_goal_corrections_and_failures_are_told(session, ask):
    session("other").prompt("Use tabs instead of spaces.").reply("Done.").save()
    work = session(days=1).prompt("Port the tide parser to Rust").reply("Started.")
    work.prompt("Use nom instead of regex.").reply("Done.")
    work.prompt("no, leave the old parser where it is").command("make", LINKER, 2)
    work.compact(SUMMARY).save()
    run("note", "save", "style", "Keep lines short.", "--kind", "instruction")
    told = ask(pushed.after_compaction, own="one")
    assert told.startswith("goal: Port the tide parser to Rust\nstill fails: make: ld: cannot find")
    assert all(text in told for text in ("Use nom", "leave the old parser", "Keep lines short."))
    assert "tabs" not in told


@pytest.mark.parametrize("mine", [True, False])
def test_a_prompts_words_go_only_to_my_own_devices(network, monkeypatch, mine):
    sent, ask = [], Mount.ask

    def watched(self, request, deadline):
        sent.extend([] if request.stays_here else [repr(request)])
        return ask(self, request, deadline)

    desk, laptop = network.machine("desk"), network.machine("laptop")
    mended(desk.transcript("atlas"), "make", LINKER).prompt("Use pnpm instead of npm.").save()
    laptop.transcript("atlas").prompt("hello").save()
    desk.sync(), laptop.sync(), desk.serve()
    pair(desk, laptop, mine)
    desk.devices.share("laptop", ["atlas"])
    monkeypatch.setattr(Mount, "ask", watched)
    with laptop.here(), Memory(cwd=laptop.folder / "code/atlas", agent=True) as memory:
        (fix,) = pushed.for_failure(memory.context, "make", LINKER, 2, [])
        assert fix.ref.device == "desk"
        told = pushed.for_prompt(memory.context, "how is quokka installed with npm?", [])
        pushed.for_prompt(memory.context, "ValueError: quokka has no ledger", [])
    assert bool(told) == any("quokka" in request for request in sent) == mine
