"""Real node processes, real TLS, and the commands as a person types them."""

import json
import signal
import socket
import string
from contextlib import closing

import pytest

from memspace.client.memory import Memory
from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.transports.direct import Channel
from memspace.node.system.locks import locked
from memspace.node.system.running import listening_node, node_is_running
from memspace.origin.answer import as_json
from memspace.origin.query import Query
from memspace.origin.reach import Search
from support.fake_secrets import github_token, password
from support.nodes import PATIENCE, Network, eventually, pair, soon

SECRETS = [*(github_token(seed) for seed in range(7)), password(1), password(2)]
NEXT_OF_ITS_CLASS = {
    ord(letter): following
    for letters in (string.ascii_lowercase, string.ascii_uppercase, string.digits)
    for letter, following in zip(letters, letters[1:] + letters[0], strict=True)
}


def plant_secrets(desk):
    title, path, branch, argument, key, edge, output, assigned, in_url = SECRETS
    transcript = desk.transcript("orders", "planted", branch=f"fix/{branch}").title(f"Use {title}")
    transcript.prompt("rotate the wombat keys").edit(f"keys/{path}.txt", "old", "wombat")
    transcript.tool("Deploy", {"env": {"nested": [argument], key: "wombat"}}, "done")
    transcript.prompt(f"{'padding ' * 11}{edge} wombat {'padding ' * 40}")
    transcript.command(f"export DB_PASSWORD={assigned}", f"wombat {output}\nbare {assigned}")
    transcript.command(f"psql postgres://app:{in_url}@db/wombat", f"in {desk.folder}/notes").save()


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """Desk and laptop, paired by the command line. Each test grants what it needs."""
    with Network(tmp_path_factory.mktemp("two")) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        desk.transcript("orders").prompt("the quokka build fails").command("make", "no", 2).save()
        laptop.transcript("blog").prompt("write about a quokka").reply("Written.").save()
        plant_secrets(desk)
        desk.start(wait=False)
        laptop.start(wait=False)
        host = desk.spawn("pair", "--json")
        code = json.loads(host.stdout.readline())["code"]
        laptop.wait_until_synced()
        wrong = laptop.run("pair", "apple-tiger", "--at", desk.address, status=1)
        assert wrong.stderr.count("\n") == 1 and "Wrong code" in wrong.stderr
        joined = laptop.run("pair", *code.upper().split("-"), "--at", desk.address)
        assert "Paired with desk" in joined.stdout
        assert host.communicate(timeout=PATIENCE)[0] == "" and host.returncode == 0
        yield network, desk.wait_until_synced(), laptop


@pytest.fixture
def network(machines):
    return machines[0]


@pytest.fixture
def desk(machines):
    machines[1].devices.unshare_all("laptop")
    machines[1].devices.share("laptop", ["orders"])
    return machines[1]


@pytest.fixture
def laptop(machines):
    return machines[2]


@pytest.fixture
def memory(laptop, desk):
    with Memory(laptop.home.path) as memory:
        yield memory


def states(answer):
    return {device.name: device.state for device in answer.devices}


def test_one_search_on_either_is_answered_by_both(desk, laptop):
    shared = laptop.run("share", "add", "--all", "--with", "desk")
    assert shared.stdout.startswith("desk can read blog")
    for machine in (desk, laptop):
        answer = machine.json("search", "quokka")
        assert {hit["origin"] for hit in answer["hits"]} == {"desk/orders", "laptop/blog"}
        assert {d["name"]: d["state"] for d in answer["devices"]} == dict.fromkeys(
            ["desk", "laptop"], "live"
        )
    ref = next(hit["ref"] for hit in answer["hits"] if hit["origin"] == "desk/orders")
    assert laptop.json("show", ref)["records"][0]["parts"][0]["text"] == "the quokka build fails"


def test_an_unpaired_device_gets_nothing(network, desk):
    stranger = network.machine("stranger")
    peer = stranger.state.befriend(accept(desk.state.identity.certificate.encode()), "desk")
    stranger.state.peers.add_address(peer, desk.address)
    with Memory(stranger.home.path) as memory:
        answers = [memory.search("quokka")]
        with desk.devices.pairing():
            answers.append(memory.search("quokka"))
    for answer in answers:
        assert not answer.hits and states(answer)["desk"] == "unreachable"


def test_an_ungranted_workspace_changes_nothing(desk, laptop, memory):
    def replies():
        mount, queries = laptop.mount("desk"), [Query(text="quokka salaries"), Query()]
        ballots = [mount.ask(Search(query), soon()) for query in queries]
        return ballots, memory.search("quokka salaries"), memory.origins(), memory.sessions()

    before = replies()
    payroll = desk.transcript("payroll")
    for number in range(30):
        payroll.prompt(f"quokka salaries {number}").reply("quokka " * number)
    payroll.save()
    desk.sync()
    assert before[0][0].candidates and replies() == before
    desk.devices.share("laptop", ["payroll"])
    assert replies()[0] != before[0]


def test_a_revoked_grant_fails_on_the_next_call(desk, laptop, memory):
    (hit,) = memory.search("quokka", origins="desk").hits
    desk.run("share", "remove", "orders", "--with", "laptop")
    answer = memory.search("quokka", origins="desk")
    assert not answer.hits and [(d.state, d.origins) for d in answer.devices] == [("live", 0)]
    assert "Nothing found" in laptop.run("show", hit.ref, status=1).stderr


def test_a_removed_device_is_refused_on_its_open_connection(network, desk):
    phone = network.machine("phone")
    pair(desk, phone)
    desk.devices.share_all("phone")
    with Memory(phone.home.path) as memory:
        assert memory.search("quokka").hits
        desk.run("device", "remove", "phone")
        answer = memory.search("quokka")
    assert not answer.hits and states(answer)["desk"] == "refused"
    assert [device["name"] for device in desk.json("device", "list")] == ["laptop"]


def test_no_planted_secret_is_in_any_reply(desk, memory, monkeypatch):
    received = bytearray()
    call, stream = Channel.call, Channel.stream

    def keep(data):
        received.extend(data)
        return data

    monkeypatch.setattr(Channel, "call", lambda *given: keep(call(*given)))
    monkeypatch.setattr(Channel, "stream", lambda *given: (keep(d) for d in stream(*given)))
    memory.origins()
    for query in ("", "wombat", "padding", "psql export keys nested"):
        assert memory.search(query, origins="desk").hits
    for session in memory.sessions(origins="desk").sessions:
        memory.show(session.ref, raw=True)

    text = received.decode(errors="replace").lower()
    assert text.count("[redacted:") >= len(SECRETS) and "~/notes" in text
    assert str(desk.folder).lower() not in text
    for secret in SECRETS:
        pieces = [secret[start : start + 7].lower() for start in range(4, len(secret) - 6)]
        assert not [piece for piece in pieces if piece in text]


def test_neither_a_prefix_nor_a_regex_confirms_a_secret(memory):
    def reply(guess):
        answers = [memory.search(guess), memory.search(f"wombat {guess}")]
        return as_json([*answers, memory.search(regex=guess), memory.search(regex=f"{guess}.*")])

    assert memory.search(regex="womb.t").hits
    for secret in SECRETS:
        for right in (secret[:9], secret[4:], secret):
            wrong = right[:-4] + right[-4:].translate(NEXT_OF_ITS_CLASS)
            assert wrong != right and reply(right) == reply(wrong)
            assert not memory.search(regex=right).hits


def test_a_frozen_peer_is_named_and_the_others_answer(desk, memory):
    assert states(memory.search("quokka"))["desk"] == "live"
    desk.process.send_signal(signal.SIGSTOP)
    try:
        answer = memory.search("quokka")
    finally:
        desk.process.send_signal(signal.SIGCONT)
    assert states(answer) == {"laptop": "live", "desk": "unreachable"}
    assert [hit.origin for hit in answer.hits] == ["laptop/blog"]


def test_a_node_follows_sources_that_appear_later_and_stops_cleanly(network):
    server, reader = network.machine("server").start(), network.machine("reader")
    pair(server, reader)
    server.devices.share_all("reader")
    transcript = server.transcript("fresh")
    with Memory(reader.home.path) as memory:
        for word in ("aardvark", "zebra"):
            transcript.prompt(word).reply("Noted.").save()
            eventually(lambda word=word: memory.search(word).hits)
        assert server.stop() == 0
        assert states(memory.search("zebra"))["server"] == "unreachable"
    assert not node_is_running(server.home) and listening_node(server.home) is None
    assert server.log.read_text().count("\n") == 1


def test_what_run_has_just_recorded_is_found_before_the_node_sees_it(network):
    server = network.machine("server").start()
    with locked(server.home.path / "archive.lock", PATIENCE):  # or it may be stopped holding it
        server.process.send_signal(signal.SIGSTOP)
    try:
        server.run("run", "--", "sh", "-c", "echo Error: boom; exit 1", status=1)
        assert "Error: boom" in server.run("fix").stdout
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_second_node_or_a_port_in_use_is_one_line(network, desk):
    second = desk.run("node", "run", "--listen", "127.0.0.1:0", status=1)
    assert second.stderr.count("\n") == 1 and "already runs" in second.stderr
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        clash = network.machine("late").run("node", "run", "--listen", listen, status=1)
    assert clash.stderr.count("\n") == 1 and "in use" in clash.stderr
