"""One turn of a rollout, while its lines come in."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from memspace.node.sources.codex import payloads
from memspace.node.sources.codex.payloads import Outcome, Script, without_images
from memspace.node.sources.common.requests import from_codex
from memspace.node.sources.events import Turn
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, TurnBuilder
from memspace.node.sources.kit.values import as_time, describe_arguments
from memspace.origin.record import Part, PartKind

_LONGEST_CONTEXT = 4000


class _Progress(Struct, gc=False):
    shown: str = ""
    answered: bool = False
    reported: Outcome | None = None


class OpenTurn(TurnBuilder):
    """Codex says most things twice, and each is kept once."""

    def __init__(self, key: str, task_id: str, time: datetime | None, cwd: str | None) -> None:
        super().__init__("", key, time, cwd)
        self.task_id = task_id
        self.last_stamp: object = None
        self.undone = False
        self.worked = False
        """Whether the model has answered or anything has run."""
        self.prompt: Part | None = None
        self.prompt_in_event = self.prompt_in_message = False
        self.scripts: dict[str, Script] = {}
        self.processes: dict[str, str] = {}
        """The call behind each process that has not been seen to end."""
        self.polls: dict[str, tuple[OpenTurn, str]] = {}
        """For each read from a running process, the turn and call that started the process."""
        self.input: dict[str, str] = defaultdict(str)
        """What each of the processes was sent."""
        self.user_commands: list[str] = []
        self.behind: dict[int, set[str]] = {}
        """By a call's `id`, the commands that it or its result may show."""
        self.ran: set[str] = set()
        """All that may have run, for a call that reads on from it cannot be told which."""
        self.typed: set[str] = set()
        """The input of processes that cannot be told apart."""
        self.handles: set[str] = set()
        """Its scripts' processes, cells and stored values, by which a later turn may read on."""
        self._said: dict[str, Part] = {}
        self._progress: dict[str, _Progress] = defaultdict(_Progress)

    def ask(self, text: str, *, by_event: bool) -> None:
        """The event has the prompt as it was typed, so it overrules the message."""
        request = from_codex(text)
        if self.prompt is None:
            self.prompt = request
            self._parts.append(self.prompt)
        elif by_event:
            self.prompt.kind, self.prompt.text = request.kind, request.text
        self.prompt_in_event |= by_event
        self.prompt_in_message |= not by_event

    def say_once(self, kind: PartKind, text: str, tool: str | None = None) -> Part:
        """The part that holds the text, be it new or not."""
        text = text.strip()
        part = self._said.get(text)
        if part is None or (part.kind == "thinking") != (kind == "thinking"):
            part = self._said[text] = Part(kind, text, tool=tool)
            if text:
                self._parts.append(part)
        return part

    def context(self, text: str) -> None:
        """Long ones are the same instructions in every session. A cut could halve a secret."""
        if len(text) <= _LONGEST_CONTEXT:
            self.say("context", text)

    def retract_context(self, text: str) -> None:
        last = self.last
        if last and last.kind == "context" and _words(last.text) == _words(text):
            self._parts.pop()

    def script(self, call_id: str, script: Script) -> None:
        self.scripts[call_id] = script
        self._parts.append(script.call)
        self.behind[id(script.call)] = script.commands
        self.ran |= script.commands

    def credit_script(self, tool: str, result: str, called: str = "") -> None:
        """Nothing ties a logged call to its script, so take the likeliest."""
        scripts = [s for s in self.scripts.values() if s.running or s.unlogged[tool] > 0]
        if scripts:
            max(scripts, key=lambda s: (s.running, s.unlogged[tool] > 0)).logged(tool, result)
        for script in scripts:
            script.call.recalled |= payloads.recalls(called)
            script.commands.add(called)

    def tool_call(self, call_id: str, tool: str, arguments: object) -> None:
        text = without_images(describe_arguments(arguments))
        super().tool_call(call_id, tool, payloads.CIPHERTEXT.sub(payloads.ENCRYPTED_MARKER, text))

    def new_call_id(self) -> str:
        return f"#{len(self._parts)}"

    def is_new_request(self, call_id: str) -> bool:
        """False if an event told of the call first. Some providers use one id for every call."""
        if call_id in self.scripts:
            self.scripts[self.new_call_id()] = self.scripts.pop(call_id)
        if call_id in self._calls:
            if not self._progress[call_id].answered:
                return False
            del self._calls[call_id], self._progress[call_id]
        return True

    def shown(self, call_id: str, outcome: Outcome) -> None:
        """Add what the model was shown, which for a slow command comes in pieces."""
        progress = self._progress[call_id]
        progress.shown += outcome.text
        progress.answered = True
        if outcome.process and not progress.reported:
            self.processes[outcome.process] = call_id
        self._settle(call_id, progress.reported or outcome)

    def reported(self, call_id: str, outcome: Outcome) -> None:
        self._progress[call_id].reported = outcome
        self._settle(call_id, outcome)

    def awaits_command(self) -> bool:
        scripts = self.scripts.values()
        return bool(self.processes) or any(s.unlogged["exec_command"] > 0 for s in scripts)

    def build(self) -> Turn:
        self.saw(as_time(self.last_stamp))
        turn = super().build()
        turn.commands_behind = {}
        if self.scripts:
            scripts = {id(script.call): script.parts() for script in self.scripts.values()}
            turn.parts = [kept for part in turn.parts for kept in scripts.get(id(part), [part])]
        commands = None
        for position, part in enumerate(turn.parts if self.behind else ()):
            is_result = part.kind in ("output", "tool_result")
            commands = commands if is_result else self.behind.get(id(part))
            if commands and part.kind != "command":
                turn.commands_behind[position] = commands
        return turn

    def _settle(self, call_id: str, outcome: Outcome) -> None:
        if outcome.declined:
            self.not_run(call_id)
            return
        # Depending on the version, either of the two texts may be the one that was cut short.
        text = max(outcome.text, self._progress[call_id].shown, key=len)
        call, failed = self.call(call_id), outcome.failed
        if call and call.kind == "tool_call":
            text = without_images(text)
        if failed is None and call and call.kind != "command" and not outcome.process:
            failed = False if call.kind == "tool_call" or text.startswith("Success") else None
        if self.processes and not outcome.process:
            self.processes = {p: owner for p, owner in self.processes.items() if owner != call_id}
        code, duration = outcome.exit_code, outcome.duration_ms
        self.result(call_id, text, failed=failed, exit_code=code, duration_ms=duration)
        if call and call.recalled and (result := self._results.get(id(call))):
            result.recalled = True


def _words(prompt: str) -> list[str]:
    return prompt.replace(IMAGE_MARKER, " ").split()
