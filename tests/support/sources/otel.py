import json
import os
from pathlib import Path

from support import otlp


class Writer:
    """An agent that exports each span as it ends, with one trace a turn."""

    LACKS = ()

    def __init__(self, home, session_id, cwd):
        self.path = home / "telemetry" / "traces.jsonl"
        self._place = Path(os.environ["MEMSPACE_HOME"])
        self._resource = {"process.working_directory": cwd, "service.name": "agent"}
        self._session = {"gen_ai.conversation.id": session_id}
        self._history = [otlp.text("system", "Be brief.")]
        self._spans = []
        self._trace = 0

    def prompt(self, text):
        self._trace += 1
        self._history.append(otlp.text("user", text))
        return self

    def reply(self, text):
        return self._chat(otlp.text("assistant", text))

    def command(self, text, output, exit_code):
        return self.call("bash", {"command": text}, output, exit_code)

    def edit(self, path, old, new):
        return self.call("edit", {"path": path, "old_string": old, "new_string": new}, "done")

    def unknown_line(self):
        return self._add("hologram", {})

    def save(self):
        self.path.parent.mkdir(exist_ok=True)
        lines = (json.dumps(otlp.request(span, resource=self._resource)) for span in self._spans)
        self.path.write_text("".join(f"{line}\n" for line in lines))
        # The suite compares several archives, and each looks for telemetry in its own folder.
        for archive in (
            self._place,
            self._place.with_name("afresh"),
            self._place.with_name("whole"),
        ):
            archive.mkdir(exist_ok=True)
            if not (archive / "otel").is_symlink():
                (archive / "otel").symlink_to(self.path.parent)
        return self

    def _chat(self, output):
        self._add("chat", otlp.exchange(self._history, output))
        self._history.append(output)
        return self

    def call(self, name, arguments, result, exit_code=None):
        call = f"call_{len(self._spans)}"
        self._chat(otlp.asking((call, name, arguments)))
        self._history.append(otlp.answering(call, result))
        return self._add("execute_tool", otlp.execution(call, name, arguments, result, exit_code))

    def _add(self, operation, attributes):
        second = len(self._spans)
        self._spans.append(
            otlp.span(operation, second, attributes | self._session, trace=self._trace)
        )
        return self
