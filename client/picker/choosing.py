"""The picker's loop: keys and replies come in, and frames go out."""

import json
import os
from select import select

from memspace.client.picker.server import Failure, Server
from memspace.client.picker.state import Picker
from memspace.client.picker.terminal import Keyboard, Terminal
from memspace.client.picker.text import one_line

_ESCAPE_SECONDS = 0.05


def choose(server: Server, line: str) -> str | None:
    picker = Picker(line, lambda request: server.send(json.dumps(request) + "\n"))
    with Terminal() as terminal:
        from memspace.client.picker.drawing import Screen  # while the request is answered

        screen, keyboard, shown = Screen(), Keyboard(), ""
        sources = [terminal.keys, terminal.resized, server.replies, server.complaints]
        while not picker.is_done:
            if (frame := screen.frame(picker, *terminal.size())) != shown:
                terminal.write(shown := frame)
            patience = _ESCAPE_SECONDS if keyboard.is_unsure else None
            waiting = [server.requests] if server.unsent else []
            ready, writable, _ = select(sources, waiting, [], patience)
            if writable:
                server.send()
            elif not ready:
                picker.press(keyboard.feed(b""))
            if terminal.resized in ready:
                os.read(terminal.resized, 64)
                shown = ""
            if terminal.keys in ready:
                if not (data := os.read(terminal.keys, 2**16)):
                    return None
                picker.press(keyboard.feed(data))
            if server.complaints in ready:
                picker.notice = server.last_words() or picker.notice
            if server.replies in ready and not picker.is_done:
                if (replies := server.receive()) is None:
                    reason = one_line(server.last_words()).removeprefix("memspace: ")
                    raise Failure(reason or "The search ended early.")
                for reply in replies:
                    picker.hear(json.loads(reply))
    return picker.chosen
