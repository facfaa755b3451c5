import hashlib
import socket
from contextlib import closing

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from memspace.node.mesh.devices import certificates
from memspace.node.mesh.devices.state import TRIES, PairingFailed
from memspace.node.mesh.pairing import codes
from memspace.node.mesh.pairing.handshake import Handshake
from memspace.origin.errors import BadInput, MemspaceError, NotFound, Refused, Unreachable
from memspace.origin.reach import ListRequest
from support.nodes import eventually, pair, soon


def names(machine):
    return [device.name for device in machine.devices.paired()]


def test_pairing_is_mutual_and_shares_nothing(desk, laptop):
    assert [(d.name, d.fingerprint) for d in desk.devices.paired()] == [
        ("laptop", laptop.devices.fingerprint)
    ]
    assert [(d.name, d.fingerprint) for d in laptop.devices.paired()] == [
        ("desk", desk.devices.fingerprint)
    ]
    assert laptop.mount("desk").ask(ListRequest(), soon()).workspaces == []


def test_a_code_forgives_case_and_spacing_and_works_once(network, desk):
    first, second = network.machine("first"), network.machine("second")
    with desk.devices.pairing() as pairing:
        first.devices.join(f" {pairing.code.upper().replace('-', '  ')}\r\n", str(desk.address))
        with pytest.raises(PairingFailed, match="not waiting to pair"):
            second.devices.join(pairing.code, str(desk.address))
    assert names(desk) == ["first"] and names(second) == []


@pytest.mark.parametrize("mistakes", [TRIES - 1, TRIES])
def test_a_code_has_three_tries(network, desk, mistakes):
    joiner = network.machine("joiner")
    with desk.devices.pairing() as pairing:
        for _ in range(mistakes):
            with pytest.raises(PairingFailed, match="Wrong code: no code has the word 'zzz'"):
                joiner.devices.join("apple zzz", str(desk.address))
        if mistakes < TRIES:
            joiner.devices.join(pairing.code, str(desk.address))
            assert pairing.wait().name == "joiner"
        else:
            with pytest.raises(PairingFailed, match="not waiting to pair"):
                joiner.devices.join(pairing.code, str(desk.address))
            with pytest.raises(PairingFailed, match="tried wrongly"):
                pairing.wait()
            assert names(desk) == names(joiner) == []


def test_a_code_expires_and_gives_way_to_a_newer_one(network, desk):
    with desk.devices.pairing(seconds=0) as pairing:
        with pytest.raises(PairingFailed, match="not waiting to pair"):
            network.machine("late").devices.join(pairing.code, str(desk.address))
        with pytest.raises(PairingFailed, match="expired"):
            pairing.wait()
        with desk.devices.pairing(), pytest.raises(PairingFailed, match="replaced"):
            pairing.wait()


def test_mistakes_are_explained(network, desk):
    alone = network.machine("alone")
    with pytest.raises(PairingFailed, match="node start"), alone.devices.pairing(patience=0):
        pass
    with pytest.raises(PairingFailed, match="this device itself"):
        desk.devices.join("apple", str(desk.address))
    with pytest.raises(BadInput, match="empty"):
        alone.devices.join(" - ", str(desk.address))
    with pytest.raises(NotFound, match="memspace pair"):
        alone.devices.remove("desk")
    with closing(socket.socket()) as deaf, pytest.raises(PairingFailed, match="No memspace node"):
        deaf.bind(("127.0.0.1", 0))
        alone.devices.join("apple", f"127.0.0.1:{deaf.getsockname()[1]}")


def test_devices_with_one_name_are_told_apart(network, desk, laptop):
    pair(desk, network.machine("laptop"))
    namesake = network.machine("desk")
    pair(desk, namesake)
    assert names(desk) == ["desk-2", "laptop", "laptop-2"]
    assert names(namesake) == ["desk-2"]
    with pytest.raises(BadInput, match="Choose another"):
        desk.devices.set_name("Laptop")


def test_pairing_again_keeps_grants_unless_the_device_was_removed(desk, laptop):
    def visible():
        return len(laptop.mount("desk").ask(ListRequest(), soon()).workspaces)

    desk.devices.share_all("laptop")
    pair(desk, laptop)
    assert visible() == 2
    desk.devices.remove("laptop")
    with pytest.raises(Refused):
        visible()
    assert laptop.mount("desk").known == []
    pair(desk, laptop)
    assert visible() == 0


def test_a_node_that_starts_later_makes_its_port_known(desk, laptop):
    with pytest.raises(Unreachable, match="no address is known"):
        desk.mount("laptop").ask(ListRequest(), soon())
    for _ in range(2):
        laptop.stop()
        laptop.serve()
        eventually(lambda: desk.devices.paired()[0].addresses == [str(laptop.address)])
        assert desk.mount("laptop").ask(ListRequest(), soon()).origins == 0


def test_the_exchange_fails_when_the_sides_see_different_certificates():
    def agree(host_as_seen):
        joiner = Handshake("joiner", "apple tiger", "joiner", host_as_seen)
        host = Handshake("host", "apple tiger", "joiner", "host")
        assert joiner.receive(host.opening) and host.receive(joiner.opening)
        return host.proves("joiner", joiner.proof("joiner"))

    assert agree("host")
    assert not agree("someone in between")


@pytest.mark.parametrize("opening", [b"", b"A", b"A" + bytes(32), b"B" * 33, b"A" + b"\xff" * 99])
def test_a_garbled_opening_is_turned_down(opening):
    assert not Handshake("host", "apple", "joiner", "host").receive(opening)


def test_codes_hold_32_bits():
    assert len(set(codes.words())) ** codes.LENGTH == 2**32
    assert len({codes.new_code() for _ in range(20)}) == 20


def test_the_guest_certificate_is_the_same_on_every_install():
    pem = certificates.guest_identity().certificate
    assert hashlib.sha256(pem.encode()).hexdigest()[:16] == "20fbedfe079b221e"


def test_only_certificates_of_the_profile_are_accepted():
    good = certificates.new_identity()
    accepted = certificates.accept(f"{good.certificate}-----BEGIN junk".encode())
    assert (accepted.pem, accepted.fingerprint) == (good.certificate, good.fingerprint)

    model = x509.load_pem_x509_certificate(good.certificate.encode())
    own_key = serialization.load_pem_private_key(good.key.encode(), None)

    def reissue(key, leave_out=None):
        dates = model.not_valid_before_utc, model.not_valid_after_utc
        kept = [e for e in model.extensions if type(e.value) is not leave_out]
        builder = x509.CertificateBuilder(
            model.issuer, model.subject, model.public_key(), 1, *dates, kept
        )
        return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    assert certificates.accept(reissue(own_key)).tls_name == accepted.tls_name
    for bad in (
        b"",
        certificates.guest_identity().certificate.encode(),
        reissue(own_key, leave_out=x509.KeyUsage),
        reissue(ec.generate_private_key(ec.SECP256R1())),
    ):
        with pytest.raises(ValueError, match="not a memspace certificate"):
            certificates.accept(bad)


def test_the_key_is_private_and_a_damaged_one_is_never_replaced(network):
    machine = network.machine("one")
    assert machine.devices.fingerprint
    path = machine.home.path / "identity.pem"
    assert path.stat().st_mode & 0o077 == 0
    path.write_text("half a ke")
    with pytest.raises(MemspaceError, match="damaged"):
        machine.state.identity  # noqa: B018
    assert path.read_text() == "half a ke"
