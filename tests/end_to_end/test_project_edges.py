"""Where a project ends: what looks like a kept-back one and is not, and what is and does not."""

import shutil

import pytest

from memspace.client import Memory
from support.codex import Rollout
from support.desk import Desk

PRIVATE = ("origin", "private", "payroll")


@pytest.fixture
def desk(home):
    desk = Desk(home)
    desk.work(desk.folder("app", repository=True), "shared")
    return desk


def exclude(desk, *names):
    desk.configure(f"[exclude]\nfolders = {list(names)!r}")
    desk.do("sync")


def test_a_worktree_path_that_a_private_project_once_used_hides_no_other(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.git("payroll", "worktree", "add", "../hotfix")
    desk.do(*PRIVATE)
    desk.git("payroll", "worktree", "remove", "../hotfix")
    desk.git("app", "worktree", "add", "../hotfix")
    desk.work("app", "more")
    assert desk.titles("laptop") == {"shared", "more"}


def test_a_submodule_of_a_private_project_leaves_its_other_checkouts_shared(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.do(*PRIVATE)
    desk.git(
        "payroll", "-c", "protocol.file.allow=always", "submodule", "add", desk.home / "app", "lib"
    )
    desk.session("payroll", "read lib").command("cat lib/README.md", "x").save()
    assert desk.titles("laptop") == {"shared"}


def test_agent_in_a_private_project_sees_its_own_turns(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.folder("payroll/vendor/lib", True)
    desk.do(*PRIVATE)
    desk.session("payroll", "read lib").command("cat vendor/lib/README.md", "x").save()
    assert {"salaries", "read lib"} <= desk.titles("agent", "payroll")


def test_agent_in_a_moved_private_project_sees_its_past(desk):
    desk.work(desk.folder("payroll", True, "git@example.com:t/payroll.git"), "salaries")
    desk.do(*PRIVATE)
    (desk.home / "payroll").rename(desk.home / "pay")
    desk.work("pay", "later")
    assert {"salaries", "later"} <= desk.titles("agent", "pay")


def test_a_removed_worktree_of_an_excluded_project_is_not_shared(desk):
    desk.folder("diary", True)
    exclude(desk, "~/diary")
    desk.git("diary", "worktree", "add", "../fix")
    desk.session("diary", "branch off").command("git worktree add ../fix").save()
    desk.work("fix", "dear diary")
    desk.git("diary", "worktree", "remove", "../fix")
    assert desk.titles("laptop") == {"shared"}


@pytest.mark.parametrize("way", ["worktree", "move"])
def test_an_excluded_subfolder_is_excluded_in_other_checkouts(desk, way):
    (desk.folder("app/customers") / "a.csv").write_text("ann")
    desk.git("app", "add", ".")
    desk.git("app", "commit", "-m", "x")
    exclude(desk, "~/app/customers")
    if way == "worktree":
        desk.git("app", "worktree", "add", "../fix")
    else:
        (desk.home / "app").rename(desk.home / "fix")
    desk.session("fix", "peek").command("cat customers/a.csv", "ann").save()
    assert desk.titles("laptop") == {"shared"}


@pytest.mark.parametrize("how", ["private", "excluded"])
def test_a_clone_of_a_repository_in_a_kept_back_folder_is_kept_back(desk, how):
    desk.folder("clients/acme", True)
    if how == "excluded":
        exclude(desk, "~/clients")
    else:
        desk.work("clients", "x")
        desk.do("origin", "private", "clients")
    desk.work("clients/acme", "acme work")
    desk.do("sync")
    desk.git(".", "clone", "clients/acme", "acme2")
    desk.work("acme2", "acme secret")
    assert desk.titles("laptop") == {"shared"}


def test_a_spared_checkout_that_moves_is_still_archived(desk):
    desk.do("sync")
    desk.git(".", "clone", "app", "scratch")
    exclude(desk, "~/scratch")
    desk.work("app", "spared")
    desk.do("sync")
    desk.folder("code")
    (desk.home / "app").rename(desk.home / "code/app")
    desk.work("code/app", "after the move")
    assert desk.titles() == {"shared", "spared", "after the move"}


@pytest.mark.parametrize(
    "command",
    ["cd src && cat ../notes/todo.md", "cat > src/a.js <<'EOF'\nimport x from '../notes/api'\nEOF"],
)
def test_a_projects_own_folder_is_not_taken_for_an_excluded_namesake(desk, command):
    desk.folder("notes")
    desk.folder("app/src")
    desk.folder("app/notes")
    exclude(desk, "~/notes")
    desk.session("app", "own notes").command(command, "x").save()
    assert "own notes" in desk.titles()


@pytest.mark.parametrize(
    "first", ["grep -C 3 x y", "git -C src status", "(cd src && make)", "true"]
)
def test_an_earlier_command_does_not_hide_a_cd(desk, first):
    desk.work(desk.folder("payroll"), "salaries")
    desk.folder("app/src")
    desk.do(*PRIVATE)
    desk.session("app", "peek").command(first).command(
        "(cd .. && cat payroll/pay.csv)", "ann,9000"
    ).save()
    assert desk.titles("laptop") == {"shared"}


@pytest.mark.parametrize("how", ["private", "excluded"])
@pytest.mark.parametrize("titled", [True, False])
def test_the_title_of_a_kept_back_turn_is_kept_back(desk, how, titled):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE) if how == "private" else exclude(desk, "~/payroll")
    s = desk.session("app", "who is on the layoff list").command("cat ../payroll/x", "ann")
    if titled:
        s.title("Layoff list: Ann")
    s.prompt("now fix the build").reply("ok").save()
    desk.do("sync")
    with Memory() as m:
        seen = repr(m.seen_by("laptop").sessions()) + repr(m.seen_by("laptop").search("build"))
    assert "fix the build" in seen
    assert "layoff" not in seen.lower()


def test_codex_fork_of_a_forgotten_workspace(desk):
    r = Rollout(desk.home, "c1", desk.folder("old")).prompt("forget me").reply("ok").save()
    desk.do("forget", "old", "--yes")
    r.fork("c2").prompt("new").reply("ok").save()
    assert desk.titles() == {"shared", "new"}


def test_a_named_share_survives_a_command_in_tmp(desk):
    desk.do("share", "remove", "--all", "--with", "laptop")
    desk.do("share", "add", "app", "--with", "laptop")
    desk.session("app", "run tests").command("pytest > /tmp/out.txt", "ok").save()
    assert "run tests" in desk.titles("laptop")
    desk.work("/tmp", "something in tmp")
    assert "run tests" in desk.titles("laptop")


def test_a_bare_clone_is_private_too(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.do(*PRIVATE)
    desk.git(".", "clone", "--mirror", "payroll", "pay.git")
    desk.session("pay.git", "scrub history").command("git log -p", "ann,9000").save()
    assert desk.titles("laptop") == {"shared"}


@pytest.mark.parametrize(
    "command", ["cat */*", "git --git-dir=payroll/.git log", "tail -n+1 ./*/*"]
)
def test_reading_from_the_folder_above_is_private(desk, command):
    desk.work(desk.folder("code/payroll"), "salaries")
    desk.do(*PRIVATE)
    desk.session("code", "peek").command(command, "==> payroll/pay.csv <==\nann,9000").save()
    assert desk.titles("laptop") == {"shared"}


def test_a_session_that_stays_in_a_private_folder_after_cd_codex(desk):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    Rollout(desk.home, "c1", desk.home / "app").prompt("peek").call(
        "exec_command", {"cmd": "cat pay.csv", "workdir": "../payroll"}, "ann"
    ).save()
    assert desk.titles("laptop") == {"shared"}


def test_a_private_project_moved_to_where_a_shared_one_was_and_only_named(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.work(desk.folder("old", True), "once shared")
    desk.do(*PRIVATE)
    shutil.rmtree(desk.home / "old")
    desk.git(".", "clone", "payroll", "old")
    desk.session("app", "peek").command("cat ../old/pay.csv", "ann").save()
    assert "peek" not in desk.titles("laptop")


def test_a_private_plain_folder_moved_into_a_shared_repository(desk):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    (desk.home / "payroll").rename(desk.home / "app/payroll")
    desk.work("app/payroll", "layoffs")
    assert desk.titles("laptop") == {"shared"}


def test_a_moved_private_folder_in_a_renamed_parent_with_a_new_repository(desk):
    desk.folder("work")
    desk.work(desk.folder("work/payroll"), "salaries")
    desk.do(*PRIVATE)
    desk.git("work", "init")
    (desk.home / "work").rename(desk.home / "job")
    desk.work("job/payroll", "layoffs")
    assert desk.titles("laptop") == {"shared"}


def test_a_private_worktree_at_a_path_that_a_shared_one_had(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.do(*PRIVATE)
    desk.git("app", "worktree", "add", "../wt")
    desk.work("wt", "app work")
    desk.do("sync")
    desk.git("app", "worktree", "remove", "../wt")
    desk.git("payroll", "worktree", "add", "../wt")
    desk.session("payroll", "branch off").command("git worktree add ../wt").save()
    desk.do("sync")
    desk.work("wt", "layoffs")
    desk.git("payroll", "worktree", "remove", "../wt")
    assert "layoffs" not in desk.titles("laptop")


def test_a_command_names_a_clone_in_a_hidden_folder(desk):
    desk.work(desk.folder("payroll", True, "git@example.com:t/payroll.git"), "salaries")
    desk.do(*PRIVATE)
    desk.git(".", "clone", "payroll", ".cache/p")
    desk.session("app", "peek").command("cat ~/.cache/p/pay.csv", "ann").save()
    assert "peek" not in desk.titles("laptop")


@pytest.mark.parametrize(
    "command", ["git worktree add ../$branch", 'grep -rn "git worktree add" ..']
)
def test_a_worktree_command_does_not_join_projects(desk, command):
    desk.session(desk.folder("code/payroll", True), "salaries").command(command).save()
    desk.session(desk.folder("code/blog", True), "blog").command(
        "git worktree add ../$branch" if "$" in command else "ls"
    ).save()
    desk.do(*PRIVATE)
    assert desk.titles("laptop") == {"shared", "blog"}


def test_what_is_read_from_transcripts_may_be_any_projects(desk):
    desk.work(desk.folder("payroll"), "salaries")
    desk.session("app", "dig").command(
        "grep -h sal ~/.claude/projects/*/*.jsonl", "salaries"
    ).save()
    desk.session("app", "notes").command("cat ~/.claude/plans/a.md", "a plan").save()
    desk.do(*PRIVATE)
    assert desk.titles("laptop") == {"shared", "notes"}


@pytest.mark.parametrize("command", ["cd app && vault read x", "A=1 sudo vault read x"])
def test_an_excluded_command_is_known_anywhere_in_its_line(desk, command):
    desk.configure("[exclude]\ncommands = ['^vault ']")
    desk.session("app", "look").command(command, "walrus").command("echo vault x", "kept").save()
    exported = desk.do("export")
    assert "walrus" not in exported and "kept" in exported


def test_an_agent_elsewhere_is_not_told_a_private_workspaces_name(desk, monkeypatch):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    monkeypatch.chdir(desk.home / "app")
    assert "payroll" in desk.do("audit") and "payroll" in desk.do("share", "list")
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "payroll" not in desk.do("audit") + desk.do("share", "list")


@pytest.mark.parametrize("first", ["reader", "project"])
def test_reading_a_worktree_that_is_gone_counts_for_a_project_made_private_later(desk, first):
    desk.folder("payroll", True)
    desk.git("payroll", "worktree", "add", "../hotfix")
    shutil.rmtree(desk.home / "hotfix")
    for step in sorted(["reader", "project"], key=first.__ne__):
        if step == "reader":
            desk.session("app", "read").command("cat ../hotfix/salaries").save()
        else:
            desk.work("payroll", "salaries")
        desk.do("sync")
    desk.do(*PRIVATE)
    assert desk.titles("laptop") == {"shared"}


def test_making_a_project_private_names_what_else_stops_being_shared(desk):
    desk.work(desk.folder("payroll", True), "salaries")
    desk.work("gone", "unknown")
    assert "unknown" in desk.titles("laptop")
    assert "memspace share add gone --with laptop" in desk.do(*PRIVATE)
    assert desk.titles("laptop") == {"shared"}
