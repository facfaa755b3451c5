"""Knows a forgotten chunk of a document again, though it is edited or its file is renamed.

No text is kept: only a digest of its words, and short digests of a few runs of three of them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from hashlib import blake2s

from memspace.node.access.projects import Mark

_WORD = r"[\u3040-\ud7af]|[^\W_]+"
"""Each character of Chinese, Japanese or Korean counts as one. It is slow to compile."""
_SAMPLE = 24
_TELLING = 8
"""So many runs of a sample give its chunk away, however much has been written around it."""

ChunkText = tuple[str, str]
"""The key of its file's session, and its text."""
Targets = Callable[[str], Collection[str]]
"""What is forgotten, by its kind of mark."""


def path_mark(path: bytes) -> Mark:
    """Unlike a session's key, it is the same in any archive."""
    return "file", blake2s(path, digest_size=10).hexdigest()


def chunk_marks(gone: Sequence[ChunkText], staying: Iterable[ChunkText]) -> Iterator[Mark]:
    """Only by what no chunk that stays has too, so that boilerplate keeps nothing else out."""
    chunks = [(session, words) for session, text in gone if (words := _words(text))]
    own = {run for _, words in chunks for run in _runs(words)}
    unique = {words for _, words in chunks}
    for _, text in staying if chunks else ():
        own.difference_update(_runs(words := _words(text)))
        unique.discard(words)
    for session, words in chunks:
        yield "chunk", _digest(words if words in unique else (session, *words), 10)
        if sample := sorted({_digest(run, 4) for run in _runs(words) if run in own})[:_SAMPLE]:
            yield "sample", " ".join([str(len(words)), *sample])


class ForgottenChunks:
    def __init__(self, targets: Targets) -> None:
        self.digests = targets("chunk")
        self._samples: dict[str, list[str]] = defaultdict(list)
        for sample in targets("sample"):
            for run in sample.split()[1:]:
                self._samples[run].append(sample)

    def hold(self, session: str, text: str) -> bool:
        words = _words(text) if self.digests else ()
        if any(_digest(each, 10) in self.digests for each in (words, (session, *words))):
            return True
        runs = {_digest(run, 4) for run in _runs(words)}
        for sample, shared in Counter(
            s for run in runs for s in self._samples.get(run, ())
        ).items():
            length, *sampled = sample.split()
            is_as_short = len(words) <= 2 * int(length) + _TELLING
            if shared >= _TELLING or (2 * shared > len(sampled) and is_as_short):
                return True
        return False


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(_WORD, text.casefold()))


def _runs(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(words, words[1:], words[2:], strict=False)


def _digest(words: Iterable[str], size: int) -> str:
    return blake2s(" ".join(words).encode(), digest_size=size).hexdigest()
