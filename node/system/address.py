"""Where a node can be dialled, or listens. An address is a hint: only a key says who answers."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self

from memspace.origin.errors import BadInput

DEFAULT_PORT = 7477
ALL_INTERFACES = "0.0.0.0"
WILDCARDS = (ALL_INTERFACES, "::")

_ADDRESS = re.compile(
    r"(?:\[([0-9a-f]*:[0-9a-f:.]+(?:%[\w.-]+)?)\]|([\w.-]{0,253}))(?::([0-9]{1,5}))?"
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, *, listening: bool = False) -> Self:
        """`host`, `host:port` or `[v6]:port`. To listen, also `:port`, and port 0 for any."""
        match = _ADDRESS.fullmatch(text.strip().lower())
        if match and match[0] and not match[0].isdigit():
            host = match[1] or match[2] or (ALL_INTERFACES if listening else "")
            port = int(match[3] or DEFAULT_PORT)
            if host and (port or listening) and port <= 65535:
                return cls(host, port)
        raise BadInput(
            f"{text[:80]!r} is not an address. Write HOST:PORT, like 192.168.1.20:{DEFAULT_PORT} "
            f"or [fd00::20]:{DEFAULT_PORT}."
        )

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def own_addresses(listening: Address) -> list[Address]:
    """Where another machine might dial this node, IPv4 first. Loopback only for want of better."""
    if listening.host not in WILDCARDS:
        return [listening]
    import ifaddr

    hosts = [
        ip_address(ip.ip if isinstance(ip.ip, str) else ip.ip[0])
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
    ]
    usable = [host for host in hosts if not host.is_loopback and not host.is_link_local]
    usable.sort(key=lambda host: host.version)
    return [Address(str(host), listening.port) for host in usable or [ip_address("127.0.0.1")]]


def own_end(listening: Address) -> Address:
    """Where this machine dials its own node."""
    return listening._replace(host="127.0.0.1") if listening.host in WILDCARDS else listening


def is_loopback(text: str) -> bool:
    """`text` is a host, with or without a port."""
    with suppress(ValueError):
        return Address.parse(text).is_loopback
    return False


def listening_address(text: str) -> Address:
    if not is_loopback(text) or not text.strip().rpartition(":")[2].isdigit():
        raise BadInput(
            f"{text[:80]!r} is not a loopback address with a port, like 127.0.0.1:4318. "
            "The receiver asks for no password, so it listens nowhere else."
        )
    address = Address.parse(text)
    return address._replace(host="127.0.0.1") if address.host == "localhost" else address
