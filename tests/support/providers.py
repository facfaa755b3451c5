"""The documented rules of Anthropic's Messages and OpenAI's Responses, which no mock enforces."""

import json
import re

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def check_anthropic(messages):
    roles = [message["role"] for message in messages]
    assert roles == [("user", "assistant")[n % 2] for n in range(len(roles))]
    awaited, used = [], set()
    for message in messages:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        assert blocks
        # Each call is answered in the very next message, before anything else in it.
        assert [block.get("tool_use_id") for block in blocks[: len(awaited)]] == awaited
        assert sum(block["type"] == "tool_result" for block in blocks) == len(awaited)
        awaited = []
        for block in blocks:
            json.dumps(block, ensure_ascii=False).encode()  # no lone surrogate
            if block["type"] == "text":
                assert block["text"].strip()
            elif block["type"] == "tool_use":
                assert message["role"] == "assistant" and isinstance(block["input"], dict)
                assert NAME.fullmatch(block["id"]) and NAME.fullmatch(block["name"])
                assert block["id"] not in used
                used.add(block["id"])
                awaited.append(block["id"])
            else:
                assert block["type"] == "tool_result" and block["content"]
    assert not awaited


def check_openai(items):
    ids = [item["id"] for item in items if "id" in item]
    assert len(ids) == len(set(ids)) and all(map(NAME.fullmatch, ids))
    awaited, used = set(), set()
    for item in items:
        json.dumps(item, ensure_ascii=False).encode()
        if item["type"] == "message":
            assert item.get("id", "msg_").startswith("msg_") and item["content"]
            kind = "output_text" if item["role"] == "assistant" else "input_text"
            assert all(block["type"] == kind and block["text"].strip() for block in item["content"])
        elif item["type"] == "function_call":
            assert NAME.fullmatch(item["name"]) and NAME.fullmatch(item["call_id"])
            assert item.get("id", "fc_").startswith("fc_") and item["call_id"] not in used
            assert isinstance(json.loads(item["arguments"]), dict)
            used.add(item["call_id"])
            awaited.add(item["call_id"])
        else:
            assert item["type"] == "function_call_output" and len(item["output"]) <= 10_485_760
            awaited.remove(item["call_id"])
    assert not awaited


def check_transcript(lines):
    """Of a file that was written for either agent."""
    if lines[0]["type"] == "session_meta":
        assert {line["type"] for line in lines[1:]} == {"response_item", "event_msg"}
        check_openai([line["payload"] for line in lines if line["type"] == "response_item"])
    else:
        assert [line["parentUuid"] for line in lines] == [None, *(x["uuid"] for x in lines[:-1])]
        assert lines[-1]["type"] == "assistant"
        check_anthropic([line["message"] for line in lines])
