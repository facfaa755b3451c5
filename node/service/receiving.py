"""Runs the receiver for as long as the config asks for it. Its troubles never stop the node."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from memspace.node.local.history import LocalHistory
from memspace.node.sources.otel.spool import Spool
from memspace.node.system.config import ConfigError
from memspace.node.system.loopback import listening_address

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2.0


class _Keeper(ExitStack):
    def __init__(self, history: LocalHistory) -> None:
        super().__init__()
        self._history = history
        self._listening: str | None = None
        self._complaint = ""

    def follow_config(self) -> None:
        with suppress(ConfigError):  # syncing reports it
            config = self._history.config
            # No sync would ever empty the spool of an excluded source.
            wanted = None if "otel" in config.exclude.sources else config.otel.listen
            if wanted != self._listening:
                self.close()
                self._listening = wanted if wanted and self._listen(wanted) else None

    def _listen(self, text: str) -> bool:
        from memspace.node.service.otlp import Receiver

        try:
            receiver = Receiver(listening_address(text), Spool(self._history.folder / "otel"))
        except OSError as error:
            complaint = f"Cannot receive OpenTelemetry on {text}: {error.strerror}."
            if complaint != self._complaint:
                log.warning("%s Free the port or change otel.listen; it is retried.", complaint)
            self._complaint = complaint
            return False
        self.enter_context(closing(receiver))
        self._complaint = ""
        log.info("Receiving OpenTelemetry on http://%s.", receiver.address)
        return True


@contextmanager
def receiving(history: LocalHistory) -> Iterator[None]:
    stopping = threading.Event()
    with _Keeper(history) as keeper:

        def follow() -> None:
            while not stopping.wait(_LOOK_SECONDS):
                keeper.follow_config()

        keeper.follow_config()
        thread = threading.Thread(target=follow, name="otel-config", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
