"""OTLP over HTTP, for programs on this machine."""

import asyncio
import gzip
import io
import logging
import os
import socket
import threading
import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import msgspec
import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import request_response
from uvicorn.protocols.http.h11_impl import H11Protocol

from memspace.node.sources.kit.values import Json, TooLarge, decode_json
from memspace.node.sources.otel.spool import Spool
from memspace.node.system.address import Address, is_loopback
from memspace.node.system.protobuf_size import is_too_dense
from memspace.origin.errors import MemspaceError, place_of

log = logging.getLogger(__name__)

JSON, PROTOBUF = "application/json", "application/x-protobuf"
LARGEST_BODY = 32 * 2**20
"""As sent, and again once decompressed."""
MOST_MESSAGES = 500_000
_MOST_BODIES = 16
_BODY_SECONDS, _IDLE_SECONDS = 10.0, 60.0

_TOO_DENSE = HTTPStatus(413), "The request holds too many values. Send smaller batches."
_IDS = ("traceId", "spanId", "parentSpanId")
_NESTING = {
    "/v1/traces": ("resourceSpans", "scopeSpans", "spans"),
    "/v1/logs": ("resourceLogs", "scopeLogs", "logRecords"),
}


class Rejected(HTTPException):
    """Its detail goes to the sender, and holds nothing that it sent."""


@contextmanager
def receiving(address: Address, spool: Spool) -> Iterator[Address]:
    """Listens until the block ends."""
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listener = socket.create_server(address, family=family)
    except OSError as error:
        advice = "Free the port or change otel.listen; it is retried."
        raise MemspaceError(f"{address}: {os.strerror(error.errno or 0)}. {advice}") from None
    with listener:
        spool.create()
        spool.discard_drafts()
        address = address._replace(port=listener.getsockname()[1])
        config = uvicorn.Config(
            request_response(_Receiver(spool).respond),
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # its messages could quote what was sent
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="otel", daemon=True)
        thread.start()
        log.info("Receiving OpenTelemetry on http://%s.", address)
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


class _Connection(H11Protocol):
    """uvicorn would wait for ever on a sender that never finishes its headers."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._idle = self.loop.call_later(_IDLE_SECONDS, transport.close)

    def data_received(self, data: bytes) -> None:
        self._idle.cancel()
        self._idle = self.loop.call_later(_IDLE_SECONDS, self.transport.close)
        super().data_received(data)


class _Receiver:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._bodies = asyncio.Semaphore(_MOST_BODIES)
        self._decoding = asyncio.Lock()  # it takes many times a body's size

    async def respond(self, request: Request) -> Response:
        path, headers = request.scope["path"], request.headers
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = headers.get("content-encoding", "identity").lower()
        try:
            _admit(request, media_type, encoding)
            async with self._bodies:
                body = await _body_of(request)
                async with self._decoding:
                    await asyncio.to_thread(self._keep, path, body, media_type, encoding)
        except Rejected as rejection:
            return _reply(rejection.status_code, rejection.detail, media_type)
        except Exception as error:
            log.error("The OpenTelemetry receiver failed on a request: %s", place_of(error))
            return _reply(HTTPStatus.INTERNAL_SERVER_ERROR, "See the node's log.", media_type)
        return _reply(HTTPStatus.OK, "", media_type)

    def _keep(self, path: str, body: bytes, media_type: str, encoding: str) -> None:
        if request := as_json(path, body, media_type, encoding):
            try:
                self._spool.add(request)
            except OSError as error:
                message = f"Cannot keep telemetry: {error.strerror}."
                log.error("%s", message)
                raise Rejected(HTTPStatus.SERVICE_UNAVAILABLE, message) from None


def _admit(request: Request, media_type: str, encoding: str) -> None:
    """A web page could otherwise plant history, even by a name that it points at loopback."""
    if "origin" in request.headers or not is_loopback(request.headers.get("host", "")):
        raise Rejected(HTTPStatus.FORBIDDEN, "Only programs on this machine may send, not pages.")
    if request.scope["path"] not in (*_NESTING, "/v1/metrics"):
        raise Rejected(HTTPStatus.NOT_FOUND, "Send to /v1/traces or /v1/logs.")
    if request.method != "POST":
        raise Rejected(HTTPStatus.METHOD_NOT_ALLOWED, "Use POST.")
    _check_size(int(request.headers.get("content-length", 0)))
    if media_type not in (JSON, PROTOBUF) or encoding not in ("identity", "gzip"):
        message = f"Send {PROTOBUF} or {JSON}, plain or with gzip."
        raise Rejected(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body))
    except (TimeoutError, ClientDisconnect):
        raise Rejected(HTTPStatus.REQUEST_TIMEOUT, "The body did not arrive in time.") from None
    return bytes(body)


def _reply(status: int, message: str, media_type: str) -> Response:
    """A `google.rpc.Status`, or with no message the empty reply that means success."""
    if media_type != PROTOBUF:
        body = msgspec.json.encode({"message": message} if message else {})
        return Response(body, status, media_type=JSON)
    text = message.encode()[:127]  # so that its length takes one byte
    return Response(bytes([0x12, len(text)]) + text if text else b"", status, media_type=PROTOBUF)


def _check_size(size: int) -> None:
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


def _decompress(body: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as file:
            body = file.read(LARGEST_BODY + 1)
    except (OSError, EOFError, zlib.error):
        raise Rejected(HTTPStatus.BAD_REQUEST, "The body is not valid gzip.") from None
    _check_size(len(body))
    return body


def _from_json(body: bytes, resources: str) -> Json:
    try:
        request = decode_json(body)
    except TooLarge:
        raise Rejected(*_TOO_DENSE) from None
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
        raise Rejected(*_TOO_DENSE)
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
