"""What holds for every tool: a fresh archive, the right project, and a bounded reply."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import anyio
from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.server.session import ServerSession

from memspace.client.api.machine import path_in
from memspace.client.api.results import FORGOTTEN, all_is_forgotten
from memspace.client.memory import Memory
from memspace.origin.errors import MemspaceError
from memspace.origin.plain_text import one_line

P = ParamSpec("P")

_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_REVERSIBLE = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)
_LONGEST_REPLY = 15_700
_LONGEST_REFUSAL = 2000
_ROOTS_SECONDS = 2.0
_SYNC_SECONDS = 3.0


class MemoryServer(MCPServer):
    def __init__(self, memory: Memory, instructions: str, roots: bool) -> None:
        super().__init__("memspace", instructions=instructions, log_level="WARNING")
        self._memory = memory
        self._started_in = memory.cwd
        folder = Path(os.path.realpath(memory.cwd))  # an editor starts its user's servers in ~
        self._follows_roots = roots and folder in (Path.home().resolve(), folder.parent)
        self._sync = _BackgroundSync(memory)
        self._sync.start()

    def reading_tool(self, function: Callable[P, str]) -> None:
        @self.tool(annotations=_READ_ONLY, structured_output=False)
        @wraps(function)
        def after_sync(*args: P.args, **kwargs: P.kwargs) -> str:
            caveat = self._sync.settle()
            if all_is_forgotten(self._memory.context):
                caveat += f"\n{FORGOTTEN}"
            return function(*args, **kwargs) + caveat

    def writing_tool(self, function: Callable[P, str]) -> None:
        self.tool(annotations=_REVERSIBLE, structured_output=False)(function)

    async def list_tools(self) -> list[types.Tool]:
        """Without the titles that pydantic makes up, which only repeat the names."""
        tools = await super().list_tools()
        for tool in tools:
            for schema in (tool.input_schema, *tool.input_schema["properties"].values()):
                schema.pop("title", None)
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> types.CallToolResult | types.InputRequiredResult:
        if context and self._follows_roots:
            self._memory.context.cwd = await _open_folder(context.session) or self._started_in
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            result = await super().call_tool(name, given, context)
        except ToolError as error:
            text, cause = str(error), error.__cause__
            if isinstance(error, UnexpectedToolError):
                # The SDK would log any cause's text for the host, and it may quote raw history.
                is_refusal = isinstance(cause, MemspaceError | OSError)
                text += f": {cause if is_refusal else type(cause).__name__}"
            raise ToolError(_within(text, _LONGEST_REFUSAL)) from None
        block = result.content[0] if isinstance(result, types.CallToolResult) else None
        if isinstance(block, types.TextContent):
            block.text = _within(block.text, _LONGEST_REPLY) + await self._ignored(name, given)
        return result

    async def _ignored(self, name: str, arguments: dict[str, Any]) -> str:
        """A misspelt filter must not pass for one that was applied."""
        tool = next(tool for tool in await self.list_tools() if tool.name == name)
        unknown = ", ".join(sorted(arguments.keys() - tool.input_schema["properties"].keys()))
        return unknown and f"\nIgnored, since {name} has no such argument: {one_line(unknown, 99)}."


def _within(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}\n[The rest did not fit.]"


async def _open_folder(session: ServerSession) -> str | None:
    """The client's first root, or the folder that Cursor names in the environment."""
    capabilities = session.client_capabilities
    if capabilities and capabilities.roots is not None and session.can_send_request:
        with suppress(MCPError, ValueError), anyio.move_on_after(_ROOTS_SECONDS):
            listed = await session.send_request(types.ListRootsRequest(), types.ListRootsResult)
            for root in listed.roots:
                return path_in(str(root.uri))
    return path_in(os.environ.get("WORKSPACE_FOLDER_PATHS", "").partition(",")[0])


class _BackgroundSync:
    """Keeps the archive fresh when no node does, without making the agent wait long."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._problem: str | None = None

    def start(self) -> threading.Thread:
        with self._lock:
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._sync, daemon=True)
                self._thread.start()
            return self._thread

    def settle(self) -> str:
        """Sync if that is quick. Otherwise, a line that tells the agent what may be missing."""
        deadline = time.monotonic() + _SYNC_SECONDS
        if earlier := self._thread:  # it may have looked at the files before their last change
            earlier.join(_SYNC_SECONDS)
        thread = self.start()
        thread.join(max(0, deadline - time.monotonic()))
        problem = "a sync is still under way" if thread.is_alive() else self._problem
        return f"\nThe newest history may be missing: {problem[:200]}." if problem else ""

    def _sync(self) -> None:
        try:
            self._problem = self._memory.freshen()
        except MemspaceError as error:
            self._problem = str(error)
        except Exception as error:  # its text may quote raw history
            self._problem = f"the sync failed ({type(error).__name__}); `memspace sync` says why"
