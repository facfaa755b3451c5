"""This machine's own addresses, as far as a node that listens on a given host uses them."""

import socket
from ipaddress import IPv4Interface, ip_address
from typing import NamedTuple

import ifaddr

from memspace.node.mesh.devices.address import ALL_INTERFACES, Address

_WILDCARDS = (ALL_INTERFACES, "::")


class Link(NamedTuple):
    """An IPv4 address on a network interface."""

    interface: str
    address: IPv4Interface

    @property
    def host(self) -> str:
        return str(self.address.ip)

    def reaches(self, host: str) -> bool:
        return ip_address(host) in self.address.network


def is_wildcard(host: str) -> bool:
    return host in _WILDCARDS


def links(host: str) -> list[Link]:
    """Those that could carry mDNS, which a point-to-point link such as Tailscale's does not."""
    every = [
        Link(adapter.name, IPv4Interface((ip.ip, ip.network_prefix)))
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and ip.network_prefix < 32
    ]
    if is_wildcard(host):
        return sorted(every)
    try:
        numeric = host if ":" in host else socket.gethostbyname(host)
    except (OSError, UnicodeError):
        return []
    return [link for link in every if link.host == numeric]


def own_addresses(listening: Address) -> list[Address]:
    """Where another machine might dial this node, IPv4 first. Loopback only for want of better."""
    if not is_wildcard(listening.host):
        return [listening]
    hosts = [
        ip_address(ip.ip if isinstance(ip.ip, str) else ip.ip[0])
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
    ]
    usable = [host for host in hosts if not host.is_loopback and not host.is_link_local]
    usable.sort(key=lambda host: host.version)
    return [Address(str(host), listening.port) for host in usable or [ip_address("127.0.0.1")]]
