"""Search by meaning across devices that have the same model, another one, or none."""

import random
from itertools import product

from msgspec.structs import replace

from memspace.client.memory import Memory
from memspace.node.semantic import vectors
from memspace.origin import ranking
from memspace.origin.query import Query
from memspace.origin.reach import Search
from support.nodes import eventually, pair, soon

WORDS = ["".join(letters) for letters in product("bdgkmpt", "aiou", "lnrvz", "aiou", "k")]


def write(machine, workspace, *prompts, session=None):
    transcript = machine.transcript(workspace, session)
    for prompt in prompts:
        transcript.prompt(prompt)
    transcript.save()


def embed(machine, endpoint, model="tiny"):
    endpoint.configure(machine.home, model)
    machine.sync()
    with Memory(machine.home.path) as memory:
        memory.embed()


def test_models_may_differ_and_a_device_without_one_keeps_its_place(network, endpoint):
    laptop, desk, server = map(network.machine, ("laptop", "desk", "server"))
    write(laptop, "a", "wash the car", "repair my bike", *WORDS[:20])
    write(desk, "b", "sell the car", *WORDS[20:40])
    write(server, "c", "automobile repair", *WORDS[40:60])
    embed(laptop, endpoint)
    embed(desk, endpoint, "other")
    endpoint.configure(server.home)
    for machine in (desk, server):
        pair(machine.serve(), laptop)
        machine.devices.share_all("laptop")
    with Memory(laptop.home.path) as memory:
        answer = memory.search("automobile repair", semantic=True)
    titles = [hit.title for hit in answer.hits]
    assert titles[0] == "automobile repair"
    assert set(titles[1:4]) == {"wash the car", "sell the car", "repair my bike"}
    notes = {device.name: device.note for device in answer.devices}
    assert notes["desk"] is None and "no vectors" in notes["server"]
    assert not server.history.has_vectors


def test_a_peer_gets_meaning_within_its_grant_only(network, endpoint, monkeypatch):
    laptop, desk = network.machine("laptop"), network.machine("desk")
    write(desk, "orders", "sell the car", "feed the dog")
    embed(desk, endpoint)
    pair(desk.serve(), laptop)
    desk.devices.share("laptop", ["orders"])

    def ask(text="automobile"):
        return laptop.mount("desk").ask(Search(Query(text=text, semantic=True)), soon())

    before = ask()
    assert [candidate.hit.title for candidate in before.candidates] == ["sell the car"]
    write(desk, "diary", "car", "my car")
    desk.sync()
    eventually(lambda: not desk.history.vectors.missing(desk.history.vectors.table()))
    assert "my car" in endpoint.texts, "the node embeds by itself"
    assert (ask().statistics, ask().candidates) == (before.statistics, before.candidates)

    for lie in ({"similarity_sum": float("nan")}, {"vectors": 3}, {"similarity_squares": -1.0}):
        statistics = replace(before.statistics, **lie)
        assert not ranking.is_coherent(replace(before, statistics=statistics))

    monkeypatch.setattr(vectors, "is_loopback", lambda url: False)
    withheld = ask("dog kennel")
    assert len(withheld.candidates) == 1 and "only keywords" in withheld.note
    assert "dog kennel" not in endpoint.texts


def test_the_top_ten_is_that_of_a_single_archive(network, endpoint):
    rng = random.Random(3)
    single, laptop, desk = map(network.machine, ("single", "laptop", "desk"))
    for machine, sessions, words in ((laptop, 6, WORDS[:120]), (desk, 30, WORDS[60:300])):
        for number in range(sessions):
            prompts = [" ".join(rng.choices(words, k=rng.randint(3, 20))) for _ in range(10)]
            for holder in (machine, single):
                write(holder, machine.name, *prompts, session=f"{machine.name}-{number}")
    for machine in (single, laptop, desk):
        embed(machine, endpoint)
    pair(desk.serve(), laptop)
    desk.devices.share_all("laptop")
    shared = total = 0
    with Memory(laptop.home.path) as many, Memory(single.home.path) as one:
        for query in (" ".join(rng.sample(WORDS[:200], 3)) for _ in range(30)):
            found, expected = (
                {(hit.ref.session, hit.ref.number) for hit in m.search(query, semantic=True).hits}
                for m in (many, one)
            )
            shared, total = shared + len(found & expected), total + len(expected)
    assert total > 250 and shared / total >= 0.98
