"""Notes and the recall packet, on one device and across two."""

from datetime import UTC, datetime, timedelta

import pytest

from memspace.client import Memory
from memspace.client.api.context import Context
from memspace.client.api.recall import count_tokens
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.reach import Recall
from support.claude import Transcript
from support.cli import run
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


def test_a_persons_note_keeps_its_kind_without_asking_anyone(person, agent, monkeypatch):
    person.notes.save("db", "postgres", kind="instruction")
    agent.notes.save("db", "mongo", kind="task")
    monkeypatch.delattr(Context, "registry")
    assert person.notes.save("db", "postgres 17").kind == "instruction"
    assert person.notes.save("todo", "ship it", kind="task").kind == "task"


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
