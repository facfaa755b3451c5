"""The message `parts` and built-in tools that Gemini CLI and its fork Qwen Code have in common."""

import re

from memspace.node.sources.common.requests import steering_in
from memspace.node.sources.common.tool_calls import add_call
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder
from memspace.node.sources.kit.values import Fields, as_exit_code, as_text, describe_arguments

_ATTACHED_FILES = "--- Content from referenced files ---"
_INJECTED = re.compile(
    r"<(?:session_context|hook_context|system-reminder|qwen:[\w-]+)>"
    r"|(?:System: )?Please continue\.$"
)
_HOOK_PREFIX = re.compile(r"<hook_context>.*?</hook_context>\n\n(?=\S)", re.DOTALL)
_WRAPPED = re.compile(r"<untrusted_context>\n(.*)\n</untrusted_context>(\s*|\s+<hook_.*)", re.S)
_SHELL_HEAD = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", re.DOTALL)
_NOTHING = ("", "(none)", "(empty)")


def parts_of(content: object) -> list[Fields]:
    """Content is a string, a part, or a list of either."""
    items = content if isinstance(content, list) else [content]
    return Fields.each([{"text": item} if isinstance(item, str) else item for item in items])


def text_of(part: Fields) -> str:
    return IMAGE_MARKER if "inlineData" in part or "fileData" in part else part.text("text")


def is_known(part: Fields) -> bool:
    kinds = ("text", "inlineData", "fileData", "functionCall", "functionResponse")
    return not part.keys().isdisjoint(kinds) or part.keys() <= {"thought", "thoughtSignature"}


def user_text(parts: list[Fields], shown: str = "") -> tuple[str, str]:
    """What was typed, and what was injected. The model may get something else than is `shown`."""
    typed: list[str] = []
    injected: list[str] = []
    attached = False
    for text in filter(str.strip, map(text_of, parts)):
        if prefix := _HOOK_PREFIX.match(text):  # with -p, it shares a part with the prompt
            injected.append(prefix[0].rstrip())
            text = text[prefix.end() :]
        text = steering_in(text) or text
        attached = attached or text.lstrip().startswith(_ATTACHED_FILES)
        (injected if attached or _INJECTED.match(text.lstrip()) else typed).append(text)
    if shown.strip() and shown.strip() not in map(str.strip, typed):
        typed, injected = [shown], typed + injected
    return "\n".join(typed), "\n".join(injected)


def add_function_call(turn: TurnBuilder, call: Fields) -> None:
    if call.get("id") and turn.has_call(id_of(call)):
        return
    arguments, display = call.child("args"), call.child("resultDisplay")
    if call.get("name") in ("replace", "edit", "write_file") and display.get("filePath"):
        arguments["file_path"] = display["filePath"]
    add_call(turn, id_of(call), call.text("name"), arguments)


def id_of(call: Fields) -> str:
    """Of a call or its response. Some models give no ids."""
    return call.text("id", "name")


def add_response(turn: TurnBuilder, response: Fields, outcome: Fields) -> None:
    """`outcome` is the tool's own account of the call: its `status` and `resultDisplay`."""
    body, display = response.child("response"), outcome.get("resultDisplay")
    pieces = filter(None, body.values()) if body.keys() <= {"output", "error"} else [body]
    text = "\n".join(map(describe_arguments, pieces)) or as_text(display)
    wrapped = _WRAPPED.fullmatch(text)
    text, by_hook = (wrapped[1], wrapped[2].rstrip()) if wrapped else (text, "")
    status = outcome.get("status")
    failed = None if status == "cancelled" else status == "error" or bool(body.get("error"))
    exit_code = None
    if response.get("name") == "run_shell_command":
        text, exit_code, killed = shell_report(text)
        if exit_code is None:
            exit_code = Fields.of(display).exit_code("exitCode")
        if exit_code or killed:
            failed = True
        elif failed is not False:
            exit_code = None
    turn.result(id_of(response), text + by_hook, failed=failed, exit_code=exit_code)


def shell_report(text: str) -> tuple[str, int | None, bool]:
    """The output, the exit code, and whether it was killed. Output may imitate the last fields."""
    body, grouped, rest = text.rpartition("\nProcess Group PGID: ")
    body, notes = (body, rest.partition("\n")[2]) if grouped else (text, "")
    fields = {}
    for name in ("Background PIDs", "Signal", "Exit Code"):
        before, _, last = body.rpartition("\n")
        if before and last.startswith(f"{name}: "):
            body, fields[name] = before, last.removeprefix(f"{name}: ").strip()
    head = _SHELL_HEAD.match(body)
    if not (head or grouped or fields):
        return text, None, False
    output = body[head.end() if head else 0 :].removesuffix("\nError: (none)")
    killed = fields.get("Signal", "") not in (*_NOTHING, "0")
    code = fields.get("Exit Code", "" if killed else "0")  # newer versions leave out a zero
    output = "\n".join(piece for piece in (output, notes.strip()) if piece not in _NOTHING)
    return output, as_exit_code(code), killed
