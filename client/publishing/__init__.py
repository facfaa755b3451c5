"""Redacted snapshots of sessions, records or parts, for people who have no memspace."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from memspace.client.api.sets import Missing, Refs
from memspace.client.memory import Memory
from memspace.client.publishing import rendering
from memspace.client.publishing.review import Finding, count_masks, review
from memspace.client.publishing.snapshot import Snapshot
from memspace.client.text import count
from memspace.node.system.home import write_private
from memspace.origin.answer import DeviceState, Excerpt
from memspace.origin.errors import BadInput, MemspaceError

__all__ = ["Draft", "Finding", "Format", "draft", "format_of"]

Format = Literal["md", "html"]
FilePath = str | os.PathLike[str]
_RENDERERS = {"md": rendering.as_markdown, "html": rendering.as_page}


class Draft(Struct, kw_only=True):
    format: Format
    title: str
    name: str
    """A file name for it, which holds no text of the history."""
    records: int
    masks: dict[str, int]
    """How many masks of each kind the snapshot shows."""
    left_out: dict[str, int]
    """How many `recalled`, `context` and `unknown` parts were dropped."""
    review: list[Finding]
    """What is in the snapshot, unmasked, and needs a human look."""
    devices: list[DeviceState]
    missing: list[Missing]
    """The members of a set that could not be read."""
    text: str

    def summary(self) -> Iterator[str]:
        yield f"{count(self.records, 'record')}, {count(len(self.text), 'character')}"
        for heading, counts in (("Masked", self.masks), ("Parts left out", self.left_out)):
            tally = ", ".join(f"{number:,} {kind}" for kind, number in counts.items())
            yield f"{heading}: {tally or 'none'}"

    def destination(self, path: FilePath | None = None, *, overwrite: bool = False) -> Path:
        """Where `write` would put it, or the reason why it would not."""
        if path is None:
            path = self.name if overwrite else _free_path(Path(self.name))
        target = Path(os.path.expanduser(path))
        if target.exists() and not target.is_file():
            raise BadInput(f"{target} is not a file. Name one, such as {self.name}.")
        if not target.parent.is_dir():
            raise BadInput(f"There is no folder {target.parent}. Create it, or choose another.")
        if os.path.lexists(target) and not overwrite:
            raise MemspaceError(f"{target} exists. Choose another name, or give --overwrite.")
        return target

    def write(self, path: FilePath | None = None, *, overwrite: bool = False) -> Path:
        """Save it, by default under a free name in the current directory. Returns the path."""
        target = self.destination(path, overwrite=overwrite)
        data = self.text.encode(errors="replace")
        if overwrite and target.exists():
            mode = target.stat().st_mode
            write_private(target.resolve(), data)  # the old file survives a write that fails
            target.chmod(mode)
        else:
            _create(target, data)
        return target


def draft(memory: Memory, refs: Refs, format: Format = "md") -> Draft:
    """Render sessions, records or parts from any device, in the order given. Saves no file."""
    if format not in _RENDERERS:
        raise BadInput(f"{format!r} is not a format. Choose md or html.")
    if not refs:
        raise BadInput("Name something to publish. `memspace sessions` lists refs.")
    memory.context.finish_import()
    snapshot = Snapshot(memory.history.strict_redactor)
    found, missing = memory.sets.read_each(refs, memory.show)
    for ref, excerpt in found.items():
        snapshot.add(ref, excerpt)
    first, excerpts = next(iter(found)), list(found.values())
    if not snapshot.sections:
        raise MemspaceError(
            "Nothing is left to publish: empty output and recalled, context and unknown parts "
            "are left out. Name another part, or the whole record."
        )
    return Draft(
        format=format,
        title=snapshot.title,
        name=f"{first.source}-{first.session}.{format}",
        records=len({turn.ref for section in snapshot.sections for turn in section.turns}),
        masks=count_masks(snapshot.texts()),
        left_out=dict(snapshot.left_out),
        review=[*_private_workspaces(memory, excerpts), *review(snapshot.texts())],
        devices=list({d.name: d for excerpt in excerpts for d in excerpt.devices}.values()),
        missing=missing,
        text=_RENDERERS[format](snapshot),
    )


def format_of(path: FilePath | None) -> Format:
    """The format that a file's ending asks for: Markdown, unless it says HTML."""
    return "html" if Path(path or "").suffix.lower() in (".html", ".htm") else "md"


def _private_workspaces(memory: Memory, excerpts: list[Excerpt]) -> Iterator[Finding]:
    local = {r.ref: r for e in excerpts for r in e.records if r.ref.device == memory.devices.name}
    private = memory.history.sharing().refused()
    for name in (w.name for w in memory.history.workspaces() if w.id in private):
        if refs := [ref for ref, r in local.items() if name in (ref.workspace, *r.also_in)]:
            yield Finding(kind="private_workspace", value=name, count=len(refs), ref=refs[0])


def _free_path(first: Path) -> Path:
    paths = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _create(path: Path, data: bytes) -> None:
    file = path.open("xb")
    try:
        with file:
            file.write(data)
    except BaseException:
        path.unlink()
        raise
