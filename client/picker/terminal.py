"""The keyboard and the alternate screen, which `memspace shell` does not record."""

import codecs
import os
import re
import signal
import termios
import tty

_ENTER, _LEAVE = "\x1b[?1049h\x1b[?2004h\x1b[?7l", "\x1b[?7h\x1b[?2004l\x1b[?25h\x1b[?1049l"
_PASTE, _PASTED = "\x1b[200~", "\x1b[201~"
_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO[A-Z]|\x1b[\x7fbf]|\r\n|.", re.DOTALL)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|O)?\Z")
_SEQUENCES = {
    "accept": "\r \n \r\n",
    "cancel": "\x1b \x03 \x07",
    "up": "\x10 \x13 \x1b[A \x1bOA",
    "down": "\x0e \x12 \x1b[B \x1bOB",
    "page_up": "\x1b[5~",
    "page_down": "\x1b[6~",
    "left": "\x02 \x1b[D \x1bOD",
    "right": "\x06 \x1b[C \x1bOC",
    "word_left": "\x1bb \x1b[1;5D \x1b[1;3D",
    "word_right": "\x1bf \x1b[1;5C \x1b[1;3C",
    "home": "\x01 \x1b[H \x1bOH \x1b[1~",
    "end": "\x05 \x1b[F \x1bOF \x1b[4~",
    "erase_left": "\x7f \x08",
    "erase_right": "\x04 \x1b[3~",
    "erase_word_left": "\x17 \x1b\x7f",
    "erase_home": "\x15",
    "erase_end": "\x0b",
    "scope": "\t",
    "scope_back": "\x1b[Z",
    "agents": "\x14",
    "output": "\x0f",
    "forget": "\x18",
}
_NAMES = {keys: name for name, listed in _SEQUENCES.items() for keys in listed.split(" ")}
_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)

Key = tuple[str, str]
"""A name, and the text of one that is `typed` or `pasted`."""


class Keyboard:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unread = ""

    @property
    def is_unsure(self) -> bool:
        """Only a pause tells Esc from the start of an arrow key."""
        return bool(self._unread) and not self._unread.startswith(_PASTE)

    def feed(self, data: bytes) -> list[Key]:
        """No data is a pause."""
        text, at = self._unread + self._decoder.decode(data), 0
        keys: list[Key] = []
        while (found := _KEY.match(text, at)) and not (data and _UNFINISHED.match(text, at)):
            if found[0] == _PASTE:
                if (end := text.find(_PASTED, at)) < 0:
                    if text.endswith("\x03"):  # the way out, if its end was lost
                        keys.append(("cancel", ""))
                    break
                keys.append(("pasted", text[found.end() : end]))
                at = end + len(_PASTED)
                continue
            if name := _NAMES.get(found[0]):
                keys.append((name, ""))
            elif len(found[0]) == 1 and found[0] >= " ":
                keys.append(("typed", found[0]))
            at = found.end()
        self._unread = text[at:]
        return keys


class Terminal:
    """Raw from the moment it is entered, keeping what was typed ahead."""

    def __enter__(self) -> "Terminal":
        self.keys = os.open(os.ttyname(2), os.O_RDWR | os.O_NOCTTY)  # macOS cannot poll /dev/tty
        self.resized, waking = os.pipe()
        os.set_blocking(waking, False)
        signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
        signal.signal(signal.SIGWINCH, lambda *_: None)
        for number in _ENDING:
            signal.signal(number, signal.default_int_handler)
        self._modes = termios.tcgetattr(self.keys)
        tty.setraw(self.keys, termios.TCSANOW)
        self.write(_ENTER)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.write(_LEAVE)
            termios.tcsetattr(self.keys, termios.TCSANOW, self._modes)
        except (OSError, termios.error):  # the window was closed
            return

    def size(self) -> tuple[int, int]:
        columns, rows = os.get_terminal_size(self.keys)
        return columns or 80, rows or 24

    def write(self, text: str) -> None:
        data = text.encode()
        while data:
            data = data[os.write(self.keys, data) :]
