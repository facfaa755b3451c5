"""The session-start hook: a host's JSON in, the recall packet out in the form that it injects."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from memspace.client.hosts.catalog import HOSTS, NESTED_REPLY
from memspace.node.service.request_sync import request_sync
from memspace.node.sources.common.tool_calls import path_of
from memspace.node.sources.kit.values import Json, as_object, first_text
from memspace.origin.ref import session_key

_INPUT_SECONDS = 1.0
_SYNC_SECONDS = 1.0
"""Enough to archive the session that just ended. A longer sync goes on without us."""
_LOGIN_SECONDS = 2.0
"""For ssh. A silent host must not use up the time that the whole packet has."""
_LONGEST_INPUT = 1 << 20


def session_start(host: str) -> str:
    """What to print, which is nothing when there is nothing to recall."""
    syncing = request_sync()
    event = _read_event()
    from memspace.client.memory import Memory

    if syncing:
        with suppress(subprocess.TimeoutExpired):
            syncing.wait(_SYNC_SECONDS)
    memory = Memory(cwd=_project_folder(event), agent=True)
    if not memory.home.stands_alone:
        memory.devices.state.peers.logins.longest_wait = _LOGIN_SECONDS
    packet = memory.recall(without_sessions=_starting_session(event))
    return _reply(host, packet.text()) if packet.items() else ""


def _reply(host: str, text: str) -> str:
    hook = HOSTS[host].hook if host in HOSTS else None
    if not hook or not hook.reply:
        return f"{text}\n"
    nested = {"hookEventName": "SessionStart", "additionalContext": text}
    return json.dumps({key: nested if key == NESTED_REPLY else text for key in hook.reply}) + "\n"


def _project_folder(event: Json) -> str | None:
    """Cursor runs a user's hooks in its own folder, and names the project in `workspace_roots`."""
    roots = event.get("workspace_roots")
    folder = next(iter(roots), None) if isinstance(roots, list) else None
    return path_of(folder or event.get("cwd"))


def _starting_session(event: Json) -> list[str]:
    """As a ref under each source, since some hosts also run the hooks of others."""
    session_id = first_text(event, "session_id", "sessionId", "conversation_id")
    return [f"{name}/{session_key(name, session_id)}" for name in HOSTS if session_id]


def _read_event() -> Json:
    """Standard input may be a terminal, or a pipe that is never closed."""
    events: SimpleQueue[Json] = SimpleQueue()
    if not os.isatty(0):
        threading.Thread(target=lambda: events.put(_read_json()), daemon=True).start()
        with suppress(Empty):
            return events.get(timeout=_INPUT_SECONDS)
    return {}


def _read_json() -> Json:
    data = b""
    with suppress(OSError):
        while len(data) < _LONGEST_INPUT and (piece := os.read(0, _LONGEST_INPUT)):
            data += piece
            with suppress(ValueError, RecursionError):
                return as_object(json.loads(data))
    return {}
