"""The calls in a VS Code request's metadata, which alone has what most tools returned."""

from typing import NamedTuple

from memspace.node.sources.common.tool_calls import runs_commands
from memspace.node.sources.kit.values import Fields, unwrapped

_MODELS_NAMES = {
    "findtextinfiles": "grepsearch",
    "findfiles": "filesearch",
    "searchcodebase": "semanticsearch",
    "listdirectory": "listdir",
}


class Call(NamedTuple):
    id: str
    name: str
    arguments: object
    result: str


def calls_in(metadata: Fields) -> list[Call]:
    results = metadata.child("toolCallResults")
    return [
        Call(
            bare_id(call.text("id")),
            call.text("name"),
            unwrapped(call.get("arguments")),
            "\n".join(map(_text_of, results.child(call.text("id")).children("content"))),
        )
        for step in metadata.children("toolCallRounds")
        for call in step.children("toolCalls")
    ]


def bare_id(call_id: str) -> str:
    return call_id.partition("__vscode-")[0]


def pair(shown: list[Fields], calls: list[Call]) -> tuple[dict[int, Call], list[Call]]:
    """The call behind each shown one, by the `id` of that, and the calls that were not shown.

    Their ids seldom agree, so names and order decide. A command's output goes to no other tool,
    where it would escape the command's exclusion.
    """
    shown = [part for part in shown if not part.text("toolId").endswith("_internal")]
    paired, rest = {}, list(calls)
    for agrees in (_same_id, _same_name, _same_role):
        waiting = [part for part in shown if id(part) not in paired]
        if agrees is _same_role and len(waiting) != len(rest):
            break
        for part in waiting:
            if call := next((call for call in rest if agrees(part, call)), None):
                paired[id(part)] = call
                rest.remove(call)
    return paired, rest


def _same_id(part: Fields, call: Call) -> bool:
    return bare_id(part.text("toolCallId")) == call.id


def _same_name(part: Fields, call: Call) -> bool:
    shown, name = (
        each.lower().removeprefix("copilot_").replace("_", "")
        for each in (part.text("toolId"), call.name)
    )
    if runs_commands(call.name):
        line = part.child("toolSpecificData")
        command = line.child("commandLine").text("original") or line.text("command")
        if command and command != Fields.of(call.arguments).text("command"):
            return False
    return bool(shown) and name.startswith(_MODELS_NAMES.get(shown, shown))


def _same_role(part: Fields, call: Call) -> bool:
    return not (runs_commands(part.text("toolId")) or runs_commands(call.name))


def _text_of(item: Fields) -> str:
    """Plain text, or a tree with text in its leaves."""
    pieces, waiting = [item.text("value")], [item.child("value").child("node")]
    while waiting:
        node = waiting.pop()
        if text := node.text("text"):
            if node.get("lineBreakBefore") and pieces[-1][-1:] not in ("", "\n"):
                pieces.append("\n")
            pieces.append(text)
        waiting += reversed(node.children("children"))
    return "".join(pieces)
