"""Gets this machine's vectors ready: all of them for the owner, the newest few for an agent."""

from contextlib import suppress

from memspace.client.api.context import Context
from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
from memspace.node.semantic.vectors import EmbedReport
from memspace.origin.errors import MemspaceError

_AGENT_SECONDS = 0.3


def embed(context: Context) -> EmbedReport:
    vectors = context.history.vectors
    table = vectors.opt_in()
    with context.watch_embedding() as progress:
        return vectors.fill(table, LONGEST_WAIT_SECONDS, progress=progress)


def prepare(context: Context, query: str) -> None:
    """What fails is an error to the owner. An agent finds it in the answer's note."""
    vectors = context.history.vectors
    if not context.agent:
        table = vectors.opt_in()
        if not table.generation.endpoint:
            vectors.embedder(table.generation)
        elif context.may_leave():
            vectors.embed_query(table, query)
        embed(context)
        return
    with suppress(MemspaceError):
        if existing := vectors.usable():
            vectors.fill(existing, seconds=_AGENT_SECONDS)
