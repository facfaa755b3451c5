import json
import os
import random

import pytest

from memspace.client import Memory
from memspace.node.sources.otel.spool import Spool
from support.archiving import archive
from support.claude import Transcript
from support.otlp import answering, asking, event, exchange, execution, request, span, text

SESSION = "0199c0de-0000-7000-8000-00000000beef"
NAMED = {"gen_ai.conversation.id": SESSION}
MAKE = {"command": "make test"}


def deliver(memory, *requests):
    """Each is archived, and gone from the spool if it can be, before the next arrives."""
    spool = Spool(memory.history.folder / "otel")
    for each in requests:
        spool.add(json.dumps(each).encode())
        archive(memory)
    return spool.batches()


def turns(memory):
    records = sorted(memory.export(raw=True), key=lambda record: record.time)
    return [[(part.kind, part.text) for part in record.parts] for record in records]


def tokens(memory):
    return memory.history.db.row("SELECT sum(input), sum(cache_read), sum(output) FROM usage")


def agent_run(calls=("call_a", "call_b"), named=NAMED, root=False):
    """One turn, which runs the same command twice."""
    history, spans = [text("user", "earlier"), text("assistant", "ok"), text("user", "fix it")], []

    def add(operation, attributes):
        trace = len(spans) + 1 if root else 1
        spans.append(span(operation, len(spans) + 1, attributes | named, trace=trace, root=root))

    for call, output, code in zip(calls, ("1 failed", "passed"), (2, 0), strict=True):
        add("chat", exchange(history, asking((call, "bash", MAKE))))
        add("execute_tool", execution(call, "bash", MAKE, output, code))
        history += [asking((call, "bash", MAKE)), answering(call, output)]
    add("chat", exchange(history, text("assistant", "fixed")))
    return spans


RUN = [
    ("prompt", "fix it"),
    *[("command", "make test"), ("output", "1 failed")],
    *[("command", "make test"), ("output", "passed")],
    ("reply", "fixed"),
]


@pytest.mark.parametrize("seed", range(8))
def test_spans_in_any_order_and_sent_twice_make_one_turn(memory, seed):
    whole = exchange([text("user", "fix it")], text("assistant", "fixed")) | NAMED
    spans = [*agent_run(named={}), span("invoke_agent", 0, whole, lasts=9, root=True)]
    spans += spans[seed % 6 :][:2]
    if seed:
        random.Random(seed).shuffle(spans)
    assert deliver(memory, *map(request, spans)) == []
    assert turns(memory) == [RUN] and tokens(memory) == (120, 180, 21)
    (record,) = memory.export()
    assert (record.session_id, record.status) == (SESSION, "failure")
    assert [part.exit_code for part in record.parts if part.kind == "command"] == [2, 0]


def test_a_model_may_give_every_call_one_id(memory):
    deliver(memory, *map(request, agent_run(calls=("call_0", "call_0"))))
    assert turns(memory) == [RUN]


def test_calls_that_share_no_trace_are_joined_by_their_tool_calls(memory):
    calls = "call_" + "a" * 24, "call_" + "b" * 24
    deliver(memory, *map(request, agent_run(calls, named={}, root=True)))
    assert turns(memory) == [RUN]


@pytest.mark.parametrize("forgetful", [False, True])
def test_turns_of_one_trace_stay_apart(memory, forgetful):
    history = []
    for second in range(3):
        history = [*([] if forgetful else history), text("user", "again")]
        reply = text("assistant", f"no {second}")
        deliver(memory, request(span("chat", second, exchange(history, reply))))
        history.append(reply)
    assert turns(memory) == [[("prompt", "again"), ("reply", f"no {n}")] for n in range(3)]


def test_a_prompt_is_kept_when_the_answer_was_begun_for_the_model(memory):
    history = [text("user", "as JSON"), text("assistant", "{")]
    deliver(memory, request(span("chat", 1, exchange(history, text("assistant", "}")))))
    assert turns(memory) == [[("prompt", "as JSON"), ("reply", "}")]]


def test_two_programs_may_both_call_a_conversation_1(memory):
    for trace, service in enumerate(["a", "b"], 1):
        told = exchange([text("user", "hi")], text("assistant", "yes"))
        chat = span("chat", 1, told | {"gen_ai.conversation.id": "1"}, trace=trace)
        deliver(memory, request(chat, resource={"service.name": service}))
    assert [record.session_id for record in memory.export()] == ["a/1", "b/1"]


def test_forgetting_leaves_no_trace_and_later_history_does_not_bring_it_back(memory):
    history = [text("user", "the quokka plan")]
    deliver(memory, request(span("chat", 1, exchange(history, text("assistant", "ok")) | NAMED)))
    memory.privacy.forget(next(iter(memory.export())).ref)
    history += [text("assistant", "ok"), text("user", "next")]
    later = span("chat", 2, exchange(history, text("assistant", "yes")) | NAMED, trace=2)
    deliver(memory, request(later))
    assert turns(memory) == [[("prompt", "next"), ("reply", "yes")]]
    files = [path for path in memory.history.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"quokka" in path.read_bytes()]


def test_a_late_result_of_an_excluded_command_stays_out(memory):
    memory.home.config.write_text("[exclude]\ncommands = ['^make']")
    late = {"gen_ai.tool.call.id": "call_a", "gen_ai.tool.call.result": "hidden"}
    deliver(memory, request(agent_run()[0]), request(span("execute_tool", 2, late)))
    assert turns(memory) == [[("prompt", "fix it"), ("context", "[excluded]")]]


def test_message_events_wait_for_their_answer(memory):
    chat = span("chat", 1, {"gen_ai.usage.output_tokens": 7}, root=True)
    history = [("user", "old"), ("assistant", "older"), ("user", "new")]
    events = [event(f"gen_ai.{r}.message", 1, body={"content": c}, of=chat) for r, c in history]
    assert len(deliver(memory, *map(request, events))) == 3 and turns(memory) == []
    choice = event("gen_ai.choice", 1.5, body={"message": {"content": "newer"}}, of=chat)
    assert deliver(memory, request(chat), request(choice)) == []
    assert turns(memory) == [[("prompt", "new"), ("reply", "newer")]] and tokens(memory)[2] == 7


def test_message_events_that_get_no_answer_are_archived_in_the_end(memory):
    asked = event("gen_ai.user.message", 1, body={"content": "anyone?"}, of=span("chat", 1, {}))
    (batch,) = deliver(memory, request(asked))
    os.utime(batch, (1, 1))
    archive(memory)
    assert turns(memory) == [[("prompt", "anyone?")]] and not os.path.exists(batch)


def test_details_on_an_event_and_its_span_count_once(memory):
    told = exchange([text("user", "hi")], text("assistant", "yes"))
    chat = span("chat", 1, {key: value for key, value in told.items() if "messages" not in key})
    told["gen_ai.input.messages"] = [text("user", "hi")]
    details = event("gen_ai.client.inference.operation.details", 1.5, told, of=chat)
    deliver(memory, request(chat), request(details))
    assert turns(memory) == [[("prompt", "hi"), ("reply", "yes")]]
    assert tokens(memory) == (40, 60, 7)


def claude_events(prompt="run it"):
    events = {
        "user_prompt": {"prompt": prompt},
        "tool_result": {"tool_name": "Bash", "tool_input": json.dumps(MAKE), "success": "false"},
        "api_request": {"input_tokens": "5", "cache_read_tokens": 9, "output_tokens": 2},
        "assistant_response": {"response": "it fails"},
    }
    common = {"session.id": SESSION, "prompt.id": "p1", "user.email": "zoe@example.com"}
    return [
        request(event("", n, more | common | {"event.name": name}, f"claude_code.{name}"))
        for n, (name, more) in enumerate(events.items())
    ]


def test_claude_codes_own_events(memory):
    deliver(memory, *reversed(claude_events("<REDACTED>")))
    assert turns(memory) == [[("command", "make test"), ("reply", "it fails")]]
    assert next(iter(memory.export())).status == "failure" and tokens(memory) == (5, 9, 2)


def test_codexs_own_events(memory):
    tool = {
        "tool_name": "exec_command",
        "call_id": "c",
        "arguments": '{"cmd": "ls"}',
        "output": "a",
    }
    usage = {"input_token_count": "50", "cached_token_count": 30, "output_token_count": "4"}
    events = [("user_prompt", {"prompt": "one"}), ("user_prompt", {"prompt": "two"})]
    for n, (name, more) in enumerate([*events, ("tool_result", tool), ("sse_event", usage)]):
        attributes = more | {"event.name": f"codex.{name}", "conversation.id": SESSION}
        deliver(memory, request(event("", n, attributes)))
    second = [("prompt", "two"), ("command", "ls"), ("output", "a")]
    assert turns(memory) == [[("prompt", "one")], second] and tokens(memory) == (20, 30, 4)


def test_geminis_outfile(memory, tmp_path):
    common = {"session.id": SESSION, "prompt_id": "p"}
    events = {"user_prompt": {"prompt": "hi"}, "api_response": {"response_text": "yes"}}
    with open(tmp_path / "telemetry.log", "w") as file:
        for n, (name, more) in enumerate(events.items()):
            head = {
                "event.name": f"gemini_cli.{name}",
                "event.timestamp": f"2026-05-01T10:00:0{n}Z",
            }
            print(json.dumps({"attributes": head | common | more}, indent=2), file=file)
    memory.import_files(tmp_path / "telemetry.log")
    assert turns(memory) == [[("prompt", "hi"), ("reply", "yes")]]


@pytest.mark.parametrize("excluded", [False, True])
def test_a_session_with_a_transcript_is_left_to_its_own_source(memory, home, excluded):
    memory.home.config.write_text(f"[exclude]\nfolders = ['{'/w' if excluded else '/x'}']")
    Transcript(home, SESSION, "/w/orders").prompt("run it").save()
    assert deliver(memory, *claude_events()) == []
    assert [record.source for record in memory.export()] == ([] if excluded else ["claude"])


def test_a_session_that_is_archived_is_not_doubled_by_a_file(memory, home, tmp_path):
    Transcript(home, SESSION, "/w/orders").prompt("run it").save()
    archive(memory)
    (tmp_path / "spans.json").write_text(json.dumps(request(*agent_run())))
    assert memory.import_files(tmp_path / "spans.json").added == 0


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_document_however_it_was_saved(tmp_path, indent, encoding):
    path = tmp_path / "export.txt"
    path.write_text("\n" + json.dumps(request(*agent_run()), indent=indent), encoding, None, "\r\n")
    with Memory() as memory:
        memory.home.config.write_text(f"[sources.otel]\npaths = ['{path}']")
        assert deliver(memory, request(span("GET", 1, {"gen_ai.operation.name": ""}))) == []
        assert turns(memory) == [RUN]


def test_a_damaged_batch_costs_only_itself(memory):
    Spool(memory.history.folder / "otel").add(b'{"resourceSpans": [')
    assert deliver(memory, *map(request, agent_run())) == [] and turns(memory) == [RUN]
    (status,) = (source for source in memory.status().sources if source.name == "otel")
    assert status.skipped == {"request of an unexpected shape": 1}
