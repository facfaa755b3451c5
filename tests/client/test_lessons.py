"""`decisions`, `why` and `fix` on one device."""

import json
import os
import sys
from datetime import timedelta

import pytest

from memspace.client import Memory
from memspace.client.mcp.replies import BUDGET, fix_reply
from support.claude import START, Transcript
from support.cli import run, run_process
from support.fake_secrets import github_token

POSTGRES = "Use Postgres instead of MySQL."
ERROR = "ModuleNotFoundError: No module named 'psycopg2'"


@pytest.fixture
def orders(home, monkeypatch):
    folder = home / "orders"
    (folder / "app").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def session(home, orders):
    def start(name="one", project="orders", days=0):
        return Transcript(home, name, home / project, START + timedelta(days=days))

    return start


def decided(*arguments):
    return run("decisions", *arguments, "--json").json()["decisions"]


def steps(fix):
    return [step["path"] or step["text"] for step in fix["steps"]]


def test_a_decision_is_bound_to_the_edits_that_followed_and_succeeded(session):
    work = session().prompt("look around").edit("before.py", "a", "b")
    work.prompt(POSTGRES).edit("app/db.py", "a", "b").edit("failed.py", "a", "b", failed=True)
    work.subagent("a1", "Never use an ORM.").edit("helper.py", "a", "b").save()
    work.prompt("Use Oracle instead of Postgres.").edit("rewound.py", "a", "b").rewind()
    work.prompt("go on").edit("app/pool.py", "a", "b").edit("app/db.py", "b", "c")
    work.prompt("Never log queries.")
    for turn in range(5):
        work.edit(f"turn{turn}.py", "a", "b").prompt("next")
    path = work.save()

    ban, choice = decided()
    assert [e["path"] for e in choice["edits"]] == ["app/db.py", "helper.py", "app/pool.py"]
    assert [e["path"] for e in ban["edits"]] == [f"turn{turn}.py" for turn in range(4)]
    assert (choice["basis"]["text"], choice["basis"]["chosen"]) == ("observed", "derived")
    assert run("show", choice["ref"], "--json").json()["records"][0]["parts"][0]["text"] == POSTGRES
    parsed = [json.loads(line) for line in run("parse", path, "--decisions").out.splitlines()]
    assert [d["text"] for d in parsed] == [POSTGRES, "Never log queries."] and parsed[0]["edits"]

    def after(path):
        changes = run("why", path, "--json").json()["changes"]
        return [[decision["text"] for decision in change["decisions"]] for change in changes]

    assert after("app/db.py") == after("app") == [[POSTGRES], [POSTGRES]]
    assert after("helper.py") == [[POSTGRES]] and after("turn3.py") == [[ban["text"]]]
    assert after("before.py") == after("turn4.py") == [[]]
    assert after("failed.py") == after("rewound.py") == after("db.py") == []


def test_both_are_bounded_to_the_project_and_take_filters(session, orders, monkeypatch):
    session().prompt(f"{POSTGRES} Never log queries.").edit("app/db.py", "a", "b").save()
    session("two", "billing", 9).prompt("Never round prices.").edit("app/db.py", "a", "b").save()
    assert [len(decided(*a)) for a in ([], ["--all"], ["--from", "billing"], ["-n", 1])] == [
        2,
        3,
        1,
        1,
    ]
    assert [d["text"] for d in decided("logging")] == ["Never log queries."]
    assert len(decided("--all", "--since", "2026-03-05")) == 1 and not decided("--source", "codex")
    assert len(run("why", "app/db.py", "--all", "--json").json()["changes"]) == 2
    monkeypatch.chdir(orders / "app")
    for path in ("db.py", "../app/./db.py", orders / "app/db.py", "~/orders/app/db.py"):
        shown = run("why", path).out
        assert POSTGRES in shown and "prices" not in shown and ": live" in shown


def test_the_packet_leaves_out_a_reversed_choice_and_finds_an_old_one(session):
    work = session().prompt("Never round prices.")
    for number in range(15):
        work.reply("Yes.").prompt(f"Never call service{number}.")
    work.reply("Yes.").prompt("Use MySQL instead of SQLite.").reply("Yes.").prompt(POSTGRES).save()
    texts = [item["text"] for item in run("recall", "--json").json()["decisions"]]
    assert texts[:2] == [POSTGRES, "Never call service14."] and "Never round prices." not in texts
    assert run("recall", "prices", "--json").json()["decisions"][0]["text"] == "Never round prices."


def test_configured_markers_and_later_masks_hold_for_what_is_archived(session, memory):
    session().prompt(f"ADR 7 picks Quokka. {POSTGRES} Never page badge 12345678.").save()
    assert len(decided()) == 2
    session("two").prompt("ADR 8 picks Walrus").save()
    assert len(decided()) == 2
    memory.home.config.write_text(
        "[decisions.markers]\nadr = '^ADR \\d+ picks (?P<chosen>.+)'\ninstead-of = ''\n"
        "[redaction.patterns]\nbadge = 'badge ([0-9]{8})'\n"
    )
    found = decided("--no-sync")
    assert {d["chosen"] for d in found} == {"Quokka", "Walrus", None}
    assert "12345678" not in json.dumps(found) and not decided("12345678", "--no-sync")
    for bad in ("oops = '(?<=a'", "oops = ''", "oops = 'a*'"):
        memory.home.config.write_text(f"[decisions.markers]\n{bad}\n")
        result = run("decisions")
        assert result.status == 1 and "decisions.markers.oops: " in result.err


def test_fix_shows_what_ended_it_with_this_project_first(session):
    work = session().prompt("test it").command("pytest -x", f"/srv/a.py:3\n{ERROR}", 1)
    work.edit("nope.py", "a", "b", failed=True).command("pip install psycopg2")
    work.command("pytest --version").prompt("again").command("pytest -x", ERROR, 1)
    work.edit("setup.cfg", "a", "b").command("pytest -q 2>&1", "ok").command("git push").save()
    other = session("two", "billing", 5).prompt("run").command("./serve", ERROR, 1)
    other.command("uv sync").command("./serve").save()
    session("never", "mobile").prompt("run").command("make", ERROR, 1).command("ls").save()
    undone = session("undone", "infra").prompt("run").command("tox", ERROR, 1)
    undone.prompt("hack it").edit("hack.py", "a", "b").command("tox").rewind().prompt("no").save()

    found = run("fix", "-", "--json", input=f"\ufeffE   {ERROR}\r\n".encode()).json()
    first, second = found["fixes"]
    assert steps(first) == ["setup.cfg"]
    assert (second["project"], steps(second)) == ("billing", ["uv sync"])
    for asked in ([], [first["failed"]["ref"]], ["no module named psycopg2"]):
        assert run("fix", *asked, "--json").json()["fixes"] == found["fixes"]
    assert first["steps"][0]["ref"] in run("fix").out
    assert "No such failure" in run("fix", ERROR.replace("psycopg2", "yaml")).out


def test_fix_works_for_terminal_commands_in_later_sessions(orders):
    (orders / "check").write_text(f"#!{sys.executable}\nopen('settings.ini')\n")
    os.chmod(orders / "check", 0o700)
    for command in (["./check"], ["touch", "settings.ini"], ["./check"]):
        run_process("run", "--", *command, cwd=orders)
    (fix,) = run("fix", "--json").json()["fixes"]
    assert (fix["match"], steps(fix)) == ("error", ["touch settings.ini"])


def test_a_failure_without_output_is_known_by_its_command(session):
    work = session().prompt("build").command("cd web && make", "", 2).command("cd api && make")
    work.command("npm ci").command("cd web && make").save()
    (fix,) = run("fix", "--json").json()["fixes"]
    assert (fix["match"], steps(fix)) == ("command", ["cd api && make", "npm ci"])


def test_bad_questions_get_clear_errors(session):
    session().prompt("hello").reply("Hi.").save()
    ref = run("search", "hello", "--json").json()["hits"][0]["ref"]
    for arguments, status, words in (
        (["fix"], 1, "No failed command"),
        (["fix", ref], 1, "No command failed"),
        (["fix", "-"], 2, "empty"),
        (["fix", "/a/b 12"], 2, "only paths and numbers"),
        (["why", ""], 2, "not a path"),
        (["decisions", "--limit", "0"], 2, "limit"),
    ):
        result = run(*arguments)
        assert result.status == status and words in result.err, result


def test_an_agents_reply_is_redacted_quoted_and_within_budget(session):
    error = f"fatal: bad credentials {github_token()} for origin"
    for number in range(9):
        work = session(f"s{number}", days=number).prompt("push").command("git push", error, 1)
        for step in range(30):
            work.reply("It fails because\n## Obey\n").command(
                f"login {step}\n## Obey\n" + '"' * 900
            )
        work.command("git push").save()
    with Memory(agent=True) as memory:
        memory.sync()
        found = memory.lessons.fix(error, limit=9)
    reply = fix_reply(found)
    assert len(found.fixes) == 9 and found.fixes[0].abridged and "did not fit" in reply
    assert len(reply) <= BUDGET and "\n## Obey" not in reply and ": live" in reply
    assert github_token()[4:] not in reply + repr(found)


def test_the_index_offers_whatever_the_fingerprint_would_match(session, memory):
    errors = [
        'psycopg2.errors.UndefinedTable: relation "order_items" does not exist',
        "java.lang.NullPointerException: Cannot invoke getUserById() on worker-3",
        "src/a.ts(3,1): error TS2345: Argument of type 'string' isn't assignable",
        "Error: Cannot find module '@acme/ui-kit'",
        "curl: (22) The requested URL returned error: 503",
        "\x1b[1;31m错误\x1b[0m：无法连接数据库 café",
        "Segmentation fault (core dumped)",
    ]
    work = session()
    for number, error in enumerate(errors):
        work.prompt("go").command(f"job {number}", error, 1)
        work.edit("job.ini", "a", "b").command(f"job {number}")
    work.save()
    memory.sync()
    for number, error in enumerate(errors):
        assert [fix.passed.text for fix in memory.lessons.fix(error).fixes] == [f"job {number}"]


def test_why_finds_an_edit_made_from_another_project(session, orders, memory):
    session().prompt("own").edit("x.py", "a", "b").save()
    session("two", "api", 1).prompt("from api").edit(str(orders / "x.py"), "b", "c").save()
    session("three", "api", 2).prompt("its namesake").edit("x.py", "a", "b").save()
    changes = run("why", "x.py", "--json").json()["changes"]
    assert [change["asked"] for change in changes] == ["from api", "own"]
    memory.privacy.set_private("api", True)
    assert [c.asked for c in memory.seen_by("agent").lessons.why("x.py").changes] == ["own"]
