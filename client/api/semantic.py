"""Gets this machine's vectors ready: all of them for the owner, the newest few for an agent."""

from contextlib import suppress
from typing import TYPE_CHECKING

from memspace.node.local.history import LONGEST_WAIT_SECONDS
from memspace.node.semantic.vectors import EmbedReport
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    from memspace.client.memory import Memory

_AGENT_SECONDS = 0.3


def embed(memory: "Memory") -> EmbedReport:
    vectors = memory.history.vectors
    table = vectors.opt_in()
    with memory.watch_embedding() as progress:
        return vectors.fill(table, LONGEST_WAIT_SECONDS, progress=progress)


def prepare(memory: "Memory", query: str) -> None:
    """What fails is an error to the owner. An agent finds it in the answer's note."""
    vectors = memory.history.vectors
    if not memory.agent:
        table = vectors.opt_in()
        if table.generation.endpoint:
            vectors.embed_query(table, query)
        else:
            vectors.embedder(table.generation)
        embed(memory)
        return
    with suppress(MemspaceError):
        if existing := vectors.usable():
            vectors.fill(existing, seconds=_AGENT_SECONDS)
