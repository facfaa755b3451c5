"""The picker as a screen: the query, the rows, the selected command whole, and the keys."""

import os
import re
from datetime import datetime

from memspace.client.picker.state import SCOPES, Picker
from memspace.client.picker.text import cells, cut, one_line, start_of, wrapped
from memspace.origin.times import describe_age

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memspace.client.picker.state import Message

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""

_BOLD, _DIM, _RED, _YELLOW, _CYAN, _MATCH, _SELECTED = "1", "2", "31", "33", "36", "1;32", "7"
_WITHOUT_COLOUR = {_RED: "", _YELLOW: "", _CYAN: "", _MATCH: "1;4"}
_KEYS = {
    "Enter": "edit",
    "Tab": "scope",
    "^T": "agents",
    "^O": "output",
    "^X": "forget",
    "Esc": "back",
}
_LONGEST_ROW = 4000
_NO_OUTPUT = "No output was recorded. `memspace setup --output` records it from now on."


class Screen:
    def __init__(self) -> None:
        self._top = 0
        self._styles = _WITHOUT_COLOUR if os.environ.get("NO_COLOR") else {}

    def frame(self, picker: Picker, width: int, height: int) -> str:
        head, column = _head(picker, width)
        foot = [_status(picker), _hints(picker)] if height > 5 else []
        if picker.notice and height > 11:
            foot[:1] = [[(text, _YELLOW)] for text in wrapped(picker.notice, width, 3)]
        if not foot and height > 1 and (picker.to_forget or picker.notice):
            foot = [_status(picker)]
        room = height - 1 - len(foot)
        pane = room * 2 // 3 if picker.shows_output else min(room // 3, 8) * (room > 8)
        picker.page = max(room - pane, 1)
        self._top = max(min(self._top, picker.selected), picker.selected - picker.page + 1)
        rows = _rows(picker, self._top, width)
        lines = [head, *_padded(rows, room - pane), *_padded(_pane(picker, width, pane), pane)]
        body = "".join(
            f"\x1b[{number};1H\x1b[2K{self._painted(line, width)}"
            for number, line in enumerate(lines + foot, 1)
        )
        return f"\x1b[?25l{body}\x1b[1;{column + 1}H\x1b[?25h"

    def _painted(self, line: Line, width: int) -> str:
        painted = ""
        for text, style in line:
            text = cut(text, width)
            width -= cells(text)
            style = self._styles.get(style, style)
            painted += f"\x1b[{style}m{text}\x1b[m" if style and text else text
        return painted


def _padded(lines: list[Line], height: int) -> list[Line]:
    return (lines + [[]] * height)[:height]


def _head(picker: Picker, width: int) -> tuple[Line, int]:
    """And the cursor's column."""
    scopes: Line = []
    for scope, label in SCOPES.items():
        if scope == picker.scope or width >= 72:
            scopes.append((f" {label} ", _SELECTED if scope == picker.scope else _DIM))
    if picker.agents:
        scopes.append((" +agents", _CYAN))
    if width < 32:
        scopes = []
    room = max(width - 3 - sum(len(text) for text, _ in scopes), 1)
    before = start_of(picker.query[: picker.cursor][::-1], room)[::-1]
    shown = start_of(before + picker.query[picker.cursor :], room)
    gap = " " * (room + 1 - cells(shown))
    prompt = "> ", _CYAN if picker.is_current else _DIM
    return [prompt, (shown, _BOLD), (gap, ""), *scopes], 2 + cells(before)


def _rows(picker: Picker, top: int, width: int) -> list[Line]:
    if not (rows := picker.rows[top : top + picker.page]):
        if not picker.is_current or picker.is_pending:
            return [[("  Searching…", _DIM)]]
        wider = "" if picker.scope == "all" else f" in this {picker.scope}"
        return [[(f"  No command{' matches' if picker.query else 's yet'}{wider}.", _DIM)]]
    facts = [_facts(row, width) for row in rows]
    widths = [max(cells(text) for text, _ in column) for column in zip(*facts, strict=True)]
    room = width - 2 - sum(each + 2 for each in widths if each)
    fragments = sorted(filter(None, picker.query.replace('"', " ").split()), key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, fragments)) or '(?!)'})", re.IGNORECASE)
    lines = []
    for place, (row, its_facts) in enumerate(zip(rows, facts, strict=True), top):
        is_selected = place == picker.selected
        text = _around_match(one_line(row["text"][:_LONGEST_ROW]), pattern, room)
        line = [("▌ " if is_selected else "  ", _CYAN)]
        for number, piece in enumerate(pattern.split(text)):
            line.append((piece, _MATCH if number % 2 else _BOLD * is_selected))
        line.append((" " * (room - cells(text)), ""))
        for (fact, style), each in zip(its_facts, widths, strict=True):
            line.append((" " * (each + 2 - cells(fact)) * bool(each) + fact, style))
        lines.append(line)
    return lines


def _around_match(text: str, pattern: re.Pattern[str], width: int) -> str:
    """The start, and the first match too if that lies beyond the edge."""
    found = pattern.search(text)
    if found and cells(text) > width and cells(text[: found.end()]) >= width:
        start = start_of(text, width // 3)
        text = f"{start}…{text[max(found.start() - width // 6, len(start)) :]}"
    return cut(text, width)


def _facts(row: "Message", width: int) -> Line:
    """A narrow window keeps those that matter most."""
    facts = [
        (36, "masked" * bool(row.get("masked")), _YELLOW),
        (36, f"✗ {row['exit_code']}" if row.get("exit_code") else "", _RED),
        (60, f"{row['count']:,}\N{MULTIPLICATION SIGN}" * (row["count"] > 1), _DIM),
        (60, cut(_place(row), width // 5), _DIM),
        (44, describe_age(datetime.fromisoformat(row["time"])) if row.get("time") else "", _DIM),
    ]
    return [(text, style) for least, text, style in facts if width >= least]


def _place(row: "Message") -> str:
    return one_line("/".join(filter(None, (row.get("device"), row.get("workspace")))))


def _pane(picker: Picker, width: int, height: int) -> list[Line]:
    if not (height and (row := picker.row)):
        return []
    room, width = height - 1, max(width - 2, 1)
    if picker.shows_output:
        output = picker.outputs.get(row["ref"], "…")
        ending = (output or _NO_OUTPUT).rstrip("\n").split("\n")[-room - 1 :]
        texts = [part for line in ending for part in wrapped(line, width, room)]
        texts = texts if len(texts) <= room else ["…", *texts[len(texts) - room + 1 :]]
    else:
        texts = wrapped(row["text"], width, room)
        texts = texts if len(texts) <= room else [*texts[: room - 1], "… and more"]
    where = one_line(":".join(filter(None, (row.get("device"), row.get("cwd")))))
    title = f"── {'output on ' * picker.shows_output}{where} "
    rule = [(title + "─" * (width + 2 - cells(title)), _DIM)]
    return [rule, *([(f"  {text}", "")] for text in texts)]


def _status(picker: Picker) -> Line:
    if picker.to_forget:
        return [(f"Forget for good? [y/N] {one_line(picker.to_forget['text'][:500])}", _RED)]
    if picker.notice:
        return [(one_line(picker.notice), _YELLOW)]
    if not (answer := picker.answer):
        return []
    total = f"{answer.get('total', 0):,}{'+' * answer.get('more', False)}"
    line = [(f"{picker.selected + bool(picker.rows):,}/{total}", _DIM)]
    if picker.row and picker.row.get("masked"):
        line.append(("  Replace [REDACTED…] before you run it.", _YELLOW))
    for device in answer.get("devices", ()):
        state = device["state"]
        if state == "cached" and device.get("as_of"):
            state = f"as of {describe_age(datetime.fromisoformat(device['as_of']))}"
        is_well = state == "live" and not device.get("note")
        note = f" ({device['note']})" if state == "live" and not is_well else ""
        line.append((one_line(f"  {device['name']}: {state}{note}"), _DIM if is_well else _YELLOW))
    return line + [("  asking…", _DIM)] * picker.is_pending


def _hints(picker: Picker) -> Line:
    keys = {"y": "forget", "Any other key": "keep"} if picker.to_forget else _KEYS
    return [piece for key, does in keys.items() for piece in ((key, _CYAN), (f" {does}  ", _DIM))]
