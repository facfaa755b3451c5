"""`mcp serve` answers a host's first requests without the SDK, and just as the SDK would."""

import json
import subprocess
import sys

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION

from memspace.client.mcp.opening import Opening
from support.cli import COMMAND
from support.mcp_opening import LISTS, SDK_ALONE, envelope, initialize, talking

SERVE = [*COMMAND, "mcp", "serve"]
MODERN = envelope(LATEST_MODERN_VERSION)
CALL = {"name": "memory_forget", "arguments": {"key": "absent"}}
INITIALIZED = "notifications/initialized", {}


def handshake(version):
    return [initialize(version), INITIALIZED, *((method, {}) for method in (*LISTS, "ping"))]


def line(method, params, **more):
    id_ = {} if method.startswith("notifications/") else {"id": 1}
    return json.dumps({"jsonrpc": "2.0", **id_, "method": method, "params": params} | more) + "\n"


OPENINGS = {
    "oldest handshake": (handshake(HANDSHAKE_PROTOCOL_VERSIONS[0]), CALL),
    "newest handshake": (handshake(HANDSHAKE_PROTOCOL_VERSIONS[-1]), CALL),
    "enveloped": ([(method, MODERN) for method in ("server/discover", *LISTS)], CALL | MODERN),
}


@pytest.mark.parametrize("name", OPENINGS)
def test_every_recorded_answer_is_the_sdks_and_the_sdk_goes_on_from_there(name):
    first, call = OPENINGS[name]
    opening = Opening()
    assert None not in [opening.answer(line(*message)) for message in first]
    messages = [*first, ("tools/call", call), *first[-4:]]
    with talking(SERVE) as ours, talking(SDK_ALONE) as theirs:
        for message in messages:
            assert ours(*message) == theirs(*message), "Run `make reference`."


def test_the_tools_are_listed_with_no_sdk_and_no_archive():
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["mcp", "pydantic", "anyio", "sqlite3", "tantivy"]))
        from memspace.client.__main__ import main
        main()"""
    lines = "".join(line(*message) for message in handshake("2025-06-18")[:3])
    command = [sys.executable, "-c", script, "mcp", "serve"]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    greeting, listing = (json.loads(reply)["result"] for reply in done.stdout.splitlines())
    assert greeting["protocolVersion"] == "2025-06-18"
    assert "memory_search" in [tool["name"] for tool in listing["tools"]]


def test_a_host_that_probes_may_still_choose_the_handshake():
    with talking(SERVE) as ask:
        assert ask("server/discover", MODERN)["result"]["supportedVersions"]
        assert ask(*initialize("2025-11-25"))["result"]["protocolVersion"] == "2025-11-25"
        ask(*INITIALIZED)
        assert "absent" in ask("tools/call", CALL)["result"]["content"][0]["text"]


@pytest.mark.parametrize(
    ("before", "odd"),
    [
        ([], "{\n"),
        ([], "[]\n"),
        ([], line("tools/list", {})),
        ([], line(*initialize("2099-01-01"))),
        ([], line("initialize", {"protocolVersion": "2025-11-25"})),
        ([], line("tools/list", envelope("2099-01-01"))),
        ([], line("tools/list", MODERN, id=None)),
        ([], line("tools/list", MODERN, jsonrpc="1.0")),
        ([initialize("2025-11-25")], line(*initialize("2025-11-25"))),
        ([initialize("2025-11-25")], line("tools/list", MODERN)),
        ([initialize("2025-11-25")], line("tools/list", {"cursor": "2"})),
        ([initialize("2025-11-25")], line("tools/list", [])),
    ],
    ids=range(12),
)
def test_anything_unusual_is_left_to_the_sdk(before, odd):
    opening = Opening()
    assert all(opening.answer(line(*message)) for message in before)
    assert opening.answer(odd) is None
