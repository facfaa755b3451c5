"""A search that is sure to find something: words from the user's own latest sessions."""

import re

from memspace.client.memory import Memory
from memspace.origin.answer import Answer

_MASK = re.compile(r"\[REDACTED[^\]]*]?")
_WORD = re.compile(r"(?<![\w/.-])[^\W\d_]{2,20}(?![\w/…-])")


def first_search(memory: Memory, limit: int = 2) -> tuple[str, Answer] | None:
    """The query and its answer; None while there is no history."""
    if not memory.history.workspaces():
        return None
    sessions = memory.sessions(origins=f"{memory.devices.name}/*").sessions
    for session in sorted(sessions, key=lambda session: bool(session.parent)):
        words = list(dict.fromkeys(_WORD.findall(_MASK.sub(" ", session.title).lower())))
        longest = sorted(words, key=len, reverse=True)[:2]
        query = " ".join(word for word in words if word in longest)
        if query and (answer := memory.search(query, limit=limit)).hits:
            return query, answer
    return None
