"""The tools that an agent sees, each with a fresh archive, its project and a bounded reply."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal, ParamSpec, TextIO

import anyio
from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from msgspec.structs import replace
from pydantic import Field

from memspace.client.api import results
from memspace.client.api.machine import path_in
from memspace.client.mcp import replies
from memspace.client.memory import Memory
from memspace.origin.answer import Hit
from memspace.origin.errors import MemspaceError
from memspace.origin.plain_text import one_line
from memspace.origin.query import MOST_HITS

P = ParamSpec("P")

_INSTRUCTIONS = (
    "The user's terminal and coding-agent history, from all their machines, with secrets masked. "
    "Call memory_recall when you start, memory_fix on an error, memory_search before redoing "
    "work, and memory_decisions or memory_why before undoing a choice."
)
_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_REVERSIBLE = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)
_LEADING_HITS = 5
_LONGEST_ANSWER = 400
_LONGEST_REPLY = 15_700
_LONGEST_REFUSAL = 2000
_ROOTS_SECONDS = 2.0
_SYNC_SECONDS = 3.0


def build_server(memory: Memory, roots: bool = False) -> "Server":
    server = Server(memory, roots)

    @server.reading_tool
    def memory_search(
        query: Annotated[str, Field(description='Plain words; "quoted words" must all match')],
        limit: Annotated[int, Field(ge=1)] = 10,
        here: Annotated[bool, Field(description="Only this project")] = False,
        origin: Annotated[str, Field(description="device/workspace, or either")] = "",
        source: Annotated[str, Field(description="claude, codex, terminal, ...")] = "",
        kind: Annotated[str, Field(description="prompt, reply, command, output, edit, ...")] = "",
        status: Literal["", "success", "failure"] = "",
        since: Annotated[str, Field(description="2h, yesterday, 2026-05-01")] = "",
        until: str = "",
        regex: str = "",
        within: Annotated[str, Field(description="A ref, @last or @name")] = "",
        save: Annotated[str, Field(description="Keep the hits as @name")] = "",
        semantic: Annotated[bool, Field(description="Also match by meaning")] = False,
        offset: Annotated[int, Field(ge=0, description="Hits to skip, for the next page")] = 0,
        this_session: Annotated[bool, Field(description="False leaves yours out")] = True,
    ) -> str:
        """Search past prompts, replies, commands, output and edits on every device."""
        members = memory.sets.resolve_some(within.split()) if within.strip() else []
        answer = memory.search(
            query,
            origins=origin or (),
            here=here,
            sources=source or (),
            kinds=kind or (),
            status=status,
            since=since,
            until=until,
            regex=regex,
            within=members or None,
            semantic=semantic or None,
            # One more shows if there is a next page.
            limit=min(max(offset + limit + 1, _LEADING_HITS), MOST_HITS),
            without_sessions=() if this_session else results.asking_sessions(memory.context),
        )
        answer.hits[:_LEADING_HITS] = _answers_first(memory, query, answer.hits[:_LEADING_HITS])
        refs = [hit.ref for hit in answer.hits[: offset + limit]]
        memory.sets.remember(refs)
        if save:  # calls run at once, so @last may be another's by now
            memory.sets.save(save, refs, replace=False)
        missing = results.missing_members(memory.context, members, answer)
        return replies.search_reply(answer, missing, offset, limit)

    @server.reading_tool
    def memory_show(
        ref: Annotated[str | int, Field(description="Refs, a hit's number, @last or @name")],
        context: Annotated[int, Field(ge=0, description="Turns to add on each side")] = 0,
        offset: Annotated[int, Field(ge=0, description="Where the last reply stopped")] = 0,
    ) -> str:
        """Read the session, turn or part that a ref names."""
        found = memory.sets.read_each(str(ref).split(), partial(memory.show, context=context))
        return replies.show_reply(*found, whole=bool(context), offset=offset)

    @server.reading_tool
    def memory_status() -> str:
        """List the devices, origins and sources that can be searched."""
        return replies.status_reply(memory)

    @server.reading_tool
    def memory_recall(
        query: Annotated[str, Field(description="What you are about to work on")] = "",
        all_projects: bool = False,
        budget: Annotated[int, Field(le=3500, description="Tokens")] = 1500,
        semantic: bool = False,
    ) -> str:
        """Start here: this project's notes, decisions and recent work, from every device."""
        packet = memory.recall(
            query,
            all_projects=all_projects,
            budget=budget,
            semantic=semantic or None,
            without_sessions=results.asking_sessions(memory.context),
        )
        return packet.text()

    @server.writing_tool
    def memory_save(
        key: Annotated[str, Field(description="A short name; saving it again supersedes")],
        text: str,
        kind: Literal["instruction", "fact", "task", "summary", "decision"] | None = None,
        everywhere: Annotated[bool, Field(description="For all projects")] = False,
    ) -> str:
        """Keep a note or a decision for later sessions on every device. Secrets are refused."""
        return replies.note_reply(memory.notes.save(key, text, kind=kind, everywhere=everywhere))

    @server.writing_tool
    def memory_forget(key: str, everywhere: bool = False) -> str:
        """Forget a note."""
        return replies.note_reply(memory.notes.forget(key, everywhere=everywhere))

    @server.reading_tool
    def memory_fix(error: Annotated[str, Field(description="Its text, or a ref")] = "") -> str:
        """Find the same failure on any device, and what was done before it next succeeded."""
        return replies.fix_reply(memory.lessons.fix(error))

    @server.reading_tool
    def memory_decisions(
        query: Annotated[str, Field(description="Keeps those with any of these words")] = "",
        all_projects: bool = False,
        limit: Annotated[int, Field(ge=1)] = 20,
    ) -> str:
        """List what was decided in this project, on any device, the latest first."""
        found = memory.lessons.decisions(query, all_projects=all_projects, limit=limit)
        return replies.decisions_reply(found)

    @server.reading_tool
    def memory_why(
        path: str, all_projects: bool = False, limit: Annotated[int, Field(ge=1)] = 10
    ) -> str:
        """Find the request, reason and decisions behind a file, folder, PATH:LINE or commit."""
        return replies.why_reply(memory.lessons.why(path, all_projects=all_projects, limit=limit))

    @server.writing_tool
    def memory_index(path: str) -> str:
        """Make a file or folder of this workspace searchable."""
        return memory.documents.index(path).describe()

    return server


class Server(MCPServer):
    def __init__(self, memory: Memory, roots: bool) -> None:
        super().__init__("memspace", instructions=_INSTRUCTIONS, log_level="WARNING")
        self._memory = memory
        self._started_in = memory.cwd
        folder = Path(os.path.realpath(memory.cwd))  # an editor starts its user's servers in ~
        self._follows_roots = roots and folder in (Path.home().resolve(), folder.parent)
        self._sync = _BackgroundSync(memory)
        self._sync.start()

    def run_on(self, requests: TextIO, replies: TextIO) -> None:
        """As `run`, which takes no other streams than the standard ones."""

        async def serve() -> None:
            server = self._lowlevel_server
            async with stdio_server(anyio.wrap_file(requests), anyio.wrap_file(replies)) as streams:
                incoming, outgoing = streams
                await server.run(incoming, outgoing, server.create_initialization_options())

        anyio.run(serve)

    def reading_tool(self, function: Callable[P, str]) -> None:
        @self.tool(annotations=_READ_ONLY, structured_output=False)
        @wraps(function)
        def after_sync(*args: P.args, **kwargs: P.kwargs) -> str:
            caveat = self._sync.settle()
            if results.all_is_forgotten(self._memory.context):
                caveat += f"\n{results.FORGOTTEN}"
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


def _answers_first(memory: Memory, query: str, hits: list[Hit]) -> list[Hit]:
    """A prompt that is only the question again stands for its reply, or else goes last."""
    asked, answers, repeats = query.lower().strip(" ?").split(), [], []
    for hit in hits:
        is_question = hit.kind == "prompt" and hit.snippet.endswith("?")
        if not is_question or hit.snippet.lower().strip(" ?").split() != asked:
            answers.append(hit)
        elif reply := _last_reply(memory, hit):
            answers.append(reply)
        else:
            repeats.append(hit)
    return answers + repeats


def _last_reply(memory: Memory, hit: Hit) -> Hit | None:
    with suppress(MemspaceError):
        for record in memory.show(hit.ref.at(hit.ref.number)).records:
            for number, part in reversed([*enumerate(record.parts, 1)]):
                if part.kind == "reply":
                    text = one_line(part.text, _LONGEST_ANSWER)
                    ref = hit.ref.at(hit.ref.number, number)
                    return replace(hit, ref=ref, kind="reply", snippet=text, highlights=[])
    return None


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
