"""Which session is asking. MCP does not say, but the agent's own transcript does."""

from datetime import UTC, datetime, timedelta

from memspace.client.memory import Memory

_JUST_NOW = timedelta(minutes=2)


def asking(memory: Memory) -> list[str]:
    """Refs of the local sessions whose last word, just now, is a call to memspace."""
    return [
        str(record.ref.at())
        for record in memory.context.reader().just_written(datetime.now(UTC) - _JUST_NOW)
        for last in [[part for part in record.parts if part.kind != "context"][-3:]]
        if any(part.recalled and part.status == "unknown" for part in last)
    ]
