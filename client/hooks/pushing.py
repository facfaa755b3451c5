"""Makes the text for one event: only what is new to its session, framed, short and audited."""

import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from memspace.client.api import pushed
from memspace.client.api.recall import Item, count_tokens, cut
from memspace.client.hooks.events import Event
from memspace.client.hooks.told import told_to
from memspace.client.memory import Memory
from memspace.node.access.audit import MASK
from memspace.node.access.places import places_of
from memspace.node.service.request_sync import request_sync
from memspace.node.system.config import read_config
from memspace.node.system.home import Home
from memspace.origin.frame import closed, opening
from memspace.origin.record import Part

BUDGET = 300
_CUTS = (BUDGET, 120, 90, 70, 55, 40)
"""Tokens of an item's text. Past the last, whole items are left out instead."""
_ABOUT = {
    "failure": "the failed command",
    "prompt": "the prompt",
    "compaction": "the compacted session",
    "subagent": "a subagent",
}
_SYNC_SECONDS = 1.0
"""Enough to archive the session that just ended. A longer sync goes on without us."""
_PUSH_SECONDS, _START_SECONDS = 0.4, 0.8
"""For each reply of another device."""


def push(event: Event, open_memory: Callable[[], Memory]) -> str:
    home = Home()
    if not getattr(read_config(home.config).push, event.kind):
        return ""
    if (syncing := request_sync()) and event.kind in ("start", "compaction"):
        with suppress(subprocess.TimeoutExpired):
            syncing.wait(_SYNC_SECONDS)
    wait = _START_SECONDS if event.kind == "start" else _PUSH_SECONDS
    memory = open_memory()
    cwd = event.folder or memory.cwd
    memory = memory.varied(cwd=cwd, places=_places(event, cwd), longest_wait=wait)
    text, items = (_packet if event.kind == "start" else _short)(memory, event)
    if not items:
        return ""
    refs = [item.ref for item in items]
    memory.history.audit.push(event.kind, refs, text.count(MASK), count_tokens(text))
    return text


def _places(event: Event, cwd: str) -> list[str]:
    """An error from a private project stays here, even if the agent stood in another."""
    if event.kind != "failure":
        return []
    return [path for path in places_of([Part("command", event.text)], cwd).paths if path != cwd]


def _packet(memory: Memory, event: Event) -> tuple[str, list[Item]]:
    packet = memory.recall(without_sessions=event.sessions)
    with told_to(event, memory.home) as told:
        if event.is_resumed:
            packet = packet.only(told.lacks)
        told.add(packet.items())
    return closed(packet.text()), packet.items()


def _short(memory: Memory, event: Event) -> tuple[str, list[Item]]:
    if not (offered := _offered(memory, event)):
        return "", []
    with told_to(event, memory.home) as told:
        new = offered if event.kind == "compaction" else [*filter(told.lacks, offered)]
        shown = _fitted(event, new)
        told.add(new if event.kind == "failure" else shown)  # the rest of a fix is no fix
    return _framed(event, shown), shown


def _offered(memory: Memory, event: Event) -> list[Item]:
    context = memory.context
    if event.kind == "failure":
        return pushed.for_failure(
            context, event.text, event.output, event.exit_code, event.sessions
        )
    if event.kind == "prompt":
        return pushed.for_prompt(context, event.text, event.sessions)
    if event.kind == "compaction":
        return pushed.after_compaction(context, event.sessions)
    packet = memory.recall()  # with its parent's decisions
    return [*packet.instructions, *packet.decisions, *packet.facts]


def _fitted(event: Event, items: Sequence[Item]) -> list[Item]:
    def fits(chosen: Sequence[Item]) -> bool:
        return count_tokens(_framed(event, chosen)) <= BUDGET

    for tokens in _CUTS:
        if fits(shortened := [replace(item, text=cut(item.text, tokens)) for item in items]):
            return shortened
    kept: list[Item] = []
    for item in shortened:
        if fits([*kept, item]):
            kept.append(item)
    return kept


def _framed(event: Event, items: Sequence[Item]) -> str:
    return closed("\n".join([opening(_ABOUT[event.kind]), *(item.line() for item in items)]))
