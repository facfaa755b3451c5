"""What holds for every shell's history, from its file to a real archive."""

import random
import shutil

import pytest

from memspace.client import Memory
from memspace.node.archive.blobs import unpack_body
from memspace.node.archive.preparing import PreparedTurn
from memspace.node.sync.importing import job_for
from memspace.node.sync.plan import plan
from memspace.node.sync.reading import FileReader
from support.archiving import archive, archived, found
from support.fake_secrets import github_token
from support.shell_histories import FORMATS, TEXT_FORMATS, History, commands

every_format = pytest.mark.parametrize("form", FORMATS)
text_formats = pytest.mark.parametrize("form", TEXT_FORMATS)
# Past parsing, the formats of one kind share all their code.
text_kinds = pytest.mark.parametrize("form", ["bash", "zsh timed"])
every_kind = pytest.mark.parametrize("form", ["bash", "zsh timed", "atuin timed"])

TYPED = ["ls", "echo '部署 🚀 ă'", 'for f in *; do\n  wc "$f"\ndone', r"printf 'a\nb' C:\\t", "ls"]


def typing(rng, count):
    common = ["ls"] * 6 + ["git status", "make", "cd .."]
    return [
        rng.choice([*common, f"vi {rng.random()}", f"cat {rng.random()}"]) for _ in range(count)
    ]


def by_ref(records):
    return {str(record.ref): record.parts[0].text for record in records}


def newest_of_each(entries):
    return sorted({command: (command, at) for command, at in entries}.values(), key=entries.index)


@every_format
def test_each_entry_is_one_command(form, home, memory):
    history = History(home, form).run(*TYPED)
    records = archived(memory)
    assert [[(p.kind, p.text) for p in r.parts] for r in records] == [
        [("command", t)] for t in TYPED
    ]
    first = records[0]
    assert first.source == history.source == job_for(history.path).entry.name
    assert (first.time and first.time.timestamp()) == (
        history.entries[0][1] if "timed" in form else None
    )
    expected = ("unplaced", None) if form in TEXT_FORMATS else ("orders", 0)
    assert (first.ref.workspace, first.parts[0].exit_code) == expected
    assert found(memory, "部署")[0].source == history.source
    assert archived(memory) == archived(memory, reparse=True) == records


REWRITES = {
    "appended to": lambda entries, rng: entries,
    "trimmed": lambda entries, rng: entries[30:],
    "deduplicated": lambda entries, rng: newest_of_each(entries),
    "thinned out": lambda entries, rng: entries[:20] + entries[25:],
    "shuffled": lambda entries, rng: rng.sample(entries, len(entries)),
    "sorted": lambda entries, rng: sorted(entries),
    "rotated": lambda entries, rng: entries[-40:] + entries[:-40],
    "emptied": lambda entries, rng: [],
}


@every_kind
@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewrite_loses_and_doubles_nothing(form, rewrite, home, memory):
    rng = random.Random(form + rewrite)
    typed = typing(rng, 240)
    history = History(home, form).run(*typed)
    before = by_ref(archived(memory))
    history.save(REWRITES[rewrite](history.entries, rng))
    assert by_ref(archived(memory)) == before
    history.run("ls", "ls")
    after = by_ref(archived(memory))
    assert sorted(after.values()) == sorted([*typed, "ls", "ls"])
    assert before.items() <= after.items() == by_ref(archived(memory, reparse=True)).items()


@text_kinds
def test_a_full_file_that_is_trimmed_as_it_grows(form, home, memory):
    rng = random.Random(form)
    history, typed = History(home, form), []
    for _ in range(10):
        typed += (more := typing(rng, rng.randrange(1, 40)))
        history.run(*more).save(history.entries[-60:])
        assert commands(memory, reparse=rng.random() < 0.4) == sorted(typed)


@text_kinds
def test_a_command_run_again_moves_to_the_end(form, home, memory):
    history = History(home, form).run("make", "ls", "pwd", "date")
    archive(memory)
    history.run("ls").save(newest_of_each(history.entries))
    assert commands(memory) == ["date", "ls", "ls", "make", "pwd"]


@text_kinds
@pytest.mark.parametrize("kept", [0, 3, 100])
def test_a_file_caught_while_it_is_rewritten(form, kept, home, memory):
    typed = typing(random.Random(kept), kept + 5)
    history = History(home, form).run(*typed)
    whole = history.entries
    archive(memory)
    history.save(whole[:kept])
    archive(memory)
    history.save(whole).run("ls")
    assert commands(memory) == sorted([*typed, "ls"])


@every_kind
def test_a_backup_adds_nothing(form, home, memory, tmp_path):
    typed = typing(random.Random(1), 120)
    history = History(home, form).run(*typed[:100])
    backup = shutil.copy(history.path, tmp_path / "backup")
    archive(memory)
    history.run(*typed[100:]).save(history.entries[50:])
    archive(memory)
    assert memory.history.sync(1, only=[job_for(backup, history.source)]).added == 0
    history.run("ls")
    assert commands(memory) == sorted([*typed, "ls"])


@every_format
def test_a_forgotten_entry_stays_gone(form, home, memory):
    history = History(home, form).run("ls", "pwd", "make oops", "date", "ls")
    memory.privacy.forget(archived(memory)[2].ref)
    history.save(history.entries[1:])
    assert commands(memory) == commands(memory, reparse=True) == ["date", "ls", "ls", "pwd"]
    history.run("make oops")
    assert "make oops" in commands(memory)


@every_format
def test_nothing_derives_from_a_secret(form, home, tmp_path):
    def derived(seed):
        History(home, form).run("ls", f"login {github_token(seed)}", "ls")
        with Memory(tmp_path / f"state{seed}") as memory:
            keys = [(r.identity, r.session_id) for r in archived(memory)]
            queries = ("bookmark FROM files", "digest FROM commands", "digests FROM listings")
            return keys, [memory.history.db.rows(f"SELECT {query}") for query in queries]

    assert derived(1) == derived(2)


@text_kinds
def test_entries_that_differ_only_in_a_secret_are_both_kept(form, home, memory):
    first, second = (f"login {github_token(seed)}" for seed in (1, 2))
    history = History(home, form).run(first, "ls", second)
    before = by_ref(archived(memory))
    history.save(history.entries[1:])
    assert by_ref(archived(memory, reparse=True)) == before and len(before) == 3


@text_formats
def test_synced_in_pieces_as_synced_whole(form, home, memory, tmp_path):
    history = History(home, form).run(*TYPED)
    data = history.path.read_bytes()
    for end in [*sorted(random.Random(form).sample(range(len(data)), 12)), len(data)]:
        history.path.write_bytes(data[:end])
        archive(memory)
    with Memory(tmp_path / "whole") as whole:
        assert archived(memory) == archived(whole)


@text_formats
def test_a_byte_order_mark_and_other_line_endings_change_nothing(form, home, memory):
    history = History(home, form).run(*TYPED)
    data = history.path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    history.path.write_bytes(b"\xef\xbb\xbf" + data + b"\r\n")
    assert commands(memory) == sorted(TYPED)


@every_format
def test_no_damage_crashes_a_sync_or_removes_a_record(form, home, memory):
    history = History(home, form).run(*TYPED)
    data, rng = history.path.read_bytes(), random.Random(form)
    before = by_ref(archived(memory))
    for _ in range(6):
        at = rng.randrange(len(data))
        history.path.write_bytes(data[:at] + rng.randbytes(5) + data[at + rng.randrange(9) :])
        assert before.keys() <= by_ref(archived(memory)).keys()


@every_format
def test_an_appended_entry_is_all_that_is_told(form, home, memory):
    history = History(home, form).run(*typing(random.Random(2), 450))
    sessions = {record.session_id for record in archived(memory)}
    assert "timed" in form or len(sessions) == 3
    history.run("ls")
    (job,) = plan(memory.history)
    outcomes = FileReader(memory.history.exclusions(), memory.history.redactor).read(job)
    told = [unpack_body(outcome.body) for outcome in outcomes if isinstance(outcome, PreparedTurn)]
    assert [body.parts[0].text for body in told] == ["ls"]
