"""Real folders, indexed through the Python API and the command line."""

import asyncio
import os
import random
import shutil
import subprocess
import time

import pytest
from mcp import Client

from memspace.client import Memory, backups
from memspace.client.mcp.server import build_server
from memspace.node.archive import changes
from memspace.node.documents import indexing
from memspace.origin.errors import BadInput, NotFound
from support.claude import Transcript
from support.cli import run
from support.copies import files_holding
from support.fake_secrets import github_token

GUIDE = "# Setup\nquokka one\n\n# Deploy\nwombat two\n"


@pytest.fixture
def project(home):
    (home / "orders/.git").mkdir(parents=True)
    return home / "orders"


@pytest.fixture
def memory(project):
    with Memory(cwd=project) as memory:
        yield memory


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def indexed(memory):
    return sorted(record.parts[0].path for record in memory.export())


def hit(memory, word):
    (found,) = memory.search(word).hits
    return found


def test_an_edit_replaces_only_its_chunks_and_rebuilds_nothing(memory, project):
    put(project, {"docs/guide.md": GUIDE})
    memory.documents.index("docs")
    old, kept = hit(memory, "quokka"), hit(memory, "wombat")
    assert (kept.path, kept.first_line, kept.last_line) == ("docs/guide.md", 4, 5)
    os.utime(project / "docs/guide.md")
    assert not hit(memory, "wombat").outdated

    put(project, {"docs/guide.md": GUIDE.replace("quokka one", "numbat\nthree")})
    assert hit(memory, "wombat").outdated
    scrubs = changes.counters(memory.history.db).scrubs
    assert memory.documents.index("docs").updated == 1
    assert changes.counters(memory.history.db).scrubs == scrubs
    moved = hit(memory, "wombat")
    assert (moved.ref, moved.first_line, moved.outdated) == (kept.ref, 5, False)
    assert not memory.search("quokka").hits
    assert [r.parts[0].first_line for r in memory.show(old.ref.at()).records] == [1, 5]

    shutil.rmtree(project / "docs")
    assert memory.documents.index("docs").removed == 1 and not memory.documents.roots()
    put(project, {"docs/guide.md": "other words"})
    memory.documents.index("docs")
    with pytest.raises(NotFound):
        memory.show(old.ref)


def test_an_unchanged_file_is_not_read_and_an_unreadable_one_stays(memory, project, monkeypatch):
    def denied(path):
        raise PermissionError

    put(project, {"a.md": "quokka", "b.md": "wombat"})
    memory.documents.index(".")
    put(project, {"a.md": "changed"})
    monkeypatch.setattr(indexing, "read_file", denied)
    report = memory.documents.index(".")
    assert (report.unchanged, report.skipped) == (1, {"unreadable": 1})
    assert hit(memory, "quokka").outdated


def test_a_failure_midway_leaves_the_old_chunks(memory, project, monkeypatch):
    put(project, {"a.md": GUIDE})
    memory.documents.index(".")
    put(project, {"a.md": "numbat"})
    monkeypatch.setattr(indexing.Library, "mark_read", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        memory.documents.index(".")
    assert hit(memory, "quokka") and not memory.search("numbat").hits


def test_what_is_skipped_is_counted_and_no_secret_is_stored(memory, project, home):
    names = [".env", "id_rsa", ".ssh/config", "node_modules/a.js", "hr/pay.md", "sub/.git/HEAD"]
    put(project, dict.fromkeys([*names, ".git/HEAD", "sub/a.md"], "quokka"))
    put(project, {"a.md": f"use {github_token()}", "a.png": "\0\0", "big": "x " * 2**20})
    put(home, {"outside.md": "quokka"})
    (project / "link.md").symlink_to(home / "outside.md")
    memory.home.config.write_text(f'[exclude]\nfolders = ["{project}/hr"]')
    report = memory.documents.index(".")
    once = ["binary", "dependencies", "excluded", "link", "other_workspace", "too_large"]
    assert report.skipped == {"credentials": 3} | dict.fromkeys(once, 1)
    assert report.masked == memory.documents.index(".").masked == 1
    for name in (".env", ".ssh/config", ".git/HEAD", "hr/pay.md", memory.home.path):
        assert memory.documents.index(name).added == 0
    assert [r.parts[0].text for r in memory.export(raw=True)] == ["use [REDACTED:github-token]"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("seed", range(12))
def test_it_ignores_what_git_ignores(memory, project, seed):
    draw = random.Random(seed)
    folders = ["", "a/", "b/", "a/b/", "a/b/a/"]
    patterns = ["*.log", "b", "b/", "/a/*", "a/**", "**/x.md", "*/", "*", "/x.md", "a/b", "[", "\\"]
    subprocess.run(["git", "init", "-q", project], check=True)
    put(project, {folder + name: "text" for folder in folders for name in ("x.md", "y.log")})
    for name in (".git/info/exclude", ".gitignore", "a/.gitignore"):
        rules = [draw.choice(["", "!"]) + rule for rule in draw.sample(patterns, 3)]
        put(project, {name: "\ufeff" + "\r\n".join(rules)})
    for root in ("a/b", "."):
        command = ["git", "ls-files", "--others", "--exclude-standard", root]
        by_git = subprocess.check_output(command, cwd=project, text=True).split()
        memory.documents.index(root)
        assert indexed(memory) == sorted(by_git)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "where", ["default", "XDG", "user", "included", "repository", "worktree", "case", "no git"]
)
def test_it_ignores_what_gits_other_files_ignore(memory, project, home, monkeypatch, where):
    def git(*words):
        subprocess.run(["git", "-C", project, *words], check=True, capture_output=True)

    git("init")
    root, rules = project, home / ".config/git/ignore"
    if where == "XDG":
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
        rules = home / "xdg/git/ignore"
    elif where in ("user", "included", "repository"):
        file = {"user": ".gitconfig", "included": "more", "repository": "orders/.git/config"}[where]
        put(home, {".gitconfig": '[includeIf "gitdir:~/orders/"]\npath = more\n'})
        git("config", "--file", home / file, "core.excludesFile", "~/my rules")
        rules = home / "my rules"
    elif where == "worktree":
        git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "a")
        git("worktree", "add", root := home / "fix")
        rules = project / ".git/info/exclude"
    elif where == "case":
        git("config", "core.ignoreCase", "true")
    elif where == "no git":
        monkeypatch.setenv("PATH", str(home))
    put(rules.parent, {rules.name: "*.LOCAL.md" if where == "case" else "*.local.md"})
    put(root, {"docs/a.md": "a", "docs/b.local.md": "b", "c.local.md": "c"})
    for path in ("docs/b.local.md", "docs", "."):
        memory.documents.index(root / path)
    assert indexed(memory) == ["docs/a.md"]


def test_roots_neither_evict_nor_double_each_other(memory, project):
    files = ["a.md", "docs/b.md", "docs2/c.md", "node_modules/d/d.md", "sub/e.md"]
    put(project, dict.fromkeys([*files, "sub/.git/HEAD"], "quokka"))
    for root in ("docs2", "docs", "sub", "node_modules/d", ".", "docs/b.md", "docs"):
        assert memory.documents.index(root).removed == 0
    assert len(memory.search("quokka").hits) == 5
    assert memory.documents.remove("docs2").kept == 1
    assert memory.documents.remove(".").removed == 2
    assert indexed(memory) == ["docs/b.md", "e.md", "node_modules/d/d.md"]


def test_what_was_forgotten_stays_out(memory, project):
    put(project, {"a.md": GUIDE})
    memory.documents.index(".")
    memory.privacy.forget(hit(memory, "quokka").ref)
    put(project, {"a.md": GUIDE + "more"})
    memory.documents.index(".")
    assert not memory.search("quokka").hits
    memory.privacy.forget(hit(memory, "wombat").ref.at())
    assert memory.documents.index(".").skipped == {"forgotten": 1}


def test_an_agent_indexes_only_its_own_workspace(project, home):
    put(home, {"orders/docs/a.md": "quokka", "orders2/b.md": "b", "orders/sub/.git/HEAD": ""})
    (project / "out").symlink_to(home / "orders2")
    with Memory(cwd=project / "docs", agent=True) as agent:
        for path in ("../../orders2", "../out", "../out/b.md", "../sub", "~", "/", "/no/such"):
            with pytest.raises(BadInput, match="outside the current workspace"):
                agent.documents.index(path)
        assert agent.documents.index("..").added == 1
    for cwd in (home, home.parent, "/"):
        with Memory(cwd=cwd, agent=True) as agent, pytest.raises(BadInput, match="no project's"):
            agent.documents.index(project)


def test_a_plain_folder_is_indexed_into_the_current_project(home):
    put(home, {"plain/docs/a.md": "quokka", "plain/docs/b.log": "b", "plain/.gitignore": "*.log"})
    with Memory(cwd=home / "plain", agent=True) as agent:
        assert agent.documents.index("docs").workspace == "plain"
        assert indexed(agent) == ["docs/a.md"] and agent.search("quokka", here=True).hits


def test_through_mcp(project):
    async def converse(agent):
        async with Client(build_server(agent)) as client:
            assert (await client.call_tool("memory_index", {"path": ".."})).is_error
            assert not (await client.call_tool("memory_index", {"path": "."})).is_error
            put(project, {"guide.md": "gone"})
            return (await client.call_tool("memory_search", {"query": "wombat"})).content[0].text

    put(project, {"guide.md": GUIDE})
    with Memory(cwd=project, agent=True) as agent:
        assert "changed since it was indexed\n> guide.md:4-5" in asyncio.run(converse(agent))


def test_the_command_line(project):
    put(project, {"guide.md": GUIDE, ".env": "A=1"})
    assert "1 holding credentials" in run("index", project).out
    assert run("index", project, "--json").json()[0]["unchanged"] == 1
    assert run("index", "--list", "--json").json()[0]["chunks"] == 2
    put(project, {"guide.md": "gone"})
    assert "guide.md:4-5  changed since it was indexed" in run("search", "wombat").out
    assert "1 file" in run("index", "--remove", project).out
    assert run("index", project / "missing").status == 1
    assert [run("index", *words).status for words in ([], [""], ["--list", "."])] == [2, 2, 2]


def test_a_forgotten_file_stays_out_when_it_is_edited(memory, project):
    put(project, {"a.md": GUIDE})
    memory.documents.index(".")
    memory.privacy.forget(hit(memory, "wombat").ref.at())
    put(project, {"a.md": GUIDE + "more"})
    os.utime(project / "a.md", (time.time() + 5,) * 2)
    assert memory.documents.index(".").skipped == {"forgotten": 1} and not indexed(memory)


def test_forgetting_a_workspace_takes_the_documents_indexed_from_above_it(memory, home):
    put(home, {"notes/diary/a.md": "quokka", "notes/b.md": "wombat"})
    memory.documents.index("~/notes")
    Transcript(home, cwd=home / "notes/diary").prompt("dear diary").save()
    memory.sync()
    memory.privacy.forget("diary")
    assert indexed(memory) == ["b.md"]


def test_transcripts_are_not_documents_but_a_worktree_among_them_is(memory, home):
    Transcript(home, cwd="/w/diary").prompt("dear diary").save()
    put(home, {"a.md": "quokka", ".codex/worktrees/x/.git/HEAD": "", ".codex/worktrees/x/b": "b"})
    assert memory.documents.index("~").skipped["history"] == 2
    assert memory.documents.index("~/.claude/projects").skipped == {"history": 1}
    memory.documents.index("~/.codex/worktrees/x")
    assert indexed(memory) == ["a.md", "b"]


def test_removing_a_root_of_dependencies_keeps_none_of_it(memory, project):
    put(project, {"a.md": "quokka", "node_modules/x/b.md": "wombat"})
    for root in (".", "node_modules/x"):
        memory.documents.index(root)
    assert memory.documents.remove("node_modules/x").kept == 0 and indexed(memory) == ["a.md"]


FILLER = "This section follows the usual template of the handbook, which every team fills in.\n"
PAY = "Marta earns ninety quokkas a month, and will be let go once the merger has closed"


def handbook(pay):
    return f"# Setup\n{FILLER}wombat\n\n# Pay\n{FILLER}{pay}\n\n# Deploy\n{FILLER}numbat\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("quokka", "quokka."),
        ("two quokkas", "two quokkas here"),
        (PAY, PAY),
        (PAY, PAY.upper().replace(" a ", "\n  **a** ")),
        (PAY, PAY.replace("month", "year")),
        (PAY, f"{'Much more is said. ' * 40}{PAY}"),
    ],
    ids=["full stop", "short", "same", "reformatted", "reworded", "surrounded"],
)
def test_a_forgotten_chunk_stays_out_of_an_edited_and_renamed_file(memory, project, before, after):
    put(project, {"a.md": handbook(before)})
    memory.documents.index(".")
    memory.privacy.forget(hit(memory, "quokka").ref)
    for name in ("a.md", "docs/b.md"):
        (project / "a.md").unlink()
        put(project, {name: handbook(after)})
        report = memory.documents.index(".")
        assert indexed(memory) == [name] * 2 and not memory.search("quokka").hits
    assert "Left out 1 forgotten chunk" in report.describe()
    assert not files_holding(memory, "quokka")
    put(project, {"docs/b.md": handbook("Salaries are in the bilby system from this year on.")})
    memory.documents.index(".")
    assert hit(memory, "bilby")


def test_forgetting_a_chunk_spares_its_twin_in_another_file(memory, project):
    put(project, dict.fromkeys(["a.md", "b.md"], PAY))
    memory.documents.index(".")
    memory.privacy.forget(next(h.ref for h in memory.search("quokka").hits if h.path == "a.md"))
    put(project, dict.fromkeys(["a.md", "b.md"], f"{PAY}."))
    memory.documents.index(".")
    assert indexed(memory) == ["b.md"]


@pytest.mark.parametrize("whole", [False, True], ids=["a chunk", "a file"])
@pytest.mark.parametrize("event", ["restore", "lost archive"])
def test_what_was_forgotten_outlasts_its_archive(project, home, whole, event):
    with Memory(cwd=project) as memory:
        put(project, {"a.md": handbook(PAY)})
        memory.documents.index(".")
        backups.backup(home / "backup")
        put(project, {"a.md": handbook(f"{PAY}.")})
        memory.documents.index(".")
        ref = hit(memory, "quokka").ref
        memory.privacy.forget(ref.at() if whole else ref)
    if event == "restore":
        backups.restore(home / "backup", replace=True)
    else:
        for path in memory.home.path.glob("archive.db*"):
            path.unlink()
    with Memory(cwd=project) as memory:
        memory.sync()
        assert not memory.search("quokka").hits
        put(project, {"a.md": "Something new." if whole else "", "b.md": handbook(f"{PAY}!")})
        memory.documents.index(".")
        assert indexed(memory) == ([] if whole else ["b.md"] * 2)
