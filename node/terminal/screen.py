"""Turns what a program wrote to a terminal into the text that was finally shown."""

import codecs
import re

from memspace.node.terminal.page import Page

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

    def resized(self, width: int) -> None:
        self.page.width = width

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
