"""Writes Claude Code transcripts, in the shape that version 2.1 gives them."""

import copy
import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
MODEL = "claude-sonnet-4-5"
REJECTED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was"
    " a file edit, the new_string was NOT written to the file). "
)
SAID = "To tell you how to proceed, the user said:\n"
STOP = "STOP what you are doing and wait for the user to tell you how to proceed."


class Transcript:
    """One session's file. Every model response bills 10 input and 5 output tokens."""

    def __init__(
        self,
        home,
        session_id="11111111-1111-4111-8111-111111111111",
        cwd="/home/dev/code/orders",
        start=None,
        branch="main",
    ):
        self.session_id = session_id
        self.cwd = str(cwd)
        self.branch = branch
        self.lines = []
        slug = re.sub(r"[^A-Za-z0-9]", "-", self.cwd)[-200:]
        self.path = Path(home, ".claude", "projects", slug, f"{session_id}.jsonl")
        self._time = start or START
        self._agent_id = None
        self._last = None
        self._prompts = []

    def prompt(self, text):
        self.add("user", message={"role": "user", "content": text}, origin={"kind": "human"})
        self._prompts.append(self.lines[-1])
        return self

    def user(self, text, **fields):
        """A line that does not say who wrote it, as in early versions."""
        return self.add("user", message={"role": "user", "content": text}, **fields)

    def queue(self, operation, content=None):
        line = {"type": "queue-operation", "operation": operation, "sessionId": self.session_id}
        self.lines.append(line | ({"content": content} if content else {}))
        return self

    def beside(self, text):
        """In the line of the last result."""
        self.lines[-1]["message"]["content"].append({"type": "text", "text": text})
        return self

    def ask(self, answers):
        said = ", ".join(f'"{question}"="{answer}"' for question, answer in answers.items())
        result = f"User has answered your questions: {said}. You can now continue."
        return self.tool("AskUserQuestion", {"questions": list(answers)}, result)

    def plan(self, plan, marked=True):
        text = (
            f"Implement the following plan:\n\n{plan}\n\nIf you need specific details from before"
            " exiting plan mode (like exact code snippets), read the full transcript at: /t.jsonl"
        )
        return self.user(text, planContent=plan) if marked else self.user(text)

    def notify(self, summary):
        return self.user(
            f"<task-notification>\n<task-id>b1</task-id>\n<summary>{summary}</summary>\n"
            "</task-notification>\nRead the output file to retrieve the result: /tmp/b1.output"
        )

    def reply(self, text):
        return self.respond({"type": "text", "text": text})

    def thinking(self, text):
        return self.respond({"type": "thinking", "thinking": text, "signature": "c2ln"})

    def command(self, cmd, output="", exit_code=0):
        text = f"Exit code {exit_code}\n{output}" if exit_code else output
        return self.tool("Bash", {"command": cmd}, text, failed=bool(exit_code))

    def edit(self, path, old, new, failed=False):
        """A relative path is taken from the current directory."""
        path = str(path)
        if not re.match(r"/|[A-Za-z]:", path):
            path = f"{self.cwd}/{path}"
        result = f"The file {path} has been updated successfully."
        if failed:
            result = "<tool_use_error>String to replace not found in file.</tool_use_error>"
        arguments = {"file_path": path, "old_string": old, "new_string": new}
        return self.tool("Edit", arguments, result, failed=failed)

    def tool(self, name, arguments, result, failed=False):
        return self.result(self.call(name, arguments), result, failed=failed)

    def title(self, text):
        line = {"type": "custom-title", "customTitle": text, "sessionId": self.session_id}
        self.lines.append(line)
        return self

    def cd(self, dir):
        self.cwd = str(dir)
        return self

    def rewind(self, turns=1):
        """Undo the last turns. The file shows it only once the next prompt is added."""
        self._last = self._prompts[-turns]["parentUuid"]
        del self._prompts[-turns:]
        return self

    def compact(self, summary):
        self.add(
            "system",
            subtype="compact_boundary",
            content="Conversation compacted",
            parentUuid=None,
            logicalParentUuid=self._last,
            compactMetadata={"trigger": "manual", "preTokens": 150_000},
        )
        message = {"role": "user", "content": summary}
        return self.add("user", message=message, isCompactSummary=True, session_id=self.session_id)

    def fork(self, new_session_id):
        """As `--fork-session` does: copy the live lines since the last compaction."""
        fork = copy.copy(self)
        fork.session_id = new_session_id
        fork.path = self.path.with_name(f"{new_session_id}.jsonl")
        fork.lines = [copy.deepcopy(line) | {"sessionId": new_session_id} for line in self._live()]
        for line in fork.lines:
            if line["type"] == "assistant":
                line.setdefault("requestSessionId", self.session_id)
        fork._prompts = [line for line in fork.lines if "origin" in line]
        return fork

    def subagent(self, agent_id, task):
        """Launch a subagent, whose transcript is returned and is saved on its own."""
        self.tool("Agent", {"description": "Subtask", "prompt": task}, "Async agent launched.")
        self.lines[-1]["toolUseResult"] = {"status": "async_launched", "agentId": agent_id}
        agent = copy.copy(self)
        agent.path = self.path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
        agent.lines, agent._prompts, agent._last, agent._agent_id = [], [], None, agent_id
        return agent.add("user", message={"role": "user", "content": task})

    def call(self, name, arguments):
        """Start a tool call and return its id, for a later `result`."""
        call_id = f"toolu_{self._next_id().hex[:12]}"
        self.respond({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        return call_id

    def result(self, call_id, content, failed=False):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        return self.add("user", message={"role": "user", "content": [block | {"is_error": failed}]})

    def respond(self, *blocks):
        """One model response, split into a line for each block."""
        message = {"id": f"msg_{self._next_id().hex[:12]}", "role": "assistant", "model": MODEL}
        for block in blocks:
            usage = {"input_tokens": 10, "output_tokens": 5}
            self.add("assistant", message=message | {"content": [block], "usage": usage})
        return self

    def add(self, type, **fields):
        """Any conversation line."""
        line = {
            "parentUuid": self._last,
            "isSidechain": self._agent_id is not None,
            "cwd": self.cwd,
            "sessionId": self.session_id,
            "version": "2.1.0",
            "gitBranch": self.branch,
            "type": type,
            "uuid": str(self._next_id()),
            "timestamp": self._time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        }
        if self._agent_id:
            line["agentId"] = self._agent_id
        self.lines.append(line | fields)
        self._last = self.lines[-1]["uuid"]
        self._time += timedelta(seconds=1)
        return self

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in self.lines)
        data = text.encode()
        saved = self.path.read_bytes() if self.path.exists() else b""
        grew = data.startswith(saved)  # a watcher must not see the file emptied in between
        with self.path.open("ab" if grew else "wb") as file:
            file.write(data[len(saved) :] if grew else data)
        return self.path

    def _next_id(self):
        name = f"{self.session_id}/{self._agent_id}/{len(self.lines)}"
        return uuid.uuid5(uuid.NAMESPACE_OID, name)

    def _live(self):
        by_id = {line["uuid"]: line for line in self.lines if "uuid" in line}
        chain, line = [], by_id.get(self._last)
        while line:
            chain.append(line)
            line = by_id.get(line["parentUuid"])
        return chain[::-1]
