import gzip
import json
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from memspace.node.local.settings import load_settings
from memspace.node.service import otlp
from memspace.node.sources.otel import spool
from memspace.node.system.address import Address
from memspace.node.system.config import ConfigError
from support.nodes import Network, eventually
from support.otlp import exchange, execution, request, span, text

HELLO = exchange([text("user", "where is the okapi")], text("assistant", "in the zoo"))
BODY = json.dumps(request(span("chat", 1, HELLO))).encode()
STARTED = (
    b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    b"Content-Length: 9\r\n\r\n{"
)


@pytest.fixture
def kept(memory):
    return spool.Spool(memory.history.folder / "otel")


@pytest.fixture
def port(kept):
    with otlp.receiving(Address("127.0.0.1", 0), kept) as address:
        yield address.port


def post(port, body=BODY, headers=None, path="/v1/traces", method="POST"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        headers = {"Content-Type": "application/json"} | (headers or {})
        connection.request(method, path, body, headers)
        return connection.getresponse().status


def tracer(port, compression=Compression.NoCompression):
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces", compression=compression)
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer("agent")


def operation(name, attributes):
    return {"name": name, "attributes": {"gen_ai.operation.name": name} | attributes}


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_sdks_spans(memory, port, kept, compression):
    start = tracer(port, compression).start_as_current_span
    run = execution("c1", "bash", {"command": "find okapi"}, "none", 1)
    with start(**operation("invoke_agent", {"gen_ai.conversation.id": "c" * 20})):
        for step in (operation("chat", HELLO), operation("execute_tool", run)):
            with start(**step):
                pass
            memory.sync()
    memory.sync()
    (record,) = memory.export()
    assert [part.kind for part in record.parts] == ["prompt", "reply", "command", "output"]
    assert (record.session_id, record.status, kept.batches()) == ("c" * 20, "failure", [])


def test_the_sdks_events(memory, port):
    provider = LoggerProvider(shutdown_on_exit=False)
    exporter = OTLPLogExporter(f"http://127.0.0.1:{port}/v1/logs")
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    emit = provider.get_logger("agent").emit
    with tracer(port).start_as_current_span(**operation("chat", {"gen_ai.usage.input_tokens": 3})):
        emit(event_name="gen_ai.user.message", body={"content": "ping"})
        emit(event_name="gen_ai.choice", body={"message": {"content": "pong"}})
    memory.sync()
    (record,) = memory.export()
    assert [part.text for part in record.parts] == ["ping", "pong"]


def test_json_in_chunks_is_kept_privately_while_the_archive_is_locked(memory, port, kept):
    with memory.history.writing(0):
        assert post(port, iter([BODY[:9], BODY[9:]]), {"Host": "localhost:4318"}) == 200
        (batch,) = kept.batches()
    assert Path(batch).stat().st_mode & 0o077 == kept.folder.stat().st_mode & 0o077 == 0
    memory.sync()
    assert memory.search("okapi").hits


@pytest.mark.parametrize(
    ("status", "options"),
    [
        (403, {"headers": {"Origin": "https://example.com"}}),
        (403, {"headers": {"Host": "example.com:4318"}}),
        (403, {"headers": {"Host": "127.0.0.1.example.com"}}),
        (404, {"path": "/"}),
        (405, {"method": "PUT"}),
        (415, {"headers": {"Content-Type": "text/plain"}}),
        (415, {"headers": {"Content-Encoding": "br"}}),
        (400, {"headers": {"Content-Encoding": "gzip"}}),
        (400, {"headers": {"Content-Type": "application/x-protobuf"}}),
        (400, {"body": BODY[:-1]}),
        (400, {"path": "/v1/logs"}),
        (413, {"body": b" " * 2**20}),
        (413, {"body": [b" " * 2**20]}),
        (413, {"body": gzip.compress(b" " * 2**20), "headers": {"Content-Encoding": "gzip"}}),
        (200, {"path": "/v1/metrics"}),
        (200, {"body": b"{}"}),
    ],
)
def test_what_is_not_kept(port, kept, monkeypatch, status, options):
    monkeypatch.setattr(otlp, "LARGEST_BODY", 2**16)
    assert post(port, **options) == status and kept.batches() == []


@pytest.mark.parametrize("sent", [b"", b"POST /v1/tra", STARTED])
def test_a_sender_that_stalls_is_let_go(port, kept, monkeypatch, sent):
    monkeypatch.setattr(otlp, "_BODY_SECONDS", 0.05)
    monkeypatch.setattr(otlp, "_IDLE_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", port), timeout=30) as stalled:
        stalled.sendall(sent)
        reply = b"".join(iter(lambda: stalled.recv(4096), b""))
    assert (b" 408 " in reply) == (sent == STARTED) and kept.batches() == []


def test_what_cannot_be_kept_is_not_acknowledged(port, kept, monkeypatch):
    monkeypatch.setattr(spool, "LARGEST_SPOOL", len(BODY))
    assert [post(port), post(port)] == [200, 503] and len(kept.batches()) == 1


@pytest.mark.parametrize("listen", ["0.0.0.0:4318", ":4318", "127.example.com:4318", "[::1]", ""])
def test_only_loopback_with_a_port_may_be_configured(tmp_path, listen):
    (tmp_path / "config.toml").write_text(f"[otel]\nlisten = '{listen}'")
    with pytest.raises(ConfigError, match=r"otel\.listen.*loopback"):
        load_settings(tmp_path / "config.toml")


def test_a_node_outlives_a_port_in_use_and_archives_what_it_receives(tmp_path):
    with Network(tmp_path) as network:
        desk = network.machine("desk")
        with socket.create_server(("127.0.0.1", 0)) as rival:
            port = rival.getsockname()[1]
            desk.home.config.write_text(f"[otel]\nlisten = '127.0.0.1:{port}'")
            desk.start()
            assert "Cannot receive OpenTelemetry" in desk.log.read_text()
        eventually(lambda: "Receiving OpenTelemetry" in desk.log.read_text())
        tracer(port).start_span(**operation("chat", HELLO)).end()
        eventually(lambda: not spool.Spool(desk.home.path / "otel").batches())
        eventually(lambda: desk.json("search", "okapi")["hits"])
        assert desk.stop() == 0


def test_a_node_loads_no_web_server_unless_it_is_to_receive():
    script = (
        "import sys, memspace.node.service.daemon as d;"
        "with_node = d.serving(d.Home(), d.Address('127.0.0.1', 0), discovery=False);"
        "with_node.__enter__(); with_node.__exit__(None, None, None);"
        "print(*{'starlette', 'uvicorn'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).split() == []
