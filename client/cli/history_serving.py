"""`history --serve`, which the picker asks: a JSON request a line in, a JSON reply a line out."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import msgspec

from memspace.client.api.commands import CommandHistory
from memspace.origin.answer import as_json
from memspace.origin.errors import MemspaceError, explained
from memspace.origin.plain_text import plain

_PAUSE_SECONDS = 0.08
"""Other devices are asked only once the typing has paused for this long."""


class _Request(msgspec.Struct):
    id: int | str | None = None
    text: str = ""
    scope: str = "all"
    agents: bool = False
    limit: int = 50
    output: str | None = None
    forget: str | None = None


class Server:
    """What is ready here answers at once. What needs another device follows from a thread."""

    def __init__(self, commands: CommandHistory, raw: bool) -> None:
        self._commands, self._raw = commands, raw
        self._lock = threading.RLock()
        self._is_open = True
        self._latest: _Request | None = None
        self._unfinished: SimpleQueue[_Request | None] = SimpleQueue()

    def serve(self) -> None:
        threading.Thread(target=self._finish, daemon=True).start()
        try:
            for line in filter(bytes.strip, sys.stdin.buffer):
                try:
                    self._take(msgspec.json.decode(line, type=_Request))
                except (msgspec.DecodeError, UnicodeError) as error:
                    self._write({"id": None, "error": f"That is not a request: {error}."})
        finally:
            with self._lock:  # in a worker, the next caller gets this standard output
                self._is_open = False
            self._unfinished.put(None)

    def _take(self, request: _Request) -> None:
        if (ref := request.output) is not None:
            if self._commands.is_own(ref):
                self._tell_output(request, ref)
            else:
                threading.Thread(target=self._tell_output, args=(request, ref), daemon=True).start()
            return
        with self._lock:  # a late reply to an earlier request may hold what is being forgotten
            self._latest = request
        if (ref := request.forget) is not None:
            forget = partial(self._commands.forget, ref, raw=self._raw)
            self._write(_reply(request, lambda: {"forgotten": forget()}))
            return
        reply = _reply(request, partial(self._find, request, wait=False))
        self._write(reply)
        if reply.get("pending"):
            self._unfinished.put(request)

    def _tell_output(self, request: _Request, ref: str) -> None:
        read = partial(self._commands.output, ref, raw=self._raw)
        self._write({"output": None} | _reply(request, lambda: {"output": read()}))

    def _find(self, request: _Request, wait: bool) -> dict[str, Any]:
        found = self._commands.find(
            request.text,
            scope=request.scope,
            agents=request.agents,
            limit=request.limit,
            raw=self._raw,
            wait=wait,
        )
        is_whole = all(each.state == "live" and not each.is_catching_up for each in found.devices)
        return msgspec.structs.asdict(found) | {"pending": not (wait or is_whole)}

    def _finish(self) -> None:
        request = self._unfinished.get()
        while request:
            try:
                request = self._unfinished.get(timeout=_PAUSE_SECONDS)
            except Empty:
                threading.Thread(target=self._tell_all, args=(request,), daemon=True).start()
                request = self._unfinished.get()

    def _tell_all(self, request: _Request) -> None:
        if request is not self._latest:
            return
        try:
            reply = _reply(request, partial(self._find, request, wait=True))
            with self._lock:
                if request is self._latest:
                    self._write(reply)
        except Exception:
            if self._is_open:  # otherwise the databases were closed under it
                raise

    def _write(self, reply: dict[str, Any]) -> None:
        with self._lock:
            if self._is_open:
                print(as_json(reply), flush=True)


def _reply(request: _Request, answer: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return {"id": request.id} | answer()
    except (MemspaceError, OSError) as error:
        return {"id": request.id, "error": plain(explained(error))}
