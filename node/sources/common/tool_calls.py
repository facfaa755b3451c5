"""Tells commands and edits from other calls, for tools whose names for them keep changing."""

import re
from urllib.parse import unquote, urlsplit

from memspace.node.sources.common.patches import FileEdit, deleted, split_patch
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder, diff_of
from memspace.node.sources.kit.values import (
    as_object,
    as_objects,
    as_text,
    describe_arguments,
    first_text,
    unwrapped,
)
from memspace.node.system.paths import is_absolute

_SHELL = re.compile(
    r"(?:developer__|local_|power)?shell|bash|pwsh|terminal|run_(?:terminal_)?c\w*d(?:_v\d)?"
)
_EDITOR = re.compile(
    r"(?:developer__)?(?:create|write|(?:multi_?)?edit|(?:str|search)_?replace(?:_editor)?"
    r"|text_editor|(?:streaming_)?(?:edit|create|write)_file(?:_v\d)?|code_action"
    r"|(?:apply_?)?patch)"
)
_PATHS = ("file_path", "filePath", "path", "target_file", "targetFile", "relativeWorkspacePath")
_OLD = ("old_string", "oldString", "old_str", "old_text", "before")
_NEW = (
    *("new_string", "newString", "new_str", "new_text", "after"),
    *("contents", "content", "file_text", "new_content", "code_edit", "streamingContent"),
)
_WRAPPING = {"type", "annotations", "_meta", "uri", "mimeType", "signature"}


def text_of(content: object, depth: int = 4) -> str:
    """The words in a string, a block or a list of blocks."""
    if isinstance(content, str) or content is None or not depth:
        return as_text(content)
    if isinstance(content, list):
        return "\n".join(filter(None, (text_of(item, depth - 1) for item in content)))
    block = as_object(content)
    if "Image" in block or block.get("type") in ("image", "audio") or "blob" in block:
        return IMAGE_MARKER
    for name in ("text", "Text", "value", "content", "resource"):
        if name in block and block.keys() - {name} <= _WRAPPING:
            return text_of(block[name], depth - 1)
    return describe_arguments(content)


def path_of(uri: object) -> str | None:
    """The absolute path in a URI, written as text or as VS Code's object."""
    if isinstance(uri, str):
        try:
            parts = urlsplit(uri)
        except ValueError:
            return None
        if len(parts.scheme) < 2:
            return uri if is_absolute(uri) else None
        uri = {"scheme": parts.scheme, "authority": parts.netloc, "path": unquote(parts.path)}
    fields = as_object(uri)
    path, scheme = first_text(fields, "path", "fsPath"), fields.get("scheme", "file")
    if scheme not in ("file", "vscode-remote") or not is_absolute(path):
        return None
    if scheme == "file" and fields.get("authority") and not path.startswith("\\"):
        return f"//{fields['authority']}{path}"
    return path[1:] if re.match(r"/[A-Za-z]:", path) else path


def add_call(turn: TurnBuilder, call_id: str, tool: str, arguments: object) -> None:
    """Add a command, edits or a plain tool call. The arguments may be JSON in a string."""
    arguments = unwrapped(arguments)
    fields, name = as_object(arguments), tool.lower()
    path, command = first_text(fields, *_PATHS), first_text(fields, "command", "command_line")
    if command and _SHELL.fullmatch(name):
        turn.command(call_id, command)
    elif _EDITOR.fullmatch(name) and (edits := edits_in(arguments)):
        for edit in edits:
            turn.edit(call_id, *edit)
    elif path and name in ("delete", "delete_file", "delete_path"):
        turn.edit(call_id, *deleted(path))
    else:
        turn.tool_call(call_id, tool or "tool", arguments or "")
    for place in (path, first_text(fields, "cwd", "cd", "workdir", "working_directory")):
        if is_absolute(place):
            turn.saw(None, place)


def edits_in(arguments: object) -> list[FileEdit]:
    """What a call to an editing tool changes: by a patch, by replacements or by a whole text."""
    fields = as_object(arguments)
    patch = as_text(arguments) or first_text(fields, "patchText", "patch", "input")
    if edits := split_patch(patch):
        return edits
    diffs = [
        diff_of(first_text(change, *_OLD), first_text(change, *_NEW))
        for change in as_objects(fields.get("edits")) or [fields]
        if any(isinstance(change.get(name), str) for name in (*_OLD, *_NEW))
    ]
    path = first_text(fields, *_PATHS)
    diff = "\n".join(filter(None, diffs)) or as_text(fields.get("diff"))
    return [FileEdit(path, diff)] if path and (diffs or diff) else []
