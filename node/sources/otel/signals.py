"""Reads an OTLP request's spans and events into steps: the GenAI conventions', and agents' own."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from memspace.node.sources.events import ModelCall
from memspace.node.sources.kit import values
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER, model_call, unknown_text
from memspace.node.sources.kit.values import Json, as_integer, as_object, as_objects, as_text
from memspace.node.sources.otel.turns import UNIQUE_ID_LENGTH, Step, StepKind, ToolUse, structured
from memspace.origin.record import Part, PartKind

_LATEST = 2**63 - 2**32
CHOICE = "gen_ai.choice"
MESSAGE_EVENTS = {f"gen_ai.{r}.message": r for r in ("system", "user", "assistant", "tool")}
_DETAILS = "gen_ai.client.inference.operation.details"
_CALLS = ("chat", "generate_content", "text_completion")
_AGENTS = ("invoke_agent", "invoke_workflow")
_NO_CONVERSATION = ("embeddings", "create_agent", "retrieval", "execute_tool")
_MEDIA = ("blob", "file", "uri", "image", "image_url", "input_audio")
_CALL_PARTS = ("tool_call", "server_tool_call")
_RESULT_PARTS = ("tool_call_response", "server_tool_call_response")
_SOURCES = {"claude_code": "claude", "codex": "codex", "gemini_cli": "gemini"}
_WITHHELD = ("", "<REDACTED>", "[REDACTED]")


class Signal(Struct):
    """A span, or an event. Times are nanoseconds since 1970, and 0 when missing."""

    name: str
    attributes: Json
    resource: Json
    start: int
    end: int
    trace: str = ""
    span: str = ""
    is_span: bool = False
    is_root: bool = False
    failed: bool = False
    body: object = None

    def text(self, *keys: str) -> str:
        """The first of these attributes that is set, here or on the resource."""
        found = (place.get(key) for key in keys for place in (self.attributes, self.resource))
        return next((str(v) for v in found if type(v) in (str, int) and v != ""), "")

    def count(self, *keys: str) -> int:
        return values.as_count(self.text(*keys))


def signals_in(request: Json) -> Iterator[Signal]:
    for resource, span in _items(request, "resourceSpans", "scopeSpans", "spans"):
        start, status = _nanoseconds(span.get("startTimeUnixNano")), as_object(span.get("status"))
        attributes, name = _attributes(span.get("attributes")), as_text(span.get("name"))
        end = max(start, _nanoseconds(span.get("endTimeUnixNano")))
        failed = status.get("code") in (2, "STATUS_CODE_ERROR") or "error.type" in attributes
        trace, own, parent = (_id(span.get(key)) for key in ("traceId", "spanId", "parentSpanId"))
        signal = Signal(name, attributes, resource, start, end, trace, own, failed=failed)
        signal.is_span, signal.is_root = True, not parent
        yield signal
        for event in as_objects(span.get("events")):
            yield _event(span | event | {"attributes": event.get("attributes")}, resource)
    for resource, record in _items(request, "resourceLogs", "scopeLogs", "logRecords"):
        yield _event(record, resource)
    attributes = as_object(request.get("attributes"))
    name = as_text(attributes.get("event.name"))
    if name.startswith("gemini_cli."):  # its outfile holds the SDK's own objects, not OTLP
        time = _nanoseconds(attributes.get("event.timestamp"))
        yield Signal(name, attributes, {}, time, time)


def _items(request: Json, resources: str, scopes: str, items: str) -> Iterator[tuple[Json, Json]]:
    for group in as_objects(request.get(resources)):
        resource = _attributes(as_object(group.get("resource")).get("attributes"))
        for scope in as_objects(group.get(scopes)):
            yield from ((resource, item) for item in as_objects(scope.get(items)))


def _event(record: Json, resource: Json) -> Signal:
    attributes, body = _attributes(record.get("attributes")), _value(record.get("body"))
    places = record.get("eventName"), attributes.get("event.name"), record.get("name"), body
    names = [name for name in places if isinstance(name, str) and name]
    times = record.get("timeUnixNano"), attributes.get("event.timestamp")
    time = next(filter(None, map(_nanoseconds, (*times, record.get("observedTimeUnixNano")))), 0)
    # Claude Code's `event.name` lacks the prefix that its body has.
    name = next((name for name in names if "." in name and " " not in name), "")
    trace, span = _id(record.get("traceId")), _id(record.get("spanId"))
    return Signal(name, attributes, resource, time, time, trace, span, body=body)


def _id(value: object) -> str:
    text = as_text(value).lower()[:64]
    return text if text.strip("0") else ""


def _nanoseconds(value: object) -> int:
    number = as_integer(value)
    if number is None and (time := values.as_time(value)):
        number = round(time.timestamp() * 1e6) * 1000
    return number if number and 0 < number < _LATEST else 0


def _attributes(pairs: object) -> Json:
    return {as_text(pair.get("key")): _value(pair.get("value")) for pair in as_objects(pairs)}


def _value(typed: object) -> object:
    match typed:
        case {"stringValue": value} | {"boolValue": value} | {"doubleValue": value}:
            return value
        case {"intValue": value}:
            return as_integer(value)
        case {"arrayValue": array}:
            return [_value(item) for item in as_objects(as_object(array).get("values"))]
        case {"kvlistValue": pairs}:
            return _attributes(as_object(pairs).get("values"))
    return None


def step_for(signal: Signal, kind: StepKind) -> Step:
    session = signal.text("gen_ai.conversation.id", "session.id", "conversation.id")
    if session and len(session) < UNIQUE_ID_LENGTH and (service := signal.text("service.name")):
        session = f"{service}/{session}"
    return Step(
        kind=kind,
        id=f"{signal.trace}:{signal.span}" if signal.span else f"{session}:{signal.start}",
        start=signal.start,
        end=signal.end,
        trace=signal.trace,
        is_root=signal.is_root or not signal.trace,
        session=session,
        cwd=signal.text("process.working_directory") or None,
    )


def read_signal(signal: Signal) -> Step | None:
    operation, attributes = signal.text("gen_ai.operation.name"), signal.attributes
    if not signal.is_span:
        if signal.name == _DETAILS:
            return _exchange(signal, "call")
        minor = signal.name.endswith(".exception") or signal.name == "gen_ai.evaluation.result"
        is_new = signal.name.startswith("gen_ai.") and not minor
        return _unknown(signal, "event") if is_new else None
    if operation == "execute_tool" or (not operation and "gen_ai.tool.name" in attributes):
        return _tool(signal)
    if operation in _CALLS or (not operation and "gen_ai.request.model" in attributes):
        return _exchange(signal, "call")
    if operation in _AGENTS:
        return _exchange(signal, "agent")
    if operation and operation not in _NO_CONVERSATION:
        return _unknown(signal, "operation")
    step = step_for(signal, "other")
    return step if step.session else None  # any span may name its trace's conversation


def read_message_events(events: list[Signal]) -> Step:
    """Those of one call, in the order in which they were sent."""
    step = step_for(events[0], "call")
    step.end = max(event.end for event in events)
    _hear(step, [_as_message(event) for event in events if event.name != CHOICE])
    _say(step, [_as_message(event) for event in events if event.name == CHOICE])
    return step


def _exchange(signal: Signal, kind: StepKind) -> Step:
    step = step_for(signal, kind)
    keys = ("system_instructions", "input.messages", "output.messages")
    system, inputs, outputs = (structured(signal.attributes.get(f"gen_ai.{key}")) for key in keys)
    if history := as_objects(inputs):
        _hear(step, [{"role": "system", "parts": system}, *history])
    _say(step, as_objects(outputs))
    for value in (inputs, outputs):
        if value and not isinstance(value, list):
            _keep_unknown(step, value, "messages that are cut short")
    cached = signal.count("gen_ai.usage.cache_read.input_tokens")
    written = signal.count("gen_ai.usage.cache_creation.input_tokens")
    sent = signal.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    output = signal.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    if sent or output:
        model = signal.text("gen_ai.response.model", "gen_ai.request.model")
        # The conventions count cached tokens in; a smaller total shows that this one does not.
        counts, with_cached = (sent, output, cached, written), sent >= cached + written
        step.usage = model_call(step.id, model, None, counts, with_cached)
    return step


def _tool(signal: Signal) -> Step:
    step, attributes = step_for(signal, "tool"), signal.attributes
    use = ToolUse(
        id=signal.text("gen_ai.tool.call.id") or step.id,
        name=signal.text("gen_ai.tool.name"),
        arguments=attributes.get("gen_ai.tool.call.arguments"),
        result=attributes.get("gen_ai.tool.call.result", attributes.get("error.type")),
        failed=signal.failed,
        exit_code=as_integer(attributes.get("process.exit.code")),
        duration_ms=(signal.end - signal.start) // 10**6 if signal.start else None,
    )
    step.results.append(use)
    return step


def _hear(step: Step, history: list[Json]) -> None:
    """All up to the model's last message was told by earlier calls, so only the rest is kept."""
    while history and _from_model(history[-1]):  # the start of an answer, for the model to go on
        history, step.resumes = history[:-1], True
    known = max((n + 1 for n, message in enumerate(history) if _from_model(message)), default=0)
    asked = {use.id: use for use in _calls_in(history[known - 1])} if known else {}
    step.depth = sum(map(_is_prompt, history)) if step.kind == "call" else 0
    unnamed = iter(asked)
    for message in history[known:]:
        step.opens |= _is_prompt(message)
        for part in _parts_of(message):
            if part.get("type") in _RESULT_PARTS:
                call = as_text(part.get("id")) or next(unnamed, f"{step.id}/{len(step.results)}")
                use = asked.get(call) or ToolUse(id=call, name=as_text(part.get("name")))
                use.result = part.get("response", part.get("result"))
                step.results.append(use)
            elif _is_prompt(message):
                step.heard += _words(step, part, "prompt")
            else:
                tool = message.get("role") == "tool"
                step.heard += _words(step, part, "tool_result" if tool else "context")


def _say(step: Step, messages: list[Json]) -> None:
    for message in messages:
        calls = iter(_calls_in(message))
        for part in _parts_of(message):
            if part.get("type") in _CALL_PARTS:
                step.said.append(next(calls))
            elif part.get("type") in _RESULT_PARTS:
                result = part.get("response", part.get("result", part.get(part["type"])))
                step.said.append(ToolUse(id=as_text(part.get("id")), result=result))
            else:
                step.said += _words(step, part, "reply")


def _calls_in(message: Json) -> list[ToolUse]:
    """A call without an id is known by its name, and its place among those of that name."""
    calls, seen = [], Counter[str]()
    for part in _parts_of(message):
        if part.get("type") in _CALL_PARTS:
            name = as_text(part.get("name"))
            seen[name] += 1
            call = as_text(part.get("id")) or f"{name}#{seen[name]}"
            arguments = part.get("arguments", part.get("server_tool_call"))
            calls.append(ToolUse(id=call, name=name, arguments=arguments))
    return calls


def _words(step: Step, part: Json, kind: PartKind) -> list[Part]:
    text = as_text(part.get("content") or part.get("text"))
    if part.get("type") in _MEDIA:
        return [Part("context", IMAGE_MARKER)]
    if part.get("type") in ("text", "reasoning", "thinking"):
        return [Part(kind if part["type"] == "text" else "thinking", text)] if text.strip() else []
    _keep_unknown(step, part, "message part of an unknown type")
    return []


def _from_model(message: Json) -> bool:
    return message.get("role") in ("assistant", "model")


def _is_prompt(message: Json) -> bool:
    """Some providers send tools' results as the user."""
    results = (part.get("type") in _RESULT_PARTS for part in _parts_of(message))
    return message.get("role") == "user" and not any(results)


def _parts_of(message: Json) -> list[Json]:
    """`parts`, or the `content` and `tool_calls` that came before it."""
    if "parts" in message:
        return as_objects(message["parts"])
    content = message.get("content")
    if message.get("role") == "tool":
        call = message.get("id") or message.get("tool_call_id")
        return [{"type": "tool_call_response", "id": call, "response": content}]
    parts = [{"type": "text", "content": content}] if as_text(content) else as_objects(content)
    calls = as_objects(message.get("tool_calls"))
    return parts + [c | as_object(c.get("function")) | {"type": "tool_call"} for c in calls]


def _as_message(event: Signal) -> Json:
    body = as_object(structured(event.body or event.attributes.get("gen_ai.event.content")))
    if event.name == CHOICE:
        return body | as_object(body.get("message"))
    return body | {"role": MESSAGE_EVENTS[event.name]}


def _unknown(signal: Signal, what: str) -> Step:
    step = step_for(signal, "tool")
    step.id += f":{signal.start}"
    # Other attributes may name the account.
    shown = {key: value for key, value in signal.attributes.items() if key.startswith("gen_ai.")}
    _keep_unknown(step, [signal.name, shown, signal.body], f"unknown GenAI {what}")
    return step


def _keep_unknown(step: Step, value: object, reason: str) -> None:
    step.said.append(Part("unknown", unknown_text(value)))
    step.skipped.append(reason)


def native_source(signal: Signal) -> str | None:
    """Gemini CLI says everything in the conventions too, which would double it."""
    if signal.text("service.name") == "gemini-cli":
        return "gemini"
    return None if signal.is_span else _SOURCES.get(signal.name.partition(".")[0])


def read_agent_event(signal: Signal, source: str) -> Step | None:
    """None for the many events that are not conversation. Only named attributes are read."""
    step = step_for(signal, "call")
    if signal.is_span or not step.session:
        return None
    step.id = f"{step.session}:{signal.start}:{signal.name}:{signal.text('event.sequence')}"
    step.trace, step.is_root, step.native = "", True, source
    step.turn = signal.text("prompt.id", "prompt_id")
    match signal.name.partition(".")[2]:
        case "user_prompt":
            step.opens = True
            if (prompt := signal.text("prompt")) not in _WITHHELD:
                step.heard.append(Part("prompt", prompt))
        case "assistant_response" | "api_response":
            step.said += _reply(signal.text("response", "response_text"))
            step.usage = _usage(signal, step) if source == "gemini" else None
        case "tool_result" | "tool_call":
            step.kind = "tool"
            step.results.append(_tool_use(signal, step))
        case "api_request" | "sse_event":
            step.usage = _usage(signal, step)
    return step if step.opens or step.said or step.results or step.usage else None


def _reply(text: str) -> list[Part]:
    """Gemini CLI may give the API's own chunks, as JSON."""
    value = structured(text)
    chunks = [c for c in as_objects(value) or [as_object(value)] if "candidates" in c]
    if chunks:
        text = "".join(
            as_text(part.get("text"))
            for chunk in chunks
            for candidate in as_objects(chunk["candidates"])
            for part in as_objects(as_object(candidate.get("content")).get("parts"))
            if not part.get("thought")
        )
    return [] if text in _WITHHELD else [Part("reply", text)]


def _tool_use(signal: Signal, step: Step) -> ToolUse:
    attributes, name = signal.attributes, signal.text("tool_name", "function_name")
    success = str(attributes.get("success")).lower()
    keys = "tool_input", "arguments", "function_args", "tool_parameters"
    return ToolUse(
        id=signal.text("tool_use_id", "call_id") or f"{step.id}:{signal.text('duration_ms')}",
        name=name,
        arguments=next(filter(None, map(attributes.get, keys)), None),
        result=signal.text("output", "error") or None,
        failed={"true": False, "false": True}.get(success),
        duration_ms=signal.count("duration_ms") or None,
    )


def _usage(signal: Signal, step: Step) -> ModelCall | None:
    """Codex and Gemini count cached tokens as input, and Gemini counts thoughts apart."""
    cached = signal.count("cached_token_count", "cached_content_token_count")
    sent = signal.count("input_tokens") or signal.count("input_token_count") - cached
    output = signal.count("output_tokens", "output_token_count")
    output += signal.count("thoughts_token_count")
    cache = cached or signal.count("cache_read_tokens"), signal.count("cache_creation_tokens")
    call = model_call(step.id, signal.text("model"), None, (sent, output, *cache))
    return call if call.input or call.output or call.cache_read else None
