"""A snapshot as Markdown, or as one HTML file that runs nothing and loads nothing."""

import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from html import escape
from pathlib import Path

from memspace.client.publishing.review import MASK
from memspace.client.publishing.snapshot import FOOTER, Block, Snapshot

_LANGUAGES = {"command": "sh", "edit": "diff"}
_PROSE = ("prompt", "reply", "thinking", "summary")
_FOLD_LINES = 20
_FOLD_CHARACTERS = 2000
_ALWAYS_OPEN = ("prompt", "reply")
DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}
_FENCE_LINE = re.compile(r"^ {0,3}```[\w+-]*$\n?", re.M)
_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_STYLE = Path(__file__).with_name("page.css")


def as_markdown(snapshot: Snapshot) -> str:
    """All of the history is code, where no renderer finds markup or links."""
    return "\n\n".join(_paragraphs(snapshot)) + "\n"


def _paragraphs(snapshot: Snapshot) -> Iterator[str]:
    yield f"# {inline(snapshot.title)}"
    for section in snapshot.sections:
        if len(snapshot.sections) > 1:
            yield f"## {inline(section.title)}"
        for turn in section.turns:
            yield "---"
            yield inline(turn.facts)
            for block in turn.blocks:
                yield _label(block)
                if block.text:
                    yield _fenced(block)
    yield "---"
    yield f"*{FOOTER}*"


def _label(block: Block) -> str:
    detail = block.label.removeprefix(block.kind).strip()
    name = f"**{block.kind.replace('_', ' ').capitalize()}**"
    return f"{name} {inline(detail)}" if detail else name


def _fenced(block: Block) -> str:
    fence = _backticks(block.text, at_least=3)
    return f"{fence}{_LANGUAGES.get(block.kind, 'text')}\n{block.text}\n{fence}"


def inline(line: str) -> str:
    ticks = _backticks(line, at_least=1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def _backticks(text: str, at_least: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(at_least, longest + 1)


def as_page(snapshot: Snapshot) -> str:
    style = _STYLE.read_text("utf-8")
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    body = "\n".join(_body(snapshot))
    page = _STYLE.with_suffix(".html").read_text("utf-8")
    return page.format(policy=policy, title=escape(snapshot.title), style=style, body=body)


def _body(snapshot: Snapshot) -> Iterator[str]:
    yield f"<h1>{_text(snapshot.title)}</h1>"
    for section in snapshot.sections:
        if len(snapshot.sections) > 1:
            yield f"<h2>{_text(section.title)}</h2>"
        for turn in section.turns:
            yield f"<article>\n<header>{_text(turn.facts)}</header>"
            yield from map(_block, turn.blocks)
            yield "</article>"
    yield f"<footer>{FOOTER}</footer>"


def _block(block: Block) -> str:
    classes = escape(block.kind) + " failed" * block.failed
    detail = block.label.removeprefix(block.kind)
    label = f"<b>{escape(block.kind.replace('_', ' '))}</b>{_text(detail)}"
    lines = block.text.count("\n") + 1
    is_long = lines > _FOLD_LINES or len(block.text) > _FOLD_CHARACTERS
    content = _content(block) if block.text else ""
    if is_long and block.kind not in _ALWAYS_OPEN:
        size = f"{lines:,} lines" if lines > 1 else f"{len(block.text):,} characters"
        summary = f'<summary class="label">{label} · {size}</summary>'
        return f'<details class="{classes}">{summary}{content}</details>'
    return f'<section class="{classes}"><div class="label">{label}</div>{content}</section>'


def _content(block: Block) -> str:
    if block.kind == "edit":
        return f"<pre>{''.join(map(_diff_line, block.text.splitlines(keepends=True)))}</pre>"
    return _prose(block.text) if block.kind in _PROSE else f"<pre>{_text(block.text)}</pre>"


def _prose(text: str) -> str:
    """Code is set apart; any other Markdown is shown as it was written."""
    pieces = []
    for place, piece in enumerate(_FENCE_LINE.split(text)):
        if shown := _text(piece.strip("\n")):
            spans = _CODE_SPAN.sub(r"<code>\1</code>", shown)
            pieces.append(f"<pre>{shown}</pre>" if place % 2 else f'<p dir="auto">{spans}</p>')
    return "".join(pieces)


def _diff_line(line: str) -> str:
    name = DIFF_CLASSES.get(line[:1])
    return f'<span class="{name}">{_text(line)}</span>' if name else _text(line)


def _text(text: str) -> str:
    return MASK.sub(r"<mark>\g<0></mark>", escape(text))
