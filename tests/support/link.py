"""A relay on loopback that behaves like a poor link: slow, far away, and apt to drop."""

import math
import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

_PACKET = 1400


class Link:
    """Its queue has no end, as with a bloated router. Its attributes may be set at any time."""

    def __init__(self, target: int, rate: float = math.inf, round_trip: float = 0.0) -> None:
        self.rate, self.round_trip = rate, round_trip
        """In bytes a second each way, which all connections share; and in seconds."""
        self.drops_after = math.inf
        """Bytes that a connection carries back before it is cut."""
        self.down_for = 0.0
        """Seconds after each cut in which no connection is taken."""
        self.dies_after = math.inf
        """Bytes back, in all, after which nothing passes and nothing is closed."""
        self.sent = [0, 0]
        """Bytes delivered, out and back."""
        self.connections = self.drops = 0
        self._target, self._up_at, self._free_at = target, 0.0, [0.0, 0.0]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        _cut(*self._sockets)
        for each in self._sockets:
            each.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if time.monotonic() < self._up_at:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                self.connections += 1
                opened = time.monotonic() + self.round_trip  # TCP's own handshake
                for way, (source, sink) in enumerate([(near, far), (far, near)]):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    queue: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
                    for work, arguments in (
                        (self._take, (source, queue, opened)),
                        (self._deliver, (queue, source, sink, way)),
                    ):
                        threading.Thread(target=work, args=arguments, daemon=True).start()

    def _take(
        self, source: socket.socket, queue: SimpleQueue[tuple[float, bytes]], opened: float
    ) -> None:
        with suppress(OSError):
            while data := source.recv(_PACKET):
                queue.put((max(opened, time.monotonic()) + self.round_trip / 2, data))
        queue.put((0.0, b""))

    def _deliver(
        self,
        queue: SimpleQueue[tuple[float, bytes]],
        source: socket.socket,
        sink: socket.socket,
        way: int,
    ) -> None:
        carried = 0
        with suppress(OSError):
            for arrival, data in iter(queue.get, (0.0, b"")):
                due = self._free_at[way] = max(arrival, self._free_at[way]) + len(data) / self.rate
                time.sleep(max(0.0, due - time.monotonic()))
                if self.sent[1] >= self.dies_after:
                    return
                sink.sendall(data)
                self.sent[way] += len(data)
                carried += len(data)
                if way and carried >= self.drops_after:
                    self.drops, self._up_at = self.drops + 1, time.monotonic() + self.down_for
                    break
        _cut(source, sink)


def _cut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
