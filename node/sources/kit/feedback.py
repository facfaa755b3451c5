"""Finds a person's words in a call's result: a rejection's reason, or the answers to questions.

Any tool can print anything, so a phrase counts only at the start of an error, and an answer only
from a tool that asks. The patterns are compiled when they are first needed.
"""

import re
from collections.abc import Callable, Iterator

from memspace.node.sources.kit.values import Fields, unwrapped

_NOT_RUN = (
    # Claude Code
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
    "Permission for this tool use was denied",
    "Permission for this action has been denied",
    "Permission to use ",
    "Claude requested permissions to ",
    "This command requires approval",
    "The agent proposed a plan that was rejected by the user",
    "Sibling tool call errored",
    "Cancelled: parallel tool call ",
    # Codex
    "exec command rejected by user",
    "patch rejected by user",
    "user rejected MCP tool call",
    # Gemini CLI and Qwen Code
    "[Operation Cancelled] Reason: User did not allow",
    "[Operation Cancelled] Reason: User denied",
    "[Operation Cancelled] Reason: User cancelled operation",
    "Tool execution denied by policy",
    # OpenCode
    "The user rejected permission to use this specific tool call",
    "The user has specified a rule which prevents you from using this specific tool call",
    "The user dismissed this question",
    # Copilot CLI, VS Code, Goose, Zed, Hermes and Pi
    "The user rejected this tool call",
    "Permission denied and could not request permission from user",
    "[not allowed to run]",
    "The user has declined to run this tool",
    "Permission to run tool denied by user",
    "BLOCKED: User denied",
    "Skipped due to queued user message",
)
_REJECTED_IN_CODEX = r"exec_command failed[^\n]*Rejected\(\\*\"[\w ]*rejected by user"
_FEEDBACK = (
    r".*?(?:[Tt]he user said:\n|reason for the rejection: |following feedback: |User feedback: )"
    r"((?s:.*?))(?:\n+(?:<system-reminder>|Note: The user's next message may contain)|\Z)"
)
_ABOUT_QUESTIONS = (
    "The user wants to clarify these q",
    "The user has indicated they have provided",
)
_NO_ANSWERS = ("Unanswered", "None of the above", "No answer provided")


def feedback_in(error: str, failed: bool | None, exit_code: int | None) -> list[str] | None:
    """What the person typed as they turned a call down. None if the call did run."""
    if failed is False or exit_code not in (None, -1):
        return None
    error = error.removeprefix("Error: ").removeprefix("<tool_use_error>")
    if not error.startswith(_NOT_RUN):
        return [] if error.startswith("exec_") and re.match(_REJECTED_IN_CODEX, error) else None
    found = re.match(_FEEDBACK, error) if failed else None
    words = found[1].strip() if found else ""
    if words.startswith(_ABOUT_QUESTIONS):
        return re.findall(r"(?m)^ +Answer: (.+)", words)
    return [words] if words else []


def answers_in(tool: str | None, result: str) -> list[str]:
    """Only the person's own words, or the options that they chose."""
    read = _READERS.get(tool or "")
    answers = map(str.strip, read(result)) if read else ()
    return [answer for answer in answers if answer and answer not in _NO_ANSWERS]


def _in_a_sentence(result: str) -> list[str]:
    ends = r', "|\. You can now |\.?\Z| selected preview:| user notes:'
    return re.findall(rf'(?s)"="(.*?)"(?={ends})', result)


def _in_json(result: str) -> Iterator[str]:
    for answer in Fields.of(unwrapped(result)).child("answers").values():
        fields = Fields.of(answer)
        for value in (answer, *map(fields.get, ("answers", "selected", "freeText"))):
            texts = value if isinstance(value, list) else [value]
            yield from (text.removeprefix("user_note: ") for text in texts if isinstance(text, str))


def _in_json_or_a_line(result: str) -> list[str]:
    return [*_in_json(result), *re.findall(r"(?s)\AUser (?:selected|responded): (.*)", result)]


def _under_headings(result: str) -> list[str]:
    is_answered = result.startswith("User has provided the following answers:")
    return re.split(r"\n\*\*[^\n]*?\*\*: ", result)[1:] if is_answered else []


def _in_a_field(result: str) -> list[str]:
    found = re.search(r'(?m)^user_response: (?:(".*")|\|((?:\n  .*)+))', result)
    if not found:
        return []
    return [str(unwrapped(found[1])) if found[1] else found[2].replace("\n  ", "\n")]


def _by_question_id(result: str) -> list[str]:
    """A chosen option is given by its id, which the person never saw."""
    is_answered = result.startswith("User questions responses:")
    answers = re.split(r"\nQuestion \S+: ", result)[1:] if is_answered else []
    return [re.sub(r"\ASelected option\(s\) .*?(?:, freeform: |$)", "", each) for each in answers]


def _on_a_plan(result: str) -> list[str]:
    return re.findall(r"(?s)\APlan rejected\. User feedback: (.*?)(?:\n\nThe plan is |\Z)", result)


_READERS: dict[str, Callable[[str], Iterator[str] | list[str]]] = {
    "AskUserQuestion": _in_a_sentence,  # Claude Code
    "question": _in_a_sentence,  # OpenCode
    "request_user_input": _in_json,  # Codex
    "ask_user": _in_json_or_a_line,  # Gemini CLI, Copilot CLI
    "exit_plan_mode": _on_a_plan,  # Gemini CLI
    "ask_user_question": _under_headings,  # Qwen Code
    "copilot_askQuestions": _in_json,
    "vscode_askQuestions": _in_json,
    "AskQuestion": _by_question_id,  # Cursor
    "clarify": _in_a_field,  # Hermes
}
