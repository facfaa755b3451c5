"""Whatever a program prints or a file holds is read, or refused with the documented error."""

import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from memspace.client.api.machine import parse
from memspace.client.hosts import jsonc
from memspace.node.documents.chunking import LONGEST_CHUNK, chunk
from memspace.node.local.settings import load_settings
from memspace.node.recall.deciding import Decider
from memspace.node.service import otlp as bodies
from memspace.node.sources import terminal
from memspace.node.sources.common.tool_calls import split_patch
from memspace.node.sources.events import Skipped, Turn
from memspace.node.sources.shells import bash, formats, tables
from memspace.node.sources.source import SourceFile
from memspace.node.system.config import ConfigError
from memspace.node.system.text import decode
from memspace.node.terminal.capture import Splitter
from memspace.node.terminal.screen import Screen
from memspace.node.terminal.spool import Entry, Spool
from memspace.origin.failures.lines import error_lines, shows
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from support import otlp
from support.fake_secrets import github_token
from support.fuzzing import as_bytes, bytes_near, costly, text_from, text_near
from support.shell_histories import START, TEXT_FORMATS

ENTRY = Entry("bash-1-a-1", b"make", b"/code", START, 1.5, 2, "failed").encode()
CONFIG = """[redaction]
patterns = {ticket = "T-[0-9]+"}
allow = ["x+"]
[exclude]
folders = ["~/a"]
sources = ["bash"]
commands = ["^pass "]
[decisions.markers]
ours = "we pick (?P<chosen>.+)"
[sources.claude]
paths = ["~/b"]
[otel]
listen = "127.0.0.1:4318"
"""
SPANS = otlp.request(otlp.span("chat", 1, {"gen_ai.input.messages": [otlp.text("user", "hi")]}))
PROTOBUF_SPANS = TracesData(
    resource_spans=[{"scope_spans": [{"spans": [{"name": "chat", "span_id": b"1", "kind": 1}]}]}]
)

printed = text_from(
    *("\x1b[", "\x1b]", "\x1b", "\x1b7", "\x1b8", "\x1bM", "\x1bc", "\x07", "\r", "\b", "\n", ";"),
    *(f"\x1b[{count}{code}" for code in "ABCDEFGHJKPX@" for count in ("", 2, 9999)),
    *("\x1b[?1049h", "\x1b[?1049l", "\x1b[31m", "word ", "Password: "),
    *(f"\x1b]133;{mark};memspace=bash-1-a-1\x07" for mark in "CDZ"),
    size=30,
).map(as_bytes)


@given(st.lists(printed | st.binary(), max_size=3), st.sampled_from([0, 1, 7, 80]))
def test_terminal_streams(tmp_path, reads, width):
    screen, splitter = Screen(width), Splitter(Spool(tmp_path))
    splitter.page.width = width
    for data in reads:
        screen.feed(data)
        screen.typing()
        splitter.feed(data)
    assert not {"\x1b", "\r", "\0"} & set(screen.text())


@given(bytes_near(ENTRY.replace(b"a-1", b"a-2")))
def test_a_damaged_spool_entry_costs_no_other(tmp_path, data):
    path = tmp_path / "one.spool"
    path.write_bytes(data + ENTRY)
    events = terminal.SOURCE.read(SourceFile(str(path)), None)
    assert "bash-1-a-1" in [event.key for event in events if isinstance(event, Turn)]


PARSERS = {
    "bash": bash.parse,
    "zsh": formats.parse_zsh,
    "fish": formats.parse_fish,
    "nushell": tables.parse_nushell,
    "powershell": formats.parse_powershell,
}


@pytest.mark.parametrize("name", PARSERS)
@given(st.data())
def test_shell_histories(name, data):
    commands = ["cat <<E\n'a\nE", 'if x; then\n"$(é`\\', "ls"]
    files = [
        b"".join(write(command, START) for command in commands)
        for kind, (_, write) in TEXT_FORMATS.items()
        if kind.startswith(name)
    ]
    history = data.draw(bytes_near(*files))
    for entry in PARSERS[name](history):
        assert isinstance(entry, Skipped) or 0 <= entry.offset <= len(history)


@given(
    text_near(
        "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-a\n+b\n*** End Patch",
        "*** Add File: c\n+c\n*** Delete File: d\n*** Update File: e\n*** Move to: \n",
    )
)
def test_patches(text):
    assert all(edit.path for edit in split_patch(text))


@costly
@given(text_near(CONFIG, "[" * 2000, "a = " + "[" * 2000).map(as_bytes) | st.binary())
def test_config(tmp_path, data):
    path = tmp_path / "config.toml"
    path.write_bytes(data)
    with suppress(ConfigError):
        assert load_settings(path)[1].version


@given(
    text_near(
        '// top\n{\n\t"a": [1, {"b": "//"},], /* "c": { */\n\t"d": {} // end\n}\n',
        '{"a":1,"d":null,"a":2,}',
        "{/**/}",
    ),
    st.sampled_from(["a", "d", "new"]),
)
def test_jsonc_edits_change_one_value(text, key):
    try:
        before = jsonc.load(text)
    except ValueError:
        return
    if isinstance(before, dict):
        edited = jsonc.put(text, (key,), {"x": [1]})
        assert jsonc.load(edited) == before | {key: {"x": [1]}}
        if key not in before:
            assert jsonc.load(jsonc.drop(edited, (key,))) == before


@given(
    st.sampled_from(["a.md", "a.rst", "a.py", "a.go", "a.txt"]),
    text_from(
        *("# Title\n", "===\n", "```\n", "\n\n", "def f():\n", "class C:\n", "    pass\n", "@d\n"),
        *("\f", "word " * 300, "(" * 300, "-" * 3000, "1+" * 3000, f" {github_token()} "),
        size=20,
    ),
    st.sampled_from(["utf-8", "utf-16", "utf-16-be", "cp1252"]),
)
def test_documents(name, text, encoding):
    text = decode(text.encode(encoding, "replace")) or ""
    chunks, masked = chunk(name, text, Redactor())
    for piece in chunks:
        assert len(piece.text) <= LONGEST_CHUNK and github_token() not in piece.text
        assert 1 <= piece.first_line <= piece.last_line <= text.count("\n") + 1
    assert masked or "".join(text.split()) == "".join("".join(c.text for c in chunks).split())


@given(
    text_near(
        "Let's use Postgres instead of `my sql`, because it is there. Never mock the clock!",
        '- We decided to go with "a" over b\n> don\'t use c\n```\nuse d, not e\n```',
    )
)
def test_decisions(text):
    parts = [Part("prompt", as_bytes(text).decode())]
    ref = Ref.parse("claude/k3f9a2xq7m/1")
    record = Record(ref=ref, identity="a", source="claude", session_id="s", parts=parts)
    assert all(decision.text.strip() for decision in Decider({}).decisions(record))


@given(
    text_near(
        'Traceback (most recent call last):\n  File "/a/b.py", line 3\nKeyError: 0x7f',
        "error[E0382]: use of `x` at C:\\a.rs:1:2\nmake: *** [all] Error 2\n",
    )
)
def test_an_output_shows_its_own_error(text):
    text = as_bytes(text).decode()
    error = error_lines(text)
    assert not error or shows(text, error)


@costly
@given(
    st.tuples(bytes_near(json.dumps(SPANS).encode()), st.just(bodies.JSON))
    | st.tuples(bytes_near(PROTOBUF_SPANS.SerializeToString()), st.just(bodies.PROTOBUF)),
    st.sampled_from(["/v1/traces", "/v1/logs"]),
    st.sampled_from([("", bytes), ("gzip", gzip.compress), ("gzip", bytes)]),
)
def test_telemetry_bodies(tmp_path, request_, path, packing):
    (body, media_type), (encoding, pack) = request_, packing
    with suppress(bodies.Rejected):
        if kept := bodies.as_json(path, pack(body), media_type, encoding):
            (tmp_path / "kept.jsonl").write_bytes(kept + b"\n")
            skipped = parse(tmp_path / "kept.jsonl", "otel").skipped
            assert not any(reason.startswith("file") for reason in skipped)
