"""Whoever ran the command, in the few ways that streams and variables do not tell."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from memspace.client.api.seat import seat_name

if TYPE_CHECKING:
    from memspace.client.memory import Memory


class Caller:
    """This process's own. It is the `obj` of click's context."""

    to_page = ""
    """Output for the pager, which is started on the caller's terminal once the command is over."""

    def seat(self) -> str:
        return seat_name()

    def memory(self, agent: bool) -> AbstractContextManager["Memory"]:
        from memspace.client.memory import Memory

        return Memory(agent=agent)
