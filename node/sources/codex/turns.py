"""Opens, keys, closes and rewinds the turns of one rollout."""

import re
from copy import copy
from datetime import datetime, timedelta
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memspace.node.sources.codex import payloads
from memspace.node.sources.codex.open_turn import OpenTurn
from memspace.node.sources.codex.payloads import Thread
from memspace.node.sources.events import Event, Rewound, Session
from memspace.node.sources.kit.json_lines import Checkpoint, NeedsHistory
from memspace.node.sources.kit.values import Json, as_count, as_text, as_time
from memspace.origin.record import Part

_SORTS_BY_TIME = re.compile(r"[\da-f]{8}-[\da-f]{4}-7")
_COPYING_TAKES = timedelta(seconds=1)
_REMEMBERED_TURNS = 32
_LONGEST_WAIT = 16
"""For how many turns a running command holds the checkpoint back."""


class State(Struct):
    """What is carried from one turn to the next, and so into a checkpoint."""

    lineage: list[Thread]
    """The file's own thread, then those whose turns it copied, nearest first."""
    introduced: bool = False
    started: datetime | None = None
    copied_at: datetime | None = None
    first_own_ordinal: int = 0
    cwd: str | None = None
    model: str | None = None
    turns: int = 0
    in_task: bool = False
    task_id: str = ""
    turns_in_task: int = 0
    recent: list[tuple[str, bool]] = []
    """Each standing turn's key (empty for a copy), and whether it had a prompt."""
    recent_is_partial: bool = False
    has_usage_records: bool = False
    token_totals: list[int] | None = None
    inherits_totals: bool = False
    has_recalled: bool = False
    handles: set[int] = set()
    """Digests of those that finished turns left. To read on from one takes its turn."""

    def author_of(self, task_id: str, ended: datetime | None) -> Thread:
        """A fork's copy has no end marker and new timestamps, but it keeps its task ids."""
        own = self.lineage[0]
        if len(self.lineage) == 1:
            return own
        if _SORTS_BY_TIME.match(task_id) and _SORTS_BY_TIME.match(own.id):
            return next((t for t in self.lineage if t.id < task_id), self.lineage[-1])
        in_burst = ended and self.copied_at and ended - self.copied_at <= _COPYING_TAKES
        return self.lineage[1] if in_burst else own


class Timeline:
    def __init__(self, thread_id: str, undone_from: int | None, state: Json | None) -> None:
        """`thread_id` is from the file's name. A rewind undid the ordinals from `undone_from`."""
        self.state = msgspec.convert(state, State) if state else State([Thread(thread_id)])
        sessions = (Session(id=thread.id, cwd=thread.cwd) for thread in self.state.lineage)
        self.events: list[Event | Checkpoint] = [*sessions]
        self.line: Json = {}
        self.turn: OpenTurn | None = None
        self.waiting: list[OpenTurn] = []
        """Closed turns with a command that may yet end."""
        self._undone_from = undone_from
        self._resumed = bool(state)
        self._waited = 0
        self._left_by: dict[str, OpenTurn] = {}

    def introduce(self, meta: Json) -> None:
        """The first `session_meta` is the file's own. Those right after it came with a copy."""
        state = self.state
        thread, session = payloads.describe_thread(meta, state.lineage[0].id)
        written = as_time(self.line.get("timestamp"))
        if not state.introduced and not state.turns:
            state.introduced, state.lineage, state.cwd = True, [thread], thread.cwd
            state.started = as_time(meta.get("timestamp")) or written
            state.first_own_ordinal = as_count(meta.get("subagent_history_start_ordinal"))
            state.inherits_totals = bool(meta.get("history_base") or state.first_own_ordinal)
            self.events = [session]
        elif not state.turns and all(thread.id != known.id for known in state.lineage):
            state.lineage.append(thread)
            state.copied_at, state.cwd = written, thread.cwd or state.cwd
            self.events.append(session)

    def set_context(self, payload: Json) -> None:
        self.state.model = as_text(payload.get("model")) or self.state.model
        if cwd := as_text(payload.get("cwd")):
            self.move_to(cwd)

    def rename(self, event: Json) -> None:
        own, name = self.state.lineage[0].id, as_text(event.get("thread_name"))
        if name and event.get("thread_id", own) == own:
            self.events.append(Session(id=own, title=name))

    def move_to(self, cwd: str) -> None:
        own, turn = self.state.lineage[0], self.turn
        self.state.cwd = cwd
        if own.cwd is None:
            own.cwd = cwd
            self.events.append(Session(id=own.id, cwd=cwd))
        if turn and not turn.worked:
            turn.turn.cwd = cwd
        elif turn and self.state.in_task:
            turn.saw(None, cwd)

    def current(self) -> OpenTurn:
        return self.turn or self._open()

    def working(self) -> OpenTurn:
        """The open turn, stretched to this line."""
        turn = self.current()
        turn.worked = True
        turn.last_stamp = self.line.get("timestamp") or turn.last_stamp
        return turn

    def start_task(self, event: Json) -> None:
        state, task_id = self.state, as_text(event.get("turn_id"))
        self._close()
        # Early versions numbered their tasks from one in every process.
        task_id = task_id if len(task_id) >= 32 else ""
        if task_id != state.task_id:
            state.task_id, state.turns_in_task = task_id, 0
        state.in_task = True
        self.start_turn()

    def start_turn(self) -> OpenTurn:
        self._close()
        self._waited += 1
        self._release(everything=self._waited > _LONGEST_WAIT)
        if not self.waiting:
            self._waited = 0
            recent = self.state.recent[-_REMEMBERED_TURNS:]
            partial = self.state.recent_is_partial or len(recent) < len(self.state.recent)
            small = replace(self.state, recent=recent, recent_is_partial=partial)
            self.events.append(Checkpoint(msgspec.to_builtins(small)))
        return self._open()

    def turn_apart(self, task_id: str, call_id: str) -> OpenTurn:
        """A turn of its own, for a command that ended long after the turn that ran it."""
        time = as_time(self.line.get("timestamp"))
        return OpenTurn(f"{task_id}:{call_id}", task_id, time, self.state.cwd)

    def emit_apart(self, turn: OpenTurn) -> None:
        if self.turn:  # so that the order is the same however the file is read
            self._emit(self.turn, final=False)
        self._emit(turn, final=True)

    def note_ordinal(self, turn: OpenTurn) -> None:
        if self._undone_from is not None:
            turn.undone = as_count(self.line.get("ordinal")) >= self._undone_from

    def turn_that_called(self, call_id: str) -> OpenTurn | None:
        turns = (self.turn, *self.waiting)
        return next((turn for turn in turns if turn and turn.has_call(call_id)), None)

    def turn_that_left(self, handle: str) -> OpenTurn | None:
        """A finished one, however long ago."""
        if handle not in self._left_by and _digest(handle) in self.state.handles and self._resumed:
            raise NeedsHistory
        return self._left_by.get(handle)

    def reopen(self, handle: str) -> None:
        """The turn that left a process running waits for it again."""
        turn = self.turn_that_left(handle)
        if turn and turn.processes and turn not in self.waiting:
            self.waiting.append(turn)

    def turn_that_ran(self, task_id: str, event: Json) -> OpenTurn | None:
        """For a command with no call of its own: a script's, a person's, or one long forgotten."""
        current = self.turn
        scripts = current.scripts.values() if current and current.task_id == task_id else ()
        if event.get("source") != "user_shell" and not any(script.running for script in scripts):
            for turn in self.waiting:
                if turn.task_id == task_id and turn.scripts:
                    return turn
        latest = current.task_id if current else self.state.task_id
        return None if len(task_id) >= 32 and latest and task_id != latest else self.working()

    def roll_back(self, event: Json) -> None:
        self._close()
        self._release(everything=True)
        keys, recent, prompts = [], self.state.recent, as_count(event.get("num_turns"))
        while prompts and recent:
            key, prompted = recent.pop()
            keys += [key] if key else []
            prompts -= prompted
        if prompts and self.state.recent_is_partial:
            raise NeedsHistory
        if keys:
            self.events.append(Rewound(keys[::-1]))

    def finish(self) -> list[Event | Checkpoint]:
        self.events = []
        self._close()
        self._release(everything=True)
        return self.events

    def _open(self) -> OpenTurn:
        state = self.state
        time = as_time(self.line.get("timestamp")) or state.started
        task_id = state.task_id if state.in_task else ""
        if task_id:
            key = f"{task_id}:{state.turns_in_task}"
            state.turns_in_task += 1
        else:
            key = f"{state.lineage[0].id}:{state.turns}:{time.timestamp() if time else 0:.3f}"
        state.turns += 1
        self.turn = OpenTurn(key, task_id, time, state.cwd)
        self.note_ordinal(self.turn)
        return self.turn

    def _close(self) -> None:
        turn, self.turn = self.turn, None
        if turn:
            waits = turn.awaits_command()
            own = self._emit(turn, final=not waits)
            self.state.recent.append((turn.turn.key if own else "", turn.prompt is not None))
            if waits:
                self.waiting.append(turn)
            else:
                self._keep_handles(turn)

    def _release(self, *, everything: bool) -> None:
        for turn in [each for each in self.waiting if everything or not each.awaits_command()]:
            self.waiting.remove(turn)
            self._emit(turn, final=True)
            self._keep_handles(turn)

    def _keep_handles(self, turn: OpenTurn) -> None:
        running = (f"session {process}" for process in turn.processes)
        for handle in (*turn.handles, *running, *turn.processes.values()):
            self._left_by[handle] = turn
            self.state.handles.add(_digest(handle))

    def _emit(self, turn: OpenTurn, *, final: bool) -> bool:
        """Whether the turn was told as one of this thread's own."""
        built = turn.build()
        author = self.state.author_of(turn.task_id, built.ended)
        copied = author is not self.state.lineage[0]
        if copied and not turn.task_id:  # it could never be matched with its original
            return False
        if not built.calls and all(part.kind == "context" for part in built.parts):
            return False
        if not final:
            built = replace(built, parts=list(map(copy, built.parts)), places=[*built.places])
        if (
            author.subagent and turn.prompt and turn.prompt.kind == "prompt"
        ):  # another agent wrote it
            task = Part("tool_call", turn.prompt.text, tool="task")
            built.parts = [task if part == turn.prompt else part for part in built.parts]
        if built.cwd and built.cwd != author.cwd and built.cwd not in built.places:
            built.places.append(built.cwd)
        built.session_id, built.copied = author.id, copied
        built.branch, built.commit = author.branch, author.commit
        self.events.append(built)
        if turn.undone and not copied:
            self.events.append(Rewound([built.key]))
        return not copied


def _digest(handle: str) -> int:
    return crc32(handle.encode(errors="replace"))
