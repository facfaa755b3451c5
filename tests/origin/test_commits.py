"""Which commits a record made."""

import pytest

from memspace.origin.commits import Commit, commits_in
from memspace.origin.record import Part, Status

BANNER = "[main 1a2b3c4] Add tides\n 1 file changed, 2 insertions(+)"
HEREDOC = 'git commit -m "$(cat <<\'EOF\'\nDon\'t drop (old) "tides"\n\nWhy; and how.\nEOF\n)"'


def made(command: str, output: str | None, status: Status = "success") -> list[Commit]:
    outputs = [] if output is None else [Part("output", output)]
    return commits_in([Part("prompt", "go"), Part("command", command, status=status), *outputs])


def test_a_commit_has_its_hash_subject_branch_and_place() -> None:
    assert made("git commit -am 'Add tides'", BANNER) == [
        Commit("1a2b3c4", "Add tides", "main", False, 1)
    ]
    assert made("git commit --amend", "[detached HEAD 1a2b3c4] Add tides") == [
        Commit("1a2b3c4", "Add tides", None, True, 1)
    ]


@pytest.mark.parametrize(
    ("command", "output", "status", "expected"),
    [
        ("git add . && git commit -m 'Add tides' && git push", BANNER, "failure", ["Add tides"]),
        (
            "git -C app commit -m tides",
            "[main (root-commit) 1a2b3c4] T-1 tides",
            "success",
            ["T-1 tides"],
        ),
        (HEREDOC, None, "success", ['Don\'t drop (old) "tides"']),
        ("git commit -qF - <<EOF\nAdd tides\nEOF", "", "success", ["Add tides"]),
        ("git commit -F - <<EOF && ls\nAdd tides\nEOF", "", "success", ["Add tides"]),
        ("git commit -qm 'It'\\''s late' -m body", "", "success", ["It's late"]),
        ('git commit --message="Say \\"hi\\""', None, "success", ['Say "hi"']),
        ('git commit -m "$MESSAGE"', None, "success", [""]),
        ("git commit -m 'Add\ntides\n\nWhy.'", None, "success", ["Add tides"]),
        ("git commit", None, "success", [""]),
        ("git commit -m 'Add tides' | tail -1", " 1 file changed", "success", ["Add tides"]),
        ("git cherry-pick a b", f"{BANNER}\n[main 2b3c4d5] Two", "success", ["Add tides", "Two"]),
        ("git merge topic -m Join", "Merge made by the 'ort' strategy.", "success", ["Join"]),
        (
            "git commit -m One; git commit -m 'Add tides'",
            f"nothing to commit\n{BANNER}",
            "success",
            ["Add tides"],
        ),
        ("git merge topic", "Updating 1..2\nFast-forward", "success", []),
        ("git merge topic", None, "success", []),
        ("git commit -m x", None, "unknown", []),
        ("git commit -m x", "ruff....Failed", "failure", []),
        ("git commit -qm x 2>&1 | tail", "ruff....Failed", "success", []),
        ("git commit -m x || true", None, "success", []),
        ("git commit --dry-run -m x", None, "success", []),
        ("git cherry-pick -n a", None, "success", []),
        ("cat commit.log; git log", BANNER, "success", []),
        ("cat old.log && git commit -m x", f"{BANNER}\nnothing to commit", "failure", []),
        ("echo 'git commit -m x'", BANNER, "success", []),
        ("cat > a.sh <<EOF\ngit commit -m x\nEOF", None, "success", []),
    ],
)
def test_only_what_was_really_made_counts(
    command: str, output: str | None, status: Status, expected: list[str]
) -> None:
    assert [each.subject for each in made(command, output, status)] == expected


def test_a_quiet_commit_takes_its_hash_from_the_log_that_follows() -> None:
    log = "1a2b3c4 (HEAD -> main) Add tides\n9f8e7d6 Older"
    [commit] = made("git commit -qm 'Add tides' && git log --oneline -2", log)
    assert commit.hash == "1a2b3c4"
