"""Devices that reach each other through a real sshd."""

import os
import shutil
import socket
import subprocess
import time

import pytest

from memspace.node.system import running
from memspace.node.system.locks import wait_until
from memspace.origin.errors import MemspaceError
from support.namespaces import Lan
from support.nodes import eventually
from support.sshd import Sshd, new_key, processes_of, script


@pytest.fixture
def server(network):
    return network.machine("server")


@pytest.fixture
def sshd(network, server):
    return network.enter_context(Sshd.of(server))


@pytest.fixture
def laptop(network, sshd):
    sshd.admit(laptop := network.machine("laptop"))
    return laptop


def join(laptop, mine=True):
    """In this process, which is quicker. Its connections end with the block."""
    try:
        with laptop.here():
            return laptop.devices.join("ssh://server", mine=mine)
    finally:
        laptop.close_files()


def search(machine, word="quokka"):
    with machine.here():
        answer = machine.memory.search(word)
    return len(answer.hits), answer.devices[-1]


def found_by_command(machine, word):
    answer = machine.json("search", word)
    return len(answer["hits"]), answer["devices"][-1]["state"]


def test_a_server_with_only_ssh_open_is_paired_searched_copied_and_searches_back(network):
    lan = network.enter_context(Lan())
    server, laptop = (network.machine(name, lan.host()) for name in ("server", "laptop"))
    sshd = network.enter_context(Sshd.of(server))
    sshd.admit(laptop)
    for machine, opened in ((server, f"tcp dport {sshd.port} accept;"), (laptop, "")):
        rules = f"ct state established accept; iif lo accept; {opened}"
        chain = f"chain input {{ type filter hook input priority 0; policy drop; {rules} }}"
        firewall = [*machine.host.prefix, "sh", "-c", "PATH=$PATH:/usr/sbin:/sbin nft -f -"]
        subprocess.run(firewall, input=f"table inet only {{\n{chain}\n}}\n", text=True, check=True)
    server.put(".bashrc", "echo Welcome; printf 'no newline'; echo noise >&2")
    server.transcript("orders").prompt("the quokka build").save()
    laptop.transcript("blog").prompt("a wombat post").save()

    paired = laptop.run("pair", "ssh://server", "--mine")
    assert "Your devices are laptop and server" in paired.stdout
    assert found_by_command(laptop, "quokka") == (1, "live")
    assert laptop.json("pull")["devices"][0]["received"]
    assert not processes_of(laptop, "node stdio")
    eventually(lambda: not processes_of(server, "stdio"))

    laptop.start()
    eventually(lambda: found_by_command(server, "wombat") == (1, "live"))
    listening = subprocess.check_output([*server.host.prefix, "ss", "-Hltn"], text=True)
    assert len(listening.splitlines()) == 1 and running.listening_node(server.home) is None

    server.start()  # the connections move over to it
    eventually(lambda: server.json("pull")["devices"][0]["as_of"])
    assert found_by_command(laptop, "quokka") == (1, "live")
    connections = sshd.connections
    assert found_by_command(laptop, "quokka") == (1, "live")
    assert sshd.connections == connections
    (seen,) = server.devices.paired()
    assert not any("ssh" in each or "127.0.0.1" in each for each in seen.addresses)

    laptop.stop()
    eventually(lambda: not processes_of(laptop, "node stdio"))
    assert found_by_command(server, "wombat") == (1, "cached")


def test_one_login_serves_fresh_history_and_plain_pairing_shares_nothing(server, sshd, laptop):
    server.transcript("orders").prompt("the quokka build").save()
    assert join(laptop, mine=False).addresses == ["ssh://server"]
    assert search(laptop)[0] == 0
    connections = sshd.connections
    server.devices.share_all("laptop")
    assert search(laptop)[0] == 1
    server.transcript("orders").prompt("another quokka").save()
    assert search(laptop)[0] == 2
    assert sshd.connections == connections
    laptop.close_files()
    eventually(lambda: not processes_of(server, "stdio"))


def test_a_refused_login_is_explained_and_not_repeated(server, sshd, laptop):
    join(laptop)
    keys = sshd.authorized.read_text()
    sshd.authorized.write_text("")
    connections = sshd.connections
    for _ in range(3):
        state = search(laptop)[1]
        assert "login to server was refused, and no ssh agent" in state.note
        laptop.close_files()
    assert sshd.connections == connections + 1
    report = laptop.run("doctor", status=1).stdout
    assert "login to server was refused" in " ".join(report.split())
    assert sshd.connections == connections + 2
    sshd.authorized.write_text(keys)
    assert laptop.json("device", "list")[0]["state"] == "live"


def test_pairing_says_why_ssh_failed(server, sshd, laptop):
    def failure():
        with pytest.raises(MemspaceError) as raised:
            join(laptop)
        return str(raised.value)

    sshd.program.unlink()
    server.put(".bash_profile", "PATH=/usr/bin:/bin")
    assert "not installed on server: run `pipx install .`" in failure()
    script(sshd.program, "echo \"memspace: Error: No such command 'stdio'.\" >&2; exit 2")
    assert "too old" in failure()
    known = laptop.folder / ".ssh/known_hosts"
    known.write_text(f"[{sshd.host}]:{sshd.port} {new_key(laptop.folder / 'other')}")
    assert "host key of server has changed" in failure()
    known.unlink()
    assert "does not know the host key of server: run `ssh server`" in failure()
    sshd.close()
    assert "nothing takes ssh connections at server" in failure()
    assert not laptop.devices.paired()


def test_a_memspace_that_only_a_login_shell_finds_is_remembered(server, sshd, laptop):
    elsewhere = server.folder / "my tools"
    shutil.move(sshd.program.parent, elsewhere)
    server.put(".profile", f'echo hello; PATH="{elsewhere}:$PATH"')
    join(laptop, mine=False)
    server.put(".profile", "")
    assert search(laptop)[1].state == "live"


def test_a_host_that_never_answers_is_waited_for_once(server, sshd, laptop, monkeypatch):
    join(laptop, mine=False)
    sshd.close()
    monkeypatch.setattr("memspace.node.mesh.transports.ssh.LOGIN_SECONDS", 0.5)
    with socket.create_server((sshd.host, sshd.port)) as mute:
        for _ in range(2):
            assert search(laptop)[1].note == "server does not answer ssh"
        assert not processes_of(laptop, "node stdio")
        mute.setblocking(False)
        mute.accept()[0].close()
        with pytest.raises(BlockingIOError):
            mute.accept()


def test_a_silent_host_costs_a_session_neither_its_packet_nor_a_process(sshd, laptop):
    join(laptop, mine=False)
    sshd.close()
    laptop.run("note", "save", "deploys", "quokka deploys on Fridays", "--global")
    with socket.create_server((sshd.host, sshd.port)):
        assert "quokka" in laptop.run("hook", "--recall").stdout
        assert wait_until(lambda: not processes_of(laptop, "node stdio"), 10)


def test_a_slow_login_is_given_its_time(server, sshd, laptop):
    join(laptop, mine=False)
    server.serve()
    server.put(".bashrc", "sleep 1.7")
    assert search(laptop)[1].state == "live"


def test_a_port_that_answers_costs_no_login(server, sshd, laptop):
    join(laptop, mine=False)
    laptop.devices.add_address("server", str(server.serve().address))
    connections = sshd.connections
    assert search(laptop)[1].state == "live"
    time.sleep(0.5)
    assert sshd.connections == connections


@pytest.mark.parametrize("persists", ["no", "yes"])
def test_only_a_master_that_stays_in_the_background_is_shared(network, server, sshd, persists):
    laptop, master = network.machine("laptop"), f"/tmp/memspace-test-{os.getpid()}"
    sshd.admit(laptop, "ControlMaster auto", f"ControlPath {master}", f"ControlPersist {persists}")
    join(laptop, mine=False)
    assert not os.path.exists(master)
    ssh = [laptop.programs / "ssh", "server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": laptop.environment}
    with subprocess.Popen([*ssh, "echo; cat"], **pipes) as session:
        try:
            session.stdout.readline()
            connections = sshd.connections
            assert search(laptop)[1].state == "live"
            assert sshd.connections == connections + (persists == "no")
            session.stdin.close()
            assert session.wait(10) == 0
        finally:
            subprocess.run([*ssh, "-O", "exit"], env=laptop.environment, capture_output=True)


def test_after_a_refusal_a_login_by_hand_is_shared_at_once(network, server, sshd):
    laptop, master = network.machine("laptop"), f"/tmp/memspace-test-{os.getpid()}"
    sshd.admit(laptop, "ControlMaster auto", f"ControlPath {master}", "ControlPersist 60")
    join(laptop, mine=False)
    sshd.authorized.write_text(new_key(by_hand := laptop.folder / "other"))
    assert "login to server was refused" in search(laptop)[1].note
    ssh = [laptop.programs / "ssh", "-i", by_hand, "server"]
    subprocess.run([*ssh, "true"], env=laptop.environment, check=True)
    try:
        connections = sshd.connections
        assert search(laptop)[1].state == "live"
        assert sshd.connections == connections
    finally:
        subprocess.run([*ssh, "-O", "exit"], env=laptop.environment, capture_output=True)


def test_two_connections_with_no_node_are_not_taken_for_clones(server, laptop):
    join(laptop, mine=False)
    with laptop.here():
        callers = laptop.devices, laptop.memory.devices
        assert not any(devices.check()[0].clone_note for devices in callers * 2)


def test_a_node_whose_connections_keep_breaking_stops_logging_in(sshd, laptop, monkeypatch):
    join(laptop, mine=False)
    monkeypatch.setattr("memspace.node.mesh.transports.ssh._MOST_NODE_LOGINS", 2)
    monkeypatch.setattr("memspace.node.mesh.transports.ssh._node_logins", {})
    connections = sshd.connections
    with running.claim(laptop.home):
        running.announce(laptop.home, "127.0.0.1", 1)
        for expected in ("live", "live", "unreachable"):
            assert search(laptop)[1].state == expected
            laptop.close_files()
    assert sshd.connections == connections + 2


def test_a_key_may_be_held_to_the_one_command(server, sshd, laptop):
    join(laptop, mine=False)
    restriction = f'restrict,command="{sshd.program} node stdio" '
    sshd.authorized.write_text(restriction + sshd.authorized.read_text())
    assert search(laptop)[1].state == "live"
    refused = laptop.run("pair", "ssh://server", "--mine", "--json", status=1)
    assert "one fixed command" in refused.stderr
    assert not server.devices.paired()[0].mine
