import time
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from memspace.node.copies import folder, pulling, silence
from support.copies import memory_of


@pytest.fixture
def desk(network):
    desk = network.machine("desk")
    desk.transcript("orders").prompt("quokka build").reply("Fixed the axolotl.").save()
    desk.transcript("payroll").prompt("quokka salaries").reply("Paid the wombat.").save()
    return desk.serve()


@pytest.fixture
def laptop(laptop, desk):
    """May copy everything of desk's, and has not yet. It runs no node."""
    desk.devices.share_all("laptop", copy=True)
    return laptop


@pytest.fixture
def memory(laptop):
    with memory_of(laptop) as memory:
        yield memory


@pytest.fixture
def later(monkeypatch):
    """Moves the clocks that leases are read by."""

    def move(days, only_the_date=False):
        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(days)

        passed = 0 if only_the_date else days * 86400
        running = SimpleNamespace(monotonic=lambda: time.monotonic() + passed)
        monkeypatch.setattr(silence, "time", running)
        monkeypatch.setattr(folder, "datetime", Clock)
        if only_the_date or not days:
            monkeypatch.setattr(pulling, "datetime", Clock)

    return move
