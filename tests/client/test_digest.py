"""`digest`: what happened, by project, and nothing that did not."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from memspace.node.mesh.server import server
from memspace.node.mesh.wire.protocol import METHODS
from memspace.origin.errors import BadInput
from support.claude import Transcript
from support.cli import run
from support.nodes import pair

NOON = datetime(2026, 3, 2, 12).astimezone(UTC)
DAY = "2026-03-02"
FAILS = "FAILED tests/test_tax.py::test_rounding - AssertionError: 3 != 4"
_ids = count()


def session(home, start=NOON, project="orders"):
    return Transcript(home, f"session-{next(_ids)}", f"/home/dev/code/{project}", start=start)


def commit(transcript, hash_, subject, before="", flags=""):
    printed = f"[main {hash_}] {subject}\n 1 file changed, 1 insertion(+)"
    return transcript.command(f'{before}git commit {flags} -m "{subject}"', printed)


def digest_of(memory, **filters):
    memory.sync()
    return memory.digest(**{"until": DAY} | filters)


def asked(found):
    return [r.text for project in found.projects for s in project.sessions for r in s.asked]


def test_yesterday_tells_what_was_asked_done_decided_and_spent(home):
    noon = datetime.now(UTC).astimezone().replace(hour=12) - timedelta(days=1)
    work = session(home, noon.astimezone(UTC)).prompt("round the tax per line")
    work.edit("tax.py", "a", "b").reply("Done.").prompt("ok").reply("Good.")
    work.prompt("we decided to use pnpm instead of npm").reply("Noted.").prompt("commit this")
    commit(work, "abc1234", "Round tax per line").command("pytest", FAILS, 1).save()
    found = run("digest", "--json").json()
    (project,) = found["projects"]
    requests = [(r["text"], r["files"]) for r in project["sessions"][0]["asked"]]
    assert requests == [("round the tax per line", 1), ("we decided to use pnpm instead of npm", 0)]
    assert [(c["hash"], c["subject"]) for c in project["commits"]] == [
        ("abc1234", "Round tax per line")
    ]
    assert project["files"] == ["tax.py"]
    assert [d["text"] for d in project["decisions"]] == ["we decided to use pnpm instead of npm"]
    assert "test_rounding" in project["failing"][0]["text"]
    spent = run("usage", "--since", "yesterday", "--until", "yesterday", "--json").json()["total"]
    assert found["usage"] == project["usage"] == spent and spent["calls"]
    assert "git commit" in run("show", project["commits"][0]["ref"]).out
    assert "commit  abc1234 Round tax per line" in run("digest").out


def test_a_session_over_midnight_counts_for_its_turns_in_range(home, memory):
    work = session(home, NOON + timedelta(hours=12, seconds=-2))
    work.prompt("draw the tide chart").reply("Drawn.").prompt("label the tide chart").save()
    assert asked(digest_of(memory)) == ["draw the tide chart"]
    assert asked(digest_of(memory, until="2026-03-03")) == ["label the tide chart"]
    assert len(asked(digest_of(memory, since=DAY, until=None))) == 2


def test_what_was_taken_back_or_never_happened_is_not_done(home, memory):
    work = session(home).plan("# Plan: Cache the tide tables\n\nEdit cache.py, and commit.")
    work.edit("refused.py", "a", "b", failed=True)
    work.command('git commit -m "Stopped"', "husky - pre-commit hook exited with code 1", 1)
    commit(work, "1111111", "Frist")
    commit(work, "2222222", "First", flags="--amend")
    commit(work, "3333333", "Regretted").command("git reset --soft HEAD~1")
    commit(work, "4444444", "In a trial", before="cd /tmp/trial && ")
    commit(work, "5555555", "Still in the trial")
    commit(work, "6666666", "In a fixture", before=f"cd {work.cwd}/fixture && git init && ")
    commit(work, "7777777", "Second", before=f"cd {work.cwd}/src && ")
    commit(work, "8888888", "Too far").command("git reset --hard 7777777")
    commit(work, "9999999", "Third").command("git reset --hard origin/next")
    commit(work, "aaaaaaa", "Third")
    work.edit("dropped.py", "a", "b").command("git restore dropped.py").notify("A job has ended")
    work.prompt("try it with a lookup table").edit("rewound.py", "a", "b").rewind()
    work.prompt("ok").reply("Good.").save()
    found = digest_of(memory)
    assert asked(found) == ["Implement the plan: Cache the tide tables"]
    assert [each.hash[0] for each in found.projects[0].commits] == ["2", "7", "a"]
    assert found.projects[0].files == []


@pytest.mark.parametrize(
    ("later", "stands"),
    [
        (lambda t: t.command("git status", "clean"), True),
        (lambda t: t.command("pytest", FAILS, 1), True),
        (lambda t: t.command("pytest", "3 passed"), False),
        (lambda t: t.edit("tax.py", "a", "b"), False),
    ],
)
@pytest.mark.parametrize("device", ["desk", "laptop"])
def test_a_failure_stands_until_any_device_works_on_it(desk, laptop, device, later, stands):
    desk.devices.share("laptop", "orders")
    failed = laptop.transcript("orders", start=NOON).prompt("run the tax tests")
    failed.command("pytest", FAILS, 1).save()
    machine = {"desk": desk, "laptop": laptop}[device]
    next_day = machine.transcript("orders", start=NOON + timedelta(days=1))
    later(next_day.prompt("where were we with tax")).save()
    desk.sync(), laptop.sync()
    (project,) = laptop.memory.digest(until=DAY).projects
    assert len(project.failing) == stands


def test_devices_are_joined_within_their_grants_live_or_from_a_copy(desk, laptop):
    for machine in (desk, laptop):
        both = machine.transcript("orders", "both", start=NOON).prompt("held by both devices")
        commit(both, "abc1234", "Once").save()
    laptop.transcript("orders", start=NOON).prompt("only on the laptop").reply("Yes.").save()
    desk.sync(), laptop.sync()
    desk.devices.share("laptop", "orders", copy=True)
    laptop.memory.pull()
    for state in ("live", "cached"):
        found = laptop.memory.digest(since="2026-03-01")
        (project,) = found.projects
        assert (project.devices, len(project.commits)) == (["desk", "laptop"], 1)
        wanted = ["held by both devices", "only on the laptop", "the quokka build fails"]
        assert sorted(asked(found)) == wanted
        assert found.usage == laptop.memory.usage(since="2026-03-01").total
        assert [device.state for device in found.devices] == ["live", state]
        assert len(asked(laptop.memory.digest(since="2026-03-01", origins="laptop"))) == 2
        desk.stop()


def test_an_agent_sees_nothing_of_a_private_project(home, memory):
    session(home, project="payroll").prompt("raise the salaries").reply("Raised.").save()
    assert asked(digest_of(memory)) == ["raise the salaries"]
    memory.privacy.set_private("payroll")
    agent = memory.seen_by("agent")
    assert agent.digest(until=DAY).projects == [] and agent.digest().last_active is None


def test_typed_commands_are_summed_up(home, memory):
    lines = ["git status", "cd src && make test", "for x in a b; do git diff; done", "memspace fix"]
    times = count(int(NOON.timestamp()))
    (home / ".zsh_history").write_text("".join(f": {next(times)}:0;{line}\n" for line in lines))
    (project,) = digest_of(memory).projects
    assert (project.typed.commands, project.typed.programs) == (3, {"git": 2, "make": 1})
    assert project.sessions == []


def test_an_empty_day_names_the_last_with_activity(home, memory):
    assert "No activity is recorded.\n" in run("digest").out
    session(home).prompt("draw the tide chart").save()
    assert f"on Monday: `memspace digest --until {DAY}`" in run("digest").out
    with pytest.raises(BadInput, match="Swap"):
        memory.digest(since="today", until=DAY)


def test_a_busy_day_fits_one_screen_and_markdown_is_whole_and_inert(home, monkeypatch):
    hostile = "<b>[x](http://e.example) `` ![i](j) \x1b[31m潮汐表" + " 潮汐" * 40
    for number in range(24):
        work = session(home, project=f"p{number % 8}").prompt(f"task {number} {hostile}")
        commit(work.edit("a.py", "a", "b"), f"abc{number:04}", f"Step {number}").save()
    monkeypatch.setenv("COLUMNS", "80"), monkeypatch.setenv("LINES", "24")
    monkeypatch.setenv("NO_COLOR", "1")
    screen = run("digest", "--until", DAY, terminal=True).out
    lines = screen.splitlines()
    assert len(lines) < 24 and all(cell_len(line) <= 80 for line in lines) and "\x1b" not in screen
    assert f"{24 - screen.count(' commit  ')} commits" in screen.partition("Not shown:")[2]
    assert "task" in run("show", "1", terminal=True).out
    page = MarkdownIt().render(run("digest", "--until", DAY, "--format", "markdown").out)
    assert page.count("task ") == page.count("Step ") == 24
    assert not any(tag in page for tag in ("<b>", "<a ", "<img", "\x1b"))


def test_a_device_without_the_method_is_reported(network, monkeypatch):
    monkeypatch.delitem(server._SERVED, METHODS["Activity"].path)
    desk, laptop = network.machine("desk"), network.machine("laptop")
    desk.transcript("orders", start=NOON).prompt("only on the desk").reply("Yes.").save()
    laptop.transcript("orders", start=NOON).prompt("only on the laptop").reply("Yes.").save()
    pair(desk.serve(), laptop)
    desk.devices.share("laptop", "orders")
    laptop.sync()
    found = laptop.memory.digest(until=DAY)
    assert asked(found) == ["only on the laptop"]
    assert "upgrade memspace there" in found.devices[1].note
    assert found.usage == laptop.memory.usage(since=DAY, until=DAY).total
