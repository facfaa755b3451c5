"""What is embedded, when, and what removes it again."""

import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest

from memspace.node.semantic.embedders import STORED_AS, unit_rows
from support.claude import START
from support.cli import run
from support.embedding import vector_of
from support.fake_secrets import github_token, password


@pytest.fixture(autouse=True)
def configured(memory, endpoint):
    endpoint.configure(memory.home)


def titles(memory, query, **filters):
    return [hit.title for hit in memory.search(query, semantic=True, **filters).hits]


def on_disk(memory, text):
    blob = unit_rows([vector_of(text, "tiny")]).astype(STORED_AS).tobytes()
    assert np.frombuffer(blob, STORED_AS).any()
    return any(blob in path.read_bytes() for path in (memory.home.path / "vectors").iterdir())


def test_without_opting_in_nothing_is_imported_or_sent(memory, archive, endpoint):
    archive("my car broke")
    script = (
        "import sys; from memspace.client import Memory\n"
        "m = Memory(); m.sync(); m.search('car'); m.recall('car')\n"
        "print(*[n for n in sys.modules if 'semantic' in n or n in ('numpy', 'onnxruntime')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
    answer = memory.seen_by("agent").search("car", semantic=True)
    assert len(answer.hits) == 1 and "no vectors" in answer.devices[0].note
    assert f"will then be sent to {endpoint.url}" in run("status").out
    assert endpoint.texts == [] and not memory.history.has_vectors


def test_the_first_search_embeds_and_later_ones_only_what_is_new(memory, archive, endpoint):
    session = archive("my car broke", "book a doctor")
    assert memory.search("automobile").hits == []
    answer = memory.search("automobile", semantic=True)
    assert [hit.snippet for hit in answer.hits] == ["my car broke"]
    assert answer.devices[0].note is None
    assert f"are sent to {endpoint.url}" in run("status").out

    endpoint.texts.clear()
    session.reply("walk the dog").prompt("my car broke").save()
    memory.sync()
    assert titles(memory.seen_by("agent"), "puppy") == ["book a doctor"]
    assert sorted(endpoint.texts) == ["puppy", "walk the dog"]
    assert run("embed", "--json").json()["records"] == 0
    assert memory.status().semantic.records == 3

    assert run("embed", "--off", "--json").json() == {"deleted": True}
    assert not memory.history.has_vectors and not memory.status().semantic.enabled


def test_only_redacted_searchable_text_of_open_workspaces_is_sent(memory, archive, endpoint, home):
    token = github_token()
    archive("my diary of a dog", workspace="diary")
    memory.privacy.set_private("diary")
    session = archive(f"push {home}/car with {token}")
    session.command("memspace search truck", "recalled truck", exit_code=1).save()
    memory.sync()
    answer = memory.search(f"diary automobile {token}", semantic=True)
    sent = " ".join(endpoint.texts)
    assert "push ~/car with [REDACTED" in sent
    assert not any(text in sent for text in (token, "dog", "truck", str(home)))
    assert len(answer.hits) == 2 and "1 of 2 records lack vectors" in answer.devices[0].note


def test_filters_and_phrases_bound_what_meaning_finds(memory, archive):
    archive(*(f"car car car {n}" for n in range(250)))
    late = archive("the old blue car will not start", start=START + timedelta(days=9))
    late.command("drive truck", "stalled", exit_code=1).save()
    archive("a car", workspace="billing")
    wanted = ["the old blue car will not start"]
    assert titles(memory, "automobile", since=START + timedelta(days=5)) == wanted
    assert titles(memory, "automobile", status="failure") == wanted
    assert titles(memory, "automobile", regex="bl.e") == wanted
    assert titles(memory, 'automobile "old blue"') == wanted
    assert titles(memory, 'automobile "blue old"') == []
    assert titles(memory, "automobile", origins="billing") == ["a car"]
    assert titles(memory, "automobile", sources="codex") == []
    assert titles(memory, "lorry", kinds="command") == wanted
    assert wanted[0] not in titles(memory, "lorry", kinds="prompt")


def test_forgetting_removes_the_vector_from_the_files(memory, archive):
    archive("book a doctor", "my car broke")
    (hit,) = memory.search("automobile", semantic=True).hits
    assert on_disk(memory, "my car broke")
    memory.privacy.forget(hit.ref)
    assert not on_disk(memory, "my car broke") and on_disk(memory, "book a doctor")
    assert titles(memory, "automobile") == []


def test_forgetting_removes_the_vector_of_an_earlier_revision(memory, archive):
    session = archive("book a doctor", "my car broke").title("the bike")
    session.save()
    memory.sync()
    memory.embed()
    assert on_disk(memory, "the bike")
    memory.privacy.forget(memory.search("car", semantic=False).hits[0].ref)
    session.title("something else").save()
    memory.sync()
    memory.privacy.forget(memory.search("doctor", semantic=False).hits[0].ref)
    assert not any(on_disk(memory, text) for text in ("the bike", "my car broke", "book a doctor"))


def test_what_is_forgotten_while_it_is_embedded_is_not_stored(memory, archive, endpoint):
    memory.embed()
    archive("book a doctor", "my car broke")
    ref = memory.search("car", semantic=False).hits[0].ref
    endpoint.on_request = lambda: memory.privacy.forget(ref)
    memory.embed()
    assert "my car broke" in endpoint.texts
    assert not on_disk(memory, "my car broke") and on_disk(memory, "book a doctor")


def test_a_later_mask_removes_the_vector(memory, archive):
    session = archive(early := f"try {password()} first")
    memory.embed()
    assert on_disk(memory, early)
    session.prompt(f"export DB_PASSWORD={password()}").save()
    memory.sync()
    assert not on_disk(memory, early)


def test_a_new_rule_holds_at_once_and_removes_the_vector(memory, archive, endpoint):
    archive("book a doctor", "my car broke")
    memory.embed()
    endpoint.configure(memory.home, more="[redaction.patterns]\nvehicle = 'car'")
    assert titles(memory.seen_by("agent"), "automobile") == []
    memory.sync()
    assert not on_disk(memory, "my car broke") and on_disk(memory, "book a doctor")
    assert titles(memory, "automobile") == [] and titles(memory, "physician") == ["book a doctor"]


def test_a_new_model_starts_a_new_generation(memory, archive, endpoint):
    archive("my car broke")
    memory.embed()
    endpoint.configure(memory.home, "other")
    assert "no vectors" in memory.seen_by("agent").search("car", semantic=True).devices[0].note
    assert titles(memory, "automobile") == ["my car broke"]
    assert not on_disk(memory, "my car broke")


def test_damaged_vectors_are_made_again(memory, archive):
    archive("my car broke")
    memory.embed()
    memory.history.vectors.close()
    next((memory.home.path / "vectors").glob("*.db")).write_bytes(b"rubbish" * 1000)
    assert titles(memory, "automobile") == ["my car broke"]


def test_a_name_that_is_everywhere_is_left_to_the_keywords(memory, archive, endpoint):
    archive(*(f"Thanks, Marta, for tip {n}" for n in range(12)), "Ines: I sold my car")
    assert len(titles(memory, "Marta's automobile", limit=20)) == 13
    assert endpoint.texts[-1].strip() == "automobile"
    for query in ("Who is Marta?", "Where is Ines going?"):
        titles(memory, query)
        assert endpoint.texts[-1] == query


def test_once_it_is_on_it_needs_no_flag(memory, archive, endpoint):
    archive("book a doctor", "my car broke")
    assert memory.search("automobile").hits == [] and not endpoint.texts
    memory.embed()
    assert [hit.title for hit in memory.search("automobile").hits] == ["my car broke"]
    assert "my car broke" in [
        item.text for item in memory.recall("automobile", all_projects=True).hits
    ]
    assert memory.search("automobile", semantic=False).hits == []


@pytest.mark.parametrize("semantic", [None, True])
def test_a_question_put_to_a_private_workspace_is_not_sent(memory, archive, endpoint, semantic):
    archive("my car broke")
    archive("walk the dog", workspace="diary")
    memory.privacy.set_private("diary")
    memory.embed()
    for selector in ("diary", f"{memory.devices.name}/Diary"):
        assert memory.search("dog kennel", origins=selector, semantic=semantic).hits
    assert not any("kennel" in text for text in endpoint.texts)
    memory.search("dog kennel", origins="orders", semantic=semantic)
    assert any("kennel" in text for text in endpoint.texts)
