"""The calls that carry other calls. Their frames hold TLS records, which no redactor could read."""

from memspace.node.mesh.wire.protocol import from_message, methods_of, parse
from memspace.node.mesh.wire.requests import Frame
from memspace.proto import memspace_pb2 as wire

_METHODS = methods_of(wire.DESCRIPTOR.services_by_name["Hub"])
ATTEND, RELAY, ACCEPT = _METHODS["Attend"], _METHODS["Relay"], _METHODS["Accept"]

BEAT_SECONDS = 3.0
"""An Attend stream is never silent for longer, so that a dead one is noticed."""


def frame(data: bytes = b"", device: str | None = None, slot: str | None = None) -> bytes:
    return wire.Frame(data=data, device=device, slot=slot or None).SerializeToString()


def read_frame(message: bytes) -> Frame:
    return from_message(parse(message, wire.Frame), Frame)
