"""How each agent reopens a session of its own, or starts with a conversation from elsewhere."""

import json
import os
import re
import shlex
import shutil
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from memspace.client.api import rebuilt
from memspace.client.resuming import transcripts
from memspace.client.resuming.conversation import Said, Step, as_text
from memspace.node.sources.catalog import entry_of
from memspace.node.sources.resumed import BRIEF_NAME, ID_END, opening
from memspace.node.system.home import write_private
from memspace.origin.errors import MemspaceError
from memspace.origin.ref import Ref

REOPENING = {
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
_REBUILT = {"claude": transcripts.for_claude, "codex": transcripts.for_codex}
_BRIEFED = {
    "copilot": "copilot --session-id {id} --add-dir {folder} --interactive {prompt}",
    "cursor": "cursor-agent {prompt}",
    "gemini": "gemini --session-id {id} --include-directories {folder} -i {prompt}",
    "goose": "goose run --interactive --text {prompt}",
    "opencode": "opencode --prompt {prompt}",
    "pi": "pi {prompt}",
    "qwen": "qwen --session-id {id} --include-directories {folder} -i {prompt}",
}
TARGETS = (*_REBUILT, *_BRIEFED)
_INLINING = ("gemini", "qwen")
"""They put a file that is named with `@` into the message. The others read it."""
_NAMED_FILES = {"claude": 0, "codex": 0, "copilot": 0, "gemini": 8, "pi": 0, "qwen": 0}
"""A transcript's path holds the session's id, or so many of its first characters."""
_SESSION_BYTES, _BRIEF_BYTES = 160_000, 18_000
"""About 50,000 tokens, and what an agent reads of a file at once."""
_BRIEF_KEPT_SECONDS = 7 * 86400


class Start(NamedTuple):
    argv: list[str]
    session_id: str | None


def room_in(agent: str) -> int:
    return _SESSION_BYTES if agent in _REBUILT else _BRIEF_BYTES


def reopening(agent: str, session_id: str) -> list[str]:
    return [*REOPENING[agent].split(), session_id]


def has_transcript(agent: str, session_id: str, state: Path) -> bool:
    """In the agent's own folders. A database is taken to hold it."""
    entry = entry_of(agent)
    roots = filter(os.path.exists, entry.roots(state))
    paths = (file.path for root in roots for file in entry.load().find(root))
    if agent not in _NAMED_FILES:
        return any(paths)
    # Elsewhere a folder of that name holds only its subagents, and may outlast it.
    end = r"[./\\]" if agent == "copilot" else "[._]"
    named = re.compile(rf"[-_/\\]{re.escape(session_id[: _NAMED_FILES[agent] or None])}{end}")
    return any(map(named.search, paths))


def start(
    agent: str, steps: Sequence[Step], notice: str, turns: Sequence[Ref], cwd: str, state: Path
) -> Start:
    """Writes what the agent needs to go on after the `turns`, and is told the `notice`."""
    last = turns[-1]
    session_id = str(uuid.uuid4())[: -len(ID_END)] + ID_END
    notice = f"{opening(last)}\n\n{notice}"
    if agent in _REBUILT:
        told = [*steps, Said("user", notice), Said("assistant", "Ready to go on.")]
        path, lines = _REBUILT[agent](told, session_id, cwd, last)
        text = "".join(f"{json.dumps(line, separators=(',', ':'))}\n" for line in lines)
        _write_new(entry_of(agent).roots(state)[0] / path, text, turns, state)
        return Start(reopening(agent, session_id), session_id)
    # Any user of the machine can read a command's arguments, so they only name the brief.
    _remove_old(state / rebuilt.BRIEFS)
    brief = state / rebuilt.BRIEFS / session_id / BRIEF_NAME
    _write_new(brief, f"{notice}\n\n# The session so far\n\n{as_text(steps)}\n", turns, state)
    named = "@" + re.sub(r"[ ,;!?()\[\]{}'\"&$]", r"\\\g<0>", brief.as_posix())
    prompt = (
        f"{opening(last)} Read its hand-off brief, say in a few lines where the work stands, "
        f"and wait for me: {named if agent in _INLINING else brief}"
    )
    words = _BRIEFED[agent].split()
    argv = [word.format(id=session_id, folder=brief.parent, prompt=prompt) for word in words]
    return Start(argv, session_id if "{id}" in words else None)


def shell_command(argv: Sequence[str], cwd: str | None) -> str:
    # Either may be a peer's words, and will be pasted into a shell.
    if argv[-1].startswith("-") or not all(text.isprintable() for text in (*argv, cwd or "")):
        raise MemspaceError("This session's id or folder is not safe to put in a command.")
    command = " ".join(map(_quoted, argv))
    return f"cd {_quoted_folder(cwd)} && {command}" if cwd else command


def _write_new(path: Path, text: str, turns: Sequence[Ref], state: Path) -> None:
    """Its name holds a new UUID, so it replaces nothing."""
    try:
        for folder in reversed(path.parents):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
        write_private(path, text.encode(errors="replace"))
        rebuilt.remember(state, path, turns)
    except OSError as error:
        raise MemspaceError(
            f"Cannot write to {path.parent}: {error.strerror}. Mend that, and resume again."
        ) from None


def _remove_old(briefs: Path) -> None:
    for folder in briefs.glob("*"):
        if folder.stat().st_mtime < time.time() - _BRIEF_KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def _quoted(text: str) -> str:
    """fish reads a backslash inside single quotes, so each stands outside them."""
    return "\\\\".join(shlex.quote(piece) if piece else "" for piece in text.split("\\")) or "''"


def _quoted_folder(folder: str) -> str:
    if folder == "~" or folder.startswith("~/"):
        return f"~/{_quoted(folder[2:])}" if folder[2:] else "~"
    return _quoted(f"./{folder}" if folder.startswith("-") else folder)
