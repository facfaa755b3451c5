"""Three unequal devices rank as one archive that holds all their history does."""

import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate, product
from unittest import mock

from memspace.client.memory import Memory
from memspace.node.index.expansion import Expander
from support.nodes import Network, pair

WORDS = ["".join(letters) for letters in product("bdgkmpt", "aiou", "lnrvz", "aiou", "kx")]
SESSIONS_AND_WORDINESS = {"desk": (60, 40), "laptop": (15, 10), "server": (5, 90)}


def vocabulary(rng):
    """Zipf's law over an order of its own, so that a word common here may be rare there."""
    order = sorted(WORDS, key=lambda word: (WORDS.index(word) + 1) * rng.lognormvariate(0, 1.5))
    weights = list(accumulate(1 / rank for rank in range(1, len(order) + 1)))
    return lambda most: " ".join(rng.choices(order, cum_weights=weights, k=rng.randint(3, most)))


def write_history(machines, name, rng):
    sessions, wordiness = SESSIONS_AND_WORDINESS[name]
    say = vocabulary(rng)
    for number in range(sessions):
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(10**7))
        turns = [(say(12), say(5), say(2 * wordiness), say(wordiness)) for _ in range(10)]
        for machine in machines:
            transcript = machine.transcript(name, f"{name}-{number}", start=start)
            for prompt, command, output, reply in turns:
                transcript.prompt(prompt).command(command, output).reply(reply)
            transcript.save()


def test_the_top_ten_is_that_of_a_single_archive(tmp_path):
    rng = random.Random(2)
    with Network(tmp_path) as network:
        single = network.machine("single")
        devices = {name: network.machine(name) for name in SESSIONS_AND_WORDINESS}
        for name, machine in devices.items():
            write_history([machine, single], name, rng)
        asker = devices.pop("laptop")
        for machine in devices.values():
            pair(machine.serve(), asker)
            machine.devices.share_all("laptop")
        asker.sync()
        single.sync()

        queries = [" ".join(rng.sample(WORDS[:250], rng.randint(1, 4))) for _ in range(60)]
        with Memory(asker.home.path) as many, Memory(single.home.path) as one:
            with mock.patch.object(Expander, "expand", return_value=[]):
                assert agreement(many, one, queries) >= 0.98
            # Each word here is one letter from a dozen others, so small devices often misguess.
            assert agreement(many, one, queries) >= 0.965


def agreement(many, one, queries):
    shared, origins = 0, set()
    tops = [[memory.search(query).hits for memory in (many, one)] for query in queries]
    for found, expected in tops:
        keys = [{(hit.ref.session, hit.ref.number) for hit in hits} for hits in (found, expected)]
        shared += len(keys[0] & keys[1])
        origins |= {hit.ref.device for hit in found}
    assert origins == set(SESSIONS_AND_WORDINESS)
    return shared / sum(len(expected) for _, expected in tops)
