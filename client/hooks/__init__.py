"""What runs in an agent's hooks: its host's JSON in, and what memspace has to say out."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from memspace.client.hooks.events import START, event_of, read_input, reply_to

if TYPE_CHECKING:
    from memspace.client.memory import Memory


def answer(
    host: str,
    event_name: str,
    at_start: bool,
    open_memory: Callable[[], "Memory"],
) -> str:
    """What to print, which as a rule is nothing. Most events are told so with no archive opened."""
    told = read_input()
    name = START if at_start else told.text("hook_event_name") or event_name
    if (event := event_of(host, name, told)) is None:
        return ""
    from memspace.client.hooks.pushing import push

    text = push(event, open_memory)
    return text and reply_to(event, text)
