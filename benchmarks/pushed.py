"""Replays a history in order, with only the past known, and scores what would have been pushed."""

import argparse
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import mock

from msgspec.structs import replace

from benchmarks.harness import Device, milliseconds, p95
from memspace.client.api import pushed
from memspace.client.api.context import Context
from memspace.client.api.recall import Item, count_tokens
from memspace.client.evaluation.labels import digest
from memspace.node.archive.reader import Reader
from memspace.node.index import queries
from memspace.node.recall import decisions, fixes
from memspace.origin.failures.endings import is_failed_work, output_of
from memspace.origin.failures.lines import error_lines, is_boilerplate, is_specific, words_of
from memspace.origin.failures.marking import failed_unseen
from memspace.origin.frame import closed, opening
from memspace.origin.origin import Where
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.recall import Failure, Fix, RecallQuery
from memspace.origin.record import Part, Record

LABELS = Path(__file__).parent / "labels"
FRAME = count_tokens(closed(opening("the compacted session")))


class Event(NamedTuple):
    """A command's result, a prompt or a compaction."""

    kind: str
    session: str
    """The tool's own id, of the parent for a subagent."""
    record: Record
    place: int
    items: list[Item]
    seconds: float
    known: list[Fix]
    """What `fix` had from other sessions, if this session met the error for the first time."""

    @property
    def name(self) -> str:
        """The same in any archive of this history."""
        text = self.record.parts[self.place].text
        return f"{self.session[:8]} {digest(f'{self.record.time} {self.place} {text}')}"

    @property
    def push(self) -> str:
        """A label holds only for the text that was judged."""
        return f"{self.name} {digest(' '.join(each.text for each in self.items))}"


@contextmanager
def only_before(now: datetime) -> Iterator[None]:
    """No record is read that ended later, not even as the sequel of an earlier failure."""
    read, filters_of = Reader.records, queries.filters_of

    def past(*arguments: Any, **named: Any) -> Iterator[tuple[int, Record]]:
        found = read(*arguments, **named)
        return (pair for pair in found if timestamp(pair[1].ended or pair[1].time) < timestamp(now))

    def bounded(query: Query) -> Any:
        return filters_of(replace(query, until=now))

    with (
        mock.patch.object(Reader, "records", past),
        mock.patch.object(queries, "filters_of", bounded),
        mock.patch.object(fixes, "filters_of", bounded),
        mock.patch.object(decisions, "filters_of", bounded),
    ):
        yield


def replay(base: Context, records: Sequence[Record]) -> Iterator[Event]:
    """All of a turn is asked as of its start."""
    ids = {record.ref.session: record.session_id for record in records}
    told: set[tuple[str, object]] = set()
    for record in sorted(records, key=lambda record: timestamp(record.time)):
        if not record.time:
            continue
        context = replace(base, cwd=record.cwd or "/", agent=True)
        top = record.parent or record.ref.session
        keys = tuple({top, record.ref.session})
        sessions = [f"{record.source}/{key}" for key in keys]
        with only_before(record.time):
            for place, part in enumerate(record.parts):
                began, output = time.process_time(), output_of(record.parts, place)
                if part.kind == "command" and part.status in ("success", "failure"):
                    code = _exit_code(part, output)
                    kind, items = (
                        "failure",
                        pushed.for_failure(context, part.text, output, code, sessions),
                    )
                elif part.kind == "prompt":
                    kind, items = "prompt", pushed.for_prompt(context, part.text, sessions)
                elif place == 0 and part.kind == "summary" and _is_compaction(record):
                    kind, items = "compaction", pushed.after_compaction(context, sessions)
                else:
                    continue
                seconds, known = time.process_time() - began, []
                if kind != "compaction":
                    items = [each for each in items if (top, each.ref) not in told]
                    told.update((top, each.ref) for each in items)
                error = error_lines(output) if is_failed_work(record.parts, place) else ()
                words = tuple(word for line in error for word in words_of(line))
                if _names_a_cause(error) and (top, words) not in told:
                    told.add((top, words))
                    query = Query(without_sessions=keys, limit=3)
                    asked = RecallQuery(failure=Failure(error=error), query=query)
                    known = [
                        f for r in context.registry().recall(asked, Where())[0] for f in r.fixes
                    ]
                yield Event(
                    kind, ids.get(top, record.session_id), record, place, items, seconds, known
                )


def _exit_code(command: Part, output: str) -> int:
    """As the host saw it, so a failure behind a pipe has 0."""
    if command.exit_code is not None:
        return command.exit_code
    return int(command.status == "failure" and not failed_unseen(command.text, output))


def _is_compaction(record: Record) -> bool:
    text = record.parts[0].text
    return record.ref.number != 1 and len(text) > 1000 and not text.startswith("#")


def _names_a_cause(error: Sequence[str]) -> bool:
    return any(map(is_specific, error)) and not is_boilerplate(error[0])


def figures(events: Sequence[Event], tokens: int, labels: dict[str, list[str]]) -> dict[str, str]:
    same = {*labels["same"]}
    relevant, judged = same | {*labels["other"]}, _judged(labels)
    pushes = [event for event in events if event.items]
    found = {}
    for kinds in (["failure"], ["prompt"], ["failure", "prompt"]):
        own = [event.push for event in pushes if event.kind in kinds]
        unjudged = sum(push not in judged for push in own)
        found[f"Relevant pushes: {' and '.join(kinds)}"] = _share(
            [push in relevant for push in own]
        ) + f", {unjudged} unlabelled" * bool(unjudged)
    found["Pushes whose very change the agent went on to make"] = _share([p in same for p in own])
    repeats = [event for event in events if event.known]
    helpable = [e for e in repeats if e.name in labels["missed"] or e.push in relevant]
    found["Errors that `fix` has an answer to, and that got a push"] = _share(
        [bool(event.items) for event in repeats]
    )
    found["Those whose earlier fix applied, and that got a relevant push"] = _share(
        [event.push in relevant for event in helpable]
    )
    added = sum(FRAME + sum(count_tokens(each.line()) for each in e.items) for e in pushes)
    found["Tokens added"] = f"{added / max(1, tokens):.2%} of {tokens:,}"
    found["Pushes after a compaction"] = str(sum(e.kind == "compaction" for e in pushes))
    for kind in ("failure", "prompt", "compaction"):
        for name, is_push in (("silence", False), ("push", True)):
            seconds = [e.seconds for e in events if e.kind == kind and bool(e.items) == is_push]
            if len(seconds) > 1:
                timing = f"{milliseconds(median(seconds))}, {milliseconds(p95(seconds))}"
                found[f"CPU for {kind}, {name}: median, p95"] = timing
    return found


def _judged(labels: dict[str, list[str]]) -> set[str]:
    return {*labels["same"], *labels["other"], *labels["irrelevant"]}


def _share(cases: Sequence[bool]) -> str:
    return f"{sum(cases) / len(cases):.2f} ({sum(cases)} of {len(cases)})" if cases else "no case"


def _show(event: Event) -> None:
    parts = event.record.parts[event.place :]
    ref = event.record.ref
    print(f"\n## {event.push}: {event.kind} at {ref.at(ref.number, event.place + 1)}")
    print(repr(parts[0].text[:300]), *error_lines(output_of(parts, 0)), sep="\n")
    print(*(each.line() for each in event.items), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pushed", description=__doc__)
    parser.add_argument("home", type=Path, help="a folder laid out as a HOME; it is only read")
    parser.add_argument("--labels", type=Path, default=LABELS / "pushed.toml")
    parser.add_argument("--unlabelled", action="store_true", help="print the pushes with no label")
    options = parser.parse_args()
    labels = tomllib.loads(options.labels.read_text())
    development = tomllib.loads((LABELS / "development.toml").read_text())
    tuned = {session["id"] for session in development["session"]}
    with (
        TemporaryDirectory(prefix="memspace-replay-") as state,
        Device(options.home.resolve(), Path(state)).memory() as memory,
    ):
        memory.sync()
        records = [*memory.export()]
        events = [*replay(memory.context, records)]
    judged = _judged(labels)
    for event in events if options.unlabelled else ():
        if event.items and event.kind != "compaction" and event.push not in judged:
            _show(event)
    ids = {record.ref.session: record.session_id for record in records}
    columns = []
    for halves in ({True}, {False}, {True, False}):
        own = [r for r in records if (ids.get(r.parent or "", r.session_id) in tuned) in halves]
        tokens = sum(count_tokens(part.text) for record in own for part in record.parts)
        columns.append(
            figures([e for e in events if (e.session in tuned) in halves], tokens, labels)
        )
    print("| | Development | Set aside | All |\n|---|---|---|---|")
    for name in columns[-1]:
        print(f"| {name} | {' | '.join(column.get(name, '') for column in columns)} |")


if __name__ == "__main__":
    main()
