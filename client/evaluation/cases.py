"""A file of queries, each with what it should and must not find."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from memspace.node.system.text import decode
from memspace.origin.errors import BadInput
from memspace.origin.query import build_query
from memspace.origin.ref import Ref

Target = Ref | str
"""A session or a record; or text, which stands for any record that holds it."""

_SHAPE = 'Each query is a [[query]] table with text = "..." and expect_text = ["..."].'


class Case(Struct, kw_only=True, forbid_unknown_fields=True):
    text: str
    category: str = "uncategorised"
    folder: str | None = None
    """Bounds the query to this folder's project, on every device."""
    expect: list[str] = []
    expect_text: list[str] = []
    must_not_surface: list[str] = []
    must_not_surface_text: list[str] = []

    @property
    def expected(self) -> list[Target]:
        return _targets(self.expect, self.expect_text)

    @property
    def forbidden(self) -> list[Target]:
        return _targets(self.must_not_surface, self.must_not_surface_text)


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Their folders are made absolute, from the file's own."""
    file = Path(path)
    try:
        text = decode(file.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Give a file of queries.") from None
    cases = parse_cases(text, str(file))
    for number, case in enumerate(cases, 1):
        if case.folder is not None:
            case.folder = os.path.abspath(file.parent / os.path.expanduser(case.folder))
            if not os.path.isdir(case.folder):
                raise BadInput(
                    f"{file}, query {number}: there is no folder {case.folder}. "
                    "Give a checkout of the project."
                )
    return cases


def parse_cases(text: str, name: str) -> list[Case]:
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{name} is not valid TOML: {error}. {_SHAPE}") from None
    queries = tables.pop("query", None)
    if tables:
        raise BadInput(f"{name} has the unknown key {min(tables)[:80]!r}. {_SHAPE}")
    if not queries or not isinstance(queries, list):
        raise BadInput(f"{name} holds no queries. {_SHAPE}")
    cases = []
    for number, table in enumerate(queries, 1):
        try:
            cases.append(_checked(msgspec.convert(table, Case)))
        except msgspec.ValidationError as error:
            keys = ", ".join(Case.__struct_fields__)
            problem = str(error).replace("`$.", "`")
            raise BadInput(f"{name}, query {number}: {problem}. The keys are {keys}.") from None
        except BadInput as error:
            raise BadInput(f"{name}, query {number}: {error}") from None
    return cases


def _checked(case: Case) -> Case:
    if not all(map(str.strip, [case.text, *case.expect_text, *case.must_not_surface_text])):
        raise BadInput("one of its texts is empty, and would match anything. Fill it in.")
    if not case.expected + case.forbidden:
        raise BadInput("it checks nothing. Add expect, expect_text or must_not_surface.")
    build_query(case.text)
    return case


def _targets(refs: Sequence[str], texts: Sequence[str]) -> list[Target]:
    return list(dict.fromkeys([*map(Ref.parse, refs), *texts]))
