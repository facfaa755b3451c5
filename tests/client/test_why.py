"""`why` for a line or a commit, in a real repository."""

import os
import subprocess
from datetime import timedelta

import pytest

from memspace.client.mcp.replies import why_reply
from memspace.node.terminal.spool import Entry, spool_of
from support.claude import START, Transcript
from support.cli import run
from support.codex import Rollout, id_at

OLD = "def fetch(url):\n    return get(url)\n"
ADDED = (
    "    for attempt in range(RETRIES_FOR_THE_TIDE_SERVICE):\n        wait_with_jitter(attempt)\n"
)
NEW = OLD.replace("    return", f"{ADDED}    return")


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-b", "main")
        self.commit("Begin", -600, **{"net.py": OLD})

    def git(self, *arguments, minutes=0):
        time = (START + timedelta(minutes=minutes)).isoformat()
        dates = {"GIT_AUTHOR_DATE": time, "GIT_COMMITTER_DATE": time}
        who = "-c", "user.name=Dev", "-c", "user.email=dev@example.com"
        command = ["git", "-C", self.folder, *who, *arguments]
        return subprocess.check_output(command, env=os.environ | dates, text=True)

    def commit(self, subject, minutes, **files):
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self.git("add", "-A")
        return self.git("commit", "-m", subject, minutes=minutes)


@pytest.fixture
def repository(home, monkeypatch):
    repository = Repository(home / "tides")
    monkeypatch.chdir(repository.folder)
    return repository


@pytest.fixture
def session(home, repository):
    def start(name, minutes=0, cwd=repository.folder):
        return Transcript(home, name, cwd, START + timedelta(minutes=minutes))

    return start


def writes(session):
    session.prompt("Make fetching survive outages. Never retry without jitter.")
    session.reply("I add jitter because clients retry in step.").edit("net.py", OLD, NEW)
    return session.reply("Done.")


def why(*arguments):
    return run("why", *arguments, "--json").json()["changes"]


def sessions(*arguments):
    return [change["session_id"] for change in why(*arguments)]


def test_the_turn_that_wrote_it_comes_before_the_one_that_committed(repository, session, memory):
    printed = repository.commit("Retry", 30, **{"net.py": NEW})
    writes(session("writer")).save()
    session("committer", 29).prompt("commit").command("git commit -am Retry", printed).save()
    session("reader", 40).prompt("look").command("git show; cat log", printed + NEW).save()
    for target in ("HEAD", "main", "net.py:2", "net.py:2-3", "net.py:2:7", ":/Retry"):
        assert sessions(target) == ["writer", "committer"], target
    shown = run("why", "net.py:3").out
    for fact in ("survive outages", "in step", "+        wait_with", "wrote this line", "hash was"):
        assert fact in shown
    assert why("HEAD")[0]["decisions"][0]["text"] == "Never retry without jitter."
    assert "wrote this line" in why_reply(memory.lessons.why("net.py:2"))
    assert sessions("net.py:1") == sessions("HEAD~") == []
    assert "No recorded session made commit" in run("why", "HEAD~").out


def test_a_rename_a_squash_and_a_reformat_change_nothing(repository, session):
    writes(session("writer")).save()
    repository.commit("Survive outages (#12)", 3000, **{"net.py": NEW.replace("    ", "\t")})
    repository.git("mv", "net.py", "wébs.py")
    assert sessions("wébs.py") == ["writer"]
    repository.commit("Rename", 3010)
    session("later", 3020).prompt("a new one").edit("net.py", "", "x = 1").save()
    assert sessions("wébs.py") == sessions("wébs.py:2") == sessions("HEAD~") == ["writer"]
    assert sessions("HEAD") == []


def test_a_commit_is_known_by_subject_and_time_once_its_hash_has_changed(repository, session):
    printed = repository.commit("Bump", 0, version="2\n")
    session("bumper").prompt("bump it").command("bump && git commit -am Bump", printed).save()
    session("namesake", -90).prompt("bump").command("git commit -qam Bump").save()
    repository.git("commit", "--amend", "--no-edit", minutes=500)
    [change] = why("HEAD")
    assert change["session_id"] == "bumper" and "same subject and time" in change["evidence"]
    assert "+2" in run("why", "version:1").out


def test_a_person_commits_later_in_an_editor(repository, session, memory):
    writes(session("writer")).save()
    repository.commit("Typed in an editor", 60, **{"net.py": NEW})
    for minutes in (20, 60):
        time = START.timestamp() + 60 * minutes
        entry = Entry("zsh-1-a-1", b"git commit -a", bytes(repository.folder), time, 9, 0)
        spool_of(memory.home).add(entry)
    first, second = why("HEAD")
    assert first["session_id"] == "writer" and "that very time" in second["evidence"]


def test_an_uncommitted_line_and_a_common_one(repository, session):
    writes(session("writer")).save()
    session("other", 5).prompt("tidy").edit("net.py", "a", "a\n\n    pass\nunrelated()").save()
    (repository.folder / "net.py").write_text(NEW.replace(ADDED, f"{ADDED}\n    by_hand()\n"))
    assert sessions("net.py:2") == sessions("net.py:4") == ["writer"]
    assert sessions("net.py:5") == []


def test_a_here_document_writes_lines_and_a_quoted_one_does_not(repository, session):
    session("writer").prompt("add").command(f"cat >> net.py <<'EOF'\n{ADDED}EOF").save()
    session("other", 5).prompt("try").command(f"cat > /tmp/x <<EOF\n{ADDED}EOF\nls net.py").save()
    repository.commit("Retry", 30, **{"net.py": OLD + ADDED})
    assert sessions("HEAD") == sessions("net.py:3") == ["writer"]


def test_the_original_of_a_copy_is_not_its_source(repository, session):
    writes(session("original")).save()
    repository.commit("Retry", 30, **{"net.py": NEW})
    repository.commit("Copy it by hand", 9000, **{"net.py": f"{NEW}def again():\n{ADDED}"})
    assert sessions("net.py:2") == ["original"]
    assert sessions("HEAD") == sessions("net.py:6") == []


def test_the_same_line_written_after_the_commit_is_not_its_source(repository, session):
    repository.commit("By hand", 0, **{"net.py": NEW})
    writes(session("later", 600)).save()
    assert sessions("HEAD") == sessions("net.py:2") == []


def test_a_checkout_that_is_gone_counts_on_strong_evidence_only(repository, session, memory):
    gone = writes(session("gone", cwd="/Users/dev/old-tides"))
    gone.prompt("note it").edit("notes.md", "", "# Notes").save()
    repository.commit("Retry", 30, **{"net.py": NEW})
    repository.commit("Notes", 31, **{"notes.md": "# Notes\n"})
    assert sessions("HEAD~") == sessions("net.py:2") == ["gone"]
    for widened in ((), ("--all",)):
        assert sessions("HEAD", *widened) == sessions("notes.md:1", *widened) == []
    memory.privacy.set_private("old-tides", True)
    assert not memory.seen_by("agent").lessons.why("HEAD~").changes


def test_a_commit_that_this_clone_lacks_is_found_by_its_hash(repository, session):
    session("far").prompt("ship it").command("git commit -m x", "[main 1a2b3c4] x").save()
    assert sessions("1a2b3c4d5e6f") == ["far"] and sessions("1a2b3c5") == []


def test_a_file_wins_and_bad_input_is_explained(repository, session):
    for name in ("main", "a:1"):
        (repository.folder / name).write_text("x")
        assert run("why", name, "--json").json()["kind"] == "path"
    for target, said in (("net.py:9", "lines 1 to 2"), ("net.py:2-1", "lines"), ("no:1", "why no")):
        result = run("why", target)
        assert result.status and said in result.err
    assert not run("why", "--", "--output=x").status
    assert not (repository.folder / "x").exists()


def test_errors_name_what_was_typed_and_a_missing_commit(repository, home, monkeypatch):
    (folder := repository.folder / "sub").mkdir()
    (folder / "a b").touch()
    monkeypatch.chdir(folder)
    assert "a b is empty. `memspace why 'a b'`" in run("why", "a b:1").err
    assert "has no commit HEAD~9" in run("why", "HEAD~9").err
    monkeypatch.chdir(home)
    assert "No repository" in run("why", "HEAD").err


def test_a_line_is_followed_through_a_link_to_a_codex_session(repository, home):
    rollout = Rollout(home, id_at(START), repository.folder, start=START)
    rollout.prompt("Make fetching survive outages.")
    rollout.reply("I add jitter because clients retry in step.")
    rollout.edit("net.py", OLD, NEW)
    rollout.save()
    (repository.folder / "link.py").symlink_to("net.py")
    repository.commit("Retry", 30, **{"net.py": NEW})
    for target in ("link.py:3", "net.py:3", "HEAD"):
        shown = run("why", target).out
        assert all(fact in shown for fact in ("survive outages", "in step", "+        wait_with"))
