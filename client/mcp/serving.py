"""What holds for every tool: a light schema, a bounded reply, and the right project."""

from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, Tool

from memspace.client.mcp.roots import is_no_project, open_folder
from memspace.client.memory import Memory
from memspace.origin.plain_text import one_line

_LONGEST_REPLY = 15_700
_LONGEST_REFUSAL = 2000


class MemoryServer(MCPServer):
    def __init__(self, memory: Memory, instructions: str, roots: bool) -> None:
        super().__init__("memspace", instructions=instructions, log_level="WARNING")
        self._memory = memory
        self._started_in = memory.cwd
        self._follows_roots = roots and is_no_project(memory.cwd)

    async def list_tools(self) -> list[Tool]:
        """Without the titles that pydantic makes up, which only repeat the names."""
        tools = await super().list_tools()
        for tool in tools:
            for schema in (tool.input_schema, *tool.input_schema["properties"].values()):
                schema.pop("title", None)
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if context and self._follows_roots:
            self._memory.context.cwd = await open_folder(context.session) or self._started_in
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            result = await super().call_tool(name, given, context)
        except UnexpectedToolError as error:
            # The SDK would log the cause's text, which may quote raw history, for the host to keep.
            raise ToolError(f"{error}: {type(error.__cause__).__name__}") from None
        except ToolError as error:
            if len(str(error)) <= _LONGEST_REFUSAL:
                raise
            raise ToolError(_within(str(error), _LONGEST_REFUSAL)) from None
        if isinstance(result, CallToolResult) and isinstance(
            block := result.content[0], TextContent
        ):
            block.text = _within(block.text, _LONGEST_REPLY) + await self._ignored(name, given)
        return result

    async def _ignored(self, name: str, arguments: dict[str, Any]) -> str:
        """A misspelt filter must not pass for one that was applied."""
        tool = next(tool for tool in await self.list_tools() if tool.name == name)
        unknown = ", ".join(sorted(arguments.keys() - tool.input_schema["properties"].keys()))
        return unknown and f"\nIgnored, since {name} has no such argument: {one_line(unknown, 99)}."


def _within(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}\n[The rest did not fit.]"
