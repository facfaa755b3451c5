"""What an agent outside a private workspace may erase and learn, and how it is logged."""

import pytest

from memspace.client import Memory
from memspace.origin.errors import MemspaceError
from support.claude import Transcript
from support.cli import run
from support.fake_secrets import github_token


@pytest.fixture
def diary(home, memory):
    folder = home / "diary"
    folder.mkdir()
    Transcript(home, "d", cwd=folder).prompt(f"dear okapi {github_token()}").save()
    work = Transcript(home, "w", cwd="/w/work").prompt("plain heron").reply("ok")
    work.prompt("stray edit").edit(f"{folder}/a", "a", "b").save()
    memory.sync()
    memory.privacy.set_private("diary")
    return folder


@pytest.fixture
def agent(home):
    with Memory(cwd=home, agent=True) as opened:
        yield opened


def test_an_agent_forgets_only_what_it_can_see(diary, memory, agent):
    visible = agent.search("heron").hits[0].ref
    for target in ("diary", "work", visible.at()):
        with pytest.raises(MemspaceError, match="private workspace"):
            agent.privacy.forget(visible, target)
    assert len(list(memory.export())) == 3
    assert agent.privacy.forget(visible)[0].records == 1
    with Memory(cwd=diary, agent=True) as inside:
        assert inside.privacy.forget("diary")[0].records == 1


def test_an_agents_changes_are_logged_as_its_own(desk, laptop):
    with Memory(desk.home.path, agent=True) as agent:
        agent.devices.share("laptop", ["orders"])
        agent.workspaces.rename("payroll", "wages")
        agent.workspaces.merge("wages", "orders", widen=True)
        agent.privacy.forget("orders")
        agent.privacy.set_private("orders")
        agent.devices.remove("laptop")
        actions = [entry.action for entry in agent.privacy.audit(actor="agent")]
    assert actions == ["share", "rename", "merge", "forget", "private", "unpair"]


def test_secrets_gives_an_agent_no_false_all_clear(diary, monkeypatch):
    assert "not searched" not in run("secrets").err
    monkeypatch.setenv("CLAUDECODE", "1")
    for command in (["secrets"], ["secrets", "locate"]):
        result = run(*command, input=github_token().encode())
        assert "not searched" in result.err and "that were searched" in result.out
        result = run(*command, "--json", input=github_token().encode())
        assert "not searched" in result.err and result.json() == []


def test_an_agents_list_of_secrets_is_logged(diary, memory):
    with Memory(cwd=diary, agent=True) as inside:
        inside.privacy.secrets()
    (entry,) = memory.privacy.audit(actor="agent")
    assert (entry.action, entry.records) == ("ListSecrets", 1)


def test_the_audit_shows_an_agent_no_private_path(diary, home, memory, agent):
    (home / "manual" / ".git").mkdir(parents=True)
    for file in (diary / "divorce.md", home / "manual" / "setup.md"):
        file.write_text("# Plans\n\nSome words.\n")
        memory.documents.index(file)
    memory.documents.remove(diary / "divorce.md")

    def details(reader):
        return " ".join(entry.detail for entry in reader.privacy.audit())

    assert details(memory).count("divorce") == 2
    assert "divorce" not in details(agent) and "setup.md" in details(agent)


def test_an_agent_cannot_free_or_merge_what_is_hidden_from_it(diary, agent):
    with pytest.raises(MemspaceError, match="diary is private"):
        agent.privacy.set_private("diary", False)
    with pytest.raises(MemspaceError, match="diary is private"):
        agent.workspaces.merge("diary", "work")
    assert not agent.search("okapi").hits


@pytest.mark.parametrize("actor", ["(agent)", "(owner)"])
def test_an_agents_listings_and_restore_are_logged_as_its_own(home, monkeypatch, actor):
    Transcript(home, "billed").prompt("walrus").reply("Done.").save()
    assert run("backup", home / "kept").status == 0
    if actor == "(agent)":
        monkeypatch.setenv("CLAUDECODE", "1")
    for command in ("usage", "origins", "status", f"restore {home}/kept --replace"):
        assert run(*command.split()).status == 0
    listings = ["Usage", "ListWorkspaces", "Status"] if actor == "(agent)" else []
    logged = [(entry["actor"], entry["action"]) for entry in run("audit", "--json").json()]
    assert logged == [(actor, action) for action in (*listings, "restore")]
