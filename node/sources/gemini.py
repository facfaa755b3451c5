"""Gemini CLI: a JSON Lines file for each chat, or in older versions one JSON document."""

import os
import re
from collections.abc import Iterator
from copy import copy
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

from memspace.node.sources.common import gemini_parts as parts
from memspace.node.sources.common.chats import Changes, Stored
from memspace.node.sources.common.requests import steering_in
from memspace.node.sources.common.turn_tree import Node, TreeParser
from memspace.node.sources.events import Bookmark, Event, Session, Skipped
from memspace.node.sources.kit.folders import files_under
from memspace.node.sources.kit.json_lines import Checkpoint, read_json_lines
from memspace.node.sources.kit.lines import read_document, read_side_text, read_start
from memspace.node.sources.kit.turn_builder import TurnBuilder, model_call
from memspace.node.sources.kit.values import Fields, Json, TooLarge, describe_arguments
from memspace.node.sources.source import Sample, Source, SourceFile
from memspace.origin.record import PartKind

_SNAPSHOT = re.compile(
    r"\s*(?:<scratchpad>.*?</scratchpad>\s*)?(?:```xml\s*)?<state_snapshot>", re.S
)
_SHELL_START = "I ran the following shell command:\n```sh\n"
_SHELL_MIDDLE = "\n```\n\nThis produced the following result:\n```\n"
_SHELL_EXIT = re.compile(r"Command exited with code (-?[0-9]{1,10})\.\n?")
_ATTACHED = re.compile(r"^Content from @?(.+):$", re.MULTILINE)
_COPYING_TAKES = timedelta(seconds=2)
_HEAD = 2**18
_PROJECT_HASH = re.compile(r'"projectHash"\s*:\s*"([0-9a-f]{64})"')
_PATH_IN_JSON = re.compile(r'(?:(?<![\w./])|(?<=\\n))(?:[A-Za-z]:\\\\|/)(?:[^"\\]|\\\\){1,300}')
_PATH_END = re.compile(r"[/\\ :,]|$")
_MESSAGES = re.compile(r'[^\[]*"messages"\s*:\s*\[')


class ChatParser(TreeParser):
    """A header, messages that are written again as they change, and `$` operations."""

    def __init__(self, session: Session, state: Json | None) -> None:
        super().__init__(session, state)
        self._asked: dict[str, Node] = {}
        """The turn that each prompt began. After a compression, its copy's id leads there too."""
        self._said: set[tuple[str, ...]] = set()
        self._settled: set[str] = set()
        self._compressed_at: datetime | None = None
        self._copied_prompts: list[str] = []

    def take(self, line: Fields) -> None:
        if "$rewindTo" in line:
            self._end_compression()
            self._rewind(line.text("$rewindTo"))
        elif "$patch" in line:  # it only trims and masks what the model is shown
            self._end_compression()
        elif "$set" in line:
            self._set(line.child("$set"))
        elif "sessionId" in line and "type" not in line:
            self._set(line)
        else:
            self._message(line)

    def _set(self, header: Fields) -> None:
        session = self.session
        if self.tip is self.root:
            session.id = header.text("sessionId") or session.id
        if header.get("kind") == "subagent" and not session.parent_id:
            session.parent_id = session.id  # the archive takes this for "not known"
        if not session.parent_id:  # a subagent's summary is its whole answer
            session.title = header.text("summary") or session.title
        if messages := header.children("messages"):
            self.need_history()
            for message in messages:
                if message.text("id") not in self.turn_of:
                    self._message(message)
            self._end_compression()
            self.checkpoint = None  # a later read cannot resume here

    def _rewind(self, message_id: str) -> None:
        if message_id in self._asked:
            self.go_to(self._asked[message_id].parent or self.root)
        elif node := self.find(message_id):
            self.go_to(node)
        else:
            self.go_to_start()

    def _message(self, message: Fields) -> None:
        message_id, kind = message.text("id"), message.get("type")
        content = parts.parts_of(message.get("content"))
        if content and parts.text_of(content[0]).startswith("<session_context>"):
            content = content[1:]
            if not content:
                return
        time = message.time("timestamp")
        if self._is_repeat(message_id, kind, time) or self._is_copy(message_id, message, content):
            return
        self.stand_at(message_id, time)
        if kind == "user":
            self._user(message_id, message, content)
        elif kind == "gemini":
            self._model(message_id, message, content)
        elif kind in ("info", "warning", "error"):
            self.aside("\n".join(map(parts.text_of, content)))
        else:
            self.unknown(message)
            return
        for part in content:
            if not parts.is_known(part) and (message_id, repr(part)) not in self._said:
                self._said.add((message_id, repr(part)))
                self.unknown(part, "unknown content block")

    def _is_repeat(self, message_id: str, kind: object, time: datetime | None) -> bool:
        """Only a response in the open turn still changes."""
        if message_id in self.turn_of:
            return kind != "gemini" or self.turn_of[message_id] is not self.tip
        began = self.open and self.open.turn.time
        if time and began and time < began:
            self.need_history()
        return False

    def _is_copy(self, message_id: str, message: Fields, content: list[Fields]) -> bool:
        """A compression writes the recent turns again, with new ids, and then a patch."""
        if self._compressed_at is None:
            return False
        time = message.time("timestamp")
        if "model" in message or time is None or time - self._compressed_at > _COPYING_TAKES:
            self._end_compression()  # the patch was never written
            return False
        self.turn_of[message_id] = self.tip
        if message.get("type") == "user" and _user_text(message, content)[0]:
            self._copied_prompts.append(message_id)
        return True

    def _end_compression(self) -> None:
        if self._copied_prompts:
            asked = set(self._asked.values())
            originals = (node for node in self.tip.path() if node in asked)
            for copy_id in reversed(self._copied_prompts):
                if original := next(originals, None):
                    self._asked[copy_id] = original
                else:
                    self.need_history()
        self._compressed_at, self._copied_prompts = None, []

    def _user(self, message_id: str, message: Fields, content: list[Fields]) -> None:
        for part in content:
            response = part.child("functionResponse")
            if response and parts.id_of(response) not in self._settled:
                parts.add_response(self.turn(), response, Fields())
        typed, injected = _user_text(message, content)
        if not typed:
            for steering in filter(None, (steering_in(parts.text_of(part)) for part in content)):
                self.turn().say("prompt", steering)
        if _SNAPSHOT.match(typed):
            self.turn().say("summary", typed)
            self._compressed_at = message.time("timestamp")
        elif typed:
            turn = self.start()
            self._asked[message_id] = self.tip
            self._said, self._settled = set(), set()
            if self.session.parent_id:
                turn.say("summary", typed)  # searchable, though no person typed it
            elif typed.startswith(_SHELL_START) and _SHELL_MIDDLE in typed:
                _add_typed_command(turn, typed)
            else:
                turn.say("prompt", typed)
        self.aside(injected)
        for attached in _ATTACHED.findall(injected) if self.open else ():
            self.turn().saw(None, attached)

    def _model(self, message_id: str, message: Fields, content: list[Fields]) -> None:
        turn = self.turn()
        thoughts = message.children("thoughts")
        for thought in thoughts:
            lines = (thought.text(key) for key in ("subject", "description"))
            self._say(message_id, "thinking", "\n".join(filter(None, lines)))
        for part in content:
            if not part.get("thought"):
                self._say(message_id, "reply", parts.text_of(part))
            elif not thoughts:
                self._say(message_id, "thinking", parts.text_of(part))
        calls = message.children("toolCalls")
        for call in calls or Fields.each([part.get("functionCall") for part in content]):
            self._call(message_id, turn, call)
        if tokens := message.child("tokens"):
            counts = tokens.get("input"), tokens.get("output"), tokens.get("cached"), 0
            model, time = message.get("model"), message.get("timestamp")
            billed = model_call(message_id, model, time, counts, with_cached=True)
            billed.input += tokens.count("tool")
            billed.output += tokens.count("thoughts")
            turn.bill(billed)

    def _call(self, message_id: str, turn: TurnBuilder, call: Fields) -> None:
        call_id = parts.id_of(call)
        turn.saw(call.time("timestamp"))
        if call.get("name") == "complete_task" and self.session.parent_id:
            self._say(message_id, "reply", _answer(call.get("args")))
            self._settled.add(call_id)
            return
        parts.add_function_call(turn, call)
        if call.get("result") or call.get("status") in ("success", "error", "cancelled"):
            parts.add_response(turn, _response_to(call), call)
            self._settled.add(call_id)

    def _say(self, message_id: str, kind: PartKind, text: str) -> None:
        if (message_id, kind, text) not in self._said:
            self._said.add((message_id, kind, text))
            self.turn().say(kind, text)


def _user_text(message: Fields, content: list[Fields]) -> tuple[str, str]:
    if any("functionResponse" in part for part in content):  # no turn begins here
        texts = map(parts.text_of, content)
        return "", "\n".join(text for text in texts if text and not steering_in(text))
    shown = "\n".join(map(parts.text_of, parts.parts_of(message.get("displayContent"))))
    return parts.user_text(content, shown)


def _add_typed_command(turn: TurnBuilder, report: str) -> None:
    command, _, output = report.removeprefix(_SHELL_START).partition(_SHELL_MIDDLE)
    output = output.removesuffix("\n```")
    turn.command("!", command)
    if exited := _SHELL_EXIT.match(output):
        turn.result("!", output[exited.end() :], exit_code=int(exited[1]))
    elif output.startswith("Command terminated by signal"):
        turn.result("!", output, failed=True)
    else:
        turn.result("!", output, failed=None if output.startswith("Command was cancel") else False)


def _response_to(call: Fields) -> Fields:
    """A call's `result` may hold the responses to the calls made beside it as well."""
    result = parts.parts_of(call.get("result"))
    responses = Fields.each([part.get("functionResponse") for part in result])
    own = [r for r in responses if r.get("id") in (None, call.get("id"))] or responses
    body = own[0].get("response") if own else {"output": "\n".join(map(parts.text_of, result))}
    return Fields(id=call.get("id"), name=call.get("name"), response=body)


def _answer(value: object) -> str:
    while isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    return describe_arguments(value) if value else ""


def _session_at(path: str, head: str) -> Session:
    """A chat has only a hash of its directory. This id stands in until the header is read."""
    file = Path(path)
    chats = next((folder for folder in file.parents[:3] if folder.name == "chats"), None)
    parent_id = file.parent.name if chats and chats != file.parent else None
    return Session(id=file.stem, cwd=_directory(chats and chats.parent, head), parent_id=parent_id)


def _directory(project: Path | None, head: str) -> str | None:
    if project and (recorded := read_side_text(project / ".project_root", _HEAD).strip()):
        return recorded
    wanted = _PROJECT_HASH.search(head)
    if wanted is None:
        return None
    texts = [head]
    if project:
        for name in ("projects.json", "trustedFolders.json"):
            texts.append(read_side_text(project.parent.parent / name, _HEAD))
    folders = (folder for text in texts for folder in _folders_named(text))
    return next((f for f in folders if sha256(f.encode()).hexdigest() == wanted[1]), None)


def _folders_named(json_text: str) -> Iterator[str]:
    for escaped in dict.fromkeys(_PATH_IN_JSON.findall(json_text)):
        path = escaped.replace("\\\\", "\\")
        yield from (path[: end.start()] for end in _PATH_END.finditer(path, 1))


def _find(root: Path) -> Iterator[SourceFile]:
    for project in sorted(os.listdir(root)):
        yield from map(SourceFile, files_under(root / project / "chats", ".jsonl", ".json"))


def _read(file: SourceFile, bookmark: bytes | None) -> Iterator[Event]:
    head = read_start(file.path, _HEAD)
    session = _session_at(file.path, head)
    if file.path.endswith(".json") or (not file.path.endswith(".jsonl") and _MESSAGES.match(head)):
        return _read_document(file.path, bookmark, session)
    return read_json_lines(file.path, bookmark, lambda state: ChatParser(copy(session), state))


def _read_document(path: str, bookmark: bytes | None, session: Session) -> Iterator[Event]:
    """A rewind cuts turns out of the document."""
    try:
        document = Fields.of(read_document(path))
    except TooLarge:
        raise
    except ValueError:
        document = Fields()
    if not isinstance(document.get("messages"), list):
        return iter([Skipped("damaged file"), Bookmark(bookmark or b"")])
    parser = ChatParser(session, None)
    fed = [*parser.feed({"$set": document}), *parser.finish()]
    events = [event for event in fed if not isinstance(event, Checkpoint)]
    return Changes(bookmark).read([Stored(parser.session.id, "", lambda: events)])


def _recognises(sample: Sample) -> bool:
    header = sample.head[:4096].partition(b"[")[0]
    if _MESSAGES.match(f"{header.decode(errors='replace')}["):  # sorted keys put the rest after it
        header = sample.head
    return all(b'"%s"' % key in header for key in (b"sessionId", b"projectHash", b"startTime"))


SOURCE = Source(version=3, find=_find, read=_read, recognises=_recognises)
