"""Answers a host's first requests from a recording, since the SDK takes a second to load.

Hosts give a slow server no place in their first prompt. `make reference` records the SDK's answers.
"""

import io
import json
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from memspace.client.mcp.server import Server

RECORDING = Path(__file__).with_name("opening.json")
ENVELOPE = "io.modelcontextprotocol/"
"""From 2026-07-28 on there is no handshake, and each request's `_meta` has keys that begin so."""


class Opening:
    """Whatever is not plainly one of the recorded requests is left to the SDK."""

    def __init__(self) -> None:
        self._recorded = json.loads(RECORDING.read_bytes())
        self.handshake: list[str] = []
        """The lines that the SDK must still be told."""
        self.handshake_id: int | str | None = None
        self.has_listed = False

    def answer(self, line: str) -> str | None:
        """None if only the SDK can. A notification's answer is empty."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return None
        if not isinstance(message, dict) or message.pop("jsonrpc", None) != "2.0":
            return None
        method, params = message.pop("method", None), message.pop("params", {})
        if self.handshake and method == "notifications/initialized" and not message:
            self.handshake.append(line)
            return ""
        is_request = message.keys() == {"id"} and type(message["id"]) in (int, str)
        if not (is_request and isinstance(method, str) and isinstance(params, dict)):
            return None
        if (result := self._result(method, params)) is None:
            return None
        if method == "initialize":
            self.handshake, self.handshake_id = [line], message["id"]
        if method == "tools/list":
            self.has_listed, result = True, result | {"tools": self._recorded["tools"]}
        return json.dumps({"jsonrpc": "2.0", **message, "result": result}) + "\n"

    def _result(self, method: str, params: dict[str, Any]) -> dict[str, Any] | None:
        match method, params:
            case "initialize", {
                "protocolVersion": str(version),
                "capabilities": dict(),
                "clientInfo": {"name": str(), "version": str()},
            } if not self.handshake and version in self._recorded["handshake versions"]:
                return {**self._recorded["handshake"][method], "protocolVersion": version}
        meta = params.get("_meta", {})
        if method == "initialize" or params.keys() - {"_meta"} or not isinstance(meta, dict):
            return None
        claimed = meta.get(f"{ENVELOPE}protocolVersion")
        answers: dict[str, dict[str, Any]] = {}
        if self.handshake and claimed is None:
            answers = self._recorded["handshake"]
        elif not self.handshake and isinstance(meta.get(f"{ENVELOPE}clientCapabilities"), dict):
            answers = self._recorded["enveloped"].get(str(claimed), {})
        return answers.get(method)


class _Requests(io.StringIO):
    """The lines that were read already, and then the rest."""

    def __init__(self, read: list[str], rest: TextIO) -> None:
        super().__init__("".join(read))
        self._rest = rest

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return super().readline(size) or self._rest.readline(size)


class _Replies(io.StringIO):
    """Passes on the SDK's replies, which it writes one at a time, but for one that was given."""

    def __init__(self, host: TextIO, given: int | str | None) -> None:
        super().__init__()
        self._host = host
        self._given = given

    def write(self, reply: str, /) -> int:
        if self._given is not None and json.loads(reply).get("id") == self._given:
            self._given = None
        else:
            print(reply, end="", file=self._host, flush=True)
        return len(reply)


def serve(load: Callable[[], "Server"]) -> None:
    """Speaks MCP on standard input and output, until the input ends."""
    requests = io.TextIOWrapper(sys.stdin.buffer, "utf-8", "replace")
    with open(os.dup(1), "w", encoding="utf-8", newline="\n") as replies:
        os.dup2(2, 1)  # nothing that a library prints may pass for a reply
        opening, loading = Opening(), None
        unanswered = []
        for line in requests:
            if (reply := opening.answer(line)) is None:
                unanswered.append(line)
                break
            print(reply, end="", file=replies, flush=True)
            if opening.has_listed and loading is None:
                loading = _in_background(load)
        if loading and not unanswered:  # the host only wanted the list
            return
        server = loading.result() if loading else load()
        server.run_on(
            _Requests([*opening.handshake, *unanswered], requests),
            _Replies(replies, opening.handshake_id),
        )


def _in_background(load: Callable[[], "Server"]) -> "Future[Server]":
    loaded: Future[Server] = Future()

    def work() -> None:
        try:
            loaded.set_result(load())
        except Exception as error:
            loaded.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return loaded
