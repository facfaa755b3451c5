"""A query is data: it goes only to a device that could answer it, and never with a secret."""

import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import anyio
import pytest
from mcp import Client
from msgspec.structs import replace

from memspace.client import Memory
from memspace.client.mcp.server import build_server
from memspace.node.copies import following
from memspace.node.mesh.calls.mount import Mounts
from memspace.node.mesh.transports.direct import Channel
from memspace.node.recall import answering
from memspace.origin import registry
from memspace.origin.commits import line_mark
from memspace.origin.query import Query
from memspace.origin.reach import Recall
from memspace.origin.recall import Failure, RecallQuery
from memspace.privacy.redactor import Redactor
from support.claude import Transcript
from support.cli import run
from support.copies import cut_off, files_holding, shelf_of
from support.fake_secrets import github_token, random_text
from support.nodes import eventually, pair, soon

QUESTIONS = [
    ("search", "layoffs"),
    ("search", "layoffs", "--here"),
    ("search", "--regex", "layoffs?"),
    ("search", "--exclude", "layoffs"),
    ("recall", "layoffs"),
    ("decisions", "layoffs"),
    ("decisions", "layoffs", "--all"),
    ("why", "layoffs.py"),
    ("why", "layoffs.py", "--all"),
    ("fix", "ImportError: no module named layoffs"),
    ("note", "history", "layoffs"),
]


@pytest.fixture
def laptop(network):
    """It is asked, and shares nothing yet. It has checkouts of desk's projects."""
    laptop = network.machine("laptop")
    app = laptop.transcript("app").prompt("Never commit a github token.")
    app.command("make", "ImportError: no module named quokka", 1).command("pip install quokka")
    app.command("make", "ok").save()
    laptop.transcript("payroll").prompt("layoffs of the wombat").save()
    laptop.transcript("zoo").prompt("layoffs of the okapi").save()
    return laptop.serve()


@pytest.fixture
def desk(network, laptop, monkeypatch):
    """The test runs as desk, in `app`. Its `payroll` is private."""
    desk = network.machine("desk")
    for workspace in ("app", "payroll"):
        desk.transcript(workspace).prompt("hello").save()
    desk.sync()
    pair(laptop, desk)
    for name, value in desk.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(registry, "DEADLINE_SECONDS", 15)  # for a busy machine
    monkeypatch.chdir(desk.folder / "code/app")
    assert run("origin", "private", "payroll").status == 0
    return desk


@pytest.fixture
def sent(desk, monkeypatch):
    """The bytes of every request."""
    sent, call = bytearray(), Channel.call

    def watched(channel, method, request, deadline):
        sent.extend(request)
        return call(channel, method, request, deadline)

    monkeypatch.setattr(Channel, "call", watched)
    return sent


@pytest.fixture
def in_payroll(desk, monkeypatch):
    monkeypatch.chdir(desk.folder / "code/payroll")


def asked(machine):
    """The calls in its audit log that can carry text."""
    entries = machine.history.audit.entries()
    return [e.action for e in entries if e.actor == "desk" and e.action in ("Search", "Recall")]


def search(*options):
    answer = run("search", "layoffs", "--source", "claude", *options, "--json").json()
    (device,) = (device for device in answer["devices"] if device["name"] == "laptop")
    return sorted(hit["origin"] for hit in answer["hits"]), device


def save_note():
    with Memory() as memory:
        memory.notes.save("layoffs", "in May", everywhere=True, confirm=lambda _: True)


def ask_everything():
    save_note()
    for question in QUESTIONS:
        assert run(*question).status == 0, question

    async def as_agent(memory):
        async with Client(build_server(memory)) as client:
            for tool in ("memory_search", "memory_recall"):
                assert not (await client.call_tool(tool, {"query": "layoffs"})).is_error

    with Memory(agent=True) as memory:
        anyio.run(as_agent, memory)


@pytest.mark.parametrize("workspace", ["app", "payroll"])
def test_a_device_that_shares_nothing_gets_no_query(desk, laptop, sent, monkeypatch, workspace):
    monkeypatch.chdir(desk.folder / "code" / workspace)
    ask_everything()
    nothing = [], {"name": "laptop", "state": "live", "origins": 0}
    assert search() == search("--from", "laptop") == nothing
    assert not asked(laptop) and b"layoffs" not in sent


def test_a_device_that_shares_gets_each_kind_of_query(desk, laptop, sent):
    laptop.devices.share_all("desk")
    save_note()
    for question in QUESTIONS:
        sent.clear()
        assert run(*question).status == 0 and b"layoffs" in sent, question
    assert {*asked(laptop)} == {"Search", "Recall"}


def test_only_a_workspace_in_scope_counts(desk, laptop, sent):
    laptop.devices.share("desk", ["zoo"])
    assert search("--here")[0] == search("--from", "app")[0] == []
    assert run("decisions", "layoffs").status == run("recall", "layoffs").status == 0
    assert not asked(laptop) and b"layoffs" not in sent


def test_a_new_grant_holds_at_once_and_a_withdrawn_one_after_one_query(desk, laptop):
    assert search()[0] == []
    laptop.devices.share("desk", ["zoo"])
    assert search()[0] == ["laptop/zoo"]
    laptop.devices.unshare_all("desk")
    before = len(asked(laptop))
    assert [search()[0] for _ in range(3)] == [[], [], []]
    assert len(asked(laptop)) <= before + 1


@pytest.mark.parametrize("seeing", ["origins", "sessions", "pull"])
def test_a_withdrawal_that_was_seen_stops_every_query(desk, laptop, sent, seeing):
    laptop.devices.share("desk", ["zoo"], copy=True)
    assert run("pull").status == run("origins").status == 0
    laptop.devices.unshare_all("desk")
    assert run(seeing).status == 0 and search()[0] == []
    assert not asked(laptop) and b"layoffs" not in sent


def test_a_withdrawal_that_the_node_saw_stops_every_query(desk, laptop, sent, monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(following, "_SECONDS_PER_PEER", 0)
    laptop.devices.share("desk", ["zoo"], copy=True)
    desk.serve()
    eventually(lambda: (lease := shelf_of(desk, laptop).lease()) and lease.finished)
    assert desk.mount("laptop").known
    laptop.devices.unshare_all("desk")
    eventually(lambda: not shelf_of(desk, laptop).lease())
    assert search()[0] == [] and not asked(laptop) and b"layoffs" not in sent


@pytest.mark.parametrize("copy", [False, True])
def test_a_device_with_every_origin_unmounted_gets_no_query(desk, laptop, sent, copy):
    laptop.devices.share("desk", ["app"], copy=copy)
    assert run("pull").status == run("origin", "unmount", "laptop/app").status == 0
    ask_everything()
    assert not asked(laptop) and b"layoffs" not in sent
    laptop.devices.share("desk", ["zoo"])
    assert search()[0] == ["laptop/zoo"]


@pytest.mark.parametrize(
    "place", ["its folder", "a subfolder", "its moved folder", "excepted", "excluded"]
)
def test_no_query_leaves_a_private_workspace(desk, laptop, sent, monkeypatch, place):
    laptop.devices.share_all("desk")
    folder = desk.folder / "code/payroll"
    if place == "a subfolder":
        (folder := folder / "plans/2027").mkdir(parents=True)
    elif place == "its moved folder":
        folder = folder.rename(desk.folder / "salaries")
    elif place == "excepted":
        assert run("origin", "private", "payroll", "--off").status == 0
        desk.devices.share_all("laptop", excepting=["payroll"])
    elif place == "excluded":
        (folder := desk.folder / "diary").mkdir()
        desk.home.config.write_text('[exclude]\nfolders = ["~/diary"]')
    monkeypatch.chdir(folder)
    found, device = search()
    assert (found, device["state"]) == ([], "skipped") and "--from" in device["note"]
    assert search("--from", "zoo")[0] == search("--from", "*/*")[0] == [] and not asked(laptop)
    ask_everything()
    assert "Search" not in asked(laptop) and b"layoffs" not in sent


def test_nor_does_one_of_its_paths_that_is_asked_about_elsewhere(desk, laptop, sent):
    laptop.devices.share_all("desk")
    for options in ((), ("--all",)):
        assert run("why", "../payroll/plans/layoffs.py", *options).status == 0
    assert not asked(laptop) and b"layoffs" not in sent
    assert run("why", "../payroll/layoffs.py", "--from", "laptop").status == 0
    assert b"layoffs" in sent


def test_a_line_is_traced_on_a_peer_and_its_text_is_not_sent(desk, laptop, sent, monkeypatch):
    line, token = "quokkas = count_the_quokkas_on_every_island(census)", github_token()
    laptop.transcript("app", "writer").prompt("count them").edit("q.py", "", line).save()
    laptop.sync()
    laptop.devices.share_all("desk")
    for folder in ("app", "payroll"):
        (desk.folder / "code" / folder / "q.py").write_text(f"{line}\nkey = '{token}'\n")
    assert run("why", "../payroll/q.py:1", "--all").status == 0 and not asked(laptop)
    [change] = run("why", "q.py:1-2", "--all", "--json").json()["changes"]
    assert change["ref"].startswith("laptop/app") and change["asked"] == "count them"
    assert line_mark(f"+{line}").encode() in sent and b"quokkas" not in sent
    assert line_mark(f"+key = '{token}'").encode() not in sent

    recall = answering.recall  # as the first release, which drops the fields that it lacks
    monkeypatch.setattr(
        answering,
        "recall",
        lambda d, i, r, q, *rest: recall(d, i, r, replace(q, trace=None), *rest),
    )
    answer = run("why", "q.py:1", "--from", "laptop", "--json").json()
    assert not answer["changes"] and "cannot trace" in answer["devices"][0]["note"]


def commit_in(folder, subject, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git = "git", "-C", folder, "-c", "user.name=Dev", "-c", "user.email=dev@example.com"
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", subject]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)


def test_why_tells_nothing_through_a_link_or_of_an_excluded_subfolder(desk, laptop, sent):
    laptop.devices.share_all("desk")
    app, line = desk.folder / "code/app", "dismiss(the_whole_of_accounts)"
    desk.home.config.write_text('[exclude]\nfolders = ["~/code/app/diary"]')
    (app.with_name("payroll") / "plan.py").write_text(line)
    (app / "link.py").symlink_to("../payroll/plan.py")
    commit_in(app, "Plan the layoffs", {"diary/layoffs.py": line})
    for target in ("link.py:1", "diary/layoffs.py", "diary/layoffs.py:1"):
        assert run("why", target, "--all").status == 0 and not asked(laptop), target
    assert run("why", "HEAD", "--all").status == 0 and asked(laptop)
    (app / "diary/layoffs.py").rename(app / "open.py")
    commit_in(app, "Move it", {})
    assert run("why", "open.py", "--all").status == 0 and b"open.py" in sent
    assert b"layoffs" not in sent and line_mark(f"+{line}").encode() not in sent


def test_why_gives_no_digest_of_a_secret_or_to_a_guest_of_an_ignored_file(desk, laptop, sent):
    laptop.devices.share_all("desk")
    app = desk.folder / "code/app"
    values = [f"  value: {random_text(12, seed)}" for seed in (1, 2)]
    for value in values:
        commit_in(app, "Rotate", {"pod.yml": f"- name: DB_PASSWORD\n{value}\n"})
        assert run("why", "HEAD", "--all").status == 0
    assert b"pod.yml" in sent
    assert not any(line_mark(sign + value).encode() in sent for sign in "+-" for value in values)
    commit_in(app, "Ignore", {".gitignore": "local.ini", "local.ini": "door = 4821"})
    answer = run("why", "local.ini:1", "--all", "--json").json()
    assert "--from" in answer["devices"][-1]["note"]
    assert line_mark("+door = 4821").encode() not in sent
    run("why", "local.ini:1", "--from", "laptop")
    assert line_mark("+door = 4821").encode() in sent


def test_from_names_the_devices_that_a_private_workspace_may_ask(network, desk, laptop, in_payroll):
    tower = network.machine("tower")
    tower.transcript("zoo").prompt("layoffs of the emu").save()
    pair(tower.serve(), desk)
    for machine in (laptop, tower):
        machine.devices.share("desk", ["zoo"])
    for selectors in (["laptop"], ["laptop/zoo"], ["laptop", "--from", "zoo"]):
        assert search("--from", *selectors)[0] == ["laptop/zoo"]
    assert eventually(lambda: asked(laptop) == ["Search"] * 3) and not asked(tower)


def test_a_copy_answers_for_a_device_that_was_not_asked(desk, laptop, sent, in_payroll):
    laptop.devices.share("desk", ["zoo"], copy=True)
    run("pull")
    found, device = search()
    assert (found, device["state"]) == (["laptop/zoo"], "cached")
    assert device["note"].startswith("not asked") and "its copy answered" in device["note"]
    printed = run("search", "layoffs")
    assert device["note"] in printed.out + printed.err
    with cut_off():
        found, device = search()
    assert (found, device["note"]) == (["laptop/zoo"], "cut off")
    assert not asked(laptop) and b"layoffs" not in sent


@pytest.mark.parametrize(
    ("take_back", "left"),
    [
        (lambda owner: owner.devices.unshare("desk", ["zoo"]), ["laptop/payroll"]),
        (lambda owner: owner.privacy.set_private("zoo"), ["laptop/payroll"]),
        (lambda owner: owner.privacy.forget(owner.search("okapi").hits[0].ref), ["laptop/payroll"]),
        (lambda owner: owner.devices.unshare_all("desk"), []),
        (lambda owner: owner.devices.remove("desk"), []),
    ],
    ids=["unshared", "private", "forgotten", "all unshared", "unpaired"],
)
def test_that_copy_serves_nothing_that_was_taken_back(desk, laptop, in_payroll, take_back, left):
    laptop.devices.share_all("desk", copy=True)
    run("pull")
    assert search()[0] == ["laptop/payroll", "laptop/zoo"]
    with laptop.here(), Memory(cwd=laptop.folder) as owner:
        take_back(owner)
    assert search()[0] == left and not files_holding(desk, "okapi") and not asked(laptop)


def test_a_secret_matches_nothing_there_and_costs_no_copy(desk, laptop, sent):
    laptop.devices.share_all("desk", copy=True)
    run("pull")
    token = github_token()
    assert run("decisions", "github", "--all", "--json").json()["decisions"]
    for command, key in (
        (("decisions", token, "--all"), "decisions"),
        (("search", token), "hits"),
        (("search", "--regex", token), "hits"),
        (("recall", token), "hits"),
    ):
        answer = run(*command, "--json").json()
        assert answer[key] == [] and "not sent" in answer["devices"][-1]["note"], command
    assert run("decisions", f"commit {token}", "--all", "--json").json()["decisions"]
    assert token[4:].encode() not in sent and b"REDACTED" not in sent
    assert shelf_of(desk, laptop).lease().finished


def test_every_text_of_a_recall_goes_by_the_senders_redactor(desk, laptop, sent):
    laptop.devices.share_all("desk")
    secret = "EMP-123456"
    with closing(Mounts(desk.state, lambda: Redactor({"staff": r"EMP-\d{6}"}))) as mounts:
        for inquiry, fixes in (
            (RecallQuery(decisions=True, query=Query(text=secret)), 0),
            (RecallQuery(decisions=True, query=Query(regex=secret)), 0),
            (RecallQuery(notes=True, note_history=f"ticket {secret}"), 0),
            (RecallQuery(edited=(f"{secret}.py", f"~/app/{secret}.py")), 0),
            (RecallQuery(failure=Failure(command=f"make {secret}", error=(secret,))), 0),
            (RecallQuery(failure=Failure(error=(f"no module named quokka {secret}",))), 1),
        ):
            reply = mounts.live()[0].ask(Recall(inquiry), soon())
            assert "not sent" in reply.note and b"123456" not in sent and b"REDACTED" not in sent
            assert (reply.decisions, reply.changes, len(reply.fixes)) == ([], [], fixes), inquiry


def test_why_finds_a_peers_session_in_another_folder_after_a_rebase(desk, laptop, monkeypatch):
    line = "tides = fetch_the_tide_table(port, retries=3)"
    there, here = laptop.folder / "code/tides", desk.folder / "elsewhere"
    for folder in (there, here):
        folder.mkdir()
        commit_in(folder, "Begin", {"README": folder.name})
        remote = "remote", "add", "origin", "https://example.com/dev/tides"
        subprocess.run(["git", "-C", folder, *remote], check=True)
    session = Transcript(laptop.folder, "writer", there, datetime.now(UTC) - timedelta(hours=1))
    session.prompt("Fetch the tides").edit("net.py", "", line)
    session.command("git commit -am 'Fetch tides'", "[topic 1a2b3c4] Fetch tides").save()
    laptop.sync()
    laptop.devices.share_all("desk")
    commit_in(here, "Fetch tides", {"net.py": line})
    monkeypatch.chdir(here)
    for target in ("HEAD", "net.py:1"):
        [change] = run("why", target, "--json").json()["changes"]
        assert change["ref"].startswith("laptop/tides") and "same subject" in change["evidence"]
    assert run("why", "HEAD~", "--json").json()["changes"] == []
