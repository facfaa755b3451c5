"""A file of queries, each with what it should and must not find, and of labels."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from memspace.client.evaluation.labels import ErrorLabels, SessionLabels
from memspace.node.system.text import decode
from memspace.origin.errors import BadInput
from memspace.origin.query import build_query
from memspace.origin.ref import Ref

T = TypeVar("T", bound=Struct)
Target = Ref | str | frozenset[str]
"""A session or a record; any record that holds a text; or any of the sessions with these ids."""

_SHAPE = 'Each query is a [[query]] table with text = "..." and expect_text = ["..."].'


class Case(Struct, kw_only=True, forbid_unknown_fields=True):
    text: str
    category: str = "uncategorised"
    folder: str | None = None
    """Bounds the query to this folder's project, on every device."""
    expect: list[str] = []
    expect_text: list[str] = []
    expect_session: list[str] = []
    must_not_surface: list[str] = []
    must_not_surface_text: list[str] = []

    @property
    def expected(self) -> list[Target]:
        sessions = [frozenset(self.expect_session)] if self.expect_session else []
        return [*_targets(self.expect, self.expect_text), *sessions]

    @property
    def forbidden(self) -> list[Target]:
        return _targets(self.must_not_surface, self.must_not_surface_text)


class Cases(NamedTuple):
    queries: list[Case]
    sessions: list[SessionLabels]
    errors: list[ErrorLabels]


def read_cases(path: str | os.PathLike[str]) -> Cases:
    """Their folders are made absolute, from the file's own."""
    file = Path(path)
    try:
        text = decode(file.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Give a file of queries.") from None
    cases = parse_cases(text, str(file))
    for number, case in enumerate(cases.queries, 1):
        if case.folder is not None:
            case.folder = os.path.abspath(file.parent / os.path.expanduser(case.folder))
            if not os.path.isdir(case.folder):
                raise BadInput(
                    f"{file}, query {number}: there is no folder {case.folder}. "
                    "Give a checkout of the project."
                )
    return cases


def parse_cases(text: str, name: str) -> Cases:
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{name} is not valid TOML: {error}. {_SHAPE}") from None
    if unknown := tables.keys() - {"query", "session", "error"}:
        raise BadInput(f"{name} has the unknown key {min(unknown)[:80]!r}. {_SHAPE}")
    if not any(tables.values()) or not all(isinstance(each, list) for each in tables.values()):
        raise BadInput(f"{name} holds no queries. {_SHAPE}")

    def each(key: str, shape: type[T]) -> Iterator[T]:
        for number, table in enumerate(tables.get(key, ()), 1):
            try:
                case = msgspec.convert(table, shape)
                if isinstance(case, Case):
                    _check(case)
            except msgspec.ValidationError as error:
                problem, keys = str(error).replace("`$.", "`"), ", ".join(shape.__struct_fields__)
                raise BadInput(f"{name}, {key} {number}: {problem}. The keys are {keys}.") from None
            except BadInput as error:
                raise BadInput(f"{name}, {key} {number}: {error}") from None
            yield case

    return Cases(
        [*each("query", Case)], [*each("session", SessionLabels)], [*each("error", ErrorLabels)]
    )


def _check(case: Case) -> None:
    if not all(map(str.strip, [case.text, *case.expect_text, *case.must_not_surface_text])):
        raise BadInput("one of its texts is empty, and would match anything. Fill it in.")
    if not case.expected + case.forbidden:
        raise BadInput("it checks nothing. Add expect, expect_text or must_not_surface.")
    build_query(case.text)


def _targets(refs: Sequence[str], texts: Sequence[str]) -> list[Target]:
    return list(dict.fromkeys([*map(Ref.parse, refs), *texts]))
