"""Turns what a program wrote to a terminal into the text that was finally shown."""

import codecs
import re
import sys

KEPT = 128 * 2**10
"""Characters, at each end."""

_REACHABLE_LINES = 200
_REACHABLE_CHARACTERS = 2**14
_MARGIN = 4096
_BREAKS = (re.compile("\n"), re.compile(r"[,;{}]"), re.compile(r"\s"))
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROL = re.compile(
    r"\x1b\[([0-?]*)[ -/]*([@-~])"
    r"|\x1b[\]PX^_k][^\x07\x1b]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_CONTROL_BYTES = bytes([*range(9), *range(11, 32), 127])
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_k][^\x07\x1b]*\x1b?|[ -/]*)\Z")
_LONGEST_SEQUENCE = 4096
_ALTERNATE_SCREENS = {"47", "1047", "1049"}
_ASKS_FOR_SECRET = re.compile(
    r"(?i)(?:pass[ _]?(?:word|wd|phrase|code)|(?<![a-z])(?:pin|token|secret|key|otp))(?![a-z])"
    r"[^\n]{0,120}[:?>] *\Z"
)


class Screen:
    def __init__(self, width: int = 0) -> None:
        self.start_over(width)

    def start_over(self, width: int) -> None:
        self.page = Page(width)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._full_screen = False
        self._paged = False
        self._saved_column: int | None = None
        self._muted = False
        """Until the end of the line."""
        self._answered = False
        """Nothing has been shown since a muted line ended, so its prompt asks no more."""

    def feed(self, data: bytes) -> None:
        data = data.replace(b"\r\n", b"\n")
        text = self._unfinished + self._decoder.decode(data)
        if not self._unfinished and len(data.translate(None, _CONTROL_BYTES)) == len(data):
            self._show(text)
            return
        text = _COLOUR.sub("", self._hold_back(text))
        position = 0
        for control in _CONTROL.finditer(text):
            self._show(text[position : control.start()])
            position = control.end()
            if control[2] in ("h", "l") and _ALTERNATE_SCREENS & set(control[1][1:].split(";")):
                self._full_screen = control[2] == "h"
            elif not self._full_screen:
                self._obey(control[2] or control[0], control[1] or "")
        self._show(text[position:])

    def typing(self, may_echo: bool = True) -> None:
        """Keys were pressed. Most prompts for a secret do not echo them; a careless one does."""
        prompt = self.page.before_cursor
        # Below a prompt that does not echo, the next line is the program's own output.
        if may_echo and not prompt.strip() and not self._answered:
            prompt = self.page.line_above
        if _ASKS_FOR_SECRET.search(prompt[-200:]):
            self._muted = True

    def text(self) -> str:
        return self.page.text()

    def _hold_back(self, text: str) -> str:
        """A sequence may be split between two reads. Of a long one, such as an image, only the
        ends matter; one that takes in a line break as well was a stray byte."""
        found = _UNFINISHED.search(text)
        self._unfinished = found[0] if found else ""
        if len(self._unfinished) > _LONGEST_SEQUENCE:
            stray = "\n" in self._unfinished
            self._unfinished = "" if stray else self._unfinished[:2] + self._unfinished[-1]
            if stray:
                return text
        return text[: found.start()] if found else text

    def _show(self, text: str) -> None:
        if not text or self._full_screen:
            return
        if self._muted:
            _, newline, rest = text.partition("\n")
            self._muted, text = not newline, newline + rest
            self._answered = text == "\n"
        else:
            self._answered = False
        self.page.write(text)

    def _obey(self, code: str, parameters: str) -> None:
        page = self.page
        first, _, second = parameters.partition(";")
        number = int(first[:4]) if first.isdigit() else 0
        count = number or 1
        match code:
            case "\r":
                page.to_column(0)
            case "K":
                page.erase_row(left=number > 0, right=number != 1)
            case "\b" | "D":
                page.to_column(page.column - count)
            case "C":
                page.to_column(page.column + count)
            case "G":
                page.to_column(count - 1)
            case "A" | "F" | "\x1bM":
                page.up(count)
            case "B" | "E":
                page.down(count)
            case "P" | "X" | "@":
                page.splice(0 if code == "@" else count, "" if code == "P" else " " * count)
            case "J" if number == 0:
                page.erase_below()
            case "J" | "\x1bc" if number != 1:
                self._jump(1, 1)
                page.erase_below()
            case "H" | "f":
                self._jump(count, int(second[:4]) if second.isdigit() else 1)
            case "\x1b7" | "s" if not parameters:
                self._saved_column = page.column
            case "\x1b8" | "u" if not parameters and self._saved_column is not None:
                page.to_column(self._saved_column)
                self._saved_column, self._muted = None, False
        if code in ("E", "F"):
            page.to_column(0)

    def _jump(self, row: int, column: int) -> None:
        if self._saved_column is not None:  # it will be back: this is a status bar
            self._muted = True
            return
        if not self._paged:  # what came before is kept; from here on, each frame replaces the last
            self.page.turn()
            self._paged = True
        self.page.home()
        self.page.down(row - 1)
        self.page.to_column(column - 1)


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
