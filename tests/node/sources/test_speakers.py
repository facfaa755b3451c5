"""Who said what, in the tools other than Claude Code."""

import json

import pytest

from memspace.node.sources.kit.turn_builder import TurnBuilder
from support.archiving import archived, found, texts, tokens
from support.codex import START, Rollout, id_at
from support.sources import WRITERS

CWD = "/home/dev/code/orders"
NOT_RUN = ("context", "[not run]")


def begin(source, home):
    return WRITERS[source](home, id_at(START), CWD).prompt("Tidy the shed")


def shape(record):
    return [(part.kind, part.text) for part in record.parts if part.text != "<turn-context/>"]


def settled(tool, text, **outcome):
    turn = TurnBuilder("s", "k", None, None)
    turn.tool_call("1", tool, "which?")
    turn.result("1", text, **outcome)
    call, *rest = turn.build().parts
    return call.status, [(part.kind, part.text) for part in rest]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        (
            "question",
            'User has answered your questions: "A?"="Tin", "B?"="no, oak". You can now go.',
        ),
        ("request_user_input", '{"answers":{"a":{"answers":["Tin","user_note: no, oak"]}}}'),
        ("ask_user", '{"answers":{"0":"Tin","1":"no, oak"}}'),
        (
            "ask_user_question",
            "User has provided the following answers:\n\n**A**: Tin\n**B**: no, oak",
        ),
        ("vscode_askQuestions", '{"answers":{"A":{"selected":["Tin"],"freeText":"no, oak"}}}'),
    ],
)
def test_answers_follow_their_result_if_the_tool_asks(tool, result):
    answers = [("prompt", "Tin"), ("prompt", "no, oak")]
    assert settled(tool, result, failed=False) == ("success", [("tool_result", result), *answers])
    assert settled("web_fetch", result, failed=False) == ("success", [("tool_result", result)])


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("ask_user", "User selected: Tin"),
        (
            "AskQuestion",
            "User questions responses:\nQuestion a: Tin\nQuestion b: No answer provided",
        ),
        (
            "AskQuestion",
            "User questions responses:\nQuestion a: Selected option(s) x, y\n"
            "Question b: Selected option(s) other, freeform: Tin",
        ),
        ("clarify", 'question: "A?"\nuser_response: "Tin"'),
        ("exit_plan_mode", "Plan rejected. User feedback: Tin\n\nThe plan is stored at: /p.md"),
    ],
)
def test_a_single_answer(tool, result):
    assert settled(tool, result, failed=False)[1][1:] == [("prompt", "Tin")]


@pytest.mark.parametrize(
    ("error", "after"),
    [
        ("The user rejected this tool call. User feedback: use tin", ("prompt", "use tin")),
        ("[Operation Cancelled] Reason: User did not allow tool call", NOT_RUN),
        (
            'exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }',
            NOT_RUN,
        ),
        ("Permission to run tool denied by user", NOT_RUN),
    ],
)
def test_a_rejection_counts_only_for_a_call_that_did_not_run(error, after):
    assert settled("any", error, failed=True) == ("unknown", [after])
    assert settled("any", error, failed=False) == ("success", [("tool_result", error)])
    assert settled("any", error, exit_code=1) == ("failure", [("tool_result", error)])


def test_opencode_feedback(home, memory):
    chat = begin("opencode", home).command("rm -r shed", "", None)
    error = (
        "The user rejected permission to use this specific tool call with the following feedback"
    )
    chat.messages[-1]["parts"][0]["state"] |= {
        "status": "error",
        "error": f"{error}: only the tins",
    }
    chat.save()
    (record,) = archived(memory)
    assert shape(record)[1:] == [("command", "rm -r shed"), ("prompt", "only the tins")]
    assert record.status == "unknown"


@pytest.mark.parametrize("source", ["codex", "copilot", "cursor", "goose", "vscode"])
def test_a_declined_call_neither_ran_nor_failed(source, home, memory):
    chat = begin(source, home)
    if source == "codex":
        chat.call("exec_command", {"cmd": "rm x"}, "exec command rejected by user", call_id="c")
        chat.ran("c", "rm x", exit_code=-1, status="declined")
    elif source == "copilot":
        call = chat.call("bash", {"command": "rm x"})
        chat.add(
            "tool.execution_complete", toolCallId=call, success=False, error={"code": "denied"}
        )
    elif source == "cursor":
        chat.call("run_terminal_cmd", {"command": "rm x"}, {"rejected": True})
    elif source == "goose":
        chat.command("rm x", "The user has declined to run this tool. DO NOT attempt it again.", 0)
    else:
        chat.respond({"kind": "toolInvocationSerialized", "isConfirmed": {"type": 0}})
    chat.save()
    *_, call, mark = archived(memory)[0].parts
    assert (call.status, call.exit_code, mark.kind, mark.text) == ("unknown", None, *NOT_RUN)


def test_steering_beside_a_result(home, memory):
    gemini, qwen = (begin(source, home).command("ls", "a", 0) for source in ("gemini", "qwen"))
    hint = "User steering update:\n<user_input>\nspare the rake\n</user_input>"
    gemini.lines[-1]["content"].insert(0, {"text": hint})
    hint = "\n[User message received during tool execution]: spare the hoe"
    qwen.lines[-1]["message"]["parts"].append({"text": hint})
    gemini.save(), qwen.save()
    ends = sorted(shape(record)[-1] for record in archived(memory))
    assert ends == [("prompt", "spare the hoe"), ("prompt", "spare the rake")]


def test_codex_delegation_plan_and_subagent(home, memory):
    task = "<codex_delegation>\n<input>{}</input>\n</codex_delegation>"
    chat = Rollout(home, id_at(START), CWD).prompt(task.format("Add the ferry page."))
    chat.reply("Added.").prompt("PLEASE IMPLEMENT THIS PLAN:\n# Port the timetable\n\n- Copy it.")
    chat.reply("Ported.").prompt("rename it to boats").reply("Renamed.").save()
    chat.subagent(id_at(START, "sub"), "Review the ferry page.").command("cat ferry.html").save()
    titles = {record.title for record in archived(memory)}
    written = {"Add the ferry page.", "Port the timetable", "Review the ferry page."}
    assert titles == {*written, "rename it to boats"}
    assert texts(memory, "prompt") == ["rename it to boats"]


def test_cursors_build_button(home, memory):
    words = "Implement the plan as specified, it is attached for your reference. Do NOT edit it."
    begin("cursor", home).reply("A plan.").prompt(f"Shed shelves\n\n{words}").save()
    assert shape(archived(memory)[1]) == [("summary", "Shed shelves")]


def vscode_round(chat, *calls):
    """Each call is its name, its arguments and the pieces of its result."""
    made = [
        {"id": f"c{n}", "name": c[0], "arguments": json.dumps(c[1])} for n, c in enumerate(calls)
    ]
    trees = ({"children": [{"children": [{"text": text} for text in c[2:]]}]} for c in calls)
    results = {f"c{n}": {"content": [{"value": {"node": tree}}]} for n, tree in enumerate(trees)}
    result = {"metadata": {"toolCallRounds": [{"toolCalls": made}], "toolCallResults": results}}
    result["usage"] = {"promptTokens": 900, "completionTokens": 30}
    chat.edits.append({"kind": 1, "k": ["requests", chat.last, "result"], "v": result})


def test_vscode_results_usage_and_buttons(home, memory):
    chat = begin("vscode", home)
    for tool in ("copilot_findTextInFiles", "vscode_editFile_internal", "copilot_readFile"):
        chat.respond({"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": "other"})
    hidden = ("run_in_terminal", {"command": "vault read x"}, "sealed")
    vscode_round(chat, hidden, ("grep_search", {}, "no match"), ("read_file", {}, "oak\n", "tin"))
    chat.prompt("@agent Try Again").edits[-1]["v"][0]["confirmation"] = "Try Again"
    chat.save()
    results = [(p.tool, p.text) for p in archived(memory)[0].parts if p.kind == "tool_result"]
    assert results == [("copilot_findTextInFiles", "no match"), ("copilot_readFile", "oak\ntin")]
    assert shape(archived(memory)[0])[-2:] == [("command", "vault read x"), ("output", "sealed")]
    assert texts(memory, "prompt") == ["Tidy the shed"]
    assert tokens(memory) == (900, 30, 0)
    assert found(memory, "oak")


def test_gooses_tokens_of_thought_are_one_part(home, memory):
    chat = begin("goose", home).reply("Ten.")
    tokens = [{"type": "thinking", "thinking": text} for text in ("Well", ",", " ", "coiled")]
    chat.messages[-1]["content"][:0] = tokens
    chat.save()
    assert texts(memory, "thinking") == ["Well, coiled"]
