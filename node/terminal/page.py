"""The text that a program has shown so far, in bounded memory."""

import re
import sys

KEPT = 128 * 2**10
"""Characters, at each end."""

_REACHABLE_LINES = 200
_REACHABLE_CHARACTERS = 2**14
_MARGIN = 4096
_BREAKS = (re.compile("\n"), re.compile(r"[,;{}]"), re.compile(r"\s"))


class Page:
    """The lines that a cursor can still reach. One that wraps stays one, so words stay whole."""

    def __init__(self, width: int = 0) -> None:
        """Without a width, nothing wraps."""
        self.width = width
        self._ends = _Ends()
        self._lines = [""]
        self._row = 0
        self._offset = 0
        self._wrapping = False
        """The last column was just written, and the cursor is still on it."""

    @property
    def column(self) -> int:
        return self._offset - self._row_start

    @property
    def before_cursor(self) -> str:
        return self._lines[self._row][: self._offset]

    @property
    def line_above(self) -> str:
        return self._lines[self._row - 1] if self._row else ""

    @property
    def _span(self) -> int:
        return self.width or sys.maxsize

    @property
    def _row_start(self) -> int:
        offset = max(self._offset - self._wrapping, 0)
        return offset - offset % self._span

    def write(self, text: str) -> None:
        """Text with no control character but tab and newline."""
        while text:
            first, newline, text = text.partition("\n")
            self._put(first)
            if newline:
                self._next_line()
            if text and self._row == len(self._lines) - 1 and not self._lines[-1]:
                self._append(text)
                break
        self._scroll()

    def to_column(self, column: int) -> None:
        limit = self.width - 1 if self.width else _REACHABLE_CHARACTERS
        self._offset = self._row_start + max(0, min(column, limit))
        self._wrapping = False

    def up(self, rows: int) -> None:
        self.to_column(self.column)
        for _ in range(min(rows, _REACHABLE_LINES)):
            if self._offset >= self._span:
                self._offset -= self._span
            elif self._row:
                self._row -= 1
                self._offset += max(len(self._lines[self._row]) - 1, 0) // self._span * self._span

    def down(self, rows: int) -> None:
        column = self.column
        for _ in range(min(rows, _REACHABLE_LINES)):
            if len(self._lines[self._row]) > self._row_start + self._span:
                self._offset += self._span
            else:
                self._next_line()
        self.to_column(column)
        self._scroll()

    def home(self) -> None:
        self._row, self._offset, self._wrapping = 0, 0, False

    def erase_row(self, left: bool, right: bool) -> None:
        line = self._lines[self._row]
        start = self._row_start if left else self._offset
        end = self._row_start + self._span if right else self._offset + 1
        kept = line[:start]
        self._lines[self._row] = kept.ljust(end) + line[end:] if end < len(line) else kept

    def erase_below(self) -> None:
        self._lines[self._row :] = [self.before_cursor]

    def splice(self, removed: int, added: str) -> None:
        line = self._lines[self._row]
        self._lines[self._row] = self.before_cursor + added + line[self._offset + removed :]

    def turn(self) -> None:
        """Put all that is written out of reach."""
        if text := "\n".join(line.rstrip(" ") for line in self._lines).rstrip("\n"):
            self._ends.add(f"{text}\n")
        self._lines = [""]
        self.home()

    def text(self) -> str:
        self.turn()
        return self._ends.text().lstrip("\n").rstrip()

    def _put(self, text: str) -> None:
        if text:
            line, start = self._lines[self._row], self._offset
            self._offset += len(text)
            self._lines[self._row] = line[:start].ljust(start) + text + line[self._offset :]
            self._wrapping = self._offset % self._span == 0

    def _next_line(self) -> None:
        line, end = self._lines[self._row], self._row_start + self._span
        if len(line) > end:
            self._lines[self._row : self._row + 1] = [line[:end], line[end:]]
        elif self._row == len(self._lines) - 1:
            self._lines.append("")
        self._row, self._offset, self._wrapping = self._row + 1, 0, False

    def _append(self, text: str) -> None:
        """Nearly all output comes this way, so it is not taken line by line."""
        *lines, last = text.rsplit("\n", _REACHABLE_LINES)
        if lines and "\n" in lines[0]:
            self._ends.add("\n".join([*self._lines[:-1], lines.pop(0), ""]))
            self._lines = [""]
        self._lines[-1:] = [*lines, ""]
        self._row = len(self._lines) - 1
        self._put(last)

    def _scroll(self) -> None:
        if self._offset > 2 * _REACHABLE_CHARACTERS:
            self._retire(self._row)
            cut = self._offset - _REACHABLE_CHARACTERS
            cut -= cut % (self.width or 1)
            self._ends.add(self._lines[0][:cut])
            self._lines[0], self._offset = self._lines[0][cut:], self._offset - cut
        elif self._row > 2 * _REACHABLE_LINES:
            self._retire(self._row - _REACHABLE_LINES)

    def _retire(self, count: int) -> None:
        if count:
            self._ends.add("".join(f"{line.rstrip(' ')}\n" for line in self._lines[:count]))
            del self._lines[:count]
            self._row -= count


class _Ends:
    """The head and the tail of what is out of its reach."""

    def __init__(self) -> None:
        self._head = ""
        self._tail: list[str] = []
        self._tail_size = 0
        self._size = 0

    def add(self, text: str) -> None:
        self._size += len(text)
        if room := KEPT - len(self._head):
            self._head += text[:room]
            text = text[room:]
        self._tail.append(text)
        self._tail_size += len(text)
        if self._tail_size > 4 * KEPT:
            self._tail, self._tail_size = ["".join(self._tail)[-KEPT:]], KEPT

    def text(self) -> str:
        tail = "".join(self._tail)
        if self._size <= 2 * KEPT:
            return self._head + tail
        head = _from_break(self._head[::-1])[::-1]
        tail = _from_break(tail[-KEPT:])
        return f"{head}\n[{self._size - len(head) - len(tail):,} characters left out]\n{tail}"


def _from_break(text: str) -> str:
    """A cut inside a word could leave half a secret, which no rule would know."""
    for pattern in _BREAKS:
        if found := pattern.search(text, 0, _MARGIN):
            return text[found.end() :]
    return text
