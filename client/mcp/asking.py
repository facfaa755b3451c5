"""Which session is asking. MCP does not say, but the agent's own transcript does."""

import time

from memspace.client.memory import Memory
from memspace.node.archive.reader import VISIBLE

_JUST_NOW_SECONDS = 120


def asking(memory: Memory) -> list[str]:
    """Refs of the local sessions whose last word, just now, is a call to memspace."""
    reader = memory.history.reader(memory.devices.name, memory.scope())
    rows = reader.rows(
        f"""SELECT id FROM (SELECT * FROM records ORDER BY sequence DESC LIMIT 20) r
            WHERE ended > :since AND {VISIBLE}""",
        since=(time.time() - _JUST_NOW_SECONDS) * 1000,
    )
    return [
        str(record.ref.at())
        for _, record in reader.records([id_ for (id_,) in rows])
        if any(part.recalled and part.status == "unknown" for part in record.parts[-3:])
    ]
