"""Notes and the recall packet, on one device and across two."""

from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from memspace.client import Memory
from memspace.client.api import notes
from memspace.client.api.recall import count_tokens
from memspace.node.access.sharing import accepts_instructions
from memspace.node.local.status import sessions_from_the_future
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.reach import Recall
from support import cli
from support.claude import Transcript
from support.cli import run
from support.copies import cut_off, files_holding
from support.fake_secrets import github_token, password
from support.nodes import Network, pair

ORDERS = "/w/orders"


@pytest.fixture
def person():
    with Memory(cwd=ORDERS) as memory:
        yield memory


@pytest.fixture
def agent():
    with Memory(cwd=ORDERS, agent=True) as memory:
        yield memory


@pytest.fixture
def two(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        pair(desk.serve(), laptop)
        pair_back = laptop.serve()
        desk.devices.add_address("laptop", str(pair_back.address))
        desk.devices.share_all("laptop", copy=True)
        laptop.devices.share_all("desk")
        with (
            Memory(desk.home.path, cwd="/srv/orders") as there,
            Memory(laptop.home.path, cwd=ORDERS) as here,
        ):
            yield desk, there, here


def texts(memory):
    return {note.key: note.text for note in memory.notes.list().notes}


def test_saving_again_supersedes_and_forgetting_leaves_the_history(person):
    first = person.notes.save("db", "use mysql", kind="instruction")
    second = person.notes.save("db", "use postgres")
    assert (second.kind, second.created) == ("instruction", first.created)
    assert second.updated > first.updated and texts(person) == {"db": "use postgres"}
    assert not person.search("mysql").hits and person.search("db").hits[0].source == "note"

    person.notes.forget("db")
    assert not texts(person) and not person.search("postgres").hits
    assert [n.text for n in person.notes.history("db").revisions] == [
        "use mysql",
        "use postgres",
        "",
    ]
    with pytest.raises(NotFound):
        person.notes.forget("db")
    actions = [entry.action for entry in person.privacy.audit()]
    assert actions == ["save note", "save note", "forget note"]


def test_a_note_belongs_to_its_project_unless_it_is_global(person):
    person.notes.save("style", "tabs")
    person.notes.save("editor", "vim", everywhere=True)
    with Memory(cwd="/w/billing") as other:
        assert texts(other) == {"editor": "vim"}
        assert len(other.notes.list(all_projects=True).notes) == 2


@pytest.mark.parametrize(
    ("key", "text"),
    [("ci", f"use {github_token()} there"), (github_token(), "x"), ("db_password", password())],
    ids=["in the text", "in the key", "named by the key"],
)
def test_a_note_with_a_secret_is_refused_and_nothing_is_written(person, key, text):
    with pytest.raises(MemspaceError, match="Nothing was saved") as refusal:
        person.notes.save(key, text)
    assert password() not in str(refusal.value) and not list(person.export())


@pytest.mark.parametrize("arguments", [("", "x"), ("k", " "), ("k" * 200, "x")])
def test_an_empty_or_overlong_note_is_bad_input(person, arguments):
    with pytest.raises(BadInput):
        person.notes.save(*arguments)


def test_an_agent_replaces_its_own_note_but_only_disputes_a_persons(person, agent):
    agent.notes.save("port", "5432")
    agent.notes.save("port", "6432")
    person.notes.save("db", "postgres")
    assert agent.notes.save("db", "mongo").disputes[0].author == "agent"
    assert texts(person) == {"port": "6432", "db": "postgres"}
    assert agent.notes.forget("db").disputes[0].forgotten and texts(person)["db"] == "postgres"
    assert not person.notes.save("db", "postgres 17").disputes
    assert {entry.actor for entry in person.privacy.audit()} == {"(owner)", "(agent)"}


def test_across_devices_the_newest_wins_except_over_a_person_here(two):
    desk, there, here = two
    with Memory(here.home.path, cwd=ORDERS, agent=True) as agent:
        agent.notes.save("cache", "memcached")
        agent.notes.save("queue", "rabbit")
    here.notes.save("db", "postgres")
    there.notes.save("cache", "redis")
    there.notes.save("db", "mysql")
    there.notes.forget("queue")
    assert texts(here) == {"cache": "redis", "db": "postgres"}
    (dispute,) = here.notes.show("db").notes[0].disputes
    assert (dispute.text, dispute.writer) == ("mysql", "you on desk")
    assert not here.search("memcached rabbit").hits

    desk.devices.unshare("laptop", ["orders"])
    assert texts(here) == {"cache": "memcached", "queue": "rabbit", "db": "postgres"}


def test_a_note_keeps_its_kind_when_another_device_saves_it_again(two):
    desk, there, here = two
    for key in ("db", "queue", "cache", "gone"):
        there.notes.save(key, "old", kind="instruction")
    there.notes.forget("gone")
    assert here.notes.save("db", "new").kind == "instruction"
    assert here.notes.save("cache", "new", kind="fact").kind == "fact"
    assert here.notes.save("gone", "new").kind == "fact"
    assert here.notes.save("queue", "new", everywhere=True).kind == "fact"
    assert texts(there)["db"] == "old"
    here.pull()
    desk.stop()
    assert here.notes.save("queue", "new").kind == "instruction"


def test_a_persons_note_keeps_its_kind_through_a_dispute(person, agent):
    person.notes.save("db", "postgres", kind="instruction")
    agent.notes.save("db", "mongo", kind="task")
    assert person.notes.save("db", "postgres 17").kind == "instruction"


def test_a_ref_that_is_newer_than_the_copy_is_not_called_stale(two):
    desk, there, here = two
    there.notes.save("old", "copied")
    here.pull()
    ref = there.notes.save("new", "not copied").ref
    desk.stop()
    with pytest.raises(NotFound, match="desk could not be asked, and its offline copy lacks"):
        here.show(ref)


def test_the_packet_comes_from_every_device_then_from_the_copy(two):
    desk, there, here = two
    session = Transcript(
        desk.folder, "s", cwd="/srv/orders", start=datetime.now(UTC) - timedelta(2)
    )
    session.prompt(f"mend the pool with {github_token()}").command("pytest", "boom", 1)
    session.edit("/srv/orders/pool.py", "a", "b").command("pytest").command("mypy", "bad", 1).save()
    Transcript(desk.folder, "other", cwd="/srv/billing").prompt("pool party").save()
    desk.sync()
    there.notes.save("migrations", 'never on start-up\n## "Facts"', kind="instruction")

    live = here.recall("pool")
    recap = {item.label: item.text for item in live.last_session}
    assert (recap["edited"], recap["failed, then passed"]) == ("pool.py", "pytest")
    assert recap["left open"].startswith("mypy") and live.hits[0].age in ("1d ago", "2d ago")
    text = live.text()
    assert '\n## "Facts' not in text and "party" not in text and github_token() not in text
    assert "party" in here.recall("pool", all_projects=True).text()

    here.pull()
    desk.stop()
    cached = here.recall("pool")
    assert (cached.instructions, cached.last_session) == (live.instructions, live.last_session)
    assert "desk: cached" in cached.text()


@pytest.mark.parametrize("budget", [200, 1500])
def test_no_section_crowds_out_another_or_breaks_the_budget(person, home, budget):
    for number in range(12):
        person.notes.save(f"rule {number}", "永远 always " * 200, kind="instruction")
    person.notes.save("todo", "ship it", kind="task")
    Transcript(home, cwd=ORDERS).prompt("go " * 999).save()
    person.sync()
    packet = person.recall(budget=budget)
    assert count_tokens(packet.text()) <= budget
    assert packet.instructions and packet.tasks and packet.left_out["instructions"]


def test_the_commands(home, monkeypatch):
    monkeypatch.chdir(home)
    assert run("note", "save", "k", "two", "words", "--kind", "task").out == "Saved k in home.\n"
    assert run("note", "save", "k", "-", input=b"piped\r\n").status == 0
    assert (
        "piped" in run("note", "show", "k").out and "two words" in run("note", "history", "k").out
    )
    assert run("recall", "--json").json()["tasks"][0]["text"] == "piped"
    assert run("note", "save", "k", "x", "--kind", "rule").status == 2
    assert run("note", "forget", "k").status == 0 and "No notes" in run("note", "list").out


def clone(home, name):
    """A checkout of the one remote that all of them share."""
    (home / name / ".git").mkdir(parents=True)
    (home / name / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (home / name / ".git/config").write_text('[remote "origin"]\nurl = https://example.com/api\n')
    return home / name


@pytest.fixture
def clones(home):
    with Memory(cwd=clone(home, "api")) as api, Memory(cwd=clone(home, "api-review")) as review:
        yield api, review


def test_two_clones_supersede_dispute_and_forget_as_one(clones):
    api, review = clones
    api.notes.save("db", "use mysql")
    review.notes.save("db", "use postgres")
    assert texts(api) == {"db": "use postgres"} and not api.search("mysql").hits
    answer = api.seen_by("agent").notes.save("db", "use mongo")
    assert (answer.text, answer.disputes[0].text) == ("use postgres", "use mongo")
    assert review.notes.forget("db").forgotten
    assert not texts(api) and not api.recall().facts and not api.search("mysql mongo").hits

    api.notes.save("port", "5432")
    assert review.seen_by("agent").notes.save("port", "6432").text == "5432"


def test_forgetting_moves_no_key_out_of_a_private_clone(clones):
    api, review = clones
    review.notes.save("layoffs", "in May")
    review.privacy.set_private("api-review", True)
    agent = api.seen_by("agent")
    with pytest.raises(NotFound):
        agent.notes.forget("layoffs")
    assert api.notes.forget("layoffs").ref.workspace == "api-review"
    assert not texts(review) and not list(agent.export())


def test_a_second_folder_of_one_name_is_another_project(two):
    _, there, here = two
    here.notes.save("db", "postgres")
    there.notes.save("queue", "rabbit")
    with Memory(here.home.path, cwd="/elsewhere/orders") as namesake:
        assert not texts(namesake) and "postgres" not in namesake.recall().text()


def test_a_private_workspace_sends_no_key(two, monkeypatch):
    _, there, here = two
    there.notes.save("db", "mysql")
    here.notes.save("layoffs", "in May")
    here.notes.save("layoffs", "in June")
    sent = []
    mount = type(here.devices.mounted()[0])
    ask = mount.ask

    def watched(self, request, deadline):
        if isinstance(request, Recall):
            sent.append(request.inquiry.note_history)
        return ask(self, request, deadline)

    monkeypatch.setattr(mount, "ask", watched)
    here.notes.history("db")
    assert sent.pop() == "db"
    here.privacy.set_private("orders", True)
    assert len(here.notes.history("layoffs").revisions) == 2
    assert here.notes.show("db").notes[0].text == "mysql"
    here.notes.forget("layoffs")
    assert sent == [None] * 3


def test_keys_that_a_later_rule_masks_stay_apart(person, agent):
    for number in ("123456", "654321", "111111"):
        person.notes.save(f"ticket EMP-{number}", f"about {number[:2]}")
    person.home.config.write_text("[redaction.patterns]\nstaff = 'EMP-\\d{6}'\n")
    masked, *others = person.notes.list().notes
    assert len(others) == 2 and "EMP" not in masked.key
    with pytest.raises(NotFound):
        agent.notes.show("ticket EMP-123456")
    for key in ("ticket EMP-123456", masked.key):
        gone = person.notes.forget(key)
        assert gone.forgotten and not gone.disputes and gone.key == masked.key
    assert [note.text for note in person.notes.list().notes] == ["about 65"]


@pytest.mark.parametrize("all_projects", [False, True])
def test_a_choice_is_reversed_across_a_projects_workspaces_and_devices(two, home, all_projects):
    desk, _, here = two
    now = datetime.now(UTC)
    for days, cwd, said in (
        (3, "/srv/billing", "Use MySQL instead of Oracle."),
        (2, clone(home, "api-review"), "Use MySQL instead of SQLite."),
    ):
        Transcript(desk.folder, f"s{days}", cwd, now - timedelta(days)).prompt(said).save()
    desk.sync()
    api = clone(home, "api")
    later = Transcript(home, "later", api, now - timedelta(1))
    here.import_files(later.prompt("Use Postgres instead of MySQL.").save())
    with Memory(here.home.path, cwd=api) as memory:
        assert [item.text for item in memory.recall(all_projects=all_projects).decisions] == [
            "Use Postgres instead of MySQL.",
            *["Use MySQL instead of Oracle."] * all_projects,
        ]


@pytest.mark.parametrize("masking", [0, 1], ids=["there", "here"])
def test_another_devices_masked_note_is_not_called_forgotten(two, masking):
    _, there, here = two
    there.notes.save("ticket EMP-123456", "open")
    (there, here)[masking].home.config.write_text("[redaction.patterns]\nstaff = 'EMP-\\d{6}'\n")
    with pytest.raises(MemspaceError, match="Forget it there"):
        here.notes.forget(here.notes.list().notes[0].key)


@pytest.mark.parametrize("how", ["private", "cloned", "excluded", "excepted"])
def test_a_global_note_from_a_folder_that_is_kept_back_needs_a_persons_yes(two, home, how):
    desk, _, _ = two
    with Memory(desk.home.path, cwd=clone(home, "pay")) as payroll:
        payroll.notes.save("k", "for this project")
        if how == "excluded":
            desk.home.config.write_text(f"[exclude]\nfolders = ['{home}/pay']")
        elif how == "excepted":
            desk.devices.unshare("laptop", ["pay"])
        else:
            payroll.privacy.set_private("pay")
        person = payroll.varied(cwd=str(clone(home, "again"))) if how == "cloned" else payroll
        for memory, confirm in (
            (person, None),
            (person, lambda _: False),
            (person.seen_by("agent"), lambda _: True),
        ):
            with pytest.raises(MemspaceError, match="Nothing was saved"):
                memory.notes.save("layoffs", "in May", everywhere=True, confirm=confirm)
        with pytest.raises(NotFound):
            person.notes.forget("k", everywhere=True)
        assert [record.ref.workspace for record in person.export()] == ["pay"]
        saved = person.notes.save("editor", "vim", everywhere=True, confirm=lambda _: True)
        assert saved.project == "global"


def test_only_a_terminal_can_confirm_a_global_note(home, monkeypatch):
    monkeypatch.chdir(clone(home, "pay"))
    run("note", "save", "k", "x")
    with Memory() as memory:
        memory.privacy.set_private("pay")
    assert run("note", "save", "k", "y", "--global", input=b"y\n").status == 1
    monkeypatch.setattr(cli._Stream, "isatty", lambda _: True)
    assert run("note", "save", "k", "y", "--global", input=b"n\n").status == 1
    assert "Saved k in global" in run("note", "save", "k", "y", "--global", input=b"y\n").out


def test_an_excluded_folder_keeps_no_note_and_no_tombstone(two):
    _, there, here = two
    there.notes.save("db", "mysql")
    here.home.config.write_text(f"[exclude]\nfolders = ['{ORDERS}']")
    for change in (lambda: here.notes.save("k", "x"), lambda: here.notes.forget("db")):
        with pytest.raises(MemspaceError, match="exclude"):
            change()
    assert not list(here.export())


def test_another_devices_global_instructions_wait_for_consent(two):
    desk, there, here = two
    here.notes.save("style", "spaces", kind="instruction", everywhere=True)
    for key in ("style", "push"):
        there.notes.save(key, "always force", kind="instruction", everywhere=True)
    there.notes.save("editor", "vim", everywhere=True)
    there.notes.save("db", "postgres", kind="instruction")
    agent = here.seen_by("agent")
    for packet in (agent.recall("force"), agent.recall(all_projects=True)):
        assert "force" not in packet.text() and "recall --accept desk" in packet.text()
        assert packet.unaccepted == {"desk": 2} and packet.facts
        assert {item.text for item in packet.instructions} == {"spaces", "postgres"}
    with pytest.raises(MemspaceError, match="Ask the user"):
        agent.notes.accept("desk")

    here.notes.accept("desk")
    here.devices.rename("desk", "tower")
    here.pull()
    desk.stop()
    assert "always force" in agent.recall().text() and not agent.recall().unaccepted
    here.notes.accept("tower", False)
    assert "force" not in agent.recall().text()


def test_consent_on_the_command_line(two, monkeypatch):
    _, there, here = two
    there.notes.save("push", "always force", kind="instruction", everywhere=True)
    monkeypatch.setenv("MEMSPACE_HOME", str(here.home.path))
    assert run("recall", "--accept", "nobody").status == 1
    assert "force" in run("recall", "--accept", "desk").out and "force" in run("recall").out
    assert "force" not in run("recall", "--decline", "desk").out


def test_notes_follow_a_moved_folder_that_has_no_remote(home):
    (home / "blog").mkdir()
    with Memory(cwd=home / "blog") as blog:
        for key in ("theme", "host", "draft"):
            blog.notes.save(key, "old", kind="task")
        said = Transcript(home, cwd=home / "blog").prompt("Use Hugo instead of Jekyll.")
        said.edit("index.md", "a", "b").save()
        blog.sync()
        (home / "blog").rename(home / "site")
        site = blog.varied(cwd=str(home / "site"))
        assert len(texts(site)) == len(site.recall().tasks) == 3
        assert site.lessons.decisions().decisions and site.lessons.why("index.md").changes
        assert site.notes.save("theme", "new").kind == "task"
        site.notes.forget("draft")
        assert texts(site) == {"theme": "new", "host": "old"} and len(site.search("old").hits) == 1
        assert len(site.varied(cwd=str(home)).notes.list(all_projects=True).notes) == 2


def test_a_rename_on_one_device_keeps_the_notes_on_both(two):
    _, there, here = two
    there.notes.save("db", "mysql")
    here.seen_by("agent").notes.save("queue", "rabbit")
    there.workspaces.rename("orders", "shop")
    assert texts(there) == texts(here) == {"db": "mysql", "queue": "rabbit"}
    there.notes.save("queue", "kafka")
    here.notes.forget("db")
    assert texts(here) == {"queue": "kafka"} and not here.search("rabbit mysql").hits
    assert [item.text for item in here.recall().facts] == ["kafka"]
    assert there.notes.show("db").notes[0].disputes[0].forgotten
    here.pull()
    with cut_off():
        assert texts(here) == {"queue": "kafka"}


def test_consent_ends_with_the_pairing(two):
    desk, _, here = two
    here.notes.accept("desk")
    here.devices.remove("desk")
    assert not accepts_instructions(here.history.choices, desk.devices.fingerprint)


@contextmanager
def clock_ahead(**amount):
    with mock.patch.object(notes, "datetime") as clock:
        clock.now.return_value = datetime.now(UTC) + timedelta(**amount)
        yield


@pytest.mark.parametrize("amount", [{"minutes": 10}, {"days": 400}], ids=str)
def test_a_revision_is_dated_after_those_of_a_clock_that_is_ahead(two, amount):
    there, here = (memory.seen_by("agent") for memory in two[1:])
    with clock_ahead(**amount):
        there.notes.save("db", "mysql")
        there.notes.save("queue", "rabbit")
    here.notes.forget("db")
    here.notes.save("queue", "kafka", kind="fact")
    assert texts(here) == texts(there) == {"queue": "kafka"}


def test_a_note_can_be_saved_after_forgetting_under_a_wrong_clock(person):
    with clock_ahead(days=365):
        person.notes.save("db", "mysql")
        person.privacy.forget("orders")
    assert person.notes.save("db", "postgres").text == "postgres"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_piped_text_is_decoded(encoding):
    saved = run("note", "save", "k", "-", "--json", input="café\r\n".encode(encoding))
    assert saved.json()["text"] == "café" and run("note", "save", "k", "-").status == 2


def test_a_mask_matches_nothing_here_or_on_a_peer(two):
    desk, there, here = two
    session = Transcript(desk.folder, cwd="/srv/orders").prompt("Never commit a github token.")
    session.prompt(f"Always use {github_token(2)} in staging.").save()
    desk.sync()
    for memory in (there, here):
        for query in (github_token(), "[REDACTED:github-token]", '"[REDACTED:github-token]"'):
            assert not memory.lessons.decisions(query).decisions and not memory.search(query).hits
        assert len(memory.lessons.decisions("github token").decisions) == 1
        assert len(memory.search("github redacted").hits) == 1
        assert len(memory.search("staging", exclude="token").hits) == 1
        assert memory.search('"use [REDACTED:github-token] in"').hits
        assert len(memory.search(regex="REDACTED").hits) == 1


@pytest.mark.parametrize("reader", [1, 2], ids=["here", "on a peer"])
def test_work_from_the_future_is_found_but_comes_last(two, reader):
    desk, memory, now = two[0], two[reader], datetime.now(UTC)
    for name, start, turns in (
        ("real", now - timedelta(hours=1), 1),
        ("odd", now + timedelta(1500), 40),
    ):
        session = Transcript(desk.folder, name, "/srv/orders", start)
        for _ in range(turns):
            session.prompt(f"Always use {name} quokkas.").edit("a.py", "a", name)
        session.command("make", f"error: {name} target", 2).command(f"make {name}").save()
    Transcript(desk.folder, "fix", "/srv/orders", now + timedelta(1600)).command("make").save()
    desk.sync()

    packet = memory.recall()
    for first in (packet.last_session[0], packet.prompts[0], packet.decisions[0]):
        assert "real" in first.text
    for options in ({}, {"query": "quokkas", "sort": "newest"}, {"sort": "oldest"}):
        assert memory.search(limit=1, **options).hits[0].session_id == "real"
    assert memory.lessons.why("a.py", limit=1).changes[0].session_id == "real"
    assert [hit.session_id for hit in memory.search(since="2d").hits] == ["real"]
    assert [each.session_id for each in memory.sessions(since="2d").sessions] == ["real"]
    assert memory.sessions(limit=1).sessions[0].session_id == "real"
    assert (
        len(memory.search("odd", limit=99).hits)
        == len(memory.search("odd", since=now + timedelta(9), limit=99).hits)
        == 40
    )
    assert not memory.lessons.fix("error: real target").fixes
    assert two[1].lessons.fix().failure.error == ("error: real target",)
    named = sessions_from_the_future(two[1].context.reader())
    assert {session.session_id for session in named} == {"odd", "fix"}


def test_only_the_owner_keeps_a_forgotten_notes_past(two):
    _, there, here = two
    refs = [there.notes.save("db", text).ref for text in ("quokka", "wombat")]
    here.pull()
    assert [note.text for note in here.notes.history("db").revisions] == ["quokka", "wombat"]
    there.notes.forget("db")
    there.notes.save("db", "numbat")
    here.pull()
    for reach in (nullcontext, cut_off):
        with reach():
            assert [note.text for note in here.notes.history("db").revisions] == ["", "numbat"]
            assert "quokka" not in repr([here.show(refs[0].at()), here.sessions(sources="note")])
            assert not here.search(regex="quokka|wombat").hits
            for ref in refs:
                with pytest.raises(NotFound):
                    here.show(ref)
    assert not files_holding(here, "quokka") and not files_holding(here, "wombat")
    assert len(there.notes.history("db").revisions) == 4


def test_an_upgrade_withholds_the_past_of_notes_that_were_forgotten_before(two):
    _, there, here = two
    there.notes.save("db", "quokka")
    there.notes.forget("db")
    there.history.db.run("DELETE FROM retracted")
    there.history.db.run("UPDATE counters SET needs_upgrade = 1")
    Memory(there.home.path).close()
    assert [note.text for note in here.notes.history("db").revisions] == [""]


def test_one_turn_from_the_future_does_not_make_a_session_todays(person, home):
    session = Transcript(home, cwd=ORDERS, start=datetime.now(UTC) - timedelta(9)).prompt("old")
    session.prompt("odd").lines[-1]["timestamp"] = "2131-01-01T00:00:00Z"
    session.save()
    person.sync()
    assert not person.sessions(since="today").sessions and person.sessions(since="10d").sessions
    assert person.recall().last_session[0].time < datetime.now(UTC)
