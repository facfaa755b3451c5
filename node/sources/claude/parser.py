"""Reads one transcript: hands each line to its conversation, and chooses the title."""

import os
import re
from functools import partial
from itertools import islice

import msgspec

from memspace.node.sources.claude.turns import Events, Progress, Thread
from memspace.node.sources.events import Session, Skipped
from memspace.node.sources.kit.json_lines import Checkpoint, NeedsHistory
from memspace.node.sources.kit.lines import read_side_file, read_side_text
from memspace.node.sources.kit.values import Json, as_text
from memspace.node.sources.resumed import COPY_KEY, ID_END

LARGEST_SIDE_FILE = 8 * 2**20
AGENT_PREFIX = "agent-"
_BASE_NAME = re.compile(r"\w[\w.-]*")
_CONVERSATION = frozenset({"user", "assistant", "system", "attachment", "progress"})
_BOOKKEEPING = {
    *("agent-color", "agent-name", "agent-setting", "atis-latch", "attribution-snapshot"),
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape"),
    *("call-started", "content-replacement", "cost-state", "declined-call", "last-prompt"),
    *("file-history-delta", "file-history-snapshot", "mode", "permission-mode", "pr-link"),
    *("tag", "tools-used", "worktree-state"),
}
_WRITER = re.compile(r'"(?:session_id|requestSessionId)": ?"([\w-]+)"')
_REBUILT = re.compile(rf'"{COPY_KEY}": ?{{"from"')
_MOST_ANCESTORS, _HEAD_BYTES = 50, 2**18
_MOST_SUMMARIES = 64
_SUMMARY, _GENERATED, _CUSTOM = 1, 2, 3
"""The ranks of a title."""


class Location:
    """What a transcript's path tells, and the files beside it."""

    def __init__(self, path: str) -> None:
        self._stem = stem = re.sub(r"(?i)\.jsonl\Z", "", path)
        nested = f"{os.sep}subagents{os.sep}" in stem.rpartition(f"{os.sep}projects{os.sep}")[2]
        self._folder = stem.rpartition(f"{os.sep}subagents{os.sep}")[0] if nested else stem
        self.name = os.path.basename(stem)
        """The session's id, or `agent-<id>`. A fork's lines may hold another session's id."""
        self.slug = os.path.basename(os.path.dirname(self._folder))
        self.parent_id = os.path.basename(self._folder) if nested else None
        """The session whose folder holds this subagent."""

    def read_output(self, name: str) -> str:
        """A large tool output, by its base name."""
        path = os.path.join(self._folder, "tool-results", name)
        if not _BASE_NAME.fullmatch(name) or os.path.islink(path):
            return ""
        text = read_side_text(path, LARGEST_SIDE_FILE + 1)
        if len(text) <= LARGEST_SIDE_FILE:
            return text
        whole_lines = text.rpartition("\n")[0]  # half a secret would not be recognised
        return whole_lines and f"{whole_lines}\n[the rest is left out]"

    def descends_from_resumed(self, ancestor: str) -> bool:
        """A fork made after a compaction holds no rebuilt turn, so its ancestors must tell."""
        ancestors = [ancestor]
        for name in filter(_BASE_NAME.fullmatch, islice(ancestors, _MOST_ANCESTORS)):
            path = os.path.join(os.path.dirname(self._stem), f"{name}.jsonl")
            head = "" if os.path.islink(path) else read_side_text(path, _HEAD_BYTES)
            if name.endswith(ID_END) or _REBUILT.search(head):
                return True
            ancestors += sorted({*_WRITER.findall(head)} - {*ancestors})
        return False

    def read_title(self) -> str:
        if self.name.startswith(AGENT_PREFIX):
            path, field = f"{self._stem}.meta.json", "description"
        else:
            path, field = os.path.join(self._stem, "custom-title.json"), "customTitle"
        return "" if os.path.islink(path) else read_side_file(path).text(field)


class _State(Progress):
    parent_id: str | None = None
    title: int = 0
    leaves: list[str] = msgspec.field(default_factory=list)
    """Lines that would make an earlier summary this session's title, should they turn up."""


class Parser:
    def __init__(self, path: str, state: Json | None) -> None:
        self._location = location = Location(path)
        self._new_thread = partial(Thread, location.slug, location.read_output)
        self._resumed = state is not None
        self._state = msgspec.convert(state or {}, _State)
        self._summaries: dict[str, str | None] = dict.fromkeys(self._state.leaves)
        self._events: Events = []
        self._is_subagent = location.name.startswith(AGENT_PREFIX)
        self._sidechains: dict[str, Thread] = {}
        """The subagents of the open turn that write to this file, by the ids of their lines."""
        self._main: Thread | None = None
        self._traced = self._state.fork_of

    def feed(self, line: Json) -> Events:
        kind = as_text(line.get("type"))
        if kind in _BOOKKEEPING:
            return []
        if kind == "queue-operation" and self._main is None:  # a line will repeat it
            return []
        main = self._main or self._begin(line)
        if kind in _CONVERSATION:
            if self._summaries and (line_id := as_text(line.get("uuid"))) in self._summaries:
                if (summary := self._summaries.pop(line_id)) is None:
                    raise NeedsHistory
                self._name(main, summary, _SUMMARY)
            inline = line.get("isSidechain") and not self._is_subagent
            (self._sidechain(main, line) if inline else main).feed(kind, line)
        elif kind == "queue-operation":
            main.queue(line)
        elif kind == "custom-title":
            self._name(main, as_text(line.get("customTitle")), _CUSTOM)
        elif kind == "ai-title":
            self._name(main, as_text(line.get("aiTitle")), _GENERATED)
        elif kind == "summary":
            self._offer_summary(main, as_text(line.get("leafUuid")), as_text(line.get("summary")))
        else:
            main.feed(kind, line)
            main.keep_unknown(line)
            self._events.append(Skipped("unknown line type"))
        if (fork_of := self._state.fork_of) != self._traced and fork_of:
            self._traced = fork_of
            main.turns.session.is_resumed |= self._location.descends_from_resumed(fork_of)
        events = self._events.copy()
        self._events.clear()
        return events

    def finish(self) -> Events:
        if self._main:
            if self._state.title < _CUSTOM:
                self._name(self._main, self._location.read_title(), _CUSTOM)
            self._main.finish()
            self._finish_sidechains()
        return self._events

    def _begin(self, line: Json) -> Thread:
        state, location = self._state, self._location
        session = Session(id=location.name)
        if self._is_subagent:
            named = as_text(line.get("sessionId")) or location.slug
            parent_id = state.parent_id = state.parent_id or location.parent_id or named
            session = Session(id=f"{parent_id}/{location.name}", parent_id=parent_id)
        self._main = self._new_thread(session, self._events, state, self._between_turns)
        return self._main

    def _between_turns(self, can_resume: bool) -> None:
        self._finish_sidechains()
        if can_resume:
            self._state.leaves = list(self._summaries)
            self._events.append(Checkpoint(msgspec.to_builtins(self._state)))

    def _sidechain(self, main: Thread, line: Json) -> Thread:
        """Subagents that run side by side interleave their lines, so follow each one's chain."""
        line_id, parent_id = as_text(line.get("uuid")), as_text(line.get("parentUuid"))
        agent_id = as_text(line.get("agentId"))
        thread = self._sidechains.get(agent_id or parent_id)
        if thread is None and not agent_id and (parent_id or line["type"] != "user"):
            thread = next(reversed(self._sidechains.values()), None)  # a line went missing
        if thread is None:
            name, owner = AGENT_PREFIX + (agent_id or line_id), self._location.name
            session = Session(id=f"{owner}/{name}", parent_id=owner)
            thread = self._new_thread(session, self._events, Progress())
            if fork_of := main.progress.fork_of:
                thread.progress.fork_of = f"{fork_of}/{name}"
        self._sidechains[agent_id or line_id] = thread
        return thread

    def _finish_sidechains(self) -> None:
        for thread in dict.fromkeys(self._sidechains.values()):
            thread.finish()
        self._sidechains.clear()

    def _name(self, main: Thread, title: str, rank: int) -> None:
        if title.strip() and rank >= self._state.title:
            self._state.title, main.turns.session.title = rank, title

    def _offer_summary(self, main: Thread, leaf: str, summary: str) -> None:
        """A summary may describe another session: it counts only if its last line is here."""
        if not leaf or self._state.title > _SUMMARY:
            return
        if main.branches.knows(leaf):
            self._name(main, summary, _SUMMARY)
        elif self._resumed:
            raise NeedsHistory
        else:
            self._summaries[leaf] = summary
            if len(self._summaries) > _MOST_SUMMARIES:
                del self._summaries[next(iter(self._summaries))]
