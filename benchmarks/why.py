"""How often `why` finds the session behind a commit or a line, in entireio/cli's own history.

    python -m benchmarks.why REAL_HOME CLONE --seed 2

The truth is in the commits' trailers and on the clone's checkpoint branch. `why` reads neither.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from memspace.client import Memory
from memspace.origin.record import Record

_CHECKPOINTS = "origin/entire/checkpoints/v1"


def git(clone: Path, *arguments: str, given: str = "") -> str:
    command = ["git", "-C", str(clone), *arguments]
    done = subprocess.run(command, input=given.encode(), capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def sessions_by_commit(clone: Path) -> dict[str, dict[str, int]]:
    """Of every commit of HEAD but merges: the sessions named, and their transcripts' sizes then."""
    listed = [line.split() for line in git(clone, "ls-tree", "-rl", _CHECKPOINTS).splitlines()]
    sizes = {f[4]: int(f[3]) if f[3].isdecimal() else 2**40 for f in listed}  # too large to clone
    asked = "".join(f"{_CHECKPOINTS}:{n} {n}\n" for n in sizes if n.endswith("/metadata.json"))
    pieces = re.split(r"(?m)^>> (.*)$", git(clone, "cat-file", "--batch=>> %(rest)", given=asked))
    by_checkpoint: dict[str, dict[str, int]] = {}
    for name, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if session := json.loads(text).get("session_id"):
            size = sizes.get(name.replace("metadata.json", "full.jsonl"), 0)
            # Early ids have a date before the tool's own.
            by_checkpoint.setdefault(name[:2] + name[3:13], {})[session[-36:]] = size
    truth = {}
    for entry in git(clone, "log", "--no-merges", "--format=%x00%H %B").split("\0")[1:]:
        named = [by_checkpoint.get(c, {}) for c in re.findall(r"Entire-Checkpoint: (\w+)", entry)]
        truth[entry[:40]] = {session: size for each in named for session, size in each.items()}
    return truth


def on_record(
    clone: Path, home: Path, truth: dict[str, dict[str, int]], records: list[Record]
) -> list[str]:
    """The commits whose sessions are all archived up to them, one with an edit in the day before.

    A trailer also names a session that was merely open, and `home` may hold only a session's start.
    """
    sizes = {file.stem: file.stat().st_size for file in home.glob(".claude/projects/*/*.jsonl")}
    editing = [r for r in records if any(part.kind == "edit" for part in r.parts)]
    edits = [(r.session_id, r.time.timestamp()) for r in editing if r.time]
    times = dict(line.split() for line in git(clone, "log", "--format=%H %at").splitlines())
    return [
        commit
        for commit, named in truth.items()
        if all(size <= sizes.get(session, -1) for session, size in named.items())
        and any(s in named and 0 <= int(times[commit]) - time <= 86400 for s, time in edits)
    ]


def blamed_lines(clone: Path, chance: random.Random) -> Iterator[tuple[str, str]]:
    """Lines drawn evenly from the whole checkout, blank ones and brackets too."""
    counts = [line.rsplit(":", 1) for line in git(clone, "grep", "-Ic", "").splitlines()]
    for path, count in chance.choices(counts, [int(count) for _, count in counts], k=2000):
        number = chance.randint(1, int(count))
        blame = git(clone, "blame", "--porcelain", f"-L{number},{number}", "--", path)
        yield f"{path}:{number}", blame[:40]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real_home", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--state", type=Path, help="an archive of REAL_HOME, to keep between runs")
    parser.add_argument("--misses", action="store_true", help="print them")
    given = parser.parse_args()
    clone, chance = given.clone.resolve(), random.Random(given.seed)
    truth, path = sessions_by_commit(clone), os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=str(given.real_home.resolve()), PATH=path)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Memory(home=given.state or scratch, cwd=clone) as memory,
    ):
        memory.sync()
        records = list(memory.export())
        held = {record.session_id for record in records}
        archived = [commit for commit, sessions in truth.items() if held & {*sessions}]
        covered = on_record(clone, given.real_home, truth, records)
        pools = {
            "whose work is archived": covered,
            "that name an archived session": archived,
            "that name only other sessions": [c for c in truth if truth[c] and c not in archived],
            "that name no session": [commit for commit in truth if not truth[commit]],
        }
        samples = {
            f"{len(pool)} commits {name}": [
                (each, each) for each in chance.sample(pool, min(len(pool), given.count))
            ]
            for name, pool in pools.items()
        }
        for name, pool in islice(pools.items(), 2):
            lines = (each for each in blamed_lines(clone, chance) if each[1] in pool)
            samples[f"lines of commits {name}"] = [*islice(lines, given.count)]
        for name, cases in samples.items():
            first = among = answered = 0
            seconds = []
            for target, commit in cases:
                began = time.perf_counter()
                changes = memory.lessons.why(target).changes
                seconds.append(time.perf_counter() - began)
                right = [change.session_id in truth[commit] for change in changes]
                first, among = first + any(right[:1]), among + any(right)
                answered += bool(changes)
                if given.misses and not any(right[:1]) and (changes or commit in archived):
                    print(
                        " ",
                        target,
                        [(c.evidence, r) for c, r in zip(changes, right, strict=True)][:3],
                    )
            counts = {
                "cases": len(cases),
                "answered": answered,
                "right first": first,
                "among": among,
            }
            print(name, json.dumps(counts), f"median {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
