"""Tells addresses that never leave this machine from names that merely look like them."""

from contextlib import suppress
from ipaddress import ip_address

from memspace.node.mesh.devices.address import Address
from memspace.origin.errors import BadInput


def is_loopback(text: str) -> bool:
    """`text` is a host, with or without a port."""
    with suppress(ValueError):
        host = Address.parse(text).host
        return host == "localhost" or ip_address(host).is_loopback
    return False


def listening_address(text: str) -> Address:
    if not is_loopback(text) or not text.strip().rpartition(":")[2].isdigit():
        raise BadInput(
            f"{text[:80]!r} is not a loopback address with a port, like 127.0.0.1:4318. "
            "The receiver asks for no password, so it listens nowhere else."
        )
    address = Address.parse(text)
    return address._replace(host="127.0.0.1") if address.host == "localhost" else address
