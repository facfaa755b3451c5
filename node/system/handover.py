"""The socket over which `memspace` hands a command to one of the node's workers.

The worker greets with its `setting`. The front sends a request, with its streams and its folder.
The worker hangs up, or says STARTED and in the end sends what to page and the exit status.

Every command imports this, so it uses only modules that Python has loaded or that are written in C.
"""

import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IS_SUPPORTED = sys.platform in ("linux", "darwin")
SOCKETS = ("worker1.sock", "worker2.sock", "worker3.sock")
"""In the home. Each is there only while its worker is free."""
STARTED = b"s"
INTERRUPT, PAUSE, RESUME = b"i", b"p", b"r"
"""What the front passes on while the command runs."""

_LENGTH_BYTES = 8


def setting() -> list[object]:
    """What a process cannot take over from another, and so must have in common with it."""
    spaces = [f"/proc/self/ns/{kind}" for kind in ("mnt", "net", "user")]
    return [
        sys.version,
        os.stat(sys.prefix).st_ino,
        os.stat(__file__).st_ino,
        sys.getfilesystemencoding(),
        os.uname().nodename,
        os.path.expanduser("~"),
        os.environ.get("PYTHONPATH", ""),
        *(os.readlink(space) for space in spaces if os.path.islink(space)),
    ]


def is_own(connection: _socket.socket) -> bool:
    """Whether the other end is this user's, on the kernel's word."""
    # The user comes second both in Linux's `ucred` and in the `xucred` of macOS's LOCAL_PEERCRED.
    if sys.platform == "linux":
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    else:
        credentials = connection.getsockopt(0, 1, 76)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()


def send(connection: _socket.socket, value: "Any") -> None:
    data = marshal.dumps(value)
    connection.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)


def receive(connection: _socket.socket) -> "Any":
    return marshal.loads(_read(connection, int.from_bytes(_read(connection, _LENGTH_BYTES))))


def _read(connection: _socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (piece := connection.recv(min(size - len(data), 1 << 16))):
            raise ConnectionResetError
        data += piece
    return data
