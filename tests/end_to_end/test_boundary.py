"""What a peer can learn, and what the owner can see of that."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memspace.client import Memory
from memspace.origin.answer import as_json
from memspace.origin.errors import Refused
from memspace.origin.query import Query
from memspace.origin.reach import Fetch, ListRequest, ListSessions, Search
from support.claude import Transcript
from support.fake_secrets import github_token, password
from support.nodes import pair, soon


def write_history(machine, seed):
    token, word = github_token(seed), password(seed)
    session = Transcript(machine.folder, "s1", cwd="/w/orders").title(f"rotate {token}")
    session.prompt(f"deploy with {word} please").command("env", f"DB_PASSWORD={word}\nREGION=eu")
    session.prompt("and push").command(f"git push https://x:{token}@example.com/a", "denied", 1)
    session.tool("mcp__memspace__memory_search", {"query": "x"}, "third party axolotl").save()
    Transcript(machine.folder, "s2", cwd="/w/diary").prompt("deploy my feelings").save()


def shared(network, name, seed):
    owner, reader = network.machine("desk"), network.machine(name)
    write_history(owner, seed)
    pair(owner.serve(), reader)
    owner.devices.share(name, ["orders"])
    return owner, reader


def test_archives_that_differ_only_in_secrets_give_identical_replies(network):
    mounts = [shared(network, "laptop", seed)[1].mount("desk") for seed in (1, 2)]
    guesses = [text for seed in (1, 2) for text in (github_token(seed)[4:], password(seed))]
    prefixes = st.builds(lambda text, n: text[:n], st.sampled_from(guesses), st.integers(1, 40))
    words = prefixes | st.sampled_from(["deploy", "push", "eu", "rotate", "REDACTED", '"'])

    @settings(max_examples=40)
    @given(st.lists(words, max_size=3), st.none() | prefixes.filter(str.isalnum))
    def same_replies(text, regex):
        query = Query(text=" ".join(text), regex=regex)
        first, second = (as_json(mount.ask(Search(query), soon())) for mount in mounts)
        assert first == second

    same_replies()
    listed = [mount.ask(ListSessions(Query()), soon()) for mount in mounts]
    request = Fetch(ref=listed[0].sessions[0].ref)
    pages = [as_json(mount.ask(request, soon())) for mount in mounts]
    assert as_json(listed[0]) == as_json(listed[1]) and pages[0] == pages[1]
    assert "deploy with" in pages[0] and "axolotl" not in pages[0]


def test_the_owner_sees_exactly_what_the_peer_sees(network):
    desk, laptop = shared(network, "laptop", 1)
    real = laptop.json("search", "deploy", "--from", "desk")
    assert len(real["hits"]) == 1
    assert desk.json("search", "deploy", "--as", "laptop")["hits"] == real["hits"]
    ref = real["hits"][0]["ref"].rpartition("/1")[0]
    assert desk.json("show", ref, "--as", "laptop", "--raw") == laptop.json("show", ref)
    assert "as laptop" in desk.run("audit").stdout


def test_the_audit_tells_of_calls_and_changes_but_holds_no_text(network):
    desk, laptop = shared(network, "laptop", 1)
    mount = laptop.mount("desk")
    mount.ask(Search(Query(text="deploy narwhal")), soon())
    desk.devices.remove("laptop")
    with pytest.raises(Refused):
        mount.ask(Search(Query(text="narwhal")), soon())

    entries = desk.json("audit")
    search = next(entry for entry in entries if entry["action"] == "Search")
    assert (search["actor"], search["origins"], search["records"]) == ("laptop", ["orders"], 1)
    assert search["masks"] > 0 and entries[-1]["detail"] == "refused"
    assert {"pair", "share", "unpair"} <= {entry["action"] for entry in entries}
    assert not any(text in json.dumps(entries) for text in ("narwhal", password(1)))


def test_a_private_workspace_is_never_shared_nor_is_mixed_history_then(network):
    desk, laptop = shared(network, "laptop", 1)
    desk.transcript("blog").prompt("deploy the blog").save()
    Transcript(desk.folder, "s3", cwd=desk.folder).prompt("deploy from home").save()
    desk.sync()
    desk.devices.share_all("laptop")

    def origins():
        return {w.name for w in laptop.mount("desk").ask(ListRequest(), soon()).workspaces}

    assert origins() == {"blog", "orders", "diary", "home"}
    with desk.here(), Memory() as memory:
        memory.privacy.set_private("diary")
    assert origins() == {"blog"}, "the folder of orders is gone, so it may have been the diary's"
    assert "private" in desk.run("share", "add", "diary", "--with", "laptop", status=1).stderr
