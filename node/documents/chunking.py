"""Masks a file's text and cuts it into chunks. An edit moves few cuts, so most chunks survive."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple
from zlib import crc32

from memspace.privacy.redactor import Redactor
from memspace.privacy.repeats import find_repeats, repeatable
from memspace.privacy.spans import REPEAT, Span, mask, merge

VERSION = 2
"""Raise it when the cuts change, or what is learnt from a file: files are then read again."""
LONGEST_CHUNK = 2400
_SHORTEST_CUT = 300
_MARKDOWN = {".md", ".markdown", ".mdx", ".mdc", ".mdown", ".qmd", ".rmd"}
_PROSE = {".txt", ".text", ".adoc", ".asciidoc", ".org", ".tex", ".log"}
_SMALLEST_BLOCK = 200

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1{2,}\s*")
_CLOSING = re.compile(r"[\s})\]]|(?:end|fi|done|esac)\b|</")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

Starts = set[int]


class Chunk(NamedTuple):
    text: str
    first_line: int
    last_line: int


def chunk(name: str, text: str, redactor: Redactor) -> tuple[list[Chunk], bool]:
    """And whether it holds a secret. It is masked whole, since half a secret fits no rule."""
    found = redactor.find(text)
    secrets = merge([*found, *find_repeats(text, dict.fromkeys(repeatable(text, found), REPEAT))])
    lines = _masked_line_for_line(text, secrets).split("\n")
    # A mask may break the syntax, so the line numbers to cut at come from the original.
    always, *levels = _outline(name, text.split("\n"))
    cutter = _Cutter(lines, levels)
    sections = pairwise(sorted({0, *always, len(lines)}))
    return [piece for span in sections for piece in cutter.cut(*span)], bool(secrets)


def _outline(name: str, lines: Sequence[str]) -> list[Starts]:
    """Where a chunk always starts; then, best first, where one that is too long may be cut."""
    suffix = PurePosixPath(name).suffix.lower()
    paragraphs = {n for n in range(1, len(lines)) if lines[n].strip() and not lines[n - 1].strip()}
    if suffix in _MARKDOWN:
        headings, fenced = _markdown(lines)
        return [_sections(headings, lines), paragraphs - fenced, paragraphs]
    if suffix in (".rst", ".rest"):
        return [_sections(_rest_headings(lines), lines), paragraphs]
    if suffix in (".py", ".pyi", ".pyw") and (module := _parse(lines)):
        classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
        methods = {start for node in classes for start in _definitions(node.body, lines)}
        return [set(_definitions(module.body, lines)), methods, paragraphs]
    closing = {n for n in paragraphs if _CLOSING.match(lines[n])}
    blocks = paragraphs if suffix in _PROSE else paragraphs - closing
    return [_around_large(blocks, lines), blocks, paragraphs]


def _around_large(blocks: Starts, lines: Sequence[str]) -> Starts:
    """A large block stands alone, and the small ones between two such stay together."""
    spans = pairwise(sorted({0, *blocks, len(lines)}))
    return {n for a, b in spans if sum(map(len, lines[a:b])) >= _SMALLEST_BLOCK for n in (a, b)}


def _sections(headings: Iterable[range], lines: Sequence[str]) -> Starts:
    """A heading with no text of its own stays with the next."""
    starts, last_end = set(), None
    for heading in headings:
        if last_end is None or any(map(str.strip, lines[last_end : heading.start])):
            starts.add(heading.start)
        last_end = heading.stop
    return starts


def _markdown(lines: Sequence[str]) -> tuple[list[range], set[int]]:
    """Its headings, and the lines inside its fences and its front matter."""
    from markdown_it import MarkdownIt

    front = lines.index("---", 1) + 1 if lines[0] == "---" and "---" in lines[1:] else 0
    text = "\n" * front + "\n".join(lines[front:]).replace("\r", " ")
    tokens = MarkdownIt().disable(["inline", "html_block"]).parse(text)
    blocks = [(token, range(*token.map)) for token in tokens if token.map]
    headings = [span for token, span in blocks if token.type == "heading_open" and not token.level]
    fences = [span[1:] for token, span in blocks if token.type == "fence"]
    return headings, set(range(front)).union(*fences)


def _rest_headings(lines: Sequence[str]) -> Iterator[range]:
    for n, (title, below) in enumerate(pairwise(lines)):
        if title.strip() and _ADORNMENT.fullmatch(below):
            if n and lines[n - 1] == below and _stands_out(lines, n - 1):
                yield range(n - 1, n + 2)
            elif _stands_out(lines, n) and not title[0].isspace():
                yield range(n, n + 2)


def _stands_out(lines: Sequence[str], number: int) -> bool:
    return bool(lines[number].strip()) and not (number and lines[number - 1].strip())


def _parse(lines: Sequence[str]) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _definitions(body: Sequence[ast.stmt], lines: Sequence[str]) -> Iterator[int]:
    """The edges of each, which take in its decorators and the comment above it."""
    floor = 0
    for node in body:
        end = node.end_lineno or node.lineno
        if isinstance(node, _DEFINITIONS):
            start = min([node.lineno, *(each.lineno for each in node.decorator_list)]) - 1
            while start > floor and lines[start - 1].lstrip().startswith("#"):
                start -= 1
            yield from (start, end)
        floor = end


def _masked_line_for_line(text: str, secrets: Sequence[Span]) -> str:
    pieces: list[str] = []
    place = 0
    for start, end, kind in secrets:
        shown = mask(text[place:end], [Span(start - place, end - place, kind)])
        pieces += shown, "\n" * text.count("\n", start, end)
        place = end
    return "".join([*pieces, text[place:]])


class _Cutter:
    def __init__(self, lines: Sequence[str], levels: Sequence[Starts]) -> None:
        self._lines = lines
        self._levels = levels
        self._offsets = [0, *accumulate(len(line) + 1 for line in lines)]

    def cut(self, start: int, end: int) -> Iterator[Chunk]:
        waiting = [(start, end)]
        while waiting:
            start, end = self._trimmed(*waiting.pop())
            if end - start == 1:
                yield from (Chunk(text, end, end) for text in _pieces_of(self._lines[start]))
            elif self._size(start, end) > LONGEST_CHUNK:
                middle = self._best_cut(start, end)
                waiting += (middle, end), (start, middle)
            elif start < end:
                yield Chunk("\n".join(self._lines[start:end]), start + 1, end)

    def _size(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[start]

    def _trimmed(self, start: int, end: int) -> tuple[int, int]:
        while start < end and not self._lines[start].strip():
            start += 1
        while start < end and not self._lines[end - 1].strip():
            end -= 1
        return start, end

    def _best_cut(self, start: int, end: int) -> int:
        """Chosen by a hash of the line and not by its place, which an edit above would shift."""
        inner = range(start + 1, end)
        roomy = [n for n in inner if min(self._size(start, n), self._size(n, end)) >= _SHORTEST_CUT]
        by_level = ([n for n in roomy if n in level] for level in self._levels)
        choices = next(filter(None, by_level), roomy or inner)
        return min(
            choices, key=lambda n: (crc32(self._lines[n].encode()), abs(start + end - 2 * n))
        )


def _pieces_of(line: str) -> Iterator[str]:
    start = 0
    while start < len(line):
        end = start + LONGEST_CHUNK
        if end < len(line):
            end = line.rfind(" ", start + _SHORTEST_CUT, end) + 1 or end
        if line[start:end].strip():
            yield line[start:end]
        start = end
