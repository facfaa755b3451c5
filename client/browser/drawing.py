"""Draws a block as lines. Its text goes through `plain`, and is never read as markup."""

import re
from collections.abc import Iterator, Sequence
from io import StringIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip

from memspace.client.browser.blocks import Block, is_markdown
from memspace.client.browser.style import styles_of
from memspace.client.text import count
from memspace.client.text.transcript import outcome_of, place_of
from memspace.origin.plain_text import one_line, plain
from memspace.origin.record import Part, Record

_MASK = re.compile(r"\[REDACTED:[a-z0-9_-]+\]")
_SIGNS = {"prompt": "❯ ", "command": "$ ", "output": "│ ", "tool_result": "│ ", "reply": "  "}
_OUTCOMES = {"failed": ("✗ failed", "error"), "fixed": ("✓ fixed", "success"), "": ("", "")}
_TONES = {"prompt": "prompt", "command": "secondary", "reply": "", "edit": "", "summary": ""}
_DIFF = {"+": "added", "-": "removed", "@": "quiet"}
_LONGEST_LABEL = 200


class Renderer:
    def __init__(self, dark: bool, width: int, words: Sequence[str]) -> None:
        self.console = Console(file=StringIO(), theme=styles_of(dark), markup=False, emoji=False)
        self.width = max(8, width)
        self._dark = dark
        self._ground = self.console.get_style("ground")
        self._words = re.compile("|".join(map(re.escape, words)), re.I) if words else None

    def lines(self, block: Block, starred: bool) -> list[Text]:
        if not block.part:
            return [Text(), self._heading(block.record, starred)]
        part = block.record.parts[block.part - 1]
        lines = [*self._opening(block, part), *self._body(block, part)]
        if block.folded and block.end:
            lines.append(Text(f"  ▸ {_size(part.text, block.end + 1, 'more ')}", "fold"))
        return lines or [Text()]

    def strip(self, line: Text) -> Strip:
        """As wide as the pane, whose first column is the cursor's."""
        segments = Segment.apply_style(Text.assemble(line).render(self.console), self._ground)
        return Strip(Segment.adjust_line_length(list(segments), self.width + 1, self._ground))

    def _heading(self, record: Record, starred: bool) -> Text:
        facts = [
            (f"#{record.ref.number}", "bold"),
            ("★" * starred, "warning"),
            (f"{record.time.astimezone():%Y-%m-%d %H:%M}" if record.time else "", "quiet"),
            _OUTCOMES[outcome_of(record)],
            ("↶ rewound" * record.abandoned, "warning"),
            (f"◆ {record.secrets:,} masked" * bool(record.secrets), "accent"),
            (one_line(record.branch or "", 40), "quiet"),
        ]
        line = Text("  ").join(Text(text, style) for text, style in facts if text)
        return line.append(" " + "─" * (self.width - line.cell_len - 1), "panel")

    def _opening(self, block: Block, part: Part) -> Iterator[Text]:
        """The line that names a part, for the kinds that their sign does not explain."""
        if block.start:
            return
        if part.kind == "reply" and block.part > 1:
            yield Text()
        hidden = block.folded and not block.end
        if part.kind in _SIGNS and not hidden and not place_of(part):
            return
        subject = one_line(place_of(part) or part.path or part.tool or "", _LONGEST_LABEL)
        line = Text("▸ " if hidden else "• ", "quiet")
        if subject:
            line.append("edit " * (part.kind == "edit")).append(subject, "secondary")
        else:
            line.append(part.kind.replace("_", " "))
        if hidden:
            line.append(f"  {_size(part.text, 0)}", "fold")
        yield from self._wrapped(line + _outcome(part), self.width)

    def _body(self, block: Block, part: Part) -> Iterator[Text]:
        text = plain(part.text[block.start : block.end]).removesuffix("\n")
        if not text and part.kind != "command":
            return
        sign = _SIGNS.get(part.kind, "  ")
        tone = "error" if part.status == "failure" else _TONES.get(part.kind, "panel")
        if is_markdown(part) and not block.folded:
            lines = self._markdown(text)
        else:
            lines = self._plain(text, part, block.folded or block.end == len(part.text))
        for number, line in enumerate(lines):
            lead = sign if sign == "│ " or not (number or block.start) else "  "
            yield Text.assemble((lead, tone), line)

    def _plain(self, text: str, part: Part, last: bool) -> Iterator[Text]:
        width, sources = self.width - 2, text.expandtabs(4).split("\n")
        for number, source in enumerate(sources, 1):
            change = _DIFF.get(source[:1], "") if part.kind == "edit" else ""
            line = self._marked(Text(source, change or _TONES.get(part.kind, "quiet")))
            if part.kind == "command" and last and number == len(sources):
                line = Text.assemble(line, _outcome(part))
            for piece in self._wrapped(line, width):
                piece.pad_right(width - piece.cell_len if change else 0)
                yield piece

    def _markdown(self, text: str) -> Iterator[Text]:
        """Links, images and HTML stay as they were typed, so nothing is clickable or hidden.

        So do entities, which could spell a control code.
        """
        from markdown_it import MarkdownIt
        from rich.markdown import Markdown

        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        parser.disable(["link", "image", "autolink", "reference", "entity"])
        markdown = Markdown("", "github-dark" if self._dark else "friendly", hyperlinks=False)
        markdown.parsed = parser.parse(text.expandtabs(4))
        options = self.console.options.update_width(self.width - 2)
        for segments in self.console.render_lines(markdown, options, pad=False):
            yield self._marked(Text.assemble(*((s.text, s.style or "") for s in segments)))

    def _wrapped(self, line: Text, width: int) -> Sequence[Text]:
        fits = cell_len(line.plain) <= width
        return [line] if fits else list(line.wrap(self.console, width, overflow="fold"))

    def _marked(self, line: Text) -> Text:
        line.highlight_regex(_MASK, "accent")
        if self._words:
            line.highlight_regex(self._words, "match")
        return line


def _outcome(part: Part) -> Text:
    if part.status != "failure":
        return Text()
    return Text(f"  ✗ exit {part.exit_code}" if part.exit_code else "  ✗ failed", "error")


def _size(text: str, start: int, more: str = "") -> str:
    lines = text.count("\n", start, len(text) - 1) + 1
    number, unit = (lines, "line") if lines > 1 else (len(text) - start, "character")
    return count(number, more + unit)
