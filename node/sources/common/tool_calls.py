"""Tells commands and edits from other calls, and finds the places where a call worked."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from memspace.node.sources.kit import values
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder, diff_of
from memspace.node.sources.kit.values import Json, as_object, as_objects, as_text, first_text
from memspace.node.system.paths import is_absolute, resolve

_HEADER = re.compile(r"[ \t]*\*\*\* (Add|Update|Delete) File: *(\S.*)")
_MOVE = "*** Move to:"
_SHELL = re.compile(
    r"(?:developer__|local_|power)?shell|bash|pwsh|terminal|run_(?:terminal_|shell_)?c\w*d(?:_v\d)?"
)
# Any other tool that may run its `command`, such as an MCP server's.
_MAY_RUN = re.compile(
    r"(?<![a-z])(?:(?:power)?shell|(?:ba|z|pw|s)sh|terminal|exec(?:ute)?|run|process|monitor)"
    r"(?![a-z])"
)
_INTERPRETER = re.compile(r"(?i)(?:.*[/\\])?(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?")
_SCRIPT_FLAGS = ("-c", "-lc", "-ic", "-command", "/c")
_EDITOR = re.compile(
    r"(?:developer__)?(?:create|write|(?:multi_?|notebook)?edit|(?:apply_?)?patch|text_editor"
    r"|(?:str_?|search_?)?replace(?:_editor)?|code_action"
    r"|(?:streaming_)?(?:edit|create|write)_file(?:_v\d)?)"
)
_PLACE = re.compile(
    r"(?:path|file|file_?name|dir|director(?:y|ie)|folder|cwd|ur[il]|root|glob|resource)s?$"
    r"|^(?:cd|include|source|destination)$|(?:glob|include|file)_?pattern",
    re.IGNORECASE,
)
_names_place = lru_cache(maxsize=1024)(_PLACE.search)
_RUNS = ("shell", "may run")
_NEVER_PLACES = {"command", "description", "timeout"}  # most calls have no more, and are spared
_LONGEST_PATH = 4096
_COMMANDS = ("command", "command_line", "commandLine", "CommandLine", "cmd", "full_command")
_PATHS = (
    *("file_path", "filePath", "path", "notebook_path"),
    *("target_file", "targetFile", "relativeWorkspacePath"),
)
_OLD = ("old_string", "oldString", "old_str", "old_text", "oldText", "before")
_NEW = (
    *("new_string", "newString", "new_str", "new_text", "newText", "new_source", "after"),
    *("contents", "content", "file_text", "new_content", "code_edit", "streamingContent"),
)
_WRAPPING = {"type", "annotations", "_meta", "uri", "mimeType", "signature"}


class FileEdit(NamedTuple):
    path: str
    """As written, so it may be relative."""
    diff: str


def split_patch(patch: str) -> list[FileEdit]:
    """The files that OpenAI's `*** Begin Patch` format touches, in order."""
    sections: list[tuple[str, str, list[str]]] = []
    body: list[str] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        # Within an update, an indented marker is a line of the file being edited.
        quoted = line.startswith(" ") and bool(sections) and sections[-1][0] == "Update"
        if not quoted and (header := _HEADER.match(line)):
            body = []
            sections.append((header[1], header[2].strip(), body))
        elif not quoted and line.strip() == "*** End Patch":
            body = []
        elif line != "*** End of File":
            body.append(line)
    return [edit for section in sections for edit in _edits(*section)]


def moved(old_path: str, new_path: str, diff: str) -> list[FileEdit]:
    """A move belongs to the history of both names."""
    return [FileEdit(old_path, f"[moved to {new_path}]"), FileEdit(new_path, diff)]


def deleted(path: str) -> FileEdit:
    return FileEdit(path, "[deleted]")


def _edits(action: str, path: str, body: list[str]) -> list[FileEdit]:
    if action == "Delete":
        return [deleted(path)]
    if body and body[0].startswith(_MOVE) and body[0].removeprefix(_MOVE).strip():
        return moved(path, body[0].removeprefix(_MOVE).strip(), "\n".join(body[1:]).rstrip("\n"))
    return [FileEdit(path, "\n".join(body).rstrip("\n"))]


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
    return values.describe_arguments(content)


def words_of(content: object) -> str:
    """For a tool whose blocks are text or images, with fields of its own beside them."""
    texts = (
        IMAGE_MARKER if "image" in as_text(block.get("type")) else as_text(block.get("text"))
        for block in as_objects(content if isinstance(content, list) else [content])
    )
    return as_text(content) or "\n".join(filter(None, texts))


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


def add_call(
    turn: TurnBuilder, call_id: str, tool: str, arguments: object, cwd: str | None = None
) -> None:
    """Add a command, edits or a plain tool call. The arguments may be JSON in a string.

    `cwd` is where the call was made, if the agent may have left the turn's own directory.
    """
    arguments = values.unwrapped(arguments)
    fields, role = as_object(arguments), _role_of(tool)
    if role == "shell" and not fields:
        fields = {"command": arguments}
    if role in _RUNS and (command := command_in(fields)):
        if role == "may run":
            turn.tool_call(call_id, tool, {k: v for k, v in fields.items() if k not in _COMMANDS})
        turn.command(call_id, command)
    elif role == "edit" and (edits := edits_in(arguments)):
        turn.edits(call_id, edits)
        if all(is_absolute(edit.path) for edit in edits):
            return  # its parts name its places
    elif role == "delete" and (path := first_text(fields, *_PATHS)):
        turn.edit(call_id, *deleted(path))
    else:
        turn.tool_call(call_id, tool or "tool", arguments or "")
    if not fields.keys() <= _NEVER_PLACES:
        add_places(turn, with_glob(tool, fields), cwd)


@lru_cache(maxsize=1024)
def _role_of(tool: str) -> str:
    name = tool.lower()
    if _SHELL.fullmatch(name):
        return "shell"
    if _EDITOR.fullmatch(name):
        return "edit"
    if name in ("delete", "delete_file", "delete_path"):
        return "delete"
    return "glob" if name in ("glob", "find") else "may run" if _MAY_RUN.search(name) else ""


def runs_commands(tool: str) -> bool:
    return _role_of(tool) in _RUNS


def with_glob(tool: str, fields: Json) -> Json:
    """A `pattern` names files only for a tool that finds them by name."""
    return fields | {"glob": fields.get("pattern")} if _role_of(tool) == "glob" else fields


def add_places(turn: TurnBuilder, arguments: object, cwd: str | None = None) -> None:
    """Exclusions and private workspaces rest on these, so a doubtful one counts."""
    for place in places_in(arguments):
        turn.saw(None, resolve(place, cwd) if cwd and not is_absolute(place) else place)


def places_in(value: object, named: bool = False) -> Iterator[str]:
    """Every path at any depth, known by the name of its argument. It may be relative."""
    if isinstance(value, list):
        for item in value:
            yield from places_in(item, named)
    elif isinstance(value, dict) and not (named and "scheme" in value):
        for name, item in value.items():
            if (is_place := bool(_names_place(name))) or isinstance(item, dict | list):
                yield from places_in(item, is_place)
    elif named and isinstance(value, str) and "://" not in value:
        if 0 < len(value) < _LONGEST_PATH and "\n" not in value and "\0" not in value:
            yield os.path.expanduser(value)
    elif named and (path := path_of(value)):
        yield path


def command_in(fields: Json) -> str:
    return next(filter(None, map(command_line, map(fields.get, _COMMANDS))), "")


def command_line(command: object) -> str:
    """The script inside `bash -lc SCRIPT`; any other argument list as one would type it."""
    if not isinstance(command, list):
        return as_text(command)
    words = [str(word) for word in command]
    if len(words) > 2 and words[-2].lower() in _SCRIPT_FLAGS and _INTERPRETER.fullmatch(words[0]):
        return words[-1]
    if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
        return f"apply_patch <<'PATCH'\n{words[1]}\nPATCH"
    return words[0] if len(words) == 1 else shlex.join(words)


def edits_in(arguments: object) -> list[FileEdit]:
    """What a call to an editing tool changes: by a patch, by replacements or by a whole text."""
    fields = as_object(arguments)
    patch = as_text(arguments) or first_text(fields, "patchText", "patch", "input")
    if patch and (edits := split_patch(patch)):
        return edits
    diffs = [
        diff_of(first_text(change, *_OLD), first_text(change, *_NEW))
        for change in as_objects(fields.get("edits")) or [fields]
        if any(isinstance(change.get(name), str) for name in (*_OLD, *_NEW))
    ]
    path = first_text(fields, *_PATHS)
    diff = "\n".join(filter(None, diffs)) or as_text(fields.get("diff"))
    return [FileEdit(path, diff)] if path and (diffs or diff) else []
