"""The command that reopens a session in the tool that wrote it."""

import shlex

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.node.access.audit import MASK
from memspace.origin.errors import MemspaceError
from memspace.origin.record import Record
from memspace.origin.ref import Ref

_COMMANDS = {
    "claude": "claude --resume",
    "codex": "codex resume",
    "copilot": "copilot --resume",
    "cursor": "cursor-agent --resume",
    "gemini": "gemini --resume",
    "goose": "goose session --resume --session-id",
    "hermes": "hermes --resume",
    "opencode": "opencode --session",
    "pi": "pi --session",
    "qwen": "qwen --resume",
}


class Resumption(Struct, kw_only=True):
    command: str
    """Quoted for a POSIX shell."""
    device: str
    here: bool
    """False means that it must be run on `device`."""


def resumption(context: Context, ref: Ref) -> Resumption:
    """For a subagent's work, that of the session that started it."""
    session = context.show(ref.at(ref.number), limit=1).session
    if session.source not in _COMMANDS:
        raise MemspaceError(
            f"No command reopens a {session.source} session. Read it with `memspace show`."
        )
    key = session.parent or session.ref.session
    opened = context.show(
        Ref(session.ref.device, session.ref.workspace, session.source, key), limit=1
    )
    session_id, cwd = opened.session.session_id, _starting_folder(context, opened.records[0])
    # Both may be a peer's words, and will be pasted into a shell.
    if session_id.startswith("-") or not all(t.isprintable() for t in (session_id, cwd or "")):
        raise MemspaceError("This session's id or folder is not safe to put in a command.")
    command = f"{_COMMANDS[session.source]} {_quoted(session_id)}"
    device = opened.session.ref.device
    return Resumption(
        command=f"cd {_quoted_folder(cwd)} && {command}" if cwd else command,
        device=device,
        here=device == context.devices.name,
    )


def _starting_folder(context: Context, earliest: Record) -> str | None:
    """The session's own where it is known, since its first record may have been forgotten."""
    # A record's masks also cover bare repeats, which redacting the session's folder would miss.
    if earliest.ref.device != context.devices.name or MASK in (earliest.cwd or ""):
        return earliest.cwd
    return context.reader().starting_folder(earliest.ref.session) or earliest.cwd


def _quoted(text: str) -> str:
    """fish reads a backslash inside single quotes, so each stands outside them."""
    return "\\\\".join(shlex.quote(piece) if piece else "" for piece in text.split("\\")) or "''"


def _quoted_folder(folder: str) -> str:
    if folder == "~" or folder.startswith("~/"):
        return f"~/{_quoted(folder[2:])}" if folder[2:] else "~"
    return _quoted(f"./{folder}" if folder.startswith("-") else folder)
