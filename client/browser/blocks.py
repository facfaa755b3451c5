"""Cuts records into blocks that are each quick to draw, and scrolls over those."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref

_LONGEST_MARKDOWN = 20_000
_BLOCK_CHARACTERS = 4000
_CHARACTERS_A_LINE = 160
_FOLDED_LINES = {"prompt": 12, "command": 6, "edit": 16, "output": 2, "tool_call": 1}
"""What is left of a folded part. Any other kind shows its label alone."""
_FAILED_LINES = 4
_STEP = 3


class Block(NamedTuple):
    record: Record
    part: int = 0
    """0 is the record's heading."""
    start: int = 0
    end: int = 0
    folded: bool = False

    @property
    def ref(self) -> Ref:
        return self.record.ref.at(self.record.ref.number, self.part or None)

    @property
    def place(self) -> tuple[int | None, int]:
        return self.record.ref.number, self.part

    @property
    def key(self) -> tuple[object, ...]:
        return self.place, *self[2:]


def blocks_of(record: Record, unfolded: set[tuple[int | None, int]]) -> Iterator[Block]:
    yield Block(record)
    for number, part in enumerate(record.parts, 1):
        shown = _folded_length(part)
        if shown is not None and (record.ref.number, number) not in unfolded:
            yield Block(record, number, 0, shown, folded=True)
        elif is_markdown(part):
            yield Block(record, number, 0, len(part.text))
        else:
            yield from (Block(record, number, *span) for span in _spans(part.text))


def is_markdown(part: Part) -> bool:
    return part.kind in ("reply", "summary") and len(part.text) <= _LONGEST_MARKDOWN


def _folded_length(part: Part) -> int | None:
    """None if the part is never folded, or folding would hide next to nothing."""
    if part.kind == "reply" or part.first_line:
        return None
    lines = _FOLDED_LINES.get(part.kind, 0)
    if part.status == "failure":
        lines = max(lines, _FAILED_LINES)
    shown = _length_of(part.text, lines)
    return shown if _length_of(part.text, lines + 1) < len(part.text) - 1 else None


def _length_of(text: str, lines: int) -> int:
    most = lines * _CHARACTERS_A_LINE
    return len("\n".join(text[:most].split("\n")[:lines]))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Whole lines, where they are short enough."""
    start = 0
    while len(text) - start > _BLOCK_CHARACTERS:
        limit = start + _BLOCK_CHARACTERS
        end = text.rfind("\n", start, limit) + 1 or text.rfind(" ", start, limit) + 1 or limit
        yield start, end
        start = end
    yield start, len(text)


class Viewport:
    """Scrolling is anchored to a block, so that only the blocks in sight are ever measured."""

    def __init__(self, measure: Callable[[Block], int]) -> None:
        self._height: Callable[[int], int] = lambda index: measure(self.blocks[index])
        self.blocks: list[Block] = []
        self.height = 1
        self.top = 0
        self.offset = 0
        """Lines of the top block that are out of sight."""
        self.cursor = 0

    def replace(self, blocks: list[Block]) -> None:
        """What was on the screen stays where it was, if it is still there."""
        keys = {block.key: index for index, block in enumerate(blocks)}
        starts = {block.place: index for index, block in enumerate(blocks) if not block.start}
        if self.blocks:
            top, cursor = self.blocks[self.top], self.blocks[self.cursor]
            self.offset = self.offset if top.key in keys else 0
            self.top = keys.get(top.key, starts.get(top.place, 0))
            self.cursor = keys.get(cursor.key, starts.get(cursor.place, 0))
        self.blocks = blocks

    def resize(self, height: int) -> None:
        self.height = height
        if self.blocks and self.cursor not in dict(self.visible()):
            self.jump(self.cursor, above=height // 2)

    def visible(self) -> list[tuple[int, int]]:
        """For each line on the screen, its block's index and its line in that block."""
        lines: list[tuple[int, int]] = []
        for index in range(self.top, len(self.blocks)):
            if len(lines) >= self.height:
                break
            first = self.offset if index == self.top else 0
            lines += ((index, line) for line in range(first, self._height(index)))
        return lines[: self.height]

    def scroll(self, lines: int) -> None:
        """The cursor is carried along if it would leave the screen."""
        if self.blocks:
            self._shift(lines)
            self._shift(len(self.visible()) - self.height)
            self.cursor = min(max(self.cursor, self.top), self.visible()[-1][0])

    def jump(self, index: int, line: int = 0, above: int = 0) -> None:
        """Put the cursor on a block, and that line of it `above` lines from the top."""
        self.top = self.cursor = min(max(index, 0), len(self.blocks) - 1)
        self.offset = line
        self.scroll(-above)

    def step(self, direction: int) -> None:
        """To the next block, once all of this one has been seen."""
        if not self.blocks:
            return
        if not self._edge_in_sight(direction):
            self.scroll(direction * _STEP)
        elif 0 <= self.cursor + direction < len(self.blocks):
            self.cursor += direction
            for _ in range(max(_STEP, self.height // 3)):
                if not self._edge_in_sight(direction):
                    self._shift(direction)

    def _edge_in_sight(self, direction: int) -> bool:
        line = self._height(self.cursor) - 1 if direction > 0 else 0
        return (self.cursor, line) in self.visible()

    def _shift(self, lines: int) -> None:
        self.offset += lines
        while self.offset < 0 and self.top:
            self.top -= 1
            self.offset += self._height(self.top)
        while self.top < len(self.blocks) - 1 and self.offset >= self._height(self.top):
            self.offset -= self._height(self.top)
            self.top += 1
        self.offset = min(max(self.offset, 0), self._height(self.top) - 1)
