"""A transcript's text as HTML: Markdown, code and diffs. Nothing in it is run or loaded."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import token as kinds
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from memspace.client.api.query_words import QueryWords
from memspace.client.publishing.rendering import DIFF_CLASSES
from memspace.client.web import pages
from memspace.privacy.spans import MASK

LONGEST_PIECE = 30_000
_LONGEST_LEXED_LINE = 1000
"""Lexers are regular expressions, some of which take minutes over a minified file."""
_COLOURS = (
    (kinds.Comment, "c"),
    (kinds.Keyword, "k"),
    (kinds.Operator.Word, "k"),
    (kinds.String, "s"),
    (kinds.Number, "n"),
    (kinds.Name.Builtin, "n"),
    (kinds.Name.Variable, "n"),
    (kinds.Name.Function, "f"),
    (kinds.Name.Class, "f"),
    (kinds.Name.Decorator, "f"),
    (kinds.Name.Tag, "f"),
    (kinds.Generic.Heading, "f"),
    (kinds.Generic.Subheading, "f"),
)
_CHANGE = re.compile(r"(-+)(\++)")
_WORD = re.compile(r"\w+|.")


class Marker:
    """Writes text that has been through `plain`, with its masks and a query's words marked."""

    def __init__(self, query: str = "") -> None:
        self.words = QueryWords(query)

    def text(self, text: str) -> Markup:
        if not (MASK.search(text) or self.words.places_in(text)):
            return escape(text)
        return _tagged(text, self._classes(text, None))

    def markdown(self, text: str) -> Markup:
        return Markup(_MARKDOWN.render(text, {"marker": self}))

    def code(self, text: str, language: str = "") -> Markup:
        """`language` is a name that Pygments knows, or a file's."""
        if language in ("diff", "patch"):
            return self.diff(text)
        lexer = _lexer(language)
        html = _tagged(text, self._classes(text, lexer)) if lexer else self.text(text)
        return Markup("<pre><code>{}</code></pre>").format(html)

    def diff(self, text: str, path: str = "") -> Markup:
        """Without line numbers: most agents record a diff of a fragment, and not of the file."""
        rows = text.split("\n")
        signs = [row[:1] if row[:1] in ("+", "-", " ") else "@" * (row[:2] == "@@") for row in rows]
        lines = [
            row[len(sign) :] if sign != "@" else "" for sign, row in zip(signs, rows, strict=True)
        ]
        flat, classes, start = self._classes("\n".join(lines), _lexer(path)), [], 0
        for line in lines:
            classes.append(flat[start : start + len(line)])
            start += len(line) + 1
        for number, left, right in _changed_words(signs, lines):
            classes[number][left:right] = [
                name if name in ("mask", "match") else f"{name} changed".strip()
                for name in classes[number][left:right]
            ]
        html = []
        for sign, row, line, names in zip(signs, rows, lines, classes, strict=True):
            shown = self.text(row) if sign == "@" else f"<b>{sign}</b>{_tagged(line, names)}"
            html.append(f'<span class="line {DIFF_CLASSES.get(sign, "same")}">{shown}</span>')
        return Markup(f'<pre class="diff"><code>{"".join(html)}</code></pre>')

    def _classes(self, text: str, lexer: Lexer | None) -> list[str]:
        """One for each character. A mask comes last, so that no colour or match divides it."""
        classes = [""] * len(text)
        spans = [
            *(_colours(text, lexer) if lexer else ()),
            *((*place, "match") for places in self.words.places_in(text) for place in places),
            *((*mask.span(), "mask") for mask in MASK.finditer(text)),
        ]
        for start, end, name in spans:
            classes[start:end] = [name] * len(classes[start:end])
        return classes


def pieces(text: str) -> list[tuple[int, int]]:
    """Stretches that are each quick to draw: whole lines where possible, and whole masks."""
    found, start = [], 0
    while len(text) - start > LONGEST_PIECE:
        limit = start + LONGEST_PIECE
        end = text.rfind("\n", start + LONGEST_PIECE // 2, limit) + 1 or limit
        masks = MASK.finditer(text, end - 100, end + 100)
        end = next((mask.end() for mask in masks if mask.start() < end < mask.end()), end)
        found.append((start, end))
        start = end
    return [*found, (start, len(text))]


def _tagged(text: str, classes: Sequence[str]) -> Markup:
    html: list[Markup] = []
    start = 0
    for name, run in groupby(classes):
        end = start + len([*run])
        shown, start = escape(text[start:end]), end
        if name == "mask":
            html.append(pages.text(shown))
        elif name == "match":
            html.append(Markup("<mark>{}</mark>").format(shown))
        else:
            html.append(Markup('<span class="{}">{}</span>').format(name, shown) if name else shown)
    return Markup("".join(html))


def _colours(text: str, lexer: Lexer) -> Iterator[tuple[int, int, str]]:
    if max(map(len, text.split("\n"))) <= _LONGEST_LEXED_LINE:
        for start, kind, value in lexer.get_tokens_unprocessed(f"{text}\n"):
            if name := _colour_of(kind):
                yield start, start + len(value), name


@lru_cache(maxsize=512)
def _colour_of(kind: Any) -> str:
    return next((name for family, name in _COLOURS if kind in family), "")


def _lexer(language: str) -> Lexer | None:
    path = PurePosixPath(language[-200:].replace("\\", "/"))
    return _lexer_named(path.suffix[1:] or path.name)


@lru_cache(maxsize=256)
def _lexer_named(name: str) -> Lexer | None:
    for look_up, key in ((get_lexer_by_name, name), (get_lexer_for_filename, f"file.{name}")):
        try:
            return look_up(key) if name else None
        except ClassNotFound:
            continue
    return None


def _changed_words(signs: list[str], lines: list[str]) -> Iterator[tuple[int, int, int]]:
    """Row, start and end of what differs, where lines were replaced by as many similar ones."""
    for change in _CHANGE.finditer("".join(sign or " " for sign in signs)):
        if len(change[1]) != len(change[2]):
            continue
        for rows in zip(range(*change.span(1)), range(*change.span(2)), strict=True):
            old, new = (_WORD.findall(lines[row]) for row in rows)
            head = _shared_start(old, new)
            tail = _shared_start(old[len(head) :][::-1], new[len(head) :][::-1])
            if "".join([*head, *tail]).strip():
                left, right = len("".join(head)), len("".join(tail))
                yield from ((row, left, len(lines[row]) - right) for row in rows)


def _shared_start(old: list[str], new: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda p: p[0] == p[1], zip(old, new, strict=False))]


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other link stays as it was typed, and so does one whose address hides a mask."""
        return bool(re.match("https?://", url, re.I)) and not MASK.search(unquote(url))


def _mask(state: StateInline, silent: bool) -> bool:
    """Its brackets are no link's, and its underscores no emphasis."""
    if mask := MASK.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else mask[0]
        state.pos = mask.end()
    return bool(mask)


def _draw(renderer: Any, tokens: Sequence[Token], place: int, options: Any, env: Any) -> str:
    token = tokens[place]
    marker: Marker = env["marker"]
    match token.type:
        case "text":
            return f"{marker.text(token.content)}"  # as Markup, it would escape its neighbours
        case "code_inline":
            return f"<code>{marker.text(token.content)}</code>"
        case "fence" | "code_block":
            language = "".join(token.info.split()[:1])
            return f"{marker.code(token.content.removesuffix(chr(10)), language)}"
        case "table_open":  # it may scroll, which a keyboard must be able to do
            return '<table tabindex="0">'
        case "link_open":
            href = token.attrs["href"]
            token.attrs = {"href": href, "title": href, "rel": "noreferrer", "target": "_blank"}
        case "heading_open" | "heading_close":  # below the page's and the turn's
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        case _:  # a cell's alignment, since the page's policy forbids inline style
            side = str(token.attrs.pop("style", "")).removeprefix("text-align:")
            token.attrs |= {"class": side} if side else {}
    return str(renderer.renderToken(tokens, place, options, env))


_MARKDOWN = _Markdown("commonmark", {"html": False, "breaks": True})
_MARKDOWN.enable(["strikethrough", "table"])
# A definition would vanish, an entity could spell a control code, and pasted logs have dashes.
_MARKDOWN.disable(["image", "reference", "entity", "lheading"])
_MARKDOWN.inline.ruler.before("link", "mask", _mask)
for _name in (
    *("text", "code_inline", "fence", "code_block", "link_open"),
    *("heading_open", "heading_close", "table_open", "th_open", "td_open"),
):
    _MARKDOWN.add_render_rule(_name, _draw)
