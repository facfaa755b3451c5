"""What `resume` says of two checkouts, and the patch that it offers, tried with git."""

import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from memspace.client.resuming import checkouts
from memspace.node.sources.common.tool_calls import split_patch
from memspace.node.sources.kit.turn_builder import diff_of
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref

CART = "def total(items):\n    price = sum(items)\n    return price\n"


def compare(records, folder):
    return checkouts.compare(records, folder, redact=str)


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    commit(folder, {"cart.py": CART})
    return folder


def git(folder, *arguments, patch=None):
    author = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
    command = ["git", *author, "-C", folder, *arguments]
    return subprocess.run(command, input=patch, check=True, capture_output=True).stdout.decode()


def commit(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "work")
    return git(folder, "rev-parse", "HEAD").strip()


def edit(old, new, path="cart.py", status="success"):
    return Part("edit", diff_of(old, new), path=path, status=status)


def session(*parts, ago=timedelta(minutes=-1), **facts):
    ref = Ref("desk", "shop", "claude", "k3f9a2xq7m", 1)
    time = datetime.now(UTC) - ago
    named = {"ref": ref, "identity": "i", "source": "claude", "session_id": "s", "time": time}
    return [Record(**named, parts=list(parts), **facts)]


def apply(records, folder):
    """Applies the patch, after which nothing may be left to say."""
    difference = compare(records, folder)
    git(difference.root, "apply", patch=difference.patch.encode())
    assert compare(records, folder).lines == []
    return difference.lines


def test_the_patch_makes_the_edits_that_are_lacking(shop):
    (shop / "docs").mkdir()
    records = session(
        edit("sum(items)", "sum(items) * TAX"),
        edit("return price", "raise", status="failure"),
        edit("", "TAX = 1.2\n", "rates/tax rate.py"),
        edit("", "a plan", "/home/dev/.claude/plans/tax.md"),
    )
    assert apply(records, shop / "docs") == [
        "Edited there and not here: cart.py, rates/tax rate.py."
    ]
    assert (shop / "cart.py").read_text() == CART.replace("sum(items)", "sum(items) * TAX")
    assert (shop / "rates/tax rate.py").read_text() == "TAX = 1.2\n"


@pytest.mark.parametrize("seed", range(12))
def test_from_any_point_of_a_session_the_patch_leads_to_its_end(shop, seed):
    chance = random.Random(seed)
    end, last = chance.choice(["\n", "\r\n"]), chance.choice(["", "\n"])
    states, edits = [[f"<line {number}>" for number in range(8)]], []
    for step in range(6):
        lines = states[-1]
        at = chance.randrange(len(lines) - 1)
        old, added = lines[at : at + 2], f"<step {step}>"
        new = chance.choice([[*old, added], [added, *old], old[:1], [old[0], added]])
        edits.append(edit("\n".join(old), "\n".join(new)))
        states.append([*lines[:at], *new, *lines[at + 2 :]])
    texts = [("\n".join(lines) + last).replace("\n", end).encode() for lines in states]
    for text in texts:
        (shop / "cart.py").write_bytes(text)
        if patch := compare(session(*edits), shop).patch:
            git(shop, "apply", patch=patch.encode())
        assert (shop / "cart.py").read_bytes() == texts[-1]


def test_a_last_edit_that_takes_one_back_does_not_hide_the_others(shop):
    printing = "    print(price)\n    return price"
    records = session(
        edit("def total", "def cost"),
        edit("    return price", printing),
        edit(printing, "    return price"),
    )
    apply(records, shop)
    assert (shop / "cart.py").read_text() == CART.replace("total", "cost")


def test_an_anchor_tells_two_equal_lines_apart(shop):
    commit(shop, {"cart.py": CART + CART.replace("total", "net")})
    patch = "*** Update File: cart.py\n@@ def net(items):\n-    return price\n+    return 0"
    ((path, diff),) = split_patch(patch)
    apply(session(Part("edit", diff, path=path, status="success")), shop)
    assert (shop / "cart.py").read_text().startswith(CART)
    assert (shop / "cart.py").read_text().endswith("return 0\n")


@pytest.mark.parametrize("diff", [diff_of("", "rewritten"), "[deleted]"])
def test_a_file_is_replaced_only_if_it_is_committed_and_older_than_the_edit(shop, diff):
    part = Part("edit", diff, path="cart.py", status="success")
    assert compare(session(part, ago=timedelta(days=1)), shop).patch == ""
    (shop / "cart.py").write_text("my own work")
    assert compare(session(part), shop).patch == ""
    git(shop, "checkout", "cart.py")
    assert apply(session(part), shop) == ["Edited there and not here: cart.py."]


@pytest.mark.parametrize(
    "part",
    [
        edit("no such line", "x"),
        edit("price", "cost"),
        edit("sum(items)", "login('[REDACTED:password]')"),
        edit("", "x", "../outside.py"),
        edit("", "x", "link/outside.py"),
        edit("", "x", ".git/hooks/pre-commit"),
        edit("", "{}", ".claude/settings.local.json"),
        edit("", "x", "a\n+++ b/other.py"),
        Part("edit", "+a\n[900 characters left out]\n+z", path="long.py", status="success"),
    ],
)
def test_what_is_in_doubt_is_named_and_left_out_of_the_patch(shop, tmp_path, part):
    (shop / "link").symlink_to(tmp_path)
    difference = compare(session(part), shop)
    assert difference.patch == ""
    (line,) = difference.lines
    assert line.startswith("Edited there, and not to be compared") and line.isprintable()


def test_branches_and_commits_are_compared(shop):
    first = git(shop, "rev-parse", "HEAD").strip()
    assert compare(session(branch="main", commit=first), shop).lines == []
    second = commit(shop, {})
    assert compare(session(branch="tax", commit=first), shop).lines == [
        "The branch was tax there, and is main here.",
        f"The commit was {first[:7]} there, and is {second[:7]} here: 1 ahead.",
    ]
    made = Part("command", "git commit -am tax"), Part("output", "[main 0a1b2c3] tax\n 1 file")
    (line,) = compare(session(*made, commit=first), shop).lines
    assert line.startswith("The commit was 0a1b2c3 there, which this clone lacks")
    assert compare(session(commit="--output=x"), shop).lines == []
