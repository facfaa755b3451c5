"""VS Code's Copilot Chat: a document or a log of edits for each session, and exported chats."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from memspace.node.sources.common import tool_calls
from memspace.node.sources.common.chats import Changes, Chat, Stored
from memspace.node.sources.common.databases import database_file, read_rows
from memspace.node.sources.common.tool_calls import add_places, path_of, text_of
from memspace.node.sources.events import Event, Session, Skipped
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Callbacks
from memspace.node.sources.kit.lines import read_document, read_side_file
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, diff_of, model_call
from memspace.node.sources.kit.values import Fields, as_text, unwrapped
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.node.sources.vscode.calls import bare_id, calls_in, pair

_PROSE = (None, "markdownContent", "markdownVuln", "inlineReference")
_FOR_THE_SCREEN = (
    *("prepareToolInvocation", "mcpServersStarting", "undoStop", "codeblockUri", "command"),
    *("progressMessage", "progressTask", "progressTaskSerialized", "confirmation", "warning"),
    *("elicitation", "elicitationSerialized", "questionCarousel", "treeData", "extensions"),
    *("multiDiffData", "pullRequest", "workspaceEdit", "hook", "clearToPreviousToolInvocation"),
    *("info", "systemNotification", "autoModeResolution", "disabledClaudeHooks"),
)
_CALLS = ("toolInvocationSerialized", "toolInvocation")
_DENIED, _SKIPPED = 0, 5
_EMPTY_FENCE = re.compile(r"^`{3,}\w*\s*`{3,}$|\A\s*`{3,}\w*\s*\Z", re.MULTILINE)
_WHOLE, _SET, _APPEND, _UNSET = range(4)
_LOG = re.compile(rb'\s*\{\s*"kind":\s*0,\s*"v":')
_DOCUMENT = re.compile(rb'(?<!\\)"(?:responderUsername|initialLocation|creationDate|requestId)":')


def folder_of(storage: str) -> str | None:
    """That of a `workspaceStorage` entry, in Cursor too. Of several, the first that is listed."""
    about = read_side_file(storage, "workspace.json")
    listing = path_of(about.get("workspace"))
    if not listing:
        return path_of(about.get("folder"))
    for folder in read_side_file(listing).children("folders"):
        if path := folder.text("path"):
            return os.path.normpath(os.path.join(os.path.dirname(listing), path))
        return path_of(folder.get("uri"))
    return None


def chat_of(state: Fields, cwd: str | None) -> Chat:
    """An export has no id: it is known by its first request, and yields to its original."""
    requests = Fields.each(state["requests"])
    own_id = state.text("sessionId")
    session_id = own_id or (as_text(requests[0]["requestId"]) if requests else "")
    title = state.text("customTitle", "computedTitle")
    chat = Chat(Session(id=session_id, cwd=cwd, title=title), state.time("creationDate"))
    for request in requests:
        turn = chat.open(request.text("requestId"), request.time("timestamp"))
        turn.turn.copied = not own_id
        turn.saw(request.child("modelState").time("completedAt"))
        text = request.text("message") or request.child("message").text("text")
        is_typed = not (request.get("isSystemInitiated") or request.get("confirmation"))
        turn.say("prompt" if is_typed else "context", text)
        result = request.child("result")
        metadata = result.child("metadata")
        _add_response(chat, request.children("response"), metadata)
        turn.say("context", result.child("errorDetails").text("message"))
        turn.say("summary", text_of(metadata.child("summary").get("text")))
        model = metadata.text("resolvedModel") or request.text("modelId")
        usage = result.child("usage") or request
        sent = metadata.get("promptTokens") or usage.get("promptTokens")
        counts = sent, metadata.get("outputTokens") or usage.get("completionTokens"), 0, 0
        turn.bill_if_any(model_call(turn.turn.key, model.removeprefix("copilot/"), None, counts))
    return chat


def _add_response(chat: Chat, parts: list[Fields], metadata: Fields) -> None:
    """`toolCallRounds` repeats the calls, so it only lends them their arguments and results."""
    calls = calls_in(metadata)
    arguments = {call.id: call.arguments for call in calls}
    paired, unshown = pair([part for part in parts if part.get("kind") in _CALLS], calls)
    add_places(chat.turn, [call.arguments for call in calls])
    add_places(chat.turn, [part for part in parts if part.get("kind") == "workspaceEdit"])
    shown = (part for part in parts if part.get("kind") not in _FOR_THE_SCREEN)
    for is_prose, run in groupby(shown, lambda part: part.get("kind") in _PROSE):
        if is_prose:  # a code block around an edit is left empty, or in halves
            chat.turn.say("reply", _EMPTY_FENCE.sub("", "".join(map(_prose, run))).strip())
            continue
        for part in run:
            kind = part["kind"]
            if kind == "thinking":
                chat.turn.say("thinking", text_of(part.get("value")))
            elif kind == "planReview":
                chat.turn.say("reply", text_of(part.get("content")))
            elif kind in ("textEditGroup", "notebookEditGroup", "externalEdit"):
                _add_edit(chat, part)
            elif kind in _CALLS:
                given, call = arguments.get(bare_id(part.text("toolCallId"))), paired.get(id(part))
                _add_tool(chat, part, given, call.result if call else "")
            else:
                chat.unknown(part, "response part")
    for call in (call for call in unshown if call.result):
        call_id = chat.next_call_id()
        if command := tool_calls.command_in(Fields.of(call.arguments)):
            chat.turn.command(call_id, command)
        else:
            chat.turn.tool_call(call_id, call.name or "tool", call.arguments or "")
        chat.turn.result(call_id, call.result)


def _prose(part: Fields) -> str:
    if part.get("kind") != "inlineReference":
        return part.text("value") or part.child("content").text("value")
    target = part.child("inlineReference")
    path = path_of(target.get("uri", target)) or ""
    return part.text("name") or target.text("name") or path.rpartition("/")[2]


def _add_edit(chat: Chat, part: Fields) -> None:
    """Only the new text is recorded, and none of an edit that was made outside the editor."""
    groups = part.get("edits")
    edits = [e for group in groups for e in Fields.each(group)] if isinstance(groups, list) else []
    texts = (Fields(edit.child("edit") | edit).text("text") for edit in edits)
    diff = diff_of("", "\n".join(text.strip("\n") for text in texts)).partition("\n")[2]
    path = path_of(part.get("uri")) or part.child("uri").text("path")
    call_id, done = chat.next_call_id(), part.get("done") or part["kind"] == "externalEdit"
    if before := path_of(part.get("originalUri")):
        chat.turn.edits(call_id, tool_calls.moved(before, path, diff))
    elif part.get("editKind") == "delete":
        chat.turn.edit(call_id, *tool_calls.deleted(path))
    else:
        chat.turn.edit(call_id, path, diff)
    chat.turn.result(call_id, "", failed=False if done else None)


def _add_tool(chat: Chat, part: Fields, arguments: object, returned: str) -> None:
    turn, call_id = chat.turn, chat.next_call_id()
    data, details = part.child("toolSpecificData"), part.child("resultDetails")
    line = data.child("commandLine")
    command = line.text("userEdited", "toolEdited", "original") or data.get("command")
    tool, given = part.text("toolId") or "tool", unwrapped(details.get("input"))
    if not command and tool_calls.runs_commands(tool):
        command = tool_calls.command_in(Fields.of(given or arguments))
    add_places(turn, [given, arguments])
    confirmed = part.get("isConfirmed")
    refused = confirmed is False or Fields.of(confirmed).get("type") in (_DENIED, _SKIPPED)
    if isinstance(command, str) and command and not refused:
        turn.command(call_id, command)
        turn.saw(None, path_of(data.get("cwd")))
        state = data.child("terminalCommandState")
        code, duration = state.exit_code("exitCode"), state.count("duration")
        output = data.child("terminalCommandOutput").text("text")
        output = output or _output(details.get("output")) or returned
        turn.result(call_id, output, exit_code=code, duration_ms=duration or None)
        return
    message = part.child("invocationMessage")
    label = part.text("invocationMessage") or message.text("value")
    turn.tool_call(call_id, tool, command or given or label or arguments or "")
    for uri in message.child("uris").values():
        turn.saw(None, path_of(uri))
    if refused:
        turn.not_run(call_id)
    elif part.get("isComplete", True):
        output = _output(details.get("output")) or data.text("result") or returned
        turn.result(call_id, output, failed=bool(details.get("isError")))


def _output(output: object) -> str:
    """Embedded data that is not text is Base64."""
    pieces = (
        item.text("value") if item.get("isText", "mimeType" not in item) else IMAGE_MARKER
        for item in Fields.each(output)
    )
    return as_text(output) or "\n".join(pieces)


class EditLog:
    """A `.jsonl` session is a log of edits to one JSON object."""

    def __init__(self) -> None:
        self.state = Fields()

    def feed(self, line: Fields) -> Iterable[Event]:
        kind, value = line.get("kind"), line.get("v")
        if kind == _WHOLE:
            if self.state and "requests" not in Fields.of(value):
                return [Skipped("damaged line")]  # it would wipe out all that came before
            self.state = Fields.of(value)
        elif kind == _APPEND and not isinstance(value, list | None):
            return [Skipped("damaged line")]
        elif kind in (_SET, _APPEND, _UNSET):
            self._edit(line)
        else:
            return [Skipped("edit of an unknown kind")]
        return ()

    def _edit(self, line: Fields) -> None:
        *steps, last = line["k"]
        parent: Any = self.state
        for step in steps:
            parent = parent.setdefault(step, {}) if isinstance(parent, dict) else parent[step]
        if line["kind"] == _APPEND:
            items = parent.get(last) if isinstance(parent, dict) else parent[last]
            parent[last] = items = items or []
            if "i" in line:
                del items[line["i"] :]
            items.extend(line.get("v") or ())
        elif isinstance(parent, list) and last == len(parent):
            parent.append(line.get("v"))
        else:
            parent[last] = line.get("v") if line["kind"] == _SET else None


def _find(root: Path) -> Iterator[SourceFile]:
    """`root` is a `workspaceStorage`, or itself a folder of sessions."""
    yield from _sessions_in(str(root))
    for name in sorted(os.listdir(root)):
        storage = os.path.join(root, name)
        sessions = list(_sessions_in(os.path.join(storage, "chatSessions")))
        yield from sessions or database_file(os.path.join(storage, "state.vscdb"))


def _sessions_in(folder: str) -> Iterator[SourceFile]:
    paths = dict.fromkeys(files_under(folder, ".json", ".jsonl", depth=0))
    return (SourceFile(path) for path in paths if f"{path}l" not in paths)


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    return Changes(bookmark).read(_chats(file.path))


def _chats(path: str) -> Iterator[Stored]:
    folder = os.path.dirname(path)
    if path.endswith(".vscdb"):  # very old builds
        rows = read_rows(path, "ItemTable", ("value",), "WHERE key = 'interactive.sessions'")
        for state in (state for row in rows for state in Fields.each(unwrapped(row["value"]))):
            load = partial(chat_of, state, folder_of(folder))
            yield Stored(str(state.get("sessionId")), "", load)
    else:
        stored = os.path.basename(folder) == "chatSessions"
        cwd = folder_of(os.path.dirname(folder)) if stored else None
        yield Stored("", "", partial(_load, path, cwd))


def _load(path: str, cwd: str | None) -> Chat:
    if not path.endswith(".jsonl"):
        return chat_of(Fields.of(read_document(path)), cwd)
    log = EditLog()
    skips = [e for e in Callbacks(log.feed).read(path) if isinstance(e, Skipped)]
    chat = chat_of(Fields({"sessionId": Path(path).stem, "requests": []} | log.state), cwd)
    chat.skipped.update({skip.reason: skip.count for skip in skips})
    chat.incomplete = bool(skips) or not log.state
    return chat


def _recognises(sample: Sample) -> bool:
    if _LOG.match(sample.head):
        return True
    has_requests = re.search(rb'(?<!\\)"requests":\s*\[', sample.head) is not None
    return has_requests and sample.path.endswith(".json") and bool(_DOCUMENT.search(sample.head))


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
