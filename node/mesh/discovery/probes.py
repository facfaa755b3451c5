"""Asks addresses whose they are. A TLS handshake proves who holds the key, and tells nothing."""

import ssl
import threading
import time
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue

from memspace.node.mesh.devices.address import Address
from memspace.node.mesh.devices.identity import fingerprint_of

_GRACE_SECONDS = 0.25
"""How long the other addresses are waited for once one has answered."""


def certificates_at(
    addresses: Iterable[Address], wanted: Callable[[str], bool], deadline: float
) -> dict[Address, str]:
    """The PEM shown at each address whose fingerprint is `wanted`, the quickest first."""
    answers: SimpleQueue[tuple[Address, str | None]] = SimpleQueue()

    def probe(address: Address) -> None:
        answers.put((address, _certificate_at(address, deadline)))

    distinct = dict.fromkeys(addresses)
    for address in distinct:
        threading.Thread(target=probe, args=(address,), daemon=True).start()
    found = {}
    for _ in distinct:
        try:
            address, pem = answers.get(timeout=max(0, deadline - time.monotonic()))
        except Empty:
            break
        if pem and wanted(fingerprint_of(pem)):
            found[address] = pem
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
    return found


def _certificate_at(address: Address, deadline: float) -> str | None:
    try:
        return ssl.get_server_certificate(address, timeout=max(0.01, deadline - time.monotonic()))
    except (OSError, ValueError, TypeError):  # TypeError: the handshake showed no certificate
        return None
