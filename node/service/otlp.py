"""OTLP over HTTP, for programs on this machine."""

import gzip
import io
import logging
import os
import socket
import socketserver
import threading
import zlib
from base64 import b64decode
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import h11
import msgspec

from memspace.node.mesh.devices.address import Address
from memspace.node.sources.kit.lines import TooLarge
from memspace.node.sources.kit.values import Json, decode_json
from memspace.node.sources.otel.spool import Spool
from memspace.node.system.loopback import is_loopback
from memspace.node.system.protobuf_size import is_too_dense

JSON, PROTOBUF = "application/json", "application/x-protobuf"
LARGEST_BODY = 32 * 2**20
"""As sent, and again once decompressed."""
MOST_MESSAGES = 500_000

_IDS = ("traceId", "spanId", "parentSpanId")
_NESTING = {
    "/v1/traces": ("resourceSpans", "scopeSpans", "spans"),
    "/v1/logs": ("resourceLogs", "scopeLogs", "logRecords"),
}


class Rejected(Exception):
    """The message goes to the sender, and holds nothing that it sent."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_size(size: int) -> None:
    if size > LARGEST_BODY:
        message = f"The request is over {LARGEST_BODY >> 20} MB. Send smaller batches."
        raise Rejected(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def as_json(path: str, body: bytes, media_type: str, encoding: str) -> bytes | None:
    """None if there is nothing to keep, as with metrics."""
    if path not in _NESTING:
        return None
    if encoding == "gzip":
        body = _decompress(body)
    resources = _NESTING[path][0]
    request = _from_json(body, resources) if media_type == JSON else _from_protobuf(path, body)
    return msgspec.json.encode({resources: request[resources]}) if request.get(resources) else None


def status_body(message: str, media_type: str) -> bytes:
    """A `google.rpc.Status`, or with no message the empty reply that means success."""
    if media_type != PROTOBUF:
        return msgspec.json.encode({"message": message} if message else {})
    text = message.encode()[:127]  # so that its length takes one byte
    return bytes([0x12, len(text)]) + text if text else b""


def _too_dense() -> Rejected:
    message = "The request holds too many values. Send smaller batches."
    return Rejected(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def _decompress(body: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as file:
            body = file.read(LARGEST_BODY + 1)
    except (OSError, EOFError, zlib.error):
        raise Rejected(HTTPStatus.BAD_REQUEST, "The body is not valid gzip.") from None
    check_size(len(body))
    return body


def _from_json(body: bytes, resources: str) -> Json:
    try:
        request = decode_json(body)
    except TooLarge:
        raise _too_dense() from None
    except ValueError:
        request = None
    if not isinstance(request, dict):
        raise Rejected(HTTPStatus.BAD_REQUEST, "The body is not a JSON object.")
    if request and not isinstance(request.get(resources), list):
        raise Rejected(HTTPStatus.BAD_REQUEST, f"The body has no list of {resources}.")
    return request


def _from_protobuf(path: str, body: bytes) -> Json:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    kind = TracesData if path == "/v1/traces" else LogsData
    if is_too_dense(body, kind.DESCRIPTOR, MOST_MESSAGES):
        raise _too_dense()
    try:
        message = kind.FromString(body)
    except DecodeError:
        raise Rejected(HTTPStatus.BAD_REQUEST, "The body is not an OTLP message.") from None
    request = MessageToDict(message, use_integers_for_enums=True)
    resources, scopes, items = _NESTING[path]
    for resource in request.get(resources, ()):
        for scope in resource.get(scopes, ()):
            for item in scope.get(items, ()):  # OTLP JSON has ids in hex, unlike protobuf's own
                item.update({key: b64decode(item[key]).hex() for key in _IDS if key in item})
    return request


log = logging.getLogger(__name__)

_PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics")
_MOST_CONNECTIONS = 16
_SILENCE_SECONDS = 10.0
_CHUNK = 2**16
_MOST_DRAINED_CHUNKS = 4096


class Receiver(socketserver.ThreadingTCPServer):
    """Listens from the moment it is made. Raises OSError if it cannot."""

    allow_reuse_address = os.name == "posix"  # elsewhere it would share a port that is in use
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: Address, spool: Spool) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self._spool = spool
        self._keeping = threading.Lock()
        self._slots = threading.Semaphore(_MOST_CONNECTIONS)
        spool.create()
        spool.discard_drafts()
        super().__init__(address, socketserver.BaseRequestHandler)
        self.address = Address(address.host, self.server_address[1])
        threading.Thread(target=self.serve_forever, name="otel", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """One request a connection, so that idle senders hold no slot."""
        if not self._slots.acquire(timeout=_SILENCE_SECONDS):
            return
        try:
            with suppress(OSError):  # the sender went away, and so knows that nothing is kept
                self._answer(_Exchange(request))
        finally:
            self._slots.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The usual traceback could quote what was sent."""
        log.error("The OpenTelemetry receiver failed on a request.")

    def _answer(self, exchange: "_Exchange") -> None:
        media_type = JSON
        try:
            request = exchange.head()
            headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
            media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
            encoding = headers.get("content-encoding", "identity").lower()
            path = request.target.decode("latin-1").partition("?")[0]
            _admit(request.method, path, headers)
            _check_format(media_type, encoding)
            self._keep(path, exchange.body(), media_type, encoding)
        except h11.RemoteProtocolError:
            exchange.reply(HTTPStatus.BAD_REQUEST, "Send OTLP over HTTP/1.1, not gRPC.", JSON)
        except Rejected as rejection:
            exchange.reply(rejection.status, str(rejection), media_type)
        else:
            exchange.reply(HTTPStatus.OK, "", media_type)

    def _keep(self, path: str, body: bytes, media_type: str, encoding: str) -> None:
        with self._keeping:  # decoding takes many times a body's size
            if request := as_json(path, body, media_type, encoding):
                try:
                    self._spool.add(request)
                except OSError as error:
                    message = f"Cannot keep telemetry: {error.strerror}."
                    log.error("%s", message)
                    raise Rejected(HTTPStatus.SERVICE_UNAVAILABLE, message) from None


def _admit(method: bytes, path: str, headers: dict[str, str]) -> None:
    """A web page could otherwise plant history, even by a name that it points at loopback."""
    if "origin" in headers or not is_loopback(headers.get("host", "")):
        raise Rejected(HTTPStatus.FORBIDDEN, "Only programs on this machine may send, not pages.")
    if path not in _PATHS:
        raise Rejected(HTTPStatus.NOT_FOUND, "Send to /v1/traces or /v1/logs.")
    if method != b"POST":
        raise Rejected(HTTPStatus.METHOD_NOT_ALLOWED, "Use POST.")
    check_size(int(headers.get("content-length", 0)))


def _check_format(media_type: str, encoding: str) -> None:
    if media_type not in (JSON, PROTOBUF) or encoding not in ("identity", "gzip"):
        message = f"Send {PROTOBUF} or {JSON}, plain or with gzip."
        raise Rejected(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)


class _Exchange:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(_SILENCE_SECONDS)
        self._socket = connection
        self._http = h11.Connection(h11.SERVER)
        self._wants_body = True

    def head(self) -> h11.Request:
        if not isinstance(request := self._next(), h11.Request):
            raise ConnectionAbortedError
        self._wants_body = request.method != b"HEAD"
        return request

    def body(self) -> bytes:
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := self._next(), h11.Data):
            body += event.data
            check_size(len(body))
        return bytes(body)

    def reply(self, status: HTTPStatus, message: str, media_type: str) -> None:
        body = status_body(message, media_type)
        headers = [
            ("Content-Type", PROTOBUF if media_type == PROTOBUF else JSON),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
        ]
        self._send(h11.Response(status_code=status, reason=status.phrase, headers=headers))
        if self._wants_body:
            self._send(h11.Data(body))
        if self._http.their_state is h11.SEND_BODY:
            # Closing on unread data resets the connection, and the sender would miss the reply.
            self._socket.shutdown(socket.SHUT_WR)
            for _ in range(_MOST_DRAINED_CHUNKS):
                if not self._socket.recv(_CHUNK):
                    break

    def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self._socket.recv(_CHUNK))
        return event

    def _send(self, event: h11.Event) -> None:
        self._socket.sendall(self._http.send(event) or b"")
