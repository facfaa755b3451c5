"""What a transcript's path tells, and the files beside it."""

import os
import re

from memspace.node.sources.kit.lines import read_side_file, read_side_text

LARGEST_SIDE_FILE = 8 * 2**20
AGENT_PREFIX = "agent-"
_BASE_NAME = re.compile(r"\w[\w.-]*")


class Location:
    def __init__(self, path: str) -> None:
        self._stem = stem = re.sub(r"(?i)\.jsonl\Z", "", path)
        nested = f"{os.sep}subagents{os.sep}" in stem.rpartition(f"{os.sep}projects{os.sep}")[2]
        self._folder = stem.rpartition(f"{os.sep}subagents{os.sep}")[0] if nested else stem
        self.name = os.path.basename(stem)
        """The session's id, or `agent-<id>`. A fork's lines may hold another session's id."""
        self.slug = os.path.basename(os.path.dirname(self._folder))
        self.parent_id = os.path.basename(self._folder) if nested else None
        """The session whose folder holds this subagent."""

    def read_output(self, name: str) -> str:
        """A large tool output, by its base name."""
        path = os.path.join(self._folder, "tool-results", name)
        if not _BASE_NAME.fullmatch(name) or os.path.islink(path):
            return ""
        text = read_side_text(path, LARGEST_SIDE_FILE + 1)
        if len(text) <= LARGEST_SIDE_FILE:
            return text
        whole_lines = text.rpartition("\n")[0]  # half a secret would not be recognised
        return whole_lines and f"{whole_lines}\n[the rest is left out]"

    def read_title(self) -> str:
        if self.name.startswith(AGENT_PREFIX):
            path, field = f"{self._stem}.meta.json", "description"
        else:
            path, field = os.path.join(self._stem, "custom-title.json"), "customTitle"
        return "" if os.path.islink(path) else read_side_file(path).text(field)
