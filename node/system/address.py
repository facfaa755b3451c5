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
_SSH_SCHEME = "ssh://"
_SSH_ADDRESS = re.compile(
    r"(?:(\w[\w.+@-]{0,99})@)?"
    r"(?:\[([0-9a-fA-F]*:[0-9a-fA-F:.]+(?:%\w[\w.-]*)?)\]|(\w[\w.+-]{0,252}))"
    r"(?::([0-9]{1,5}))?/?",
    re.ASCII,
)
"""A ProxyCommand hands both names to a shell, so neither may hold what a shell or ssh reads."""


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


class SshAddress(NamedTuple):
    """A login that reaches a device. What it leaves out is for the user's ssh settings to say."""

    host: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = is_ssh(text) and _SSH_ADDRESS.fullmatch(text.strip()[len(_SSH_SCHEME) :])
        if match and 0 < int(match[4] or 1) <= 65535:
            return cls(match[2] or match[3], match[1], int(match[4]) if match[4] else None)
        shown = re.sub(r"(//[^:]*:).*@", r"\1…@", text[:1000], count=1)  # it may be a password
        raise BadInput(
            f"{shown[:80]!r} is not an ssh address. Write ssh://[USER@]HOST[:PORT], with no "
            "password or path. For an unusual name, use a Host entry in ~/.ssh/config."
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        user, port = f"{self.user}@" if self.user else "", f":{self.port}" if self.port else ""
        return f"{_SSH_SCHEME}{user}{host}{port}"


def is_ssh(text: str) -> bool:
    """A malformed address too, so that it is reported as such."""
    return text.strip().lower().startswith(_SSH_SCHEME)


def parse_place(text: str) -> Address | SshAddress:
    """For what a person types. What a device says of itself is only ever an `Address`."""
    return SshAddress.parse(text) if is_ssh(text) else Address.parse(text)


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
