"""Runs benchmarks, and prints their figures as Markdown tables."""

import argparse
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench

BENCHMARKS = (
    "local",
    "importing",
    "growth",
    "redaction",
    "mesh",
    "slow_link",
    "store",
    "ssh",
    "hub",
    "tokens",
    "terminal",
    "recall",
    "hooks",
    "semantic",
    "browser",
    "web",
    "web_session",
)
ON_REQUEST = ("peer", "scale", "survival", "soak", "commands", "picker")
"""These take many minutes each."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"default: {', '.join(BENCHMARKS)}; also: {', '.join(ON_REQUEST)}"
    )
    parser.add_argument("--megabytes", type=float, default=500, help="size of the history (500)")
    parser.add_argument(
        "--history", type=Path, help="keep the generated history here, and reuse it"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - {*BENCHMARKS, *ON_REQUEST}:
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    with TemporaryDirectory(prefix="memspace-benchmark-") as folder:
        bench = Bench(Path(folder), options.megabytes, options.history)
        for name in options.names or BENCHMARKS:
            figures = import_module(f"benchmarks.{name}").measure(bench)
            rows = (f"| {label} | {figure} |" for label, figure in figures.items())
            print(f"\n| {name} | |\n|---|---|", *rows, sep="\n", flush=True)


main()
