"""Cuts one conversation, a person's or a subagent's, into turns, through rewinds and forks."""

import re
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct, structs

from memspace.node.sources.claude import messages
from memspace.node.sources.claude.messages import SYNTHETIC, Line, OpenTurn
from memspace.node.sources.claude.queued import Queue
from memspace.node.sources.claude.speakers import Said
from memspace.node.sources.common.tool_calls import add_places
from memspace.node.sources.common.turn_tree import Branches, Node
from memspace.node.sources.events import Event, Rewound, Session, Skipped
from memspace.node.sources.kit.json_lines import Checkpoint, NeedsHistory
from memspace.node.sources.kit.turn_builder import model_call, timed_key
from memspace.node.sources.kit.values import Json, as_object, as_text, as_time, first_text
from memspace.node.sources.resumed import COPY_KEY, continued_in

Events = list[Event | Checkpoint]

_MOST_UNATTRIBUTED = 16
_NOT_IN_SLUG = re.compile(r"[^A-Za-z0-9]")
_MOST_AWAITED = 16
_MOST_EARLY = 100
_SHELL_CALL = "!"
_MAY_REWIND = ("prompt", "builtin", "shell", "plan")
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Progress(Struct, omit_defaults=True):
    """All that a thread needs to go on from the first line of a turn."""

    turns: int = 0
    awaited: list[str] = []
    """The calls and responses of closed turns that a later line may still add to."""
    fork_of: str | None = None
    past_copies: bool = False
    placed: bool = False
    announced: list[str] = []


class TurnEmitter:
    """Emits finished turns, each under the session that it first happened in.

    A fork starts with copies, but marks only responses: an unanswered turn waits for one.
    """

    def __init__(self, session: Session, slug: str, progress: Progress, events: Events) -> None:
        self.session = session
        self.progress = progress
        self._slug = slug
        self._events = events
        self._unattributed: list[OpenTurn] = []
        self._told = structs.replace(session, fork_of=progress.fork_of)

    @property
    def announced(self) -> bool:
        return self.session.id in self.progress.announced

    @property
    def up_to_date(self) -> bool:
        return self.announced and not self._unattributed

    def close(self, turn: OpenTurn) -> None:
        if turn.needs:
            return
        self._unattributed.append(turn)
        if turn.copy_of:
            for held in self._unattributed:
                held.copy_of = held.copy_of or turn.copy_of
        elif turn.answered or len(self._unattributed) > _MOST_UNATTRIBUTED:
            self.progress.past_copies = True
        if turn.copy_of or self.progress.past_copies:
            self.flush()

    def rewind(self, left: list[Node], entered: list[Node]) -> None:
        self.flush()
        for nodes, abandoned in ((left, True), (entered, False)):
            if keys := [node.key for node in nodes if node.key]:
                self._events.append(Rewound(keys, abandoned, self.session.id))

    def flush(self) -> None:
        while self._unattributed:
            self.emit(self._unattributed.pop(0))
        if self.announced:
            self._announce()

    def emit(self, turn: OpenTurn) -> None:
        built = turn.build()
        turn.emitted = True
        if not (built.parts or built.calls):
            return
        self._announce()
        if turn.copy_of:
            built.session_id, built.copied = turn.copy_of, True
            if turn.copy_of not in self.progress.announced:
                self.progress.announced.append(turn.copy_of)
                self._events.append(Session(id=turn.copy_of, cwd=self._start_of(built.cwd)))
        else:
            turn.node.key = built.key
        self._events.append(built)

    def _announce(self) -> None:
        session = structs.replace(self.session, fork_of=self.progress.fork_of)
        if self.announced and session == self._told:
            return
        self._told = structs.replace(session)
        if session.parent_id or session.fork_of:
            session.cwd = self._start_of(session.cwd)
        if not self.announced:
            self.progress.announced.append(session.id)
        self._events.append(session)

    def _start_of(self, cwd: str | None) -> str | None:
        """A subagent or a copy may begin after a `cd`, below where its session started."""
        if cwd is None:
            return None
        above, below = cwd[: len(self._slug)], cwd[len(self._slug) :]
        moved = below.startswith(("/", "\\")) and _NOT_IN_SLUG.sub("-", above) == self._slug
        return above if moved else cwd


class Thread:
    def __init__(
        self,
        slug: str,
        read_output: Callable[[str], str],
        session: Session,
        events: Events,
        progress: Progress,
        between_turns: Callable[[bool], None] = lambda can_resume: None,
    ) -> None:
        """`between_turns` is told whether reading could resume at the current line."""
        self.turns = TurnEmitter(session, slug, progress, events)
        self.branches = Branches(resumed=progress.turns > 0)
        self._id = session.id
        self._is_subagent = session.parent_id is not None
        self._read_output = read_output
        self._events = events
        self._between_turns = between_turns
        self.progress = progress
        self._awaited: dict[str, OpenTurn | None] = dict.fromkeys(progress.awaited)
        self._turn: OpenTurn | None = None
        self._early: list[Json] = []
        self._queue = Queue(self.turns.emit)

    def feed(self, kind: str, raw: Json) -> None:
        line, turn = Line(raw), self._turn
        if line.cwd and not self.progress.placed:
            self.turns.session.cwd, self.progress.placed = line.cwd, True
        if turn and (line.uuid, line.timestamp) in turn.seen:
            return
        if COPY_KEY in raw:
            self._pass_over_copy(line)
        elif kind == "user":
            self._user(line)
        elif kind == "assistant":
            self._assistant(line)
        elif kind == "system" and raw.get("subtype") == "compact_boundary":
            self._start(line, rewinds=False).expects_summary = True
            self.branches.add_message(as_text(raw.get("logicalParentUuid")), None)
            self.branches.add_message(line.uuid, None)
        else:
            self.branches.add_aside(line.uuid, line.parent_uuid)
            if kind == "attachment":
                self._attachment(line, as_object(raw.get("attachment")))
            elif kind == "system" and turn:
                turn.add_context(as_text(raw.get("content")))

    def queue(self, line: Json) -> None:
        self._queue.feed(line, self._turn)

    def keep_unknown(self, line: Json) -> None:
        if self._turn:
            self._turn.add_unknown(line)
        elif len(self._early) < _MOST_EARLY:
            self._early.append(line)

    def finish(self) -> None:
        self._close()
        self.turns.flush()

    def _pass_over_copy(self, line: Line) -> None:
        self.branches.add_aside(line.uuid, line.parent_uuid)
        place = continued_in(messages.content_text(line.message.get("content")))
        self.turns.session.continues = place or self.turns.session.continues

    def _user(self, line: Line) -> None:
        blocks = messages.blocks_of(line.message.get("content"))
        if any(block.get("type") == "tool_result" for block in blocks):
            self._results(line, blocks)
            return
        said = messages.read_user_line(line.raw, blocks)
        if said.kind not in ("compaction", "shell_output"):
            self._queue.repeated(said, starts_turn=True)
        turn = self._turn
        if said.kind == "context":
            self.branches.add_aside(line.uuid, line.parent_uuid)
            if turn:
                self._say(turn, said)
            return
        awaited = said.kind == "compaction" and turn is not None and turn.expects_summary
        if turn is None or not (awaited or said.kind == "shell_output"):
            turn = self._start(line, rewinds=said.kind in _MAY_REWIND)
            if self._is_subagent and said.text == "Warmup":
                turn.needs = "tool call"
            elif said.kind == "builtin":
                turn.needs = "response"
        turn.expects_summary = False
        if self.progress.turns == 1 and not turn.answered and said.kind == "compaction":
            # Forks leave this field as it was, so it names the session that wrote the summary.
            turn.copy_of = self._note_origin(as_text(line.raw.get("session_id"))) or turn.copy_of
        self._take(turn, line)
        self._say(turn, said)

    def _say(self, turn: OpenTurn, said: Said) -> None:
        if said.kind == "context":
            turn.add_context(said.text)
        elif said.kind == "shell":
            turn.command(_SHELL_CALL, said.text)
        elif said.kind == "shell_output":
            turn.result(_SHELL_CALL, said.text)
        else:
            typed = said.kind in ("prompt", "builtin") and not self._is_subagent
            turn.say("prompt" if typed else "summary", said.text)
            turn.say("prompt", said.feedback)
        for text in said.injected:
            turn.add_context(text)

    def _results(self, line: Line, blocks: list[Json]) -> None:
        turn = self._turn or self._start_unprompted(line)
        self._take(turn, line)
        details = as_object(line.raw.get("toolUseResult"))
        for block in blocks:
            if block.get("type") != "tool_result":
                self._beside_result(turn, line, block)
                continue
            call_id = as_text(block.get("tool_use_id"))
            caller = turn if turn.has_call(call_id) else self._owner(call_id, turn)
            caller.unsettled.pop(call_id, None)
            messages.add_result(caller, block, details, self._read_output)
            if caller.emitted:
                self.turns.emit(caller)

    def _beside_result(self, turn: OpenTurn, line: Line, block: Json) -> None:
        said = messages.read_user_line(line.raw, block)
        if said.kind == "prompt" and block.get("type") == "text" and not self._is_subagent:
            self._queue.repeated(said, starts_turn=False)
            self._say(turn, said)
        else:
            turn.add_context(messages.content_text(block))

    def _assistant(self, line: Line) -> None:
        message_id, turn = as_text(line.message.get("id")), self._turn
        requester = self._note_origin(as_text(line.raw.get("requestSessionId")) or line.forked_from)
        model = line.message.get("model")
        own = not requester and model != SYNTHETIC
        if turn is None or (own and turn.copy_of):
            turn = self._start_unprompted(line)
        elif turn.is_full and (not message_id or message_id != turn.last_response):
            turn = self._start(line, rewinds=False)
        if own:
            turn.answered = True
        elif requester and not turn.answered:
            turn.copy_of = requester
        time = self._take(turn, line)
        if unknown_blocks := turn.add_response(line):
            self._events.append(Skipped("unknown content block", unknown_blocks))
        response_id = message_id or as_text(line.raw.get("requestId"))
        payer = self._owner(response_id, turn)
        counts = map(as_object(line.message.get("usage")).get, _USAGE)
        payer.bill_if_any(model_call(response_id or f"line {len(turn.seen)}", model, time, counts))
        if payer is turn:
            turn.last_response = response_id
        elif payer.emitted:
            self.turns.emit(payer)

    def _attachment(self, line: Line, attachment: Json) -> None:
        kind, turn = as_text(attachment.get("type")), self._turn
        if kind == "queued_command":
            said = messages.read_user_line(attachment, attachment.get("prompt"))
            if said.kind != "context" and attachment.get("commandMode", "prompt") != "prompt":
                said = said._replace(kind="notice")
            self._queue.repeated(said, starts_turn=False)
            if turn is None or turn.needs:
                turn = self._start(line, rewinds=False)
            self._take(turn, line)
            self._say(turn, said)
        elif turn and kind.startswith("hook_"):
            turn.add_context(messages.content_text(attachment.get("content")))
        elif turn and kind in ("file", "directory"):
            add_places(turn, {"path": first_text(attachment, "filename", "path")}, line.cwd)

    def _take(self, turn: OpenTurn, line: Line) -> datetime | None:
        """Give a line its place in the turn and the tree, and heed any sign that it is a copy."""
        turn.seen.add((line.uuid or str(len(turn.seen)), line.timestamp))
        self.branches.add_message(line.uuid, line.parent_uuid)
        self._note_origin(as_text(line.raw.get("sessionId")))
        if line.forked_from and not (turn.answered or turn.copy_of):
            turn.copy_of = self._note_origin(line.forked_from)
        return turn.stamp(line)

    def _note_origin(self, session_id: str) -> str | None:
        """A line that names another session makes this one its fork."""
        if not session_id or session_id == self._id or self._is_subagent:
            return None
        self.progress.fork_of = session_id
        return session_id

    def _owner(self, awaited_id: str, default: OpenTurn) -> OpenTurn:
        owner = self._awaited.get(awaited_id, default)
        if owner is None:
            raise NeedsHistory
        return owner

    def _start_unprompted(self, line: Line) -> OpenTurn:
        turn = self._start(line, rewinds=False)
        if self._is_subagent:  # without a task, only its work tells it from a warm-up
            turn.needs = "tool call"
        return turn

    def _start(self, line: Line, rewinds: bool) -> OpenTurn:
        # A fork's copy keeps both; the time keeps apart sessions whose ids are not random.
        key = timed_key(line.uuid or f"{self._id}/{self.progress.turns}", as_time(line.timestamp))
        parent_id = line.parent_uuid if rewinds and "parentUuid" in line.raw else None
        left, entered = self.branches.start_turn(key, parent_id)
        self._close()
        if left or entered:
            self.turns.rewind(left, entered)
        self.progress.awaited = list(self._awaited)
        repeated = bool(self.branches.tip.key)
        self._queue.next_turn()
        self._between_turns(self.turns.up_to_date and not repeated and self._queue.is_empty)
        self.progress.turns += 1
        turn = self._turn = OpenTurn(self._id, key, self.branches.tip)
        while self._early:
            turn.add_unknown(self._early.pop(0))
        return turn

    def _close(self) -> None:
        turn, self._turn = self._turn, None
        if turn is None:
            return
        self.turns.close(turn)
        for awaited_id in filter(None, (*turn.unsettled, turn.last_response)):
            self._awaited[awaited_id] = turn
            if len(self._awaited) > _MOST_AWAITED:
                del self._awaited[next(iter(self._awaited))]
