"""Finds the turns that wrote some lines or made a commit. The asker weighs what they prove."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from memspace.node.archive.blobs import to_milliseconds
from memspace.node.index.contents import between, has, some_of, term_clause
from memspace.node.index.queries import filters_of
from memspace.node.index.words import as_phrase
from memspace.node.recall.decisions import change_of, strikes_here
from memspace.node.recall.finding import Finder, is_applied_edit, label, places_of_edit, step
from memspace.origin.commits import MOST_COMMITS, MOST_LINES, MOST_PATHS, commits_in, line_mark
from memspace.origin.query import Query
from memspace.origin.recall import Change, KnownCommit, MadeCommit, Step, Trace
from memspace.origin.record import Part, Record

_MOST_EDITING, _MOST_PIPING, _MOST_COMMITTING = 300, 30, 12
"""Turns that are read: two for all the lines, and one for each clue to a commit."""
_WRITERS = ("cat", "tee")
_HEREDOC = r"""(?ms)^([^\n]*<<-? ?['"]?(\w+)['"]?[^\n]*)\n(.*?)(?:\n[ \t]*\2$|\Z)"""
_TARGET = r"""(?:\bcat [^|;&]*?(?<!\d)>>? *|\btee (?:-a )?)['"]?([^\s'"<>|;&]+)"""
_FEWEST_TOLD = 30
_LONGEST_COMMAND = 100_000
_SKEW = timedelta(seconds=3)
"""Git's times are whole seconds, on the clock of the machine that recorded the command."""
_LONGEST_TURN = timedelta(days=1)
_NUMBER_OF_MERGE = r" \([#!]\d+\)$"


class _Written(NamedTuple):
    lines: list[int]
    steps: list[Step]


def find_sources(finder: Finder, trace: Trace, query: Query) -> list[Change]:
    records: dict[int, Record] = {}
    made: dict[int, list[MadeCommit]] = {}
    for place, commit in enumerate(trace.commits[:MOST_COMMITS]):
        for id_, record in dict(_committing(finder, commit, query)).items():
            if own := [*_made(record, commit, place)]:
                records[id_] = record
                made.setdefault(id_, []).append(own[-1])
    places: dict[str, list[int]] = {}
    for place, mark in enumerate(trace.lines[:MOST_LINES]):
        places.setdefault(mark, []).append(place)
    paths, written = set(trace.paths[:MOST_PATHS]), dict[int, _Written]()
    if paths and places:
        labelled = some_of(has("label", label("edited", path)) for path in paths)
        in_time = [between("time", None, to_milliseconds(trace.until))] if trace.until else []
        names = filter(None, (as_phrase(name) for name in {*map(_base_name, paths)}))
        named = some_of(term_clause("command", name) for name in names)
        writers = some_of(has("command", token) for word in _WRITERS for token in _tokens(word))
        bounds = *in_time, *filters_of(query)
        editing = islice(finder.offered(labelled, *bounds), _MOST_EDITING)
        piping = islice(finder.offered(named, writers, *bounds), _MOST_PIPING)
        for id_, record in chain(editing, piping):
            if (wrote := _written(record, paths, places, trace.asked)).lines:
                records[id_], written[id_] = record, wrote
    once = {id_: {places[trace.lines[n]][0] for n in each.lines} for id_, each in written.items()}
    best = sorted(written, key=lambda id_: _share(once[id_], trace.asked), reverse=True)
    marks, changes = strikes_here(finder), []
    for id_ in dict.fromkeys([*best[: max(query.limit, _FEWEST_TOLD)], *made]):
        lines, steps = written.get(id_) or ([], [made[id_][0].step])
        change = change_of(finder, id_, records[id_], steps, marks)
        change.lines, change.commits = lines, made.get(id_, [])
        changes.append(change)
    return changes


def _share(lines: Collection[int], asked: int) -> tuple[int, int]:
    return sum(line < asked for line in lines), len(lines)


def _committing(finder: Finder, commit: KnownCommit, query: Query) -> Iterator[tuple[int, Record]]:
    """Those that hold its subject or hash, or that ran git just before its times."""
    git = has("command", "git")
    subject = re.sub(_NUMBER_OF_MERGE, "", commit.subject[:500])
    hashes = [commit.hash[:length] for length in range(7, 13)]
    phrases = filter(None, map(as_phrase, [subject, *hashes]))
    quoted = some_of(term_clause(f, phrase) for phrase in phrases for f in ("command", "output"))
    verb = some_of(
        has("command", t) for v in ("commit", "cherry", "revert", "merge") for t in _tokens(v)
    )
    clues = [finder.offered(git, verb, quoted, *filters_of(query), oldest_first=True)]
    for time in filter(None, {commit.authored, commit.committed}):
        near = between("time", *map(to_milliseconds, (time - _LONGEST_TURN, time + _SKEW)))
        clues.append(finder.offered(git, verb, near, *filters_of(query)))
    return chain.from_iterable(islice(each, _MOST_COMMITTING) for each in clues)


def _tokens(word: str) -> list[str]:
    return phrase.tokens if (phrase := as_phrase(word)) else []


def _made(record: Record, wanted: KnownCommit, place: int) -> Iterator[MadeCommit]:
    subjects = {wanted.subject, re.sub(_NUMBER_OF_MERGE, "", wanted.subject[:500])} - {""}
    for commit in commits_in(record.parts):
        took = timedelta(milliseconds=record.parts[commit.part].duration_ms or 0)
        in_time = record.time is not None and any(
            record.time - _SKEW
            <= time
            <= max(record.ended or record.time, record.time + took) + _SKEW
            for time in filter(None, (wanted.authored, wanted.committed))
        )
        found = partial(MadeCommit, commit=place, step=step(record, commit.part + 1))
        if commit.hash and commit.hash[: len(wanted.hash)] == wanted.hash[: len(commit.hash)]:
            yield found(by="hash")
            return
        if commit.subject in subjects:
            yield found(by="subject_and_time" if in_time else "subject")
        elif in_time and not commit.subject:
            yield found(by="time")


def _written(
    record: Record, paths: set[str], places: Mapping[str, list[int]], asked: int
) -> _Written:
    """Its edits that hold most of the lines come first."""
    edits: list[tuple[list[int], Step]] = []
    for number, part in _edits(record, paths):
        own = _changed(part.text, places)
        if lines := [place for mark in own for place in places[mark]]:
            shown = min(own, key=lambda mark: places[mark][0])
            edits.append((lines, step(record, number, partial(_from_line, shown), part)))
    edits.sort(key=lambda edit: _share(edit[0], asked), reverse=True)
    return _Written(sorted({n for lines, _ in edits for n in lines}), [each for _, each in edits])


def _edits(record: Record, paths: set[str]) -> Iterator[tuple[int, Part]]:
    """With the here-documents that a command wrote to one of the files."""
    for number, part in enumerate(record.parts, 1):
        if is_applied_edit(part) and not paths.isdisjoint(places_of_edit(part)):
            yield number, part
        elif part.kind == "command" and part.status == "success" and not part.recalled:
            for opening, _, body in re.findall(_HEREDOC, part.text[:_LONGEST_COMMAND]):
                targets = [f"/{each}" for each in re.findall(_TARGET, opening)]
                fit = (p for p in sorted(paths) for t in targets if t.endswith(f"/{p}"))
                if path := next(fit, None):
                    added = "+" + body.replace("\n", "\n+")
                    yield number, Part("edit", added, path=path, status="success")


def _base_name(path: str) -> str:
    return path.rpartition("/")[2]


def _changed(diff: str, wanted: Mapping[str, object]) -> list[str]:
    """The wanted marks among a diff's lines, without those that it only moved or indented."""
    counts = Counter(line_mark(line) for line in diff.split("\n") if line[:1] in ("+", "-"))
    opposite = {"+": "-", "-": "+"}
    return [
        mark
        for line in dict.fromkeys(diff.split("\n"))
        if line[:1] in opposite
        and (mark := line_mark(line)) in wanted
        and counts[mark] > counts[line_mark(opposite[line[0]] + line[1:])]
    ]


def _from_line(mark: str, diff: str) -> str:
    """The diff from just before that line, so that the line itself is not cut off."""
    lines = diff.split("\n")
    at = next(n for n, line in enumerate(lines) if line_mark(line) == mark)
    before = [line for line in lines[max(0, at - 2) : at] if len(line) < 120]
    return "\n".join(["@@", *(line for line in before if line[:2] != "@@"), *lines[at:]])
