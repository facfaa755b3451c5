"""What Codex, Cursor, Gemini CLI and Qwen Code send in a person's name, or wrap their words in."""

import re

from memspace.origin.record import Part

_WRITTEN = {
    "<codex_delegation>": r"(?s).*?<input>(.*)</input>\s*</codex_delegation>\s*",
    "<heartbeat>": r"(?s).*?<instructions>(.*)</instructions>\s*</heartbeat>\s*",
    "Automation: ": r"(?s)Automation: ([^\n]*\nAutomation ID: .*)",
    "PLEASE IMPLEMENT THIS PLAN:": r"(?s)[^:]*:(.+)",
    "A previous agent produced the plan below": r"(?s)[^\n]*\n(.+)",
}
_CURSORS_PLAN = "Implement the plan as specified, it is attached for your reference."
_STEERING = (
    r"(?s)User steering update:\n<user_input>\n(.*)\n</user_input>(?:\nInternal instruction:.*)?"
    r"|\[User message received during tool execution\]: (.*)"
)


def from_codex(text: str) -> Part:
    """Another agent's task, a scheduled one and a model's plan are summaries."""
    for opening, pattern in _WRITTEN.items():
        if text.startswith(opening) and (found := re.fullmatch(pattern, text)):
            task = found[1].strip()
            if opening.startswith("<"):
                task = task.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
            return Part("summary", task or text)
    return Part("prompt", text)


def from_cursor(text: str) -> Part:
    """The Build button sends the plan's name, and then fixed words."""
    name, found, _ = text.partition(_CURSORS_PLAN)
    is_button = found and "\n" not in name.strip()
    return Part("summary", name.strip() or found) if is_button else Part("prompt", text)


def steering_in(text: str) -> str:
    """What was typed while a tool ran, if that is what the text passes on."""
    text = text.strip()
    found = re.fullmatch(_STEERING, text) if text.startswith(("User steering", "[User m")) else None
    return found[1] or found[2] or "" if found else ""
