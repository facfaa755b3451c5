"""A search through a hub against a direct one, on loopback, so that only the overhead shows."""

import time
from statistics import median

from benchmarks.harness import Bench, Device, Figures, milliseconds, p95, wait_for
from benchmarks.mesh import deal, named_device
from memspace.client import Memory
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node

ROUNDS = 3


def measure(bench: Bench) -> Figures:
    (owner,), hub = deal(bench, 1, "behind-hub"), named_device(bench.folder / "hub")
    near, far = named_device(bench.folder / "near"), named_device(bench.folder / "far")
    hub.run("hub", "on")
    with hub.node(), owner.node():
        for device in (owner, near, far):
            _join(hub, device)
        owner.run("share", "remove", "--all", "--with", "hub")  # or its copying would be measured
        with near.memory() as direct, far.memory() as relayed, hub.memory() as relaying:
            name = next(each.name for each in direct.devices.paired() if "behind" in each.name)
            for address in relayed.devices.addresses(name):
                relayed.devices.remove_address(name, address.address)
            wait_for(lambda: name in relaying.devices.hub.status().connected)
            timings = _alternate([direct, relayed], name, bench.truth["queries"])
            routes = {each.name: each.route for each in direct.devices.check()}
            if routes[name] != "direct" or relayed.devices.addresses(name):
                raise RuntimeError("The searches took other routes.")
    return {
        f"warm search through a hub, {label}": f"{milliseconds(of(timings[1]))} "
        f"({of(timings[1]) / of(timings[0]):.2f}× direct)"
        for label, of in (("median", median), ("p95", p95))
    }


def _alternate(readers: list[Memory], name: str, queries: list[str]) -> list[list[float]]:
    """The first round only warms up. Who goes first changes, since the second finds caches warm."""
    timings: list[list[float]] = [[] for _ in readers]
    for number, query in enumerate(queries * (1 + ROUNDS)):
        for reader, seconds in list(zip(readers, timings, strict=True))[:: (-1) ** number]:
            started = time.perf_counter()
            (device,) = reader.search(query, origins=f"{name}/*").devices
            if number >= len(queries):
                seconds.append(time.perf_counter() - started)
                if device.state != "live":
                    raise RuntimeError(f"It did not answer: {device}")
    return timings


def _join(hub: Device, device: Device) -> None:
    at = f"127.0.0.1:{listening_node(Home(hub.state)).port}"
    with hub.memory() as host, host.devices.pairing(mine=True) as pairing:
        device.run("pair", pairing.code, "--at", at, "--mine")
        pairing.wait()
