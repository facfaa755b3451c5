"""How the vectors were made: by which model, of which text. That this is on file is the opt-in.

Logs, thinking and edits are most of a history and say least about its meaning, so they are left to
the keywords. Stored vectors name their piece by its place: raise `FORMAT` with any change here.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from memspace.node.archive.reader import hide_home
from memspace.node.index.fields import Passage, passages
from memspace.node.semantic import embedders
from memspace.node.semantic.embedders import DEFAULT_MODEL, Embedder, Endpoint
from memspace.node.system.config import Semantic
from memspace.node.system.home import write_private
from memspace.origin.record import Record

FORMAT = 1
LONGEST = 500
_MOST_OF_A_DOCUMENT = 12
_BREAKS = (("\n\n",), ("\n", ". ", "? ", "! ", "。"), (" ",))


def pieces(record: Record) -> list[Passage]:
    found = passages(record)
    if record.source in ("doc", "note"):
        return _first(_MOST_OF_A_DOCUMENT, found)

    def of(*kinds: str | None) -> list[Passage]:
        return [passage for passage in found if passage.kind in kinds]

    failures = [
        passage._replace(text=hide_home(passage.text).rstrip()[-LONGEST:])
        for passage in of("output", "tool_result")
        if "failure" in (part.status for part in record.parts[: passage.part][-2:])
    ]
    return [
        *_first(4, of("prompt")),
        *_first(6, of("reply", "summary")[::-1]),  # the last reply is the conclusion
        *_first(2, of("command")),
        *_first(1, failures[::-1]),
        *_first(1, of(None)),
    ]


def _first(most: int, found: Sequence[Passage]) -> list[Passage]:
    cut = (p._replace(text=text) for p in found for text in _cut(hide_home(p.text).strip()))
    return list(islice(cut, most))


def _cut(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= LONGEST else _break_after(text, start)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _break_after(text: str, start: int) -> int:
    for marks in _BREAKS:
        if end := 1 + max(text.rfind(m, start + LONGEST // 3, start + LONGEST) for m in marks):
            return end
    return start + LONGEST


_FILE = "generation.json"


class Generation(msgspec.Struct, frozen=True, kw_only=True):
    id: str = ""
    """Names its database."""
    model: str
    label: str
    """Equal on devices whose similarities can be compared. Peers see it."""
    endpoint: str | None = None
    """A digest, since an address may hold a key."""
    folder: str | None = None
    stamp: str | None = None
    dimensions: int = 0
    format: int = FORMAT

    def fits(self, settings: Semantic) -> bool:
        """Whether the settings, and the files they lead to, still mean this model."""
        return (
            (self.model, self.endpoint) == (settings.model or DEFAULT_MODEL, _digest(settings))
            and self.format == FORMAT
            and (self.folder is None or embedders.stamp_of(Path(self.folder)) == self.stamp)
        )

    def continues(self, other: "Generation") -> bool:
        names = "label", "endpoint", "dimensions", "format"
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def key(self, text: str) -> bytes:
        """What a text's vector is cached by."""
        named = f"{self.endpoint or ''}\0{self.label}\0{text}"
        return hashlib.sha256(named.encode("utf-8", "replace")).digest()

    def embedder(self, settings: Semantic, threads: int) -> Embedder:
        """Never downloads."""
        if self.folder is not None:
            return embedders.LocalModel(Path(self.folder), threads)
        return Endpoint(settings.endpoint or "", self.model, settings.api_key_variable)


def describe(settings: Semantic, beside: Path) -> Generation:
    """The generation that the settings ask for. This is what may download a model."""
    model = settings.model or DEFAULT_MODEL
    if settings.endpoint:
        return Generation(model=model, label=model, endpoint=_digest(settings))
    folder = embedders.fetch(model, beside)
    with embedders.weights_in(folder).open("rb") as weights:
        label = hashlib.file_digest(weights, "sha256").hexdigest()[:12]
    stamp = embedders.stamp_of(folder)
    return Generation(model=model, label=label, folder=str(folder.absolute()), stamp=stamp)


def current(folder: Path) -> Generation | None:
    try:
        return msgspec.json.decode((folder / _FILE).read_bytes(), type=Generation)
    except (OSError, msgspec.DecodeError):
        return None


def publish(folder: Path, generation: Generation) -> Generation:
    """Without an id it starts empty. What any other generation left is deleted."""
    generation = msgspec.structs.replace(generation, id=generation.id or os.urandom(6).hex())
    folder.mkdir(mode=0o700, exist_ok=True)
    write_private(folder / _FILE, msgspec.json.encode(generation))
    for path in folder.iterdir():
        if path.name != _FILE and not path.name.startswith((generation.id, ".")):
            path.unlink(missing_ok=True)
    return generation


def _digest(settings: Semantic) -> str | None:
    return hashlib.sha256(settings.endpoint.encode()).hexdigest() if settings.endpoint else None
