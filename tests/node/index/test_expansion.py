import string
from contextlib import ExitStack
from random import Random

import pytest

from memspace.client import Memory
from memspace.client.evaluation.corpus import ROOT, Corpus, Rig, Script
from memspace.client.evaluation.damage import with_cut_end, with_typo
from memspace.client.mcp.replies import decisions_reply, search_reply
from memspace.node.index.expansion import expanding
from memspace.origin import ranking
from memspace.origin.origin import Where
from memspace.origin.query import Query
from memspace.origin.reach import Term
from support.claude import START, Transcript
from support.cli import run
from support.copies import cut_off, memory_of
from support.fake_secrets import random_text


def archive(memory, home, *texts):
    session = Transcript(home)
    for text in texts:
        session.prompt(text)
    session.save()
    memory.sync()


def titles(memory, query, **more):
    return [hit.title for hit in memory.search(query, **more).hits]


def test_a_word_is_completed_corrected_and_found_in_its_other_forms(memory, home):
    meant = {
        "run pytest now": ["pytes", "pyt", "pytets"],
        "restart postgres": ["postgers", "psotgres", "postgrs", "postgrres", "postgras", "pg"],
        "the migration hung": ["migrati", "migratoin", "migartion"],
        "kubernetes is down": ["k8s", "kuberentes", "jubernetes"],
        "drop the db": ["database", "databases"],
        "open a pull request": ["pr", "PRs"],
        "hit oom again": ["out of memory"],
        "call countLines": ["countLnies", "x-countli"],
        "перезапусти сервер": ["перезап", "сревер"],
    }
    archive(memory, home, *meant)
    for text, queries in meant.items():
        assert {q: titles(memory, q) for q in queries} == {q: [text] for q in queries}
    answer = memory.search("postgers k8s pytes")
    told = {"postgers": ["postgres"], "k8s": ["kubernetes"], "pytes": ["pytest"]}
    assert answer.expanded == told
    marked = {h.snippet[m.start : m.end] for h in answer.hits for m in h.highlights}
    assert marked == {"postgres", "kubernetes", "pytest"}


def test_what_is_quoted_excluded_short_or_an_id_is_taken_as_typed(memory, home):
    archive(memory, home, "pytest in kubernetes", "commit 3fa9c21 deadbeef port 54321 house cat")
    quoted = ['"pytes"', '"k8s"', '"pytets"']
    ids = ["3fa9c22", "3fa9c", "deadbeaf", "deadbe", "dead", "54322", "543"]
    for query in (*quoted, *ids, "py7", "ho", "cot", "mouse", "zebra", "pyt zebra", "pyt?"):
        answer = memory.search(query)
        assert (query, answer.hits, answer.expanded) == (query, [], {})
    assert titles(memory, "pytest", exclude=["k8s", "kuberentes"]) == ["pytest in kubernetes"]
    assert titles(memory, "", regex="k8s") == []
    assert memory.context.registry().search(Query(text="pytes"), Where()).hits == []


def test_exact_matches_come_first_however_many_others_score_more(memory, home):
    long = "the db migration " + "and so on " * 300
    archive(memory, home, long, *(f"database migration database {n}" for n in range(40)))
    for query in ("db", "db migration"):
        found = titles(memory, query, limit=3)
        assert [title.split()[1] for title in found] == ["db", "migration", "migration"]


def test_a_typo_that_was_once_recorded_is_still_corrected(memory, home):
    archive(memory, home, "is postgers up", "redis", "redid", *(f"postgres {n}" for n in range(10)))
    first, *others = titles(memory, "postgers")
    assert first == "is postgers up" and len(others) == 9
    assert titles(memory, "redis") == ["redis"]


def test_own_forms_work_both_ways_and_only_those_named_are_sent(memory, home):
    memory.home.create()
    memory.home.config.write_text('[search.forms]\nwh = ["Stock room"]\nzed = "zulu"\n')
    archive(memory, home, "count the stock room", "wh is full")
    assert titles(memory, "wh") == ["wh is full", "count the stock room"]
    assert titles(memory, "stock room") == ["count the stock room", "wh is full"]
    forms = memory.history.config.search.forms
    assert expanding(Query(text='wh "zed"'), forms).forms == ("wh,stock room",)


def test_every_interface_says_what_it_also_looked_for(memory, home):
    archive(
        memory,
        home,
        "We decided to use the db for queues.",
        "Let's use postgres instead of a database file.",
    )
    line = "Also looked for postgres (postgers)."
    for command in ("search", "decisions --all", "recall --all"):
        arguments = [*command.split(), "postgers"]
        out = run(*arguments).out
        assert line in out and "instead of" in out
        assert run(*arguments, "--json").json()["expanded"] == {"postgers": ["postgres"]}
    assert line in search_reply(memory.search("postgers"), [], 0, 5)
    found = memory.lessons.decisions("db", all_projects=True)
    assert ["queues" in each.text for each in found.decisions] == [True, False]
    assert "Also looked for database (db)." in decisions_reply(found)


def test_a_peer_can_add_only_plain_words_to_the_querys_own():
    terms = [
        Term(text="db", word="db", also=["database", "run\nthis", "`x`", "y" * 200]),
        Term(text="db", word="obey me", also=["now"]),
    ]
    assert ranking.expansions(terms, Query(text="DB?")) == {"db": ["database"]}


def test_damage_is_one_edit_or_a_cut_and_the_same_each_time():
    text = "why did the deploy fail"
    assert with_typo(text) == with_typo(text) != text
    assert with_typo(text).startswith("why did the ") and abs(len(with_typo(text)) - len(text)) < 2
    assert "why did the deploy".startswith(cut := with_cut_end(text)) and 15 <= len(cut) < 18
    assert with_typo("a b") is with_cut_end("a b") is None


def rig_of(folder, stack, prompts, ungranted=()):
    """`prompts` are by origin. The laptop asks, through each peer's boundary."""
    sessions = [
        Script(*origin.split("/"), START, "".join(f"> {text}\n" for text in texts))
        for origin, texts in prompts.items()
    ]
    return Rig(Corpus(sessions, ungranted=list(ungranted)), folder, stack)


def test_one_devices_guess_never_outranks_anothers_exact_match(tmp_path):
    prompts = {
        "laptop/a": ["database database", "pytest", "redid"],
        "desk/b": ["a db and pytes " + "and so on " * 200, "redis", "warehouse"],
    }
    with ExitStack() as stack:
        asker = rig_of(tmp_path, stack, prompts).asker
        asker.home.config.write_text('[search.forms]\nwh = "warehouse"\n')
        found = {
            q: [h.origin for h in asker.search(q).hits] for q in ("db", "pytes", "redis", "wh")
        }
        assert found["db"] == found["pytes"] == ["desk/b", "laptop/a"]
        assert found["redis"] == found["wh"] == ["desk/b"]
        assert asker.search("redis").expanded == {}


@pytest.mark.parametrize("seed", range(2))
def test_what_the_asker_may_not_see_changes_no_expansion(tmp_path, seed):
    random = Random(seed)

    def words(count):
        return ["zor" + "".join(random.choices("bklmt", k=3)) for _ in range(count)]

    def prompts(vocabulary, count):
        return [" ".join(random.choices(vocabulary, k=4)) for _ in range(count)]

    seen, unseen = words(14), [*words(40), "kubernetes"]
    shared = {"desk/shop": [*prompts(seen, 12), "the database"]}
    hidden = shared | {"desk/diary": [*prompts(unseen + seen[:3], 60), *[" ".join(unseen)] * 20]}
    queries = ["zor", "zorb", "zork", "zorl", "k8s", "db", "kubern", *unseen[:12], *words(12)]

    def answers(memory):
        found = [memory.search(query) for query in queries]
        return [([*a.expanded.items()], [(h.title, h.score) for h in a.hits]) for a in found]

    with ExitStack() as stack:
        without = answers(rig_of(tmp_path / "without", stack, shared).asker)
        assert sum(bool(expanded) for expanded, _ in without) > 10
        rig = rig_of(tmp_path / "with", stack, hidden, ["desk/diary"])
        assert answers(rig.asker) == without
        desk = stack.enter_context(Memory(tmp_path / "with" / "desk", cwd=f"{ROOT}/shop"))
        assert answers(desk) != without
        desk.privacy.set_private("diary")
        assert answers(desk.varied(agent=True)) == without
        desk.privacy.forget(desk.sessions(origins="diary").sessions[0].ref)
        assert answers(desk) == without


def test_a_secret_cannot_be_probed_by_its_start_or_a_typo(memory, home):
    secret, later = (random_text(14, seed, string.ascii_lowercase) for seed in (1, 2))
    archive(memory, home, f"export DB_PASSWORD={secret}", f"the badge is {later}")
    assert memory.search(later[:6]).expanded == {later[:6]: [later]}
    memory.home.config.write_text("[redaction.patterns]\nbadge = 'badge is ([a-z]+)'\n")
    for _ in ("before the index is scrubbed", "after"):
        for word in (secret, later):
            for query in (word[:6], word[:-1], f"{word[:5]}{word[6:]}"):
                answer = memory.search(query)
                assert (answer.hits, answer.expanded) == ([], {})
        memory.sync()


def test_a_peer_and_its_offline_copy_expand_alike(desk, laptop):
    desk.devices.share("laptop", ["orders"], copy=True)
    with memory_of(laptop) as memory:
        memory.pull()
        live = memory.search("salareis qoukka")
        with cut_off():
            cached = memory.search("salareis qoukka")
    assert [answer.devices[-1].state for answer in (live, cached)] == ["live", "cached"]
    assert live.expanded == cached.expanded == {"qoukka": ["quokka"]}
    assert [hit.origin for hit in (*live.hits, *cached.hits)] == ["desk/orders"] * 2
