"""Result sets: `@last`, `@name`, and a hit's number. They hold refs, never anyone's text."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from memspace.client.api.seat import seat_name
from memspace.node.system.home import write_private
from memspace.origin.errors import BadInput, NotFound
from memspace.origin.ref import Ref, refs_on

LAST, STARRED = "last", "starred"
_NAME = r"[a-z0-9][a-z0-9_-]{0,63}"
_MENTION = re.compile(rf"(?:@({_NAME})(?:\.|$))?([0-9]{{1,9}})?")
_LAST_KEPT_SECONDS = 14 * 86400

T = TypeVar("T")
Refs = str | Ref | Iterable[str | Ref]
"""Refs, sets such as `@last`, one hit of a set such as `@last.2`, or a number in `@last`."""


class Missing(Struct):
    """A member of a set that was passed over."""

    ref: Ref
    reason: str

    def describe(self) -> str:
        is_named = str(self.ref.at(self.ref.number)) in self.reason
        return self.reason if is_named else f"{self.ref}: {self.reason}"


class ResultSets(Struct):
    folder: Path
    read_piped: Callable[[], str] | None = None
    """Given this, `-` is the set of the refs in its text."""
    _last: list[Ref] | None = None
    _seat: Path | None = None
    _saved: set[Path] = set()

    def keep_last_for_terminal(self, seat: str | None = None) -> None:
        """Otherwise `@last` lives as long as this object, as for one MCP connection."""
        self._seat = self.folder / "last" / (seat or seat_name())

    def remember(self, refs: Iterable[Ref]) -> None:
        """These are `@last` now. A search is not failed for want of a place to keep them."""
        self._last = list(refs)
        if self._seat:
            with suppress(OSError):
                if not self._seat.exists():
                    _remove_stale(self._seat.parent)
                _write(self._seat, self._last, durable=False)

    def resolve(self, refs: Refs) -> list[Ref]:
        """Each ref once, in the order given."""
        named = [refs] if isinstance(refs, str | Ref) else refs
        return list(dict.fromkeys(ref for one in named for ref in self._expand(str(one).strip())))

    def resolve_some(self, refs: Refs) -> list[Ref]:
        resolved = self.resolve(refs)
        if not resolved:
            raise NotFound("That names no refs. Fill a set by searching, or with `memspace star`.")
        return resolved

    def resolve_one(self, ref: str | Ref) -> Ref:
        refs = self.resolve(ref)
        if len(refs) != 1:
            raise BadInput(
                f"{ref} holds {len(refs)} refs, and this takes one. Write {ref}.1 or so."
            )
        return refs[0]

    def read_each(self, refs: Refs, read: Callable[[Ref], T]) -> tuple[dict[Ref, T], list[Missing]]:
        """A set outlives its records, so a member that cannot be read does not stop the rest.

        It is an error if nothing is left, or if the ref was given by itself.
        """
        named = [refs] if isinstance(refs, str | Ref) else list(refs)
        alone = self.resolve(text for text in named if not is_set(str(text)))
        found, missing = {}, []
        for ref in self.resolve_some(named):
            try:
                found[ref] = read(ref)
            except NotFound as error:
                if ref in alone:
                    raise
                missing.append(Missing(ref, str(error)))
        if not found:
            raise NotFound("\n".join(each.describe() for each in missing))
        return found, missing

    def get(self, name: str) -> list[Ref]:
        name = name.removeprefix("@")
        if name == LAST:
            last = _read(self._seat) if self._last is None and self._seat else self._last
            if last is None:
                raise NotFound(
                    "There is no last result here yet: each terminal or script has its own. "
                    "Search first, or give a ref."
                )
            return last
        refs = _read(self._path(name))
        if refs is None and name != STARRED:
            raise NotFound(f"There is no set @{name}. `memspace sets list` names them.")
        return refs or []

    def save(self, name: str, refs: Refs = f"@{LAST}", *, replace: bool = True) -> None:
        """Without `replace`, only a set that this object saved may be saved again."""
        path = self._path(name_to_save(name))
        if not replace and path not in self._saved and path.exists():
            raise BadInput(f"There is a set @{path.stem} already. Choose another name.")
        _write(path, self.resolve(refs))
        self._saved.add(path)

    def remove(self, name: str) -> None:
        self.get(name)
        self._path(name).unlink(missing_ok=True)

    def sizes(self) -> dict[str, int]:
        """How many refs each saved set holds."""
        return {path.stem: len(_read(path) or ()) for path in sorted(self.folder.glob("*.refs"))}

    def saved_refs(self) -> set[Ref]:
        """The members of every saved set, and the stars."""
        return {ref for _, refs in self._readable_sets() for ref in refs}

    def discard(self, gone: set[Ref]) -> None:
        """From saved sets and stars. `@last` stays, as its numbers are still on the screen."""
        for path, refs in self._readable_sets():
            if not gone.isdisjoint(refs):
                with suppress(OSError):
                    _write(path, [ref for ref in refs if ref not in gone])

    def rename_in_last(self, device: str, workspaces: dict[str, str]) -> None:
        """In every terminal's. A ref's workspace is only a hint, so it names the same record."""
        for path in self.folder.glob("last/*") if workspaces else ():
            with suppress(OSError, BadInput):
                refs = _read(path) or []
                for ref in refs:
                    if ref.device == device:
                        ref.workspace = workspaces.get(ref.workspace, ref.workspace)
                _write(path, refs)

    def star(self, refs: Refs, starred: bool = True) -> list[Ref]:
        """Star sessions or records, or take their stars away. A part stands for its record.

        Returns the refs that were starred, or those that lost a star.
        """
        given = [ref.at(ref.number) for ref in self.resolve(refs)]
        before = self.get(STARRED)
        others = [ref for ref in before if not any(map(ref.same_place, given))]
        _write(self._path(STARRED), self.resolve(others + given if starred else others))
        return given if starred else [ref for ref in before if any(map(ref.same_place, given))]

    def is_starred(self, ref: Ref) -> bool:
        return any(map(ref.at(ref.number).same_place, self.get(STARRED)))

    def _readable_sets(self) -> Iterator[tuple[Path, list[Ref]]]:
        """A damaged set must not stand in the way of an erasure."""
        for path in sorted(self.folder.glob("*.refs")):
            with suppress(OSError, BadInput):
                yield path, _read(path) or []

    def _expand(self, text: str) -> list[Ref]:
        if text == "-" and self.read_piped:
            return [ref for line in self.read_piped().splitlines() for ref in refs_on(line)]
        mention = _MENTION.fullmatch(text.lower()) if text else None
        if mention is None:
            return [Ref.parse(text)]
        name = mention[1] or LAST
        refs = self.get(name)
        if mention[2] is None:
            return refs
        if not 1 <= int(mention[2]) <= len(refs):
            raise NotFound(f"There is no number {mention[2]} in @{name}, which holds {len(refs)}.")
        return [refs[int(mention[2]) - 1]]

    def _path(self, name: str) -> Path:
        return self.folder / f"{_checked_name(name)}.refs"


def is_mention(text: str) -> bool:
    """Whether the text is a set or a number, rather than a ref or anything else."""
    return bool(text.strip() and _MENTION.fullmatch(text.strip().lower()))


def is_set(text: str) -> bool:
    return bool(re.fullmatch(f"-|@{_NAME}", text.strip().lower()))


def name_to_save(name: str) -> str:
    name = _checked_name(name)
    if name == STARRED:
        raise BadInput("That would replace all your stars. Add to them with `memspace star @last`.")
    return name


def _checked_name(name: str) -> str:
    name = name.removeprefix("@").lower()
    if name == LAST:
        raise BadInput(f"The name {LAST!r} is reserved for the latest result. Choose another.")
    if not re.fullmatch(_NAME, name):
        raise BadInput(f"A set cannot be called {name[:80]!r}. Use letters, digits and hyphens.")
    return name


def _remove_stale(folder: Path) -> None:
    for path in folder.glob("*"):
        if path.stat().st_mtime < time.time() - _LAST_KEPT_SECONDS:
            path.unlink()


def _read(path: Path) -> list[Ref] | None:
    try:
        return [Ref.parse(line) for line in path.read_text("utf-8-sig", "replace").split()]
    except FileNotFoundError:
        return None


def _write(path: Path, refs: list[Ref], durable: bool = True) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(path, "".join(f"{ref}\n" for ref in refs).encode(), durable)
