"""A LAN for tests: hosts in network namespaces, on a bridge in a namespace of its own.

with Lan() as lan, Network(tmp_path) as network:
    desk = network.machine("desk", lan.host()).start()  # all interfaces, with discovery
    desk.json("device", "nearby")                       # commands run on the host
    desk.host.change_address()
    desk.host.drop_packets()
    desk.host.restore_packets()
    laptop = network.machine("laptop", lan.host_behind_nat())  # dials the LAN, and none can dial it

A namespace has no name, so none can collide. It is held by a process that waits on a pipe from
this one, so it ends with the test run even when that is killed. Every `ip` and `nft` command runs
inside one: the machine's own interfaces and firewall are never touched.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache

import pytest

_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
_TOOLS = {name: shutil.which(name, path=_PATH) for name in ("unshare", "nsenter", "ip", "nft")}
_SUBNET = "192.168.77"
_AS_ROOT = ("--user", "--map-root-user")
_FILTER = """
table bridge lan {
    set dropped { type ifname; }
    chain forward {
        type filter hook forward priority 0;
        ether type arp accept
        iifname @dropped drop
        oifname @dropped drop
    }
}
"""
"""ARP still passes, so that a dialler hears nothing at all, not even "no route to host"."""
_NAT = """
table ip router {
    chain out { type nat hook postrouting priority 100; oifname "eth0" masquerade fully-random; }
    chain through {
        type filter hook forward priority 0; policy drop;
        iifname "inside" accept
        ct state established,related accept
    }
    chain self { type filter hook input priority 0; policy drop; }
}
"""
"""As a home router does, it drops in silence. Its random ports defeat hole punching."""


@cache
def _permission():
    """The flags with which `unshare` gives a usable namespace, or else why none does."""
    if missing := [name for name, path in _TOOLS.items() if path is None]:
        return None, f"{', '.join(missing)} not installed"
    for flags in ((), _AS_ROOT):
        probe = [_TOOLS["unshare"], *flags, "--net", _TOOLS["nft"], "--file", "-"]
        result = subprocess.run(probe, input=_FILTER, capture_output=True, text=True)
        if result.returncode == 0:
            return flags, ""
    return None, result.stderr.strip()


class _Namespace:
    def __init__(self, stack, maker, as_root):
        holder = subprocess.Popen(
            [*maker, "--net", "sh", "-c", "echo ready; read _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        stack.enter_context(holder)
        assert holder.stdout.readline() == b"ready\n", "no namespace was made"
        assert os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net")
        self.pid = holder.pid
        user = ["--user", "--preserve-credentials"] if as_root else []
        self.prefix = [_TOOLS["nsenter"], f"--target={holder.pid}", *user, "--net", "--"]
        """Put before a command, it runs the command here, under the same process id."""

    def ip(self, *commands):
        self._feed([_TOOLS["ip"], "-batch", "-"], "\n".join(commands))

    def nft(self, script):
        self._feed([_TOOLS["nft"], "--file", "-"], script)

    def _feed(self, tool, text):
        command = [*self.prefix, *tool]
        result = subprocess.run(command, input=text + "\n", capture_output=True, text=True)
        assert result.returncode == 0, f"{text}: {result.stderr}"


class Host:
    """One interface, `eth0`, with an IPv4 address and no route beyond the bridge."""

    def __init__(self, inside, switch, addresses):
        self.prefix = inside.prefix
        self.address = next(addresses)
        self._inside, self._switch, self._addresses = inside, switch, addresses
        self._port = f"port{self.address.rpartition('.')[2]}"
        switch.ip(
            f"link add {self._port} type veth peer name eth0 netns {inside.pid}",
            f"link set {self._port} master bridge0 up",
        )
        inside.ip(
            "link set lo up",
            "link set eth0 addrgenmode none",
            f"address add {self.address}/24 dev eth0",
            "link set eth0 up",
        )

    def change_address(self):
        """Takes an address that no host has had, as after a new DHCP lease, and returns it."""
        old, self.address = self.address, next(self._addresses)
        self._inside.ip(f"address del {old}/24 dev eth0", f"address add {self.address}/24 dev eth0")
        return self.address

    def drop_packets(self):
        """Both ways and in silence: the host's own link stays up."""
        self._switch.nft(f'add element bridge lan dropped {{ "{self._port}" }}')

    def restore_packets(self):
        self._switch.nft(f'delete element bridge lan dropped {{ "{self._port}" }}')


class HostBehindNat:
    """It has a router of its own on the LAN, and a private address that nobody there can reach."""

    def __init__(self, inside, new_router):
        self.prefix = inside.prefix
        self._inside, self._new_router = inside, new_router
        inside.ip("link set lo up")
        self._connect()

    def change_network(self):
        """Moves behind another router. Its open connections end with no word to either side."""
        self.router.drop_packets()
        self._inside.ip("link delete eth0")
        self._connect()

    def _connect(self):
        self.router = self._new_router()
        router, subnet = self.router._inside, f"10.0.{self.router.address.rpartition('.')[2]}"
        self.address = f"{subnet}.2"
        router.ip(
            f"link add inside type veth peer name eth0 netns {self._inside.pid}",
            f"address add {subnet}.1/24 dev inside",
            "link set inside up",
        )
        router.nft(_NAT)
        router._feed(["sh"], "echo 1 >/proc/sys/net/ipv4/ip_forward")
        self._inside.ip(
            "link set eth0 addrgenmode none",
            f"address add {self.address}/24 dev eth0",
            "link set eth0 up",
            f"route add default via {subnet}.1",
        )


class Lan(ExitStack):
    """Skips the test where namespaces are not permitted, except in CI, where it fails."""

    def __enter__(self):
        flags, reason = _permission()
        if flags is None:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"cannot make network namespaces: {reason}")
        self._as_root = bool(flags)
        self._addresses = (f"{_SUBNET}.{n}" for n in range(2, 255))
        with ExitStack() as stack:
            self._switch = _Namespace(stack, [_TOOLS["unshare"], *flags], self._as_root)
            self._switch.ip("link add bridge0 type bridge mcast_snooping 0", "link set bridge0 up")
            self._switch.nft(_FILTER)
            self.push(stack.pop_all())
        return self

    def host(self):
        return Host(self._namespace(), self._switch, self._addresses)

    def host_behind_nat(self):
        return HostBehindNat(self._namespace(), self.host)

    def _namespace(self):
        return _Namespace(self, [*self._switch.prefix, _TOOLS["unshare"]], self._as_root)
