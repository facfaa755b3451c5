"""The tools that an agent sees."""

from functools import partial
from typing import Annotated, Literal

from mcp.server import MCPServer
from pydantic import Field

from memspace.client.api import results
from memspace.client.mcp import replies
from memspace.client.mcp.serving import MemoryServer
from memspace.client.memory import Memory
from memspace.origin.query import MOST_HITS

_INSTRUCTIONS = (
    "The user's terminal and coding-agent history, from all their machines, with secrets masked. "
    "Call memory_recall when you start, memory_fix on an error, and memory_search before redoing "
    "work or asking what was decided."
)


def build_server(memory: Memory, roots: bool = False) -> MCPServer:
    server = MemoryServer(memory, _INSTRUCTIONS, roots)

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
            semantic=semantic,
            limit=min(offset + limit + 1, MOST_HITS),  # one more shows if there is a next page
            without_sessions=() if this_session else results.asking_sessions(memory.context),
        )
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
            semantic=semantic,
            without_sessions=results.asking_sessions(memory.context),
        )
        return packet.text()

    @server.writing_tool
    def memory_save(
        key: Annotated[str, Field(description="A short name; saving it again supersedes")],
        text: str,
        kind: Literal["instruction", "fact", "task", "summary"] | None = None,
        everywhere: Annotated[bool, Field(description="For all projects")] = False,
    ) -> str:
        """Keep a note for later sessions on every device. One that holds a secret is refused."""
        return replies.note_reply(memory.notes.save(key, text, kind=kind, everywhere=everywhere))

    @server.writing_tool
    def memory_forget(key: str, everywhere: bool = False) -> str:
        """Forget a note."""
        return replies.note_reply(memory.notes.forget(key, everywhere=everywhere))

    @server.reading_tool
    def memory_fix(error: Annotated[str, Field(description="Its text, or a ref")] = "") -> str:
        """Find the same failure on any device, and what was done before it next succeeded."""
        return replies.fix_reply(memory.lessons.fix(error))

    @server.writing_tool
    def memory_index(path: str) -> str:
        """Make a file or folder of this workspace searchable."""
        return memory.documents.index(path).describe()

    return server
