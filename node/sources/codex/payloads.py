"""Reads what a line holds: typed text, a command, file changes, a script, a call's outcome."""

import re
from collections import Counter

from msgspec import Struct

from memspace.node.sources.common.tool_calls import FileEdit, deleted, moved, path_of, split_patch
from memspace.node.sources.events import Session
from memspace.node.sources.kit import values
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, diff_of
from memspace.node.sources.kit.values import Json, as_count, as_object, as_objects, as_text
from memspace.node.sources.resumed import ORIGINATOR
from memspace.node.system.paths import resolve
from memspace.origin.record import Part

ENCRYPTED_MARKER = "[encrypted]"
SUMMARY_PREFACE = "Another language model started to solve this problem"
_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<skill>",
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
    "You were originally given instructions from a user",
    SUMMARY_PREFACE,
)
_ELEMENT = re.compile(r"<([a-z]+_\w+)[ >].*</\1>\s*", re.DOTALL)
_IMAGE_WRAPPER = re.compile(r"<image( name=.*)?>|</image>")
CIPHERTEXT = re.compile(r"gAAAA[\w=-]{40,}")
_EDITOR_CONTEXTS = (
    *("# Context from my IDE", "# Files mentioned by the user", "# In app browser"),
    *("# Selected text", "# Review findings"),
)
_EDITOR_REQUEST = "## My request for Codex:"
_HEADER = re.compile(
    r"(?:(?:(?:Process exited with code|Exit code:) (?P<code>-?\d{1,10})"
    r"|Process running with session ID (?P<process>\S+)"
    r"|(?:Wall time:?|Duration:) (?P<seconds>\d{1,9}(?:\.\d+)?) seconds"
    r"|Script (?P<script>\w+).*"
    r"|(?:Chunk ID|Original token count|Total output lines): .*"
    r")\n)+Output:\n?"
)
_REFUSAL = re.compile(
    r"(apply_patch verification|exec_command|write_stdin|tool call) (failed|error)"
    r"|(exec command|patch) rejected|execution error|failed (to|in sandbox)|unsupported call|err: "
    r"|user rejected MCP tool call"
)
_USER_COMMAND = re.compile(r"<command>\n?(.*?)\n?</command>\s*<result>\n?(.*)</result>", re.DOTALL)
_INLINE_IMAGE = re.compile(r"data:image/[\w+.-]+;base64,[\w+/=]+")
_PATCH_COMMAND = re.compile(
    r"\s*(?:cd\s+(?P<folder>'[^']*'|\"[^\"]*\"|\S+)\s*&&\s*)?apply_?patch\s+"
    r"<<\s*['\"]?(?P<end>\w+)['\"]?\s*\n(?P<patch>.*)\n(?P=end)\s*",
    re.DOTALL,
)
_TOOL = re.compile(r"\btools\.(mcp(?=__)|\w+)")
_RECALL = re.compile(
    r"mcp__\w*memspace|memory_(search|show|status|recall|fix)|\bmemspace(\.client|\s+[a-z-])"
)
_RAW_RESULT = ('{"chunk_id"', "Warning: truncated output")
_ENOUGH_TO_RECOGNISE = 60


def texts_of(content: object) -> list[str]:
    """The readable blocks of a message or result, with a marker for each of the others."""
    if isinstance(content, str):
        return [content]
    return [text for block in as_objects(content) if (text := _text_of(block))]


def split_user_message(message: Json, *, has_events: bool) -> tuple[str, list[str]]:
    """Typed and injected text. Unknown tags count as injected only if an event can overrule it."""
    content = message.get("content")
    blocks = [{"text": content}] if isinstance(content, str) else as_objects(content)
    passthrough = as_object(message.get("internal_chat_message_metadata_passthrough"))
    labels = passthrough.get("content_item_kinds")
    if not isinstance(labels, list) or len(labels) != len(blocks):
        labels = ["unknown"] * len(blocks)
    typed: list[str] = []
    injected: list[str] = []
    for block, label in zip(blocks, labels, strict=True):
        text = _text_of(block)
        if not text or _IMAGE_WRAPPER.fullmatch(text):
            continue
        if label == "unknown":
            start = text.lstrip()
            foreign = start.startswith(_INJECTED) or (has_events and _ELEMENT.fullmatch(start))
        else:
            foreign = not as_text(label).startswith("user.")
        (injected if foreign else typed).append(text)
    return "\n".join(typed), injected


def prompt_of_event(event: Json) -> str:
    images = [event.get("images"), event.get("local_images")]
    count = sum(len(listed) for listed in images if isinstance(listed, list))
    texts = texts_of(event.get("message") or event.get("content"))
    return "\n".join([*texts, *[IMAGE_MARKER] * count])


def split_editor_context(prompt: str) -> tuple[str, str]:
    """The editor extension puts the open files and the selection before what was typed."""
    if prompt.lstrip().startswith(_EDITOR_CONTEXTS):
        context, found, request = prompt.partition(_EDITOR_REQUEST)
        if found:
            return context, request.strip()
    return "", prompt


def _text_of(block: Json) -> str:
    text = block.get("text")
    if isinstance(text, str):
        return text
    kind = as_text(block.get("type"))
    if "image" in kind.lower():
        return IMAGE_MARKER
    if kind == "encrypted_content":  # some providers leave it in the clear
        text = as_text(block.get(kind))
        return text if " " in text else ENCRYPTED_MARKER
    return as_text(block.get("refusal") or as_object(block.get("resource")).get("text"))


def call_id_of(item: Json) -> str:
    return as_text(item.get("call_id") or item.get("id"))


def tool_name(item: Json) -> str:
    name, namespace = as_text(item.get("name")) or "tool", as_text(item.get("namespace"))
    if namespace.startswith("mcp__"):
        return f"{namespace.rstrip('_')}__{name.lstrip('_')}"
    return f"mcp__{name}" if "__" in name and not name.startswith("mcp__") else name


class Outcome(Struct, gc=False):
    text: str = ""
    failed: bool | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    process: str | None = None
    """Set while the command is still running."""
    declined: bool = False


def shown_to_model(output: object) -> Outcome:
    """From the output of a call, which may have been cut short."""
    if isinstance(output, dict):
        if "metadata" in output:
            return _from_envelope(output)
        outcome = shown_to_model(output.get("content") or output.get("output") or "")
        outcome.failed = output.get("success") is False or outcome.failed
        return outcome
    text = output if isinstance(output, str) else "\n".join(texts_of(output))
    if header := _HEADER.match(text):
        return _from_header(header, text[header.end() :])
    if text.startswith(("{", "[{")):
        value = values.unwrapped(text)
        if isinstance(value, dict) and {"output", "metadata"} <= value.keys():
            return _from_envelope(value)
        if isinstance(value, list) and any(IMAGE_MARKER in block for block in texts_of(value)):
            return Outcome("\n".join(texts_of(value)))
    return Outcome(text, failed=True if _REFUSAL.match(text) else None)


def reported(event: Json) -> Outcome:
    """From the event that ends a command or a patch."""
    streams = (as_text(event.get("stdout")), as_text(event.get("stderr")))
    text = as_text(event.get("aggregated_output")) or "\n".join(filter(None, streams))
    if event.get("status") == "declined":
        return Outcome(declined=True)
    code = values.as_exit_code(event.get("exit_code"))
    failed = _failed(event) if code is None else code != 0
    return Outcome(text or as_text(event.get("formatted_output")), failed, code, _duration(event))


def reported_by_mcp(event: Json) -> Outcome:
    wrapped = as_object(event.get("result"))
    result = as_object(wrapped.get("Ok", wrapped))
    error = as_text(wrapped.get("Err")) or error_message(event.get("error"))
    text = "\n".join(texts_of(result.get("content"))) or error
    if not text and result.get("structuredContent"):
        text = values.describe_arguments(result["structuredContent"])
    failed = bool(error or result.get("isError") or _failed(event))
    return Outcome(text, failed, duration_ms=_duration(event))


def user_command(message: str) -> tuple[str, Outcome] | None:
    """A `!` command, from the message that tells the model about it."""
    found = _USER_COMMAND.search(message) if message.startswith("<user_shell_command>") else None
    return (found[1], shown_to_model(found[2].removesuffix("\n"))) if found else None


def error_message(error: object) -> str:
    return as_text(error) or as_text(as_object(error).get("message"))


def without_images(text: str) -> str:
    return _INLINE_IMAGE.sub(IMAGE_MARKER, text)


def _from_header(header: re.Match[str], text: str) -> Outcome:
    code, process, seconds, script = header.groups()
    if script:
        return Outcome(text.lstrip("\n"), {"completed": False, "failed": True}.get(script))
    duration = round(float(seconds) * 1000) if seconds and not process else None
    if code is None:
        return Outcome(text, duration_ms=duration, process=process)
    return Outcome(text, code != "0", values.as_exit_code(int(code)), duration)


def _from_envelope(envelope: Json) -> Outcome:
    metadata = as_object(envelope["metadata"])
    code = values.as_exit_code(metadata.get("exit_code"))
    seconds = values.as_number(metadata.get("duration_seconds"))
    duration = None if seconds is None else as_count(seconds * 1000)
    failed = None if code is None else code != 0
    return Outcome(as_text(envelope.get("output")), failed, code, duration)


def _failed(event: Json) -> bool | None:
    if isinstance(event.get("success"), bool):
        return not event["success"]
    return {"completed": False, "failed": True}.get(as_text(event.get("status")))


def _duration(event: Json) -> int | None:
    span = as_object(event.get("duration"))
    seconds, nanoseconds = as_count(span.get("secs")), as_count(span.get("nanos"))
    return seconds * 1000 + nanoseconds // 10**6 if span else None


def edits_by_command(command: str, workdir: str, cwd: str | None) -> list[FileEdit]:
    """What a command edits, if all it does is to apply a patch."""
    found = _PATCH_COMMAND.fullmatch(command)
    if not found:
        return []
    folder = workdir or cwd
    if found["folder"]:
        folder = absolute(found["folder"].strip("'\""), folder)
    edits = split_patch(found["patch"])
    return edits if folder == cwd else [FileEdit(absolute(p, folder), diff) for p, diff in edits]


def edits_in_changes(changes: object) -> list[FileEdit]:
    edits = []
    for path, value in as_object(changes).items():
        change = as_object(value)
        kind = change.get("type")
        if kind is None and len(change) == 1:  # before the kind became a field, it was the key
            kind = next(iter(change))
            change = as_object(change[kind])
        diff = as_text(change.get("unified_diff")) or diff_of("", as_text(change.get("content")))
        if kind == "delete":
            edits.append(deleted(path))
        elif destination := as_text(change.get("move_path")):
            edits += moved(path, destination, diff)
        else:
            edits.append(FileEdit(path, diff))
    return edits


def absolute(place: str, cwd: str | None) -> str:
    """A path or `file:` URL, spelled as `cwd` if that is what it names."""
    path = resolve(path_of(place) or place, cwd)
    return cwd if cwd and path == resolve(cwd, None) else path


def recalls(text: str) -> bool:
    """Whether code, a command or a tool's name may call memspace."""
    return ("memspace" in text or "memory_" in text) and _RECALL.search(text) is not None


class Script:
    """Code mode: the model runs JavaScript that calls the tools, and each call is logged too."""

    def __init__(self, source: str, *, recalled: bool) -> None:
        self.call = Part("tool_call", source, tool="exec", status="unknown", recalled=recalled)
        self.commands = {source}
        self.running = True
        self.unlogged = Counter(tool for tool in _TOOL.findall(source) if tool != "write_stdin")
        self._logged = False
        self._results: list[str] = []
        self._printed: list[str] = []

    def logged(self, tool: str, result: str) -> None:
        self.unlogged[tool] -= 1
        self._logged = True
        if result := result.strip():
            self._results.append(result)

    def ended(self, output: object) -> None:
        header, *printed = texts_of(output) or [""]
        outcome = shown_to_model(header)
        self.running = False
        self._printed = [without_images(text) for text in (outcome.text, *printed) if text.strip()]
        if outcome.failed is not None:
            self.call.status = "failure" if outcome.failed else "success"

    def parts(self) -> list[Part]:
        """Nothing, if the logged calls say all that the script and its output do."""
        printed = self._printed
        if self._logged and not +self.unlogged:
            printed = [text for text in printed if not self._repeats(text.strip())]
            if not printed and self.call.status != "failure":
                return []
        result = Part("tool_result", "\n".join(printed), tool="exec", recalled=self.call.recalled)
        return [self.call, result] if printed else [self.call]

    def _repeats(self, text: str) -> bool:
        if text == "{}" or text.startswith(_RAW_RESULT):
            return True
        if text.startswith('{"content"'):
            return any(result[:_ENOUGH_TO_RECOGNISE] in text for result in self._results)
        return any(text in result for result in self._results)


class Thread(Struct):
    id: str
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    subagent: bool = False


def describe_thread(meta: Json, default_id: str) -> tuple[Thread, Session]:
    git, source = as_object(meta.get("git")), as_object(meta.get("source"))
    spawn = as_object(as_object(source.get("subagent")).get("thread_spawn")) | meta
    parent, forked_from = as_text(spawn.get("parent_thread_id")), meta.get("forked_from_id")
    thread = Thread(
        id=as_text(meta.get("id")) or default_id,
        cwd=as_text(meta.get("cwd")) or None,
        branch=as_text(git.get("branch")) or None,
        commit=as_text(git.get("commit_hash")) or None,
        subagent=bool(parent) or "subagent" in source,
    )
    remote = as_text(git.get("repository_url")) or None
    session = Session(id=thread.id, cwd=thread.cwd, remote=remote)
    session.is_resumed = meta.get("originator") == ORIGINATOR
    if thread.subagent:
        session.parent_id = parent or as_text(forked_from) or None
        session.title = as_text(spawn.get("agent_path")).rpartition("/")[2] or None
    else:
        session.fork_of = as_text(forked_from) or None
    return thread, session
