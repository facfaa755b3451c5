from memspace.node.access.viewer import Viewer
from memspace.node.archive.reader import STUB
from memspace.origin.answer import as_json
from support.claude import Transcript
from support.fake_secrets import github_token, password, random_text


def everything_shown(memory):
    hits = memory.search("deploy")
    return as_json([hits, memory.sessions(), memory.origins(), list(memory.export())])


def test_a_secret_leaves_by_no_side_door_and_cannot_be_confirmed(memory, home):
    token = github_token()
    session = Transcript(home, cwd=f"/w/{token}", branch=f"fix/{token}").title(f"use {token}")
    session.prompt(f"deploy {'x ' * 40}{token} {'y ' * 55}{token}").edit(f"{token}.txt", "a", "b")
    session.tool("Call", {"outer": {token: [token]}}, f"\x1b[1m{token}\x1b[0m").save()
    memory.sync()
    assert token[4:10] not in everything_shown(memory)
    assert memory.search(token).hits == memory.search(regex=token[:8]).hits == []
    assert token in next(memory.export(raw=True)).parts[0].text


def test_only_the_value_is_masked_so_the_command_is_still_found(memory, home):
    Transcript(home).prompt("go").command(f"deploy --key {github_token()} --region eu").save()
    memory.sync()
    (hit,) = memory.search("deploy eu").hits
    assert hit.snippet.startswith("deploy --key [REDACTED:")
    assert (hit.snippet.endswith("] --region eu"), hit.secrets) == (True, 1)


def test_a_password_recognised_later_is_masked_where_it_stood_bare(memory, home):
    session = Transcript(home).prompt(f"deploy with {password()} please").reply("ok")
    session.save()
    memory.sync()
    session.prompt("log in").command(f"export DB_PASSWORD={password()}").save()
    memory.sync()
    assert password() not in everything_shown(memory)
    assert memory.search(password()).hits == []


def test_a_peer_gets_stubs_for_what_memspace_returned_and_no_home_path(memory, home):
    session = Transcript(home, cwd=home / "api").prompt(f"read {home}/api/a.py")
    session.command("memspace search plans", "another device's plans").save()
    memory.sync()
    (record,) = memory.history.reader(
        "desk", Viewer(memory.context.viewer().workspaces)
    ).everything()
    assert [part.text for part in record.parts] == ["read ~/api/a.py", STUB, STUB]
    assert record.cwd == "~/api"


def test_a_mask_that_no_rule_makes_goes_with_its_repeats(memory, home):
    value = random_text(20)
    memory.home.config.write_text("[redaction.patterns]\nbatch = 'batch (\\w+)'")
    session = Transcript(home).prompt(f"deploy {value} as batch {value}").reply(f"{value} is out")
    session.prompt("log in").command(f"export DB_PASSWORD={password()}", password()).save()
    memory.sync()
    assert value not in everything_shown(memory)
    memory.home.config.write_text("")
    memory.sync()
    first, _ = sorted(memory.export(), key=lambda record: record.title)
    assert [part.text for part in first.parts] == [
        f"deploy {value} as batch {value}",
        f"{value} is out",
    ]
    assert password() not in everything_shown(memory)
