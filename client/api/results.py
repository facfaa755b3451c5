"""What the interfaces do with a result: say what it lacks, and go on from one of its refs."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from memspace.client.api.context import Context
from memspace.client.api.sets import Missing
from memspace.node.access.choices import forgetting_stamp
from memspace.origin.answer import Answer
from memspace.origin.errors import NotFound
from memspace.origin.origin import Where
from memspace.origin.query import MOST_HITS, build_query
from memspace.origin.reach import Fetch
from memspace.origin.ref import Ref

FORGOTTEN = "Nothing is archived here: the history that was here has been forgotten."

_JUST_NOW = timedelta(minutes=2)


def is_empty(context: Context) -> bool:
    """Whether this machine holds no history, and not merely none that the caller may see."""
    return not context.peer and not context.history.masked_reader().workspace_ids()


def all_is_forgotten(context: Context) -> bool:
    return is_empty(context) and bool(forgetting_stamp(context.history.choices))


def missing_members(context: Context, members: Sequence[Ref], answer: Answer) -> list[Missing]:
    """Those that a search within them could not look at, as against those that did not match."""

    def without_hit(refs: Sequence[Ref], found: Answer) -> list[Ref]:
        held = {(hit.ref.session, n) for hit in found.hits for n in (hit.ref.number, None)}
        return [ref for ref in refs if (ref.session, ref.number) not in held]

    registry, missing = context.registry(), []
    if doubtful := without_hit(members, answer):  # one search spares a call for each
        listed = registry.search(build_query(within=doubtful, limit=MOST_HITS), Where())
        doubtful = without_hit(doubtful, listed)
    for ref in doubtful:
        try:
            registry.fetch(Fetch(ref=ref.at(ref.number), limit=1))
        except NotFound as error:
            missing.append(Missing(ref, str(error)))
    return missing


def asking_sessions(context: Context) -> list[str]:
    """Refs of the local sessions whose last word, just now, is a call to memspace.

    MCP does not say which session is asking, but the agent's own transcript does.
    """
    if context.is_importing:
        return []
    return [
        str(record.ref.at())
        for record in context.reader().just_written(datetime.now(UTC) - _JUST_NOW)
        for last in [[part for part in record.parts if part.kind != "context"][-3:]]
        if any(part.recalled and part.status == "unknown" for part in last)
    ]


def last_command(context: Context, shells: Sequence[str]) -> Ref:
    """The last one run on this device, memspace's own aside."""
    here = context.where(f"{context.device}/*")
    for hit in context.registry().search(build_query(sources=shells, limit=1), here).hits:
        return hit.ref
    raise NotFound("No command is recorded yet. Start recording with `memspace setup`.")
