"""Flags what memspace itself returned into a transcript, since it may be a third device's text."""

import re

from memspace.node.access.viewer import DOCUMENT
from memspace.node.sources.catalog import CATALOG
from memspace.origin import notes
from memspace.origin.record import Part

_TOOLS = r"memory_(?:search|show|status|recall|save|forget|index|fix)\b"
_OWN_TOOL = re.compile(rf"(?i:memspace)|{_TOOLS}")
# Some hosts call every MCP tool through one of their own, and name it in an argument.
_NAMED_TOOL = re.compile(rf"^(?:tool|name|tool_?[nN]ame): \S{{0,80}}{_TOOLS}", re.MULTILINE)

_OPTIONS = r"(?:-\S+ (?:[^\s-]\S* )?){0,6}"
_LAUNCHER = (
    rf"\b(?:(?:run|uvx|exec|sudo|time|watch|xargs|env|nohup|command) {_OPTIONS}"
    rf"|(?:ssh|timeout|exec) {_OPTIONS}\S+ (?:-- )?|(?:if|then|else|while|until|do) )"
)
_PROGRAM = (
    r"(?:[\w.~$/\\:-]{0,200}[/\\])?memspace(?:\.exe|\.client|@[\w.]+)?"
    r"|[\"'][^\"'\n]{0,200}[/\\]memspace(?:\.exe)?[\"']"
)
# The program in a command's place, with any subcommand but those that only run another command.
_OWN_COMMAND = re.compile(
    rf"(?:^|[;&|({{!`\"']| -m |{_LAUNCHER})[ \t]*(?:\w+=\S{{0,200}} +){{0,9}}"
    rf"(?:{_PROGRAM}) +(?!run\b|pipe\b)[a-z]",
    re.MULTILINE,
)

# An answer may also come by an alias, a script, a pipe, a background job or a saved file. Its refs
# give it away. The pattern starts at the colon, which makes it quick on long output.
_SOURCES = "|".join([DOCUMENT, notes.SOURCE, *(entry.name for entry in CATALOG)])
_REF_END = re.compile(rf":(?:{_SOURCES})/[a-z2-7]{{10}}(?![\w-]|\.\w|/\D)")
_ORIGIN = re.compile(r"\w/\w[\w.-]{0,63}\Z")
_LONGEST_ORIGIN = 66


def flag_recalled(parts: list[Part]) -> None:
    own_call = False
    for part in parts:
        is_result = part.kind in ("output", "tool_result")
        if not is_result:
            own_call = _calls_memspace(part)
        own_tool = part.tool and _OWN_TOOL.search(part.tool)
        if own_call or own_tool or (is_result and _holds_ref(part.text)):
            part.recalled = True


def _calls_memspace(part: Part) -> bool:
    if part.kind == "command":
        return "memspace" in part.text and _OWN_COMMAND.search(part.text) is not None
    is_candidate = part.kind == "tool_call" and "memory_" in part.text
    return is_candidate and _NAMED_TOOL.search(part.text) is not None


def _holds_ref(text: str) -> bool:
    colons = (match.start() for match in _REF_END.finditer(text))
    return any(_ORIGIN.search(text, max(0, at - _LONGEST_ORIGIN), at) for at in colons)
