"""This machine's interfaces, and announcements on them. Only this module imports zeroconf."""

import logging
import re
import secrets
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from ipaddress import IPv4Interface, ip_address
from queue import Empty, Full, Queue
from typing import NamedTuple

import ifaddr
import zeroconf
from zeroconf import IPVersion, ServiceBrowser, ServiceInfo, ServiceStateChange, Zeroconf

from memspace.node.system.address import WILDCARDS, Address
from memspace.origin import ref

SERVICE = "_memspace._tcp.local."
KEY_LENGTH = 16
FAULTS = (OSError, RuntimeError, zeroconf.Error)
"""What a network that is missing, changing or closed to multicast raises."""

_MOST_ADDRESSES = 8
_MOST_UNREAD = 256
_RESOLVE_SECONDS = 0.4

logging.getLogger("zeroconf").setLevel(logging.CRITICAL)  # a traceback for each address that goes


class Link(NamedTuple):
    """An IPv4 address on a network interface."""

    interface: str
    address: IPv4Interface

    @property
    def host(self) -> str:
        return str(self.address.ip)

    def reaches(self, host: str) -> bool:
        return ip_address(host) in self.address.network


def links(host: str) -> list[Link]:
    """Those that could carry mDNS, which a point-to-point link such as Tailscale's does not."""
    every = [
        Link(adapter.name, IPv4Interface((ip.ip, ip.network_prefix)))
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and ip.network_prefix < 32
    ]
    if host in WILDCARDS:
        return sorted(every)
    try:
        numeric = host if ":" in host else socket.gethostbyname(host)
    except (OSError, UnicodeError):
        return []
    return [link for link in every if link.host == numeric]


class Announcement(NamedTuple):
    """A claim that anyone on the network could have made."""

    key: str
    """The start of a fingerprint."""
    addresses: tuple[Address, ...]
    name: str | None = None
    """Given only while the node waits for a code."""

    def is_from(self, fingerprint: str) -> bool:
        """So it says."""
        return fingerprint.startswith(self.key)


class Mdns:
    """Hears the nodes on some links, and may speak for one."""

    def __init__(self, links: Sequence[Link], *, hurried: bool = False) -> None:
        """Multicast answers may be held back for a second, so `hurried` also asks for direct ones.

        Those alone would not do, since a host firewall drops them.
        """
        self._links = links
        self._unread: Queue[tuple[Zeroconf, str]] = Queue(_MOST_UNREAD)
        with ExitStack() as stack:
            self._multicast = self._browse(stack, unicast=False)
            if hurried:
                self._browse(stack, unicast=True)
            self._resources = stack.pop_all()

    def announce(self, own: Announcement) -> None:
        """Under a new random label, which says nothing and has no stale records in any cache."""
        label = f"memspace-{secrets.token_hex(8)}"
        info = ServiceInfo(
            SERVICE,
            f"{label}.{SERVICE}",
            port=own.addresses[0].port,
            properties={"key": own.key} | ({"pairing": own.name} if own.name else {}),
            server=f"{label}.local.",
            parsed_addresses=[address.host for address in own.addresses],
        )
        self._confine()
        self._multicast.register_service(info, cooperating_responders=True)

    def heard(self, deadline: float) -> Iterator[Announcement]:
        """Each well-formed announcement as it arrives, perhaps more than once."""
        while (left := deadline - time.monotonic()) > 0:
            try:
                source, label = self._unread.get(timeout=left)
            except Empty:
                return
            with suppress(*FAULTS):
                patience = int(1000 * min(left, _RESOLVE_SECONDS))
                info = source.get_service_info(SERVICE, label, patience)
                if info and (announcement := self._read(info)):
                    yield announcement

    def close(self) -> None:
        with suppress(*FAULTS):
            self._resources.close()

    def _browse(self, stack: ExitStack, unicast: bool) -> Zeroconf:
        hosts = [link.host for link in self._links]
        source = stack.enter_context(Zeroconf(hosts, unicast, use_asyncio=False))

        def note(name: str, state_change: ServiceStateChange, **_: object) -> None:
            if state_change is not ServiceStateChange.Removed:
                with suppress(Full):
                    self._unread.put_nowait((source, name))

        stack.callback(ServiceBrowser(source, SERVICE, [note]).cancel)
        return source

    def _confine(self) -> None:
        """zeroconf's socket takes questions from every interface, even when given just one."""
        if sys.platform == "linux" and len(self._links) == 1:
            device = self._links[0].interface.partition(":")[0].encode()
            for reader in self._multicast.engine.readers:
                with suppress(PermissionError):  # before Linux 5.7
                    reader.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)

    def _read(self, info: ServiceInfo) -> Announcement | None:
        """Addresses beyond our own links are dropped, or a stranger could aim us at any host."""
        key, name = (_text(info, field) for field in (b"key", b"pairing"))
        hosts = [
            host
            for host in info.parsed_addresses(IPVersion.V4Only)
            if any(link.reaches(host) for link in self._links)
        ]
        if not (hosts and info.port and re.fullmatch(f"[0-9a-f]{{{KEY_LENGTH}}}", key)):
            return None
        addresses = tuple(Address(host, info.port) for host in sorted(hosts)[:_MOST_ADDRESSES])
        return Announcement(key, addresses, name if re.fullmatch(ref.NAME, name) else None)


def _text(info: ServiceInfo, field: bytes) -> str:
    return (info.properties.get(field) or b"").decode("ascii", "replace")
