"""Records what the MCP SDK answers to a host's first requests. `make reference` runs it."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from memspace.client.mcp.opening import ENVELOPE, RECORDING

SDK_ALONE = [
    sys.executable,
    "-c",
    "from memspace.client import Memory; from memspace.client.mcp.server import build_server;"
    "build_server(Memory(agent=True)).run()",
]
LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
HOST = {"name": "host", "version": "1"}


def initialize(version):
    return "initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": HOST}


def envelope(version):
    keys = {"protocolVersion": version, "clientCapabilities": {}, "clientInfo": HOST}
    return {"_meta": {ENVELOPE + key: value for key, value in keys.items()}}


@contextmanager
def talking(command, **options):
    """Yields a function that sends a message, and returns the reply to a request."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes, **options) as server:
        ids = iter(range(1000))

        def ask(method, params):
            message = {"jsonrpc": "2.0", "method": method, "params": params}
            message |= {} if method.startswith("notifications/") else {"id": next(ids)}
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline()) if "id" in message else None

        yield ask
        assert server.communicate(timeout=60)[0] == "" and server.returncode == 0


def record(**options):
    with talking(SDK_ALONE, **options) as ask:
        requests = [initialize(HANDSHAKE_PROTOCOL_VERSIONS[-1])]
        requests += [(method, {}) for method in (*LISTS, "ping")]
        handshake = {method: ask(method, params)["result"] for method, params in requests}
    with talking(SDK_ALONE, **options) as ask:
        enveloped = {
            version: {m: ask(m, envelope(version))["result"] for m in ("server/discover", *LISTS)}
            for version in MODERN_PROTOCOL_VERSIONS
        }
    tools = handshake["tools/list"].pop("tools")
    for answers in enveloped.values():
        assert answers["tools/list"].pop("tools") == tools
    versions = {"handshake versions": HANDSHAKE_PROTOCOL_VERSIONS}
    return versions | {"handshake": handshake, "enveloped": enveloped, "tools": tools}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        variables = {"PATH": os.environ["PATH"], "HOME": home, "MEMSPACE_HOME": f"{home}/state"}
        RECORDING.write_text(json.dumps(record(env=variables), indent=1) + "\n")
