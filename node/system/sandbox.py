"""Codex runs commands where memspace's home is read-only, but runs MCP servers outside."""

import errno
import os

_ADVICE = (
    "Codex's sandbox keeps commands from writing memspace's files. "
    "Use the MCP tools (memory_search, memory_save), which run outside it."
)
_REFUSALS = (errno.EROFS, errno.EPERM)
"""On Linux, and on macOS."""

was_named = False
"""Whether this process has made a message of the advice."""


def refused(error: OSError) -> bool:
    return error.errno in _REFUSALS and bool(os.environ.get("CODEX_THREAD_ID"))


def advice() -> str:
    global was_named
    was_named = True
    return _ADVICE
