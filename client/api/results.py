"""What the interfaces do with a result: say what it lacks, and go on from one of its refs."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.client.api.sets import Missing
from memspace.node.access.audit import MASK
from memspace.node.access.choices import forgetting_stamp
from memspace.origin.answer import Answer
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.origin import Where
from memspace.origin.query import MOST_HITS, build_query
from memspace.origin.reach import Fetch
from memspace.origin.record import Record
from memspace.origin.ref import Ref

FORGOTTEN = "Nothing is archived here: the history that was here has been forgotten."

_JUST_NOW = timedelta(minutes=2)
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


def is_empty(context: Context) -> bool:
    """Whether this machine holds no history, and not merely none that the caller may see."""
    return not context.peer and not context.history.masked_reader().workspace_ids()


def all_is_forgotten(context: Context) -> bool:
    return is_empty(context) and bool(forgetting_stamp(context.history.choices))


def missing_members(context: Context, members: Sequence[Ref], answer: Answer) -> list[Missing]:
    """Those that a search within them could not look at, as against those that did not match."""

    def without_hit(refs: Sequence[Ref], found: Answer) -> list[Ref]:
        held = {(hit.ref.session, n) for hit in found.hits for n in (hit.ref.number, None)}
        return [ref for ref in refs if (ref.session, ref.number) not in held]

    registry, missing = context.registry(), []
    if doubtful := without_hit(members, answer):  # one search spares a call for each
        listed = registry.search(build_query(within=doubtful, limit=MOST_HITS), Where())
        doubtful = without_hit(doubtful, listed)
    for ref in doubtful:
        try:
            registry.fetch(Fetch(ref=ref.at(ref.number), limit=1))
        except NotFound as error:
            missing.append(Missing(ref, str(error)))
    return missing


def asking_sessions(context: Context) -> list[str]:
    """Refs of the local sessions whose last word, just now, is a call to memspace.

    MCP does not say which session is asking, but the agent's own transcript does.
    """
    if context.is_importing:
        return []
    return [
        str(record.ref.at())
        for record in context.reader().just_written(datetime.now(UTC) - _JUST_NOW)
        for last in [[part for part in record.parts if part.kind != "context"][-3:]]
        if any(part.recalled and part.status == "unknown" for part in last)
    ]


def last_command(context: Context, shells: Sequence[str]) -> Ref:
    """The last one run on this device, memspace's own aside."""
    here = context.where(f"{context.device}/*")
    for hit in context.registry().search(build_query(sources=shells, limit=1), here).hits:
        return hit.ref
    raise NotFound("No command is recorded yet. Start recording with `memspace setup`.")


def resumption(context: Context, ref: Ref) -> Resumption:
    """For a subagent's work, that of the session that started it."""
    session = context.show(ref.at(ref.number), limit=1).session
    if session.source not in _COMMANDS:
        raise NotFound(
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
        here=device == context.device,
    )


def _starting_folder(context: Context, earliest: Record) -> str | None:
    """The session's own where it is known, since its first record may have been forgotten."""
    # A record's masks also cover bare repeats, which redacting the session's folder would miss.
    if earliest.ref.device != context.device or MASK in (earliest.cwd or ""):
        return earliest.cwd
    return context.reader().starting_folder(earliest.ref.session) or earliest.cwd


def _quoted(text: str) -> str:
    """fish reads a backslash inside single quotes, so each stands outside them."""
    return "\\\\".join(shlex.quote(piece) if piece else "" for piece in text.split("\\")) or "''"


def _quoted_folder(folder: str) -> str:
    if folder == "~" or folder.startswith("~/"):
        return f"~/{_quoted(folder[2:])}" if folder[2:] else "~"
    return _quoted(f"./{folder}" if folder.startswith("-") else folder)
