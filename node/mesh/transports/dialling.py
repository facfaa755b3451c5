"""Turns a peer's addresses into a gRPC channel that is pinned to its key. Nothing else dials.

Import gRPC from here, with the settings that keep it quiet, direct and bounded.
"""

import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

from memspace.node.mesh.devices.peers import Certificate, Identity
from memspace.node.mesh.discovery.lookup import ask_each
from memspace.node.mesh.wire.chunks import LARGEST_REPLY
from memspace.node.system.address import Address
from memspace.origin.errors import Absent

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or each failed handshake prints a line

import grpc as grpc

LONGEST_STREAM_SECONDS = 600.0
LARGEST_REQUEST = 1 << 20
_QUICK_SECONDS, _PROBE_SECONDS = 0.4, 0.1

_PING_TIMEOUT: tuple[str, int | str] = "grpc.http2.ping_timeout_ms", 600_000
"""On a slow link a ping queues behind minutes of data. A caller goes by what arrives instead."""
_CHANNEL_OPTIONS = [
    _PING_TIMEOUT,
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),  # a new channel must not inherit an old one's back-off
    ("grpc.max_receive_message_length", LARGEST_REPLY),
]
SERVER_OPTIONS = [
    _PING_TIMEOUT,
    ("grpc.keepalive_time_ms", 30_000),  # frees the threads of a caller that has vanished
    ("grpc.keepalive_timeout_ms", 120_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.so_reuseport", 0),  # or two nodes would share a port in silence
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    ("grpc.http2.bdp_probe", 0),  # requests are small, and each would be followed by a ping
    ("grpc.max_concurrent_streams", 128),  # a connection's further calls queue at the caller's end
    ("grpc.max_connection_idle_ms", 600_000),
    ("grpc.max_receive_message_length", LARGEST_REQUEST),
]


def dial(
    identity: Identity, peer: Certificate, addresses: Sequence[Address], deadline: float
) -> grpc.Channel:
    if not addresses:
        raise Absent("no address is known yet: start its node with `memspace node start`")
    return pinned_channel(identity, peer, _target(addresses, deadline))


def pinned_channel(
    identity: Identity, peer: Certificate, target: str, connect_seconds: float = 3.0
) -> grpc.Channel:
    credentials = grpc.ssl_channel_credentials(*(pem.encode() for pem in (peer.pem, *identity)))
    options = [*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", peer.tls_name)]
    options.append(("grpc.min_reconnect_backoff_ms", int(connect_seconds * 1000)))  # in effect
    return grpc.secure_channel(target, credentials, options)


class Connecting:
    """Tells a device that is far away from one that is silent, or that connects and then hangs."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel, self._ended = channel, threading.Event()
        self.was_slow = False
        """The connection was made, and took long."""
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._ended.set()

    def _watch(self) -> None:
        if self._ended.wait(_QUICK_SECONDS):
            return
        ready, since = grpc.channel_ready_future(self._channel), time.monotonic()

        def note(future: "grpc.Future[None]") -> None:
            self.was_slow = not future.cancelled() and time.monotonic() - since > _PROBE_SECONDS

        ready.add_done_callback(note)
        self._ended.wait()
        ready.cancel()


def _target(addresses: Sequence[Address], deadline: float) -> str:
    """Names go to the system's resolver, which knows `.local` and VPN names but has no timeout."""
    if all(map(_is_numeric, addresses)):
        numeric = list(addresses)
    else:
        found = ask_each(addresses, _resolve, deadline)
        numeric = list(dict.fromkeys(one for given in addresses for one in found.get(given, [])))
    if not numeric:
        raise Absent(f"cannot look up {', '.join(address.host for address in addresses)}")
    if not any(":" in address.host for address in numeric):
        return f"ipv4:{','.join(map(str, numeric))}"
    mapped = (Address(host if ":" in host else f"::ffff:{host}", port) for host, port in numeric)
    return f"ipv6:{','.join(map(str, mapped))}".replace("%", "%25")


def _resolve(address: Address) -> list[Address]:
    if _is_numeric(address):
        return [address]
    with suppress(OSError, UnicodeError):
        entries = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
        return [Address(str(entry[4][0]), address.port) for entry in entries]
    return []


def _is_numeric(address: Address) -> bool:
    with suppress(ValueError):
        return bool(ip_address(address.host))
    return False
