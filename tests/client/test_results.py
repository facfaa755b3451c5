"""Result sets, the further filters and forms, and what can be done with a hit."""

import base64
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from memspace.client import Memory
from memspace.origin.errors import BadInput, NotFound
from support.claude import Transcript
from support.cli import COMMAND, run
from support.fake_secrets import github_token
from support.nodes import Network, pair


@pytest.fixture
def history(home, memory):
    session = Transcript(home, "s1").title("tuning the cache")
    session.prompt("deploy alpha").command("make alpha", "ok")
    session.prompt("deploy beta to staging").command("make beta", "alpha is missing", 2)
    session.prompt("deploy gamma").command("make gamma", "killed", 137).save()
    memory.sync()


def titles(*arguments, **options):
    return [hit["title"].split()[1] for hit in run(*arguments, "--json", **options).json()["hits"]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--exit-code", 137], ["gamma"]),
        (["--exit-code", 0], ["alpha"]),
        (["--exclude", "alpha"], ["gamma"]),
        (["--exclude", "beta to staging", "--exclude", "killed"], ["alpha"]),
        (["alpha", "--in", "output"], ["beta"]),
        (["alpha", "--in", "title"], ["alpha"]),
        (["cache", "--in", "title"], ["alpha"]),
        (["deploy", "--sort", "oldest", "-n", 2], ["alpha", "beta"]),
        (["deploy alpha", "--sort", "newest"], ["gamma", "beta", "alpha"]),
    ],
)
def test_filters_and_orders(history, arguments, expected):
    assert titles("search", *arguments) == expected


def test_a_number_or_a_set_stands_for_refs(history):
    listing = run("search", "deploy", "--sort", "oldest", "--save", "All").out
    assert "deploy beta" in run("show", "2").out
    assert run("copy", "@all.3", "--print").out == "deploy gamma\n"
    assert run("filter", "@all", "--format", "refs").out.count("\n") == 3
    assert len(run("show", "@all", "--json").json()["records"]) == 3
    assert titles("filter", "@all", "--status", "failure") == ["gamma", "beta"]
    assert titles("filter", "@last", "killed") == ["gamma"]
    for piped in (listing, run("search", "deploy", "--json").out):
        assert len(titles("filter", "-", input=piped.encode())) == 3

    assert run("sets", "list", "--json").json() == [{"name": "all", "refs": 3}]
    assert "no number 9" in run("show", "@all.9").err
    assert run("sets", "remove", "all").status == 0 and run("show", "@all").status == 1
    assert run("search", "--save", "../x").status == 2


def test_a_set_holds_refs_and_no_text(history, memory):
    run("search", "staging", "--save", "found")
    kept = [path.read_text() for path in (memory.home.path / "sets").rglob("*") if path.is_file()]
    assert len(kept) == 2 and not any("staging" in text for text in kept)


def test_the_last_result_is_not_shared_between_callers(history, memory):
    memory.search("gamma")
    with Memory() as other, pytest.raises(NotFound, match="Search first"):
        other.show("1")
    assert memory.show("@last").records[0].title == "deploy gamma"

    def in_its_own_shell(script):
        shell = ["sh", "-c", f"{script}; exit $?", "sh", *COMMAND]
        return subprocess.run(shell, capture_output=True, text=True, start_new_session=True)

    assert "deploy beta" in in_its_own_shell('"$@" search staging >/dev/null; "$@" show 1').stdout
    assert in_its_own_shell('"$@" show 1').returncode == 1


def test_stars(history):
    assert "memspace star" in run("search", "--starred").err
    run("search", "staging")
    assert run("star", "1").status == 0 and titles("search", "deploy", "--starred") == ["beta"]
    assert run("star", "@starred", "--off").status == 0 and run("show", "@starred").status == 1


def test_forget_takes_a_set(history):
    run("search", "--status", "failure")
    assert run("forget", "@last", "--yes").out == "Erased 2 records.\n"
    assert titles("search") == ["alpha"]


def test_the_timeline_shows_today_in_order_and_markdown_keeps_text_as_text(history, home):
    now = datetime.now().astimezone().replace(hour=0, minute=1).astimezone(UTC)
    Transcript(home, "s2", start=now).prompt("first ![x](y)").prompt("second").save()
    lines = run("search", "--format", "timeline").out.splitlines()
    assert [line.split()[-1] for line in lines[1:3]] == ["![x](y)", "second"]
    assert "deploy" not in "".join(lines)
    assert "`first ![x](y)`" in run("search", "first", "--format", "md").out


def test_copy_takes_the_last_command_or_its_output_to_the_right_clipboard(tmp_path, monkeypatch):
    script = f"import time; time.sleep(0.05); print('é {github_token()}')"
    subprocess.run([*COMMAND, "run", "--", sys.executable, "-c", script], capture_output=True)
    assert run("copy", "--print").out.startswith(sys.executable)
    assert len(run("search", "--min-duration", "0.04s", "--json").json()["hits"]) == 1
    assert not run("search", "--min-duration", "1h", "--json").json()["hits"]

    tool = tmp_path / "pbcopy"
    tool.write_text(f"#!/bin/sh\ncat > {tmp_path}/clipboard")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert run("copy", "--output").status == 0
    assert (tmp_path / "clipboard").read_text().startswith("é [REDACTED:")

    monkeypatch.setenv("SSH_TTY", "/dev/pts/1")
    sequence = run("copy", "--output", terminal=True).out
    assert github_token() in base64.b64decode(sequence.removeprefix("\x1b]52;c;")).decode()
    assert "--print" in run("copy").err


@pytest.mark.parametrize("shell", ["sh", "fish"])
def test_resume_is_quoted_for_the_shell_and_names_another_device(tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        session = desk.transcript("it's $(a) \\' b", "id; 1").prompt("resume me").reply("ok")
        session.subagent("a1", "dig").command("ls", "burrow").save()
        session.save()
        pair(desk.serve(), laptop)
        desk.devices.share_all("laptop")
        line = laptop.run("resume", laptop.json("search", "burrow")["hits"][0]["ref"]).stdout
    assert line.endswith("  # on desk\n")
    tool = tmp_path / "claude"
    tool.write_text('#!/bin/sh\nprintf "%s\\n" "$PWD" "$@"')
    tool.chmod(0o755)
    environment = {"HOME": str(desk.folder), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    printed = subprocess.check_output([shell, "-c", line], env=environment, text=True)
    assert printed.splitlines() == [str(session.cwd), "--resume", "id; 1"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_offers_commands_and_origins(history, memory, monkeypatch, shell):
    assert "_MEMSPACE_COMPLETE" in run("completions", shell).out
    monkeypatch.setenv("_MEMSPACE_COMPLETE", f"{shell}_complete")
    for words, expected in (("sea", "search"), ("search --from ord", "orders")):
        monkeypatch.setenv("COMP_WORDS", f"memspace {words}")
        monkeypatch.setenv(
            "COMP_CWORD", words.split()[-1] if shell == "fish" else str(len(words.split()))
        )
        assert expected in run().out


@pytest.mark.parametrize("words", ["search --from", "origin private", "share add"])
def test_completion_hides_a_private_workspace_from_an_agent(home, memory, monkeypatch, words):
    for name in ("orders", "diary"):
        Transcript(home, name, f"/w/{name}").prompt("quokka").save()
    memory.sync()
    memory.privacy.set_private("diary")
    monkeypatch.setenv("_MEMSPACE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"memspace {words}")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert "diary" in run().out

    monkeypatch.setenv("CLAUDECODE", "1")
    offered = run().out
    assert "orders" in offered and "diary" not in offered


def test_a_mistyped_command_gets_a_suggestion():
    result = run("serach")
    assert result.status == 2 and "`memspace search`" in result.err


def test_saving_never_replaces_the_stars_nor_for_an_agent_anothers_set(memory, home):
    Transcript(home).prompt("quokka one").prompt("quokka two").save()
    run("search", "quokka", "--save", "mine")
    run("star", "@mine")
    assert run("search", "one", "--save", "starred").status == 2
    memory.search("one")
    with pytest.raises(BadInput, match="already"):
        memory.sets.save("mine", replace=False)
    memory.sets.save("its", replace=False)
    memory.sets.save("its", replace=False)
    assert memory.sets.sizes() == {"its": 1, "mine": 2, "starred": 2}


def test_forgetting_prunes_saved_sets_and_stars_but_keeps_the_last_numbers(history, memory):
    run("search", "deploy", "--sort", "oldest", "--save", "all")
    run("star", "@all")
    (memory.home.path / "sets" / "damaged.refs").write_text("no ref")
    assert run("forget", "1", "--yes").status == 0
    assert "deploy beta" in run("show", "2").out
    assert run("show", "@starred").status == 0
    memory.sets.star(memory.sets.get("all")[0].at())
    assert run("forget", "@all", "--yes").out == "Erased 2 records.\n"
    assert memory.sets.get("all") == memory.sets.get("starred") == []


def test_forget_refuses_a_number_that_is_also_a_workspace(history, home, memory):
    Transcript(home, "s2", cwd="/w/2").prompt("other work").save()
    run("search", "deploy")
    refused, workspace = run("forget", "2", "--yes"), f"{memory.devices.name}/2"
    assert refused.status == 2 and "@last.2" in refused.err and workspace in refused.err
    assert run("forget", "@last.2", workspace, "--yes").out == "Erased 2 records.\n"


def test_unstarring_counts_what_was_removed(history, memory):
    ref = memory.search("staging").hits[0].ref
    run("star", ref.at())
    result = run("star", "--off", ref)
    assert result.out == "Unstarred 0 refs.\n" and f"--off {ref.at()}`" in result.err
    assert run("star", "--off", ref.at()).out == "Unstarred 1 ref.\n"


def test_markdown_refuses_context(history):
    run("search", "staging")
    refused = run("show", "1", "--format", "md", "-C", 1)
    assert refused.status == 2 and "--context" in refused.err


def test_resume_starts_where_the_session_did_though_that_record_is_forgotten(home, memory):
    session = Transcript(home, cwd="/w/shop").prompt("first").reply("ok")
    session.cwd = "/w/shop/api"
    session.prompt("second").reply("ok").save()
    memory.sync()
    memory.privacy.forget(memory.search("first").hits[0].ref)
    ref = memory.search("second").hits[0].ref
    assert memory.show(ref).records[0].cwd == "/w/shop/api"
    assert run("resume", ref).out.startswith("cd /w/shop && ")
