"""Tells what a person typed from what Claude Code wrote in their name."""

import re
from typing import Literal, NamedTuple

from memspace.node.sources.kit.values import Json, as_object, as_text

Kind = Literal[
    "prompt", "builtin", "plan", "shell", "shell_output", "notice", "compaction", "context"
]
_INJECTED = re.compile(
    r"\s*<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook"
    r"|session-start-hook)>.*?</\1>\s*",
    re.DOTALL,
)
_PASTE_TAG = re.compile(r'<pasted_content id="[^"\n]*">\n?|\n?</pasted_content(?: id="[^"\n]*")?>')
_OPENING_TAG = re.compile(r"<([a-z-]+)[ >]")
_INTERRUPTED = re.compile(r"\[Request interrupted by user[^\]\n]*\]")
_SUMMARY_OPENING = re.compile(r"\AThis session is being continued from a previous .*\n+")
_SUMMARY_CLOSING = re.compile(
    r"\n(?:If you need specific details from before compaction"
    r"|Please continue the conversation from where we left)"
)
_NOTIFICATION = re.compile(r"<([a-z]+-notification)[ >].*</\1>", re.DOTALL)
_REPORTED = re.compile(r"<(summary|result|event)>(.*?)</\1>", re.DOTALL)
_RELAYED = ("teammate-message", "scheduled-task", "tick")
_RELAY_TAG = re.compile(rf"</?(?:{'|'.join(_RELAYED)})(?: [^>\n]*)?>\n?")
_OWN_WORDS = re.compile(
    r"(?:Stop|SubagentStop|TeammateIdle|TaskCompleted) hook feedback:\n|Operation stopped by hook: "
    r"|Unknown (?:slash command|skill): \S+\Z|Caveat: The messages below were generated"
    r"|Base directory for this skill: |Your task is to create a detailed summary of the conversat"
    r'|\{[^{}]*"task_id"\s*:.*\}\Z|Tool loaded\.\Z',
    re.DOTALL,
)
_PLAN_OPENING = "Implement the following plan:\n"
_PLAN_CLOSING = re.compile(
    r"\n\n(?:If you need specific details from before exiting plan mode"
    r"|If this plan can be broken down into multiple independent tasks)"
)
_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "


class Said(NamedTuple):
    kind: Kind
    """A `notice` sets the model to work without a person; a `builtin` command may not."""
    text: str
    injected: tuple[str, ...] = ()
    feedback: str = ""
    """What the person typed as they approved a plan."""


def who_said(line: Json, texts: list[str]) -> Said:
    """`line` may also be the attachment of a prompt that was typed while a tool ran."""
    if line.get("isCompactSummary"):
        return Said("compaction", _bare_summary("\n".join(texts)))
    if line.get("isMeta"):
        return Said("context", "\n".join(texts))
    origin = as_object(line.get("origin")).get("kind")
    text, injected = _split_injected(texts)
    if not text and origin == "human":
        text, injected = "\n".join(injected), ()
    if not text or (origin != "human" and _INTERRUPTED.fullmatch(text)):
        return Said("context", text, injected)
    if plan := _plan_in(text, as_text(line.get("planContent")), typed=origin == "human"):
        return plan._replace(injected=injected)
    kind, text = _unwrap(text, typed=origin == "human")
    if kind == "prompt" and origin not in (None, "human"):
        kind = "notice"
    return Said(kind, text, injected)


def answers_in(details: Json) -> list[str]:
    """To `AskUserQuestion`. Unlike the result's sentence, these have their notes."""
    notes, answers = as_object(details.get("annotations")), []
    for question, answer in as_object(details.get("answers")).items():
        chosen = ", ".join(map(as_text, answer)) if isinstance(answer, list) else as_text(answer)
        note = as_text(as_object(notes.get(question)).get("notes"))
        answers += [chosen] if note in chosen else [chosen, note]
    return answers


def _plan_in(text: str, marked: str, typed: bool) -> Said | None:
    """A person may begin with the same words, but then nothing else marks it as the model's."""
    if not (marked or text.startswith(_PLAN_OPENING)):
        return None
    rest, _, feedback = text.removeprefix(_PLAN_OPENING).partition(_PLAN_FEEDBACK)
    closing = _PLAN_CLOSING.search(rest)
    plan = rest[: closing.start() if closing else None].strip()
    if marked or closing or (not typed and plan.startswith("# ")):
        return Said("plan", plan, feedback=feedback.strip())
    return None


def _split_injected(texts: list[str]) -> tuple[str, tuple[str, ...]]:
    own, injected = [], []
    for text in texts:
        start = 0
        while match := _INJECTED.match(text, start):
            injected.append(match[0].strip())
            start = match.end()
        own.append(text[start:])
    return "\n".join(own).strip(), tuple(injected)


def _unwrap(text: str, typed: bool) -> tuple[Kind, str]:
    opening = _OPENING_TAG.match(text)
    tag = opening[1] if opening and text.endswith(">") and f"</{opening[1]}>" in text else ""
    if tag in ("command-name", "command-message") and (name := _inside(text, "command-name")):
        command = f"/{name.removeprefix('/')} {_inside(text, 'command-args')}".strip()
        return "prompt" if typed or tag == "command-message" else "builtin", _unpasted(command)
    if tag == "bash-input":
        return "shell", _inside(text, tag)
    if tag in ("bash-stdout", "bash-stderr"):
        streams = _inside(text, "bash-stdout"), _inside(text, "bash-stderr")
        return "shell_output", "\n".join(filter(None, streams))
    if not typed:
        if tag.startswith("local-command-"):
            return "context", text
        if _NOTIFICATION.match(text):
            return "notice", "\n".join(words for _, words in _REPORTED.findall(text)) or text
        if tag in _RELAYED:
            return "notice", _RELAY_TAG.sub("", text).strip() or text
        if _SUMMARY_OPENING.match(text):
            return "notice", _bare_summary(text)
        if _OWN_WORDS.match(text):
            return "notice", text
    return "prompt", _unpasted(_inside(text, tag) if tag == "user-memory-input" else text)


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def _unpasted(text: str) -> str:
    return _PASTE_TAG.sub("", text).strip() if "<pasted_content " in text else text


def _bare_summary(text: str) -> str:
    """Without the boilerplate around it, which would match every search for its words."""
    body, _ = _split_injected([_SUMMARY_OPENING.sub("", text)])
    closings = list(_SUMMARY_CLOSING.finditer(body))
    return (body[: closings[-1].start()] if closings else body).removeprefix("Summary:").strip()
