"""`parse`, `import`, `sources`, `hook`, `sync --reparse`, moved sources and plug-ins."""

import json
import subprocess

import pytest

from support.claude import Transcript
from support.cli import COMMAND, run, run_process
from support.codex import Rollout
from support.fake_secrets import github_token
from support.nodes import eventually

PLUGIN = """
from memspace.node.sources.catalog import Entry
from memspace.node.sources.events import Turn
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.source import Source, SourceFile
from memspace.origin.record import Part

def read(file, bookmark):
    yield Turn(session_id="s", key=file.path, parts=[Part("prompt", open(file.path).read())])

SOURCE = Source(1, lambda root: map(SourceFile, files_under(root, ".txt")), read)
ENTRY = Entry("jotter", __name__, ("~/jots",))
"""


@pytest.fixture
def export(tmp_path):
    transcript = Transcript(tmp_path / "elsewhere").prompt(f"quoll {github_token()}").reply("ok")
    return transcript.prompt("wrong").reply("no").rewind().prompt("right").reply("yes").save()


def test_parse_prints_redacted_records_and_leaves_no_state(export, tmp_path):
    result = run("parse", export)
    records = [json.loads(line) for line in result.out.splitlines()]
    assert [record["abandoned"] for record in records] == [False, True, False]
    assert github_token() not in result.out and github_token() in run("parse", export, "--raw").out
    assert not (tmp_path / "state").exists()


def test_parse_says_what_to_do_about_a_file_that_it_cannot_use(export, tmp_path):
    (tmp_path / "notes").write_text("just words")
    assert "--as" in run("parse", tmp_path / "notes").err
    assert run("parse", tmp_path / "missing").status == 1
    assert run("parse", export, "--as", "nonesuch").status == 2
    assert "holds no records" in run("parse", export, "--as", "codex").err


def test_parse_names_a_damaged_file_and_the_way_out(tmp_path):
    (tmp_path / "chat.json").write_text('{"sessionId": "a", "messages": [],}')
    result = run("parse", tmp_path / "chat.json", "--as", "gemini")
    assert result.status == 1
    assert "damaged file" in result.err and "copy it again" in result.err


def test_importing_twice_archives_once(export, memory):
    assert run("import", export, "--json").json()["added"] == 3
    again = run("import", export, "--json").json()
    assert (again["added"], again["updated"]) == (0, 0) and memory.search("quoll").hits


def test_reparse_reads_unchanged_files(home):
    Transcript(home).prompt("hello").save()
    reports = [run("sync", *flags, "--json").json() for flags in ([], [], ["--reparse"])]
    assert [(report["files"], report["added"]) for report in reports] == [(1, 1), (0, 0), (1, 0)]


def test_the_config_moves_a_source_and_sources_says_where_it_looked(home, tmp_path, memory):
    rollout = Rollout(tmp_path / "moved", "s1", "/w/api").prompt("numbat").reply("ok").save()
    with rollout.path.open("a") as file:
        file.write("not json\n")
    Rollout(home, "s2", "/w/api").prompt("numbat").reply("ok").save()
    memory.home.config.write_text(f"[sources.codex]\npaths = ['{tmp_path}/moved/.codex']")
    codex = next(source for source in run("sources", "--json").json() if source["name"] == "codex")
    assert (codex["places"], codex["sessions"]) == ([f"{tmp_path}/moved/.codex"], 1)
    assert codex["skipped"] == {"damaged line": 1} and "damaged line" in run("sources").out

    memory.home.config.write_text("[sources.codecs]\npaths = []")
    assert "no source 'codecs'" in run("sync").err


def test_another_package_adds_a_source_and_a_broken_one_costs_only_itself(
    home, tmp_path, monkeypatch
):
    package = tmp_path / "site" / "jotter-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: jotter\nVersion: 1.0\n")
    points = "[memspace.sources]\njotter = jotter:ENTRY\nbroken = missing_module:ENTRY\n"
    (package / "entry_points.txt").write_text(points)
    (package.parent / "jotter.py").write_text(PLUGIN)
    (home / "jots").mkdir()
    (home / "jots" / "a.txt").write_text("feed the wombat")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    assert run_process("search", "wombat", "--json").json()["hits"][0]["source"] == "jotter"
    assert "missing_module" in run_process("sources").err


def test_the_hook_syncs_in_the_background_and_never_fails(home, memory, monkeypatch):
    Transcript(home).prompt("bilby").save()
    with memory.history.writing(0):
        assert run_process("hook", "--whatever", input=b"\xff{") == (0, "", "")
    eventually(lambda: memory.status().records)

    monkeypatch.setenv("MEMSPACE_HOME", "/proc/nowhere")
    assert subprocess.run([*COMMAND, "hook"], timeout=60).returncode == 0
