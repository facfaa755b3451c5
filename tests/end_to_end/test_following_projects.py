"""What is private, excepted or excluded stays so wherever its project goes, or is named."""

import shutil
import unicodedata

import pytest

from memspace.client import Memory
from support.cli import run
from support.desk import Desk

REMOTE = "git@example.com:team/payroll.git"
PRIVATE = ("origin", "private", "payroll")
EXCEPTED = ("share", "remove", "payroll", "--with", "laptop")


@pytest.fixture
def desk(home):
    desk = Desk(home)
    desk.folder("app")
    desk.work("app", "shared")
    return desk


def move(desk):
    (desk.home / "payroll").rename(desk.home / "pay")
    return "pay"


def move_and_enter(desk):
    return desk.folder(f"{move(desk)}/2026")


def clone(desk):
    desk.git(".", "clone", "payroll", "pay")
    return "pay"


def copy_and_delete(desk):
    shutil.copytree(desk.home / "payroll", desk.home / "pay")
    shutil.rmtree(desk.home / "payroll")
    return "pay"


def clone_from_its_remote(desk):
    return desk.folder("pay", repository=True, remote="https://example.com/team/payroll")


def add_a_repository_to_a_clone(desk):
    return desk.folder(f"{clone(desk)}/vendor/lib", repository=True)


def move_over_a_shared_one(desk):
    desk.folder("old")
    desk.work("old", "once shared")
    desk.do("sync")
    (desk.home / "old").rmdir()
    (desk.home / "payroll").rename(desk.home / "old")
    return "old"


def add_a_worktree(desk):
    desk.git("payroll", "worktree", "add", "../fix")
    return "fix"


WAYS = [
    (False, move),
    (False, move_and_enter),
    (False, move_over_a_shared_one),
    *((True, way) for way in (move, clone, copy_and_delete, clone_from_its_remote)),
    *((True, way) for way in (add_a_repository_to_a_clone, add_a_worktree)),
]


@pytest.mark.parametrize("choice", [PRIVATE, EXCEPTED])
@pytest.mark.parametrize(("is_repository", "way"), WAYS)
def test_a_refusal_follows_its_project(desk, choice, is_repository, way):
    desk.folder("payroll", is_repository, REMOTE if way is clone_from_its_remote else None)
    desk.work("payroll", "salaries")
    desk.do(*choice)
    desk.work(way(desk), "layoffs")
    desk.work(desk.folder("blog", repository=True), "a new project")
    seen = desk.seen_outside() if choice == PRIVATE else desk.titles("laptop")
    assert seen == {"shared", "a new project"}
    assert {"salaries", "layoffs"} < desk.titles()


@pytest.mark.parametrize(
    ("is_repository", "way"), [w for w in WAYS if "shared" not in w[1].__name__]
)
def test_an_exclusion_follows_its_project(desk, is_repository, way):
    desk.folder("payroll", is_repository, REMOTE if way is clone_from_its_remote else None)
    desk.configure('[exclude]\nfolders = ["~/payroll"]')
    desk.do("sync")
    desk.work(way(desk), "layoffs")
    assert desk.titles() == {"shared"}
    desk.configure("")
    assert desk.titles() == {"shared", "layoffs"}


def test_excluding_a_second_checkout_or_a_pattern_spares_the_first(desk):
    desk.work(desk.folder("api", repository=True), "before")
    desk.folder("blog", repository=True)
    desk.do("sync")
    desk.git(".", "clone", "api", "scratch")
    desk.git(".", "clone", "blog", "tmp/blog")
    desk.configure('[exclude]\nfolders = ["~/scratch", "~/tmp/*"]')
    for folder in ("api", "blog", "scratch", "tmp/blog"):
        desk.work(folder, f"in {folder}")
    assert desk.titles() == {"shared", "before", "in api", "in blog"}


def test_a_new_folder_is_not_taken_for_a_deleted_one_whose_inode_it_got(desk):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    (desk.home / "payroll").rmdir()
    desk.work(desk.folder("blog"), "a new project")
    assert desk.titles("laptop") == {"shared", "a new project"}


def test_a_remote_that_is_added_later_counts(desk):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    desk.folder("payroll", repository=True, remote=REMOTE)
    desk.work(clone_from_its_remote(desk), "layoffs")
    assert desk.seen_outside() == {"shared"}


@pytest.mark.parametrize("told_by", ["git", "the transcript"])
@pytest.mark.parametrize("private_first", [True, False])
def test_a_worktree_that_is_gone_before_a_sync_is_private_too(desk, told_by, private_first):
    desk.folder("payroll", repository=True)
    desk.work("payroll", "salaries")
    if private_first:
        desk.do(*PRIVATE)
    desk.work(add_a_worktree(desk), "layoffs")
    if told_by == "git":
        shutil.rmtree(desk.home / "fix")
    else:
        desk.git("payroll", "worktree", "remove", "../fix")
        desk.session("payroll", "branch off").command("git worktree add -b fix ../fix").save()
    desk.do(*PRIVATE)
    assert desk.seen_outside() == {"shared"}


def test_a_folder_that_vanished_unseen_is_shared_only_by_name_while_anything_is_private(desk):
    desk.work("gone", "unknown")
    assert "unknown" in desk.titles("laptop")
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    desk.folder("gone")
    assert desk.titles("laptop") == {"shared"}
    advice = desk.do("share", "list").splitlines()[-1].partition("If not: memspace ")[2]
    desk.do(*advice.split())
    assert desk.titles("laptop") == {"shared", "unknown"}


NAMING = [
    "cat ../payroll/pay.csv",
    "cat ~/payroll/pay.csv",
    'cat "$HOME/payroll/pay.csv"',
    "cd .. && cat payroll/pay.csv",
    "git -C ../payroll log",
    "sort --output=../payroll/sorted <x",
    "cat ../pay*/pay.csv",
    "cat link/pay.csv",
    "python -c \"print(open('../payroll/pay.csv').read())\"",
    "grep -r 9000 ..",
]


@pytest.mark.parametrize("keep_back", ["private", "excluded"])
def test_a_path_in_a_command_is_a_place_where_the_record_worked(desk, keep_back):
    desk.work(desk.folder("payroll"), "salaries")
    (desk.home / "app/link").symlink_to("../payroll")
    for command in NAMING:
        desk.session("app", command).command(command, "../payroll/pay.csv:ann,9000").save()
    desk.session("app", "harmless").command("cat payroll.md src/payroll/x ../payrolls/y").save()
    (desk.home / ".bash_history").write_text("vim ~/payroll/x.csv\nls payroll\nuptime\n")
    if keep_back == "private":
        desk.do(*PRIVATE)
        desk.do("share", "add", "unplaced", "--with", "laptop")
        assert {*NAMING, "vim ~/payroll/x.csv"} < desk.titles()
        assert desk.seen_outside() == {"shared", "harmless", "uptime"}
    else:
        desk.configure('[exclude]\nfolders = ["~/payroll"]')
        assert desk.titles() == {"shared", "harmless", "uptime"}


@pytest.mark.parametrize("named_first", [True, False])
def test_a_command_that_names_a_moved_folder_is_kept_back(desk, named_first):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do("sync")
    if not named_first:
        desk.do(*PRIVATE)
    desk.session("app", "peek").command(f"cat ../{move(desk)}/pay.csv", "ann,9000").save()
    desk.do(*PRIVATE)
    assert desk.seen_outside() == {"shared"}


def test_a_subagent_that_is_synced_before_its_parent_is_private_with_it(desk):
    parent = desk.session(desk.folder("payroll"), "salaries").cd(desk.home / "app")
    parent.subagent("a1", "layoffs").reply("done").save()
    desk.do("sync")
    parent.save()
    desk.do(*PRIVATE)
    assert desk.seen_outside() == {"shared"}


def test_exceptions_and_ends_stay_until_they_are_lifted_by_name(desk):
    desk.work(desk.folder("hr"), "reviews")
    desk.do("share", "add", "--all", "--except", "hr", "--expires", "7d", "--with", "laptop")

    def share(*arguments):
        return run("share", "add", *arguments, "--with", "laptop", "--json").json()

    end = share("--all", "--copy")["expires"]
    assert end and desk.titles("laptop") == {"shared"}
    desk.do("share", "remove", "--all", "--with", "laptop")
    assert "hr" in share("--all", "--expires", "7d")["withheld"]
    assert all(workspace["expires"] for workspace in share("hr")["workspaces"])
    assert desk.titles("laptop") == {"shared", "reviews"}
    ends = {w["name"]: w["expires"] for w in share("--all", "--expires", "never")["workspaces"]}
    assert ends["hr"] and not ends["app"]


def test_an_agent_cannot_rename_a_private_workspace(desk, monkeypatch):
    desk.work(desk.folder("payroll"), "salaries")
    desk.do(*PRIVATE)
    monkeypatch.chdir(desk.home / "app")
    monkeypatch.setenv("CLAUDECODE", "1")
    refused = run("origin", "rename", "payroll", "x")
    assert refused.status == 1 and "payroll is private" in refused.err
    assert run("origin", "rename", "app", "shop").status == 0


def test_brackets_and_accents_in_an_exclusion_match_themselves(desk):
    desk.configure('[exclude]\nfolders = ["~/clients/*/[OLD]", "~/Bücher", "~/v[12]"]')
    decomposed = unicodedata.normalize("NFD", "Bücher")
    for folder in ("clients/a/[OLD]/x", decomposed, "v1", "clients/a/new"):
        desk.work(folder, folder)
    assert desk.titles() == {"shared", "clients/a/new"}


@pytest.mark.parametrize(
    ("platform", "pattern", "path", "is_excluded"),
    [
        ("linux", "*/secret", "C:\\w\\Secret\\a", True),
        ("linux", "c:/w/HR", "C:\\W\\hr", True),
        ("darwin", "/w/hr", "/w/HR/a", True),
        ("linux", "/w/hr", "/w/HR/a", False),
    ],
)
def test_case_is_folded_where_the_file_system_may_fold_it(
    desk, monkeypatch, platform, pattern, path, is_excluded
):
    desk.configure(f"[exclude]\nfolders = ['{pattern}']")
    with Memory() as memory, monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        assert memory.history.exclusions().covers(path) == is_excluded
