"""`eval`."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli import options
from memspace.client.cli.options import expand_paths, open_memory
from memspace.client.cli.output import print_json, print_table, say, warn_of_silence
from memspace.client.text import count

if TYPE_CHECKING:
    from memspace.client.evaluation.judging import PartReport
    from memspace.client.evaluation.labels import Score

_HEADINGS = ("QUERIES", "RECALL@1", "RECALL@5", "RECALL@10", "MRR", "NDCG@10", "SESSION@1")


@click.command("eval", epilog="Example: memspace eval my-queries.toml --misses")
@click.argument("queries", required=False, metavar="[QUERIES.toml]", callback=expand_paths)
@click.option(
    "--part", metavar="NAME", help="Only this part of the packaged corpus: coding or conversation."
)
@click.option(
    "--home",
    metavar="FOLDER",
    callback=expand_paths,
    help="Ask QUERIES of the history under this home folder, in a temporary archive.",
)
@click.option("--misses", is_flag=True, help="Also list what was answered wrongly.")
@click.option("--damaged", is_flag=True, help="Also ask QUERIES with a typo, and cut short.")
@click.option("--semantic", is_flag=True, help="Also match by meaning.")
@options.no_sync_flag
@options.json_flag
def evaluate(
    queries: str | None,
    part: str | None,
    home: str | None,
    misses: bool,
    damaged: bool,
    no_sync: bool,
    as_json: bool,
    **how: bool,
) -> int:
    """Measure search, fixes and decisions.

    Runs a packaged, model-labelled corpus on three temporary devices, or your own QUERIES and
    labels on your memory. Exits with 1 on a forbidden hit, or if the corpus scores below its
    recorded baseline.
    """
    from memspace.client.evaluation import PARTS, evaluate_corpus, evaluate_home, evaluate_queries

    if queries is None and (home or damaged):
        flag = "--home" if home else "--damaged"
        raise click.UsageError(f"{flag} needs QUERIES, a file of questions and labels.")
    if queries is None:
        report = evaluate_corpus([part] if part else PARTS, **how)
    elif part:
        raise click.UsageError("--part is for the packaged corpus. Leave out it or QUERIES.")
    elif home:
        report = evaluate_home(home, queries, damaged=damaged, **how)
    else:
        report = evaluate_queries(open_memory(sync=not no_sync), queries, damaged=damaged, **how)
    if as_json:
        print_json(report)
    else:
        for number, each in enumerate(report.parts):
            if number:
                print()
            _print_part(each, misses)
        _print_labels(report.labels, misses)
    warn_of_silence(report.devices)
    for failure in report.failures:
        say(f"Failed: {failure}")
    return int(bool(report.failures))


def _print_part(part: "PartReport", misses: bool) -> None:
    from msgspec.structs import astuple

    if part.overall:
        named = [*part.categories.items(), ("overall", part.overall)]
        rows = [[name, m.queries, *(f"{x:.3f}" for x in astuple(m)[1:])] for name, m in named]
        print_table([part.name, *_HEADINGS], rows)
    summary = count(sum(len(outcome.surfaced) for outcome in part.outcomes), "forbidden hit")
    if part.overlap is not None:
        summary += f"; three devices return {part.overlap:.3f} of one archive's top ten"
    print(f"{summary}.")
    missed = [outcome for outcome in part.outcomes if outcome.ranks and 1 not in outcome.ranks]
    if misses and missed:
        print()
        ranked = [[min(filter(None, o.ranks), default="none"), o.text] for o in missed]
        print_table(["RANK", "QUERY"], ranked)


def _print_labels(scores: "list[Score]", misses: bool) -> None:
    if scores:
        print()
        rows = [[s.name, f"{s.right / s.cases:.3f}", f"{s.right} of {s.cases}"] for s in scores]
        print_table(["LABELS", "SHARE", "CASES"], rows)
    if misses and (missed := [[where, s.name] for s in scores for where in s.misses]):
        print()
        print_table(["MISSED", "AMONG"], missed)
