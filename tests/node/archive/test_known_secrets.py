"""A secret that is found once is masked wherever this device holds it."""

import uuid
from itertools import permutations
from unittest import mock

import pytest

from memspace.client import Memory, backups
from memspace.node.archive import changes
from memspace.node.archive.writer import Writer
from memspace.node.index import follower, segments
from memspace.node.sync import storing
from memspace.node.sync.plan import plan
from memspace.node.sync.reading import FileReader
from memspace.node.sync.storing import Storer
from memspace.origin.answer import as_json
from memspace.origin.errors import MemspaceError
from memspace.origin.query import Query
from memspace.origin.reach import Search
from support.claude import Transcript
from support.codex import START, Rollout, id_at
from support.copies import cached, files_holding, memory_of, rows_in_copy
from support.fake_secrets import github_token, password
from support.nodes import pair, soon

VALUE = password()
MASK = "[REDACTED:repeated-secret]"
EXCLUDE = "[exclude]\ncommands = ['^vault ']\n"


def reveal(home, value=VALUE):
    Transcript(home, "env").prompt("heron").command("cat .env", f"DB_PASSWORD={value}").save()


def shown(memory):
    return as_json([list(memory.export()), memory.sessions(), memory.search("try")])


def assert_hidden(memory, value=VALUE):
    assert value not in shown(memory) and MASK in shown(memory)
    assert not memory.search(value).hits and not memory.search(regex=value[:9]).hits


def indexed(memory):
    searcher = memory.history.index.snapshot().searcher
    return any(searcher.doc_freq(field, VALUE.lower()) for field in ("title", "prompt", "command"))


@pytest.mark.parametrize("order", [*permutations(range(3))])
def test_it_is_masked_in_every_source_in_any_order_of_syncing(home, memory, order):
    def repeat_to_agents():
        Transcript(home, "next", cwd="/w/b").title(f"about {VALUE}").prompt(f"try {VALUE}").save()
        Rollout(home, id_at(START), "/w/c").prompt(f"try {VALUE[:5]}\x1b[1m{VALUE[5:]}").save()

    steps = [
        lambda: reveal(home),
        repeat_to_agents,
        lambda: (home / ".bash_history").write_text(f"#1767225600\ntry {VALUE}\n"),
    ]
    for step in order:
        steps[step]()
        memory.sync()
    assert_hidden(memory)
    assert {hit.title for hit in memory.search("try").hits} == {f"try {MASK}"}
    assert len(memory.search("try").hits) == 3 and not indexed(memory)


def test_it_is_masked_in_older_notes_and_documents(home, memory):
    (home / "a.md").write_text(f"try {VALUE}")
    memory.documents.index(str(home / "a.md"))
    memory.notes.save("login", f"try {VALUE}")
    reveal(home)
    memory.sync()
    assert_hidden(memory)
    assert len(memory.search("try").hits) == 2


def test_a_title_gives_it_away_too(home, memory):
    Transcript(home, "a").prompt(f"try {VALUE}").save()
    memory.sync()
    Transcript(home, "b").title(f"set DB_PASSWORD={VALUE}").prompt("hello").save()
    memory.sync()
    assert_hidden(memory)


@pytest.mark.parametrize(
    "pattern", ["{0}\0{1}", "{0}\x1b]0;x\x07{1}", "{0}\\u001b[0m{1}", "é{0}{1}"]
)
@pytest.mark.parametrize("value", [VALUE, "Walrus2031!", "hunter" + "22", "пароль-7Ж9щ-4Ю"])
def test_it_is_found_through_what_a_screen_hides(home, memory, pattern, value):
    reveal(home, value)
    Transcript(home, "b").prompt("try " + pattern.format(value[:-1], value[-1])).save()
    memory.sync()
    (record,) = (record for record in memory.export() if record.session_id == "b")
    assert record.parts[0].text.replace("é", "") == f"try {MASK}"


def test_a_session_id_is_masked_only_where_it_is_named(home, memory):
    id_, cookie = uuid.uuid5(uuid.NAMESPACE_DNS, "a"), password(1)
    log = f"kind=session session_id={id_}\nPHPSESSID={cookie}"
    Transcript(home, "a").prompt("look").command("cat log", log).save()
    Transcript(home, "b").prompt(f"try {id_} {cookie}").save()
    memory.sync()
    assert memory.search("try").hits[0].title == f"try {id_} {MASK}"


def test_an_excluded_secret_is_masked_in_later_syncs_without_being_stored(home, desk):
    desk.home.config.write_text(EXCLUDE)
    session = desk.transcript("api").prompt("log in").command("vault read db", f"password={VALUE}")
    session.save()
    desk.sync()
    assert not any(files_holding(desk, VALUE[at : at + 6]) for at in range(len(VALUE) - 5))
    session.subagent("a1", "go on").reply(f"try {VALUE}").save()
    desk.sync()
    with memory_of(desk) as memory:
        assert_hidden(memory)


def test_a_forgotten_secret_leaves_no_trace_and_is_still_masked(desk):
    reveal(desk.folder)
    with desk.here(), memory_of(desk) as memory:
        memory.sync()
        memory.privacy.forget(memory.search("heron").hits[0].ref)
        assert not any(files_holding(desk, VALUE[at : at + 6]) for at in range(len(VALUE) - 5))
        desk.home.config.write_text("[redaction.patterns]\nticket = 'TKT-[0-9]+'")
        desk.transcript("api").prompt(f"try {VALUE}").save()
        memory.sync()
        assert_hidden(memory)


def test_a_new_pattern_masks_repeats_before_any_sync_and_its_removal_frees_them(home, memory):
    Transcript(home, "a").prompt(f"door code: {VALUE}").save()
    Transcript(home, "b").title(f"about {VALUE}").prompt(f"try {VALUE}").save()
    memory.sync()
    memory.home.config.write_text("[redaction.patterns]\ndoor = 'door code: (\\w+)'")
    assert_hidden(memory)
    memory.sync()
    assert_hidden(memory)
    memory.home.config.write_text("")
    memory.sync()
    assert "REDACTED" not in shown(memory)


def test_an_allowed_value_is_freed_until_it_is_allowed_no_more(home, memory):
    memory.home.config.write_text(EXCLUDE)
    session = Transcript(home).prompt("log in").command("vault read db", f"password={VALUE}")
    session.prompt(f"try {VALUE}").save()
    memory.sync()
    memory.home.config.write_text(f"{EXCLUDE}[redaction]\nallow = ['{VALUE}']")
    memory.sync()
    assert "REDACTED" not in shown(memory)
    memory.home.config.write_text(EXCLUDE)
    memory.sync()
    assert_hidden(memory)


def test_a_sync_that_is_cut_short_before_its_sweep_leaks_nothing(home, memory):
    Transcript(home, "b").title(f"about {VALUE}").prompt(f"try {VALUE}").save()
    memory.sync()
    reveal(home)
    history = memory.history
    reader = FileReader(history.exclusions(), history.redactor)
    files = ((job, reader.read(job)) for job in plan(history))
    list(Storer(history.db, Writer(history, sweeps=False)).batches(files))
    assert_hidden(memory)
    memory.sync()
    assert not history.masked_reader().stale and not indexed(memory)


@pytest.mark.parametrize("order", ["abc", "cba", "bac"])
def test_a_first_sync_builds_one_index_without_the_value(home, memory, monkeypatch, order):
    monkeypatch.setattr(follower, "MOST_RECORDS", 1)
    monkeypatch.setattr(storing, "_BATCH_BYTES", 1)
    for name, text in zip(order, [f"try {VALUE}", f"DB_PASSWORD={VALUE}", VALUE], strict=True):
        Transcript(home, name).prompt(text).save()
    with mock.patch.object(segments, "create_build", wraps=segments.create_build) as builds:
        memory.sync()
    assert_hidden(memory)
    assert builds.call_count == 1
    assert not indexed(memory)


def test_a_growing_turn_with_a_repeat_costs_no_new_index(home, memory):
    reveal(home)
    session = Transcript(home, "b").prompt(f"try {VALUE}")
    for reply in ("one", f"two {VALUE}"):
        session.reply(reply).save()
        memory.sync()
    assert_hidden(memory)
    assert changes.counters(memory.history.db).scrubs == 0


def test_the_strict_redactor_alone_knows_it(home, memory):
    reveal(home)
    memory.sync()
    assert memory.history.strict_redactor.redact(f"try {VALUE}") == f"try {MASK}"
    assert memory.history.redactor.redact(f"try {VALUE}") == f"try {VALUE}"


def test_an_indexed_file_with_a_token_is_listed(home, memory):
    (home / "a.md").write_text(f"push with {github_token()}")
    memory.documents.index(str(home / "a.md"))
    (entry,) = memory.privacy.secrets()
    assert (entry.session.title, entry.kinds) == ("a.md", {"github-token": 1})
    (sighting,) = memory.privacy.locate(github_token())
    assert (sighting.ref, sighting.masked) == (entry.session.ref, True)
    assert not memory.privacy.locate(VALUE)


def test_an_upgrade_learns_what_only_old_masks_tell(home, memory):
    memory.home.config.write_text(EXCLUDE)
    in_title, output = password(1), f"password={VALUE}\npassword={password(1)}"
    session = Transcript(home).title(f"use {in_title}, {github_token()}").prompt("log in")
    session.command("vault read db", output).prompt(f"try {VALUE}").save()
    memory.sync()
    session.path.unlink()
    memory.history.db.run("DELETE FROM secrets")
    memory.history.db.run("UPDATE counters SET rules = ''")
    Transcript(home, "b").prompt(f"try {VALUE} or {in_title}").save()
    memory.sync()
    assert_hidden(memory)
    assert_hidden(memory, in_title)


def test_new_rules_free_a_name_that_older_ones_repeated(home, memory, monkeypatch):
    name = "kube-prometheus-stack-grafana"
    Transcript(home).prompt(f"secret: {name}").prompt(f"try {name}").save()
    with monkeypatch.context() as older:
        older.setattr("memspace.privacy.repeats._FOUND_BY_NAME", ())
        memory.sync()
    assert_hidden(memory, name)
    memory.history.db.run("UPDATE counters SET rules = ''")
    memory.sync()
    assert memory.search("try").hits[0].title == f"try {name}"


def test_a_copy_drops_it_at_the_next_pull_and_gets_no_hash_of_it(desk, laptop):
    desk.put(".bash_history", f"#1767225600\ntry {VALUE}\n")
    desk.transcript("orders").prompt(f"try {VALUE}").save()
    desk.devices.share_all("laptop", copy=True)
    desk.sync()
    with memory_of(laptop) as reader, memory_of(desk) as owner:
        reader.pull()
        assert files_holding(laptop, VALUE)
        (command,) = (record for record in owner.export() if record.source == "bash")
        reveal(desk.folder)
        desk.sync()
        reader.pull()
        assert cached(reader, "try") == [f"try {MASK}"] * 2
        assert not files_holding(laptop, VALUE)
        assert (command.identity,) not in rows_in_copy(laptop, desk, "SELECT identity FROM records")
        with desk.here():
            owner.privacy.forget(command.ref)
        reader.pull()
        assert cached(reader, "try") == [f"try {MASK}"]


def test_a_right_guess_and_a_wrong_one_get_the_same_reply(network):
    def replies(secret):
        desk, laptop = network.machine("desk"), network.machine("laptop")
        reveal(desk.folder, secret)
        desk.put(".bash_history", f"#1767225600\ntry {secret}\n")
        Transcript(desk.folder, "b", cwd="/w/b").prompt(f"try {secret}").save()
        pair(desk.serve(), laptop)
        desk.devices.share_all("laptop")
        queries = Query(text=f"try {VALUE}"), Query(text=VALUE), Query(regex=VALUE)
        return as_json([laptop.mount("desk").ask(Search(query), soon()) for query in queries])

    right = replies(VALUE)
    assert right == replies(password(1)) and MASK in right


def test_a_document_gives_it_away_too(home, memory):
    Transcript(home).prompt(f"try {VALUE}").save()
    memory.sync()
    (home / "a.md").write_text(f"DB_PASSWORD={VALUE}")
    memory.documents.index(str(home / "a.md"))
    assert_hidden(memory)
    assert not indexed(memory)


@pytest.mark.parametrize("known_to_backup", [True, False])
def test_a_forgotten_secret_is_still_known_after_a_restore(home, tmp_path, known_to_backup):
    Transcript(home, "old").prompt("hello").save()
    with Memory() as memory:
        memory.sync()
        backups.backup(tmp_path / "before")
        reveal(home)
        memory.sync()
        memory.privacy.forget(memory.search("heron").hits[0].ref)
        backups.backup(tmp_path / "after")
    state = tmp_path / "new" if known_to_backup else None
    backups.restore(tmp_path / ("after" if state else "before"), replace=True, home=state)
    Transcript(home, "new").prompt(f"try {VALUE}").save()
    with Memory(state) as memory:
        memory.sync()
        assert_hidden(memory)


def test_it_is_refused_in_a_note(home, memory):
    reveal(home)
    memory.sync()
    with pytest.raises(MemspaceError, match="holds a secret"):
        memory.notes.save("login", f"try {VALUE}")


def test_it_is_left_out_of_a_query_to_a_peer(desk, laptop):
    desk.transcript("orders").prompt(f"use {VALUE}").save()
    desk.sync()
    desk.devices.share_all("laptop")
    with memory_of(laptop) as memory:
        assert memory.search(VALUE).hits
        reveal(laptop.folder)
        laptop.sync()
        assert not memory.search(VALUE).hits


def test_an_embedder_gets_it_in_a_peers_query_only(desk, laptop, endpoint):
    endpoint.configure(desk.home)
    reveal(desk.folder)
    desk.transcript("orders").prompt(f"try {VALUE}").save()
    desk.sync()
    desk.devices.share_all("laptop")
    with memory_of(desk) as memory:
        memory.embed()
        memory.search(f"try {VALUE}", semantic=True)
    assert endpoint.texts and VALUE not in "".join(endpoint.texts)
    laptop.mount("desk").ask(Search(Query(text=f"try {VALUE}", semantic=True)), soon())
    assert VALUE in endpoint.texts[-1]
