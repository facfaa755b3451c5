"""bash: a command a line, after a line `#<seconds>` if it has a time.

Nothing is escaped, and one file may mix entries with and without times, so only a command's own
syntax shows whether the next line belongs to it.
"""

import re
from collections.abc import Iterator
from functools import partial

from memspace.node.sources.kit.values import as_time
from memspace.node.sources.shells.entries import Entry, lines_of
from memspace.node.sources.shells.text_files import files_of, read_history, shell_of
from memspace.node.sources.source import Source

_STAMP = re.compile(r"#([0-9]{9,11}|0)")
_MOST_LINES = 200
"""A command that is still open by then was given up, and the lines after it are not its own."""
_MOST_TIMED_LINES = 2000
_MAY_CONTINUE = re.compile(r"""['"`({]|<<|[|&]\s*$|\b(?:if|for|while|until|case|select)\b""")

_TOKEN = re.compile(
    r"""\\. | <<< | \(\([^()]*\)\) | \$\{[^{}]*\} | (?P<comment>(?<!\S)\#.*) | (?P<quote>\$'|['"`])
    | <<-?\s*\\?(?P<around>['"]?)(?P<delimiter>[A-Za-z_][\w.-]*)(?P=around)
    | (?:^|(?<=[;&|({]))\s*(?:(?:do|then|else)\s+)?
      (?P<keyword>if|for|while|until|case|select|fi|done|esac)(?![^\s;&|)])
    | (?P<bracket>[(){}])""",
    re.VERBOSE,
)
_QUOTE_ENDS = {
    "'": re.compile(r"[^']*+'"),
    "$'": re.compile(r"(?:[^'\\]|\\.)*+'"),
    '"': re.compile(r'(?:[^"\\]|\\.)*+"'),
    "`": re.compile(r"(?:[^`\\]|\\.)*+`"),
}
_CLOSERS = {"(": ")", "{": "}", "if": "fi", "case": "esac"} | dict.fromkeys(
    ("for", "while", "until", "select"), "done"
)


def parse(data: bytes) -> Iterator[Entry]:
    offsets, raw = zip(*lines_of(data), strict=True)
    lines = [line.decode(errors="replace") for line in raw]
    seconds, start, number = 0, None, 0
    while number < len(lines):
        end = number + 1
        if stamp := _STAMP.fullmatch(lines[number]):
            seconds, start = int(stamp[1]), offsets[number]
        elif lines[number].strip():
            end, unfinished = _end_of_command(lines, number, seconds)
            text = "\n".join(lines[number:end]).rstrip("\n")
            offset = offsets[number] if start is None else start
            yield Entry(text, as_time(seconds), None, offset, unfinished)
            seconds, start = 0, None
        number = end


def _end_of_command(lines: list[str], first: int, seconds: int) -> tuple[int, bool]:
    """The line after a command, and whether the file ends while the command is open."""
    if not _MAY_CONTINUE.search(lines[first]):
        return first + 1, False
    command = _Command()
    last = first + (_MOST_TIMED_LINES if seconds else _MOST_LINES)
    for number in range(first, min(last, len(lines))):
        stamp = _STAMP.fullmatch(lines[number])
        # Within a here-document, a time that runs backwards is part of the text.
        if stamp and not (command.here_documents and int(stamp[1]) < seconds):
            return first + 1, False
        command.feed(lines[number])
        if command.finished:
            return number + 1, False
    return first + 1, last >= len(lines)


class _Command:
    """Just enough of the grammar to tell whether a command goes on in the next line."""

    def __init__(self) -> None:
        self.here_documents: list[str] = []
        self._quote: str | None = None
        self._awaited: list[str] = []
        self._dangling = False

    @property
    def finished(self) -> bool:
        return not (self.here_documents or self._quote or self._awaited or self._dangling)

    def feed(self, line: str) -> None:
        if self.here_documents and not self._quote:
            if line.lstrip("\t") == self.here_documents[0]:
                del self.here_documents[0]
            return
        self._dangling = line.rstrip().endswith(("|", "&&"))
        position = 0
        while True:
            pattern = _QUOTE_ENDS[self._quote].match if self._quote else _TOKEN.search
            if (token := pattern(line, position)) is None:
                return
            position = token.end()
            if self._quote:
                self._quote = None
            else:
                self._take(token)

    def _take(self, token: re.Match[str]) -> None:
        self._quote = token["quote"]
        word = token["keyword"] or token["bracket"]
        if token["delimiter"]:
            self.here_documents.append(token["delimiter"])
        elif token["comment"]:
            self._dangling = False
        elif word in _CLOSERS:
            self._awaited.append(_CLOSERS[word])
        elif self._awaited[-1:] == [word]:
            self._awaited.pop()


SOURCE = Source(
    version=1,
    find=lambda root: files_of("bash", root, ".bash_history"),
    read=partial(read_history, parse),
    recognises=lambda sample: shell_of(sample.path, sample.head) == "bash",
)
