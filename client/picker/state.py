"""What keys and replies do to the picker. It touches no terminal and no process."""

import re
from collections import deque
from collections.abc import Callable

from memspace.client.picker.text import spelt_out
from memspace.client.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from memspace.client.picker.terminal import Key

    Message = dict[str, Any]

SCOPES = {"all": "everywhere", "folder": "folder", "project": "project", "device": "device"}
_PAGE = 50
_LONGEST_QUERY = 500
_ABOUT_A_ROW = ("accept", "up", "down", "page_up", "page_down", "forget")


class Picker:
    def __init__(self, line: str, send: "Callable[[Message], None]") -> None:
        self.query, self.cursor = "", 0
        self.scope, self.agents = "all", False
        self.answer: Message | None = None
        self.rows: list[Message] = []
        self.selected = 0
        self.page = 10
        """How many rows the screen holds."""
        self.shows_output = False
        self.outputs: dict[str, str | None] = {}
        self.to_forget: Message | None = None
        self.notice = ""
        self.is_done = False
        self.chosen: str | None = None
        self._send, self._last_id = send, 0
        self._asked: Message = {}
        self._limit = _PAGE
        self._output_refs: dict[int, str] = {}
        self._forgetting, self._forgotten_ref = 0, ""
        self._first_id = 0
        """That of the first request for this query, scope and choice of agents."""
        self._keys: deque[Key] = deque()
        self._insert(line.strip())
        self._search()

    @property
    def row(self) -> "Message | None":
        return self.rows[self.selected] if self.rows else None

    @property
    def is_current(self) -> bool:
        """Whether the rows answer the last request."""
        return self.answer is not None and self.answer["id"] == self._asked["id"]

    @property
    def is_pending(self) -> bool:
        """Whether live devices have yet to answer."""
        return bool(self.answer and self.answer.get("pending"))

    def press(self, keys: "list[Key]") -> None:
        self._keys += keys
        self._go_on()

    def hear(self, reply: "Message") -> None:
        number = reply.get("id")
        if number in self._output_refs:
            self.outputs[self._output_refs[number]] = reply.get("output") or reply.get("error")
        elif number == self._forgetting:
            self._forgetting = 0
            self.notice = reply.get("error") or f"Forgot {count(reply['forgotten'], 'run')}."
            if "error" not in reply:
                self.rows = [row for row in self.rows if row["ref"] != self._forgotten_ref]
                self.selected = max(0, min(self.selected, len(self.rows) - 1))
            self._asked = self._request(self._asked)
        elif "commands" in reply or number == self._asked["id"]:
            self._show(reply)
        self._go_on()

    def _show(self, answer: "Message") -> None:
        held = self.row["text"] if self.row and self.selected else None
        rows = answer.get("commands", [])
        is_repeat = self.answer is not None and self.answer["id"] >= self._first_id
        # Asked again, live devices answer last. Their rows stay meanwhile, and the selection too.
        if not (is_repeat and answer.get("pending") and len(rows) <= len(self.rows)):
            self.rows = rows
        self.answer = answer
        self.notice = answer.get("error") or self.notice
        places = (place for place, row in enumerate(self.rows) if row["text"] == held)
        self.selected = next(places, max(0, min(self.selected, len(self.rows) - 1)))

    def _go_on(self) -> None:
        """A key that means a row waits for the answer to all that was typed before it."""
        while self._keys and not self.is_done:
            if self._forgetting or (self._keys[0][0] in _ABOUT_A_ROW and self._is_waiting()):
                self.is_done = ("cancel", "") in self._keys
                return
            self._obey(*self._keys.popleft())
        if self.is_done or self._forgetting:
            return
        self._search()
        ref = self.row["ref"] if self.shows_output and self.row and self.is_current else None
        if ref and ref not in self.outputs and ref != self._output_refs.get(self._last_id):
            self._output_refs[self._request({"output": ref})["id"]] = ref

    def _is_waiting(self) -> bool:
        self._search()
        return not self.is_current or (self.is_pending and not self.rows)

    def _search(self) -> None:
        if self.selected + self.page > self._limit and len(self.rows) >= self._limit:
            self._limit *= 2
        wanted = {"text": self.query, "scope": self.scope, "agents": self.agents}
        if not wanted.items() <= self._asked.items():
            self._limit = max(_PAGE, self.page)
            self.selected, self._first_id = 0, self._last_id + 1
        elif self._limit == self._asked["limit"]:
            return
        self._asked = self._request(wanted | {"limit": self._limit})

    def _request(self, message: "Message") -> "Message":
        self._last_id += 1
        self._send(message := message | {"id": self._last_id})
        return message

    def _obey(self, name: str, text: str) -> None:
        self.notice = ""
        steps = {"up": -1, "down": 1, "page_up": -self.page, "page_down": self.page}
        if row := self.to_forget:
            self.to_forget = None
            if (name, text.lower()) == ("typed", "y"):
                self._forgetting = self._request({"forget": row["ref"]})["id"]
                self._forgotten_ref = row["ref"]
                self.notice = "Forgetting…"
        elif name == "cancel":
            self.is_done = True
        elif name == "accept":
            self._accept()
        elif name in steps:
            self.selected = max(0, min(self.selected + steps[name], len(self.rows) - 1))
        elif name in ("scope", "scope_back"):
            scopes = list(SCOPES)
            step = 1 if name == "scope" else -1
            self.scope = scopes[(scopes.index(self.scope) + step) % len(scopes)]
        elif name == "agents":
            self.agents = not self.agents
        elif name == "output":
            self.shows_output = not self.shows_output
        elif name == "forget":
            self.to_forget = self.row
        elif name in ("typed", "pasted"):
            self._insert(text if name == "typed" else text.strip("\r\n"))
        else:
            self._edit(name)

    def _accept(self) -> None:
        """Text typed ahead follows it. A second Enter does not: it would run an unseen command."""
        self.is_done = True
        if self.row:
            text = self.row["text"]
            while self._keys and self._keys[0][0] == "typed":
                text += self._keys.popleft()[1]
            self.chosen = spelt_out(text)

    def _insert(self, text: str) -> None:
        room = _LONGEST_QUERY - len(self.query)
        text = spelt_out(re.sub(r"[\t\r\n]+", " ", text[:room]))[:room]
        self.query = self.query[: self.cursor] + text + self.query[self.cursor :]
        self.cursor += len(text)

    def _edit(self, name: str) -> None:
        before, after = self.query[: self.cursor], self.query[self.cursor :]
        target = {
            "left": max(0, self.cursor - 1),
            "right": self.cursor + bool(after),
            "word_left": before.rstrip().rfind(" ") + 1,
            "word_right": len(self.query) - len(re.sub(r"^ *[^ ]*", "", after)),
            "home": 0,
            "end": len(self.query),
        }[name.removeprefix("erase_")]
        if name.startswith("erase_"):
            target, end = sorted((target, self.cursor))
            self.query = self.query[:target] + self.query[end:]
        self.cursor = target
