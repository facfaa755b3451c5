"""Records tool calls, which a rollout logs as the model's request, as events, or as both."""

import re

from memspace.node.sources.codex import payloads
from memspace.node.sources.codex.open_turn import OpenTurn
from memspace.node.sources.codex.payloads import Outcome, Script, call_id_of, recalls
from memspace.node.sources.codex.turns import Timeline
from memspace.node.sources.common import tool_calls
from memspace.node.sources.common.tool_calls import command_in, command_line, split_patch
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER
from memspace.node.sources.kit.values import Json, as_object, as_text, describe_arguments, unwrapped
from memspace.origin.record import Part

_SHELLS = frozenset({"exec_command", "shell", "shell_command", "local_shell", "container.exec"})
_HANDLE = re.compile(
    r"""(session|cell)[_ ](?:id|ID)\W{1,6}(\w+)|(?:store|load)\(\s*["'`]([^"'`]+)"""
)


def called(timeline: Timeline, item: Json) -> None:
    if timeline.turn and timeline.turn.is_full and not timeline.turn.has_call(call_id_of(item)):
        timeline.start_turn()
    turn, name = timeline.working(), payloads.tool_name(item)
    call_id = call_id_of(item) or turn.new_call_id()
    if not turn.is_new_request(call_id):
        return
    given = unwrapped(item["arguments"]) if "arguments" in item else item.get("input", "")
    arguments = as_object(given)
    if name in _SHELLS and (command := command_in(arguments)):
        _command(timeline, turn, call_id, command, arguments.get("workdir"))
    elif name == "exec" and isinstance(given, str):
        stored = "load(" in given or "write_stdin" in given
        recalled = _notice_recall(timeline, given) or (stored and timeline.state.has_recalled)
        turn.script(call_id, script := Script(given, recalled=recalled))
        if stored:
            _reads_on(timeline, script.call, script.commands if "write_stdin" in given else set())
        elif "store(" in given:
            turn.handles |= _handles(given)
    elif name == "apply_patch" and (edits := split_patch(as_text(arguments.get("input", given)))):
        turn.edits(call_id, edits)
    elif name != "write_stdin" or not _polls(timeline, call_id, arguments):
        _other_tool(timeline, turn, call_id, name, given)


def called_local_shell(timeline: Timeline, item: Json) -> None:
    turn, action = timeline.working(), as_object(item.get("action"))
    call_id = call_id_of(item) or turn.new_call_id()
    if turn.is_new_request(call_id):
        command = command_line(action.get("command"))
        _command(timeline, turn, call_id, command, action.get("working_directory"))


def answered(timeline: Timeline, item: Json) -> None:
    turn, call_id, output = timeline.working(), call_id_of(item), item.get("output")
    if call_id in turn.scripts:
        turn.scripts[call_id].ended(output)
        turn.handles |= _handles("\n".join(payloads.texts_of(output)))
        return
    outcome = payloads.shown_to_model(output)
    if call_id in turn.polls:
        turn, call_id = turn.polls.pop(call_id)
        outcome.duration_ms = None  # it is only that of the last wait
    elif not turn.has_call(call_id):
        turn = timeline.turn_that_called(call_id) or turn
    if turn.has_call(call_id):
        turn.shown(call_id, outcome)
        if (call := turn.call(call_id)) and call.tool == "wait":  # the rest of a script's output
            turn.handles |= _handles(outcome.text)
    else:
        orphan = turn.say_once("tool_result", payloads.without_images(outcome.text))
        orphan.recalled = timeline.state.has_recalled


def command_began(timeline: Timeline, event: Json) -> None:
    if not timeline.turn_that_called(call_id_of(event)) and not event.get("interaction_input"):
        command = command_line(event.get("command"))
        _command(timeline, timeline.working(), call_id_of(event), command, event.get("cwd"))


def command_ended(timeline: Timeline, event: Json) -> None:
    """This may come any number of turns after the command began."""
    if event.get("source") == "unified_exec_interaction":  # a poll, answered like any call
        return
    call_id = call_id_of(event)
    task_id = as_text(as_object(timeline.line.get("payload")).get("turn_id"))
    if not timeline.turn_that_called(call_id):
        timeline.reopen(call_id)
    owner = timeline.turn_that_called(call_id) or timeline.turn_that_ran(task_id, event)
    turn = owner or timeline.turn_apart(task_id, call_id)
    call_id, outcome = call_id or turn.new_call_id(), payloads.reported(event)
    if not turn.has_call(call_id):
        command = command_line(event.get("command"))
        _command(timeline, turn, call_id, command, event.get("cwd"))
        if event.get("source") == "user_shell":
            turn.user_commands.append(command)
        else:
            turn.credit_script("exec_command", outcome.text, command)
            if turn.typed and (call := turn.call(call_id)):
                turn.behind[id(call)] = set(turn.typed)
    turn.reported(call_id, outcome)
    if not owner:
        timeline.emit_apart(turn)


def user_ran(timeline: Timeline, command: str, outcome: Outcome) -> None:
    """The model's copy of a `!` command. Its event, where there is one, came just before."""
    turn = timeline.turn
    if turn and command in turn.user_commands:
        turn.user_commands.remove(command)
        return
    if turn and turn.worked and not timeline.state.in_task:
        timeline.start_turn()
    turn = timeline.working()
    call_id = turn.new_call_id()
    turn.command(call_id, command)
    turn.reported(call_id, outcome)


def patch_logged(timeline: Timeline, event: Json) -> None:
    turn, outcome = timeline.working(), payloads.reported(event)
    call_id = call_id_of(event) or turn.new_call_id()
    if not turn.has_call(call_id):
        turn.edits(call_id, payloads.edits_in_changes(event.get("changes")))
        turn.credit_script("apply_patch", outcome.text)
    if (outcome.failed is not None or outcome.declined) and turn.has_call(call_id):
        turn.reported(call_id, outcome)


def mcp_ended(timeline: Timeline, event: Json) -> None:
    turn, outcome = timeline.working(), payloads.reported_by_mcp(event)
    call_id = call_id_of(event) or turn.new_call_id()
    if not turn.has_call(call_id):
        call = as_object(event.get("invocation", event))
        name = f"mcp__{as_text(call.get('server'))}__{as_text(call.get('tool'))}"
        _other_tool(timeline, turn, call_id, name, call.get("arguments") or "")
        turn.credit_script("mcp", outcome.text, name)
    turn.reported(call_id, outcome)


def searched_web(timeline: Timeline, item: Json) -> None:
    """The provider runs the search, so there is no result."""
    action = as_object(item.get("action")) or item
    subject = as_text(action.get("query") or action.get("url")) or as_text(item.get("query"))
    text = subject or describe_arguments(as_object(item.get("action")))
    call = timeline.working().say_once("tool_call", text, "web_search")
    call.status = "failure" if item.get("status") == "failed" else "success"


def drew_image(timeline: Timeline, item: Json) -> None:
    text = f"{as_text(item.get('revised_prompt'))}\n{IMAGE_MARKER}"
    timeline.working().say_once("tool_call", text, "image_generation")


def viewed_image(timeline: Timeline, item: Json) -> None:
    """A script's call is logged in no other way."""
    if timeline.turn:
        tool_calls.add_places(timeline.turn, item)


def _command(timeline: Timeline, turn: OpenTurn, call_id: str, command: str, where: object) -> None:
    workdir = payloads.absolute(as_text(where), turn.turn.cwd) if where else ""
    if workdir:
        turn.saw(None, workdir)
    if "patch" in command and (edits := payloads.edits_by_command(command, workdir, turn.turn.cwd)):
        turn.edits(call_id, edits)
    else:
        _notice_recall(timeline, command)
        turn.command(call_id, command)
        turn.ran.add(command)


def _other_tool(timeline: Timeline, turn: OpenTurn, call_id: str, name: str, given: object) -> None:
    tool_calls.add_call(turn, call_id, name, given)
    _notice_recall(timeline, name)
    if name in ("wait", "write_stdin") and (call := turn.call(call_id)):
        call.recalled = timeline.state.has_recalled  # it may be reading on from memspace
        _reads_on(timeline, call, {as_text(as_object(given).get("chars"))} - {""})


def _reads_on(timeline: Timeline, call: Part, typed: set[str]) -> None:
    """The call goes on with something that ran before, but does not say with what."""
    turn, handles = timeline.current(), _handles(call.text)
    earlier = filter(None, map(timeline.turn_that_left, handles - turn.handles))
    for other in (turn, *timeline.waiting, *earlier):
        other.typed |= typed
        turn.ran |= other.ran | typed
    turn.handles |= handles
    turn.behind[id(call)] = turn.ran


def _handles(text: str) -> set[str]:
    if not any(word in text for word in ("session", "cell", "store(", "load(")):
        return set()
    return {f"{kind} {id_ or key}" for kind, id_, key in _HANDLE.findall(text)}


def _polls(timeline: Timeline, call_id: str, arguments: Json) -> bool:
    """Send what `write_stdin` reads to the command that printed it, if that is known."""
    process, turn = str(arguments.get("session_id")), timeline.current()
    if not any(process in owner.processes for owner in (turn, *timeline.waiting)):
        timeline.reopen(f"session {process}")
    for owner in (turn, *timeline.waiting):
        if process in owner.processes:
            turn.polls[call_id] = (owner, owner.processes[process])
            if arguments.get("chars"):
                turn.tool_call(call_id, "write_stdin", arguments["chars"])
                owner.input[process] += as_text(arguments["chars"])
                started = owner.call(owner.processes[process])
                commands = owner.behind.setdefault(
                    id(started), {started.text} if started else set()
                )
                commands.add(owner.input[process].replace("\r", "\n"))
                turn.behind[id(turn.call(call_id))] = commands
            return True
    return False


def _notice_recall(timeline: Timeline, text: str) -> bool:
    found = recalls(text)
    timeline.state.has_recalled |= found
    return found
